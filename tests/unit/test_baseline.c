#include <math.h>

#include "base/clock.h"
#include "unit.h"
#include "watch/baseline.h"

#define SEEDS 40

/** A made-up job, whose steps take from 20 ms to 3 s, by the seed. */
struct job {
    uint64_t seed;
    struct baseline baseline;
    double step, noise; // the deviation of a step's logarithm
    int64_t now, noticed;
    size_t rises;
    struct rise rise;
};

static double uniform(struct job *job)
{
    return ((next_random(&job->seed) >> 11) + 0.5) / (UINT64_C(1) << 53);
}

static struct job job_of(uint64_t seed, double noise)
{
    struct job job = {.seed = seed, .baseline.ratio = 1.2, .noise = noise, .now = HOUR};
    job.step = 20 * MILLISECOND * pow(150, uniform(&job));
    return job;
}

static void step(struct job *job, double factor)
{
    double normal = sqrt(-2 * log(uniform(job))) * cos(2 * M_PI * uniform(job));
    int64_t start = job->now;
    job->now += job->step * factor * exp(job->noise * normal);
    if (baseline_add(&job->baseline, start, job->now, &job->rise)) {
        job->rises++;
        job->noticed = job->now;
    }
}

static void run(struct job *job, double factor, int64_t time)
{
    for (int64_t end = job->now + time; job->now < end;)
        step(job, factor);
}

static int64_t period_of(const struct job *job, double factor)
{
    return 500 * MILLISECOND + job->step * factor;
}

TEST(noise_raises_no_alarm)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct job job = job_of(seed, (double)seed / SEEDS);
        run(&job, 1, HOUR / 4);
        assert_int_not_equal(job.baseline.level, 0);
        assert_int_equal(job.rises, 0);
    }
}

TEST(evaluations_and_checkpoints_raise_no_alarm)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct job job = job_of(seed, 0.03);
        for (size_t i = 1; i < 2000; i++)
            step(&job, i % (5 + seed) == 0 ? 30 : i % 500 < 2 ? 1000 : 1);
        assert_int_equal(job.rises, 0);
    }
}

TEST(slow_drift_is_followed)
{
    for (uint64_t seed = 0; seed < SEEDS / 4; seed++) {
        struct job job = job_of(seed, 0.02);
        for (int i = 0; i <= 100; i++)
            run(&job, 1 + 0.01 * i, 20 * period_of(&job, 2));
        assert_int_equal(job.rises, 0);
        assert_in_range(job.baseline.level, 1.8 * job.step, 2.05 * job.step);
    }
}

TEST(a_lasting_rise_after_warm_up_is_reported_soon_and_once)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct job job = job_of(seed, 0.02);
        for (int i = 0; i < 8; i++)
            run(&job, 20 - 2 * i, period_of(&job, 1));
        run(&job, 1, 30 * period_of(&job, 1));
        assert_true(baseline_is_calm(&job.baseline));
        double factor = 1.3 + 2 * uniform(&job);
        int64_t start = job.now, period = period_of(&job, factor);
        run(&job, factor, 300 * period);
        assert_int_equal(job.rises, 1);
        assert_in_range(job.noticed, start, start + 8 * period);
        assert_in_range(job.rise.start, start - period, start + period);
        assert_in_range(job.rise.before, 0.95 * job.step, 1.05 * job.step);
        assert_in_range(job.rise.after, 0.95 * factor * job.step, 1.05 * factor * job.step);

        run(&job, 1, 30 * period_of(&job, 1));
        run(&job, factor, 10 * period);
        assert_int_equal(job.rises, 2);
    }
}

TEST(a_small_or_brief_rise_is_not)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct job job = job_of(seed, 0.01);
        run(&job, 1, 50 * period_of(&job, 1));
        run(&job, 3, 2 * SECOND);
        run(&job, 1, 10 * period_of(&job, 1));
        run(&job, 1.15, 300 * period_of(&job, 1));
        assert_int_equal(job.rises, 0);
    }
}

TEST(a_noisy_job_that_slows_threefold_is_caught)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct job job = job_of(seed, 0.3);
        run(&job, 1, 100 * period_of(&job, 1));
        run(&job, 3, 100 * period_of(&job, 3));
        assert_int_equal(job.rises, 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(noise_raises_no_alarm),
        cmocka_unit_test(evaluations_and_checkpoints_raise_no_alarm),
        cmocka_unit_test(slow_drift_is_followed),
        cmocka_unit_test(a_lasting_rise_after_warm_up_is_reported_soon_and_once),
        cmocka_unit_test(a_small_or_brief_rise_is_not),
        cmocka_unit_test(a_noisy_job_that_slows_threefold_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
