// What /proc says of a process's use of the host.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_use {
    char state; // as in ps; 0 if there is no such process
    int64_t read_at, cpu_ticks, resident_pages;
};

/** Of a stat file. Accepts NULL. */
struct process_use process_use_parse(const char *stat);
struct process_use process_use_read(pid_t pid);
