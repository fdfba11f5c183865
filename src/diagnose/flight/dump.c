#include "diagnose/flight/dump.h"

#include <inttypes.h>

#include "analysis/places.h"
#include "base/words.h"
#include "diagnose/flight/json_dump.h"
#include "diagnose/flight/rank_list.h"
#include "import/pickle/nodes.h"

#define MAX_TENSORS_SHOWN 8
#define MAX_DIMENSIONS_SHOWN 16

struct reading {
    struct dump *dump;
    struct buffer text;
    struct map first_members; // by pg_id, in dumps without group names
    bool failed;
};

/** Moves the text that was built into the dump. NULL if it is empty. */
static const char *keep_text(struct reading *reading)
{
    size_t size = reading->text.size;
    char *kept = size ? pickle_allocate(reading->dump->values, size + 1) : NULL;
    reading->failed |= reading->text.failed || (size && !kept);
    reading->text.size = 0;
    return kept ? memcpy(kept, reading->text.data, size) : NULL;
}

static const struct pickle_value *item_at(const struct pickle_value *list, size_t index)
{
    return index < pickle_length(list) ? list->items[index] : NULL;
}

static const char *text_of(const struct pickle_value *value)
{
    return *pickle_text(value) ? value->text : NULL;
}

/** The JSON form has some numbers in quotes. Negative ones mean "none yet". */
static int64_t count_of(const struct pickle_value *value)
{
    const char *text = pickle_text(value);
    int64_t number =
        *text >= '0' && *text <= '9' ? strtoll(text, NULL, 10) : pickle_integer(value, UNKNOWN);
    return number < 0 ? UNKNOWN : number;
}

static bool is_true(const struct pickle_value *value)
{
    return pickle_is(value, PICKLE_BOOL) && value->integer;
}

// Formats before 1.5 have only the rank's own number for a group, which its other groups of the
// same kind share on other ranks.
static const char *name_from_id(struct reading *reading, int64_t id)
{
    const uint64_t *first = id > 0 ? map_find(&reading->first_members, id) : NULL;
    if (id != UNKNOWN)
        buffer_printf(&reading->text, "%" PRId64, id);
    if (first)
        buffer_printf(&reading->text, " of rank %" PRIu64, *first);
    return keep_text(reading);
}

static const char *members_of(struct reading *reading, const struct pickle_value *ranks)
{
    SCOPED(buffer) struct buffer listed = {0};
    for (size_t i = 0; i < pickle_length(ranks); i++)
        buffer_printf(&listed, "%" PRId64 ",", count_of(ranks->items[i]));
    const char *list = text_of(ranks) ?: buffer_string(&listed);
    rank_list_shorten(list, strlen(list), &reading->text);
    return keep_text(reading);
}

static void read_group(struct reading *reading, const struct pickle_value *key,
                       const struct pickle_value *config)
{
    struct ledger_group group = {text_of(key), text_of(pickle_get(config, "desc")),
                                 members_of(reading, pickle_get(config, "ranks") ?: config)};
    if (pickle_is_integer(key)) {
        if (group.ranks)
            reading->failed |=
                !map_put(&reading->first_members, key->integer, rank_list_at(group.ranks, 0));
        group.name = name_from_id(reading, count_of(key));
    }
    if (group.ranks &&
        (strcmp(group.name ?: "", "0") == 0 || strcmp(group.description ?: "", "default_pg") == 0))
        reading->dump->world_size = rank_list_count(group.ranks);
    reading->failed |= !vector_push(&reading->dump->ledger.groups, group);
}

static void read_status(struct reading *reading, const struct pickle_value *key,
                        const struct pickle_value *counts)
{
    struct ledger_status status = {count_of(key),
                                   count_of(pickle_get(counts, "last_enqueued_collective")),
                                   count_of(pickle_get(counts, "last_completed_collective"))};
    reading->failed |= !vector_push(&reading->dump->ledger.statuses, status);
}

static const char *sizes_of(struct reading *reading, const struct pickle_value *tensors)
{
    size_t count = pickle_length(tensors);
    for (size_t i = 0; i < MIN(count, MAX_TENSORS_SHOWN); i++) {
        const struct pickle_value *shape = tensors->items[i];
        buffer_text(&reading->text, i ? ", " : "");
        if (!pickle_length(shape))
            buffer_text(&reading->text, "1");
        for (size_t j = 0; j < MIN(pickle_length(shape), MAX_DIMENSIONS_SHOWN); j++)
            buffer_printf(&reading->text, "%s%" PRId64, j ? "x" : "", count_of(shape->items[j]));
    }
    if (count > MAX_TENSORS_SHOWN)
        buffer_printf(&reading->text, " and %zu more", count - MAX_TENSORS_SHOWN);
    return keep_text(reading);
}

/** Frames run from the innermost outwards, and may include C++ ones. */
static const char *location_of(struct reading *reading, const struct pickle_value *frames)
{
    const struct pickle_value *chosen = NULL;
    for (size_t i = 0; i < pickle_length(frames); i++) {
        const char *file = pickle_text(pickle_get(frames->items[i], "filename"));
        if ((!ends_with(file, ".py") && *file != '<') || strstr(file, "/torch/"))
            continue;
        const char *name = pickle_text(pickle_get(frames->items[i], "name"));
        bool is_library = !is_users_code(&(struct symbol){.name = name, .file = file});
        if (!chosen || !is_library)
            chosen = frames->items[i];
        if (!is_library)
            break;
    }
    if (chosen)
        buffer_printf(&reading->text, "%.512s:%" PRId64 " in %.200s",
                      pickle_text(pickle_get(chosen, "filename")),
                      pickle_integer(pickle_get(chosen, "line"), 0),
                      pickle_text(pickle_get(chosen, "name")));
    return keep_text(reading);
}

