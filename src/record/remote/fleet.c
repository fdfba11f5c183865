#include "record/remote/fleet.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/print.h"

#define TURN_AT_TERMINAL (20 * SECOND)
// In seconds of silence
#define PATIENCE 60
#define PATIENCE_AT_TERMINAL 120
#define PATIENCE_AFTER_SIGNAL 10

static struct error *hold_signals(struct fleet *fleet)
{
    static const int held[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < (fleet->runs_job ? COUNT_OF(held) : 3); i++)
        sigaddset(&set, held[i]);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN) // under nohup
        sigdelset(&set, SIGHUP);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    pthread_sigmask(SIG_BLOCK, &set, &fleet->old_mask);
    fleet->holds_signals = true;
    fleet->terminal_fd = open("/dev/tty", O_RDWR | O_CLOEXEC);
    tcgetattr(fleet->terminal_fd, &fleet->terminal);
    fleet->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    fleet->signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return fleet->news_fd < 0 || fleet->signal_fd < 0 ? error_os(errno, "cannot run ssh") : NULL;
}

/** Waits for up to a second. Returns a signal that came, or 0. */
static int await_news(struct fleet *fleet, struct pollfd *input)
{
    struct pollfd waits[3 + MOST_DESTINATIONS] = {
        *input, {fleet->signal_fd, POLLIN, 0}, {fleet->news_fd, POLLIN, 0}};
    size_t count = 3;
    VECTOR_EACH (host, &fleet->hosts)
        if (host->stage == HOST_READY && queue_size(&host->sending))
            waits[count++] = (struct pollfd){host->link.fd, POLLOUT, 0};
    poll(waits, count, 1000);
    *input = waits[0];
    eventfd_read(fleet->news_fd, &(eventfd_t){0});
    struct signalfd_siginfo received;
    return read(fleet->signal_fd, &received, sizeof(received)) > 0 ? (int)received.ssi_signo : 0;
}

static size_t count_at(const struct fleet *fleet, enum host_stage stage)
{
    size_t count = 0;
    VECTOR_EACH (host, &fleet->hosts)
        count += host->stage == stage;
    return count;
}

/** With one host, its failure is the verb's own error. */
static void part_with_those_done(struct fleet *fleet)
{
    VECTOR_EACH (host, &fleet->hosts) {
        if (host->stage != HOST_DONE || !host->link.destination)
            continue;
        ssh_host_hang_up(host);
        if (host->failure && host->is_one_of_several)
            fleet->say("gputap: %s: %s", host->destination->text, host->failure->message);
    }
}

/** At a terminal they log in one after another, as ssh may have questions. */
static struct error *call_all(struct fleet *fleet)
{
    bool has_terminal = fleet->terminal_fd >= 0 && tcgetpgrp(fleet->terminal_fd) == getpgrp();
    struct ssh_host *next = fleet->hosts.items, *end = next + fleet->hosts.count;
    int64_t turn_end = 0;
    while (count_at(fleet, HOST_READY) + count_at(fleet, HOST_DONE) < fleet->hosts.count) {
        if (next < end && (clock_now() >= turn_end || next[-1].stage != HOST_LOGGING_IN)) {
            if (next->is_one_of_several)
                next->link.patience = has_terminal ? PATIENCE_AT_TERMINAL : PATIENCE;
            ssh_host_call(next++);
            turn_end = has_terminal ? clock_now() + TURN_AT_TERMINAL : 0;
        } else if (await_news(fleet, &(struct pollfd){.fd = -1})) {
            VECTOR_EACH (host, &fleet->hosts)
                ssh_host_hang_up(host);
            if (has_terminal) // ssh may have been reading a password
                tcsetattr(fleet->terminal_fd, TCSAFLUSH, &fleet->terminal);
            return error_new(ERROR_FAILED, "interrupted before anything had started");
        }
        part_with_those_done(fleet);
    }
    part_with_those_done(fleet);
    return NULL;
}

static void settle_clocks(struct fleet *fleet)
{
    struct clock_lead *leads[MOST_DESTINATIONS] = {0};
    struct ssh_host *ready[MOST_DESTINATIONS];
    size_t count = 0;
    VECTOR_EACH (host, &fleet->hosts) {
        if (host->stage == HOST_READY) {
            ready[count] = host;
            leads[count++] = &host->link.lead;
        }
    }
    clock_leads_settle(leads, count);
    for (size_t i = 0; i < count; i++) {
        if (!leads[i]->correction)
            continue;
        SCOPED(buffer) struct buffer text = {0};
        print_duration(&text, llabs(leads[i]->correction));
        buffer_printf(&text, " %s that of %s, give or take ",
                      leads[i]->correction > 0 ? "ahead of" : "behind",
                      ready[0]->destination->text);
        print_duration(&text,
                       (leads[i]->most - leads[i]->least + leads[0]->most - leads[0]->least) / 2);
        fleet->say("%s: its clock is %s; the trace is corrected", ready[i]->destination->text,
                   buffer_string(&text));
    }
}

