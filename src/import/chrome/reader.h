// The state of reading one Chrome JSON file, which the files of this folder share.
#pragma once

#include "base/intern.h"
#include "base/vector.h"
#include "import/chrome/entry.h"
#include "import/chrome/window.h"
#include "import/formats.h"
#include "import/gpu_order.h"

/** How the entries of a category are read. */
enum treatment {
    TREAT_OTHER,
    TREAT_OPERATOR,
    TREAT_PYTHON,
    TREAT_RUNTIME,
    TREAT_DRIVER,
    TREAT_COLLECTIVE,
    TREAT_OS_CALL,
    TREAT_OVERHEAD,
    TREAT_IMPLIED, // it follows from other events
    // These lie on a GPU's rows.
    TREAT_KERNEL,
    TREAT_COPY,
    TREAT_SET,
    TREAT_SYNC,
    TREAT_GPU_RANGE,
    TREATMENT_COUNT,
};

struct category {
    char *name, *written; // decoded, and as in the file
    size_t written_size;
    enum treatment treatment;
    uint64_t count, kept;
};

/** What a name, or a list of arguments, turned out to be when it was first met. */
struct meaning {
    uint32_t id;     // of the symbol or the args
    uint32_t damage; // kinds
    uint32_t site;
    uint8_t kind;
    bool is_batch; // the name describes an inference step
};

/** Damage is counted in every entry that has it, though only the first is decoded. */
static inline void meaning_note_damage(const struct meaning *meaning, struct entry *entry)
{
    for (uint32_t kinds = meaning->damage; kinds; kinds &= kinds - 1)
        damage_note(&entry->scan.damage, __builtin_ctz(kinds), entry->start);
}

struct meanings {
    struct interner numbers;
    VECTOR(struct meaning) list;
};

struct host_process {
    int64_t pid;
    int32_t rank;
    const char *command;
    uint64_t kinds;       // of its events
    uint32_t steps_track; // + 1
};

/** An event with what the model has no place for. */
struct placed_event {
    struct event event;
    int64_t offset;  // in the file
    int64_t ordinal; // lower for the outer of two equal spans
    uint32_t row, category;
};

struct row {
    struct trace_track track;
    uint32_t id;      // in the writer
    uint32_t process; // in the reader
    uint64_t place;   // its pid and tid
    struct last_kernel last_kernel;
    VECTOR(struct placed_event) begun;
};

struct batch {
    struct placed_event range; // first, so that both sort alike
    int64_t tokens, requests;
};

struct described_device {
    int32_t id;
    char *name;
    uint32_t args;
};

/** What the file says outside its list of events. */
struct file_facts {
    int64_t rank, world_size, base_time, cuda_version;
    char *host;
    VECTOR(struct described_device) devices;
};

struct row_key {
    int64_t pid, tid, device, type;
};

struct reader {
    struct import_job *job;
    struct trace_writer *writer;
    struct window window;
    struct entry_parser *parser;
    struct entry entry;
    bool failed;           // memory ran out
    struct error *refusal; // a limit was passed
    struct buffer scratch, texts;
    struct file_facts facts;
    uint64_t event_count; // entries that have a phase

    VECTOR(struct category) categories;
    struct interner category_numbers;
    uint32_t recent_categories[64]; // by a quick hash; numbers from 1
    struct meanings names[TREATMENT_COUNT], args;

    uint32_t host, first_process;
    VECTOR(struct host_process) processes;
    struct map process_by_pid, device_by_pid;
    uint32_t launcher; // the process that new GPU rows belong to
    VECTOR(struct row) rows;
    struct interner row_numbers;
    struct {
        struct row_key key;
        uint32_t number; // from 1
    } recent_rows[64];
    struct map name_by_place; // offsets in `row_names`
    struct buffer row_names;

    VECTOR(struct placed_event) equals;  // the latest spans, which have the same times
    VECTOR(struct placed_event) at_zero; // true only if the other times are near
    VECTOR(struct placed_event) steps;
    VECTOR(struct batch) batches;
    int64_t earliest, latest, recording_end;
    int64_t last_start, last_operator, last_launch; // starts
    int64_t last_operator_offset, first_gpu_offset;
    bool list_is_cut;
    bool in_epilogue; // the last entry was of those that Kineto writes after all events
    struct gpu_order gpu_order;
};

static inline void reader_repair(struct reader *reader, enum repair kind, const char *at)
{
    repairs_add(&reader->job->repairs, kind, window_offset(&reader->window, at));
}

/** A text of the present entry, which lasts until the next call. */
static inline const char *reader_text(struct reader *reader, struct json_value value)
{
    reader->texts.size = 0;
    json_decode(value, &reader->texts, &reader->entry.scan.damage);
    return buffer_string(&reader->texts);
}

/** Replaces *owned with a copy of `text`. */
static inline void reader_keep(struct reader *reader, char **owned, const char *text)
{
    free(*owned);
    reader->failed |= !(*owned = strdup(text));
}

// document.c: the file's structure. False if it has no list of events.
bool document_read(struct reader *reader);

// facts.c
void facts_read(struct reader *reader, struct json_value key, struct json_value value);
void facts_write(struct reader *reader);

// names.c. These return NULL after a failure.
struct category *category_of_entry(struct reader *reader);
const struct meaning *name_of_entry(struct reader *reader, enum treatment treatment);
/** Splits "file.py(12): function" in place. False if the name has another form. */
bool split_python_name(char *name, struct symbol *symbol);

// args.c
struct meaning args_of_entry(struct reader *reader);
uint32_t args_define(struct reader *reader, const struct entry_arg *args, size_t count);

// rows.c. A row lasts until the next is made; NULL after a failure.
struct row *row_of_entry(struct reader *reader, enum track_type type, bool trusts_stream);
void rows_read_metadata(struct reader *reader);
void rows_begin(struct reader *reader);
void rows_write_names(struct reader *reader);

// events.c
void events_add_entry(struct reader *reader);
void events_finish(struct reader *reader);

// steps.c
void steps_note_batch(struct reader *reader, const char *name, const struct placed_event *range);
bool steps_is_batch(const char *name);
void steps_finish(struct reader *reader);
