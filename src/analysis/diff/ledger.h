// The costs of both sides of a diff, matched by name. Figures are means per step and rank.
#pragma once

#include "analysis/diff/costs.h"
#include "base/bytes.h"
#include "base/intern.h"

enum side {
    BASELINE,
    COMPARISON,
};

/** One kernel, operator or function. */
struct entry {
    uint8_t kind;
    uint32_t symbol[2]; // on each side where it was seen
    bool seen[2];
    double count[2], total[2], self[2];
    uint32_t depth; // in the comparison

    // Set by ledger_blame
    double blamed, waiting; // the first is negative for what shrank
    uint32_t lane;          // where most is blamed
    uint32_t place, builtin;
    double place_growth, builtin_growth;
};

/** How the own time of an entry grew in one lane, by what it is spent on. */
struct lane_growth {
    uint32_t entry, lane;
    double growth[SPENDING_COUNT];
};

/** How the own time of an entry grew under one line, or in one built-in. */
struct part_growth {
    uint32_t entry;
    uint32_t symbol; // in the comparison, or 0
    bool is_builtin;
    double growth;
};

struct ledger {
    const struct scope *scopes[2];
    size_t lane_count; // 1 unless the sides have equally many
    double gpu[2], communication[2];
    VECTOR(struct entry) entries;
    VECTOR(struct lane_growth) lanes;
    VECTOR(struct part_growth) parts;

    struct interner entry_ids, place_ids;
    struct map sources[2]; // hashes of each side's files, and of its functions with their lines
    struct map lane_by_key, part_by_key;
    struct buffer key;
};

/** Fills a ledger that has only its scopes. */
struct error *ledger_fill(struct ledger *ledger);

/** Shares out the blame, and finds the root cause, which may be NULL. */
struct error *ledger_blame(struct ledger *ledger, const struct entry **cause);

/** After ledger_blame: the user's call that is new or more frequent and took most of `slowdown`. */
struct entry *ledger_added_call(struct ledger *ledger, double slowdown);

void scoped_ledger(struct ledger *ledger);
