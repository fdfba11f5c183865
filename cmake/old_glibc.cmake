# Lets a library be built on any distribution and load on glibc 2.17. It is linked with stand-ins
# for libc, libpthread and libdl, which hold each symbol of this machine's glibc in the newest
# version that 2.17 had. A call to anything later fails to link.
set(oldest_glibc 2.17)

function(find_system_file name result)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=${name} OUTPUT_VARIABLE path
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} ${path} PARENT_SCOPE)
endfunction()

# Sets old_symbols, and version_NAME and type_NAME for each.
macro(read_old_symbols)
  foreach(library libc.so.6 libpthread.so.0 libdl.so.2)
    find_system_file(${library} path)
    execute_process(COMMAND ${CMAKE_READELF} --wide --dyn-syms ${path} OUTPUT_VARIABLE table
                    COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCHALL "(FUNC|OBJECT) [^\n]* [0-9]+ [A-Za-z0-9_]+@+GLIBC_[0-9.]+" rows "${table}")
    foreach(row ${rows})
      string(REGEX MATCH "^([A-Z]+) .* ([^ @]+)@+GLIBC_(.+)$" row "${row}")
      set(name ${CMAKE_MATCH_2})
      if(CMAKE_MATCH_3 VERSION_LESS_EQUAL oldest_glibc AND
         CMAKE_MATCH_3 VERSION_GREATER "${version_${name}}")
        list(APPEND old_symbols ${name})
        set(version_${name} ${CMAKE_MATCH_3})
        string(REPLACE FUNC function type_${name} ${CMAKE_MATCH_1})
        string(TOLOWER ${type_${name}} type_${name})
      endif()
    endforeach()
  endforeach()
  list(REMOVE_DUPLICATES old_symbols)
  list(REMOVE_ITEM old_symbols atexit pthread_atfork) # these come from libc_nonshared.a
endmacro()

function(add_stand_in library soversion)
  set(target old_lib${library})
  set(code ".section .note.GNU-stack,\"\",%progbits\n.text\n")
  foreach(name ${ARGN})
    string(APPEND code ".globl ${name}\n.type ${name}, %${type_${name}}\n${name}: .long 0\n")
    list(APPEND versions ${version_${name}})
    string(APPEND names_${version_${name}} " ${name};")
  endforeach()
  list(REMOVE_DUPLICATES versions)
  foreach(version ${versions})
    string(APPEND script "GLIBC_${version} {${names_${version}} };\n")
  endforeach()
  set(folder ${CMAKE_BINARY_DIR}/old-glibc)
  file(GENERATE OUTPUT ${folder}/${target}.s CONTENT "${code}")
  file(GENERATE OUTPUT ${folder}/${target}.map CONTENT "${script}")
  add_library(${target} SHARED ${folder}/${target}.s)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${library} SOVERSION ${soversion}
                        LINKER_LANGUAGE C LIBRARY_OUTPUT_DIRECTORY ${folder})
  target_compile_options(${target} PRIVATE -Wno-unused-command-line-argument)
  target_link_options(${target} PRIVATE -nostdlib -Wl,--version-script=${folder}/${target}.map)
endfunction()

function(add_old_glibc)
  read_old_symbols()
  # Old loaders insist on finding a symbol in the very library that it was linked with.
  set(in_libpthread "^(__)?(pthread|sem)_")
  set(in_libdl "^dl[a-z]+1?$")
  foreach(library libc libpthread libdl)
    set(${library} ${old_symbols})
  endforeach()
  list(FILTER libpthread INCLUDE REGEX ${in_libpthread})
  list(FILTER libdl INCLUDE REGEX ${in_libdl})
  list(FILTER libc EXCLUDE REGEX "${in_libpthread}|${in_libdl}")
  add_stand_in(c 6 ${libc})
  add_stand_in(pthread 0 ${libpthread})
  add_stand_in(dl 2 ${libdl})
endfunction()

add_old_glibc()
find_system_file(libc_nonshared.a libc_nonshared)

function(use_old_glibc target)
  set_target_properties(${target} PROPERTIES SKIP_BUILD_RPATH ON)
  target_compile_options(${target} PRIVATE -U_FORTIFY_SOURCE -fno-stack-protector
                         "SHELL:-include ${PROJECT_SOURCE_DIR}/src/probe/old_glibc.h")
  target_link_options(${target} PRIVATE -nodefaultlibs -Wl,--no-undefined -Wl,--as-needed)
  target_link_libraries(${target} PRIVATE ${libc_nonshared} -lgcc old_libpthread old_libdl old_libc)
endfunction()
