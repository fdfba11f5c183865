#include "diagnose/gpu/ports.h"

#include <glob.h>

#include "base/proc.h"
#include "base/words.h"
#include "diagnose/gpu/survey.h"
#include "diagnose/gpu/worker_ranks.h"
#include "trace/device_counters.h"

#define CLASS "/sys/class/infiniband/"
// More than a subnet manager's own packets come to.
#define USED_BYTES (INT64_C(1) << 30)

void ports_find(struct ports *ports)
{
    __attribute__((cleanup(globfree))) glob_t folders = {0};
    if (glob(CLASS "*/ports/*", 0, NULL, &folders) != 0)
        return;
    for (size_t i = 0; i < folders.gl_pathc && ports->count < MAX_PORTS; i++) {
        struct port *port = &ports->items[ports->count];
        ports->count +=
            sscanf(folders.gl_pathv[i], CLASS "%63[^/]/ports/%7s", port->device, port->number) == 2;
    }
}

static char *read_file(const struct port *port, const char *name)
{
    return proc_read(NULL, CLASS "%s/ports/%s/%s", port->device, port->number, name);
}

/** Without the number in "4: ACTIVE". */
static void read_words(const struct port *port, const char *name, char *out, size_t size)
{
    SCOPED(memory) char *text = read_file(port, name);
    const char *colon = text ? strstr(text, ": ") : NULL, *words = colon ? colon + 2 : text ?: "";
    snprintf(out, size, "%.*s", (int)strcspn(words, "\n"), words);
}

static bool is_wanted(const struct quantity *quantity)
{
    return quantity->is_sum || !strcmp(quantity->name, PORT_COUNTER_SENT) ||
           !strcmp(quantity->name, PORT_COUNTER_RECEIVED);
}

static void read_port(struct port *port, struct port_reading *out)
{
    scout_enter(&port->scout, "a read of its counters");
    read_words(port, "link_layer", port->link_layer, sizeof(port->link_layer));
    read_words(port, "state", out->state, sizeof(out->state));
    read_words(port, "phys_state", out->physical_state, sizeof(out->physical_state));
    read_words(port, "rate", out->rate, sizeof(out->rate));
    for (size_t q = 0; q < QUANTITY_COUNT; q++)
        for (size_t i = 0; is_wanted(&quantities[q]) && quantities[q].files[i].path; i++) {
            SCOPED(memory) char *text = read_file(port, quantities[q].files[i].path);
            out->has[q][i] = counter_parse(text, &out->counts[q][i]);
            if (out->has[q][i] && !quantities[q].is_sum)
                break;
        }
    out->time = clock_now();
}

static void survey_port(void *self)
{
    struct port *port = self;
    read_port(port, &port->first);
    scout_await_recall(&port->scout);
    read_port(port, &port->last);
}

void ports_start(struct ports *ports, struct scouts *scouts)
{
    for (size_t i = 0; i < ports->count; i++)
        scout_start(scouts, &ports->items[i].scout, survey_port);
}

struct tally {
    int64_t total, growth;
};

static int64_t scaled(uint64_t count, unsigned scale)
{
    return count > (uint64_t)INT64_MAX / scale ? INT64_MAX : (int64_t)(count * scale);
}

static struct tally tally_file(const struct port *port, size_t q, size_t i)
{
    const struct counter_file *file = &quantities[q].files[i];
    const struct port_reading *first = &port->first, *last = &port->last;
    if (!first->has[q][i] || !last->has[q][i])
        return (struct tally){UNKNOWN, UNKNOWN};
    uint64_t before = first->counts[q][i], now = last->counts[q][i];
    bool is_stuck = now == before && counter_is_stuck(file->format, now);
    uint64_t growth = counter_advance(file->format, before, now, last->time - first->time);
    return (struct tally){scaled(now, file->scale),
                          is_stuck ? UNKNOWN : scaled(growth, file->scale)};
}

