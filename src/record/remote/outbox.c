#include "record/remote/outbox.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

struct error *outbox_open(struct outbox *outbox)
{
    const char *places[] = {getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm", getenv("HOME")};
    outbox->fd = -1;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        // The folder becomes part of a pattern.
        if (!places[i] || *places[i] != '/' || strpbrk(places[i], "%\n"))
            continue;
        snprintf(outbox->folder, sizeof(outbox->folder), "%s/gputap-XXXXXX", places[i]);
        if (mkdtemp(outbox->folder))
            return NULL;
    }
    *outbox->folder = '\0';
    return error_new(ERROR_PERMISSION, "no folder takes the trace until it is sent; have the login "
                                       "there set TMPDIR to one");
}

void outbox_add(struct outbox *outbox, const char *path)
{
    VECTOR_EACH (known, &outbox->paths)
        if (strcmp(*known, path) == 0)
            return;
    char *copy = strdup(path);
    if (!copy || !vector_push(&outbox->paths, copy))
        free(copy);
}

static void visit_files(struct outbox *outbox, void (*visit)(struct outbox *, const char *))
{
    SCOPED(memory) struct dirent **entries = NULL;
    int count = scandir(outbox->folder, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%s/%s", outbox->folder, entries[i]->d_name);
        if (strcmp(entries[i]->d_name, ".") != 0 && strcmp(entries[i]->d_name, "..") != 0)
            visit(outbox, path);
        free(entries[i]);
    }
}

void outbox_add_rest(struct outbox *outbox)
{
    visit_files(outbox, outbox_add);
}

bool outbox_send(struct outbox *outbox, struct queue *queue)
{
    // Rotation may have removed one.
    for (; outbox->fd < 0 && outbox->sent < outbox->paths.count; outbox->sent++) {
        const char *path = outbox->paths.items[outbox->sent];
        if ((outbox->fd = open(path, O_RDONLY | O_CLOEXEC)) >= 0)
            frame_put_number(queue, FRAME_FILE, strtol(basename(path), NULL, 10));
    }
    if (outbox->fd < 0)
        return false;
    char block[FRAME_BLOCK];
    ssize_t size = read(outbox->fd, block, sizeof(block));
    frame_put(queue, FRAME_FILE_DATA, block, MAX(size, 0));
    if (size <= 0)
        close(take_fd(&outbox->fd));
    return true;
}

static void remove_file(struct outbox *outbox, const char *path)
{
    (void)outbox;
    unlink(path);
}

void scoped_outbox(struct outbox *outbox)
{
    if (!*outbox->folder)
        return;
    visit_files(outbox, remove_file);
    rmdir(outbox->folder);
    *outbox->folder = '\0';
    scoped_fd(&outbox->fd);
    VECTOR_EACH (path, &outbox->paths)
        free(*path);
    vector_free(&outbox->paths);
}
