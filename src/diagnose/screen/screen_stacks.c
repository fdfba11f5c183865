// Who waits for whom, and where each rank stands.
#include <inttypes.h>

#include "base/print.h"
#include "diagnose/screen/screen_parts.h"

#define MOST_WAITS 12
#define MOST_STACKS 6
#define INNERMOST_NATIVE 2
#define INNERMOST_PYTHON 1
#define MOST_USER_FRAMES 6
#define DEEPEST_INDENT 4

static void say_wait(const struct screen *screen, const struct table *waits, size_t row)
{
    SCOPED(buffer) struct buffer text = {0};
    const char *ranks = digest_text(waits, row, "ranks") ?: "?";
    const char *group = digest_text(waits, row, "group"), *note = digest_text(waits, row, "note");
    const char *awaited = digest_text(waits, row, "waits_for");
    struct cell sequence = table_cell(waits, row, "sequence");
    buffer_printf(&text, "%s %s in %s", screen_ranks("rank", ranks).text,
                  strpbrk(ranks, ",-") ? "wait" : "waits",
                  digest_text(waits, row, "op") ?: "a collective");
    if (sequence.type != CELL_NULL)
        buffer_printf(&text, " #%" PRId64, sequence.integer);
    if (group)
        buffer_printf(&text, " of group %s", group);
    if (awaited)
        buffer_printf(&text, " for %s", screen_ranks("rank", awaited).text);
    if (note || !awaited)
        buffer_printf(&text, " (%s)", note ?: "all have arrived");
    int64_t depth = MIN(MAX(table_cell(waits, row, "depth").integer, 0), DEEPEST_INDENT);
    screen_say(screen, 2 + 2 * depth, 4 + 2 * depth, "%s", buffer_string(&text));
    screen->out->failed |= text.failed;
}

void screen_waits(const struct screen *screen)
{
    const struct table *waits = digest_part(screen->diagnosis, 0, "waits");
    if (waits->rows.count)
        screen_heading(screen, "Who waits for whom");
    for (size_t row = 0; row < MIN(waits->rows.count, MOST_WAITS); row++)
        say_wait(screen, waits, row);
    screen_say_rest(screen, waits->rows.count, MOST_WAITS, "waits");
}

static void say_group(const struct screen *screen, const struct table *stacks, size_t row)
{
    SCOPED(buffer) struct buffer text = {0};
    const char *ranks = digest_text(stacks, row, "ranks"), *pids = digest_text(stacks, row, "pids");
    int64_t count = table_cell(stacks, row, "count").integer;
    buffer_text(&text, ranks  ? screen_ranks("rank", ranks).text
                       : pids ? screen_ranks("PID", pids).text
                              : "a process");
    if (ranks && pids && !strpbrk(pids, ",-"))
        buffer_printf(&text, " (PID %s)", pids);
    if (!digest_is_set(stacks, row, "is_driving"))
        buffer_printf(&text, ", %" PRId64 " thread%s %s", count, count == 1 ? "" : "s",
                      digest_text(stacks, row, "thread") ?: "without a name");
    const char *standing = digest_text(stacks, row, "standing");
    const char *state = digest_text(stacks, row, "state");
    screen_say(screen, 2, 4, "%s%s%s%s%s", buffer_string(&text), standing || state ? ": " : "",
               standing ?: "", standing && state ? "; " : "", state ?: "");
    const char *exception = digest_text(stacks, row, "exception");
    if (exception)
        screen_say(screen, 6, 8, "handling %s", exception);
    screen->out->failed |= text.failed;
}

/** Never wrapped, so that it can be copied. A package's folder is left out unless in_full. */
static void say_frame(const struct screen *screen, const char *frame)
{
    const char *place = strstr(frame, " (/"), *package = place ? strstr(place, "-packages/") : NULL;
    SCOPED(buffer) struct buffer text = {0};
    if (package && !screen->in_full)
        buffer_printf(&text, "%.*s (%s", (int)(place - frame), frame,
                      package + strlen("-packages/"));
    else
        buffer_text(&text, frame);
    buffer_text(screen->out, "      ");
    print_visible(screen->out, buffer_string(&text));
    buffer_text(screen->out, "\n");
    screen->out->failed |= text.failed;
}

static void say_left_out(const struct screen *screen, size_t *count)
{
    if (*count)
        buffer_printf(screen->out, "      ... %zu frame%s\n", *count, *count > 1 ? "s" : "");
    *count = 0;
}

/** The innermost native frames, the innermost in Python, and the user's. */
static void say_frames(const struct screen *screen, const struct table *frames)
{
    size_t natives = 0, pythons = 0, users = 0, left_out = 0;
    for (size_t row = 0; row < frames->rows.count; row++) {
        const char *frame = digest_text(frames, row, "value") ?: "?";
        enum frame_kind kind = digest_frame_kind(frame);
        pythons += kind == FRAME_OF_USER || kind == FRAME_OF_PACKAGE;
        bool tells = kind == FRAME_OF_USER ? users++ < MOST_USER_FRAMES
                     : kind == FRAME_OF_PACKAGE
                         ? pythons <= INNERMOST_PYTHON
                         : kind == FRAME_NATIVE && !pythons && natives++ < INNERMOST_NATIVE;
        if (tells || !row || screen->in_full) {
            say_left_out(screen, &left_out);
            say_frame(screen, frame);
        } else {
            left_out++;
        }
    }
    say_left_out(screen, &left_out);
}

void screen_stacks(const struct screen *screen)
{
    const struct table *stacks = digest_part(screen->diagnosis, 0, "stacks");
    size_t shown = 0;
    int64_t driving = 0, others = 0; // threads that are not shown
    if (stacks->rows.count)
        screen_heading(screen, "Stacks, innermost frame first");
    for (size_t row = 0; row < stacks->rows.count; row++) {
        bool is_driving = digest_is_set(stacks, row, "is_driving");
        if (screen->in_full || (is_driving && shown++ < MOST_STACKS)) {
            say_group(screen, stacks, row);
            say_frames(screen, digest_part(stacks, row, "stack"));
        } else {
            *(is_driving ? &driving : &others) += table_cell(stacks, row, "count").integer;
        }
    }
    if (driving)
        screen_say(screen, 2, 2, "... and the stacks of %" PRId64 " more process%s", driving,
                   driving > 1 ? "es" : "");
    if (driving || others)
        screen_say(screen, 2, 2, "%" PRId64 " other thread%s; --stacks shows every stack whole",
                   others, others == 1 ? "" : "s");
}
