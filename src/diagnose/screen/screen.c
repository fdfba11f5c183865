#include "diagnose/screen/screen.h"

#include <inttypes.h>

#include "analysis/phrases.h"
#include "base/print.h"
#include "base/render.h"
#include "base/words.h"
#include "diagnose/screen/screen_parts.h"

#define USUAL_WIDTH 100
#define NARROWEST_WIDTH 60
#define MOST_CULPRITS 8
#define MOST_FINDINGS 8
#define MOST_GAPS 10

static void print_owner(const struct table *table, size_t row, struct buffer *out)
{
    struct cell rank = table_cell(table, row, "rank"), pid = table_cell(table, row, "pid");
    const char *host = digest_text(table, row, "host");
    if (rank.type != CELL_NULL)
        buffer_printf(out, "rank %" PRId64, rank.integer);
    if (pid.type != CELL_NULL)
        buffer_printf(out, "%sPID %" PRId64, out->size ? ", " : "", pid.integer);
    if (host)
        buffer_printf(out, "%son %s", out->size ? " " : "", host);
}

static void say_culprit(const struct screen *screen, const char *label,
                        const struct table *culprits, size_t row)
{
    SCOPED(buffer) struct buffer text = {0};
    print_owner(culprits, row, &text);
    const char *location = digest_text(culprits, row, "location");
    struct cell lost = table_cell(culprits, row, "lost_us");
    if (location)
        buffer_printf(&text, ", at %s", location);
    if (lost.type == CELL_TIME)
        buffer_printf(&text, ", costing %s a step", TIME(lost.integer));
    screen_say(screen, 2, 12, "%-9s %s", label, buffer_string(&text));
    screen->out->failed |= text.failed;
}

/** Those of the verdict, or else those of lesser ones, whom the conclusion does not concern. */
static size_t say_culprits(const struct screen *screen, bool of_verdict)
{
    const struct table *culprits = digest_part(screen->diagnosis, 0, "culprits");
    const char *verdict = digest_text(screen->diagnosis, 0, "verdict");
    size_t count = 0;
    for (size_t row = 0; row < culprits->rows.count; row++) {
        const char *charge = digest_text(culprits, row, "verdict");
        if ((strcmp(charge, verdict) == 0) != of_verdict || count++ >= MOST_CULPRITS)
            continue;
        say_culprit(screen,
                    of_verdict                    ? (count > 1 ? "Also" : "Culprit")
                    : strcmp(charge, "slow") == 0 ? "Also slow"
                                                  : "Also hung",
                    culprits, row);
    }
    screen_say_rest(screen, count, MOST_CULPRITS, "culprits");
    return count;
}

/** Whether the first finding is the conclusion. */
static bool say_conclusion(const struct screen *screen)
{
    const struct table *findings = digest_part(screen->diagnosis, 0, "findings");
    const char *conclusion = digest_text(screen->diagnosis, 0, "conclusion") ?: "";
    screen_say(screen, 0, 0, "Verdict: %s", digest_text(screen->diagnosis, 0, "verdict"));
    screen_say(screen, 0, 0, "%s.", conclusion);
    size_t culprits = say_culprits(screen, true);
    if (!findings->rows.count || strcmp(digest_text(findings, 0, "title") ?: "", conclusion) != 0)
        return false;
    const char *evidence = digest_text(findings, 0, "evidence");
    const char *advice = digest_text(findings, 0, "advice");
    const char *location = digest_text(findings, 0, "location");
    if (location && !culprits)
        screen_say(screen, 2, 12, "Where     %s", location);
    if (evidence)
        screen_say(screen, 2, 12, "Evidence  %s", evidence);
    if (advice)
        screen_say(screen, 2, 12, "Advice    %s", advice);
    return true;
}

static void say_xids(const struct screen *screen)
{
    const struct table *xids = digest_part(screen->diagnosis, 0, "xids");
    bool are_current = true;
    for (size_t row = 0; row < xids->rows.count; row++)
        are_current &= digest_is_set(xids, row, "current");
    screen_table(screen, "xids", "XIDs",
                 are_current ? "current kind process ranks count" : "kind process ranks count");
    for (size_t row = 0; row < MIN(xids->rows.count, MOST_ROWS); row++) {
        int64_t code = table_cell(xids, row, "code").integer;
        size_t first = 0;
        while (table_cell(xids, first, "code").integer != code)
            first++;
        if (first == row)
            screen_say(screen, 2, 4, "%" PRId64 ": %s", code, digest_text(xids, row, "meaning"));
    }
}

static void say_findings(const struct screen *screen, size_t first)
{
    const struct table *findings = digest_part(screen->diagnosis, 0, "findings");
    if (findings->rows.count > first)
        screen_heading(screen, first ? "Further findings" : "Findings");
    for (size_t row = first; row < MIN(findings->rows.count, MOST_FINDINGS); row++) {
        screen_say(screen, 2, 12, "%-9s %s.", digest_text(findings, row, "severity"),
                   digest_text(findings, row, "title") ?: "");
        const char *const details[] = {"location", "evidence", "advice"};
        for (size_t i = 0; i < COUNT_OF(details); i++)
            if (digest_text(findings, row, details[i]))
                screen_say(screen, 12, 12, "%s", digest_text(findings, row, details[i]));
    }
    screen_say_rest(screen, findings->rows.count, MOST_FINDINGS, "findings");
}

static void say_gaps(const struct screen *screen)
{
    SCOPED(table) struct table *gaps = digest_gaps(screen->diagnosis);
    screen->out->failed |= !gaps;
    if (!gaps || !gaps->rows.count)
        return;
    screen_heading(screen, "Not examined");
    for (size_t row = 0; row < MIN(gaps->rows.count, MOST_GAPS); row++) {
        const char *where = digest_text(gaps, row, "where");
        screen_say(screen, 2, 4, "%s%s%.100s%s: %s%s", digest_text(gaps, row, "subject") ?: "?",
                   where ? " (" : "", where ?: "",
                   !where                ? ""
                   : strlen(where) > 100 ? "...)"
                                         : ")",
                   digest_text(gaps, row, "reason") ?: "no reason was given",
                   digest_is_set(gaps, row, "matters") ? ". A fault could hide there." : "");
    }
    screen_say_rest(screen, gaps->rows.count, MOST_GAPS, "reasons");
}

void diagnosis_render(const struct table *diagnosis, size_t width, bool in_full, struct buffer *out)
{
    struct screen screen = {diagnosis, width ? MAX(width, NARROWEST_WIDTH) : USUAL_WIDTH, in_full,
                            out};
    size_t findings_told = say_conclusion(&screen);
    say_culprits(&screen, false);
    screen_examinations(&screen);
    say_findings(&screen, findings_told);
    screen_waits(&screen);
    screen_table(&screen, "arrivals", "Arrival at collectives", "pid collectives");
    screen_table(&screen, "steps", "Steps", "pid");
    screen_stacks(&screen);
    screen_table(&screen, "gpus", "GPUs", "power_limit_w sm_clock_mhz pci memory_total_bytes name");
    screen_table(&screen, "processes", "Processes", "resident_bytes cpu_percent");
    say_xids(&screen);
    if (digest_links_tell(diagnosis))
        screen_table(&screen, "links", "Links", "speed received_bytes sent_bytes kind");
    say_gaps(&screen);
}
