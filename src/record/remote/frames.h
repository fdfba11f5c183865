// What gputap and its copy on another host say to each other: a type byte, a 32-bit size, a body.
#pragma once

#include "base/bytes.h"

#define FRAME_BLOCK (64 << 10)       // of a stream or file
#define FRAME_MAX_SIZE (256 << 10)   // above the kernel's limit on an argument
#define FRAME_INPUT_WINDOW (1 << 20) // of input that the job has not taken, so signals get by it

enum frame_type {
    // To the copy
    FRAME_PING,
    FRAME_ARGUMENT, // the verb, and each word after it
    FRAME_RUN,
    FRAME_INPUT,        // empty at the end
    FRAME_SIGNAL,       // a number
    FRAME_CLOSE_OUTPUT, // a number: 1 or 2
    // From it
    FRAME_HELLO, // the host's name
    FRAME_TIME,  // its wall clock: the answer to a ping, and a sign of life
    FRAME_TAKEN, // a number of bytes of input
    FRAME_OUTPUT,
    FRAME_ERROR_OUTPUT,
    FRAME_MESSAGE,   // a line of gputap's own
    FRAME_FILE,      // a trace begins; a number: the job's PID
    FRAME_FILE_DATA, // empty at the end
    FRAME_EXIT,      // a number: as from waitpid
    FRAME_TYPE_COUNT,
};

struct frame {
    enum frame_type type;
    const char *body;
    size_t size;
};

/** Bytes that are received or to be sent, of which the first are done with. Zeroed is empty. */
struct queue {
    struct buffer bytes;
    size_t done;
    bool is_garbled; // what comes next is no frame
};

static inline size_t queue_size(const struct queue *queue)
{
    return queue->bytes.size - queue->done;
}

/** Reads once. False at the end of the file or on failure, but not when it would have to wait. */
bool queue_fill(struct queue *queue, int fd);

/** Writes once. Returns how much, or -1 on failure. */
long queue_drain(struct queue *queue, int fd);

void frame_put(struct queue *queue, enum frame_type type, const void *body, size_t size);
void frame_put_number(struct queue *queue, enum frame_type type, int64_t number);

/** False until a whole one is there. Its body lasts until the queue is next filled. */
bool frame_take(struct queue *queue, struct frame *frame);

/** 0 if the body is no number. */
int64_t frame_number(const struct frame *frame);

/** Likewise takes a line, without its end. An overlong one comes in parts. */
bool queue_take_line(struct queue *queue, struct frame *line);
