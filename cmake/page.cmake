# The web application, as one file for src/server/page.c to embed.
file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS web/src/*)
file(GLOB page_settings CONFIGURE_DEPENDS web/*.html web/*.js web/*.json)
set(page_folder ${CMAKE_BINARY_DIR}/page)
set(page_files ${page_folder}/index.html ${page_folder}/policy.txt)
add_custom_command(OUTPUT ${page_files} COMMENT "Building the page"
  COMMAND ${CMAKE_COMMAND} -E env GPUTAP_CACHE=${GPUTAP_CACHE}
          ${CMAKE_SOURCE_DIR}/scripts/build-page ${page_folder}
  DEPENDS ${page_sources} ${page_settings} scripts/build-page scripts/page_policy.py VERBATIM)
set_source_files_properties(src/server/page.c PROPERTIES
  COMPILE_DEFINITIONS PAGE_FOLDER="${page_folder}" OBJECT_DEPENDS "${page_files}")

# Answers that a trace file keeps for the page hold only for the code that worked them out.
file(GLOB_RECURSE analysis_sources CONFIGURE_DEPENDS src/base/*.[ch] src/trace/*.[ch]
     src/analysis/*.[ch] src/diagnose/slow/runner.c src/server/prepare.c)
list(FILTER analysis_sources EXCLUDE REGEX "/src/analysis/(sql|timeline)/")
set(analysis_digest ${CMAKE_BINARY_DIR}/analysis-digest.txt)
add_custom_command(OUTPUT ${analysis_digest} DEPENDS ${analysis_sources} VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DFILES=${analysis_sources}" -DOUTPUT=${analysis_digest}
          -P ${CMAKE_CURRENT_LIST_DIR}/source_digest.cmake)
set_source_files_properties(src/server/stored.c PROPERTIES
  COMPILE_DEFINITIONS DIGEST_PATH="${analysis_digest}" OBJECT_DEPENDS ${analysis_digest})
