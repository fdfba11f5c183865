// An entry's arguments. Most lists repeat, so each is decoded once and known by its bytes after.

#include "base/words.h"
#include "import/chrome/reader.h"

#define MAX_ARGS_BYTES (96 << 20) // of all distinct lists; each costs memory in every command
#define BYTES_PER_LIST 128        // what the tables spend on one
#define BYTES_PER_ARG 16

/** Texts go to `texts`, each with a NUL; args_define points at them when it no longer moves. */
static void read_value(struct json_value value, struct buffer *texts, struct damage *damage,
                       struct arg *arg)
{
    size_t start = texts->size;
    if (value.type == JSON_WHOLE && value.size <= 19 && json_as_integer(value, &arg->integer) &&
        (arg->integer < 0) == (*value.at == '-')) {
        arg->type = ARG_INTEGER;
    } else if (value.type == JSON_WHOLE || value.type == JSON_NUMBER) {
        arg->type = ARG_REAL;
        arg->real = json_as_real(value);
    } else if (value.type == JSON_OTHER && json_compact(value, texts, damage)) {
        arg->type = ARG_JSON;
    } else {
        texts->size = start;
        json_decode(value, texts, damage);
        arg->type = ARG_TEXT;
    }
    buffer_append(texts, "", 1);
}

/** These are reals to the analyses, though a whole one is written without a point. */
static void settle_type(struct arg *arg)
{
    if (strcmp(arg->key, "loss") != 0 && strcmp(arg->key, "grad_norm") != 0)
        return;
    if (arg->type == ARG_INTEGER) {
        *arg = (struct arg){arg->key, ARG_REAL, .real = (double)arg->integer};
    } else if (arg->type == ARG_TEXT) {
        char *end;
        double real = strtod(arg->text, &end);
        if (*arg->text && !*end)
            *arg = (struct arg){arg->key, ARG_REAL, .real = real};
    }
}

uint32_t args_define(struct reader *reader, const struct entry_arg *written, size_t count)
{
    struct arg args[MAX_ENTRY_ARGS];
    struct buffer *texts = &reader->texts;
    struct damage *damage = &reader->entry.scan.damage;
    texts->size = 0;
    for (size_t i = 0; i < count; i++) {
        json_decode(written[i].key, texts, damage);
        buffer_append(texts, "", 1);
        read_value(written[i].value, texts, damage, &args[i]);
    }
    if (texts->failed)
        return 0;
    const char *text = (const char *)texts->data;
    for (size_t i = 0; i < count; i++) {
        args[i].key = text;
        text += strlen(text) + 1;
        if (args[i].type >= ARG_TEXT)
            args[i].text = text;
        text += strlen(text) + 1;
        settle_type(&args[i]);
    }
    // The first files spell this one differently.
    for (size_t i = 0; i < count; i++)
        if (strcmp(args[i].key, "Input dims") == 0)
            args[i].key = INPUT_DIMS;
    // Ranks repeat each other's lists, and the writer keeps one of each.
    struct import_job *job = reader->job;
    uint32_t id = trace_writer_args(reader->writer, args, count);
    if (id > job->newest_args)
        job->args_bytes += texts->size + BYTES_PER_LIST + count * BYTES_PER_ARG;
    job->newest_args = MAX(job->newest_args, id);
    return id;
}

/** The innermost frame of an old file's "Call stack" that is not an installed package's. */
static uint32_t find_site(struct reader *reader)
{
    char *frames = (char *)reader_text(reader, entry_arg(&reader->entry, "Call stack"));
    if (!*frames)
        return 0;
    for (char *frame; (frame = strsep(&frames, ";"));) {
        struct symbol symbol;
        if (split_python_name(frame, &symbol) && !strstr(symbol.file, "-packages/") &&
            !strstr(symbol.file, "/lib/python") && !starts_with(symbol.file, "torch/"))
            return trace_writer_symbol(reader->writer, &symbol);
    }
    return 0;
}

static struct meaning read_args(struct reader *reader)
{
    struct entry *entry = &reader->entry;
    uint32_t damage_before = entry->scan.damage.kinds;
    struct meaning meaning = {.id = args_define(reader, entry->args, entry->arg_count),
                              .site = find_site(reader)};
    meaning.damage = entry->scan.damage.kinds & ~damage_before;
    return meaning;
}

/** The bytes of the arguments. */
static struct json_value gather(struct reader *reader)
{
    const struct entry *entry = &reader->entry;
    struct buffer *scratch = &reader->scratch;
    scratch->size = 0;
    for (size_t i = 0; i < entry->arg_count; i++) {
        const struct entry_arg *arg = &entry->args[i];
        const char *end = arg->value.at + arg->value.size + (arg->value.type == JSON_TEXT);
        buffer_append(scratch, arg->key.at - 1, end - arg->key.at + 1);
    }
    return (struct json_value){(const char *)scratch->data, scratch->size, JSON_OTHER};
}

struct meaning args_of_entry(struct reader *reader)
{
    if (!reader->entry.arg_count)
        return (struct meaning){0};
    struct json_value bytes = gather(reader);
    struct meanings *known = &reader->args;
    bool added = false, is_full = reader->job->args_bytes > MAX_ARGS_BYTES;
    uint32_t number = is_full ? interner_find(&known->numbers, bytes.at, bytes.size)
                              : intern(&known->numbers, bytes.at, bytes.size, &added);
    if (is_full && !number) {
        damage_note(&reader->entry.scan.damage, REPAIR_TOO_MANY_ARGS, reader->entry.start);
        return (struct meaning){0};
    }
    if (!number || (added && !vector_push(&known->list, read_args(reader)))) {
        reader->failed = true;
        return (struct meaning){0};
    }
    meaning_note_damage(&known->list.items[number - 1], &reader->entry);
    return known->list.items[number - 1];
}
