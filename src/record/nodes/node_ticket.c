#include "record/nodes/node_ticket.h"

#include "base/bytes.h"
#include "base/hex.h"

#define DIGITS "0123456789abcdef"

char *node_ticket_print(const struct node_ticket *ticket)
{
    SCOPED(buffer) struct buffer bytes = {0};
    buffer_whole_text(&bytes, GPUTAP_VERSION);
    buffer_whole_text(&bytes, ticket->token);
    buffer_whole_text(&bytes, ticket->folder);
    buffer_whole_text(&bytes, ticket->board);
    buffer_varint(&bytes, ticket->began);
    VECTOR_EACH (option, &ticket->options)
        buffer_whole_text(&bytes, *option);
    char *word = bytes.failed ? NULL : malloc(2 * bytes.size + 1);
    return word ? hex_spell(bytes.data, bytes.size, word) : NULL;
}

struct error *node_ticket_parse(const char *word, struct node_ticket *out)
{
    size_t size = strspn(word, DIGITS) / 2;
    if (!(out->bytes = malloc(size + 1)))
        return error_no_memory();
    for (size_t i = 0; i < size; i++)
        out->bytes[i] = strtol((char[]){word[2 * i], word[2 * i + 1], '\0'}, NULL, 16);
    struct scanner in = {(const uint8_t *)out->bytes, size, word[2 * size] != '\0'};
    const char *version = scan_text(&in);
    out->token = scan_text(&in);
    out->folder = scan_text(&in);
    out->board = scan_text(&in);
    out->began = scan_at_most(&in, INT64_MAX);
    while (in.left && !in.failed)
        if (!vector_push(&out->options, (char *)scan_text(&in)))
            return error_no_memory();
    if (in.failed || strcmp(version, GPUTAP_VERSION) != 0)
        return error_new(ERROR_FORMAT, "this node has another gputap than the one that started the "
                                       "job; put the same at the same path on each node");
    return NULL;
}

void scoped_node_ticket(struct node_ticket *ticket)
{
    vector_free(&ticket->options);
    free(ticket->bytes);
}
