#include "trace/store/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/errand.h"
#include "trace/store/compact.h"
#include "trace/store/holdings.h"

#define MOST_SEGMENT_BYTES (UINT64_C(32) << 20)
#define MOST_WAITING_BYTES (UINT64_C(16) << 20)
#define FEWEST_SEGMENTS 8
#define TIME_TO_CLOSE (20 * SECOND)

struct piece {
    STAILQ_ENTRY(piece) next;
    struct trace_anchor start; // of its segment
    struct buffer bytes;
    size_t written;
    bool is_last;
};

struct open_file {
    int64_t start; // by clock_now(), which never repeats
    int64_t name;  // its start in milliseconds since 1970, or the next that is free
    int fd;
    bool is_named; // readers can see it
};

struct disk {
    struct store_folder folder;
    struct store_limits limits;
    struct errand *writer, *keeper;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    STAILQ_HEAD(, piece) pieces;
    uint64_t waiting_bytes;
    VECTOR(struct open_file) files; // only the writer changes it
    struct error *failure;
    bool should_write, should_tidy, is_tidying, should_stop;
    bool has_unfinished; // a segment may be waiting for compact_segment
    int64_t oldest;      // in milliseconds
    uint64_t bytes;
    _Atomic int64_t deleted; // the start of the latest open segment that somebody deleted
};

static void unlock_and_tell(struct disk *disk)
{
    pthread_cond_broadcast(&disk->changed);
    pthread_mutex_unlock(&disk->lock);
}

static struct error *write_failure(const struct disk *disk)
{
    if (errno == ENOSPC || errno == EDQUOT)
        return error_new(ERROR_OS,
                         "the disk of the store '%s' is full; make room, or lower --max-size",
                         disk->folder.path);
    return error_os(errno, "cannot write to the store '%s'", disk->folder.path);
}

/** Makes it if need be. NULL with errno set on failure. */
static struct open_file *file_of(struct disk *disk, struct trace_anchor start)
{
    VECTOR_EACH (file, &disk->files)
        if (file->start == start.time)
            return file;
    struct open_file file = {.start = start.time, .name = start.wall_time / MILLISECOND};
    while (faccessat(disk->folder.segments, segment_name(file.name, SEGMENT_SUFFIX).text, F_OK,
                     0) == 0)
        file.name++;
    if ((file.fd = folder_create(&disk->folder, segment_name(file.name, SUFFIX_WHILE_MADE))) < 0)
        return NULL;
    pthread_mutex_lock(&disk->lock);
    bool is_kept = vector_push(&disk->files, file);
    pthread_mutex_unlock(&disk->lock);
    if (is_kept)
        return vector_last(&disk->files);
    close(file.fd);
    errno = ENOMEM;
    return NULL;
}

/** After a failure it can be called again, and goes on where it stopped. */
static struct error *write_piece(struct disk *disk, struct piece *piece)
{
    struct open_file *file = file_of(disk, piece->start);
    if (!file)
        return write_failure(disk);
    while (piece->written < piece->bytes.size) {
        ssize_t count =
            write(file->fd, piece->bytes.data + piece->written, piece->bytes.size - piece->written);
        if (count < 0)
            return write_failure(disk);
        piece->written += count;
    }
    if (!file->is_named &&
        renameat(disk->folder.segments, segment_name(file->name, SUFFIX_WHILE_MADE).text,
                 disk->folder.segments, segment_name(file->name, SEGMENT_SUFFIX).text) != 0)
        return write_failure(disk);
    struct stat status;
    if (fstat(file->fd, &status) == 0 && !status.st_nlink)
        disk->deleted = MAX(disk->deleted, file->start);
    if (piece->is_last)
        close(file->fd);
    pthread_mutex_lock(&disk->lock);
    file->is_named = true;
    if (piece->is_last) {
        *file = disk->files.items[--disk->files.count];
        disk->has_unfinished = disk->should_tidy = true;
    }
    pthread_mutex_unlock(&disk->lock);
    return NULL;
}

static void drop_first_piece(struct disk *disk)
{
    struct piece *piece = STAILQ_FIRST(&disk->pieces);
    STAILQ_REMOVE_HEAD(&disk->pieces, next);
    disk->waiting_bytes -= sizeof(*piece) + piece->bytes.size;
    buffer_free(&piece->bytes);
    free(piece);
}

