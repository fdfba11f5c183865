#include "cli/slow_steps.h"

#include <inttypes.h>

#include "analysis/diff/choice.h"
#include "analysis/diff/screen.h"
#include "analysis/phrases.h"
#include "cli/cli.h"

#define DIFF_ROWS 5

static struct error *render_diff(const char *path, struct step_tally tally, struct buffer *text)
{
    SCOPED(trace) struct trace *trace = NULL;
    struct error *error = trace_open(&path, 1, &trace);
    if (error)
        return error;
    struct diff_choice normal = {"normal", trace, UNKNOWN, true, tally.normal_number};
    struct diff_choice slow = {"slowest kept", trace, UNKNOWN, true, tally.slowest_number};
    SCOPED(diff) struct diff diff = {0};
    if ((error = diff_compare_choices(&normal, &slow, &diff)))
        return error;
    SCOPED(buffer) struct buffer first = {0};
    SCOPED(buffer) struct buffer second = {0};
    buffer_text(text, "\n");
    return diff_screen_render((struct diff_screen){&diff, trace, diff_choice_label(&normal, &first),
                                                   diff_choice_label(&slow, &second),
                                                   cli_terminal_width(), DIFF_ROWS},
                              text);
}

struct error *report_on_slow_steps(const char *path, const struct capture_options *options,
                                   struct step_tally tally)
{
    SCOPED(buffer) struct buffer text = {0};
    buffer_printf(&text, "\nSaw %" PRIu64 " step%s: the median took %s, the slowest %s.\n",
                  tally.seen, tally.seen == 1 ? "" : "s", TIME(tally.median), TIME(tally.slowest));
    bool has_normal = tally.normal_number != UNKNOWN;
    if (!tally.slow)
        buffer_printf(&text, "None was slower than %s; wait longer, or lower --slower-than.\n",
                      TIME(options->slower_than));
    else
        buffer_printf(&text, "Kept %s%zu slower than %s%s.\n",
                      tally.slow == options->slow_steps ? "the first " : "", tally.slow,
                      TIME(options->slower_than),
                      has_normal ? ", and a normal one"
                                 : ", and saw no normal one to compare; raise --slower-than");
    SCOPED(error)
    struct error *error = path && tally.slow && has_normal ? render_diff(path, tally, &text) : NULL;
    return cli_print(&text) ?: TAKE(error);
}
