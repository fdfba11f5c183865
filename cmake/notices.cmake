# The target `notices` writes NOTICES, which goes wherever the program is passed on. It is not part
# of a plain build, since it asks dpkg for each library's terms.
find_program(PYTHON python3 REQUIRED)
set(link_map ${CMAKE_BINARY_DIR}/gputap.map)
set(notices ${CMAKE_BINARY_DIR}/NOTICES)
set(notices_script ${CMAKE_SOURCE_DIR}/package/notices.py)

target_link_options(gputap PRIVATE -Wl,-Map=${link_map})
add_custom_command(OUTPUT ${notices} DEPENDS gputap ${notices_script} VERBATIM
  COMMAND ${PYTHON} -B ${notices_script} ${link_map} ${notices})
add_custom_target(notices DEPENDS ${notices})
