#include "probe/heap/thinning.h"

#include "wire/heap.h"

#define CALLER_BITS 14
#define MOST_ALLOWANCE_BITS 12
#define LEAST_ALLOWANCE_BITS 2
#define RENEWAL_INTERVAL 1000000000
#define REVIEW_INTERVAL 100000000
#define MOST_PER_REVIEW 4000 // recorded allocations
#define RESERVE 60000        // so many more may come in a burst

static _Atomic uint32_t counts[1 << CALLER_BITS]; // which may miss some of several threads'
static _Atomic unsigned allowance_bits;
static _Atomic bool has_sampled;

static struct {
    int64_t renewed_at, reviewed_at, reserve;
    uint64_t recorded;
} review;

static unsigned bit_count(uint64_t number)
{
    return number ? 64 - __builtin_clzll(number) : 0;
}

static uint64_t mix(uint64_t number)
{
    number *= UINT64_C(0x9e3779b97f4a7c15);
    return (number ^ number >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

bool thinning_picks(struct native_origin origin, size_t size, uintptr_t *random, unsigned *shift)
{
    // The stack's depth tells apart most callers of a wrapper such as operator new.
    unsigned size_bits = bit_count(size);
    _Atomic uint32_t *count =
        &counts[mix(origin.pc ^ origin.sp << 20 ^ (uint64_t)size_bits << 57) >> (64 - CALLER_BITS)];
    uint32_t earlier = atomic_load_explicit(count, memory_order_relaxed);
    atomic_store_explicit(count, earlier + 1, memory_order_relaxed);

    int wanted = bit_count(earlier >> atomic_load_explicit(&allowance_bits, memory_order_relaxed));
    int most = __builtin_ctz(WIRE_HEAP_MOST_SAMPLED_BYTES) - (int)size_bits;
    most = most < WIRE_HEAP_MOST_SHIFT ? most : WIRE_HEAP_MOST_SHIFT;
    *shift = most <= 0 ? 0 : wanted < most ? wanted : most;
    if (!*shift)
        return true;
    if (!atomic_load_explicit(&has_sampled, memory_order_relaxed))
        has_sampled = true;
    *random = (*random ?: origin.sp ^ wire_now()) + 1;
    return !(mix(*random) >> (64 - *shift));
}

static void renew(int64_t now)
{
    review.renewed_at = now;
    for (size_t i = 0; i < sizeof(counts) / sizeof(*counts); i++)
        atomic_store_explicit(&counts[i], 0, memory_order_relaxed);
}

void thinning_begin(uint64_t recorded_so_far)
{
    review = (__typeof__(review)){
        .reviewed_at = wire_now(), .reserve = RESERVE, .recorded = recorded_so_far};
    renew(review.reviewed_at);
    allowance_bits = MOST_ALLOWANCE_BITS;
    has_sampled = false;
}

void thinning_tend(uint64_t recorded_so_far, bool is_crowded)
{
    int64_t now = wire_now();
    if (now - review.renewed_at >= RENEWAL_INTERVAL)
        renew(now);
    if (now - review.reviewed_at < REVIEW_INTERVAL)
        return;
    int64_t earned =
        MOST_PER_REVIEW * ((now - review.reviewed_at) / 1000) / (REVIEW_INTERVAL / 1000);
    int64_t spent = (int64_t)(recorded_so_far - review.recorded);
    int64_t reserve = review.reserve + earned - spent;
    review.reserve = reserve < -RESERVE ? -RESERVE : reserve > RESERVE ? RESERVE : reserve;
    review.reviewed_at = now;
    review.recorded = recorded_so_far;
    if (is_crowded || (reserve < 0 && spent > earned))
        allowance_bits -= allowance_bits > LEAST_ALLOWANCE_BITS;
    else if (review.reserve == RESERVE)
        allowance_bits += allowance_bits < MOST_ALLOWANCE_BITS;
}

bool thinning_has_sampled(void)
{
    return has_sampled;
}
