#include "host/stacks/timers.h"

#include "host/stacks/register_places.h"

void raw_sample_free(struct raw_sample *sample)
{
    free(sample->record);
    buffer_free(&sample->stack);
    vector_free(&sample->codes);
    free(TAKE(sample->python));
    sample->record = NULL;
}

struct snapshot raw_sample_snapshot(const struct raw_sample *sample)
{
    const struct sample_record *record = sample->record;
    struct snapshot snapshot = {.tid = record->tid,
                                .is_taken = true,
                                .is_past = true,
                                .registers.pc = record->registers[PC_PLACE],
                                .stack = sample->stack};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        register_set(&snapshot.registers, number, record->registers[PLACE_OF(number)]);
    snapshot.below = snapshot.registers.values[REGISTER_SP] - record->stack_start;
    return snapshot;
}
