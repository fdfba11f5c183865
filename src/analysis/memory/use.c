#include "analysis/memory/use.h"

#include <inttypes.h>

#include "analysis/stored_stacks.h"
#include "base/clock.h"
#include "base/intern.h"
#include "base/keyed.h"
#include "base/words.h"

// torch's allocator reports a block just after the driver gave it the room, by another clock.
#define CLOCK_SLACK MILLISECOND

struct seen_block {
    int64_t bytes; // 0 once freed
    int64_t time;  // of the allocation
    uint32_t holder;
};

struct reading {
    const struct trace *trace;
    struct memory_use *use;
    struct memory_request request;
    size_t steps_done;
    bool in_step;
    struct map account_numbers; // from 1
    struct interner holder_numbers;
    VECTOR(struct seen_block) blocks;
    struct allocation_facts facts; // of the last event
    uint64_t facts_key;            // its track and arguments, + 1
};

static void scoped_reading(struct reading *reading)
{
    map_free(&reading->account_numbers);
    interner_free(&reading->holder_numbers);
    vector_free(&reading->blocks);
}

static struct account *find_account(struct reading *reading, struct allocation_facts facts)
{
    return keyed_item(&reading->use->accounts, &reading->account_numbers,
                      map_pair(facts.allocator, facts.device),
                      (struct account){.allocator = facts.allocator,
                                       .device = facts.device,
                                       .reserved = UNKNOWN,
                                       .peak_reserved = UNKNOWN,
                                       .peak = INT64_MIN});
}

/** In the steps before its first event, an account stood where it began. */
static bool fill_steps(struct account *account, size_t count)
{
    struct step_level before = {account->initial, account->initial, UNKNOWN, 0};
    while (account->steps.count < count)
        if (!vector_push(&account->steps, before))
            return false;
    return true;
}

static bool end_step(struct memory_use *use, uint32_t step)
{
    VECTOR_EACH (account, &use->accounts) {
        if (!fill_steps(account, step) ||
            !vector_push(&account->steps,
                         (struct step_level){account->allocated, account->step_peak,
                                             account->reserved, account->sizeless_frees}))
            return false;
    }
    VECTOR_EACH (holder, &use->holders) {
        while (holder->floors.count &&
               vector_last(&holder->floors)->level.bytes > holder->level.bytes)
            holder->floors.count--;
        int64_t floor = holder->floors.count ? vector_last(&holder->floors)->level.bytes : 0;
        if (holder->level.bytes > floor &&
            !vector_push(&holder->floors, (struct floor){step, holder->level}))
            return false;
    }
    return true;
}

static bool pass_steps(struct reading *reading, int64_t time)
{
    struct memory_use *use = reading->use;
    for (; reading->steps_done < use->steps.steps.count; reading->steps_done++) {
        const struct event *step = &use->steps.steps.items[reading->steps_done];
        if (time < step->start)
            break;
        if (!reading->in_step)
            VECTOR_EACH (account, &use->accounts)
                account->step_peak = account->allocated;
        if ((reading->in_step = time < event_end(step)))
            break;
        if (!end_step(use, reading->steps_done))
            return false;
    }
    return true;
}

/** A holder that has not changed since the peak holds now what it held then. */
static void settle_peak(struct memory_holder *holder, const struct account *account)
{
    if (holder->peaks_seen != account->peaks)
        holder->at_peak = holder->level.bytes;
    holder->peaks_seen = account->peaks;
}

static void release(struct memory_use *use, struct seen_block *block)
{
    if (block->bytes) {
        struct memory_holder *holder = &use->holders.items[block->holder];
        settle_peak(holder, &use->accounts.items[holder->account]);
        holder->level.bytes = time_add(holder->level.bytes, -block->bytes);
        holder->level.blocks--;
    }
    block->bytes = 0;
}

/** The operator that the job called, such as aten::linear, and not the aten::empty within. */
static uint32_t called_operator(const struct reading *reading, uint32_t id)
{
    const struct call *tree = reading->use->calls.tree.items;
    uint32_t called = 0;
    for (; id && tree[id].kind == EVENT_OPERATOR; id = tree[id].parent)
        if (!called || starts_with(reading->trace->symbols.items[tree[id].symbol].name, "aten::"))
            called = tree[id].symbol;
    return called;
}

