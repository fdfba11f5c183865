#include "cli/saving.h"

#include "base/file.h"
#include "cli/cli.h"
#include "cli/export.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "cli/slow_steps.h"

static void say_saved(void *context, const char *path)
{
    (void)context;
    progress_clear();
    cli_say("Saved %s", path);
}

struct output_request saving_request(const struct capture_request *request)
{
    return (struct output_request){
        .pattern = request->output ?: LAUNCHED_JOB_PATTERN,
        .export_suffix = request->export_format ? export_suffix(request->export_format) : NULL,
        .force = request->force,
        .adds_extension = true,
        .is_series = capture_has_series(&request->capture),
        .saved = say_saved,
    };
}

static struct error *summarise(const struct capture_options *options, const char *path,
                               struct step_tally tally)
{
    path = file_is_regular(path) ? path : NULL;
    struct error *error = path ? report_on_capture(path) : NULL;
    if (tally.seen && !error)
        error = report_on_slow_steps(path, options, tally);
    fflush(stdout);
    return error;
}

struct error *saving_finish(const struct capture_request *request, const struct outputs *outputs,
                            const struct capture_result *result, bool summarises)
{
    struct error *error = NULL;
    const char *path;
    for (size_t i = 0; request->export_format && !error && (path = outputs_saved(outputs, i)); i++)
        if (file_is_regular(path))
            error = export_beside(path, request->export_format, request->force);
    if (request->prints_summary)
        summarises = request->prints_summary == CHOICE_YES;
    path = outputs_last_saved(outputs);
    if (error || !summarises || !path)
        return error;
    if (outputs_saved(outputs, 1))
        cli_say("The summary is of %s alone; 'gputap report' takes several files", path);
    return summarise(&request->capture, path, result->tally);
}
