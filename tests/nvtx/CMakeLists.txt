file(GLOB releases RELATIVE ${GPUTAP_CACHE} CONFIGURE_DEPENDS ${GPUTAP_CACHE}/nvtx-headers-*)
if(NOT releases)
  return()
endif()

foreach(release ${releases})
  file(GLOB headers ${GPUTAP_CACHE}/${release}/nvidia/*/include)
  add_library(${release} SHARED annotated.c ../abi/nvtx_layouts.c)
  target_include_directories(${release} SYSTEM PRIVATE ${headers})
  target_link_options(${release} PRIVATE -s)
endforeach()

add_library(nvtx_tool SHARED tool.c)
target_include_directories(nvtx_tool SYSTEM PRIVATE ${headers})

set(old ${GPUTAP_CACHE}/nvtx-headers-12.1/nvidia/nvtx)
add_library(nvtx2_client SHARED annotated.c)
target_compile_definitions(nvtx2_client PRIVATE OLD_LIBRARY)
target_include_directories(nvtx2_client SYSTEM PRIVATE ${old}/include)
target_link_libraries(nvtx2_client PRIVATE ${old}/lib/libnvToolsExt.so.1)

# Triton, which comes with torch, ships AMD's headers.
file(GLOB amd_headers ${GPUTAP_CACHE}/torch-newest/lib/*/site-packages/triton/backends/amd/include)
add_library(roctx64 SHARED ../doubles/libroctx64.c)
target_include_directories(roctx64 SYSTEM PUBLIC ${amd_headers})
target_compile_options(roctx64 PUBLIC -Wno-missing-prototypes)
add_library(roctx_client SHARED roctx_client.c)
target_link_libraries(roctx_client PRIVATE roctx64)

add_executable(nvtx_commanded commanded.c)
target_include_directories(nvtx_commanded SYSTEM PRIVATE ${headers})
target_link_libraries(nvtx_commanded PRIVATE pthread ${CMAKE_DL_LIBS})
