// The input chooses the rows of an Nsight Systems database; after a 0xff, it damages the file.
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/bytes.h"
#include "import/import.h"
#include "trace/cursor.h"

#define GPU "start, end, globalPid, correlationId, deviceId, streamId, "
#define HOST "start, end, globalTid, correlationId, "
#define CUPTI "CUPTI_ACTIVITY_KIND_"

static const char *const tables[][2] = {
    {"StringIds", "id, value"},
    {CUPTI "RUNTIME", HOST "nameId, eventClass"},
    {CUPTI "KERNEL", GPU "demangledName, shortName, gridX, blockX, registersPerThread, "
                         "staticSharedMemory, dynamicSharedMemory, graphId, graphNodeId"},
    {CUPTI "GRAPH_TRACE", GPU "graphId"},
    {CUPTI "MEMCPY", GPU "bytes, copyKind, srcKind, dstKind"},
    {CUPTI "MEMSET", GPU "bytes, memKind"},
    {CUPTI "SYNCHRONIZATION", GPU "syncType"},
    {"CUDA_GPU_MEMORY_USAGE_EVENTS", GPU "address, bytes, memKind, memoryOperationType"},
    {"OSRT_API", HOST "nameId"},
    {"NVTX_EVENTS", HOST "eventType, text, textId"},
    {"TARGET_INFO_SYSTEM_ENV", "name, value"},
    {"TARGET_INFO_SESSION_START_TIME", "utcEpochNs"},
    {"MPI_RANKS", "globalTid, rank"},
    {"PROCESSES", "globalPid, name"},
    {"ThreadNames", "globalTid, nameId"},
    {"TARGET_INFO_CUDA_DEVICE", "pid, cudaId, gpuId"},
    {"TARGET_INFO_GPU", "id, name, uuid, totalMemory, computeMajor, computeMinor, smCount"},
};

static const char *const oddities[] = {
    "NULL",
    "-1",
    "9223372036854775807",
    "-9223372036854775808",
    "1 << 48 | 77 << 24",
    "1e308",
    "x'ff00'",
    "'Hostname'",
    "'cudaLaunchKernel_v7000'",
    "'ProfilerStep#4, op_id = 1'",
    "'aten::mm, seq = 5, op_id = 2, sizes = [[2, 3], [3, 4]], more = 1'",
};

/** A byte is a small number, an oddity, or an oddity that is cut short. */
static void add_value(struct buffer *sql, uint8_t byte)
{
    const char *oddity = oddities[byte % COUNT_OF(oddities)];
    if (byte < 96)
        buffer_printf(sql, "%d", byte < 64 ? byte : (byte - 64) % 4);
    else if (byte < 192)
        buffer_text(sql, oddity);
    else
        buffer_printf(sql, "substr(%s, 1, %d)", oddity, byte - 192);
}

static void write_tables(struct buffer *sql, const uint8_t *data, const uint8_t *end)
{
    buffer_text(sql, "PRAGMA page_size = 512; CREATE TABLE StringIds (id, value);");
    while (data < end) {
        const char *const *table = tables[*data++ % COUNT_OF(tables)];
        buffer_printf(sql, "CREATE TABLE IF NOT EXISTS %s (%s); INSERT INTO %s VALUES (", table[0],
                      table[1], table[0]);
        for (const char *column = table[1]; column;) {
            add_value(sql, data < end ? *data++ : 0);
            buffer_text(sql, (column = strchr(column + 1, ',')) ? "," : ");");
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = data + MIN(size, 1024), *edits = memchr(data, 0xff, end - data) ?: end;
    SCOPED(buffer) struct buffer sql = {0};
    write_tables(&sql, data, edits);
    sqlite3 *database;
    sqlite3_int64 length;
    if (sqlite3_open(":memory:", &database) ||
        sqlite3_exec(database, buffer_string(&sql), NULL, NULL, NULL))
        abort();
    unsigned char *image = sqlite3_serialize(database, "main", &length, 0);
    for (; end - edits > 3; edits += 3)
        image[(edits[1] << 8 | edits[2]) % length] = edits[3];

    // SQLite follows links itself, so it cannot open a file in memory.
    char path[] = "/tmp/gputap-fuzz-nsys-XXXXXX";
    SCOPED(fd) int file = mkstemp(path);
    if (write(file, image, length) != length)
        abort();
    sqlite3_free(image);
    sqlite3_close(database);
    SCOPED(trace) struct trace *trace = NULL;
    error_free(import_open((const char *[]){path}, 1, &trace));
    unlink(path);
    for (uint32_t process = 0; trace && process < trace->processes.count; process++) {
        SCOPED(cursor)
        struct cursor *events = cursor_open(trace, select_process(trace, process, ALL_KINDS));
        while (cursor_next(events))
            continue;
        if (cursor_failure(events))
            abort();
    }
    return 0;
}
