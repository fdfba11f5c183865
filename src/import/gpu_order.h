// Notices kernels that overlap, and GPU work stamped before its launch. Those two may come in
// either order, and are compared if fewer than GPU_ORDER_SLOTS correlation ids lie between them.
#pragma once

#include "import/repairs.h"
#include "trace/kinds.h"
#include "trace/times.h"

#define GPU_ORDER_SLOTS (1 << 17)
#define GPU_ORDER_PAGE (1 << 10)

struct gpu_order_slot {
    int64_t start, offset;
    uint32_t tag; // the rest of the link, and whether this is its launch
    uint32_t process;
};

/** A zeroed one is empty. Its pages are made as they are needed. */
struct gpu_order {
    struct gpu_order_slot *pages[GPU_ORDER_SLOTS / GPU_ORDER_PAGE];
    bool failed; // memory ran out
};

static inline void gpu_order_free(struct gpu_order *order)
{
    for (size_t i = 0; i < COUNT_OF(order->pages); i++)
        free(order->pages[i]);
}

/** `event` is an API call or GPU work. */
static inline void gpu_order_check(struct gpu_order *order, const struct event *event,
                                   uint32_t process, int64_t offset, struct repairs *repairs)
{
    if (!event->link)
        return;
    bool is_launch = event_is(event, API_KINDS);
    struct gpu_order_slot **page = &order->pages[event->link % GPU_ORDER_SLOTS / GPU_ORDER_PAGE];
    if (!*page && !(*page = calloc(GPU_ORDER_PAGE, sizeof(**page)))) {
        order->failed = true;
        return;
    }
    struct gpu_order_slot *slot = &(*page)[event->link % GPU_ORDER_PAGE];
    uint32_t tag = (uint32_t)(event->link / GPU_ORDER_SLOTS + 1) << 1 | is_launch;
    bool is_counterpart = slot->tag == (tag ^ 1) && slot->process == process;
    if (is_counterpart && (is_launch ? slot->start < event->start : event->start < slot->start))
        repairs_add(repairs, REPAIR_CLOCK_SKEW, is_launch ? slot->offset : offset);
    // A graph's launch has many kernels, and a runtime call may have a driver call within it.
    bool is_repeat = slot->tag == tag && slot->process == process && slot->start <= event->start;
    if (!is_repeat && (is_launch || !is_counterpart))
        *slot = (struct gpu_order_slot){event->start, offset, tag, process};
}

/** The kernel that a stream had last. A zeroed one overlaps nothing. */
struct last_kernel {
    int64_t start, end;
};

static inline void overlap_check(struct last_kernel *last, const struct event *event,
                                 int64_t offset, struct repairs *repairs)
{
    if (event->kind != EVENT_KERNEL)
        return;
    if (MAX(event->start, last->start) < MIN(event_end(event), last->end))
        repairs_add(repairs, REPAIR_OVERLAP, offset);
    *last = (struct last_kernel){event->start, event_end(event)};
}
