#include "analysis/summary/overview.h"

#include "analysis/analysis.h"

struct error *overview_fill(const struct trace *trace, struct overview *overview)
{
    struct error *error = overview->summary ? NULL : summary_table(trace, &overview->summary);
    if (!error && !overview->kernels)
        error = kernels_table(trace, &overview->kernels);
    if (!error && !overview->ops)
        error = ops_table(trace, &overview->ops);
    return error;
}

void scoped_overview(struct overview *overview)
{
    table_free(overview->summary);
    table_free(overview->kernels);
    table_free(overview->ops);
}
