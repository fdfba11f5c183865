#include "diagnose/ras/report.h"

#include <inttypes.h>
#include <string.h>

#include "base/json.h"
#include "base/json_count.h"
#include "base/words.h"
#include "trace/model.h"

#define MAX_COUNT (INT64_C(1) << 48)
#define MAX_VALUES 2000000 // the longest real answer that is taken has 1.2 million

static const struct ras_member nobody = {
    .rank = UNKNOWN, .pid = UNKNOWN, .launched = UNKNOWN, .most_launched = UNKNOWN};

const char *ras_state_name(enum ras_state state)
{
    static const char *const names[] = {"running", "behind", "error", "unresponsive", "dead"};
    return names[state];
}

static int64_t within(int64_t number, int64_t limit)
{
    return number >= 0 && number <= limit ? number : UNKNOWN;
}

static bool add_communicator(struct ras_report *report, uint64_t hash)
{
    return vector_push(&report->communicators,
                       (struct ras_communicator){.hash = hash, .first = report->members.count});
}

static bool add_member(struct ras_report *report, struct ras_member member)
{
    member.communicator = report->communicators.count - 1;
    if (!vector_push(&report->members, member))
        return false;
    vector_last(&report->communicators)->count++;
    return true;
}

static int64_t json_count(const json_t *object, const char *key, int64_t limit)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? within(json_integer_value(value), limit) : UNKNOWN;
}

/** NULL for the values of ncclResult_t that are no failure. */
static const char *error_name(int64_t result)
{
    static const char *const names[] = {
        NULL,
        "Unhandled CUDA error",
        "System error",
        "Internal error",
        "Invalid argument",
        "Invalid usage",
        "Remote process error",
        NULL, // in progress
    };
    return result < 0                         ? NULL
           : (size_t)result < COUNT_OF(names) ? names[result]
                                              : "Unexpected error";
}

static struct ras_member member_of_json(const json_t *rank)
{
    struct ras_member member = nobody;
    member.rank = json_count(rank, "rank", INT32_MAX);
    member.pid = json_count(rank, "pid", INT32_MAX);
    const char *host = json_text(rank, "host"), *operation;
    if (host && strcmp(host, "unknown") != 0)
        snprintf(member.host, sizeof(member.host), "%s", host);

    json_t *counts = json_object_get(rank, "collective_counts"), *count;
    json_object_foreach (counts, operation, count)
        member.launched = MIN(
            MAX(member.launched, 0) + MAX(json_count(counts, operation, MAX_COUNT), 0), MAX_COUNT);

    const json_t *status = json_object_get(rank, "status");
    const char *error = error_name(json_count(status, "async_error", INT32_MAX))
                            ?: error_name(json_count(status, "init_state", INT32_MAX));
    snprintf(member.error, sizeof(member.error), "%s", error ?: "");
    member.state = json_is_true(json_object_get(status, "considered_dead")) ? RAS_DEAD
                   : json_is_true(json_object_get(status, "unresponsive"))  ? RAS_UNRESPONSIVE
                   : error                                                  ? RAS_ERROR
                                                                            : RAS_RUNNING;
    return member;
}

static int by_rank(const void *left, const void *right)
{
    const struct ras_member *a = left, *b = right;
    return COMPARE(a->rank, b->rank);
}

static void compare_members(struct ras_report *report, int64_t size)
{
    struct ras_communicator *communicator = vector_last(&report->communicators);
    if (!communicator->count)
        return;
    struct ras_member *members = report->members.items + communicator->first;
    qsort(members, communicator->count, sizeof(*members), by_rank);
    communicator->is_whole = size == (int64_t)communicator->count;
    int64_t most = UNKNOWN;
    for (size_t i = 0; i < communicator->count; i++) {
        communicator->is_whole &= members[i].rank == (int64_t)i;
        most = MAX(most, members[i].launched);
    }
    for (struct ras_member *member = members; member < members + communicator->count; member++) {
        member->most_launched = most;
        if (member->state == RAS_RUNNING && member->launched != UNKNOWN && member->launched < most)
            member->state = RAS_BEHIND;
    }
}

static bool add_json_communicator(struct ras_report *report, const json_t *communicator)
{
    const char *hash = json_text(communicator, "hash");
    if (!add_communicator(report, hash ? strtoull(hash, NULL, 16) : 0))
        return false;
    static const char *const lists[] = {"ranks", "missing_ranks"};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        const json_t *ranks = json_object_get(communicator, lists[list]);
        for (size_t i = 0; i < json_array_size(ranks); i++)
            if (!add_member(report, member_of_json(json_array_get(ranks, i))))
                return false;
    }
    compare_members(report, json_count(communicator, "size", INT32_MAX));
    return true;
}

