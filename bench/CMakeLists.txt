file(GLOB benchmarks CONFIGURE_DEPENDS *.c)
foreach(source ${benchmarks})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE core)
endforeach()

add_library(empty_hooks MODULE floor/empty_hooks.c)
