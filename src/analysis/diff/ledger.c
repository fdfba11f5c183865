#include "analysis/diff/ledger.h"

#include <xxhash.h>

#include "analysis/range_name.h"
#include "base/keyed.h"
#include "trace/kinds.h"

static uint64_t file_hash(const struct symbol *symbol)
{
    const char *name = basename(symbol->file);
    return XXH3_64bits(name, strlen(name));
}

static uint64_t function_hash(const struct symbol *symbol)
{
    return XXH3_64bits_withSeed(symbol->name, strlen(symbol->name),
                                file_hash(symbol) + symbol->line);
}

/** Between two runs, code may have moved to other lines, other folders or a renamed file. */
static void describe(struct ledger *ledger, enum side side, uint32_t id, uint8_t kind)
{
    const struct symbol *symbol = &ledger->scopes[side]->trace->symbols.items[id];
    struct buffer *key = &ledger->key;
    key->size = 0;
    buffer_append(key, &kind, sizeof(kind));
    buffer_append(key, symbol->name, size_without_number(symbol->name));
    buffer_varint(key, 0);
    if (kind != EVENT_PYTHON)
        return;
    if (ledger->scopes[BASELINE]->trace == ledger->scopes[COMPARISON]->trace)
        buffer_varint(key, id);
    else if (map_find(&ledger->sources[!side], function_hash(symbol)))
        buffer_varint(key, function_hash(symbol));
    else if (map_find(&ledger->sources[!side], file_hash(symbol)))
        buffer_varint(key, file_hash(symbol));
}

struct ledger_side {
    struct ledger *ledger;
    enum side side;
};

static uint64_t identify(void *context, uint32_t symbol, uint8_t kind)
{
    const struct ledger_side *of = context;
    describe(of->ledger, of->side, symbol, kind);
    return XXH3_64bits(of->ledger->key.data, of->ledger->key.size);
}

/** Its index plus 1; 0 when out of memory. */
static uint32_t find_entry(struct ledger *ledger, enum side side, const struct cost *cost)
{
    describe(ledger, side, cost->symbol, cost->kind);
    bool added;
    uint32_t id = intern(&ledger->entry_ids, ledger->key.data, ledger->key.size, &added);
    struct entry fresh = {.kind = cost->kind, .depth = UINT32_MAX};
    if (!id || ledger->key.failed || (added && !vector_push(&ledger->entries, fresh)))
        return 0;
    struct entry *entry = &ledger->entries.items[id - 1];
    if (!entry->seen[side])
        entry->symbol[side] = cost->symbol;
    entry->seen[side] = true;
    return id;
}

static bool add_to_lane(struct ledger *ledger, uint32_t entry, uint32_t lane,
                        enum spending spending, double growth)
{
    struct lane_growth *sum =
        keyed_item(&ledger->lanes, &ledger->lane_by_key, map_pair(entry, lane),
                   (struct lane_growth){.entry = entry, .lane = lane});
    if (sum)
        sum->growth[spending] += growth;
    return sum;
}

static bool add_to_part(struct ledger *ledger, enum side side, struct part_growth part)
{
    if (!part.symbol)
        return true;
    describe(ledger, side, part.symbol, part.is_builtin ? EVENT_C_CALL : EVENT_PYTHON);
    if (!part.is_builtin)
        buffer_varint(&ledger->key, ledger->scopes[side]->trace->symbols.items[part.symbol].line);
    bool added;
    uint32_t id = intern(&ledger->place_ids, ledger->key.data, ledger->key.size, &added);
    struct part_growth fresh = {.entry = part.entry, .is_builtin = part.is_builtin};
    struct part_growth *sum =
        id ? keyed_item(&ledger->parts, &ledger->part_by_key, map_pair(part.entry, id), fresh)
           : NULL;
    if (!sum)
        return false;
    sum->growth += part.growth;
    if (side == COMPARISON)
        sum->symbol = part.symbol;
    return true;
}

/** What turns one process's sums into means. */
struct weights {
    enum side side;
    uint32_t lane;
    double overall, in_lane;
};