static struct error *not_understood(void)
{
    return error_new(ERROR_FORMAT, "its answer is cut short or in an unknown form; try NCCL's own "
                                   "client, ncclras");
}

static struct error *parse_json(const char *text, struct ras_report *report)
{
    if (json_count_values(text, strlen(text)) > MAX_VALUES)
        return not_understood();
    json_t *root = json_loads(text, 0, NULL);
    const json_t *communicators = json_object_get(root, "communicators");
    struct error *error = json_is_array(communicators) ? NULL : not_understood();
    for (size_t i = 0; !error && i < json_array_size(communicators); i++)
        if (!add_json_communicator(report, json_array_get(communicators, i)))
            error = error_no_memory();
    json_decref(root);
    return error;
}

static int64_t number_at(const char *text, int64_t limit)
{
    return text && *text >= '0' && *text <= '9' ? within(strtoll(text, NULL, 10), limit) : UNKNOWN;
}

/** A heading, such as "DEAD" or "#0-0 (00ab...) ERROR", says what the lines below it are about. */
static bool read_heading(const char *line, struct ras_report *report, struct ras_member *common)
{
    const char *hash = *line == '#' ? text_after(line, "(") : NULL;
    const char *word = hash ? text_after(hash, ") ") ?: "" : line;
    *common = nobody;
    common->state = strcmp(word, "DEAD") == 0         ? RAS_DEAD
                    : strcmp(word, "INCOMPLETE") == 0 ? RAS_UNRESPONSIVE
                    : strcmp(word, "ERROR") == 0      ? RAS_ERROR
                    : strcmp(word, "MISMATCH") == 0   ? RAS_BEHIND
                                                      : RAS_RUNNING;
    return common->state == RAS_RUNNING ||
           add_communicator(report, hash ? strtoull(hash, NULL, 16) : 0);
}

/** A line says something of one rank, or of those in the lines below it. */
static void read_statement(const char *line, struct ras_member *common)
{
    const char *error = text_after(line, " reported ");
    if (error)
        snprintf(common->error, sizeof(common->error), "%.*s",
                 (int)((strstr(error, " --") ?: strchr(error, '\0')) - error), error);
    if (strstr(line, " have different "))
        common->launched = common->most_launched = UNKNOWN;
    if (strstr(line, " launched ")) {
        common->launched = MAX(number_at(text_after(line, " up to operation "), MAX_COUNT), 0);
        common->most_launched = MAX(common->most_launched, common->launched);
    }
}

/** Counts come most common first, so that only the end of their list shows who is behind. */
static void settle_counts(struct ras_report *report, size_t first, int64_t most)
{
    for (size_t i = first; i < report->members.count; i++) {
        struct ras_member *member = &report->members.items[i];
        member->most_launched = most;
        if (member->state == RAS_BEHIND &&
            (member->launched == UNKNOWN || member->launched >= most))
            member->state = RAS_RUNNING;
    }
}

static struct error *parse_text(char *text, struct ras_report *report)
{
    char *rest = strstr(text, "\nErrors\n");
    if (!rest || !strstr(rest, "\nWarnings\n"))
        return not_understood();
    struct ras_member common = nobody;
    size_t unsettled = 0;
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (*line != ' ' || strstr(line, " have different ")) {
            settle_counts(report, unsettled, common.most_launched);
            unsettled = report->members.count;
        }
        if (*line && *line != ' ' && !read_heading(line, report, &common))
            return error_no_memory();
        read_statement(line, &common);
        struct ras_member member = common;
        member.rank = number_at(text_after(line, "  Rank "), INT32_MAX);
        member.pid = number_at(text_after(line, "  Process ") ?: text_after(line, " by process "),
                               INT32_MAX);
        const char *host = text_after(line, " on node ") ?: "";
        snprintf(member.host, sizeof(member.host), "%.*s", (int)strcspn(host, " "), host);
        if (member.state != RAS_RUNNING && (member.rank != UNKNOWN || member.pid != UNKNOWN) &&
            !add_member(report, member))
            return error_no_memory();
    }
    settle_counts(report, unsettled, common.most_launched);
    return NULL;
}

struct error *ras_report_parse(char *text, struct ras_report *out)
{
    SCOPED(ras_report) struct ras_report report = {0};
    struct error *error = *text == '{' ? parse_json(text, &report) : parse_text(text, &report);
    if (error)
        return error;
    *out = report;
    report = (struct ras_report){0};
    return NULL;
}

void scoped_ras_report(struct ras_report *report)
{
    vector_free(&report->communicators);
    vector_free(&report->members);
}
