// The input is what a job leaves in shared memory: both the dictionary and the records of a block.
#include <fcntl.h>
#include <string.h>

#include "record/decode/pool.h"
#include "record/steps/step_log.h"

static struct wire_shared shared;

// Random sizes would end nearly every block at its first record; one in 16 is left as it came.
static void make_sizes_plausible(unsigned char *records, size_t size)
{
    for (size_t at = 0; at + sizeof(struct wire_record) <= size;) {
        struct wire_record *record = (struct wire_record *)(records + at);
        if (record->size % 16 == 15)
            return;
        record->type %= WIRE_HEAP_FIRST + WIRE_TYPES_PER_SOURCE;
        record->size = 8 * (1 + record->size % 16);
        at += record->size;
    }
}

// Random ids would miss the dictionary, so that no stack, module or origin was ever read.
static void make_ids_plausible(unsigned char *bytes, size_t size)
{
    for (uint32_t *word = (uint32_t *)bytes; size >= sizeof(*word); word++, size -= sizeof(*word))
        if (*word >> 30 == 1 || *word >> 30 == 2)
            *word &= *word >> 31 ? 0xfc : 0x1c;
}

static void check_steps(const struct step_log *log)
{
    for (size_t i = 0; i < step_log_count(log); i++) {
        struct step step = step_log_get(log, i);
        double loss;
        step_log_loss(log, &step, &loss);
        if (step.end < step.start)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct wire_block *block = &shared.blocks[0];
    size = MIN(size, sizeof(block->records));
    memset(shared.dictionary, 0, sizeof(block->records));
    memcpy(shared.dictionary, data, size);
    make_ids_plausible(shared.dictionary, size);
    memcpy(block->records, shared.dictionary, size);
    make_sizes_plausible(block->records, size);
    block->capture = 1;
    shared.claimed[0] = 1;

    SCOPED(trace_writer) struct trace_writer *writer = NULL;
    if (trace_writer_open(open("/dev/null", O_WRONLY), "/dev/null", &writer))
        abort();
    uint32_t host = trace_writer_host(writer, &(struct trace_host){0});
    struct feed *feed = feed_create(&(struct feed_options){
        .shared = &shared,
        .writer = writer,
        .process = trace_writer_process(writer, &(struct trace_process){.host = host}),
    });
    struct pool *pool = pool_create(&shared, 1, feed);
    // Twice, since the recorder also reads blocks that are still being written.
    block->length = size / 16 * 8;
    pool_drain(pool);
    block->length = size | WIRE_BLOCK_SEALED;
    pool_drain(pool);
    pool_finish(pool, 1000);
    check_steps(pool_steps(pool));
    if (shared.claimed[0])
        abort();
    pool_destroy(pool);
    feed_destroy(feed);
    return 0;
}
