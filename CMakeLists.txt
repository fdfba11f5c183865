cmake_minimum_required(VERSION 3.20)
project(gputap VERSION 0.1.0 LANGUAGES C ASM)

option(GPUTAP_TESTS "Build the tests, doubles and benchmarks" OFF)
option(GPUTAP_SANITIZE "Build all that runs outside the job under ASan and UBSan" OFF)
set(GPUTAP_SYSROOT "" CACHE PATH "For packages: a glibc 2.28 to link with, in place of this host's")
set(GPUTAP_CACHE "" CACHE PATH "Where scripts/setup put the Pythons and vendor headers")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Werror
                    -Wno-format-truncation -Wno-unknown-warning-option
                    -ffile-prefix-map=${CMAKE_SOURCE_DIR}/=)
include_directories(src)

# pip builds in a clone that nobody has set up. Its PYTHONPATH would confuse the tools' own pip.
if(SKBUILD)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH GPUTAP_APT=off
                  ${CMAKE_SOURCE_DIR}/scripts/setup build COMMAND_ERROR_IS_FATAL ANY)
endif()

include(cmake/probe.cmake)
include(cmake/page.cmake)
include(cmake/bpf.cmake)
include(cmake/schema.cmake)

# Static, so that attach runs on a bare host.
find_package(Threads REQUIRED)
find_library(ZSTD libzstd.a REQUIRED)
find_library(XXHASH libxxhash.a REQUIRED)
find_library(ZLIB libz.a REQUIRED)
find_library(JANSSON libjansson.a REQUIRED)
find_library(SQLITE libsqlite3.a REQUIRED)
find_library(EVENT libevent.a REQUIRED)
find_library(EVENT_TLS libevent_openssl.a REQUIRED)
find_library(EVENT_THREADS libevent_pthreads.a REQUIRED)
find_library(SSL libssl.a REQUIRED)
find_library(CRYPTO libcrypto.a REQUIRED)
find_library(BPF libbpf.a REQUIRED)
find_library(IBERTY libiberty.a REQUIRED)
# libpq is opened at run time.
find_path(LIBPQ_HEADERS libpq-fe.h PATH_SUFFIXES postgresql REQUIRED)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "^${CMAKE_SOURCE_DIR}/src/(probe|cli)/|\\.bpf\\.c$")
add_library(core STATIC ${core_sources} ${schema_source})
target_link_libraries(core PUBLIC ${BPF} ${ZSTD} ${XXHASH} ${ZLIB} ${JANSSON} ${IBERTY} ${SQLITE}
                      ${EVENT_TLS} ${EVENT_THREADS} ${EVENT} ${SSL} ${CRYPTO}
                      Threads::Threads ${CMAKE_DL_LIBS} m)
target_compile_definitions(core PUBLIC GPUTAP_VERSION="${PROJECT_VERSION}")
set_source_files_properties(src/console/store/libpq.c src/console/store/postgres.c
  src/console/store/postgres_pool.c PROPERTIES INCLUDE_DIRECTORIES ${LIBPQ_HEADERS})
set(sign_in_page ${CMAKE_SOURCE_DIR}/src/console/http/sign_in.html)
set_source_files_properties(src/console/http/site.c PROPERTIES
  COMPILE_DEFINITIONS SIGN_IN_PAGE="${sign_in_page}" OBJECT_DEPENDS ${sign_in_page})
set(openapi ${CMAKE_SOURCE_DIR}/src/console/openapi)
set_source_files_properties(src/console/openapi/area.c PROPERTIES
  COMPILE_DEFINITIONS OPENAPI_FOLDER="${openapi}"
  OBJECT_DEPENDS "${openapi}/components.json;${openapi}/operations.json")
if(GPUTAP_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  # Optimising sanitized code takes longer than it saves in the tests.
  set(GPUTAP_SANITIZE_LEVEL 0 CACHE STRING "The -O of the sanitized code")
  target_compile_options(core PUBLIC ${sanitizers} -O${GPUTAP_SANITIZE_LEVEL} -g1)
  target_link_options(core PUBLIC ${sanitizers})
endif()

add_dependencies(core probe)
set_source_files_properties(src/record/probe_image.c PROPERTIES
  COMPILE_DEFINITIONS PROBE_PATH="${probe_path}" OBJECT_DEPENDS ${probe_path})

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(gputap ${cli_sources})
target_link_libraries(gputap PRIVATE core)

include(cmake/notices.cmake)
if(SKBUILD)
  include(cmake/package.cmake)
endif()

if(GPUTAP_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