struct error *fleet_connect(struct fleet *fleet, const char *hosts)
{
    struct error *error = destinations_parse(hosts, &fleet->destinations) ?: hold_signals(fleet);
    if (error)
        return error;
    bool are_several = fleet->destinations.count > 1;
    VECTOR_EACH (destination, &fleet->destinations)
        if (!vector_push(&fleet->hosts,
                         (struct ssh_host){.say = fleet->say,
                                           .destination = destination,
                                           .inbox = {.say = fleet->say, .memory_fd = -1},
                                           .is_one_of_several = are_several,
                                           .shows_output = fleet->runs_job,
                                           .news_fd = fleet->news_fd}))
            return error_no_memory();
    if ((error = call_all(fleet)))
        return error;
    settle_clocks(fleet);
    if (count_at(fleet, HOST_READY))
        return NULL;
    return are_several
               ? error_new(ERROR_FAILED, "none of the hosts can be used")
               : error_new(ERROR_FAILED, "%s: %s", hosts, fleet->hosts.items->failure->message);
}

char *fleet_pattern(const struct fleet *fleet, const struct ssh_host *host, const char *pattern)
{
    // Containers and clones may share a name.
    bool has_namesake = false;
    for (const struct ssh_host *other = fleet->hosts.items; other < host; other++)
        has_namesake |= strcmp(other->link.name, host->link.name) == 0;
    char name[NODE_NAME_SIZE];
    snprintf(name, sizeof(name), has_namesake ? "%s+%d" : "%s", host->link.name,
             (int)(host - fleet->hosts.items) + 1);
    return node_pattern(pattern, name, host->is_one_of_several);
}

static void tell_all(struct fleet *fleet, enum frame_type type, const void *body, size_t size)
{
    VECTOR_EACH (host, &fleet->hosts)
        if (host->stage == HOST_READY)
            frame_put(&host->sending, type, body, size);
}

static void send_waiting(struct ssh_host *host)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        if (host->broken_outputs & ~host->closed_outputs & 1U << fd) {
            host->closed_outputs |= 1U << fd;
            frame_put_number(&host->sending, FRAME_CLOSE_OUTPUT, fd);
        }
    }
    // Its thread has yet to read what the host said before it went.
    if (queue_drain(&host->sending, host->link.fd) < 0)
        host->sending.done = host->sending.bytes.size;
}

static bool all_take_input(const struct fleet *fleet, int64_t sent)
{
    VECTOR_EACH (host, &fleet->hosts)
        if (host->stage == HOST_READY && sent - host->input_taken >= FRAME_INPUT_WINDOW)
            return false;
    return true;
}

/** Returns how much there was, or -1 at the end. */
static ssize_t pass_input(struct fleet *fleet)
{
    char block[FRAME_BLOCK];
    ssize_t size = read(STDIN_FILENO, block, sizeof(block));
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    tell_all(fleet, FRAME_INPUT, block, MAX(size, 0));
    return size > 0 ? size : -1;
}

/** Reading a terminal from the background would stop us, whether or not the job wants input. */
static bool may_read_input(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground < 0 || foreground == getpgrp();
}

static void pass_signal(struct fleet *fleet, int number, bool is_first)
{
    VECTOR_EACH (host, &fleet->hosts) {
        if (number != SIGUSR1 && number != SIGUSR2)
            host->link.patience = PATIENCE_AFTER_SIGNAL;
        if (host->stage != HOST_READY)
            continue;
        if (fleet->runs_job || is_first)
            frame_put_number(&host->sending, FRAME_SIGNAL, fleet->runs_job ? number : SIGINT);
        else if (number == SIGINT)
            link_cut(&host->link);
    }
}

struct error *fleet_run(struct fleet *fleet, const char *verb, const char *output,
                        const char *const *words, size_t count)
{
    tell_all(fleet, FRAME_ARGUMENT, verb, strlen(verb));
    tell_all(fleet, FRAME_ARGUMENT, output, strlen(output));
    for (size_t i = 0; i < count; i++)
        tell_all(fleet, FRAME_ARGUMENT, words[i], strlen(words[i]));
    tell_all(fleet, FRAME_RUN, NULL, 0);
    VECTOR_EACH (host, &fleet->hosts) {
        if (host->sending.bytes.failed)
            return error_no_memory();
        host->link.patience = fleet->runs_job ? 0 : PATIENCE; // a job may outlast an outage
    }
    bool has_input = fleet->runs_job, was_signalled = false;
    for (int64_t sent = 0; count_at(fleet, HOST_READY); part_with_those_done(fleet)) {
        VECTOR_EACH (host, &fleet->hosts)
            if (host->stage == HOST_READY)
                send_waiting(host);
        bool wants_input = has_input && all_take_input(fleet, sent) && may_read_input();
        struct pollfd input = {wants_input ? STDIN_FILENO : -1, POLLIN, 0};
        int number = await_news(fleet, &input);
        ssize_t size = input.revents ? pass_input(fleet) : 0;
        has_input &= size >= 0;
        sent += size;
        if (number)
            pass_signal(fleet, number, !was_signalled);
        was_signalled |= number != 0;
    }
    part_with_those_done(fleet);
    pthread_sigmask(SIG_SETMASK, &fleet->old_mask, NULL);
    return NULL;
}

void scoped_fleet(struct fleet *fleet)
{
    VECTOR_EACH (host, &fleet->hosts) {
        ssh_host_hang_up(host);
        inbox_free(&host->inbox);
        error_free(host->failure);
        buffer_free(&host->sending.bytes);
    }
    vector_free(&fleet->hosts);
    vector_free(&fleet->destinations);
    if (!fleet->holds_signals)
        return;
    scoped_fd(&fleet->signal_fd);
    scoped_fd(&fleet->news_fd);
    scoped_fd(&fleet->terminal_fd);
    pthread_sigmask(SIG_SETMASK, &fleet->old_mask, NULL);
}
