#include "console/store/blobs.h"

#include "console/store/blobs_driver.h"
#include "console/store/tally.h"

#define LONGEST_KEY 700 // S3 allows 1,024, with the prefix

struct tally blobs_tally;

struct error *blobs_open(const char *location, struct blobs **out)
{
    return (strstr(location, "://") ? &s3_driver : &folder_driver)->open(location, out);
}

void blobs_close(struct blobs *blobs)
{
    if (blobs)
        blobs->driver->close(blobs);
}

bool blobs_is_key(const char *key)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    for (const char *name = key;; name++) {
        size_t length = strspn(name, allowed);
        if (length > NAME_MAX || length == strspn(name, "."))
            return false;
        name += length;
        if (*name != '/')
            return !*name && name - key <= LONGEST_KEY;
    }
}

static struct error *check_key(const char *key)
{
    if (blobs_is_key(key))
        return NULL;
    return error_new(ERROR_USAGE, "nothing can be stored under that name; use a short one of "
                                  "letters, digits, '.', '_' and '-'");
}

struct error *blobs_put(struct blobs *blobs, const char *key, const void *data, size_t size)
{
    if (size > PART_SIZE)
        return error_new(ERROR_USAGE, "a part is over %d MiB; split it", PART_SIZE >> 20);
    int64_t start = clock_now();
    return check_key(key)
               ?: tally_count(&blobs_tally, start, blobs->driver->put(blobs, key, data, size));
}

struct error *blobs_get(struct blobs *blobs, const char *key, struct buffer *out)
{
    int64_t start = clock_now();
    return check_key(key) ?: tally_count(&blobs_tally, start, blobs->driver->get(blobs, key, out));
}

struct error *blobs_delete(struct blobs *blobs, const char *folder)
{
    int64_t start = clock_now();
    return check_key(folder)
               ?: tally_count(&blobs_tally, start, blobs->driver->remove(blobs, folder));
}

struct error *blobs_list(struct blobs *blobs, const char *folder, json_t *names)
{
    int64_t start = clock_now();
    return check_key(folder)
               ?: tally_count(&blobs_tally, start, blobs->driver->list(blobs, folder, names));
}
