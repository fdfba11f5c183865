#include "server/saved_history.h"

#include "analysis/history/history.h"
#include "base/json.h"

#define MOST_PROCESSES 16
#define MOST_INCIDENTS 100

struct candidate {
    const char *id;
    bool is_worker;
    json_int_t lifetime;
};

typedef VECTOR(struct candidate) candidate_list;

static int most_wanted_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(b->is_worker, a->is_worker) ?: COMPARE(b->lifetime, a->lifetime) ?: strcmp(a->id, b->id);
}

static bool choose_processes(const json_t *processes, candidate_list *out)
{
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        struct candidate candidate = {json_text_or_empty(process, "id"),
                                      strcmp(json_text_or_empty(process, "role"), "worker") == 0,
                                      json_whole(process, "to_us") -
                                          json_whole(process, "from_us")};
        if (!vector_push(out, candidate))
            return false;
    }
    vector_sort(out, most_wanted_first);
    out->count = MIN(out->count, MOST_PROCESSES);
    return true;
}

static bool add(target_texts *targets, const char *start, const char *id)
{
    if (!vector_reserve(targets, targets->count + 1) ||
        asprintf(&targets->items[targets->count], "%s%s", start, id) < 0)
        return false;
    targets->count++;
    return true;
}

static bool add_process(target_texts *targets, const char *id)
{
    return add(targets, "history/heat?process=", id) &&
           add(targets, "history/flame?measure=cpu&process=", id) &&
           add(targets, "history/flame?measure=gpu&process=", id);
}

struct error *saved_history_list(struct viewing *viewing, struct saved_requests *list,
                                 struct buffer *detail)
{
    SCOPED(buffer) struct buffer text = {0};
    struct error *error = history_list(viewing->history, &text);
    if (error)
        return error;
    json_auto_t *history = json_loads(buffer_string(&text), 0, NULL);
    const json_t *processes = json_object_get(history, "processes");
    const json_t *incidents = json_object_get(history, "incidents");
    SCOPED(vector) candidate_list chosen = {0};
    bool fits =
        history && choose_processes(processes, &chosen) && add(&list->summaries, "history", "");
    VECTOR_EACH (process, &chosen)
        fits = fits && add_process(&list->usual, process->id);
    size_t count = json_array_size(incidents);
    for (size_t age = 1; age <= MIN(count, MOST_INCIDENTS); age++)
        fits = fits && add(&list->usual, "history/incident?id=",
                           json_text_or_empty(json_array_get(incidents, count - age), "id"));
    buffer_printf(detail,
                  "History has the whole range of %zu of %zu processes; other ranges and the "
                  "incidents' captures need 'gputap view'. The other pages show the store's last "
                  "minutes. ",
                  chosen.count, json_array_size(processes));
    return fits ? NULL : error_no_memory();
}
