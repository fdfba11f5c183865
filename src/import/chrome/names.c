// What categories and names mean. Each is worked out once, when it is first met.
#include <ctype.h>
#include <strings.h>

#include "base/words.h"
#include "import/chrome/reader.h"

#define MAX_CATEGORIES 10000

static const struct {
    const char *name;
    enum treatment treatment;
} treatments[] = {
    {"cpu_op", TREAT_OPERATOR},
    {"Operator", TREAT_OPERATOR},
    {"python_function", TREAT_PYTHON},
    {"cuda_runtime", TREAT_RUNTIME},
    {"Runtime", TREAT_RUNTIME},
    {"xpu_runtime", TREAT_RUNTIME},
    {"cuda_driver", TREAT_DRIVER},
    {"collective", TREAT_COLLECTIVE},
    {"os_runtime", TREAT_OS_CALL},
    {"overhead", TREAT_OVERHEAD},
    {"kernel", TREAT_KERNEL},
    {"gpu_memcpy", TREAT_COPY},
    {"Memcpy", TREAT_COPY},
    {"gpu_memset", TREAT_SET},
    {"Memset", TREAT_SET},
    {"cuda_sync", TREAT_SYNC},
    {"gpu_user_annotation", TREAT_GPU_RANGE},
    {"cuda_profiler_range", TREAT_GPU_RANGE},
    {"Trace", TREAT_IMPLIED},
    {"observed", TREAT_IMPLIED}, // when a watch was looking, which is no work of the job
    {"ac2g", TREAT_IMPLIED},
    {"async", TREAT_IMPLIED},
    {"async_cpu_to_gpu", TREAT_IMPLIED},
    {"async_gpu", TREAT_IMPLIED},
    {"fwdbwd", TREAT_IMPLIED},
    {"forward_backward", TREAT_IMPLIED},
};

static bool add_category(struct reader *reader, struct json_value written)
{
    if (reader->categories.count == MAX_CATEGORIES) {
        reader->refusal = error_new(ERROR_UNSUPPORTED, "'%s' has over %d categories of events",
                                    reader->job->path, MAX_CATEGORIES);
        return false;
    }
    struct category category = {.written = malloc(written.size + 1), .written_size = written.size};
    if (!category.written || !vector_push(&reader->categories, category)) {
        free(category.written);
        reader->failed = true;
        return false;
    }
    struct category *added = vector_last(&reader->categories);
    memcpy(added->written, written.at, written.size);
    const char *name = written.size ? reader_text(reader, written) : "(none)";
    for (size_t i = 0; i < COUNT_OF(treatments); i++)
        if (strcasecmp(name, treatments[i].name) == 0)
            added->treatment = treatments[i].treatment;
    reader_keep(reader, &added->name, name);
    return true;
}

struct category *category_of_entry(struct reader *reader)
{
    struct json_value written = entry_field(&reader->entry, FIELD_CATEGORY);
    if (!written.size)
        written.at = "";
    size_t hash = (written.size * 5 + (uint8_t)*written.at) % COUNT_OF(reader->recent_categories);
    uint32_t *recent = &reader->recent_categories[hash];
    if (*recent) {
        struct category *category = &reader->categories.items[*recent - 1];
        if (category->written_size == written.size &&
            memcmp(category->written, written.at, written.size) == 0)
            return category;
    }
    bool added;
    uint32_t number = intern(&reader->category_numbers, written.at, written.size, &added);
    reader->failed |= !number;
    if (!number || (added && !add_category(reader, written)))
        return NULL;
    *recent = number;
    return &reader->categories.items[number - 1];
}

