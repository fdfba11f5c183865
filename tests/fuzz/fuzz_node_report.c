// Whatever an agent reports, the texts that lists are spliced from are JSON, and lines keep shape.
#include <string.h>

#include "console/fleet/node_report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void expect_json(const char *text)
{
    SCOPED(json_t) json_t *value = json_loads(text, JSON_DECODE_ANY, NULL);
    if (!value)
        abort();
}

static void check(const json_t *body)
{
    SCOPED(node_report) struct node_report report = {0};
    SCOPED(error) struct error *error = node_report_read(body, &report);
    if (error)
        return;
    struct buffer *texts[] = {&report.version, &report.reasons,   &report.watch,
                              &report.labels,  &report.processes, &report.pods};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        expect_json(buffer_string(texts[i]));
    SCOPED(memory) char *gpus = strdup(buffer_string(&report.gpus));
    for (char *rest = gpus, *line; (line = strsep(&rest, "\n")) && *line;)
        expect_json(line);
    SCOPED(memory) char *places = strdup(buffer_string(&report.places));
    char *rest = places;
    for (struct place place; place_next(&rest, &place);)
        if (strchr(place.job, '\t') || (!*place.pod && !*place.job))
            abort();
    if (rest)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const keys[] = {"name",    "namespace", "pod",   "job",        "gpus",
                                       "command", "labels",    "index", "utilization"};
    SCOPED(json_t) json_t *whole = json_loadb((const char *)data, size, 0, NULL);
    check(whole);

    // Chance finds no report, so each line also sets a member of an item that is in all lists.
    SCOPED(json_t) json_t *item = json_object();
    SCOPED(memory) char *lines = strndup((const char *)data, size);
    for (char *rest = lines, *line; (line = strsep(&rest, "\xff")) && *line;)
        json_object_set_new(item, keys[(uint8_t)*line % COUNT_OF(keys)],
                            json_loads(line + 1, JSON_DECODE_ANY, NULL) ?: json_string(line + 1));
    SCOPED(json_t)
    json_t *built = json_pack("{s[O] s[O] s[O] sO sO}", "gpus", item, "processes", item, "pods",
                              item, "labels", item, "watch", item);
    check(built);
    return 0;
}
