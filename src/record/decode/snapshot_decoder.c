// The parts of a snapshot's pickle, into the events that importing it would give.
#include "import/snapshot/convert.h"
#include "record/decode/feed.h"
#include "trace/times.h"
#include "wire/snapshot.h"

struct snapshot_state {
    struct feed *feed;
    struct buffer bytes;
    struct pickle *pickle; // once it is whole and valid
    struct snapshot_outline outline;
    struct wire_snapshot_end end;
};

static void *create(struct feed *feed)
{
    struct snapshot_state *state = calloc(1, sizeof(*state));
    if (state)
        state->feed = feed;
    return state;
}

static void destroy(void *opaque)
{
    struct snapshot_state *state = opaque;
    buffer_free(&state->bytes);
    pickle_free(state->pickle);
    free(state);
}

static bool add_part(struct snapshot_state *state, const struct wire_snapshot_part *part)
{
    if (!part || part->head.id > sizeof(part->bytes) ||
        state->bytes.size + part->head.id > WIRE_SNAPSHOT_MAX_SIZE)
        return false;
    buffer_append(&state->bytes, part->bytes, part->head.id);
    return !state->bytes.failed;
}

static bool read_whole(struct snapshot_state *state, const struct wire_snapshot_end *end)
{
    SCOPED(buffer) struct buffer bytes = state->bytes;
    state->bytes = (struct buffer){0};
    if (!end || state->pickle || end->head.id != bytes.size)
        return false;
    SCOPED(pickle) struct pickle *pickle = NULL;
    SCOPED(error) struct error *error = pickle_read(bytes.data, bytes.size, &pickle);
    if (error || (error = snapshot_check(pickle_root(pickle), &state->outline)))
        return false;
    state->pickle = TAKE(pickle);
    state->end = *end;
    return true;
}

static bool decode(void *state, const struct wire_record *record, struct record_origin origin)
{
    (void)origin;
    if (record->type == WIRE_SNAPSHOT_PART)
        return add_part(state, RECORD_AS(wire_snapshot_part, record));
    return record->type == WIRE_SNAPSHOT_END &&
           read_whole(state, RECORD_AS(wire_snapshot_end, record));
}

static void finish(void *opaque, int64_t time)
{
    struct snapshot_state *state = opaque;
    struct feed *feed = state->feed;
    if (!state->pickle)
        return;
    struct snapshot_target target = {
        .writer = feed_writer(feed),
        .process = feed_process(feed),
        .time = time,
        .wall_offset = feed_time(feed, state->end.time) - time_clamp(state->end.wall_time),
        .allocations_since = feed_time(feed, state->end.allocations_since),
    };
    if (!snapshot_write(&state->outline, target))
        trace_writer_lost(target.writer, 1, "memory ran out while the snapshot was stored");
}

const struct decoder snapshot_decoder = {
    .create = create, .decode = decode, .finish = finish, .destroy = destroy};
