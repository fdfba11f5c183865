// The torch operators that each thread is in while a graph is being captured.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/** Puts a hook into torch, if the job has it, or takes it out. */
void graph_operators_follow(bool wanted);

/** The calling thread's Python frames and, below them, its operators. See origins.h. */
uint32_t graph_operators_origin(void);
