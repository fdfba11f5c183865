// What the parts of a diagnosis's screen share.
#pragma once

#include "base/bytes.h"
#include "diagnose/digest.h"

#define MOST_ROWS 16

struct screen {
    const struct table *diagnosis;
    size_t width;
    bool in_full;
    struct buffer *out;
};

void screen_heading(const struct screen *screen, const char *heading);

/** A paragraph of any text, its first line indented by `indent` and the others by `hanging`. */
PRINTF_LIKE(4)
void screen_say(const struct screen *screen, size_t indent, size_t hanging, const char *format,
                ...);

/** Says how many of `count` things are left out, if more than `shown`. */
void screen_say_rest(const struct screen *screen, size_t count, size_t shown, const char *things);

/** "rank 2" or "ranks 0-1,3", cut short if it is long. */
struct rank_phrase {
    char text[80];
};
struct rank_phrase screen_ranks(const char *noun, const char *list);

/** Columns go, in the order of the names in `dispensable`, until the table fits. */
void screen_table(const struct screen *screen, const char *name, const char *heading,
                  const char *dispensable);
void screen_examinations(const struct screen *screen);

void screen_waits(const struct screen *screen);
void screen_stacks(const struct screen *screen);
