// A worker's usual step time, and whether its steps have risen over it. Steps are judged in periods
// of about half a second, by their median. docs/reference/history.md describes it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BASELINE_PERIOD_STEPS 128
#define BASELINE_HISTORY 240
#define BASELINE_SUSPECTS 120

/** Zeroed, with `ratio` set, it has seen nothing. */
struct baseline {
    double ratio;  // over the level, that is a rise: 1.2
    int64_t level; // 0 until it is steady

    int64_t period_start, steps[BASELINE_PERIOD_STEPS];
    size_t step_count;
    int64_t history[BASELINE_HISTORY]; // of periods, oldest first
    size_t history_count, low_count;   // how many of the last were well under the level
    int64_t suspects[BASELINE_SUSPECTS], suspects_start; // periods that may be the start of a rise
    size_t suspect_count;
    int score; // of the suspects
};

struct rise {
    int64_t start;         // of its first period
    int64_t before, after; // step times
};

/** True if this step confirms a rise, whose level is the baseline from then on. */
bool baseline_add(struct baseline *baseline, int64_t start, int64_t end, struct rise *rise);

/** Whether it is steady, and the latest steps are in line with it. */
bool baseline_is_calm(const struct baseline *baseline);
