#include "probe/python/late.h"

#include <stdio.h>

#include "probe/probe.h"
#include "probe/python/names.h"
#include "probe/python/survey.h"

#define RANK_INTERVAL 50000000
#define ENTRY_INTERVAL 500000000
#define PATIENCE INT64_C(2000000000)

_Atomic bool late_awaits_entry;

static char requested[sizeof(probe_shared->request.step_entry)];
static bool awaits_rank;
static _Atomic bool saw_function, saw_sign_of_rank, job_waits;
static _Atomic int64_t last_survey;

void late_begin(bool is_early, const char *missing_entry)
{
    snprintf(requested, sizeof(requested), "%s", missing_entry ?: "");
    awaits_rank = is_early;
    late_awaits_entry = is_early && missing_entry;
    saw_function = saw_sign_of_rank = job_waits = false;
}

void late_notice(py_object *code, const struct role *role)
{
    saw_function = late_awaits_entry;
    if (awaits_rank && (role || strstr(py_text(FIELD(py_object *, code, py.layout.code_file)),
                                       "/torch/distributed/distributed_c10d.py")))
        saw_sign_of_rank = true;
}

// No Python runs here, where torch.compile would trace it.
void late_await_entry(py_object *code)
{
    const char *name = requested + strlen(requested);
    while (name > requested && name[-1] != '.' && name[-1] != ':')
        name--;
    if (names_known_function(code) ||
        strcmp(name, py_text(FIELD(py_object *, code, py.layout.code_name))) != 0)
        return;
    job_waits = true;
    int64_t deadline = wire_now() + PATIENCE;
    py_thread *thread = py.PyEval_SaveThread();
    while (job_waits && probe_capturing() && wire_now() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    py.PyEval_RestoreThread(thread);
}

bool late_is_due(void)
{
    int64_t passed = wire_now() - last_survey;
    return probe_capturing() && (job_waits || (saw_sign_of_rank && passed > RANK_INTERVAL) ||
                                 (saw_function && passed > ENTRY_INTERVAL));
}

void late_survey(void)
{
    bool was_awaited = job_waits, seeks_entry = late_awaits_entry;
    saw_function = saw_sign_of_rank = false;
    struct step_entry entry = {0};
    const char *problem = survey_job(seeks_entry ? requested : "", &entry);
    if (seeks_entry && problem) {
        probe_report(WIRE_SOURCE_STEPS, WIRE_SOURCE_WAITING, "%s", problem);
    } else if (seeks_entry) {
        late_awaits_entry = false;
        roles_set_entry(&entry);
        names_review_roles();
        probe_report_on(WIRE_SOURCE_STEPS);
    }
    last_survey = wire_now();
    if (was_awaited)
        job_waits = false;
}