static uint32_t line_of(const struct reading *reading, uint32_t stack, struct origin origin)
{
    if (!reading->request.wants_places)
        return 0;
    return stack ? stack_line(reading->trace, stack)
                 : calls_line_of(&reading->use->calls, reading->trace, origin);
}

static bool hold(struct reading *reading, const struct account *account, struct seen_block *block,
                 uint32_t stack, const struct launch *place)
{
    struct memory_use *use = reading->use;
    uint32_t key[] = {account - use->accounts.items, line_of(reading, stack, place->origin),
                      called_operator(reading, place->op)};
    bool added;
    uint32_t number = intern(&reading->holder_numbers, key, sizeof(key), &added);
    if (!number || (added && !vector_push(&use->holders, (struct memory_holder){.account = key[0],
                                                                                .line = key[1],
                                                                                .op = key[2]})))
        return false;
    struct memory_holder *holder = &use->holders.items[block->holder = number - 1];
    settle_peak(holder, account);
    holder->level.bytes = time_add(holder->level.bytes, block->bytes);
    holder->level.blocks++;
    holder->total = time_add(holder->total, block->bytes);
    holder->allocations++;
    if (block->bytes > holder->largest) {
        holder->largest = block->bytes;
        holder->origin = place->origin;
        holder->stack = stack;
    }
    return true;
}

static bool allocate(struct reading *reading, struct account *account, const struct event *event,
                     const struct launch *place)
{
    account->allocations++;
    if (!event->link) // early versions of Kineto give no address
        return true;
    struct seen_block *block =
        keyed_item(&reading->blocks, &account->blocks, event->link, (struct seen_block){0});
    if (!block)
        return false;
    release(reading->use, block);
    *block = (struct seen_block){time_clamp(event->value), event->start, 0};
    return hold(reading, account, block, event->stack, place);
}

static void free_block(struct reading *reading, struct account *account, const struct event *event)
{
    account->sizeless_frees += !event->value;
    const uint64_t *number = map_find(&account->blocks, event->link);
    if (number && reading->blocks.items[*number - 1].bytes)
        release(reading->use, &reading->blocks.items[*number - 1]);
    else
        account->unseen_frees += event->link != 0;
}

/** More was there from the start than was known: every level so far rises by that much. */
static void raise_past(struct account *account, int64_t bytes)
{
    account->initial = time_add(account->initial, bytes);
    account->step_peak = time_add(account->step_peak, bytes);
    if (account->peaks)
        account->peak = time_add(account->peak, bytes);
    VECTOR_EACH (step, &account->steps) {
        step->end = time_add(step->end, bytes);
        step->peak = time_add(step->peak, bytes);
    }
}

static void move_level(struct account *account, struct allocation_facts facts,
                       const struct event *event)
{
    int64_t sum = time_add(account->allocated, event->value);
    account->allocated = facts.allocated != UNKNOWN ? time_clamp(facts.allocated) : MAX(sum, 0);
    if (!account->is_anchored && account->allocated > sum)
        raise_past(account, account->allocated - sum);
    account->is_anchored |= facts.allocated != UNKNOWN;
    if (facts.reserved != UNKNOWN)
        account->reserved = facts.reserved;
    account->peak_reserved = MAX(account->peak_reserved, account->reserved);
    account->step_peak = MAX(account->step_peak, account->allocated);
    if (account->allocated > account->peak) {
        account->peak = account->allocated;
        account->peak_time = event->start;
        account->peaks++;
    }
}

