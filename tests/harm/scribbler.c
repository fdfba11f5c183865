// A job that shares memory as a probe does and answers each capture, but fills it with lies:
//   scribbler noise SEED    everything, again and again, while the recorder reads
//   scribbler ranks         sound steps, under a rank that keeps changing
//   scribbler ranges KIND   one `unended` range, or `countless` ones
//   scribbler slots SEED    ranges that are counted soundly, and are nonsense
//   scribbler future        a step that is yet to end
//   scribbler saving        a torch.profiler that has always just stopped
//   scribbler output KIND   a profile that is `hollow`, or is the job's file of that name
//   scribbler library PATH  a stack in that library; stdin has its first bytes and an offset
// Under `gputap profile` or `launch` it reports as a preloaded probe does, and ends by itself:
//   scribbler offer PATH    reports again: with that file, with none, and often with its memory
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/macros.h"
#include "false_probe.h"
#include "wire/heap.h"
#include "wire/launch.h"
#include "wire/steps.h"

#define NOISY_BLOCKS 8
#define NOISY_DICTIONARY 4096
#define LAUNCHED_ROUNDS 200
#define REPEATED_REPORTS 200

static const char *argument, *session;
static uint32_t sequence;

/** Each in a block of its own. */
static void send_record(const void *record, size_t size)
{
    sequence += send_block(sequence % WIRE_BLOCK_COUNT, 0, sequence, 0, record, size);
}

/** Mostly values that pass a first check: small numbers, ids and recent times. */
static uint64_t random_word(void)
{
    static const uint64_t extremes[] = {0, 1, -1, INT64_MAX, INT64_MIN, INT32_MAX, UINT32_MAX};
    switch (random() % 6) {
    case 0:
        return extremes[random() % COUNT_OF(extremes)];
    case 1:
        return (uint64_t)random() << 33 ^ random();
    case 2:
        return (random() % 8) << 32 | random() % 8;
    case 3:
        return (random() % NOISY_DICTIONARY & ~3L) << 32 | (random() % NOISY_DICTIONARY & ~3L);
    default:
        return wire_now() - random() % 1000000;
    }
}

static void scribble(void *start, size_t size, size_t words)
{
    while (words--)
        ((volatile uint64_t *)start)[random() % (size / sizeof(uint64_t))] = random_word();
}

static void make_noise(void)
{
    uint64_t words[24];
    scribble(words, sizeof(words), 4 * COUNT_OF(words));
    struct wire_record head = {.type = random() % 12 * WIRE_TYPES_PER_SOURCE + random() % 10,
                               .detail = random() % 4 ? random() % 4 : random(),
                               .size = sizeof(words),
                               .id = random_word()};
    memcpy(words, &head, sizeof(head));
    send_record(words, sizeof(words));
    scribble(shared->dictionary, NOISY_DICTIONARY, 2);
    scribble(shared->blocks, NOISY_BLOCKS * sizeof(*shared->blocks), 2);
    // The first words say whether the capture goes on, and would end it at once.
    char *rest = (char *)&shared->reply.recording_since;
    scribble(rest, (char *)shared->reply.pace + 64 - rest, 4);
    shared->reply.engine.state %= WIRE_ENGINE_RUNNING; // or it is waited for
    if (random() % 64)
        return;
    shared->reply.rank = random_word();
    scribble(&shared->claimed, sizeof(shared->claimed), 1);
    scribble(&shared->range, offsetof(struct wire_range, slots[8]), 4);
    scribble(&shared->light.on_since, 1024, 16);
    scribble(&shared->blocks[random() % WIRE_BLOCK_COUNT], 64, 2);
}

static void send_update(int64_t time)
{
    struct wire_step_update update = {{WIRE_STEP_UPDATE, .size = sizeof(update)}, time, 1};
    send_record(&update, sizeof(update));
}

static void change_ranks(void)
{
    send_update(wire_now());
    for (int i = 0; i < 100000; i++)
        shared->reply.rank = i % 2 - 1;
}

static void claim_ranges(void)
{
    bool is_unended = strcmp(argument, "unended") == 0;
    shared->range.ended = is_unended ? 0 : UINT64_MAX;
    shared->range.begun = is_unended ? 1 : UINT64_MAX;
}

static void spoil_slots(void)
{
    struct wire_range *range = &shared->range;
    scribble(range->slots, 8 * sizeof(*range->slots), 8);
    scribble(range->seen, sizeof(range->seen) - sizeof(uint64_t), 1);
    range->missed = random_word();
    if (random() % 2)
        range->begun > range->ended ? range->ended++ : range->begun++;
    send_update(random_word());
}

