#include "trace/derived.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <xxhash.h>

#include "base/lock.h"
#include "trace/sink.h"
#include "trace/storage.h"

_Static_assert(DERIVED_MAX_SIZE == MAX_COLUMN_SIZE, "a blob is one column");

struct blob {
    struct chunk_header header;
    uint64_t offset; // in the first file, once it is there
    uint8_t *chunk;  // until then
};

/** A blob of one node's file alone. */
struct node_blob {
    struct chunk_place place;
    struct buffer contents;
    bool is_read;
};

struct derived_store {
    pthread_mutex_t lock;
    uint64_t fingerprint; // of the trace
    VECTOR(struct blob) blobs;
    struct map by_key; // -> index in blobs
    VECTOR(struct node_blob) node_blobs;
    struct map node_blobs_by_key; // that and the file's number
};

static struct chunk_header header_for(const struct derived_store *store, struct derived_key key)
{
    return (struct chunk_header){.type = CHUNK_DERIVED,
                                 .track = key.version,
                                 .kinds = XXH3_64bits(key.name, strlen(key.name)),
                                 .start = (int64_t)key.index,
                                 .end = (int64_t)store->fingerprint};
}

static uint64_t hash_of_key(const struct chunk_header *header)
{
    uint64_t key[] = {header->track, header->kinds, header->start};
    return XXH3_64bits(key, sizeof(key));
}

static struct blob *find(const struct derived_store *store, const struct chunk_header *header)
{
    const uint64_t *at = map_find(&store->by_key, hash_of_key(header));
    return at ? &store->blobs.items[*at] : NULL;
}

static bool add(struct derived_store *store, struct blob blob)
{
    struct blob *earlier = find(store, &blob.header);
    if (earlier) {
        free(earlier->chunk);
        *earlier = blob;
        return true;
    }
    return vector_reserve(&store->blobs, store->blobs.count + 1) &&
           map_put(&store->by_key, hash_of_key(&blob.header), store->blobs.count) &&
           vector_push(&store->blobs, blob);
}

static struct error *list_node_blobs(struct trace_storage *storage, struct derived_store *store)
{
    VECTOR_EACH (place, &storage->derived_chunks) {
        const uint64_t *own = &storage->files.items[place->file].fingerprint;
        if ((uint64_t)place->header.end == XXH3_64bits_withSeed(own, sizeof(*own), 0) &&
            (!map_put(&store->node_blobs_by_key, hash_of_key(&place->header) + place->file,
                      store->node_blobs.count) ||
             !vector_push(&store->node_blobs, (struct node_blob){.place = *place})))
            return error_no_memory();
    }
    vector_free(&storage->derived_chunks);
    return NULL;
}

struct error *derived_open(struct trace *trace)
{
    struct trace_storage *storage = trace->storage;
    struct derived_store *store = trace->blobs = calloc(1, sizeof(*store));
    if (!store)
        return error_no_memory();
    pthread_mutex_init(&store->lock, NULL);
    if (trace->cut)
        return NULL;
    if (storage->is_of_nodes)
        return list_node_blobs(storage, store);
    VECTOR_EACH (file, &storage->files)
        store->fingerprint =
            XXH3_64bits_withSeed(&file->fingerprint, sizeof(file->fingerprint), store->fingerprint);
    VECTOR_EACH (place, &storage->derived_chunks)
        if ((uint64_t)place->header.end == store->fingerprint &&
            !add(store, (struct blob){place->header, place->offset, NULL}))
            return error_no_memory();
    vector_free(&storage->derived_chunks);
    return NULL;
}