static void keep_writing(void *argument)
{
    struct disk *disk = argument;
    pthread_mutex_lock(&disk->lock);
    while (!disk->should_stop) {
        struct piece *piece = STAILQ_FIRST(&disk->pieces);
        if (!piece || !disk->should_write) {
            pthread_cond_wait(&disk->changed, &disk->lock);
            continue;
        }
        pthread_mutex_unlock(&disk->lock);
        struct error *error = write_piece(disk, piece);
        pthread_mutex_lock(&disk->lock);
        error_free(disk->failure);
        disk->failure = error;
        if (error)
            disk->should_write = false;
        else
            drop_first_piece(disk);
        pthread_cond_broadcast(&disk->changed);
    }
    pthread_mutex_unlock(&disk->lock);
}

static void mark_use(struct disk *disk, holding_list *holdings)
{
    pthread_mutex_lock(&disk->lock);
    VECTOR_EACH (holding, holdings)
        VECTOR_EACH (file, &disk->files)
            holding->is_in_use |= !holding->is_incident && file->name == holding->start;
    pthread_mutex_unlock(&disk->lock);
}

static void trim(struct disk *disk, int64_t oldest)
{
    SCOPED(vector) holding_list holdings = {0};
    SCOPED(error) struct error *error = holdings_list(&disk->folder, &holdings);
    if (error)
        return;
    mark_use(disk, &holdings);
    // Room is left for the newest segment to grow, and for the copy of one.
    uint64_t bytes = holdings_trim(&disk->folder, &holdings, oldest,
                                   disk->limits.bytes - 2 * disk_segment_size(disk));
    pthread_mutex_lock(&disk->lock);
    disk->bytes = bytes;
    pthread_mutex_unlock(&disk->lock);
}

/** One that cannot be finished now stays readable, and is tried again with the next. */
static void finish_segments(struct disk *disk)
{
    SCOPED(vector) holding_list holdings = {0};
    error_free(holdings_list(&disk->folder, &holdings));
    mark_use(disk, &holdings);
    VECTOR_EACH (holding, &holdings)
        if (!holding->is_incident && !holding->is_in_use)
            error_free(compact_segment(&disk->folder, holding->start));
    malloc_trim(0);
}

static bool is_writing(const struct disk *disk)
{
    return disk->should_write && !STAILQ_EMPTY(&disk->pieces);
}

/** It lets the writer go first, so that the limits are checked against all that has come. */
static void keep_tidying(void *argument)
{
    struct disk *disk = argument;
    pthread_mutex_lock(&disk->lock);
    while (!disk->should_stop) {
        if (!disk->should_tidy || is_writing(disk)) {
            pthread_cond_wait(&disk->changed, &disk->lock);
            continue;
        }
        bool has_unfinished = disk->has_unfinished;
        int64_t oldest = disk->oldest;
        disk->should_tidy = disk->has_unfinished = false;
        disk->is_tidying = true;
        pthread_mutex_unlock(&disk->lock);
        trim(disk, oldest);
        if (has_unfinished) {
            finish_segments(disk);
            trim(disk, oldest);
        }
        pthread_mutex_lock(&disk->lock);
        disk->is_tidying = false;
        pthread_cond_broadcast(&disk->changed);
    }
    pthread_mutex_unlock(&disk->lock);
}

static void disk_free(struct disk *disk)
{
    pthread_mutex_lock(&disk->lock);
    disk->should_stop = true;
    unlock_and_tell(disk);
    int64_t deadline = clock_now() + TIME_TO_CLOSE;
    if ((disk->writer && !errand_finish(disk->writer, deadline)) ||
        (disk->keeper && !errand_finish(disk->keeper, deadline)))
        return;
    while (!STAILQ_EMPTY(&disk->pieces))
        drop_first_piece(disk);
    VECTOR_EACH (file, &disk->files) {
        close(file->fd);
        unlinkat(disk->folder.segments, segment_name(file->name, SUFFIX_WHILE_MADE).text, 0);
    }
    vector_free(&disk->files);
    error_free(disk->failure);
    folder_release(&disk->folder);
    free(disk);
}

