// Processes and tracks. A host's row is a pid and a thread; a GPU's, a device and a stream.
#include <ctype.h>
#include <xxhash.h>

#include "base/words.h"
#include "import/chrome/reader.h"

#define UNCLAIMED INT64_MIN
#define FIRST_NAMED_ID (INT64_C(1) << 30) // above any that Linux gives

/** A pid or tid. "25738" and "stream 7" are numbers; other texts get one that is made up. */
static int64_t place_number(struct json_value value)
{
    int64_t number;
    if (value.size > 7 && memcmp(value.at, "stream ", 7) == 0)
        value = (struct json_value){value.at + 7, value.size - 7, JSON_TEXT};
    if (json_as_integer(value, &number))
        return number;
    return value.size ? FIRST_NAMED_ID + XXH3_64bits(value.at, value.size) % FIRST_NAMED_ID : 0;
}

static uint64_t place_of(int64_t pid, int64_t tid)
{
    return map_pair(pid, tid);
}

static bool add_process(struct reader *reader, int64_t pid)
{
    uint32_t id =
        trace_writer_process(reader->writer, &(struct trace_process){.host = reader->host});
    if (!reader->processes.count)
        reader->first_process = id;
    return vector_push(&reader->processes, (struct host_process){.pid = pid, .rank = UNKNOWN});
}

void rows_begin(struct reader *reader)
{
    if (reader->processes.count)
        return;
    reader->host = trace_writer_host(reader->writer, &(struct trace_host){0});
    reader->failed |= !add_process(reader, UNCLAIMED);
}

/** GPU work may come first, so the first process is there before its pid is known. */
static uint32_t process_of_pid(struct reader *reader, int64_t pid)
{
    if (!pid) // as torch writes for Python threads that it could not identify
        return 0;
    const uint64_t *known = map_find(&reader->process_by_pid, pid);
    if (known)
        return *known;
    if (reader->processes.items[0].pid == UNCLAIMED)
        reader->processes.items[0].pid = pid;
    else
        reader->failed |= !add_process(reader, pid);
    reader->failed |= !map_put(&reader->process_by_pid, pid, reader->processes.count - 1);
    return reader->processes.count - 1;
}

static bool has_room(struct reader *reader, size_t count)
{
    if (count >= MAX_FILE_TRACKS && !reader->refusal)
        reader->refusal = too_many_tracks(reader->job);
    return count < MAX_FILE_TRACKS;
}

static bool add_row(struct reader *reader, const struct row_key *key)
{
    struct row row = {.track = {.type = key->type, .id = key->tid, .device = key->device},
                      .process = key->type == TRACK_THREAD ? process_of_pid(reader, key->pid)
                                                           : reader->launcher,
                      .place = place_of(key->pid, key->tid)};
    row.track.process = reader->first_process + row.process;
    if (key->type == TRACK_PROCESS)
        row.track.name = "profiler overhead";
    row.id = trace_writer_track(reader->writer, &row.track);
    reader->failed |= !vector_push(&reader->rows, row);
    return !reader->failed;
}

static int32_t device_of_entry(const struct reader *reader, int64_t pid)
{
    int64_t device = entry_integer(&reader->entry, FIELD_DEVICE, UNKNOWN);
    if (device < 0) {
        const uint64_t *labelled = map_find(&reader->device_by_pid, pid);
        device = labelled ? (int64_t)*labelled : pid;
    }
    return device >= 0 && device < FIRST_NAMED_ID ? device : 0;
}

struct row *row_of_entry(struct reader *reader, enum track_type type, bool trusts_stream)
{
    const struct entry *entry = &reader->entry;
    struct row_key key = {place_number(entry_field(entry, FIELD_PID)),
                          place_number(entry_field(entry, FIELD_TID)), UNKNOWN, type};
    if (type == TRACK_STREAM)
        key.device = device_of_entry(reader, key.pid);
    if (trusts_stream && entry_field(entry, FIELD_STREAM).type == JSON_WHOLE)
        key.tid = entry_integer(entry, FIELD_STREAM, key.tid);

