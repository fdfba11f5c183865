#include "agent/examining.h"

#include <errno.h>

#include "base/render.h"
#include "base/words.h"
#include "diagnose/diagnosis.h"
#include "diagnose/examine.h"

#define EVIDENCE_FD 3 // CHILD_FILE_0

struct error *examining_run(struct agent *agent, const json_t *order, int evidence,
                            struct child child, json_t **verdict, bool *was_short)
{
    SCOPED(fd) int file = child_new_file();
    if (evidence < 0 || file < 0 || json_dumpfd(order, file, JSON_COMPACT) != 0)
        return error_os(errno, "cannot prepare an examination");
    child.words = WORDS("examine");
    child.files[0] = evidence;
    child.files[1] = file;
    return agent_run_child(agent, &child, verdict, was_short);
}

static void announce(const char *stage)
{
    (void)stage;
}

static struct error *print_verdict(struct buffer *output)
{
    SCOPED(trace) struct trace *trace = NULL;
    SCOPED(table) struct table *diagnosis = NULL;
    struct error *error =
        trace_open(WORDS(CHILD_FILE_0), 1, &trace) ?: diagnosis_table(trace, &diagnosis);
    if (!error)
        render_json_object(diagnosis, output);
    return error;
}

struct error *examining_obey(const _Atomic bool *interrupted, struct buffer *output)
{
    SCOPED(json_t) json_t *order = json_load_file(CHILD_FILE_1, 0, NULL);
    if (!order)
        return error_new(ERROR_USAGE, "this command is the agent's; use 'gputap diagnose'");
    SCOPED(vector) VECTOR(struct known_gap) gaps = {0};
    size_t i;
    json_t *gap;
    json_array_foreach (json_object_get(order, "gaps"), i, gap) {
        bool matters = json_is_true(json_object_get(gap, "matters"));
        if (!vector_push(&gaps, (struct known_gap){matters ? GAP_MATTERS : GAP_HARMLESS,
                                                   json_text(gap, "subject") ?: "",
                                                   json_text(gap, "reason") ?: ""}))
            return error_no_memory();
    }
    char *targets = (char *)json_text(order, "targets");
    struct examine_request request = {
        .is_live = true,
        .jobs = {&targets, 1, NULL},
        .has_no_jobs = !targets,
        .hides_bystanders = json_is_true(json_object_get(order, "hides_bystanders")),
        .item = json_text(order, "item"),
        .gaps = {gaps.items, gaps.count},
        .clock_offset = json_whole(order, "clock_offset_ns"),
        .duration = json_whole(order, "duration_ns"),
        .step_entry = json_text(order, "step_entry"),
        .interrupted = interrupted,
        .announce = announce,
    };
    struct error *error = examine(&request, EVIDENCE_FD, CHILD_FILE_0);
    return error || !json_is_true(json_object_get(order, "prints_verdict")) ? error
                                                                            : print_verdict(output);
}
