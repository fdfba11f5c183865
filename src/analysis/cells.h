// Cells that several tables have.
#pragma once

#include <math.h>
#include <string.h>

#include "base/table.h"
#include "trace/trace.h"

// For numbers that may be UNKNOWN.

static inline struct cell cell_known_count(int64_t count)
{
    return cell_if(count != UNKNOWN, cell_count(count));
}

static inline struct cell cell_known_bytes(int64_t bytes)
{
    return cell_if(bytes != UNKNOWN, cell_bytes(bytes));
}

static inline struct cell cell_known_time(int64_t time)
{
    return cell_if(time != UNKNOWN, cell_time(time));
}

// For figures that are NAN where unknown.

static inline struct cell figure_real(double figure)
{
    return cell_if(isfinite(figure), cell_real(figure));
}

static inline struct cell figure_count(double figure)
{
    return fabs(figure) < 0x1p62 ? cell_count(llround(figure)) : cell_null();
}

static inline struct cell figure_bytes(double figure)
{
    return fabs(figure) < 0x1p62 ? cell_bytes(llround(figure)) : cell_null();
}

static inline struct cell figure_share(double figure)
{
    return cell_if(isfinite(figure), (struct cell){.type = CELL_SHARE, .real = figure});
}

/** The process's host, for a column that shows only where it tells processes apart. */
static inline struct cell cell_host_if_several(const struct trace *trace, uint32_t process)
{
    const char *own = trace->hosts.items[trace->processes.items[process].host].name;
    VECTOR_EACH (host, &trace->hosts)
        if (strcmp(host->name, own) != 0)
            return cell_text(own);
    return cell_null();
}

/** "" for a cell that holds no text. */
static inline const char *table_text(const struct table *table, size_t row, const char *column)
{
    struct cell cell = table_cell(table, row, column);
    return cell.type == CELL_TEXT ? cell.text : "";
}
