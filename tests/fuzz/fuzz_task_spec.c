// Parameters are refused, or are in range and read again as themselves.
#include <string.h>

#include "base/clock.h"
#include "console/task_spec.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const json_t *parameters)
{
    SCOPED(task_spec) struct task_spec spec = {0}, again = {0};
    SCOPED(error) struct error *error = task_spec_read(parameters, &spec);
    if (error)
        return;
    if (task_spec_read(spec.json, &again) || !json_equal(spec.json, again.json) ||
        spec.duration < 0 || spec.duration > 60 * SECOND || spec.steps < 0 ||
        spec.steps > SPEC_MOST_STEPS || (spec.steps && spec.duration) ||
        (spec.entry_module && strpbrk(spec.entry_module, ":/ \n")))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const keys[] = {"nodes", "pods",  "job",          "namespaces",
                                       "pids",  "names", "sources",      "duration_s",
                                       "steps", "skip",  "entry_module", "entry_function"};
    SCOPED(json_t) json_t *whole = json_loadb((const char *)data, size, JSON_ALLOW_NUL, NULL);
    check(whole);

    // Chance finds no valid object, so each line also replaces a member of one.
    SCOPED(json_t)
    json_t *built = json_pack("{ss s{s[s]}}", "kind", size % 2 ? "profile" : "diagnosis", "target",
                              "nodes", "a");
    SCOPED(memory) char *lines = strndup((const char *)data, size);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n")) && *line;) {
        size_t key = (uint8_t)*line % COUNT_OF(keys);
        json_t *value = json_loads(line + 1, JSON_DECODE_ANY, NULL) ?: json_string(line + 1);
        json_object_set_new(key < 6 ? json_object_get(built, "target") : built, keys[key],
                            *line & 0x40 ? json_pack("[o]", value) : value);
    }
    check(built);
    return 0;
}
