#include "process/stacks/snapshot.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "process/stacks/running.h"

void snapshot_copy_stack(const struct address_space *space, struct snapshot *snapshot)
{
    uint64_t sp = snapshot->registers.values[REGISTER_SP];
    const struct mapping *mapping = maps_at(&space->maps, sp);
    size_t size = mapping ? MIN(mapping->end - sp, SNAPSHOT_STACK_SIZE) : 0;
    snapshot->stack.size = 0;
    uint8_t *room = size ? buffer_room(&snapshot->stack, size) : NULL;
    ssize_t got = room ? pread(space->memory, room, size, sp) : 0;
    snapshot->stack.size = MAX(got, 0);
}

// Stopping it could end its call with EINTR.
bool snapshot_take_at_rest(const struct address_space *space, struct snapshot *snapshot)
{
    struct task_call call, afterwards;
    enum task_place place = task_read_call(space->pid, snapshot->tid, &call);
    if (place == TASK_HIDDEN)
        snapshot->failure = errno;
    if (place != TASK_AT_REST)
        return place == TASK_HIDDEN;
    static const unsigned carriers[] = SYSTEM_CALL_REGISTERS;
    snapshot->registers = (struct frame_registers){.pc = call.pc, .pc_follows = call.number >= 0};
    register_set(&snapshot->registers, REGISTER_SP, call.sp);
    for (size_t i = 0; call.number >= 0 && i < COUNT_OF(carriers); i++)
        register_set(&snapshot->registers, carriers[i], call.arguments[i]);
    snapshot_copy_stack(space, snapshot);
    if (task_read_call(space->pid, snapshot->tid, &afterwards) != TASK_AT_REST ||
        memcmp(&call, &afterwards, sizeof(call)) != 0)
        return false;
    snapshot->call = call;
    return snapshot->is_taken = true;
}

struct awaited {
    struct snapshot *snapshot;
    struct running_sampler sampler;
    bool is_sampled;
};

static bool try_to_take(const struct address_space *space, struct awaited *thread, int64_t deadline)
{
    if (thread->is_sampled && running_sampler_take(&thread->sampler, thread->snapshot))
        return true;
    if (snapshot_take_at_rest(space, thread->snapshot))
        return true;
    if (!thread->is_sampled)
        running_stop_and_take(space, thread->snapshot, deadline);
    return !thread->is_sampled;
}

void snapshots_take(const struct address_space *space, struct snapshot *snapshots, size_t count,
                    int64_t patience)
{
    SCOPED(vector) VECTOR(struct awaited) running = {0};
    for (struct snapshot *snapshot = snapshots; snapshot < snapshots + count; snapshot++) {
        snapshot->call.number = -1;
        if (!snapshot_take_at_rest(space, snapshot) &&
            vector_push(&running, (struct awaited){.snapshot = snapshot}))
            vector_last(&running)->is_sampled =
                running_sampler_open(snapshot->tid, &vector_last(&running)->sampler);
    }
    for (int64_t deadline = clock_now() + patience; running.count;) {
        clock_sleep(MILLISECOND);
        bool is_late = clock_now() >= deadline;
        for (size_t i = running.count; i-- > 0;) {
            if (!try_to_take(space, &running.items[i], deadline) && !is_late)
                continue;
            running_sampler_close(&running.items[i].sampler);
            running.items[i] = running.items[--running.count];
        }
    }
}
