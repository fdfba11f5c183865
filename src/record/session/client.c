#include "record/session/client.h"

#include <errno.h>

#include "base/clock.h"
#include "base/print.h"
#include "base/proc.h"
#include "record/session/last_words.h"

#define DESCRIPTION_PATIENCE (10 * SECOND)

void scoped_session_exchange(struct session_exchange *exchange)
{
    scoped_session_reply(&exchange->reply);
    buffer_free(&exchange->bytes);
}

static struct error *list_live(int folder, session_name_list *live)
{
    SCOPED(vector) session_name_list all = {0};
    struct error *error = folder < 0 ? NULL : session_folder_list(folder, &all);
    VECTOR_EACH (name, &all) {
        SCOPED(fd) int connection = -1;
        SCOPED(error)
        struct error *refusal = session_folder_connect(folder, name->text, &connection);
        bool is_ours =
            !refusal || (refusal->code != ERROR_NOT_FOUND && refusal->code != ERROR_PERMISSION);
        if (!error && is_ours && !vector_push(live, *name))
            error = error_no_memory();
    }
    return error;
}

static struct error *choose(int folder, struct session_name *chosen)
{
    const char *wanted = *chosen->text ? chosen->text : NULL;
    SCOPED(vector) session_name_list live = {0};
    struct error *error = list_live(folder, &live);
    if (error)
        return error;
    SCOPED(buffer) struct buffer names = {0};
    VECTOR_EACH (name, &live) {
        if (wanted ? strcmp(name->text, wanted) == 0 : live.count == 1) {
            *chosen = *name;
            return NULL;
        }
        buffer_printf(&names, "%s'%s'", names.size ? ", " : "", name->text);
    }
    if (!live.count)
        return error_new(ERROR_NOT_FOUND,
                         "you have no session%s%s%s on this host; start the program with 'gputap "
                         "launch', as this user",
                         wanted ? " named '" : "", wanted ?: "", wanted ? "'" : "");
    if (wanted)
        return error_new(ERROR_NOT_FOUND,
                         "you have no session named '%s' on this host; choose from %s", wanted,
                         buffer_string(&names));
    return error_new(ERROR_USAGE, "you have %zu sessions on this host; name one with --session: %s",
                     live.count, buffer_string(&names));
}

static struct error *check_running(const char *name, pid_t pid)
{
    if (proc_state_of(pid) != 'T')
        return NULL;
    return error_new(ERROR_BUSY,
                     "session '%s' is stopped; continue it with 'fg' or 'kill -CONT -- -%d'", name,
                     getpgid(pid));
}

static struct error *call(int folder, const struct session_request *request, int64_t deadline,
                          struct session_exchange *exchange)
{
    const char *name = exchange->name.text;
    SCOPED(fd) int connection = -1;
    struct error *error;
    // A request that was sent to a stopped session would be carried out once it goes on.
    if ((error = session_folder_connect(folder, name, &connection)) ||
        (error = check_running(name, session_peer(connection))))
        return error;
    SCOPED(buffer) struct buffer bytes = {0};
    session_request_encode(request, &bytes);
    bool heard = session_send(connection, &bytes, deadline) &&
                 session_receive(connection, &exchange->bytes, deadline);
    if (heard && exchange->bytes.size)
        return session_reply_decode(&exchange->bytes, &exchange->reply);
    if (heard || errno == ECONNRESET || errno == EPIPE)
        return error_new(ERROR_NOT_FOUND,
                         "session '%s' ended without an answer; see what 'gputap launch' printed",
                         name);
    return error_os(errno, "session '%s' does not answer", name);
}

struct error *session_ask(const struct session_request *request, struct session_exchange *exchange)
{
    SCOPED(fd) int folder = -1;
    SCOPED(error)
    struct error *error = session_folder_open(false, &folder) ?: choose(folder, &exchange->name)
                              ?: call(folder, request, INT64_MAX, exchange);
    if (error && error->code == ERROR_NOT_FOUND && request->verb == SESSION_STOP && folder >= 0 &&
        last_words_take(folder, &exchange->name, &exchange->bytes))
        return session_reply_decode(&exchange->bytes, &exchange->reply);
    return TAKE(error);
}

static void add_row(struct table *table, int folder, const struct session_name *name)
{
    static const char *const states[] = {[SESSION_IDLE] = "idle",
                                         [SESSION_WAITING] = "waiting",
                                         [SESSION_RECORDING] = "recording",
                                         [SESSION_SAVING] = "saving"};
    SCOPED(session_exchange) struct session_exchange exchange = {.name = *name};
    SCOPED(error)
    struct error *error = call(folder, &(struct session_request){.verb = SESSION_DESCRIBE},
                               clock_now() + DESCRIPTION_PATIENCE, &exchange);
    const struct session_reply *reply = &exchange.reply;
    if (error ? error->code == ERROR_NOT_FOUND : reply->state == SESSION_ENDED)
        return;
    const char *state = !error                      ? states[reply->state]
                        : error->code == ERROR_BUSY ? "stopped"
                                                    : "unknown";
    SCOPED(buffer) struct buffer age_text = {0};
    print_long_duration(&age_text, reply->age);
    TABLE_ADD(table, cell_text(name->text), cell_text(state), cell_if(!error, cell_id(reply->pid)),
              cell_if(!error, cell_time(reply->age)),
              cell_if(!error, cell_text(buffer_string(&age_text))),
              cell_if(!error, cell_count(reply->trace_count)),
              cell_if(!error, cell_text(reply->command)));
}

struct error *sessions_table(struct table **out)
{
    static const struct column columns[] = {
        {"name", "Session"}, {"state", "State"},   {"pid", "PID"},         {"age_us", NULL},
        {NULL, "Age"},       {"traces", "Traces"}, {"command", "Command"},
    };
    SCOPED(fd) int folder = -1;
    SCOPED(vector) session_name_list live = {0};
    struct error *error;
    if ((error = session_folder_open(false, &folder)) || (error = list_live(folder, &live)))
        return error;
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    VECTOR_EACH (name, &live)
        add_row(table, folder, name);
    return table_finish(&table, out);
}
