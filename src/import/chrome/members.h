// What each key of an entry, or of its arguments, stands for.
#pragma once

#include "import/chrome/entry.h"

/** FIELD_IGNORED if the key is unknown. */
enum field member_of_entry(struct json_value key);

/** MEMBER_ARG if the key is unknown. */
enum field member_of_args(struct json_value key);

static inline void entry_begin(struct entry *entry, const char *at, const char *end)
{
    entry->start = entry->scan.reached = at;
    entry->present = entry->scan.damage.kinds = 0;
    entry->arg_count = 0;
    entry->scan.end = end;
}

/** Where the value of a member goes. */
static inline struct json_value *entry_slot(struct entry *entry, enum field member,
                                            struct json_value key)
{
    if (member < FIELD_COUNT) {
        entry->present |= 1U << member;
        return &entry->fields[member];
    }
    if (member != MEMBER_ARG)
        return &entry->fields[FIELD_IGNORED];
    if (entry->arg_count == MAX_ENTRY_ARGS) {
        damage_note(&entry->scan.damage, REPAIR_TOO_MANY_ARGS, key.at);
        return &entry->fields[FIELD_IGNORED];
    }
    entry->args[entry->arg_count].key = key;
    return &entry->args[entry->arg_count++].value;
}
