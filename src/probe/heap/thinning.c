#include "probe/heap/thinning.h"

#include "probe/native/entries.h"
#include "wire/heap.h"

#define CALLER_BITS 14
#define MOST_ALLOWANCE_BITS 12
#define MOST_PRESSURE 12
#define CROWDED_PRESSURE 8
#define EASY_PRESSURE 3  // up to which only the allowance falls
#define EASY_FULLNESS 20 // percent of the room for stacks
#define FULLNESS_PER_BIT 6
#define LEAST_GRAIN_BITS 9
#define RENEWAL_INTERVAL 1000000000
#define REVIEW_INTERVAL 100000000
#define MOST_PER_REVIEW 2000 // recorded allocations
#define RESERVE 40000        // so many more may come in a burst

static _Atomic uint32_t counts[1 << CALLER_BITS]; // which may miss some of several threads'
static _Atomic unsigned allowance_bits;
static _Atomic int grain_bits; // of the size below which every caller is sampled
static _Atomic bool has_sampled;

static struct {
    int64_t renewed_at, reviewed_at, reserve;
    uint64_t recorded;
    int pressure;
    _Atomic bool is_under_way;
} review;

static unsigned bit_count(uint64_t number)
{
    return number ? 64 - __builtin_clzll(number) : 0;
}

static int larger(int a, int b)
{
    return a > b ? a : b;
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
    int least = atomic_load_explicit(&grain_bits, memory_order_relaxed) - (int)size_bits;
    wanted = larger(wanted, least);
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
    grain_bits = 0;
    has_sampled = false;
}

static void review_pace(int64_t now, uint64_t recorded_so_far)
{
    int64_t earned =
        MOST_PER_REVIEW * ((now - review.reviewed_at) / 1000) / (REVIEW_INTERVAL / 1000);
    int64_t spent = (int64_t)(recorded_so_far - review.recorded);
    int64_t reserve = review.reserve + earned - spent;
    review.reserve = reserve < -RESERVE ? -RESERVE : reserve > RESERVE ? RESERVE : reserve;
    review.reviewed_at = now;
    review.recorded = recorded_so_far;
    if (reserve < 0 && spent > earned)
        review.pressure += review.pressure < MOST_PRESSURE;
    else if (review.reserve == RESERVE)
        review.pressure -= review.pressure > 0;
}

void thinning_tend(uint64_t recorded_so_far, bool is_crowded)
{
    if (atomic_exchange(&review.is_under_way, true))
        return;
    int64_t now = wire_now();
    if (now - review.renewed_at >= RENEWAL_INTERVAL)
        renew(now);
    if (now - review.reviewed_at >= REVIEW_INTERVAL)
        review_pace(now, recorded_so_far);
    int pressure = larger(review.pressure, is_crowded ? CROWDED_PRESSURE : 0);
    allowance_bits = MOST_ALLOWANCE_BITS - pressure / 2;
    // Importing torch alone has more stacks than there is room for, nearly all of small blocks.
    int steps = larger(pressure - EASY_PRESSURE,
                       ((int)entries_fullness() - EASY_FULLNESS) / FULLNESS_PER_BIT);
    grain_bits = steps > 0 ? LEAST_GRAIN_BITS + steps : 0;
    review.is_under_way = false;
}

bool thinning_has_sampled(void)
{
    return has_sampled;
}
