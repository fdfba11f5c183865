// What the life of a series's files shares with the routing of events.
#pragma once

#include "base/map.h"
#include "record/files/file_series.h"
#include "record/files/output_file.h"
#include "record/readings.h"
#include "trace/ledger.h"

/** A process's part of a file. */
struct share {
    bool has_window;
    struct clip_window window;
    // Correlation ids rise with time, so the launches in a window are a range of them.
    bool has_launches;
    uint32_t first_link, last_link;
};

struct series_file {
    struct output_file *output;
    struct trace_writer *writer;
    struct relay *relay;
    struct clip_window hull; // its start is INT64_MAX until it has a window
    bool has_events;
    bool has_new_window; // since the last flush
    VECTOR(struct share) shares;
    struct map share_numbers; // from 1, by process
    struct readings earlier;  // than the window
    int64_t work_came_at;     // GPU work, last
    char *note;
};

struct departure {
    uint32_t process;
    int64_t time;
};

typedef VECTOR(struct event) event_list;

struct file_series {
    struct outputs *outputs;
    size_t kept;
    struct ledger *ledger;
    VECTOR(struct series_file) files; // the open ones
    size_t closed, settled;           // how many
    VECTOR(struct departure) departures;
    struct error *failure;

    event_list written;     // since the last routing
    event_list early_work;  // that came ahead of its launch
    int64_t next_retry;     // of that
    struct map last_links;  // launched, by process
    struct readings latest; // of all that were routed
};

/** NULL when out of memory. The pointer lasts until the next call. */
struct share *series_share(struct series_file *file, uint32_t process);

/** Keeps the first. Accepts NULL. */
void series_fail(struct file_series *series, struct error *error);

/** For trace_writer_divert. */
bool series_take_event(void *series, const struct event *event);

/** No launch from before `time` is still to come. */
void series_route_early_work(struct file_series *series, int64_t time);

// file_readings.c: each file begins with the readings before it.

void readings_write(const struct readings *readings, const struct ledger *ledger,
                    struct series_file *file);

/** Drops those of forgotten tracks and, if there are very many, those from before `time`. */
void readings_prune(struct readings *readings, const struct ledger *ledger, int64_t time);
