#include "console/access/rates.h"

#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/map.h"

#define MOST_REMEMBERED 200000

/** Each event is paid off in `cost`; a client may owe up to `credit`. */
struct limit {
    int64_t cost, credit;
    struct map paid_off_at;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct limit requests = {.credit = 20 * SECOND};
static struct limit failures = {.cost = SECOND / 2, .credit = 50 * SECOND};
static struct map valid_hashes;

static uint64_t key_of(const char *text)
{
    return XXH3_64bits(text, strlen(text));
}

static uint64_t *remember(struct map *map, const char *text)
{
    if (map->count >= MOST_REMEMBERED)
        map_free(map);
    return map_slot(map, key_of(text));
}

static bool has_credit(const struct limit *limit, const char *client)
{
    const uint64_t *paid_off_at = map_find(&limit->paid_off_at, key_of(client));
    return !paid_off_at || (int64_t)*paid_off_at + limit->cost <= clock_now() + limit->credit;
}

static void charge(struct limit *limit, const char *client)
{
    uint64_t *paid_off_at = remember(&limit->paid_off_at, client), now = clock_now();
    if (paid_off_at)
        *paid_off_at = MAX(*paid_off_at, now) + limit->cost;
}

void rates_set(size_t requests_per_second)
{
    requests.cost = SECOND / requests_per_second;
}

bool rates_allow_request(const char *token_id)
{
    HOLD(&mutex);
    if (!has_credit(&requests, token_id))
        return false;
    charge(&requests, token_id);
    return true;
}

bool rates_allow_attempt(const char *hash, const char *address)
{
    HOLD(&mutex);
    return map_find(&valid_hashes, key_of(hash)) || has_credit(&failures, address);
}

void rates_note_attempt(const char *hash, const char *address, bool was_valid)
{
    HOLD(&mutex);
    if (was_valid) {
        remember(&valid_hashes, hash);
    } else {
        map_remove(&valid_hashes, key_of(hash));
        charge(&failures, address);
    }
}