/** Returns once gputap has answered. */
static void report(int fd)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strncpy(address.sun_path + 1, session + 1, sizeof(address.sun_path) - 2);
    struct wire_hello hello = {WIRE_VERSION, .pid = 1};
    union {
        struct cmsghdr head;
        char room[CMSG_SPACE(sizeof(fd))];
    } rights = {.head = {.cmsg_len = CMSG_LEN(sizeof(fd)),
                         .cmsg_level = SOL_SOCKET,
                         .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&rights.head), &fd, sizeof(fd));
    struct msghdr message = {.msg_iov = &(struct iovec){&hello, sizeof(hello)},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = fd < 0 ? 0 : sizeof(rights)};
    int door = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    if (connect(door, (void *)&address, sizeof(address.sun_family) + strlen(session)) != 0 ||
        sendmsg(door, &message, 0) < 0 || read(door, &hello, sizeof(hello)) < 0)
        abort();
    close(door);
}

static void offer_wrongly(void)
{
    static bool has_offered;
    if (has_offered)
        return;
    has_offered = true;
    int file = open(argument, O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, sizeof(*shared)) != 0 ||
        pwrite(file, &(uint32_t){WIRE_VERSION}, sizeof(uint32_t),
               offsetof(struct wire_shared, reply.version)) < 0)
        abort();
    report(file);
    report(-1);
    for (int i = 0; i < REPEATED_REPORTS; i++)
        report(shared_file);
}

static void step_in_future(void)
{
    if (!sequence)
        send_update(INT64_MAX);
}

static void keep_saving(void)
{
    shared->reply.engine.sources = -1;
    shared->reply.engine.state = WIRE_ENGINE_RUNNING;
    // Late enough that little of the recorder's patience is left.
    shared->reply.stopped_at = wire_now() - WIRE_ENGINE_PATIENCE * 19 / 20;
}

static void offer_output(void)
{
    if (shared->reply.engine.state)
        return;
    bool is_hollow = strcmp(argument, "hollow") == 0;
    int fd = is_hollow ? memfd_create(WIRE_ENGINE_MEMFD_NAME, MFD_ALLOW_SEALING)
                       : open(argument, O_RDONLY);
    if (is_hollow && (dprintf(fd, "{\"traceEvents\":[{},") < 0 || ftruncate(fd, 1L << 50) != 0))
        abort();
    shared->reply.engine.fd = fd;
    shared->reply.engine.sources = -1;
    shared->reply.engine.state = WIRE_ENGINE_SAVED;
}

static void name_library(void)
{
    if (sequence)
        return;
    struct wire_module module = {.path = add_entry(argument, strlen(argument))};
    struct wire_frame frame = {0};
    if (!fread(module.head, sizeof(module.head), 1, stdin) ||
        !fread(&frame.offset, sizeof(frame.offset), 1, stdin))
        abort();
    frame.code = add_entry(&module, sizeof(module));
    struct wire_heap block = {{WIRE_HEAP_ALLOCATION, .size = sizeof(block)},
                              .time = wire_now(),
                              .size = 1,
                              .stack.native = add_entry(&frame, sizeof(frame))};
    send_record(&block, sizeof(block));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*lie)(void);
    } modes[] = {{"noise", make_noise},      {"ranks", change_ranks}, {"ranges", claim_ranges},
                 {"future", step_in_future}, {"saving", keep_saving}, {"output", offer_output},
                 {"library", name_library},  {"slots", spoil_slots},  {"offer", offer_wrongly}};
    size_t mode = 0;
    while (argc > 1 && mode < COUNT_OF(modes) && strcmp(modes[mode].name, argv[1]) != 0)
        mode++;
    if (argc < 2 || mode == COUNT_OF(modes))
        return 2;
    argument = argv[2] ?: "";
    srandom(strtoul(argument, NULL, 10));
    share_memory();
    if ((session = getenv(WIRE_SESSION_VARIABLE)))
        report(shared_file);
    puts("ready");
    fflush(stdout);
    for (int rounds = 0; !session || rounds < LAUNCHED_ROUNDS;
         rounds += capture != 0, usleep(200)) {
        if (follow_capture())
            sequence = 0;
        for (int i = 0; capture && i < (modes[mode].lie == make_noise ? 20 : 1); i++)
            modes[mode].lie();
        follow_phase();
    }
}