static char *after_prefix(char *text, const char *prefix)
{
    return starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

bool split_python_name(char *name, struct symbol *symbol)
{
    for (char *close = name; (close = strstr(close, "): ")); close++) {
        char *open = close;
        while (open > name && isdigit((uint8_t)open[-1]))
            open--;
        if (open == close || open == name || *--open != '(')
            continue;
        *symbol = (struct symbol){
            .name = close + strlen("): "), .file = name, .line = strtoul(open + 1, NULL, 10)};
        *open = '\0';
        return true;
    }
    return false;
}

/** "<built-in method item of Tensor object at 0x7f>" is Tensor.item, whichever the tensor. */
static void name_built_in(char *name, struct buffer *shorter)
{
    char *function = after_prefix(name, "<built-in function ");
    char *method = after_prefix(name, "<built-in method ");
    char *of = method ? strstr(method, " of ") : NULL;
    char *object = of ? strstr(of + 3, " object at ") : NULL;
    if (function) {
        buffer_append(shorter, function, strlen(function) - (name[strlen(name) - 1] == '>'));
    } else if (object && object > of + 3) {
        *of = *object = '\0';
        const char *owner = of + strlen(" of ");
        bool is_nameless = strcmp(owner, "type") == 0 || strcmp(owner, "PyCapsule") == 0;
        buffer_printf(shorter, "%s%s%s", is_nameless ? "" : owner, is_nameless ? "" : ".", method);
    } else {
        buffer_text(shorter, name);
    }
}

static enum event_kind read_python_name(char *name, struct symbol *symbol, struct buffer *shorter)
{
    if (after_prefix(name, "nn.Module: "))
        return EVENT_MODULE;
    if (after_prefix(name, "<built-in ")) {
        name_built_in(name, shorter);
        symbol->name = buffer_string(shorter);
        return EVENT_C_CALL;
    }
    if (strcmp(name, "Python GC") == 0 || after_prefix(name, "garbage collection"))
        return EVENT_GC;
    split_python_name(name, symbol);
    return EVENT_PYTHON;
}

static bool is_step_name(char *name)
{
    const char *number = after_prefix(name, STEP_PREFIX);
    return number && *number && !number[strspn(number, "0123456789")];
}

static struct meaning read_name(struct reader *reader, enum treatment treatment)
{
    static const uint8_t kinds[] = {
        [TREAT_OTHER] = EVENT_RANGE,
        [TREAT_OPERATOR] = EVENT_OPERATOR,
        [TREAT_RUNTIME] = EVENT_RUNTIME_API,
        [TREAT_DRIVER] = EVENT_DRIVER_API,
        [TREAT_OVERHEAD] = EVENT_RANGE,
        [TREAT_KERNEL] = EVENT_KERNEL,
        [TREAT_COPY] = EVENT_COPY,
        [TREAT_SET] = EVENT_SET,
        [TREAT_SYNC] = EVENT_SYNC,
        [TREAT_GPU_RANGE] = EVENT_RANGE,
        [TREAT_COLLECTIVE] = EVENT_COLLECTIVE,
        [TREAT_OS_CALL] = EVENT_OS_CALL,
    };
    struct damage *damage = &reader->entry.scan.damage;
    uint32_t damage_before = damage->kinds;
    char *name = (char *)reader_text(reader, entry_field(&reader->entry, FIELD_NAME));
    struct meaning meaning = {.kind = kinds[treatment], .damage = damage->kinds & ~damage_before};
    struct symbol symbol = {.name = name};
    SCOPED(buffer) struct buffer shorter = {0};
    if (treatment == TREAT_PYTHON) {
        meaning.kind = read_python_name(name, &symbol, &shorter);
    } else if (treatment <= TREAT_OPERATOR) {
        meaning.kind = is_step_name(name) ? EVENT_STEP : meaning.kind;
        meaning.is_batch = steps_is_batch(name);
    }
    meaning.id = trace_writer_symbol(reader->writer, &symbol);
    reader->failed |= shorter.failed;
    return meaning;
}

const struct meaning *name_of_entry(struct reader *reader, enum treatment treatment)
{
    struct json_value name = entry_field(&reader->entry, FIELD_NAME);
    struct meanings *names = &reader->names[treatment];
    bool added;
    uint32_t number = intern(&names->numbers, name.at, name.size, &added);
    if (!number || (added && !vector_push(&names->list, read_name(reader, treatment)))) {
        reader->failed = true;
        return NULL;
    }
    const struct meaning *meaning = &names->list.items[number - 1];
    meaning_note_damage(meaning, &reader->entry);
    return meaning;
}
