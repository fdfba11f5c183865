#include "cli/nodes/shared.h"

#include "base/words.h"
#include "cli/cli.h"
#include "cli/report.h"

bool nodes_pass_options(const struct capture_request *request, const char *left_out, word_list *out)
{
    VECTOR_EACH (word, &request->words)
        if (*word && !is_listed(*word, strcspn(*word, "="), left_out) && !vector_push(out, *word))
            return false;
    return true;
}

struct error *nodes_summarise(const word_list *paths)
{
    if (paths->count < 2)
        return paths->count ? report_on_capture(paths->items[0]) : NULL;
    SCOPED(vector) word_list words = {0};
    bool is_whole = vector_push(&words, report_verb.name) && vector_push(&words, "--");
    VECTOR_EACH (path, paths)
        is_whole &= vector_push(&words, *path);
    if (!is_whole || !vector_push(&words, NULL))
        return error_no_memory();
    optind = 0;
    return report_verb.run(words.count - 1, (char **)words.items, &(enum exit_status){EXIT_DONE});
}
