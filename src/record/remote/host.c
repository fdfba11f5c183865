#include "record/remote/host.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#define OWN_PREFIX "gputap: "

static void advance(struct ssh_host *host, enum host_stage stage)
{
    host->stage = stage;
    eventfd_write(host->news_fd, 1);
}

static void show_output(struct ssh_host *host, int fd, const struct frame *frame)
{
    for (size_t done = 0; host->shows_output && done < frame->size;) {
        ssize_t size = write(fd, frame->body + done, frame->size - done);
        done += MAX(size, 0);
        if (size < 0 && errno == EAGAIN) {
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        } else if (size < 0) {
            host->broken_outputs |= 1U << fd;
            eventfd_write(host->news_fd, 1);
            return;
        }
    }
}

static void show_message(struct ssh_host *host, const struct frame *frame)
{
    size_t skip = strlen(OWN_PREFIX);
    bool is_complaint = frame->size >= skip && memcmp(frame->body, OWN_PREFIX, skip) == 0;
    skip *= is_complaint;
    int size = frame->size - skip;
    host->say("%s%s: %.*s", is_complaint ? OWN_PREFIX : "", host->destination->text, size,
              frame->body + skip);
    if (is_complaint)
        snprintf(host->complaint, sizeof(host->complaint), "%.*s", size, frame->body + skip);
}

static struct error *take_frame(struct ssh_host *host, const struct frame *frame)
{
    switch (frame->type) {
    case FRAME_OUTPUT:
    case FRAME_ERROR_OUTPUT:
        show_output(host, frame->type == FRAME_OUTPUT ? STDOUT_FILENO : STDERR_FILENO, frame);
        return NULL;
    case FRAME_MESSAGE:
        show_message(host, frame);
        return NULL;
    case FRAME_TAKEN:
        host->input_taken += (uint32_t)frame_number(frame);
        eventfd_write(host->news_fd, 1);
        return NULL;
    case FRAME_FILE:
        return inbox_begin(&host->inbox, frame_number(frame) & INT32_MAX);
    case FRAME_FILE_DATA:
        return frame->size ? inbox_write(&host->inbox, frame->body, frame->size)
                           : inbox_finish(&host->inbox, host->link.lead.correction);
    default:
        return NULL;
    }
}

static struct error *listen_to(struct ssh_host *host)
{
    SCOPED(error) struct error *unsaved = NULL; // hanging up for that would end the job
    struct error *error;
    struct frame frame;
    while (!(error = link_receive(&host->link, &frame)) && frame.type != FRAME_EXIT) {
        if (frame.type != FRAME_FILE && frame.type != FRAME_FILE_DATA)
            error_free(take_frame(host, &frame));
        else if (!unsaved)
            unsaved = take_frame(host, &frame);
    }
    inbox_break_off(&host->inbox, host->link.lead.correction);
    host->status = error ? 0 : (uint16_t)frame_number(&frame);
    return error ?: TAKE(unsaved);
}

static struct error *serve_host(struct ssh_host *host)
{
    struct error *error = link_log_in(&host->link);
    if (error)
        return error;
    advance(host, HOST_LOADING);
    if ((error = link_start_copy(&host->link)) ||
        (host->is_one_of_several && (error = link_measure_clock(&host->link))))
        return error;
    host->link.patience = 0;
    advance(host, HOST_READY);
    return listen_to(host);
}

static void *run_thread(void *argument)
{
    struct ssh_host *host = argument;
    host->failure = serve_host(host);
    link_cut(&host->link);
    advance(host, HOST_DONE);
    return NULL;
}

void ssh_host_call(struct ssh_host *host)
{
    host->stage = HOST_LOGGING_IN;
    struct error *error = link_open(&host->link, host->destination);
    int failure = error ? 0 : pthread_create(&host->thread, NULL, run_thread, host);
    host->has_thread = !error && !failure;
    if (host->has_thread)
        return;
    host->failure = error ?: error_os(failure, "cannot start a thread");
    advance(host, HOST_DONE);
}

void ssh_host_hang_up(struct ssh_host *host)
{
    if (host->has_thread) {
        link_cut(&host->link);
        pthread_join(host->thread, NULL);
    }
    host->has_thread = false;
    link_close(&host->link);
}
