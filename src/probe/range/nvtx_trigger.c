#include "probe/range/nvtx_trigger.h"

#include <stdio.h>
#include <string.h>

#include "probe/range/range.h"
#include "probe/slots.h"

#define DEFAULT_DOMAIN "NVTX" // as nsys and the nvtx package call it
#define MOST_SEEN 6
#define SEEN_NAME_SIZE (WIRE_RANGE_SEEN_SIZE / MOST_SEEN - 1)

static char wanted_message[WIRE_RANGE_NAME_SIZE];
static const char *wanted_domain;

// The range that is open: a started one by its id, a pushed one by its place on a stack. Each
// thread has a stack for each domain, which only that thread touches.
static _Atomic uint64_t open_id;
static _Atomic pthread_t open_thread;
static uint64_t open_domain, depth;

static _Atomic unsigned seen_count;
static atomic_flag is_noting;

void nvtx_trigger_reset(void)
{
    memcpy(wanted_message, probe_shared->request.settings.range, sizeof(wanted_message) - 1);
    char *at = strrchr(wanted_message, '@');
    if (at)
        *at = '\0';
    wanted_domain = at && at[1] ? at + 1 : DEFAULT_DOMAIN;
    seen_count = 0;
    open_thread = 0;
    open_id = 0;
    atomic_flag_clear(&is_noting);
    memset(probe_shared->range.seen, 0, WIRE_RANGE_SEEN_SIZE);
}

static bool matches(const char *domain, const char *message)
{
    return strcmp(message, wanted_message) == 0 &&
           (strcmp(wanted_domain, "*") == 0 ||
            strcmp(domain ?: DEFAULT_DOMAIN, wanted_domain) == 0);
}

static uint64_t key_of(const char *domain)
{
    return domain ? slots_hash_text(domain, strlen(domain)) : 0;
}

/** For the message that says what came in place of the range. Gives up after the first few. */
static void note_seen(const char *domain, const char *message)
{
    static char names[MOST_SEEN][SEEN_NAME_SIZE];
    static unsigned calls;
    if (seen_count >= MOST_SEEN || atomic_flag_test_and_set(&is_noting))
        return;
    calls = seen_count ? calls + 1 : 0;
    char name[SEEN_NAME_SIZE];
    snprintf(name, sizeof(name), "%s%s%s", message, domain ? "@" : "", domain ?: "");
    unsigned index = 0;
    while (index < seen_count && strcmp(names[index], name) != 0)
        index++;
    if (index == seen_count && index < MOST_SEEN) {
        char *seen = probe_shared->range.seen;
        size_t used = strnlen(seen, WIRE_RANGE_SEEN_SIZE - 1);
        snprintf(seen + used, WIRE_RANGE_SEEN_SIZE - used, "\n%s", name);
        memcpy(names[seen_count++], name, sizeof(name));
    }
    if (calls > MOST_SEEN * 100)
        seen_count = MOST_SEEN;
    atomic_flag_clear(&is_noting);
}

static bool is_on_open_stack(const char *domain)
{
    return open_thread == pthread_self() && key_of(domain) == open_domain;
}

void nvtx_trigger_opens(enum wire_nvtx_type type, const char *domain, const char *message,
                        uint64_t range)
{
    if (type == WIRE_NVTX_PUSH && is_on_open_stack(domain)) {
        depth++;
    } else if (!message || !range_is_armed()) {
        return;
    } else if (!matches(domain, message)) {
        note_seen(domain, message);
    } else if (range_enter()) {
        depth = 1;
        open_domain = key_of(domain);
        open_id = type == WIRE_NVTX_START ? range : 0;
        open_thread = type == WIRE_NVTX_PUSH ? pthread_self() : 0;
    }
}

void nvtx_trigger_closes(enum wire_nvtx_type type, const char *domain, uint64_t range)
{
    if (type == WIRE_NVTX_POP ? is_on_open_stack(domain) && !--depth : range && range == open_id) {
        open_id = open_thread = 0;
        range_leave();
    }
}
