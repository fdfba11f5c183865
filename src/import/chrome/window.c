#include "import/chrome/window.h"

#include <errno.h>
#include <string.h>

#define READ_SIZE (128 << 10) // stays in the processor's cache until it is parsed
#define CAPACITY (2 * WINDOW_LIMIT + READ_SIZE)

struct error *window_open(struct window *window, int fd)
{
    *window = (struct window){.file = gzdopen(fd, "r"), .bytes = malloc(CAPACITY + WINDOW_PADDING)};
    if (!window->file)
        close(fd);
    if (!window->file || !window->bytes)
        return error_no_memory();
    gzbuffer(window->file, READ_SIZE / 2);
    window->next = window->end = window->bytes;
    window_fill(window, 1);
    return NULL;
}

void window_close(struct window *window)
{
    gzclose(window->file);
    free(window->bytes);
}

void window_fill(struct window *window, size_t wanted)
{
    size_t used = window->next - window->bytes, held = window->end - window->next;
    // Moving no more than was used keeps the cost linear.
    if (used >= MIN(held, WINDOW_LIMIT)) {
        memmove(window->bytes, window->next, held);
        window->base += used;
        used = 0;
    }
    char *next = window->bytes + used;
    while (held < wanted && !window->ended) {
        int got = gzread(window->file, next + held, READ_SIZE);
        held += MAX(got, 0);
        window->ended = got <= 0;
        window->os_errno = errno;
    }
    if (window->ended)
        gzerror(window->file, &window->zlib_error);
    memset(next + held, 0, WINDOW_PADDING);
    window->next = next;
    window->end = next + held;
}
