#include "record/session/last_words.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/words.h"
#include "record/session/protocol.h"

#define PREFIX ".ended-"
#define KEPT_FOR DAY

struct file_name {
    char text[NAME_MAX + 1];
};

static struct file_name file_of(const char *name)
{
    struct file_name file;
    snprintf(file.text, sizeof(file.text), PREFIX "%s", name);
    return file;
}

static int is_last_words(const struct dirent *entry)
{
    return starts_with(entry->d_name, PREFIX);
}

/** Returns the newest that remains. */
static struct session_name drop_old(int folder)
{
    struct session_name newest = {""};
    int64_t too_old = clock_read(CLOCK_REALTIME) - KEPT_FOR, newest_time = too_old;
    SCOPED(memory) struct dirent **entries = NULL;
    for (int i = scandirat(folder, ".", &entries, is_last_words, NULL); i-- > 0;) {
        SCOPED(memory) struct dirent *entry = entries[i];
        struct stat status;
        if (fstatat(folder, entry->d_name, &status, 0) != 0)
            continue;
        int64_t time = nanoseconds_of(status.st_mtim);
        if (time < too_old)
            unlinkat(folder, entry->d_name, 0);
        if (time > newest_time) {
            newest_time = time;
            snprintf(newest.text, sizeof(newest.text), "%s", entry->d_name + strlen(PREFIX));
        }
    }
    return newest;
}

void last_words_leave(int folder, const char *name, const struct buffer *reply)
{
    struct file_name file = file_of(name);
    SCOPED(fd)
    int fd = openat(folder, file.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd >= 0 && write(fd, reply->data, reply->size) != (ssize_t)reply->size)
        unlinkat(folder, file.text, 0);
}

void last_words_forget(int folder, const char *name)
{
    unlinkat(folder, file_of(name).text, 0);
    drop_old(folder);
}

bool last_words_take(int folder, struct session_name *name, struct buffer *reply)
{
    struct session_name newest = drop_old(folder);
    const struct session_name *wanted = *name->text ? name : &newest;
    struct file_name file = file_of(wanted->text);
    SCOPED(fd) int fd = openat(folder, file.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || unlinkat(folder, file.text, 0) != 0 || !session_receive(fd, reply, 0))
        return false;
    *name = *wanted;
    return true;
}
