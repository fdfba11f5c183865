# The library that runs inside the job.
include(${CMAKE_CURRENT_LIST_DIR}/old_glibc.cmake)

file(GLOB_RECURSE probe_sources CONFIGURE_DEPENDS src/probe/*.c)
add_library(probe MODULE ${probe_sources})
set_target_properties(probe PROPERTIES PREFIX "" OUTPUT_NAME gputap-probe.debug
                      C_VISIBILITY_PRESET hidden)
use_old_glibc(probe)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # Else a prefetch for writing only reads. Processors that lack the instruction ignore it.
  target_compile_options(probe PRIVATE -mprfchw)
endif()
set(survey ${CMAKE_SOURCE_DIR}/src/probe/python/survey.py)
set_source_files_properties(src/probe/python/survey.c PROPERTIES
  COMPILE_DEFINITIONS SURVEY_PATH="${survey}" OBJECT_DEPENDS ${survey})
set(plan ${CMAKE_SOURCE_DIR}/src/probe/kineto/plan.py)
set_source_files_properties(src/probe/kineto/profiler.c PROPERTIES
  COMPILE_DEFINITIONS PLAN_PATH="${plan}" OBJECT_DEPENDS ${plan})
set(snapshot ${CMAKE_SOURCE_DIR}/src/probe/snapshot/snapshot.py)
set_source_files_properties(src/probe/snapshot/snapshot.c PROPERTIES
  COMPILE_DEFINITIONS SNAPSHOT_PATH="${snapshot}" OBJECT_DEPENDS ${snapshot})
target_link_options(probe PRIVATE -Wl,-z,nodelete -Wl,-z,now -Wl,-z,noexecstack
                    -Wl,--exclude-libs,ALL -Wl,-Bsymbolic
                    -Wl,--version-script=${CMAKE_SOURCE_DIR}/src/probe/exports.map)

# What is embedded keeps its function names, for backtraces of the job.
set(probe_path ${CMAKE_BINARY_DIR}/gputap-probe.so)
add_custom_command(TARGET probe POST_BUILD BYPRODUCTS ${probe_path}
                   COMMAND ${CMAKE_OBJCOPY} --strip-debug $<TARGET_FILE:probe> ${probe_path})