void derived_close(struct derived_store *store)
{
    if (!store)
        return;
    VECTOR_EACH (blob, &store->blobs)
        free(blob->chunk);
    vector_free(&store->blobs);
    map_free(&store->by_key);
    VECTOR_EACH (blob, &store->node_blobs)
        buffer_free(&blob->contents);
    vector_free(&store->node_blobs);
    map_free(&store->node_blobs_by_key);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

struct error *derived_put(const struct trace *trace, struct derived_key key, const void *data,
                          size_t size)
{
    if (size > DERIVED_MAX_SIZE)
        return error_new(ERROR_UNSUPPORTED, "%s takes %zu bytes, and at most %d can be kept",
                         key.name, size, DERIVED_MAX_SIZE);
    struct derived_store *store = trace->blobs;
    struct chunk_builder builder = {0};
    chunk_begin(&builder, header_for(store, key));
    chunk_add_column(&builder, COLUMN_BLOB_NAME, key.name, strlen(key.name));
    if (size)
        chunk_add_column(&builder, COLUMN_BLOB, data, size);
    // Copied, as the builder has room for the blob uncompressed.
    uint8_t *chunk = chunk_seal(&builder) ? malloc(builder.bytes.size) : NULL;
    if (chunk)
        memcpy(chunk, builder.bytes.data, builder.bytes.size);
    chunk_builder_free(&builder);

    pthread_mutex_lock(&store->lock);
    bool added = chunk && add(store, (struct blob){builder.header, 0, chunk});
    pthread_mutex_unlock(&store->lock);
    if (added)
        return NULL;
    free(chunk);
    return error_no_memory();
}

bool derived_has(const struct trace *trace, struct derived_key key)
{
    struct derived_store *store = trace->blobs;
    struct chunk_header header = header_for(store, key);
    HOLD(&store->lock);
    return find(store, &header);
}

static struct error *read_saved(const struct trace *trace, uint32_t file, const struct blob *blob,
                                struct chunk_reader *chunk)
{
    const char *path = trace->storage->files.items[file].path;
    SCOPED(fd) int fd = -1;
    return trace_file_open(path, &fd)
               ?: read_indexed_chunk(chunk, fd, path, blob->offset, &blob->header);
}

struct error *derived_get(const struct trace *trace, struct derived_key key, struct buffer *out,
                          bool *found)
{
    struct derived_store *store = trace->blobs;
    SCOPED(chunk_reader)
    struct chunk_reader chunk = {.header = header_for(store, key), .path = key.name};
    struct blob blob = {0};
    pthread_mutex_lock(&store->lock);
    const struct blob *known = find(store, &chunk.header);
    if (known)
        blob = *known;
    if (blob.chunk)
        buffer_append(&chunk.bytes, blob.chunk, chunk_total_size(&blob.header));
    pthread_mutex_unlock(&store->lock);

    *found = false;
    out->size = 0;
    if (!known || chunk.bytes.failed)
        return known ? error_no_memory() : NULL;
    chunk.header = blob.header;
    SCOPED(error) struct error *error = blob.offset ? read_saved(trace, 0, &blob, &chunk) : NULL;
    if (error || (error = chunk_column(&chunk, COLUMN_BLOB, out)))
        return error->code == ERROR_FORMAT ? NULL : TAKE(error);
    *found = true;
    return NULL;
}

bool derived_of_file(const struct trace *trace, uint32_t file, struct derived_key key,
                     struct scanner *out)
{
    struct derived_store *store = trace->blobs;
    struct chunk_header header = header_for(store, key);
    const uint64_t *at = map_find(&store->node_blobs_by_key, hash_of_key(&header) + file);
    struct node_blob *blob = at ? &store->node_blobs.items[*at] : NULL;
    if (!blob || blob->place.file != file)
        return false;
    HOLD(&store->lock);
    if (!blob->is_read) {
        SCOPED(chunk_reader) struct chunk_reader chunk = {0};
        struct blob saved = {blob->place.header, blob->place.offset, NULL};
        SCOPED(error)
        struct error *error = read_saved(trace, file, &saved, &chunk)
                                  ?: chunk_column(&chunk, COLUMN_BLOB, &blob->contents);
        blob->is_read = !error;
    }
    *out = (struct scanner){blob->contents.data, blob->contents.size, false};
    return blob->is_read;
}

/** Leaves the sink after the last end chunk of the file, which it locks against other savers. */
static struct error *reopen(const struct trace_file *file, struct sink *sink)
{
    SCOPED(fd) int fd = open(file->path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0)
        return error_os(errno, "cannot add to '%s'", file->path);
    struct error *error = sink_reopen(sink, take_fd(&fd), file->path);
    if (!error && (!sink->index.complete || index_fingerprint(&sink->index) != file->fingerprint))
        return error_new(ERROR_FAILED, "'%s' has changed since it was opened", file->path);
    return error ?: sink_trim(sink);
}

static struct error *append_waiting(struct derived_store *store, struct sink *sink)
{
    uint64_t offset = sink->size;
    struct error *error = NULL;
    VECTOR_EACH (blob, &store->blobs)
        if (blob->chunk && !error)
            error = sink_write_sealed(sink, &blob->header, blob->chunk);
    if (error || (error = sink_write_end(sink))) {
        sink->size = offset;
        error_free(sink_trim(sink));
        return error;
    }
    VECTOR_EACH (blob, &store->blobs) {
        if (!blob->chunk)
            continue;
        free(TAKE(blob->chunk));
        blob->offset = offset;
        offset += chunk_total_size(&blob->header);
    }
    return NULL;
}

static bool has_work(const struct trace *trace)
{
    VECTOR_EACH (file, &trace->storage->files)
        if (!file->complete)
            return false;
    VECTOR_EACH (blob, &trace->blobs->blobs)
        if (blob->chunk)
            return !trace->cut && trace->storage->files.count;
    return false;
}

struct error *derived_save(const struct trace *trace)
{
    struct derived_store *store = trace->blobs;
    struct sink sink = {.fd = -1};
    struct error *error = NULL;
    pthread_mutex_lock(&store->lock);
    if (has_work(trace) && !(error = reopen(trace->storage->files.items, &sink)))
        error = append_waiting(store, &sink);
    pthread_mutex_unlock(&store->lock);
    sink_free(&sink);
    return error;
}
