#include "probe/nvtx/callbacks.h"

#include "probe/nvtx/events.h"
#include "probe/nvtx/handles.h"

#define UNHEARD_RANGE INT64_MAX

struct narrowed {
    char text[512];
};

static _Atomic uint64_t last_range;

/** As UTF-8, cut to fit. The job's locale has no say in it. */
static const char *narrow(const wchar_t *wide, struct narrowed *out)
{
    char *next = out->text;
    for (const wchar_t *at = wide; at && *at && next + 4 < out->text + sizeof(out->text); at++) {
        uint32_t code = *at;
        int more = (code > 0x7f) + (code > 0x7ff) + (code > 0xffff);
        *next++ = more ? 0xff80 >> more | code >> 6 * more : code;
        while (more--)
            *next++ = 0x80 | (code >> 6 * more & 0x3f);
    }
    *next = '\0';
    return wide ? out->text : NULL;
}

static const char *message_of(const struct nvtx_attributes *attributes, struct narrowed *scratch)
{
    if (!attributes || attributes->size < sizeof(*attributes))
        return NULL;
    switch (attributes->message_type) {
    case NVTX_ASCII:
        return attributes->message;
    case NVTX_WIDE:
        return narrow(attributes->message, scratch);
    default:
        return attributes->message_type == NVTX_REGISTERED ? handle_text(attributes->message)
                                                           : NULL;
    }
}

/** Returns what NVTX's function does: the id of a range that starts, else what no tool would. */
static int64_t begin(enum wire_nvtx_type type, const void *domain, const char *message)
{
    uint64_t range = type == WIRE_NVTX_START ? ++last_range : 0;
    nvtx_write(type, handle_text(domain), message, range);
    return range ? (int64_t)range : NVTX_UNTRACKED;
}

/** What `begin` would return, if nobody listens. An id is never 0, which some take for failure. */
static int64_t unheard(enum wire_nvtx_type type)
{
    return type == WIRE_NVTX_START ? UNHEARD_RANGE : NVTX_UNTRACKED;
}

// A mark, a start and a push each come in four forms.
#define FOUR_FORMS(name, type)                                                                     \
    static int64_t name##_ascii(const char *message)                                               \
    {                                                                                              \
        return nvtx_listening() ? begin(type, NULL, message) : unheard(type);                      \
    }                                                                                              \
    static int64_t name##_wide(const wchar_t *message)                                             \
    {                                                                                              \
        struct narrowed scratch;                                                                   \
        return nvtx_listening() ? begin(type, NULL, narrow(message, &scratch)) : unheard(type);    \
    }                                                                                              \
    static int64_t name##_in(const void *domain, const struct nvtx_attributes *attributes)         \
    {                                                                                              \
        struct narrowed scratch;                                                                   \
        return nvtx_listening() ? begin(type, domain, message_of(attributes, &scratch))            \
                                : unheard(type);                                                   \
    }                                                                                              \
    static int64_t name##_described(const struct nvtx_attributes *attributes)                      \
    {                                                                                              \
        return name##_in(NULL, attributes);                                                        \
    }

FOUR_FORMS(mark, WIRE_NVTX_MARK)
FOUR_FORMS(start, WIRE_NVTX_START)
FOUR_FORMS(push, WIRE_NVTX_PUSH)

static void end(uint64_t range)
{
    nvtx_write(WIRE_NVTX_END, NULL, NULL, range);
}

static void end_in(const void *domain, uint64_t range)
{
    (void)domain;
    end(range);
}

static int pop_in(const void *domain)
{
    nvtx_write(WIRE_NVTX_POP, handle_text(domain), NULL, 0);
    return NVTX_UNTRACKED;
}

static int pop(void)
{
    return pop_in(NULL);
}

static const void *create_wide(const wchar_t *name)
{
    struct narrowed scratch;
    return handle_of_text(narrow(name, &scratch));
}

static const void *register_ascii(const void *domain, const char *text)
{
    (void)domain;
    return handle_of_text(text);
}

static const void *register_wide(const void *domain, const wchar_t *text)
{
    (void)domain;
    return create_wide(text);
}

const struct nvtx_callback nvtx_callbacks[NVTX_CALLBACK_COUNT] = {
    {"nvtxRangeEnd", NVTX_CORE, NVTX_END, end},
    {"nvtxRangePop", NVTX_CORE, NVTX_POP, pop},
    {"nvtxDomainRangeEnd", NVTX_DOMAINS, NVTX_DOMAIN_END, end_in},
    {"nvtxDomainRangePop", NVTX_DOMAINS, NVTX_DOMAIN_POP, pop_in},
    {"nvtxDomainRegisterStringA", NVTX_DOMAINS, NVTX_REGISTER_A, register_ascii},
    {"nvtxDomainRegisterStringW", NVTX_DOMAINS, NVTX_REGISTER_W, register_wide},
    {"nvtxDomainCreateA", NVTX_DOMAINS, NVTX_CREATE_A, handle_of_text},
    {"nvtxDomainCreateW", NVTX_DOMAINS, NVTX_CREATE_W, create_wide},
    // After the ends, so that no range is seen to begin that is not seen to end.
    {"nvtxMarkEx", NVTX_CORE, NVTX_MARK_EX, mark_described},
    {"nvtxMarkA", NVTX_CORE, NVTX_MARK_A, mark_ascii},
    {"nvtxMarkW", NVTX_CORE, NVTX_MARK_W, mark_wide},
    {"nvtxRangeStartEx", NVTX_CORE, NVTX_START_EX, start_described},
    {"nvtxRangeStartA", NVTX_CORE, NVTX_START_A, start_ascii},
    {"nvtxRangeStartW", NVTX_CORE, NVTX_START_W, start_wide},
    {"nvtxRangePushEx", NVTX_CORE, NVTX_PUSH_EX, push_described},
    {"nvtxRangePushA", NVTX_CORE, NVTX_PUSH_A, push_ascii},
    {"nvtxRangePushW", NVTX_CORE, NVTX_PUSH_W, push_wide},
    {"nvtxDomainMarkEx", NVTX_DOMAINS, NVTX_DOMAIN_MARK, mark_in},
    {"nvtxDomainRangeStartEx", NVTX_DOMAINS, NVTX_DOMAIN_START, start_in},
    {"nvtxDomainRangePushEx", NVTX_DOMAINS, NVTX_DOMAIN_PUSH, push_in},
};

void **nvtx_slot(const struct nvtx_callbacks *table, enum nvtx_module module, unsigned slot)
{
    void ***slots;
    unsigned count;
    return table->get_slots(module, &slots, &count) && slot < count ? slots[slot] : NULL;
}
