// How far each rank of a job has come in each of its groups, and which collective holds it now.
#pragma once

#include "base/intern.h"
#include "diagnose/hang/scene.h"

#define MOST_RANKS (1 << 20)

/** A collective, send or receive that a rank has begun and not finished. */
struct head {
    const char *group; // NULL if it is not known, as are the next three
    const char *op, *sizes, *dtype;
    const char *location; // where it was called
    int64_t sequence;     // may be UNKNOWN, as may the next two
    int64_t peer, age;
    bool exists;
    bool is_p2p, is_recorded; // by the flight recorder, rather than read off a stack
    bool is_started;          // on the GPU, which is known only if torch times its collectives
};

struct group {
    const char *name, *description, *members, *backend; // all but the name may be NULL
};

struct positions {
    const struct scene *scene;
    const struct job *job;
    struct head *heads; // as the job's workers
    struct interner names;
    VECTOR(struct group) groups; // by the id of their name, less 1
    struct map finished;         // from group and process to a sequence number
    struct map indexes;          // from process to its place among the workers
    bool failed;                 // memory ran out
};

/** Fills a positions that has its scene and job, and is otherwise zeroed. */
struct error *positions_read(struct positions *positions);
void scoped_positions(struct positions *positions);

const struct head *positions_head(const struct positions *positions, const struct actor *worker);

/** NULL if it is not known. */
const struct group *positions_group(const struct positions *positions, const char *name);

/** The number of the last collective that it has finished in that group, or UNKNOWN. */
int64_t positions_finished(const struct positions *positions, const struct actor *worker,
                           const char *group);

/** Its latest entry in the flight recorder, or NULL. */
const struct fact *positions_last_entry(const struct scene *scene, const struct actor *worker);
