find_library(CMOCKA cmocka REQUIRED)

# Each file in unit/ is a cmocka program. Without sanitizers, it is built only when asked for.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE core ${CMOCKA})
  if(GPUTAP_SANITIZE)
    add_test(NAME ${name} COMMAND ${name})
  else()
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endforeach()

# Each file in fuzz/ is a libFuzzer target; they need clang.
if(GPUTAP_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL Clang)
  target_compile_options(core PRIVATE -fsanitize=fuzzer-no-link)
  file(GLOB fuzz_targets CONFIGURE_DEPENDS fuzz/fuzz_*.c)
  foreach(source ${fuzz_targets})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE .)
    target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    target_link_libraries(${name} PRIVATE core)
    set(runs 20000)
    if(name MATCHES "^fuzz_(chrome|derived|diagnosis|history|light|pickle|python_memory)$")
      set(runs 5000) # each run takes about a millisecond; scripts/fuzz goes deeper
    endif()
    if(name MATCHES "^fuzz_(gpu_facts|memo|slow_judge|tap|timeline)$") # each analyses a whole trace
      set(runs 2000)
    endif()
    if(name STREQUAL fuzz_nsys) # each run writes and imports a database
      set(runs 100)
    endif()
    add_test(NAME ${name} COMMAND ${name} -seed=1 -runs=${runs})
  endforeach()
endif()

# Programs and libraries that the end-to-end tests run, without sanitizers.
if(NOT GPUTAP_SANITIZE)
  file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(folder ${folders})
    get_filename_component(folder ${folder} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endif()
