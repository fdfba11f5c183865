// An agent's report, cut down to known fields of known types and sizes, as columns of `nodes`.
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "base/json.h"

#define MOST_LABELS 256

/** Texts are JSON, unless their comments say otherwise. */
struct node_report {
    const char *health;
    json_int_t process_count, pod_count;
    json_int_t hash; // of the texts that seldom change: all but reasons, watch and gpus
    struct buffer version, reasons, watch, labels, processes, pods;
    struct buffer gpus;    // objects, each followed by a newline
    struct buffer tenants; // lines: namespace, its processes, its pods, a mask of its `gpus` in hex
    struct buffer places;  // lines, which place_next reads
};

/** Free *out whether or not this fails. What is over a limit is left out, and a reason says so. */
struct error *node_report_read(const json_t *body, struct node_report *out);

void scoped_node_report(struct node_report *report);

bool label_is_valid(const char *key, const json_t *value);

/** Appends any value, compactly. */
void buffer_json(struct buffer *buffer, const json_t *value);

/** A pod, or a job within a pod or on the host. What it lacks is "". */
struct place {
    bool has_processes;
    const char *namespace, *pod, *job;
};

/** Takes the next line of `places`, which it cuts up. False at the end. */
bool place_next(char **places, struct place *out);
