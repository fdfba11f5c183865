// A file holds the same range of every process: the first of each, then the second, and so on.
#include "record/ranges.h"

#include "base/file.h"
#include "base/map.h"
#include "record/capture_state.h"
#include "record/files/file_series.h"
#include "record/range_absence.h"

// How long a file whose ranges have ended waits for a process that has yet to begin its own.
#define RANK_PATIENCE (10 * SECOND)
#define HELPER_PATIENCE SECOND

struct member {
    uint64_t read, freed; // of its ranges, and of their slots
    size_t next_file;
    struct clip_window window; // of its latest range
    bool is_inside, has_file;
    bool is_excused; // it was waited for in vain, and has had no range since
};

struct range_file {
    int64_t last_end;
    size_t open_count;
};

struct ranges {
    VECTOR(struct member) members; // by process
    VECTOR(struct range_file) files;
    size_t closed, open_count;
    struct map ranks; // of the processes that have had a range
    struct range_absence absence;
};

struct ranges *ranges_open(void)
{
    // Short ranges come in bursts, and each one's file stays open for a while.
    file_raise_limit();
    return calloc(1, sizeof(struct ranges));
}

void ranges_close(struct ranges *ranges)
{
    if (!ranges)
        return;
    vector_free(&ranges->members);
    vector_free(&ranges->files);
    map_free(&ranges->ranks);
    free(ranges);
}

size_t ranges_begun(const struct ranges *ranges)
{
    return ranges->files.count;
}

static size_t most_files(const struct capture *capture)
{
    return capture->options->ranges ?: SIZE_MAX;
}

bool ranges_done(const struct capture *capture)
{
    return capture->ranges->closed >= most_files(capture);
}

/** Then the probes get no more slots, and nobody is waited for. */
static bool has_backlog(const struct ranges *ranges)
{
    return ranges->files.count - ranges->closed > WIRE_RANGE_SLOTS;
}

static struct member *member_of(struct ranges *ranges, const struct recording *recording)
{
    while (ranges->members.count <= recording->process)
        if (!vector_push(&ranges->members, (struct member){0}))
            return NULL;
    return &ranges->members.items[recording->process];
}

/** NULL until the probe has answered. */
static struct wire_range *marks_of(const struct recording *recording)
{
    struct wire_range *marks = recording->feed ? &recording->channel->shared->range : NULL;
    return marks && marks->capture == recording->channel->capture ? marks : NULL;
}

/** Whether it is expected to mark ranges of its own, unlike a launcher or a loader's worker. */
static bool is_rank(const struct ranges *ranges, const struct member *member,
                    const struct recording *recording)
{
    int rank = recording_rank(recording);
    return member->read || member->is_inside ||
           (rank >= 0 && !map_find(&ranges->ranks, (uint64_t)rank + 1));
}

static size_t choose_file(const struct ranges *ranges, const struct member *member,
                          const struct recording *recording)
{
    size_t file = MAX(member->next_file, ranges->closed);
    // The second program of a script has no part in the ranges of the first.
    while (file < ranges->files.count && recording_rank(recording) < 0 &&
           !ranges->files.items[file].open_count &&
           ranges->files.items[file].last_end < recording->arrived_at)
        file++;
    return file;
}

static void note_missed(struct capture *capture, size_t file, const struct recording *recording,
                        uint32_t count)
{
    file_series_note(capture->files, file,
                     "%u ranges of process %d came faster than files could be written, and were "
                     "not recorded; mark a longer range",
                     count, recording->target->pid);
}

static void begin_range(struct capture *capture, struct member *member,
                        const struct recording *recording, const struct wire_range_slot *slot)
{
    struct ranges *ranges = capture->ranges;
    size_t file = choose_file(ranges, member, recording);
    member->is_inside = true;
    member->is_excused = false;
    member->has_file =
        file < most_files(capture) &&
        (file < ranges->files.count || vector_push(&ranges->files, (struct range_file){0}));
    if (!member->has_file)
        return;
    int64_t start = MIN(feed_time(recording->feed, slot->start), clock_now());
    member->window = (struct clip_window){MAX(start, member->window.end), INT64_MAX};
    member->next_file = file + 1;
    ranges->files.items[file].open_count++;
    ranges->open_count++;
    int rank = recording_rank(recording);
    // Without the memory, its helpers are only taken for ranks.
    if (rank >= 0)
        (void)!map_put(&ranges->ranks, (uint64_t)rank + 1, 1);
    file_series_window(capture->files, file, recording->process, member->window);
    if (slot->missed_before)
        note_missed(capture, file, recording, slot->missed_before);
    if (slot->is_late)
        file_series_note(capture->files, file,
                         "process %d could not wait until all sources were on, so the start of "
                         "its range may lack events",
                         recording->target->pid);
}

