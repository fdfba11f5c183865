#include "record/range_absence.h"

#include <string.h>

#include "base/bytes.h"

void range_absence_note(struct range_absence *absence, const struct wire_range *marks)
{
    char seen[sizeof(absence->seen)];
    memcpy(seen, marks->seen, sizeof(seen));
    seen[sizeof(seen) - 1] = '\0';
    if (strlen(seen) > strlen(absence->seen))
        memcpy(absence->seen, seen, sizeof(seen));
    absence->hears_callbacks |= marks->hears_callbacks;
}

/** The names are the job's, and go to a terminal. */
static void list_names(struct buffer *list, const char *names)
{
    for (const char *at = names + 1; *at; at++)
        if (*at == '\n')
            buffer_text(list, "', '");
        else
            buffer_printf(list, "%c", *at >= ' ' && *at <= '~' ? *at : '?');
}

struct error *range_absence_explain(const struct range_absence *absence,
                                    const struct wire_settings *settings, bool job_ended)
{
    const char *when = job_ended ? "the job ended" : "the capture ended";
    if (settings->trigger == WIRE_TRIGGER_PROFILER_API)
        return error_new(
            ERROR_NOT_FOUND,
            "nothing was recorded: %s before a call of cudaProfilerStart was heard; %s", when,
            absence->hears_callbacks
                ? "call it, or torch.cuda.profiler.start(), or leave out -c"
                : "call it, or leave out -c. Calls through a static runtime or dlsym "
                  "are heard only by CUPTI, which was not available");
    if (!*absence->seen)
        return error_new(ERROR_NOT_FOUND,
                         "nothing was recorded: %s before the NVTX range '%s' began, or any other "
                         "with a name; mark it with torch.cuda.nvtx.range, nvtx.annotate or "
                         "nvtxRangePush, or leave out -c",
                         when, settings->range);
    SCOPED(buffer) struct buffer names = {0};
    list_names(&names, absence->seen);
    return error_new(ERROR_NOT_FOUND,
                     "nothing was recorded: %s before the NVTX range '%s' began; give -p one that "
                     "the job has, such as '%s'",
                     when, settings->range, buffer_string(&names));
}