    size_t hash = ((uint64_t)key.pid * 3 + key.tid) % COUNT_OF(reader->recent_rows);
    __auto_type recent = &reader->recent_rows[hash];
    if (!recent->number || memcmp(&recent->key, &key, sizeof(key)) != 0) {
        bool added;
        uint32_t number = intern(&reader->row_numbers, &key, sizeof(key), &added);
        reader->failed |= !number;
        if (!number || (added && !(has_room(reader, reader->rows.count) && add_row(reader, &key))))
            return NULL;
        recent->key = key;
        recent->number = number;
    }
    return &reader->rows.items[recent->number - 1];
}

static void keep_name(struct reader *reader, uint64_t place, const char *name, size_t size)
{
    reader->failed |= !map_put(&reader->name_by_place, place, reader->row_names.size);
    buffer_append(&reader->row_names, name, size);
    buffer_append(&reader->row_names, "", 1);
}

/** "thread 25738 (python)" is python; "stream 7" says nothing new. */
static void name_thread(struct reader *reader, uint64_t place, const char *name)
{
    const char *open = starts_with(name, "thread ") ? strchr(name, '(') : NULL;
    const char *close = open ? strrchr(open, ')') : NULL;
    if (close)
        keep_name(reader, place, open + 1, close - open - 1);
    else if (!starts_with(name, "stream "))
        keep_name(reader, place, name, strlen(name));
}

static void label_process(struct reader *reader, int64_t pid, const char *label)
{
    if (strcmp(label, "CPU") == 0 && has_room(reader, reader->processes.count))
        reader->launcher = process_of_pid(reader, pid);
    else if (starts_with(label, "GPU ") && isdigit((uint8_t)label[4]))
        reader->failed |= !map_put(&reader->device_by_pid, pid, strtoul(label + 4, NULL, 10));
}

#define WHOLE_PROCESS INT32_MIN // as a tid

void rows_read_metadata(struct reader *reader)
{
    const struct entry *entry = &reader->entry;
    struct json_value what = entry_field(entry, FIELD_NAME);
    int64_t pid = place_number(entry_field(entry, FIELD_PID));
    if (json_is(what, "process_labels")) {
        label_process(reader, pid, reader_text(reader, entry_arg(entry, "labels")));
    } else if (json_is(what, "process_name")) {
        const char *name = reader_text(reader, entry_arg(entry, "name"));
        keep_name(reader, place_of(pid, WHOLE_PROCESS), name, strlen(name));
    } else if (json_is(what, "thread_name")) {
        name_thread(reader, place_of(pid, place_number(entry_field(entry, FIELD_TID))),
                    reader_text(reader, entry_arg(entry, "name")));
    }
}

static const char *name_at(const struct reader *reader, uint64_t place)
{
    const uint64_t *offset = map_find(&reader->name_by_place, place);
    return offset && !reader->row_names.failed ? (char *)reader->row_names.data + *offset : NULL;
}

void rows_write_names(struct reader *reader)
{
    VECTOR_EACH (row, &reader->rows) {
        const char *name = name_at(reader, row->place);
        row->track.name = name;
        if (name)
            trace_writer_update_track(reader->writer, row->id, &row->track);
    }
    VECTOR_EACH (process, &reader->processes) {
        const char *name = name_at(reader, place_of(process->pid, WHOLE_PROCESS));
        // Our own export of several ranks names each so.
        char *rest = NULL;
        long rank = name && starts_with(name, "rank ") ? strtol(name + 5, &rest, 10) : UNKNOWN;
        bool has_rank = rest && rest > name + 5 && starts_with(rest, ": ");
        process->rank = has_rank ? rank : UNKNOWN;
        process->command = has_rank ? rest + 2 : name;
        if (process->pid == UNCLAIMED || process->pid >= FIRST_NAMED_ID || process->pid < 0)
            process->pid = UNKNOWN;
    }
}