/** Of a quantity's files, or of that one of them. Names those that grew in `detail`, if given. */
static struct tally tally_of(const struct port *port, const char *quantity, const char *only,
                             struct buffer *detail)
{
    struct tally sum = {UNKNOWN, UNKNOWN};
    size_t q = 0;
    while (strcmp(quantities[q].name, quantity) != 0)
        q++;
    for (size_t i = 0; quantities[q].files[i].path; i++) {
        const char *name = basename(quantities[q].files[i].path);
        if (only && strcmp(name, only) != 0)
            continue;
        struct tally one = tally_file(port, q, i);
        sum = (struct tally){known_sum(sum.total, one.total), known_sum(sum.growth, one.growth)};
        if (detail && one.growth > 0)
            buffer_printf(detail, "%s%s +%lld", detail->size ? ", " : "", name,
                          (long long)one.growth);
    }
    return sum;
}

struct holding {
    const struct ports *ports;
    uint64_t mask;
};

static void add_held_ports(const char *number, void *context)
{
    struct holding *holding = context;
    SCOPED(memory)
    char *device = proc_read(NULL, "/sys/class/infiniband_verbs/uverbs%d/ibdev", atoi(number));
    if (!device)
        return;
    device[strcspn(device, "\n")] = '\0';
    for (size_t i = 0; i < holding->ports->count; i++)
        if (!strcmp(device, holding->ports->items[i].device))
            holding->mask |= UINT64_C(1) << i;
}

static void note_port(const struct port *port, struct worker_ranks *holders,
                      struct examination *examination)
{
    char name[80], state[80];
    snprintf(name, sizeof(name), "%s/%s", port->device, port->number);
    const struct port_reading *last = &port->last;
    if (!last->time || !*last->state) {
        examination_gap(examination, examination->host_process, GAP_MATTERS, "RDMA ports",
                        "%s did not answer; look for its driver's messages in dmesg", name);
        return;
    }
    SCOPED(buffer) struct buffer detail = {0};
    struct tally sent = tally_of(port, PORT_COUNTER_SENT, NULL, NULL),
                 received = tally_of(port, PORT_COUNTER_RECEIVED, NULL, NULL),
                 errors = tally_of(port, PORT_COUNTER_ERRORS, NULL, &detail),
                 losses = tally_of(port, PORT_COUNTER_LOSSES, NULL, &detail),
                 downs = tally_of(port, PORT_COUNTER_ERRORS, "link_downed", NULL);
    bool is_up = starts_with(last->state, "ACTIVE");
    snprintf(state, sizeof(state), is_up || !*last->physical_state ? "%s" : "%s (%s)", last->state,
             last->physical_state);
    NOTE(examination, examination->host_process, "link",
         arg_text("kind", strcmp(port->link_layer, "Ethernet") ? "infiniband" : "roce"),
         arg_text("name", name), arg_text("ranks", worker_ranks_text(holders)),
         arg_text("state", state), arg_text("speed", is_up ? last->rate : NULL),
         arg_integer("is_up", is_up), arg_integer("was_up", !strcmp(port->first.state, "ACTIVE")),
         arg_integer("in_use", holders->workers > 0),
         arg_integer("was_used", MAX(sent.total, received.total) >= USED_BYTES),
         arg_integer("sent_bytes", sent.growth), arg_integer("received_bytes", received.growth),
         arg_integer("errors", errors.total), arg_integer("new_errors", errors.growth),
         arg_integer("losses", losses.total), arg_integer("new_losses", losses.growth),
         arg_integer("times_down", downs.total), arg_integer("new_times_down", downs.growth),
         arg_text("detail", buffer_string(&detail)));
}

void ports_note(const struct ports *ports, struct examination *examination)
{
    struct worker_ranks holders[MAX_PORTS] = {0};
    VECTOR_EACH (examinee, &examination->examinees) {
        struct holding holding = {ports, 0};
        if (ports->count && examinee->role == ROLE_WORKER)
            proc_visit_files(examinee->target.pid, "/dev/infiniband/uverbs", add_held_ports,
                             &holding);
        for (size_t i = 0; i < ports->count; i++)
            if (holding.mask >> i & 1)
                worker_ranks_add(&holders[i], examinee->target.rank);
    }
    for (size_t i = 0; i < ports->count; i++) {
        note_port(&ports->items[i], &holders[i], examination);
        scoped_worker_ranks(&holders[i]);
    }
}