static void read_entry(struct reading *reading, const struct pickle_value *fields, size_t index)
{
    const struct pickle_value *group = pickle_get(fields, "process_group"),
                              *order = pickle_get(fields, "record_id"),
                              *shared_sequence = pickle_get(fields, "seq_id");
    const char *state = pickle_text(pickle_get(fields, "state"));
    struct ledger_entry entry = {
        .order = order ? count_of(order) : (int64_t)index,
        .group_id = count_of(pickle_get(fields, "pg_id")),
        .group = text_of(item_at(group, 0)),
        .description = text_of(item_at(group, 1)),
        .profiling_name = pickle_text(pickle_get(fields, "profiling_name")),
        .collective_sequence = count_of(shared_sequence ?: pickle_get(fields, "collective_seq_id")),
        .p2p_sequence = count_of(pickle_get(fields, "p2p_seq_id")),
        .is_p2p = is_true(pickle_get(fields, "is_p2p")),
        .is_retired = is_true(pickle_get(fields, "retired")),
        .state = strcmp(state, "completed") == 0 ? ENTRY_COMPLETED
                 : strcmp(state, "started") == 0 ? ENTRY_STARTED
                                                 : ENTRY_SCHEDULED,
        .location = location_of(reading, pickle_get(fields, "frames")),
        .age_ns = UNKNOWN,
    };
    if (shared_sequence && CONTAINS(entry.profiling_name, ":send", ":recv")) {
        entry.is_p2p = true;
        entry.p2p_sequence = entry.collective_sequence;
    }
    entry.group = entry.group ?: name_from_id(reading, entry.group_id);
    bool receives = entry.is_p2p && !pickle_length(pickle_get(fields, "input_sizes"));
    entry.sizes = sizes_of(reading, pickle_get(fields, receives ? "output_sizes" : "input_sizes"));
    entry.dtype =
        text_of(item_at(pickle_get(fields, receives ? "output_dtypes" : "input_dtypes"), 0));
    reading->failed |= !vector_push(&reading->dump->ledger.entries, entry);
}

static void read_pairs(struct reading *reading, const struct pickle_value *dict,
                       void (*read)(struct reading *, const struct pickle_value *key,
                                    const struct pickle_value *value))
{
    for (size_t i = 0; pickle_is(dict, PICKLE_DICT) && i < dict->count; i += 2)
        read(reading, dict->items[i], dict->items[i + 1]);
}

static struct error *not_a_dump(void)
{
    return error_new(ERROR_FORMAT, "it holds no flight recorder's entries or groups");
}

static struct error *read_values(struct dump *dump)
{
    const struct pickle_value *root = pickle_root(dump->values),
                              *groups = pickle_get(root, "pg_config"),
                              *entries = pickle_get(root, "entries") ?: root; // torch 2.2: a list
    if (!pickle_is(groups, PICKLE_DICT) && !pickle_length(entries))
        return not_a_dump();
    for (size_t i = 0; i < pickle_length(entries); i++)
        if (!pickle_is(pickle_get(entries->items[i], "profiling_name"), PICKLE_TEXT))
            return error_new(ERROR_FORMAT, "its entry %zu names no operation", i + 1);
    struct reading reading = {.dump = dump};
    read_pairs(&reading, groups, read_group);
    read_pairs(&reading, pickle_get(root, "pg_status"), read_status);
    for (size_t i = 0; i < pickle_length(entries); i++)
        read_entry(&reading, entries->items[i], i);
    buffer_free(&reading.text);
    map_free(&reading.first_members);
    return reading.failed ? error_no_memory() : NULL;
}

/** The bytes before a JSON text's first: a byte order mark and blanks. */
static size_t lead_size(const char *text, size_t size)
{
    size_t lead = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (lead < size && text[lead] && strchr(" \t\r\n", text[lead]))
        lead++;
    return lead;
}

bool dump_begins(const void *bytes, size_t size)
{
    size_t lead = lead_size(bytes, size);
    return pickle_begins(bytes, size) || (lead < size && ((const char *)bytes)[lead] == '{');
}

static bool mentions(const void *bytes, size_t size, const char *word)
{
    return memmem(bytes, size, word, strlen(word));
}

struct error *dump_parse(void *bytes, size_t size, struct dump *dump)
{
    dump->world_size = UNKNOWN;
    if (!size)
        return error_new(ERROR_FORMAT, "it is empty");
    if (!dump_begins(bytes, size))
        return error_new(ERROR_FORMAT, "it is neither a pickle nor a JSON object in UTF-8");
    // Saves parsing a large file of another kind.
    if (!mentions(bytes, size, "pg_config") && !mentions(bytes, size, "pg_id"))
        return not_a_dump();
    size_t lead = lead_size(bytes, size);
    return (pickle_begins(bytes, size)
                ? pickle_read(bytes, size, &dump->values)
                : json_dump_read((char *)bytes + lead, size - lead, &dump->values))
               ?: read_values(dump);
}

void scoped_dump(struct dump *dump)
{
    scoped_ledger(&dump->ledger);
    pickle_free(dump->values);
}
