#include "server/stored.h"

#include <xxhash.h>

#include "base/embed.h"
#include "base/json.h"
#include "trace/derived.h"

#define MOST_BYTES (8 << 20)

EMBED_FILE(analysis_digest, DIGEST_PATH);

uint64_t stored_build(void)
{
    return XXH3_64bits(analysis_digest, strlen(analysis_digest));
}

static struct derived_key blob_key(const struct trace *trace, const char *key)
{
    uint64_t build =
        XXH3_64bits_withSeed(&trace->stated_peak, sizeof(trace->stated_peak), stored_build());
    return (struct derived_key){"answer", 1, XXH3_64bits_withSeed(key, strlen(key), build)};
}

struct error *stored_put(const struct trace *trace, const char *key, const struct buffer *json)
{
    if (json->failed)
        return error_no_memory();
    return json->size > MOST_BYTES
               ? NULL
               : derived_put(trace, blob_key(trace, key), json->data, json->size);
}

bool stored_has(const struct trace *trace, const char *key)
{
    return derived_has(trace, blob_key(trace, key));
}

static bool is_table(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_object(json_array_get(value, i)))
            return false;
    return json_is_array(value);
}

static bool is_summary(const struct trace *trace, const json_t *value)
{
    static const char *const tables[] = {"repairs",      "sources",  "processes",
                                         "devices",      "idle",     "cpu",
                                         "across_ranks", "findings", "highlights"};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (!is_table(json_object_get(value, tables[i])))
            return false;
    return (uint64_t)json_whole(value, "events") == trace->events;
}

bool stored_get(const struct trace *trace, const char *key, struct buffer *out)
{
    SCOPED(buffer) struct buffer blob = {0};
    bool found = false;
    error_free(derived_get(trace, blob_key(trace, key), &blob, &found));
    if (!found || blob.size > MOST_BYTES)
        return false;
    json_auto_t *value = json_loadb((const char *)blob.data, blob.size, 0, NULL);
    if (strcmp(key, "summary") == 0 ? !is_summary(trace, value) : !is_table(value))
        return false;
    buffer_append(out, blob.data, blob.size);
    return true;
}
