# What the wheel, the tarball and the .deb hold. scripts/release makes them.
set(package ${CMAKE_SOURCE_DIR}/package)
set(share ${CMAKE_BINARY_DIR}/share)

# Function names stay, for backtraces.
target_link_options(gputap PRIVATE -Wl,--strip-debug)

# Only linking differs from a plain build, so the code that is shipped is the code that is tested.
if(GPUTAP_SYSROOT)
  set(libraries ${GPUTAP_SYSROOT}/usr/lib64)
  target_sources(gputap PRIVATE ${package}/glibc_2_28.c)
  target_link_options(gputap PRIVATE --sysroot=${GPUTAP_SYSROOT} -B${libraries} -L${libraries})
  target_link_libraries(gputap PRIVATE -pthread)
endif()

set(manual ${share}/man/man1/gputap.1.gz)
file(GLOB generators CONFIGURE_DEPENDS ${package}/*.py)
add_custom_command(OUTPUT ${manual} DEPENDS gputap ${generators} VERBATIM
  COMMAND ${PYTHON} -B ${package}/man_page.py $<TARGET_FILE:gputap> ${share}
  COMMAND ${PYTHON} -B ${package}/completions.py $<TARGET_FILE:gputap> ${share})
add_custom_target(share ALL DEPENDS ${manual})
add_dependencies(share notices)

install(TARGETS gputap DESTINATION bin)
install(DIRECTORY ${share} DESTINATION .)
install(FILES LICENSE ${notices} DESTINATION share/doc/gputap)
install(FILES deploy/gputap-agent.service deploy/gputap-watch.service
        DESTINATION share/doc/gputap/examples)
