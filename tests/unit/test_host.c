#include <semaphore.h>
#include <sys/stat.h>

#include "analysis/counters/counters.h"
#include "base/clock.h"
#include "host/cpu/quota.h"
#include "host/sampling.h"
#include "unit/trace_checks.h"

static void put(const char *folder, const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    if (!text)
        return assert_int_equal(unlink(path), 0);
    SCOPED(file) FILE *file = fopen(path, "w");
    fputs(text, file);
}

TEST(version_2_quotas_are_read_up_to_the_mount)
{
    char pod[] = "/tmp/gputap-quota-XXXXXX";
    assert_non_null(mkdtemp(pod));
    struct cgroup group = {.mount_length = strlen(pod)};
    snprintf(group.folder, sizeof(group.folder), "%s/job", pod);
    mkdir(group.folder, 0700);
    put(group.folder, "cpu.max", "max 100000\n");
    put(pod, "cpu.max", "250000 100000\n");
    put(pod, "cpu.stat", "usage_usec 9\nnr_periods 10\nnr_throttled 1\nthrottled_usec 5\n");

    struct quotas quotas = {0};
    assert_true(quotas_find(group, &quotas) && quotas.cores == 2.5);
    quotas_advance(&quotas);
    put(pod, "cpu.stat", "usage_usec 9\nnr_periods 17\nnr_throttled 4\nthrottled_usec 905\n");
    struct throttling added = quotas_advance(&quotas);
    assert_true(added.periods == 7 && added.throttled_periods == 3 && added.time == 900000);

    quotas_free(&quotas);
    put(group.folder, "cpu.max", NULL);
    put(pod, "cpu.max", NULL);
    put(pod, "cpu.stat", NULL);
    assert_int_equal(rmdir(group.folder) | rmdir(pod), 0);
}

static sem_t is_stuck, may_go_on, has_sampled, has_stopped;
static uint32_t rate;
static int calls;

static struct error *start(struct sampler *sampler, const struct sampler_options *options,
                           void **state)
{
    (void)options;
    rate = sampler_series(sampler, &(struct series){.subject = "port", .name = "sent"});
    *state = &calls;
    return NULL;
}

/** Counts 7 in its first call and nothing in the second, and sticks in the third. */
static void sample(struct sampler *sampler, void *state)
{
    int call = ++*(int *)state;
    if (call == 1)
        sampler_amount(sampler, rate, SECOND, 4 * SECOND, 7);
    if (call == 3) {
        sem_post(&is_stuck);
        sem_wait(&may_go_on);
    }
}

static void stop(void *state)
{
    (void)state;
    sem_post(&has_stopped);
}

TEST(a_stuck_sampler_holds_nobody_up_and_its_amounts_stay)
{
    static const struct sampler_type type = {
        .interval = MILLISECOND, .start = start, .sample = sample, .stop = stop};
    sem_init(&is_stuck, 0, 0);
    sem_init(&may_go_on, 0, 0);
    sem_init(&has_stopped, 0, 0);
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(NULL, 0);
    struct trace_writer *writer = writer_with_tracks(&file, 1);
    struct sampler *sampler;
    struct sampler_options options = {.targets = &(struct sampler_target){0}, .target_count = 1};
    assert_ok(sampler_open(&type, "rdma", &options, &sampler));
    sampler_request(sampler, SAMPLER_SAMPLING);
    sem_wait(&is_stuck);
    sampler_request(sampler, SAMPLER_ENDED);
    assert_int_equal(sampler_drain(sampler, writer), 2);
    assert_true(sampler_describe(sampler, writer));
    sampler_close(sampler);
    sem_post(&may_go_on);
    sem_wait(&has_stopped);

    trace_writer_window(writer, &(struct trace_window){0, 10 * SECOND, ""});
    assert_ok(trace_writer_close(writer));
    SCOPED(trace) struct trace *trace = open_path(file.path);
    SCOPED(vector) counter_list list = {0};
    assert_ok(counters_read(trace, "rdma", NULL, &list));
    assert_int_equal(list.count, 1);
    assert_string_equal(list.items[0].name, "sent");
    assert_int_equal(counter_total(&list.items[0]), 7);
}