struct error *disk_open(const char *folder, struct store_limits limits, struct disk **out)
{
    struct disk *disk = malloc(sizeof(*disk));
    if (!disk)
        return error_no_memory();
    *disk = (struct disk){.limits = limits, .has_unfinished = true, .deleted = INT64_MIN};
    STAILQ_INIT(&disk->pieces);
    pthread_mutex_init(&disk->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&disk->changed, &monotonic);

    struct error *error = folder_claim(folder, &disk->folder);
    if (!error && (!(disk->writer = errand_start(keep_writing, disk)) ||
                   !(disk->keeper = errand_start(keep_tidying, disk))))
        error = error_new(ERROR_FAILED, "cannot start a thread; raise the limit of tasks");
    if (error) {
        disk_free(disk);
        return error;
    }
    holdings_sweep(&disk->folder);
    *out = disk;
    return NULL;
}

uint64_t disk_segment_size(const struct disk *disk)
{
    return MIN(MOST_SEGMENT_BYTES, disk->limits.bytes / FEWEST_SEGMENTS);
}

void disk_append(struct disk *disk, struct trace_anchor start, struct buffer *bytes, bool is_last)
{
    struct piece *piece = malloc(sizeof(*piece));
    if (!piece)
        return;
    *piece = (struct piece){.start = start, .bytes = *bytes, .is_last = is_last};
    *bytes = (struct buffer){0};
    pthread_mutex_lock(&disk->lock);
    STAILQ_INSERT_TAIL(&disk->pieces, piece, next);
    disk->waiting_bytes += sizeof(*piece) + piece->bytes.size;
    disk->should_write = true;
    unlock_and_tell(disk);
}

static bool is_behind(const struct disk *disk)
{
    return disk->waiting_bytes > MIN(MOST_WAITING_BYTES, 2 * disk_segment_size(disk));
}

bool disk_is_behind(struct disk *disk)
{
    pthread_mutex_lock(&disk->lock);
    bool answer = is_behind(disk);
    pthread_mutex_unlock(&disk->lock);
    return answer;
}

bool disk_has_lost(const struct disk *disk, int64_t start)
{
    return disk->deleted == start;
}

void disk_tidy(struct disk *disk, int64_t oldest)
{
    pthread_mutex_lock(&disk->lock);
    disk->oldest = oldest / MILLISECOND;
    disk->should_tidy = disk->should_write = true;
    unlock_and_tell(disk);
}

static bool is_at_work(const struct disk *disk, bool also_tidy)
{
    return is_writing(disk) || (also_tidy && (disk->should_tidy || disk->is_tidying));
}

bool disk_wait(struct disk *disk, bool also_tidy, int64_t deadline)
{
    struct timespec until = timespec_of(deadline);
    pthread_mutex_lock(&disk->lock);
    while (is_at_work(disk, also_tidy))
        if (pthread_cond_timedwait(&disk->changed, &disk->lock, &until) != 0)
            break;
    bool is_done = !is_at_work(disk, also_tidy) && STAILQ_EMPTY(&disk->pieces);
    pthread_mutex_unlock(&disk->lock);
    return is_done;
}

struct store_health disk_health(struct disk *disk)
{
    pthread_mutex_lock(&disk->lock);
    struct store_health health = {.bytes = disk->bytes};
    if (disk->failure)
        snprintf(health.failure, sizeof(health.failure), "%s", disk->failure->message);
    else if (is_behind(disk))
        snprintf(health.failure, sizeof(health.failure),
                 "the disk of the store '%s' does not keep up; choose a faster one",
                 disk->folder.path);
    pthread_mutex_unlock(&disk->lock);
    return health;
}

struct error *disk_close(struct disk *disk)
{
    disk_wait(disk, true, clock_now() + TIME_TO_CLOSE);
    pthread_mutex_lock(&disk->lock);
    bool is_stuck = is_at_work(disk, true);
    struct error *error = NULL;
    if (!STAILQ_EMPTY(&disk->pieces))
        error = error_new(ERROR_FAILED, "the end of the history is lost: %s",
                          disk->failure ? disk->failure->message : "the store's disk is too slow");
    pthread_mutex_unlock(&disk->lock);
    if (!is_stuck)
        disk_free(disk);
    return error;
}
