#include "import/chrome/members.h"

struct known_key {
    const char *key;
    enum field member;
};

static const struct known_key entry_keys[] = {
    {"ph", FIELD_PHASE},     {"cat", FIELD_CATEGORY}, {"name", FIELD_NAME},
    {"pid", FIELD_PID},      {"tid", FIELD_TID},      {"ts", FIELD_TIME},
    {"dur", FIELD_DURATION}, {"id", FIELD_ID},        {"args", MEMBER_ARGS},
};

// Those ignored differ in every event, and follow from the nesting or from other fields.
static const struct known_key args_keys[] = {
    {"correlation", FIELD_CORRELATION},
    {"External id", FIELD_EXTERNAL_ID},
    {"external id", FIELD_EXTERNAL_ID},
    {"Python id", FIELD_EXTERNAL_ID},
    {"Sequence number", FIELD_SEQUENCE},
    {"Fwd thread id", FIELD_FORWARD_THREAD},
    {"device", FIELD_DEVICE},
    {"stream", FIELD_STREAM},
    {"bytes", FIELD_BYTES},
    {"Bytes", FIELD_BYTES},
    {"Addr", FIELD_ADDRESS},
    {"finished", FIELD_FINISHED},
    {"Ev Idx", FIELD_IGNORED},
    {"Profiler Event Index", FIELD_IGNORED},
    {"Record function id", FIELD_IGNORED},
    {"Python parent id", FIELD_IGNORED},
    {"Python module id", FIELD_IGNORED},
    {"Python thread", FIELD_IGNORED},
    {"Trace name", FIELD_IGNORED},
    {"Trace iteration", FIELD_IGNORED},
    {"external ts", FIELD_IGNORED},
    {"queued", FIELD_IGNORED},
    {"cbid", FIELD_IGNORED},
    {"cid", FIELD_IGNORED},
    {"src", FIELD_IGNORED},
    {"dst", FIELD_IGNORED},
    {"ptr", FIELD_IGNORED},
    {"memory bandwidth (GB/s)", FIELD_IGNORED},
};

static enum field look_up(const struct known_key *keys, size_t count, struct json_value key,
                          enum field otherwise)
{
    for (size_t i = 0; i < count; i++)
        if (*key.at == *keys[i].key && json_is(key, keys[i].key))
            return keys[i].member;
    return otherwise;
}

enum field member_of_entry(struct json_value key)
{
    return look_up(entry_keys, COUNT_OF(entry_keys), key, FIELD_IGNORED);
}

enum field member_of_args(struct json_value key)
{
    return look_up(args_keys, COUNT_OF(args_keys), key, MEMBER_ARG);
}

struct json_value entry_arg(const struct entry *entry, const char *key)
{
    for (size_t i = 0; i < entry->arg_count; i++)
        if (json_is(entry->args[i].key, key))
            return entry->args[i].value;
    return (struct json_value){0};
}
