// What a file says of itself outside its events: rank, host, devices and the start of its clock.
#include <inttypes.h>

#include "import/chrome/reader.h"
#include "import/sources.h"

static void read_distributed(struct reader *reader, struct json_value object)
{
    struct json_value key, value;
    for (const char *at = object.at; json_next(&reader->entry.scan, &at, &key, &value);) {
        if (json_is(key, "rank"))
            json_as_integer(value, &reader->facts.rank);
        else if (json_is(key, "world_size"))
            json_as_integer(value, &reader->facts.world_size);
    }
}

static void read_device(struct reader *reader, struct json_value object)
{
    struct described_device device = {.id = reader->facts.devices.count};
    struct entry_arg args[MAX_ENTRY_ARGS], arg;
    size_t count = 0;
    for (const char *at = object.at; json_next(&reader->entry.scan, &at, &arg.key, &arg.value);) {
        int64_t id;
        if (json_is(arg.key, "totalGlobalMem"))
            arg.key = (struct json_value){"memory_bytes", strlen("memory_bytes"), JSON_TEXT};
        if (json_is(arg.key, "name"))
            reader_keep(reader, &device.name, reader_text(reader, arg.value));
        else if (json_is(arg.key, "id") && json_as_integer(arg.value, &id))
            device.id = id;
        else if (count < MAX_ENTRY_ARGS)
            args[count++] = arg;
    }
    device.args = args_define(reader, args, count);
    if (!vector_push(&reader->facts.devices, device)) {
        free(device.name);
        reader->failed = true;
    }
}

static bool is_object(struct json_value value)
{
    return value.type == JSON_OTHER && *value.at == '{';
}

void facts_read(struct reader *reader, struct json_value key, struct json_value value)
{
    struct file_facts *facts = &reader->facts;
    if (json_is(key, "distributedInfo") && is_object(value)) {
        read_distributed(reader, value);
    } else if (json_is(key, "baseTimeNanoseconds")) {
        json_as_integer(value, &facts->base_time);
    } else if (json_is(key, "cuda_runtime_version")) {
        json_as_integer(value, &facts->cuda_version);
    } else if (json_is(key, "host_name")) {
        reader_keep(reader, &facts->host, reader_text(reader, value));
    } else if (json_is(key, "deviceProperties") && value.type == JSON_OTHER) {
        struct json_value device;
        for (const char *at = value.at; json_next(&reader->entry.scan, &at, NULL, &device);)
            if (is_object(device) && facts->devices.count < MAX_DEVICES)
                read_device(reader, device);
    }
}

static const struct source_remedies remedies = {
    .gpu = "the file has no GPU work; profile with ProfilerActivity.CUDA",
    .torch = "the file has no operators; profile with ProfilerActivity.CPU",
    .pystack = "the file has no Python calls; profile with with_stack=True",
    .steps = "the file has no ProfilerStep; give the profiler a schedule and call its step()",
};

#define CUT_REMEDY "the file is cut short before any; copy or export it again"
static const struct source_remedies cut_remedies = {CUT_REMEDY, CUT_REMEDY, CUT_REMEDY, CUT_REMEDY};

static uint32_t define_process_args(struct reader *reader)
{
    const struct file_facts *facts = &reader->facts;
    struct arg args[3] = {{"file", ARG_TEXT, .text = reader->job->path}};
    size_t count = 1;
    if (facts->world_size > 0)
        args[count++] = (struct arg){"world_size", ARG_INTEGER, .integer = facts->world_size};
    char cuda[48];
    snprintf(cuda, sizeof(cuda), "%" PRId64 ".%" PRId64, facts->cuda_version / 1000,
             facts->cuda_version % 1000 / 10);
    if (facts->cuda_version > 0)
        args[count++] = (struct arg){"cuda", ARG_TEXT, .text = cuda};
    return trace_writer_args(reader->writer, args, count);
}

void facts_write(struct reader *reader)
{
    const struct file_facts *facts = &reader->facts;
    trace_writer_update_host(reader->writer, reader->host, &(struct trace_host){facts->host});
    // Without a base, times count from 1970.
    trace_writer_anchor(reader->writer, &(struct trace_anchor){reader->host, 0, facts->base_time});
    int32_t file_rank = facts->rank >= 0 && facts->rank <= INT32_MAX ? facts->rank : UNKNOWN;
    uint32_t args = define_process_args(reader), id = reader->first_process;
    bool has_rank = false;
    VECTOR_EACH (process, &reader->processes) {
        struct trace_process whole = {.host = reader->host,
                                      .pid = process->pid,
                                      .container_pid = UNKNOWN,
                                      .rank = process->rank < 0 ? file_rank : process->rank,
                                      .command = process->command,
                                      .args = args};
        has_rank |= whole.rank != UNKNOWN;
        trace_writer_update_process(reader->writer, id, &whole);
        sources_write(reader->writer, id, process->kinds,
                      reader->list_is_cut ? &cut_remedies : &remedies);
        if (process->kinds & LAUNCHED_KINDS)
            VECTOR_EACH (device, &facts->devices)
                trace_writer_device(
                    reader->writer,
                    &(struct trace_device){id, device->id, device->name, device->args});
        id++;
    }
    if (!has_rank && reader->job->has_company)
        repairs_add(&reader->job->repairs, REPAIR_NO_RANK, 0);
}