static bool take_event(void *context, const struct event *event, const struct launch *place)
{
    struct reading *reading = context;
    if (reading->facts_key != map_pair(event->track, event->args) + 1)
        reading->facts = allocation_facts_of(reading->trace, event);
    reading->facts_key = map_pair(event->track, event->args) + 1;
    struct account *account =
        pass_steps(reading, event->start) ? find_account(reading, reading->facts) : NULL;
    if (!account)
        return false;
    if (!account->peaks && event->value < 0) // then the peak may be what preceded this
        move_level(account, (struct allocation_facts){.allocated = UNKNOWN, .reserved = UNKNOWN},
                   &(struct event){.start = event->start});
    if (event->value <= 0 && !allocation_is_reading(event))
        free_block(reading, account, event);
    else if (event->value > 0 && !allocate(reading, account, event, place))
        return false;
    move_level(account, reading->facts, event);
    const struct memory_request *request = &reading->request;
    return !request->changed ||
           request->changed(request->context, account, account - reading->use->accounts.items,
                            event->start);
}

static void leave_out_torchs_own(struct reading *reading, const struct account *driver)
{
    const struct account *torch = memory_use_account(reading->use, ALLOCATOR_TORCH, driver->device);
    for (size_t i = 0; torch && i < driver->blocks.capacity; i++) {
        const struct map_entry *entry = &driver->blocks.entries[i];
        const uint64_t *first = entry->used ? map_find(&torch->blocks, entry->key) : NULL;
        struct seen_block *room = first ? &reading->blocks.items[entry->value - 1] : NULL;
        if (room && reading->blocks.items[*first - 1].time >= room->time - CLOCK_SLACK)
            release(reading->use, room);
    }
}

static struct error *read_events(struct reading *reading, uint32_t process)
{
    const struct trace *trace = reading->trace;
    uint64_t kinds = KIND_BIT(EVENT_ALLOCATION);
    if (reading->request.wants_places)
        return calls_walk(trace, process, kinds | PYTHON_KINDS | OPERATOR_KINDS,
                          &(struct call_observer){.context = reading, .allocation = take_event},
                          &reading->use->calls);
    SCOPED(cursor)
    struct cursor *events = cursor_open(trace, select_process(trace, process, kinds));
    for (const struct event *event; (event = cursor_next(events));)
        if (!take_event(reading, event, &(struct launch){0}))
            return error_no_memory();
    return cursor_failure(events);
}

struct error *memory_use_read(const struct trace *trace, uint32_t process,
                              struct memory_request request, struct memory_use *use)
{
    if (!(trace->parts.items[process].kinds & KIND_BIT(EVENT_ALLOCATION)))
        return NULL;
    struct error *error = step_list_read(trace, process, &use->steps);
    size_t whole = 0;
    VECTOR_EACH (step, &use->steps.steps)
        if (step_is_whole(step))
            use->steps.steps.items[whole++] = *step;
    use->steps.steps.count = whole;

    SCOPED(reading) struct reading reading = {.trace = trace, .use = use, .request = request};
    if (error || (error = read_events(&reading, process)))
        return error;
    if (!pass_steps(&reading, INT64_MAX))
        return error_no_memory();
    VECTOR_EACH (holder, &use->holders)
        settle_peak(holder, &use->accounts.items[holder->account]);
    VECTOR_EACH (account, &use->accounts) {
        if (account->allocator == ALLOCATOR_DRIVER)
            leave_out_torchs_own(&reading, account);
        if (!fill_steps(account, whole))
            return error_no_memory();
    }
    return NULL;
}

const struct account *memory_use_account(const struct memory_use *use, enum allocator allocator,
                                         int32_t device)
{
    VECTOR_EACH (account, &use->accounts)
        if (account->allocator == allocator && account->device == device)
            return account;
    return NULL;
}

struct device_name device_name_of(int32_t device)
{
    struct device_name name = {"CPU"};
    if (device != UNKNOWN)
        snprintf(name.text, sizeof(name.text), "GPU %" PRId32, device);
    return name;
}

void scoped_memory_use(struct memory_use *use)
{
    VECTOR_EACH (account, &use->accounts) {
        vector_free(&account->steps);
        map_free(&account->blocks);
    }
    VECTOR_EACH (holder, &use->holders)
        vector_free(&holder->floors);
    vector_free(&use->accounts);
    vector_free(&use->holders);
    scoped_calls(&use->calls);
    scoped_step_list(&use->steps);
}
