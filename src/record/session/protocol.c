#include "record/session/protocol.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/clock.h"

// A job may outlast an upgrade of gputap, so every version must start its messages with this.
#define PROTOCOL_VERSION 1
#define READ_SIZE 65536

static void put_text(struct buffer *out, const char *text)
{
    buffer_whole_text(out, text ?: "");
}

static void put_words(struct buffer *out, const session_words *words)
{
    buffer_varint(out, words->count);
    VECTOR_EACH (word, words)
        put_text(out, *word);
}

static void scan_words(struct scanner *scanner, session_words *words)
{
    size_t count = scan_at_most(scanner, scanner->left);
    if (!vector_reserve(words, count + 1)) {
        scanner->failed = true;
        return;
    }
    while (words->count < count)
        words->items[words->count++] = (char *)scan_text(scanner);
    words->items[count] = NULL;
}

void session_request_encode(const struct session_request *request, struct buffer *out)
{
    buffer_varint(out, PROTOCOL_VERSION);
    buffer_varint(out, request->verb);
    buffer_varint(out, request->signal);
    put_text(out, request->folder);
    put_words(out, &request->options);
    put_words(out, &request->environment);
}

void session_reply_encode(const struct session_reply *reply, struct buffer *out)
{
    buffer_varint(out, PROTOCOL_VERSION);
    put_text(out, reply->error);
    buffer_varint(out, reply->is_usage_error);
    buffer_varint(out, reply->state);
    buffer_varint(out, reply->pid);
    buffer_varint(out, reply->age);
    buffer_varint(out, reply->trace_count);
    put_text(out, reply->command);
    put_words(out, &reply->traces);
    put_text(out, reply->note);
    buffer_varint(out, reply->wants_summary);
}

static struct error *scan_version(const struct buffer *bytes, struct scanner *scanner)
{
    *scanner = (struct scanner){.next = bytes->data, .left = bytes->size};
    if (scan_varint(scanner) == PROTOCOL_VERSION || scanner->failed)
        return NULL;
    return error_new(ERROR_UNSUPPORTED, "the session was launched by another version of gputap; "
                                        "control it with that version");
}

static struct error *check_scanned(const struct scanner *scanner)
{
    if (!scanner->failed && !scanner->left)
        return NULL;
    return error_new(ERROR_FORMAT, "a message of the session was cut short or damaged; try again");
}

struct error *session_request_decode(const struct buffer *bytes, struct session_request *request)
{
    struct scanner scanner;
    struct error *error = scan_version(bytes, &scanner);
    if (error)
        return error;
    request->verb = scan_at_most(&scanner, SESSION_SHUTDOWN);
    request->signal = scan_at_most(&scanner, NSIG - 1);
    request->folder = scan_text(&scanner);
    scan_words(&scanner, &request->options);
    scan_words(&scanner, &request->environment);
    return check_scanned(&scanner);
}

struct error *session_reply_decode(const struct buffer *bytes, struct session_reply *reply)
{
    struct scanner scanner;
    struct error *error = scan_version(bytes, &scanner);
    if (error)
        return error;
    reply->error = scan_text(&scanner);
    reply->is_usage_error = scan_at_most(&scanner, true);
    reply->state = scan_at_most(&scanner, SESSION_ENDED);
    reply->pid = scan_at_most(&scanner, INT_MAX);
    reply->age = scan_at_most(&scanner, INT64_MAX);
    reply->trace_count = scan_at_most(&scanner, INT64_MAX);
    reply->command = scan_text(&scanner);
    scan_words(&scanner, &reply->traces);
    reply->note = scan_text(&scanner);
    reply->wants_summary = scan_at_most(&scanner, true);
    return check_scanned(&scanner);
}

void scoped_session_request(struct session_request *request)
{
    vector_free(&request->options);
    vector_free(&request->environment);
}

void scoped_session_reply(struct session_reply *reply)
{
    vector_free(&reply->traces);
}

static bool can_retry(int connection, short event, int64_t deadline)
{
    if (errno != EAGAIN && errno != EINTR)
        return false;
    int64_t left = deadline - clock_now();
    if (left <= 0) {
        errno = ETIMEDOUT;
        return false;
    }
    poll(&(struct pollfd){.fd = connection, .events = event}, 1,
         MIN(left / MILLISECOND + 1, INT_MAX));
    return true;
}

bool session_send(int connection, const struct buffer *bytes, int64_t deadline)
{
    if (bytes->failed) {
        errno = ENOMEM;
        return false;
    }
    for (size_t done = 0; done < bytes->size;) {
        ssize_t sent = send(connection, bytes->data + done, bytes->size - done, MSG_NOSIGNAL);
        if (sent >= 0)
            done += sent;
        else if (!can_retry(connection, POLLOUT, deadline))
            return false;
    }
    return shutdown(connection, SHUT_WR) == 0;
}

bool session_receive(int connection, struct buffer *bytes, int64_t deadline)
{
    for (uint8_t *room;
         bytes->size <= LONGEST_SESSION_MESSAGE && (room = buffer_room(bytes, READ_SIZE));) {
        ssize_t got = read(connection, room, READ_SIZE);
        if (got == 0)
            return true;
        if (got > 0)
            bytes->size += got;
        else if (!can_retry(connection, POLLIN, deadline))
            return false;
    }
    errno = EMSGSIZE;
    return false;
}
