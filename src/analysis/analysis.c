#include "analysis/analysis.h"

#include <string.h>

#include "analysis/imported.h"

const struct report reports[] = {
    {"kernels", "gpu", kernels_table},
    {"ops", "torch", ops_table},
    {"python", "pystack", python_table},
    {"steps", "steps", steps_table},
    {"gpu_ranges", "gpu", gpu_ranges_table},
    {"categories", "import", categories_table},
    {"repairs", "import", repairs_table},
    {0},
};

const struct report *report_find(const char *name)
{
    for (const struct report *report = reports; report->name; report++)
        if (strcmp(report->name, name) == 0)
            return report;
    return NULL;
}