/** Counts 3 in each second of the trace. */
static void sample_steadily(struct sampler *sampler, void *state)
{
    int64_t second = (*(int *)state)++;
    sampler_amount(sampler, rate, second * SECOND, (second + 1) * SECOND, 3);
    sem_post(&has_sampled);
}

TEST(the_end_of_sampling_is_neither_a_spike_nor_a_drop)
{
    static const struct sampler_type type = {
        .interval = 1000 * SECOND, .start = start, .sample = sample_steadily, .stop = stop};
    calls = 0;
    sem_init(&has_sampled, 0, 0);
    sem_init(&has_stopped, 0, 0);
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(NULL, 0);
    struct trace_writer *writer = writer_with_tracks(&file, 1);
    struct sampler *sampler;
    struct sampler_options options = {.targets = &(struct sampler_target){0}, .target_count = 1};
    assert_ok(sampler_open(&type, "rdma", &options, &sampler));
    int64_t began = clock_now();
    sampler_request(sampler, SAMPLER_SAMPLING);
    sem_wait(&has_sampled);
    sampler_request(sampler, SAMPLER_ENDED);
    sem_wait(&has_stopped);
    assert_true(clock_now() - began >= 20 * MILLISECOND);
    sampler_drain(sampler, writer);
    sampler_close(sampler);

    trace_writer_window(writer, &(struct trace_window){0, 3 * SECOND, ""});
    assert_ok(trace_writer_close(writer));
    SCOPED(trace) struct trace *trace = open_path(file.path);
    SCOPED(vector) counter_list list = {0};
    assert_ok(counters_read(trace, "rdma", NULL, &list));
    assert_int_equal(counter_total(&list.items[0]), 6);
    assert_true(list.items[0].min == 3 && counter_mean(&list.items[0]) == 3);
}

static struct error *start_late(struct sampler *sampler, const struct sampler_options *options,
                                void **state)
{
    sem_wait(&may_go_on);
    return start(sampler, options, state);
}

TEST(totals_that_lack_the_start_or_the_end_say_so)
{
    static const struct sampler_type type = {
        .interval = MILLISECOND, .start = start_late, .sample = sample, .stop = stop};
    calls = 0;
    sem_init(&is_stuck, 0, 0);
    sem_init(&may_go_on, 0, 0);
    sem_init(&has_stopped, 0, 0);
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(NULL, 0);
    struct trace_writer *writer = writer_with_tracks(&file, 1);
    struct sampler *sampler;
    struct sampler_options options = {.targets = &(struct sampler_target){0}, .target_count = 1};
    assert_ok(sampler_open(&type, "net", &options, &sampler));
    sampler_request(sampler, SAMPLER_SAMPLING);
    clock_sleep(SAMPLER_TOLERANCE + MILLISECOND);
    sem_post(&may_go_on);
    sem_wait(&is_stuck);
    sampler_add_target(sampler, (struct sampler_target){.process = 1});
    sampler_request(sampler, SAMPLER_ENDED);
    clock_sleep(SAMPLER_TOLERANCE + MILLISECOND);
    sampler_describe(sampler, writer);
    sampler_close(sampler);
    sem_post(&may_go_on);
    sem_wait(&has_stopped);

    assert_ok(trace_writer_close(writer));
    SCOPED(trace) struct trace *trace = open_path(file.path);
    assert_int_equal(trace->sources.count, 2);
    const char *early = trace->sources.items[0].reason, *newcomer = trace->sources.items[1].reason;
    assert_non_null(strstr(early, "the first reading came late"));
    assert_non_null(strstr(early, "the last reading came late"));
    assert_null(strstr(newcomer, "the first reading"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_2_quotas_are_read_up_to_the_mount),
        cmocka_unit_test(a_stuck_sampler_holds_nobody_up_and_its_amounts_stay),
        cmocka_unit_test(the_end_of_sampling_is_neither_a_spike_nor_a_drop),
        cmocka_unit_test(totals_that_lack_the_start_or_the_end_say_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
