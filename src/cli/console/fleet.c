// `gputap console` on nodes, continuous profiling and access.
#include "base/clock.h"
#include "base/words.h"
#include "cli/cli.h"
#include "cli/console/command.h"
#include "cli/console/show.h"
#include "cli/values.h"

static const struct column config_columns[] = {{"name", "Configuration"},
                                               {"rate_hz", "Hz"},
                                               {"gpu_overhead_percent", "GPU %"},
                                               {"triggers", "Triggers"},
                                               {"job", "Job"},
                                               {"max_size_bytes", "Store"},
                                               {"memory_limit_bytes", "Memory"},
                                               {0}};
static const struct column plan_columns[] = {{"name", "Plan"},      {"config", "Configuration"},
                                             {"nodes", "Nodes"},    {"labels", "Labels"},
                                             {"effect", "Matches"}, {0}};

struct error *console_nodes(struct console_command *command)
{
    const struct column *columns = COLUMNS(
        {"name", "Node"}, {"health", "Health"}, {"seen_us", "Seen"}, {"process_count", "Processes"},
        {"pod_count", "Pods"}, {"labels", "Labels"}, {"reasons", "Why"});
    if (!command->word_count)
        return console_list(command, "nodes", columns,
                            "No node has joined; start 'gputap agent' on one.");
    SCOPED(json_t) json_t *node = NULL;
    struct error *error = console_fetch(command, "nodes/{}", command->words[0], &node);
    if (error || command->is_json)
        return error ?: console_show_json(node);
    return console_show(NULL, node, columns)
        ?: console_show("GPUs", json_object_get(node, "gpus"), COLUMNS({"index", "GPU"}, {"name", "Name"}, {"utilization", "Busy %"}, {"memory_used_bytes", "Used"}, {"memory_bytes", "Memory"}))
        ?: console_show("Processes", json_object_get(node, "processes"), COLUMNS({"pid", "PID"}, {"rank", "Rank"}, {"job", "Job"}, {"namespace", "Namespace"}, {"pod", "Pod"}, {"gpus", "GPUs"}, {"command", "Command"}))
        ?: console_show("Pods", json_object_get(node, "pods"), COLUMNS({"namespace", "Namespace"}, {"name", "Pod"}, {"phase", "Phase"}, {"exit_reason", "Exit"}));
}

struct error *console_jobs(struct console_command *command)
{
    return console_list(
        command, "jobs",
        COLUMNS({"name", "Name"}, {"kind", "Kind"}, {"namespace", "Namespace"}, {"node", "Node"}),
        "No node reports a job or a pod.");
}

static bool is_one_of(const char *word, const char *words)
{
    return is_listed(word, strlen(word), words);
}

/** Such as 10s or 5GB; NULL if it is none. */
static json_t *value_with_unit(const char *key, const char *text)
{
    int64_t time = 0;
    size_t size = 0;
    if (ends_with(key, "_s"))
        error_free(parse_time(key, text, &time));
    if (ends_with(key, "_bytes"))
        error_free(parse_size(key, text, INT32_MAX, &size));
    return time % SECOND ? json_real((double)time / SECOND)
           : time        ? json_integer(time / SECOND)
           : size        ? json_integer((json_int_t)size)
                         : NULL;
}

/** A field's name tells its type. */
static struct error *set_field(json_t *object, const char *key, const char *text)
{
    if (is_one_of(key, "triggers nodes"))
        return json_object_del(object, key), console_add_list(object, key, text);
    if (!*text)
        return json_object_del(object, key), NULL;
    // The server says what is wrong with a value of the wrong type.
    bool is_literal = is_one_of(strrchr(key, '_') ?: key, "_hz _percent _s _bytes _nodes");
    json_t *value =
        is_literal ? json_loads(text, JSON_DECODE_ANY, NULL) ?: value_with_unit(key, text) : NULL;
    return json_object_set_new(object, key, value ?: json_string(text)) == 0
               ? NULL
               : error_new(ERROR_USAGE, "a field must be text in UTF-8");
}

static struct error *set_label(json_t *labels, const char *key, const char *text)
{
    if (!*text)
        return json_object_del(labels, key), NULL;
    return json_object_set_new(labels, key, json_string(text)) == 0
               ? NULL
               : error_new(ERROR_USAGE, "a label must be text in UTF-8");
}

/** The words after the first, each KEY=VALUE. With `are_labels`, no key needs "labels." before it.
 */
static struct error *apply_words(const struct console_command *command, json_t *object,
                                 bool are_labels)
{
    struct error *error = NULL;
    for (size_t i = 1; i < command->word_count && !error; i++) {
        char *key = command->words[i], *equals = strchr(key, '=');
        if (!equals || equals == key)
            return error_new(ERROR_USAGE, "write '%s' as KEY=VALUE; an empty value removes it",
                             key);
        *equals = '\0';
        bool is_nested = !are_labels && starts_with(key, "labels.");
        if (is_nested && !json_is_object(json_object_get(object, "labels")))
            json_object_set_new(object, "labels", json_object());
        error = are_labels  ? set_label(object, key, equals + 1)
                : is_nested ? set_label(json_object_get(object, "labels"), key + strlen("labels."),
                                        equals + 1)
                            : set_field(object, key, equals + 1);
    }
    return error;
}

