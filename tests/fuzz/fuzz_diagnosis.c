// Evidence of any shape is judged without a fault.
#include "base/bytes.h"
#include "base/render.h"
#include "diagnose/digest.h"
#include "diagnose/examination.h"
#include "diagnose/screen/screen.h"
#include "judging.h"

#define PROCESSES 6
#define PICK(input, list) ((list)[scan_varint(input) % COUNT_OF(list)])

static const char *const kinds[] = {"process", "absent",   "activity",   "call",
                                    "group",   "recorder", "dump",       "ended",
                                    "gap",     "gpu_use",  "collective", "xid"};
static const char *const keys[] = {
    "role",       "job",         "parent",  "world_size", "rank",       "tid",       "op",
    "group",      "name",        "members", "backend",    "peer",       "sizes",     "order",
    "sequence",   "is_p2p",      "state",   "closing",    "is_main",    "exception", "holds_gil",
    "wakeups",    "system_call", "cpu_ns",  "age_ns",     "origin",     "enqueued",  "completed",
    "file_bytes", "code",        "count",   "pci",        "first_line", "first_us",  "running"};
static const char *const words[] = {
    "worker",  "helper",    "0", "0-5", "1,3", "all_reduce", "send", "recv",   "nccl", "gloo",
    "started", "completed", "S", "T",   "R",   "futex",      "ras",  "kernel", "nvml", "3b:00"};
static const struct symbol symbols[] = {
    {.name = "train", .file = "/train.py", .line = 1},
    {.name = "train", .file = "/train.py", .line = 2},
    {.name = "barrier", .file = "/torch/distributed/distributed_c10d.py", .line = 3},
    {.name = "__next__", .file = "/torch/utils/data/dataloader.py", .line = 4},
    {.name = "accept", .file = "/socket.py", .line = 5},
    {.name = "cuStreamSynchronize", .file = "/libcuda.so.1"},
};

static size_t read_args(struct scanner *input, struct arg *args, size_t most)
{
    size_t count = scan_varint(input) % most;
    for (size_t i = 0; i < count; i++) {
        const char *key = PICK(input, keys);
        uint64_t form = scan_varint(input) % 4;
        args[i] = form == 0   ? arg_text(key, PICK(input, words))
                  : form == 1 ? arg_text(key, scan_text(input))
                              : arg_integer(key, unzigzag(scan_varint(input)));
    }
    return count;
}

static void write_evidence(struct scanner *input, struct trace_writer *writer)
{
    SCOPED(examination) struct examination examination = {.writer = writer};
    uint32_t first = examination_add_host(&examination, "host", &examination.host) + 1;
    for (int i = 0; i < PROCESSES; i++) {
        int32_t rank = (int)(scan_varint(input) % (PROCESSES + 1)) - 1;
        trace_writer_process(writer, &(struct trace_process){0, 1 + i, UNKNOWN, rank, "", 0});
        trace_writer_track(writer,
                           &(struct trace_track){first + i, TRACK_THREAD, 1 + i, UNKNOWN, ""});
    }
    for (int i = 0; i < PROCESSES; i++)
        if (scan_varint(input) % 8)
            NOTE(&examination, first + i, "process", arg_text("role", "worker"));
    for (int64_t time = 0; input->left && !input->failed; time++) {
        uint32_t index = scan_varint(input) % PROCESSES, stack = 0;
        struct arg args[8];
        size_t count = read_args(input, args, COUNT_OF(args)), depth = scan_varint(input) % 6;
        for (size_t i = 2; i < depth; i++)
            stack = trace_writer_stack(
                writer,
                (struct stack_frame){trace_writer_symbol(writer, &PICK(input, symbols)), stack});
        if (depth < 2)
            examination_note(&examination, first + index, PICK(input, kinds), args, count);
        else
            trace_writer_event(writer,
                               &(struct event){.start = time,
                                               .value = 1000000000,
                                               .track = index,
                                               .stack = stack,
                                               .args = examination_args(&examination, args, count),
                                               .kind = EVENT_SAMPLE});
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(trace) struct trace *trace = NULL;
    SCOPED(table) struct table *diagnosis = NULL;
    judge_written(write_evidence, (struct scanner){data, size, false}, &trace, &diagnosis);
    if (!diagnosis)
        abort();
    SCOPED(buffer) struct buffer text = {0};
    render_json_object(diagnosis, &text);
    diagnosis_render(diagnosis, 80, true, &text);
    diagnosis_render(diagnosis, 60, false, &text);
    table_free(digest_stack_tree(diagnosis));
    return 0;
}
