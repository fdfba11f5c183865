#include "console/task_spec.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/words.h"
#include "record/sources.h"
#include "wire/shared.h"

#define LONGEST_NAME 253
#define MOST_SOURCES 32
#define LARGEST_PID (1 << 22)
#define DEFAULT_STEPS 10
#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define REFUSE(...) error_new(ERROR_USAGE, __VA_ARGS__)

static bool is_name(const char *text, size_t size)
{
    return size && size <= LONGEST_NAME && isalnum((unsigned char)*text) &&
           strspn(text, LETTERS_AND_DIGITS "._-") >= size;
}

struct error *spec_check_name(const char *field, const char *text)
{
    if (text && is_name(text, strlen(text)))
        return NULL;
    return REFUSE("'%s' is not a name; use up to %d letters, digits, dots, dashes and underscores, "
                  "starting with a letter or digit",
                  field, LONGEST_NAME);
}

struct error *spec_check_job(const char *field, const char *text)
{
    bool is_plain = text && *text && strlen(text) <= LONGEST_NAME;
    for (; is_plain && *text; text++)
        is_plain = !iscntrl((unsigned char)*text);
    return is_plain ? NULL
                    : REFUSE("'%s' is not plain text; give 1 to %d printable bytes", field,
                             LONGEST_NAME);
}

static bool is_dotted(const char *text, const char *others)
{
    if (!*text || *text == '.' || *text == '-')
        return false;
    for (; *text; text++)
        if (!(*text & 0x80) && !isalnum((unsigned char)*text) && !strchr(others, *text))
            return false;
    return true;
}

struct error *spec_check_entry(const char *module, const char *function)
{
    size_t limit = sizeof(((struct wire_request *)NULL)->step_entry) - 2;
    if (!module != !function)
        return REFUSE("'entry_module' and 'entry_function' go together; give both or neither");
    if (module && (!is_dotted(module, "._-") || !is_dotted(function, "._") ||
                   strlen(module) + strlen(function) > limit))
        return REFUSE("'entry_module' and 'entry_function' are not Python names; give %zu bytes "
                      "at most, such as train and Trainer.step",
                      limit);
    return NULL;
}

/** A text with a NUL inside is none. */
static const char *text_of(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static struct error *check_name(const char *field, const json_t *value)
{
    return spec_check_name(field, text_of(value));
}

static struct error *check_text(const char *field, const json_t *value)
{
    return spec_check_job(field, text_of(value));
}

static struct error *check_pod(const char *field, const json_t *value)
{
    const char *text = text_of(value), *slash = text ? strchr(text, '/') : NULL;
    if (slash && is_name(text, slash - text) && is_name(slash + 1, strlen(slash + 1)))
        return NULL;
    return REFUSE("an item of '%s' is not a pod; write NAMESPACE/NAME", field);
}

static struct error *check_whole(const char *field, const json_t *value, int least, int most)
{
    json_int_t number = json_integer_value(value);
    if (json_is_integer(value) && number >= least && number <= most)
        return NULL;
    return REFUSE("'%s' is out of range; give a whole number from %d to %d", field, least, most);
}

static struct error *check_pid(const char *field, const json_t *value)
{
    return check_whole(field, value, 1, LARGEST_PID);
}

static struct error *check_source(const char *field, const json_t *value)
{
    uint32_t sources = 0;
    const char *text = text_of(value);
    if (!text || !*text || strlen(text) > 32 || text[strspn(text, LETTERS_AND_DIGITS "_-")])
        return REFUSE("an item of '%s' is not a source; give one name each, such as torch", field);
    return sources_parse(text, &sources);
}

static json_t *given(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    bool is_empty = json_is_null(value) || (json_is_string(value) && !json_string_length(value)) ||
                    (json_is_array(value) && !json_array_size(value));
    return is_empty ? NULL : value;
}

static struct error *check_members(const json_t *object, const char *what, const char *known)
{
    if (!json_is_object(object))
        return REFUSE("%s is not an object; give one with some of: %s", what, known);
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value)
        if (!is_name(key, strlen(key)) ||
            (!is_listed(key, strlen(key), known) && given(object, key)))
            return REFUSE("%s takes no '%s'; it takes: %s", what,
                          is_name(key, strlen(key)) ? key : "?", known);
    return NULL;
}

static struct error *put(json_t *object, const char *key, json_t *value)
{
    return json_object_set_new(object, key, value) ? error_no_memory() : NULL;
}

static struct error *take_list(const json_t *from, const char *key, size_t most,
                               struct error *(*check)(const char *, const json_t *), json_t *to,
                               const json_t **out)
{
    json_t *list = given(from, key), *item;
    if (!list)
        return NULL;
    if (!json_is_array(list) || json_array_size(list) > most)
        return REFUSE("'%s' is not a list of up to %zu items; give such a list", key, most);
    SCOPED(json_t) json_t *kept = json_array(), *seen = json_object();
    size_t index;
    json_array_foreach (list, index, item) {
        struct error *error = check(key, item);
        if (error)
            return error;
        SCOPED(memory) char *text = json_dumps(item, JSON_ENCODE_ANY);
        if (!text ||
            (!json_object_get(seen, text) && (json_object_set(seen, text, json_true()) ||
                                              json_array_append_new(kept, json_copy(item)))))
            return error_no_memory();
    }
    *out = kept;
    return put(to, key, TAKE(kept));
}

