add_executable(load load.c)
target_link_libraries(load PRIVATE core)
target_link_options(load PRIVATE -Wl,--wrap=ptrace,--wrap=pwrite)

add_executable(job job.c waits.c work.c registers.c sequence.c)
target_link_libraries(job PRIVATE m Threads::Threads ${CMAKE_DL_LIBS})

add_executable(confine confine.c)
target_link_libraries(confine PRIVATE core)

add_library(slow_start MODULE slow_start.c)

# These start on any glibc, with neither libpthread nor libdl.
add_executable(plain plain.c)
add_executable(plain_static plain.c)
target_link_options(plain_static PRIVATE -static)
