// What analyses found of one process, noted in its file by the node that recorded it. Whoever
// merges many nodes' files recalls that instead of reading the events. One function describes a
// memo's layout for both directions. What is recalled is untrusted, and kept within bounds.
#pragma once

#include "base/bytes.h"
#include "base/table.h"
#include "trace/trace.h"

struct memo {
    const struct trace *trace;
    uint32_t process;
    const char *name;
    bool is_writing;
    struct buffer out;
    struct scanner in;
};

static inline void scoped_memo(struct memo *memo)
{
    buffer_free(&memo->out);
}

/** Memos are of the analyses of one `build`. Those written wait for derived_save. */
void memos_write_for(const struct trace *trace, uint64_t build);

/** For a trace from trace_open_nodes. */
void memos_recall_for(const struct trace *trace, uint64_t build);

/** Whether the file has this memo, which is then ready to be read. */
bool memo_recall(struct memo *memo);

/** Whether the trace is to get this memo, which is then ready to be written. */
bool memo_begin(struct memo *memo);

/** Keeps what was written, or checks that what was read made sense. */
struct error *memo_end(struct memo *memo);

// Each of these writes the value, or replaces it by the one read.
void memo_integer(struct memo *memo, int64_t *value, int64_t least, int64_t most);
void memo_flag(struct memo *memo, bool *value);
void memo_instant(struct memo *memo, int64_t *time);
void memo_symbol(struct memo *memo, uint32_t *symbol);
void memo_track(struct memo *memo, uint32_t *track);

/** May be NULL. A text that is read lasts as long as the trace. */
void memo_text(struct memo *memo, const char **text);
void memo_cell(struct memo *memo, struct cell *cell);

/** How many items follow; returns `count`, or the one read. */
size_t memo_count(struct memo *memo, size_t count);

typedef struct error *row_adder(const struct trace *trace, uint32_t process, struct table *table,
                                void *context);

/** Gives the table the process's rows: those of the memo, or else those that `add` adds to it. */
struct error *memo_rows(const struct trace *trace, uint32_t process, const char *name,
                        struct table *table, row_adder *add, void *context);
