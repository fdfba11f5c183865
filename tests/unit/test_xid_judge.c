// What a log file cannot show: XIDs beside NVML's events, and beside the processes of a live host.
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "diagnose/diagnosis.h"
#include "diagnose/digest.h"
#include "diagnose/examination.h"
#include "unit/unit.h"

#define PCI "0000:3b:00"

struct host {
    int fd;
    struct examination examination;
    struct trace *trace;
    struct table *diagnosis;
    const struct table *xids;
};

/** Ranks 0 to 2 have the PIDs 10 to 12, and the first two use the GPU at PCI. */
static int set_up(void **state)
{
    struct host *host = *state = calloc(1, sizeof(*host));
    struct examination *examination = &host->examination;
    host->fd = memfd_create("evidence", 0);
    assert_ok(trace_writer_open(dup(host->fd), "evidence", &examination->writer));
    examination->host_process = examination_add_host(examination, "node", &examination->host);
    NOTE(examination, examination->host_process, "gpu", arg_text("pci", PCI ".0"),
         arg_text("uuid", "GPU-a"));
    for (int rank = 0; rank < 3; rank++) {
        uint32_t process = trace_writer_process(
            examination->writer, &(struct trace_process){0, 10 + rank, UNKNOWN, rank, "python", 0});
        NOTE(examination, process, "process", arg_text("role", "worker"));
        NOTE(examination, process, "gpu_use", arg_text("uuid", rank < 2 ? "GPU-a" : "GPU-b"));
    }
    return 0;
}

static int tear_down(void **state)
{
    struct host *host = *state;
    table_free(host->diagnosis);
    trace_close(host->trace);
    scoped_examination(&host->examination);
    close(host->fd);
    free(host);
    return 0;
}

static void note_logged(struct host *host, int code, int64_t age, int64_t pid, int64_t running)
{
    NOTE(&host->examination, host->examination.host_process, "xid", arg_text("origin", "kernel"),
         arg_text("pci", PCI), arg_integer("code", code), arg_integer("count", 2),
         arg_integer("age_ns", age), arg_integer("pid", pid), arg_integer("running", running));
}

static void note_event(struct host *host, int code)
{
    NOTE(&host->examination, host->examination.host_process, "xid", arg_text("origin", "nvml"),
         arg_text("pci", "00000000:3B:00.0"), arg_integer("code", code));
}

/** Whether the verdict is a GPU fault. */
static bool judge(struct host *host)
{
    char name[32];
    const char *path = name;
    snprintf(name, sizeof(name), "/proc/self/fd/%d", host->fd);
    assert_ok(trace_writer_close(host->examination.writer));
    assert_ok(trace_open(&path, 1, &host->trace));
    assert_ok(diagnosis_table(host->trace, &host->diagnosis));
    host->xids = digest_part(host->diagnosis, 0, "xids");
    return strcmp(digest_text(host->diagnosis, 0, "verdict"), "gpu-fault") == 0;
}

TEST(an_event_that_the_log_has_too_counts_once)
{
    struct host *host = *state;
    note_logged(host, 31, HOUR, 99, 0);
    note_event(host, 31);
    assert_true(judge(host));
    assert_int_equal(host->xids->rows.count, 1);
    assert_int_equal(table_cell(host->xids, 0, "count").integer, 2);
}

TEST(events_alone_have_cause_and_aftermath)
{
    struct host *host = *state;
    note_event(host, 62);
    note_event(host, 45);
    note_event(host, 45);
    assert_true(judge(host));
    assert_int_equal(table_cell(host->xids, 0, "code").integer, 62);
    assert_string_equal(digest_text(host->xids, 1, "role"), "aftermath");
    assert_int_equal(table_cell(host->xids, 1, "count").integer, 2);
}

TEST(a_hardware_fault_hits_the_gpus_users_and_not_the_caller)
{
    struct host *host = *state;
    note_logged(host, 119, 100 * HOUR, 12, 1);
    assert_true(judge(host));
    assert_string_equal(digest_text(host->xids, 0, "ranks"), "0-1");
    assert_int_equal(digest_part(host->diagnosis, 0, "culprits")->rows.count, 2);
}

TEST(another_programs_fault_is_current_but_no_verdict)
{
    struct host *host = *state;
    note_logged(host, 31, HOUR, 99, 1);
    assert_false(judge(host));
    assert_true(digest_is_set(host->xids, 0, "current"));
}

TEST(faults_expire_with_their_process_or_by_age)
{
    struct host *host = *state;
    note_logged(host, 31, SECOND, 99, 0);
    note_logged(host, 13, HOUR, 99, UNKNOWN);
    note_logged(host, 92, 25 * HOUR, UNKNOWN, UNKNOWN);
    assert_false(judge(host));
    assert_int_equal(host->xids->rows.count, 3);
    for (size_t row = 0; row < 3; row++)
        assert_false(digest_is_set(host->xids, row, "current"));
}

TEST(a_recent_fault_of_an_unseen_process_counts)
{
    note_logged(*state, 31, SECOND, 99, UNKNOWN);
    assert_true(judge(*state));
}

#define HOST_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(an_event_that_the_log_has_too_counts_once),
        HOST_TEST(events_alone_have_cause_and_aftermath),
        HOST_TEST(a_hardware_fault_hits_the_gpus_users_and_not_the_caller),
        HOST_TEST(another_programs_fault_is_current_but_no_verdict),
        HOST_TEST(faults_expire_with_their_process_or_by_age),
        HOST_TEST(a_recent_fault_of_an_unseen_process_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
