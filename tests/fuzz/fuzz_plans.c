// Configurations, plans and reports of stalls are refused, or read again as themselves.
#include <string.h>

#include "console/plans/config.h"
#include "console/plans/plan.h"
#include "console/plans/stalled_job.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct {
    struct error *(*read)(const json_t *given, json_t **out);
    const char *valid;
} kinds[] = {
    {config_read, "{\"name\": \"a\"}"},
    {plan_read, "{\"name\": \"a\", \"config\": \"a\", \"all_nodes\": true}"},
    {stall_report_read, "{\"incident\": \"a\", \"time_us\": 1, \"end_us\": 2, \"title\": \"a\", "
                        "\"pids\": [1], \"pods\": [], \"job\": {\"name\": \"a\", \"namespace\": "
                        "\"a\", \"reach\": \"name\"}}"},
};

static void replace_member(json_t *object, uint8_t choice, json_t *value)
{
    void *member = json_object_iter(object);
    for (size_t skip = choice % MAX(json_object_size(object), 1); skip--;)
        member = json_object_iter_next(object, member);
    json_object_iter_set_new(object, member, value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error *(*read)(const json_t *, json_t **) = kinds[size % COUNT_OF(kinds)].read;
    SCOPED(json_t) json_t *valid = json_loads(kinds[size % COUNT_OF(kinds)].valid, 0, NULL);
    SCOPED(json_t) json_t *given = NULL, *first = NULL, *second = NULL;
    if (read(valid, &given))
        abort();
    // Chance finds no valid object, so each line replaces a member of one.
    SCOPED(memory) char *lines = strndup((const char *)data, size);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n")) && *line;) {
        json_t *value = json_loads(line + 1, JSON_DECODE_ANY, NULL) ?: json_string(line + 1);
        json_t *inner = *line & 0x20 ? json_object_get(given, "job") : NULL;
        replace_member(json_is_object(inner) ? inner : given, *line,
                       *line & 0x40 ? json_pack("[o]", value) : value);
    }
    SCOPED(error) struct error *error = read(given, &first);
    if (!error && (read(first, &second) || !json_equal(first, second)))
        abort();
    return 0;
}