static bool add_own_time(struct ledger *ledger, struct weights weights, uint32_t entry,
                         const struct cost *cost, bool is_builtins)
{
    double self = cost->self * weights.overall, sign = weights.side == BASELINE ? -1 : 1;
    ledger->entries.items[entry].self[weights.side] += self;
    // What is never blamed must not choose the line either.
    double growth = cost->spending == SPENT_IDLE ? 0 : sign * self;
    struct part_growth line = {entry, cost->place, false, growth};
    struct part_growth builtin = {entry, is_builtins ? cost->symbol : 0, true, growth};
    return add_to_lane(ledger, entry, weights.lane, cost->spending,
                       sign * cost->self * weights.in_lane) &&
           add_to_part(ledger, weights.side, line) && add_to_part(ledger, weights.side, builtin);
}

static bool add_cost(struct ledger *ledger, struct weights weights, const struct costs *costs,
                     const struct cost *cost)
{
    if (!cost->count && !cost->total && !cost->self)
        return true;
    enum side side = weights.side;
    uint32_t id = find_entry(ledger, side, cost);
    if (!id)
        return false;
    struct entry *entry = &ledger->entries.items[id - 1];
    entry->count[side] += cost->count * weights.overall;
    entry->total[side] += cost->total * weights.overall;
    if (side == COMPARISON)
        entry->depth = MIN(entry->depth, cost->depth);
    if (KIND_BIT(cost->kind) & GPU_WORK_KINDS)
        (cost->spending == SPENT_ON_GPU ? ledger->gpu : ledger->communication)[side] +=
            cost->total * weights.overall;
    if (!add_own_time(ledger, weights, id - 1, cost, false))
        return false;
    if (!cost->owner)
        return true;
    // A built-in is a line of the function that calls it, so its time is that function's too.
    uint32_t owner = find_entry(ledger, side, &costs->list.items[cost->owner - 1]);
    return owner && add_own_time(ledger, weights, owner - 1, cost, true);
}

static struct error *add_process(struct ledger *ledger, enum side side, uint32_t process)
{
    const struct scope *scope = ledger->scopes[side];
    const struct lane *lane = scope_lane_of(scope, process);
    if (!lane)
        return NULL;
    struct weights weights = {.side = side,
                              .lane = ledger->lane_count > 1 ? lane - scope->lanes.items : 0,
                              .overall = 1 / scope_periods(scope, lane)};
    weights.in_lane = weights.overall * ledger->lane_count;
    SCOPED(costs) struct costs costs = {0};
    struct identifier identifier = {identify, &(struct ledger_side){ledger, side}};
    struct error *error = costs_read(scope, lane, process, identifier, &costs);
    if (error)
        return error;
    VECTOR_EACH (cost, &costs.list)
        if (!add_cost(ledger, weights, &costs, cost))
            return error_no_memory();
    return NULL;
}

struct error *ledger_fill(struct ledger *ledger)
{
    const struct scope *const *scopes = ledger->scopes;
    size_t lanes = scopes[BASELINE]->lanes.count;
    ledger->lane_count = lanes == scopes[COMPARISON]->lanes.count ? lanes : 1;
    bool two_runs = scopes[BASELINE]->trace != scopes[COMPARISON]->trace;
    for (int side = BASELINE; two_runs && side <= COMPARISON; side++)
        VECTOR_EACH (symbol, &scopes[side]->trace->symbols)
            if (*symbol->file && (!map_put(&ledger->sources[side], file_hash(symbol), 1) ||
                                  !map_put(&ledger->sources[side], function_hash(symbol), 1)))
                return error_no_memory();
    struct error *error = NULL;
    for (int side = BASELINE; side <= COMPARISON; side++)
        for (uint32_t id = 0; !error && id < scopes[side]->trace->processes.count; id++)
            error = add_process(ledger, side, id);
    return error;
}

void scoped_ledger(struct ledger *ledger)
{
    vector_free(&ledger->entries);
    vector_free(&ledger->lanes);
    vector_free(&ledger->parts);
    interner_free(&ledger->entry_ids);
    interner_free(&ledger->place_ids);
    map_free(&ledger->sources[BASELINE]);
    map_free(&ledger->sources[COMPARISON]);
    map_free(&ledger->lane_by_key);
    map_free(&ledger->part_by_key);
    buffer_free(&ledger->key);
}