static struct error *take_text(const json_t *from, const char *key, json_t *to, const char **out)
{
    json_t *value = given(from, key);
    struct error *error = value ? check_text(key, value) ?: put(to, key, json_copy(value)) : NULL;
    *out = json_text(to, key);
    return error;
}

static struct error *take_target(const json_t *parameters, struct task_spec *spec)
{
    const json_t *from = json_object_get(parameters, "target");
    json_t *to = json_object();
    struct error *error =
        put(spec->json, "target", to)
            ?: check_members(from, "'target'", "nodes pods job namespaces pids names")
            ?: take_list(from, "nodes", SPEC_MOST_PLACES, check_name, to, &spec->nodes)
            ?: take_list(from, "pods", SPEC_MOST_PLACES, check_pod, to, &spec->pods)
            ?: take_text(from, "job", to, &spec->job)
            ?: take_list(from, "namespaces", SPEC_MOST_PLACES, check_name, to, &spec->namespaces)
            ?: take_list(from, "pids", SPEC_MOST_PROCESSES, check_pid, to, &spec->pids)
            ?: take_list(from, "names", SPEC_MOST_PROCESSES, check_text, to, &spec->names);
    if (!error && !spec->nodes && !spec->pods && !spec->job)
        return REFUSE("'target' names no place; give nodes, pods or job");
    return error;
}

static struct error *take_duration(const json_t *parameters, int least, int usual, int most,
                                   struct task_spec *spec)
{
    json_t *value = given(parameters, "duration_s");
    double seconds = value ? json_number_value(value) : usual;
    if ((value && !json_is_number(value)) || seconds < least || seconds > most)
        return REFUSE("'duration_s' is out of range; give %d to %d seconds for a %s", least, most,
                      json_text(spec->json, "kind"));
    spec->duration = (int64_t)(seconds * 1000 + 0.5) * MILLISECOND;
    return put(spec->json, "duration_s", value ? json_copy(value) : json_integer(usual));
}

static struct error *take_length(const json_t *parameters, struct task_spec *spec)
{
    json_t *steps = given(parameters, "steps"), *skip = given(parameters, "skip");
    struct error *error = skip ? check_whole("skip", skip, 0, SPEC_MOST_STEPS) : NULL;
    if (error)
        return error;
    spec->skip = json_integer_value(skip);
    if (!steps || json_is_false(steps))
        return spec->skip ? REFUSE("'skip' counts steps; give 'steps' too")
                          : take_duration(parameters, 1, 2, 30, spec);
    if (given(parameters, "duration_s"))
        return REFUSE("'duration_s' and 'steps' each end a profile; give one of them");
    if (!json_is_true(steps) && (error = check_whole("steps", steps, 1, SPEC_MOST_STEPS)))
        return error;
    spec->steps = json_is_true(steps) ? DEFAULT_STEPS : json_integer_value(steps);
    return put(spec->json, "steps", json_integer(spec->steps))
               ?: put(spec->json, "skip", json_integer(spec->skip));
}

static struct error *take_sources(const json_t *parameters, struct task_spec *spec)
{
    SCOPED(json_t) json_t *usual = json_pack("{s[sss]}", "sources", "gpu", "torch", "pystack");
    if (!usual)
        return error_no_memory();
    return take_list(given(parameters, "sources") ? parameters : usual, "sources", MOST_SOURCES,
                     check_source, spec->json, &spec->sources);
}

#define SHARED_MEMBERS "kind target duration_s entry_module entry_function"

struct error *task_spec_read(const json_t *parameters, struct task_spec *out)
{
    const char *kind = text_of(json_object_get(parameters, "kind"));
    if (!kind || (strcmp(kind, "profile") != 0 && strcmp(kind, "diagnosis") != 0))
        return REFUSE("'kind' is missing or unknown; give profile or diagnosis");
    SCOPED(task_spec)
    struct task_spec spec = {.json = json_pack("{ss}", "kind", kind),
                             .is_diagnosis = strcmp(kind, "diagnosis") == 0};
    if (!spec.json)
        return error_no_memory();
    struct error *error =
        spec.is_diagnosis
            ? check_members(parameters, "a diagnosis", SHARED_MEMBERS)
                  ?: take_target(parameters, &spec) ?: take_duration(parameters, 0, 3, 60, &spec)
            : check_members(parameters, "a profile", SHARED_MEMBERS " sources steps skip")
                  ?: take_target(parameters, &spec) ?: take_sources(parameters, &spec)
                  ?: take_length(parameters, &spec);
    error = error ?: take_text(parameters, "entry_module", spec.json, &spec.entry_module)
                  ?: take_text(parameters, "entry_function", spec.json, &spec.entry_function)
                  ?: spec_check_entry(spec.entry_module, spec.entry_function);
    if (error)
        return error;
    *out = spec;
    spec.json = NULL;
    return NULL;
}
