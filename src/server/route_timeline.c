// The timeline's routes, which docs/internals/api.md describes.
#include <math.h>

#include "analysis/timeline/timeline.h"
#include "server/routes.h"

enum {
    MOST_TILES = 32, // in one answer
};

struct lane_ids {
    VECTOR(uint32_t) all;
};

static void scoped_lane_ids(struct lane_ids *ids)
{
    vector_free(&ids->all);
}

static struct lane_list list_of(const struct lane_ids *ids)
{
    return (struct lane_list){ids->all.items, ids->all.count};
}

static struct error *read_lanes(const struct request *request, struct lane_ids *ids)
{
    const char *text = request_text(request, "lanes");
    for (const char *at = text; at;) {
        size_t digits = strspn(at, "0123456789");
        if (!digits || digits > 9 || (at[digits] && at[digits] != ','))
            return error_new(ERROR_USAGE, "lanes takes ids parted by commas, such as 0,3, not '%s'",
                             text);
        if (!vector_push(&ids->all, strtoul(at, NULL, 10)))
            return error_no_memory();
        at = at[digits] ? at + digits + 1 : NULL;
    }
    return NULL;
}

/** Microseconds as nanoseconds. Leaves *out as it is if the parameter was not given. */
static struct error *read_time(const struct request *request, const char *name, int64_t *out)
{
    const char *text = request_text(request, name);
    if (!text)
        return NULL;
    char *end;
    long double time = strtold(text, &end) * 1000;
    if (*end || !isfinite(time))
        return error_new(ERROR_USAGE, "%s takes microseconds, such as 1250.5, not '%s'", name,
                         text);
    *out = llroundl(fmaxl(fminl(time, TIMELINE_LIMIT), -TIMELINE_LIMIT));
    return NULL;
}

static struct error *read_area(const struct request *request, struct time_range *range,
                               struct lane_ids *lanes)
{
    *range = (struct time_range){-TIMELINE_LIMIT, TIMELINE_LIMIT};
    struct error *error = read_time(request, "from_us", &range->from);
    if (error || (error = read_time(request, "to_us", &range->to)))
        return error;
    if (range->from > range->to)
        return error_new(ERROR_USAGE, "from_us lies after to_us; swap them");
    return read_lanes(request, lanes);
}

static struct error *read_position(const struct request *request, struct position *position)
{
    *position = (struct position){-TIMELINE_LIMIT, -1, -1};
    struct error *error = read_time(request, "at_us", &position->time);
    if (error || (error = request_integer(request, "lane", 0, INT32_MAX, &position->lane)))
        return error;
    return request_integer(request, "row", 0, INT32_MAX, &position->row);
}

struct error *answer_layout(struct viewing *viewing, const struct request *request,
                            struct buffer *out)
{
    return timeline_layout(viewing_shown(viewing, request)->timeline, out);
}

struct error *answer_tiles(struct viewing *viewing, const struct request *request,
                           struct buffer *out)
{
    if (!request_text(request, "level") || !request_text(request, "index"))
        return error_new(ERROR_USAGE, "name a tile, such as level=20&index=0");
    int64_t level = 0, index = 0, count = 0;
    SCOPED(lane_ids) struct lane_ids lanes = {0};
    struct error *error;
    if ((error = request_integer(request, "level", 0, TILE_MAX_LEVEL, &level)) ||
        (error = request_integer(request, "index", INT64_MIN, INT64_MAX, &index)) ||
        (error = request_integer(request, "count", 1, MOST_TILES, &count)) ||
        (error = read_lanes(request, &lanes)))
        return error;
    if (!count)
        return timeline_tile(viewing_shown(viewing, request)->timeline, level, index,
                             list_of(&lanes), out);
    for (int64_t i = 0; i < count && !error; i++) {
        buffer_text(out, i ? "," : "[");
        error = timeline_tile(viewing_shown(viewing, request)->timeline, level, index + i,
                              list_of(&lanes), out);
    }
    buffer_text(out, "]");
    return error;
}

struct error *answer_event(struct viewing *viewing, const struct request *request,
                           struct buffer *out)
{
    if (!request_text(request, "lane") || !request_text(request, "row") ||
        !request_text(request, "at_us"))
        return error_new(ERROR_USAGE, "name an event, such as lane=1&row=0&at_us=1250.5");
    struct position at;
    int64_t within = 0;
    struct error *error = read_position(request, &at);
    if (error || (error = read_time(request, "within_us", &within)))
        return error;
    return timeline_event(viewing_shown(viewing, request)->timeline, at, within, out);
}

struct error *answer_arrows(struct viewing *viewing, const struct request *request,
                            struct buffer *out)
{
    struct time_range range;
    SCOPED(lane_ids) struct lane_ids lanes = {0};
    struct error *error = read_area(request, &range, &lanes);
    return error ? error
                 : timeline_arrows(viewing_shown(viewing, request)->timeline, range,
                                   list_of(&lanes), out);
}

struct error *answer_area(struct viewing *viewing, const struct request *request,
                          struct buffer *out)
{
    struct time_range range;
    SCOPED(lane_ids) struct lane_ids lanes = {0};
    SCOPED(table) struct table *table = NULL;
    struct error *error = read_area(request, &range, &lanes);
    if (error || (error = timeline_area(viewing_shown(viewing, request)->timeline, range,
                                        list_of(&lanes), &request->abandoned, &table)))
        return error;
    answer_with_table(request, table, out);
    return NULL;
}

struct error *answer_search(struct viewing *viewing, const struct request *request,
                            struct buffer *out)
{
    struct position from;
    struct error *error = read_position(request, &from);
    return error ? error
                 : timeline_search(viewing_shown(viewing, request)->timeline,
                                   request_text(request, "text") ?: "", from, out);
}
