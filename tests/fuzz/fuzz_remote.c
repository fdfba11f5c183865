// What comes from other hosts, and the words that lead to them.
#include "record/nodes/node_pattern.h"
#include "record/nodes/node_ticket.h"
#include "record/remote/bootstrap.h"
#include "record/remote/clocks.h"
#include "record/remote/destination.h"
#include "record/remote/frames.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_connection(const uint8_t *data, size_t size)
{
    struct queue queue = {0};
    buffer_append(&queue.bytes, data, size);
    struct frame frame;
    struct greeting greeting;
    if (*data & 1 && queue_take_line(&queue, &frame)) {
        char line[512];
        snprintf(line, sizeof(line), "%s%.*s", *data & 2 ? "a yes Linux " : "", (int)frame.size,
                 (const char *)frame.body);
        if (greeting_parse(line, strlen(line), "a", &greeting))
            error_free(greeting_check(&greeting) ?: bootstrap_failure(greeting.library));
    }
    struct clock_lead leads[2] = {0};
    for (int i = 0; frame_take(&queue, &frame); i++) {
        clock_lead_narrow(&leads[i % 2], i, frame_number(&frame), i + 3);
        char name[NODE_NAME_SIZE];
        node_name_clean(frame.body, frame.size, name);
        if (strpbrk(name, "/%") || strchr(".-", *name))
            abort();
    }
    clock_leads_settle((struct clock_lead *[]){&leads[0], &leads[1]}, COUNT_OF(leads));
    buffer_free(&queue.bytes);
}

static void read_ticket(const char *text, const uint8_t *data, size_t size)
{
    SCOPED(memory) char *start = node_ticket_print(&(struct node_ticket){text, "", "", .began = 1});
    SCOPED(buffer) struct buffer word = {0};
    buffer_text(&word, start);
    for (size_t i = 0; i < size; i++)
        buffer_printf(&word, "%02x", data[i]);
    SCOPED(node_ticket) struct node_ticket ticket = {0};
    SCOPED(node_ticket) struct node_ticket raw = {0};
    error_free(node_ticket_parse(buffer_string(&word), &ticket));
    error_free(node_ticket_parse(text, &raw));
    if (strcmp(ticket.token, text) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    read_connection(data, size);
    SCOPED(memory) char *text = strndup((const char *)data, size);
    read_ticket(text, data, size);
    free(node_pattern(text, "host", size % 2));
    SCOPED(vector) destination_list hosts = {0};
    error_free(destinations_parse(text, &hosts));
    VECTOR_EACH (host, &hosts)
        if (*host->host == '-' || *host->user == '-' || strpbrk(host->host, " $;`'\"\n"))
            abort();
    return 0;
}
