// PLACEHOLDER
#include "record/feed.h"

static void *create(struct feed *feed)
{
    return feed;
}

static bool decode(void *state, const struct wire_record *record, struct record_origin origin)
{
    (void)state, (void)record, (void)origin;
    return false;
}

static void destroy(void *state)
{
    (void)state;
}

const struct decoder osrt_decoder = {.create = create, .decode = decode, .destroy = destroy};