static void end_range(struct capture *capture, struct member *member,
                      const struct recording *recording, int64_t time)
{
    member->is_inside = false;
    member->read++;
    if (!member->has_file)
        return;
    struct range_file *file = &capture->ranges->files.items[member->next_file - 1];
    member->window.end = MAX(member->window.start + 1, MIN(time, clock_now()));
    file->last_end = MAX(file->last_end, member->window.end);
    file->open_count--;
    capture->ranges->open_count--;
    file_series_window(capture->files, member->next_file - 1, recording->process, member->window);
}

static void cut_range(struct capture *capture, struct member *member,
                      const struct recording *recording)
{
    int64_t stopped_at = recording->channel->shared->reply.stopped_at;
    if (member->has_file)
        file_series_note(capture->files, member->next_file - 1,
                         "process %d was inside its range "
                         "when %s",
                         recording->target->pid,
                         recording->gone_at || recording_exited(recording) ? "it ended"
                                                                           : "the capture ended");
    end_range(capture, member, recording,
              stopped_at ? feed_time(recording->feed, stopped_at) : clock_now());
}

static void read_marks(struct capture *capture, const struct recording *recording, bool is_over)
{
    struct wire_range *marks = marks_of(recording);
    struct member *member = marks ? member_of(capture->ranges, recording) : NULL;
    if (!member)
        return;
    // A probe uses only the slots that were freed, whatever the job writes into its counts.
    while (member->read < member->freed + WIRE_RANGE_SLOTS && member->read < marks->begun) {
        const struct wire_range_slot *slot = &marks->slots[member->read % WIRE_RANGE_SLOTS];
        if (!member->is_inside)
            begin_range(capture, member, recording, slot);
        if (member->read >= marks->ended)
            break;
        end_range(capture, member, recording, feed_time(recording->feed, slot->end));
    }
    if (!has_backlog(capture->ranges))
        marks->read = member->freed = member->read;
    if (!capture->ranges->files.count)
        range_absence_note(&capture->ranges->absence, marks);
    if (!is_over)
        return;
    if (member->is_inside)
        cut_range(capture, member, recording);
    uint32_t missed = atomic_exchange(&marks->missed, 0);
    if (missed && member->has_file)
        note_missed(capture, member->next_file - 1, recording, missed);
}

/** Whether a process may yet add a range to the oldest open file. */
static bool is_awaited(struct capture *capture, const struct recording *recording)
{
    struct ranges *ranges = capture->ranges;
    struct member *member = member_of(ranges, recording);
    if (!member || !recording_live(recording) || member->is_excused ||
        member->next_file > ranges->closed || member->read >= most_files(capture))
        return false;
    bool expected = is_rank(ranges, member, recording);
    int64_t waited = clock_now() - ranges->files.items[ranges->closed].last_end;
    member->is_excused =
        has_backlog(ranges) || waited > (expected ? RANK_PATIENCE : HELPER_PATIENCE);
    if (member->is_excused && expected)
        file_series_note(capture->files, ranges->closed,
                         "process %d had not begun this range %.0f s after the others had ended it",
                         recording->target->pid, (double)waited / SECOND);
    return !member->is_excused;
}

static bool oldest_is_whole(struct capture *capture)
{
    const struct ranges *ranges = capture->ranges;
    if (ranges->closed == ranges->files.count || ranges->files.items[ranges->closed].open_count)
        return false;
    bool is_whole = true;
    EACH_RECORDING (recording, capture)
        is_whole &= !is_awaited(capture, recording);
    return is_whole;
}

void ranges_poll(struct capture *capture)
{
    struct ranges *ranges = capture->ranges;
    EACH_RECORDING (recording, capture)
        read_marks(capture, recording, !recording_live(recording));
    bool has_engine = false;
    EACH_RECORDING (recording, capture) {
        struct wire_range *marks = marks_of(recording);
        const struct member *member = marks ? member_of(ranges, recording) : NULL;
        if (member)
            marks->follows = ranges->open_count && !is_rank(ranges, member, recording);
        has_engine |= engine_is_running(recording) || engine_is_awaited(recording);
    }
    while (oldest_is_whole(capture))
        ranges->closed++;
    // What torch.profiler has recorded comes only when the capture ends.
    if (!has_engine)
        file_series_close_until(capture->files, ranges->closed);
}

void ranges_part_with(struct capture *capture, const struct recording *recording)
{
    read_marks(capture, recording, true);
}

struct error *ranges_finish(struct capture *capture)
{
    EACH_RECORDING (recording, capture)
        read_marks(capture, recording, true);
    return capture->ranges->files.count
               ? NULL
               : range_absence_explain(&capture->ranges->absence, &capture->options->settings,
                                       capture_job_ended(capture));
}
