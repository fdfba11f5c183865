// One entry of the event list, split into its fields.
#pragma once

#include "import/chrome/json.h"

enum field {
    FIELD_PHASE,
    FIELD_CATEGORY,
    FIELD_NAME,
    FIELD_PID,
    FIELD_TID,
    FIELD_TIME,
    FIELD_DURATION,
    FIELD_ID,
    // Arguments that have a place of their own in the model.
    FIELD_CORRELATION,
    FIELD_EXTERNAL_ID,
    FIELD_SEQUENCE,
    FIELD_FORWARD_THREAD,
    FIELD_DEVICE,
    FIELD_STREAM,
    FIELD_BYTES,
    FIELD_ADDRESS,
    FIELD_FINISHED,
    FIELD_IGNORED,
    FIELD_COUNT,
    // What else a member may be.
    MEMBER_ARG,
    MEMBER_ARGS,
    MEMBER_NONE, // the object ends
};

struct entry_arg {
    struct json_value key, value;
};

#define MAX_ENTRY_ARGS 256

/** Points into the bytes that were parsed. */
struct entry {
    const char *start;
    uint32_t present; // a bit for each field
    struct json_value fields[FIELD_COUNT];
    size_t arg_count;
    struct entry_arg args[MAX_ENTRY_ARGS]; // those that are no field
    struct json_scan scan;
};

static inline struct json_value entry_field(const struct entry *entry, enum field field)
{
    return entry->present >> field & 1 ? entry->fields[field] : (struct json_value){0};
}

static inline int64_t entry_integer(const struct entry *entry, enum field field, int64_t otherwise)
{
    int64_t value;
    return entry->present >> field & 1 && json_as_integer(entry->fields[field], &value) ? value
                                                                                        : otherwise;
}

/** An argument that is no field; absent if there is none. */
struct json_value entry_arg(const struct entry *entry, const char *key);

struct entry_parser;

/** NULL when out of memory. Release it with free. */
struct entry_parser *entry_parser_new(void);

/** Parses the object at `at`. Returns the byte after it, or NULL. */
const char *entry_parse(struct entry_parser *parser, const char *at, const char *end,
                        struct entry *entry);

/** Like entry_parse, and slower; it also takes raw quotes in texts, and stray commas. */
const char *entry_salvage(const char *at, const char *end, struct entry *entry);

/** Whether an entry seems to begin at `at`. */
bool entry_begins(const char *at);
