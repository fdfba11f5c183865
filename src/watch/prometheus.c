#include "watch/prometheus.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "base/metric.h"
#include "base/utf8.h"

#define LONGEST_LABEL 200

/** An empty label is the same as none. */
static void write_label(struct buffer *out, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    SCOPED(buffer) struct buffer text = {0};
    utf8_append_repaired(&text, value, LONGEST_LABEL);
    buffer_printf(out, ",%s=\"", name);
    for (const char *at = buffer_string(&text); *at; at++)
        buffer_printf(out, "%s%c", strchr("\\\"\n", *at) ? "\\" : "", *at == '\n' ? 'n' : *at);
    buffer_text(out, "\"");
}

static void write_gpus(const struct gauge_board *board, struct buffer *out)
{
    struct utsname system;
    uname(&system);
    for (size_t i = 0; i < board->fields.count; i++) {
        const struct gpu_field *field = &board->fields.items[i];
        bool counts =
            field->id == FIELD_TOTAL_ENERGY_CONSUMPTION || field->id == FIELD_PCIE_REPLAY_COUNTER;
        bool is_described = false;
        for (const struct gpu_gauge *gpu = board->gpus; gpu < board->gpus + board->gpu_count;
             gpu++) {
            double value = readings_find(&gpu->readings, field->id);
            if (isnan(value))
                continue;
            if (!is_described)
                metric_describe(out, field->name, counts ? "counter" : "gauge", field->label);
            is_described = true;
            buffer_printf(out, "%s{gpu=\"%u\"", field->name, gpu->identity.index);
            write_label(out, "UUID", gpu->identity.uuid);
            write_label(out, "modelName", gpu->identity.name);
            write_label(out, "Hostname", system.nodename);
            buffer_printf(out, "} %.15g\n", value);
        }
    }
}

struct process_metric {
    const char *name, *type, *help;
    double value; // NAN if unknown
};

#define PROCESS_METRICS 12

static struct process_metric process_metric(const struct watched *watched, size_t index)
{
    const struct watched_totals *totals = &watched->totals;
    // In seconds; unknown until the source has recorded something.
    double step_unit = totals->steps ? SECOND : NAN, gpu_unit = totals->gpu_observed ? SECOND : NAN;
    const struct process_metric metrics[PROCESS_METRICS] = {
        {"cpu_seconds_total", "counter", "CPU time, by samples", (double)totals->cpu_time / SECOND},
        {"cpu_samples_total", "counter", "CPU samples kept", totals->cpu_samples},
        {"incomplete_samples_total", "counter", "CPU samples with a cut stack",
         totals->incomplete_samples},
        {"dropped_samples_total", "counter", "CPU samples lost", totals->dropped_samples},
        {"steps_total", "counter", "Steps", totals->steps ? (double)totals->steps : NAN},
        {"step_seconds_total", "counter", "Time in steps", totals->step_time / step_unit},
        {"last_step_seconds", "gauge", "Duration of the latest step",
         totals->last_step / step_unit},
        {"kernel_seconds_total", "counter", "GPU kernel time, estimated",
         totals->gpu_time / gpu_unit},
        {"kernel_observed_seconds_total", "counter", "Time in which kernels were recorded",
         totals->gpu_observed / gpu_unit},
        {"slow_incidents_total", "counter", "Rises of step time", totals->slow_incidents},
        {"hang_incidents_total", "counter", "Hangs", totals->hang_incidents},
        {"normal_captures_total", "counter", "Captures of normal steps", totals->normal_captures},
    };
    return metrics[index];
}

static void write_process_labels(struct watched *watched, struct buffer *out)
{
    SCOPED(memory) char *job = watched_job(watched);
    int rank = watched->rank;
    buffer_printf(out, "{pid=\"%d\"", watched->pid);
    if (rank != UNKNOWN)
        buffer_printf(out, ",rank=\"%d\"", rank);
    write_label(out, "job_name", job); // `job` is Prometheus's own
    write_label(out, "pod", watched->pod);
    buffer_text(out, "}");
}

/** Only workers: loaders come and go with every epoch, and each would leave a series. */
static void write_processes(const struct gauge_board *board, struct buffer *out)
{
    for (size_t i = 0; i < PROCESS_METRICS; i++) {
        bool is_described = false;
        VECTOR_EACH (entry, &board->processes) {
            struct process_metric metric = process_metric(*entry, i);
            if ((*entry)->role != ROLE_WORKER || (*entry)->has_ended || isnan(metric.value))
                continue;
            char name[64];
            snprintf(name, sizeof(name), "gputap_%s", metric.name);
            if (!is_described)
                metric_describe(out, name, metric.type, metric.help);
            is_described = true;
            buffer_text(out, name);
            write_process_labels(*entry, out);
            buffer_printf(out, " %.15g\n", metric.value);
        }
    }
}

static void write_single(struct buffer *out, const char *name, const char *type, const char *help,
                         double value)
{
    metric_describe(out, name, type, help);
    buffer_printf(out, "%s %.15g\n", name, value);
}

void prometheus_write(struct gauge_board *board, struct buffer *out)
{
    struct store_health health = store_health(board->store);
    write_single(out, "gputap_store_bytes", "gauge", "Size of the store", health.bytes);
    write_single(out, "gputap_store_failing", "gauge", "1 while the store cannot be written",
                 *health.failure != '\0');
    write_single(out, "gputap_store_lost_events_total", "counter", "Events that were not stored",
                 health.lost_events);
    pthread_mutex_lock(&board->lock);
    write_single(out, "gputap_processes", "gauge", "Processes under watch", board->processes.count);
    write_processes(board, out);
    write_gpus(board, out);
    pthread_mutex_unlock(&board->lock);
}
