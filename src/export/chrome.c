// The frame of a Chrome trace in Kineto's dialect: its header, and a row for each track.
#include "export/chrome.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/print.h"
#include "export/export.h"
#include "trace/args_json.h"

struct layout {
    struct map used_pids;
    struct map pid_by_device; // by process and device
    int64_t next_made_up;
};

static void scoped_layout(struct layout *layout)
{
    map_free(&layout->used_pids);
    map_free(&layout->pid_by_device);
}

static void scoped_chrome(struct chrome *chrome)
{
    scoped_output(&chrome->output);
    free(chrome->rows);
    for (size_t i = 0; chrome->args_texts && i < chrome->trace->args.count; i++)
        free(chrome->args_texts[i]);
    free(chrome->args_texts);
}

void chrome_begin_event(struct chrome *chrome, const char *phase, struct chrome_row row,
                        int64_t time)
{
    struct buffer *out = &chrome->output.pending;
    buffer_text(out, chrome->has_events ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
    chrome->has_events = true;
    buffer_text(out, phase);
    buffer_text(out, "\",\"pid\":");
    print_integer(out, row.pid);
    buffer_text(out, ",\"tid\":");
    print_integer(out, row.tid);
    buffer_text(out, ",\"ts\":");
    print_microseconds(out, time - chrome->epoch);
}

void chrome_print_args(struct chrome *chrome, uint32_t args)
{
    char **text = &chrome->args_texts[args];
    if (!*text) {
        SCOPED(buffer) struct buffer made = {0};
        print_json_members(&made, &chrome->trace->args.items[args]);
        buffer_append(&made, "", 1);
        chrome->output.pending.failed |= made.failed;
        if (made.failed)
            return;
        *text = (char *)TAKE(made.data);
    }
    buffer_text(&chrome->output.pending, *text);
}

/** Writes a metadata event with one text argument, and empties `text`. */
static void describe_row(struct chrome *chrome, struct chrome_row row, const char *name,
                         const char *key, struct buffer *text)
{
    struct buffer *out = &chrome->output.pending;
    chrome_begin_event(chrome, "M", row, chrome->epoch);
    buffer_printf(out, ",\"name\":\"%s\",\"args\":{\"%s\":", name, key);
    print_json_text(out, buffer_string(text));
    buffer_text(out, "}}");
    out->failed |= text->failed;
    text->size = 0;
}

/** Names the rows of a process or of its device. Their pid is its own, unless that is taken. */
static int64_t add_group(struct chrome *chrome, struct layout *layout,
                         const struct trace_process *process, int32_t device)
{
    int64_t pid = device == UNKNOWN ? process->pid : device;
    while (map_find(&layout->used_pids, pid))
        pid = layout->next_made_up++;
    chrome->output.pending.failed |= !map_put(&layout->used_pids, pid, 1);

    SCOPED(buffer) struct buffer text = {0};
    struct chrome_row row = {pid, 0};
    if (process->rank != UNKNOWN)
        buffer_printf(&text, "rank %d: ", process->rank);
    buffer_text(&text, process->command);
    describe_row(chrome, row, "process_name", "name", &text);
    if (device == UNKNOWN)
        buffer_text(&text, "CPU");
    else
        buffer_printf(&text, "GPU %d", device);
    describe_row(chrome, row, "process_labels", "labels", &text);
    return pid;
}

static void place_tracks(struct chrome *chrome, struct layout *layout, uint32_t id)
{
    const struct trace_process *process = &chrome->trace->processes.items[id];
    int64_t own_pid = add_group(chrome, layout, process, UNKNOWN);
    SCOPED(buffer) struct buffer name = {0};
    VECTOR_EACH (track_id, &chrome->trace->parts.items[id].tracks) {
        const struct trace_track *track = &chrome->trace->tracks.items[*track_id];
        struct chrome_row *row = &chrome->rows[*track_id];
        *row = (struct chrome_row){own_pid, track->id};
        if (track->device != UNKNOWN) {
            uint64_t key = map_pair(id, track->device);
            const uint64_t *pid = map_find(&layout->pid_by_device, key);
            row->pid = pid ? (int64_t)*pid : add_group(chrome, layout, process, track->device);
            chrome->output.pending.failed |= !map_put(&layout->pid_by_device, key, row->pid);
        }
        if (track->type == TRACK_STREAM) {
            buffer_printf(&name, "stream %" PRId64, track->id);
        } else if (track->type == TRACK_THREAD) {
            buffer_printf(&name, "thread %" PRId64 " (%s)", track->id, track->name);
        } else {
            // Steps do not nest with any thread's calls, so they need a row of their own.
            row->tid = layout->next_made_up++;
            buffer_text(&name, *track->name ? track->name : "steps");
        }
        describe_row(chrome, *row, "thread_name", "name", &name);
    }
}

/** A process of the only rank that is written, or NULL. */
static const struct trace_process *find_only_rank(const struct trace *trace,
                                                  struct export_request request)
{
    const struct trace_process *found = NULL;
    VECTOR_EACH (process, &trace->processes) {
        if (process->rank == UNKNOWN || !export_takes(request, process))
            continue;
        if (found && found->rank != process->rank)
            return NULL;
        found = found ? found : process;
    }
    return found;
}

static void print_rank(const struct trace *trace, struct export_request request, struct buffer *out)
{
    const struct trace_process *process = find_only_rank(trace, request);
    if (!process)
        return;
    // HolisticTraceAnalysis finds the rank by a pattern that needs the space.
    buffer_printf(out, "\"distributedInfo\": {\"rank\": %d", process->rank);
    const struct arg *size = trace_arg(trace, process->args, "world_size", ARG_INTEGER);
    if (size)
        buffer_printf(out, ", \"world_size\": %" PRId64, size->integer);
    buffer_text(out, "},\n");
}

static void print_devices(struct chrome *chrome, struct export_request request)
{
    struct buffer *out = &chrome->output.pending;
    SCOPED(map) struct map listed = {0};
    buffer_text(out, "\"deviceProperties\": [");
    VECTOR_EACH (device, &chrome->trace->devices) {
        if (!export_takes(request, &chrome->trace->processes.items[device->process]) ||
            map_find(&listed, device->id))
            continue;
        buffer_printf(out, "%s{\"id\":%d,\"name\":", listed.count ? "," : "", device->id);
        print_json_text(out, device->name);
        chrome_print_args(chrome, device->args);
        buffer_text(out, "}");
        out->failed |= !map_put(&listed, device->id, 1);
    }
    buffer_text(out, "],\n");
}

static void print_header(struct chrome *chrome, struct export_request request)
{
    const struct trace *trace = chrome->trace;
    struct buffer *out = &chrome->output.pending;
    buffer_text(out, "{\n\"schemaVersion\": 1,\n");
    print_rank(trace, request, out);
    print_devices(chrome, request);
    if (trace->anchors.count) {
        // Small times keep their nanoseconds in a reader's doubles. GPU work may begin early.
        const struct trace_anchor *anchor = trace->anchors.items;
        chrome->epoch = time_add(trace->window.start, -SECOND);
        chrome->epoch -= chrome->epoch % 1000; // so that a reader that rounds them sees no shift
        buffer_printf(out, "\"baseTimeNanoseconds\": %" PRId64 ",\n",
                      time_add(anchor->wall_time, chrome->epoch - anchor->time));
    }
    buffer_text(out, "\"displayTimeUnit\": \"ms\",\n\"traceEvents\": [");
}

struct error *export_chrome(const struct trace *trace, struct export_request request)
{
    SCOPED(chrome) struct chrome chrome = {.trace = trace};
    struct error *error = output_open(&chrome.output, request.fd, request.path, false);
    if (error)
        return error;
    chrome.rows = calloc(trace->tracks.count + 1, sizeof(*chrome.rows));
    chrome.args_texts = calloc(trace->args.count, sizeof(*chrome.args_texts));
    if (!chrome.rows || !chrome.args_texts)
        return error_no_memory();

    print_header(&chrome, request);
    SCOPED(layout) struct layout layout = {.next_made_up = FIRST_MADE_UP_ID};
    for (uint32_t id = 0, written = 0; id < trace->processes.count; id++) {
        if (!export_takes(request, &trace->processes.items[id]))
            continue;
        place_tracks(&chrome, &layout, id);
        if ((error = chrome_write_events(&chrome, id, written++)))
            return error;
    }
    buffer_text(&chrome.output.pending, "\n]}\n");
    return output_finish(&chrome.output);
}