struct error *console_label(struct console_command *command)
{
    SCOPED(json_t) json_t *node = NULL;
    struct error *error = console_fetch(command, "nodes/{}", command->words[0], &node);
    if (error)
        return error;
    SCOPED(json_t)
    json_t *labels = json_deep_copy(json_object_get(node, "admin_labels")) ?: json_object();
    SCOPED(buffer) struct buffer path = {0};
    return apply_words(command, labels, true)
               ?: console_ask(&command->client, "PUT",
                              CONSOLE_PATH(&path, "nodes/{}/labels", command->words[0]), labels,
                              NULL);
}

struct error *console_history(struct console_command *command)
{
    SCOPED(buffer) struct buffer path = {0};
    CONSOLE_PATH(&path, "nodes/{}/trace/history", command->words[0]);
    if (command->word_count > 1)
        buffer_printf(&path, "/%s", command->words[1]);
    SCOPED(http_answer) struct http_answer answer = {0};
    struct error *error =
        console_send(&command->client, buffer_string(&path), (struct http_request){0}, &answer);
    if (error || command->is_json || command->word_count > 1)
        return error ?: cli_print(&answer.body);
    SCOPED(json_t) json_t *history = json_loads(buffer_string(&answer.body), 0, NULL);
    return console_show(NULL, json_object_get(history, "processes"),
                        COLUMNS({"id", "Process"}, {"rank", "Rank"}, {"from_us", "From"},
                                {"to_us", "To"}, {"command", "Command"}))
               ?: console_show("Incidents", json_object_get(history, "incidents"),
                               COLUMNS({"time_us", "Time"}, {"kind", "Kind"}, {"title", "Title"}));
}

struct error *console_configs(struct console_command *command)
{
    if (!command->word_count)
        return console_list(
            command, "configs", config_columns,
            "There is no configuration; make one with 'gputap console configs set NAME'.");
    SCOPED(json_t) json_t *config = NULL;
    return console_fetch(command, "configs/{}", command->words[0], &config)
               ?: console_show_json(config);
}

static struct error *show_plan(const json_t *plan)
{
    return console_show(NULL, plan, plan_columns)
               ?: console_show("Effect", json_object_get(plan, "effect"),
                               COLUMNS({"node", "Node"}, {"status", "Status"},
                                       {"since_us", "Since"}, {"reason", "Why"}));
}

struct error *console_plans(struct console_command *command)
{
    if (!command->word_count)
        return console_list(command, "plans", plan_columns,
                            "There is no plan; make one with 'gputap console plans set NAME "
                            "config=CONFIG nodes=NODE'.");
    SCOPED(json_t) json_t *plan = NULL;
    return console_fetch(command, "plans/{}", command->words[0], &plan)
               ?: command->is_json ? console_show_json(plan)
                                   : show_plan(plan);
}

/** Changes the named one of `kind`, or makes it. */
static struct error *set_named(struct console_command *command, const char *kind)
{
    SCOPED(buffer) struct buffer path = {0};
    CONSOLE_PATH(&path, "{}/{}", kind, command->words[0]);
    SCOPED(json_t) json_t *object = NULL;
    SCOPED(error)
    struct error *absence =
        console_ask(&command->client, "GET", buffer_string(&path), NULL, &object);
    if (absence && absence->code != ERROR_NOT_FOUND)
        return TAKE(absence);
    object = object ?: json_pack("{ss}", "name", command->words[0]);
    json_object_del(object, "effect"); // on many nodes, larger than a body may be
    SCOPED(json_t) json_t *stored = NULL;
    struct error *error =
        apply_words(command, object, false)
            ?: console_ask(&command->client, absence ? "POST" : "PUT",
                           absence ? kind : buffer_string(&path), object, &stored);
    if (error || command->is_json)
        return error ?: console_show_json(stored);
    return json_object_get(stored, "effect") ? show_plan(stored)
                                             : console_show(NULL, stored, config_columns);
}

struct error *console_set_config(struct console_command *command)
{
    return set_named(command, "configs");
}

struct error *console_set_plan(struct console_command *command)
{
    return set_named(command, "plans");
}

struct error *console_tokens(struct console_command *command)
{
    return console_list(command, "tokens",
                        COLUMNS({"id", "Id"}, {"name", "Name"}, {"role", "Role"},
                                {"namespaces", "Namespaces"}, {"node", "Node"},
                                {"created_us", "Created"}, {"expires_us", "Expires"},
                                {"revoked_us", "Revoked"}),
                        "There is no token.");
}

struct error *console_create_token(struct console_command *command)
{
    if (!json_object_get(command->body, "role"))
        return error_new(ERROR_USAGE, "give the token a --role: viewer, operator, admin or join");
    json_object_set_new(command->body, "name", json_string(command->words[0]));
    SCOPED(json_t) json_t *token = NULL;
    struct error *error = console_ask(&command->client, "POST", "tokens", command->body, &token);
    if (error || command->is_json)
        return error ?: console_show_json(token);
    puts(json_text(token, "token") ?: "");
    cli_say("The console does not keep this token, and cannot show it again.");
    return NULL;
}

struct error *console_audit(struct console_command *command)
{
    return console_list(command, "audit",
                        COLUMNS({"time_us", "Time"}, {"author", "Author"}, {"action", "Action"},
                                {"subject", "Subject"}, {"status", "Status"}, {"address", "From"}),
                        "The audit log is empty.");
}
