#include "record/remote/frames.h"

#include <errno.h>
#include <unistd.h>

#define HEADER_SIZE (1 + sizeof(uint32_t))

static void forget_done(struct queue *queue)
{
    if (!queue->done)
        return;
    memmove(queue->bytes.data, queue->bytes.data + queue->done, queue_size(queue));
    queue->bytes.size -= queue->done;
    queue->done = 0;
}

bool queue_fill(struct queue *queue, int fd)
{
    forget_done(queue);
    uint8_t *room = buffer_room(&queue->bytes, FRAME_BLOCK);
    if (!room)
        return false;
    ssize_t size = read(fd, room, FRAME_BLOCK);
    queue->bytes.size += MAX(size, 0);
    return size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
}

long queue_drain(struct queue *queue, int fd)
{
    if (queue->bytes.failed)
        return -1;
    if (!queue_size(queue))
        return 0;
    ssize_t size = write(fd, queue->bytes.data + queue->done, queue_size(queue));
    if (size < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : -1;
    queue->done += size;
    if (queue->done >= queue_size(queue))
        forget_done(queue);
    return size;
}

void frame_put(struct queue *queue, enum frame_type type, const void *body, size_t size)
{
    buffer_append(&queue->bytes, &(uint8_t){type}, 1);
    buffer_append(&queue->bytes, &(uint32_t){size}, sizeof(uint32_t));
    if (size)
        buffer_append(&queue->bytes, body, size);
}

void frame_put_number(struct queue *queue, enum frame_type type, int64_t number)
{
    frame_put(queue, type, &number, sizeof(number));
}

bool frame_take(struct queue *queue, struct frame *frame)
{
    if (queue_size(queue) < HEADER_SIZE)
        return false;
    const uint8_t *header = queue->bytes.data + queue->done;
    uint32_t size;
    memcpy(&size, header + 1, sizeof(size));
    queue->is_garbled = *header >= FRAME_TYPE_COUNT || size > FRAME_MAX_SIZE;
    if (queue->is_garbled || queue_size(queue) < HEADER_SIZE + size)
        return false;
    *frame = (struct frame){*header, (const char *)header + HEADER_SIZE, size};
    queue->done += HEADER_SIZE + size;
    return true;
}

int64_t frame_number(const struct frame *frame)
{
    int64_t number = 0;
    if (frame->size == sizeof(number))
        memcpy(&number, frame->body, sizeof(number));
    return number;
}

bool queue_take_line(struct queue *queue, struct frame *line)
{
    size_t size = MIN(queue_size(queue), FRAME_BLOCK);
    if (!size)
        return false;
    const char *start = (const char *)queue->bytes.data + queue->done;
    const char *end = memchr(start, '\n', size);
    if (!end && size < FRAME_BLOCK)
        return false;
    *line = (struct frame){FRAME_MESSAGE, start, end ? (size_t)(end - start) : size};
    queue->done += line->size + (end != NULL);
    return true;
}
