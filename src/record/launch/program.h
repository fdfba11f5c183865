// Programs into which the probe cannot be preloaded.
#pragma once

#include <limits.h>

#include "base/error.h"

enum program_kind {
    PROGRAM_ORDINARY, // or unknown
    PROGRAM_STATIC,
    PROGRAM_SETUID,
    PROGRAM_SETGID,
    PROGRAM_CAPABLE,
    PROGRAM_FOREIGN,
    PROGRAM_MUSL,
};

/** By the contents and permissions of an ELF file. */
enum program_kind program_kind_of(int fd);

/** The same for the file that execvp would run, or its #! interpreter; `path` gets that file. */
enum program_kind program_find(const char *command, const char *search_path, char path[PATH_MAX]);

/** Why such a program is not recorded, and the remedy. */
struct error *program_explain(enum program_kind kind, const char *path);
