# The library that runs inside the job.
file(GLOB_RECURSE probe_sources CONFIGURE_DEPENDS src/probe/*.c)
add_library(probe MODULE ${probe_sources})
set_target_properties(probe PROPERTIES PREFIX "" OUTPUT_NAME gputap-probe C_VISIBILITY_PRESET hidden)
target_link_options(probe PRIVATE -Wl,-z,nodelete -Wl,-z,now -Wl,-z,noexecstack -Wl,--no-undefined)
set(probe_path ${CMAKE_BINARY_DIR}/gputap-probe.so)
