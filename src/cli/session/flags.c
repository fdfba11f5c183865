#include "cli/session/flags.h"

#include <fnmatch.h>

// These are inherited as long as they go with the rest: a threshold, say, only with its source.
#define DEPENDENT "--@(osrt-*|flush-on-context-synchronize=*|*sampling-frequency=*)"
#define TRACE "--trace=*"

static bool matches(const char *pattern, const char *word)
{
    return fnmatch(pattern, word, FNM_EXTMATCH) == 0;
}

static struct error *parse(const session_words *inherited, const session_words *own,
                           struct capture_request *request)
{
    SCOPED(vector) session_words words = {0};
    bool kept = vector_push(&words, "start");
    VECTOR_EACH (word, inherited)
        kept &= vector_push(&words, *word);
    VECTOR_EACH (word, own)
        kept &= vector_push(&words, *word);
    if (!kept || !vector_push(&words, NULL))
        return error_no_memory();
    struct error *error = capture_request_parse(FOR_START, words.count - 1, words.items, request);
    request->operands = NULL;
    return error;
}

static bool is_accepted(const session_words *inherited, const session_words *own)
{
    SCOPED(capture_request) struct capture_request trial = {0};
    SCOPED(error) struct error *error = parse(inherited, own, &trial);
    return !error;
}

struct error *session_flags_merge(const struct capture_request *launch, const session_words *start,
                                  struct capture_request *merged)
{
    bool has_sources = false;
    VECTOR_EACH (word, start)
        has_sources |= matches(TRACE, *word);
    SCOPED(vector) session_words inherited = {0};
    if (!vector_reserve(&inherited, launch->words.count))
        return error_no_memory();
    VECTOR_EACH (word, &launch->words)
        if (capture_word_is_for(*word, FOR_LAUNCH) && capture_word_is_for(*word, FOR_START) &&
            !matches(DEPENDENT, *word) && !(has_sources && matches(TRACE, *word)))
            inherited.items[inherited.count++] = *word;
    VECTOR_EACH (word, &launch->words)
        if (matches(DEPENDENT, *word)) {
            inherited.items[inherited.count++] = *word;
            inherited.count -= !is_accepted(&inherited, start);
        }
    struct error *error = parse(&inherited, start, merged);
    merged->capture.settings.traces_forks = launch->capture.settings.traces_forks;
    return error;
}
