#include "cli/session/call.h"

#include "cli/cli.h"
#include "cli/report.h"
#include "record/files/output_name.h"

struct error *session_name_expand(const char *pattern, struct session_name *name)
{
    *name = (struct session_name){""};
    if (!pattern)
        return NULL;
    SCOPED(memory) char *text = NULL;
    SCOPED(error)
    struct error *unexpanded =
        *pattern ? output_name(pattern, &(struct output_facts){.pid = getpid()}, &text) : NULL;
    if (unexpanded)
        return error_new(ERROR_USAGE,
                         "the session's name '%s' cannot be filled in; write %%q{VAR} with a "
                         "variable that is set",
                         pattern);
    struct error *error = session_name_check(text ?: "");
    if (!error)
        snprintf(name->text, sizeof(name->text), "%s", text);
    return error;
}

struct error *session_call(const char *pattern, const struct session_request *request,
                           struct session_exchange *exchange)
{
    return session_name_expand(pattern, &exchange->name) ?: session_ask(request, exchange);
}

struct error *session_tell(const struct session_reply *reply, bool prints_summary)
{
    if (*reply->note)
        cli_say("gputap: %s", reply->note);
    VECTOR_EACH (trace, &reply->traces)
        cli_say("Saved %s", *trace);
    SCOPED(error)
    struct error *unreported = prints_summary && reply->traces.count
                                   ? report_on_capture(*vector_last(&reply->traces))
                                   : NULL;
    if (!*reply->error)
        return TAKE(unreported);
    fflush(stdout);
    return error_new(reply->is_usage_error ? ERROR_USAGE : ERROR_FAILED, "%s", reply->error);
}
