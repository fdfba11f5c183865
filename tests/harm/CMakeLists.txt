add_executable(flooder flooder.c false_probe.c)
target_compile_options(flooder PRIVATE -Wno-missing-field-initializers) # zero will do for most
add_executable(scribbler scribbler.c false_probe.c)
target_link_options(scribbler PRIVATE -static) # it runs in an empty root

# Both ends of the probe's rings in one process, where ThreadSanitizer sees both.
if(NOT CMAKE_CROSSCOMPILING)
  set(ends probe/stream.c probe/thread_streams.c probe/dictionary.c probe/status.c record/decode/pool.c
           record/decode/feed.c)
  list(TRANSFORM ends PREPEND ${CMAKE_SOURCE_DIR}/src/)
  add_executable(rings rings.c ${ends})
  target_compile_options(rings PRIVATE -fsanitize=thread -O0 -g1)
  target_link_options(rings PRIVATE -fsanitize=thread)
  target_link_libraries(rings PRIVATE core)
endif()
