// The input is an answer of NCCL's RAS service, or the lines to make one of.
#include "base/bytes.h"
#include "diagnose/ras/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const text_pieces[] = {
    "DEAD\n",
    "#0-1 (00000000000000ab) MISMATCH\n",
    "#0-1 (00000000000000ab) ERROR\n",
    "  Communicator ranks have different AllReduce operation counts\n",
    "  3 ranks have launched up to operation ",
    "  Rank 2 reported ",
    " -- GPU 0 managed by process 17 on node ",
    "  Process ",
    "\n",
};

static const char *const json_pieces[] = {
    "{\"hash\":\"0xab\",\"size\":2,\"ranks\":[",
    "{\"rank\":0,\"pid\":7,\"host\":\"::1\",\"collective_counts\":{\"A\":9223372036854775807}},",
    "{\"rank\":1,\"status\":{\"async_error\":99},\"collective_counts\":{\"A\":1,\"B\":-1}},",
    "{}],\"missing_ranks\":[",
    "{\"rank\":1,\"status\":{\"unresponsive\":true}}]},",
    "null]},",
};

/** Bytes from 128 stand for pieces. */
static void parse(const char *head, const char *const *pieces, size_t count, const char *tail,
                  const uint8_t *data, size_t size)
{
    SCOPED(buffer) struct buffer text = {0};
    buffer_text(&text, head);
    for (size_t i = 0; i < size; i++) {
        if (count && data[i] >= 128)
            buffer_text(&text, pieces[data[i] % count]);
        else
            buffer_append(&text, &data[i], 1);
    }
    buffer_append(&text, tail, strlen(tail) + 1);

    SCOPED(ras_report) struct ras_report report = {0};
    error_free(ras_report_parse((char *)text.data, &report));
    for (size_t i = 0; i < report.members.count; i++) {
        const struct ras_member *member = &report.members.items[i];
        const struct ras_communicator *owner = &report.communicators.items[member->communicator];
        if (i - owner->first >= owner->count ||
            (member->state == RAS_BEHIND && member->launched >= member->most_launched))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse("", NULL, 0, "", data, size);
    parse("\nErrors\n", text_pieces, COUNT_OF(text_pieces), "\nWarnings\n", data, size);
    parse("{\"communicators\":[", json_pieces, COUNT_OF(json_pieces), "{}]}", data, size);
    return 0;
}
