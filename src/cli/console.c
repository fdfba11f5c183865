#include "base/clock.h"
#include "cli/console/command.h"
#include "cli/values.h"

static const char help[] =
    "usage: gputap console COMMAND [options] --server URL\n"
    "\n"
    "Does all that the console's pages do. The token comes from GPUTAP_TOKEN or --token-file, and\n"
    "GPUTAP_SERVER may stand for --server. --json prints the API's own answer.\n"
    "\n"
    "  nodes [NODE]                  all nodes, or one with its GPUs, processes and pods\n"
    "  jobs                          the jobs and pods on them\n"
    "  profile [TARGET...] WHERE     record, wait, and print the report. TARGET is PIDs and names\n"
    "      -t SOURCES, -d TIME (1 to 30s; default 2s), --steps N, --skip N, --step-entry "
    "MODULE:FUNCTION\n"
    "  diagnose WHERE [-d TIME]      one verdict across nodes; the exit status is 3 for a fault\n"
    "      WHERE is --node NODE,...  --pod NAMESPACE/NAME,...  or --job PREFIX,\n"
    "      which --namespace NS,... narrows\n"
    "      -o FILE [-f] also downloads the trace; --no-wait returns at once\n"
    "  upload FILE                   make a record of a trace that you have\n"
    "  records [ID] [--limit N]      all records, or one\n"
    "  records report|rerun|cancel|delete ID\n"
    "  records download ID [FILE] [-o FILE] [-f]\n"
    "  configs [NAME]                configurations of continuous profiling\n"
    "  configs set NAME [FIELD=VALUE...]   such as rate_hz=20 triggers=slow,hang max_age_s=7d\n"
    "  plans [NAME]                  plans, and where each took effect\n"
    "  plans set NAME config=CONFIG [nodes=NODE,...] [labels.KEY=VALUE...] [all_nodes=true]\n"
    "  configs|plans delete NAME\n"
    "  history NODE [ROUTE]          what was kept; ROUTE is such as 'flame?process=ID'\n"
    "for admins:\n"
    "  nodes label NODE KEY=VALUE... an empty value removes the label\n"
    "  nodes delete NODE             revokes its token, so that it may join again\n"
    "  tokens\n"
    "  tokens create NAME --role viewer|operator|admin|join [--namespace NS,...] [--expires TIME]\n"
    "  tokens revoke ID\n"
    "  audit [--limit N]\n"
    "\n"
    "      --ca-file FILE            the authority of the server's certificate (GPUTAP_CA_FILE)\n"
    "      --allow-http              send the token unencrypted to another machine\n"
    "\n"
    "  gputap console profile --job llama-7b --steps 5 -o run.tap\n"
    "  gputap console diagnose --job llama-7b\n"
    "\n"
    "With --server, 'gputap attach' and 'gputap diagnose' are these two commands.\n";

enum {
    OPTION_SERVER = 256,
    OPTION_TOKEN_FILE,
    OPTION_CA_FILE,
    OPTION_ALLOW_HTTP,
    OPTION_JSON,
    OPTION_NODE,
    OPTION_POD,
    OPTION_JOB,
    OPTION_STEPS,
    OPTION_SKIP,
    OPTION_STEP_ENTRY,
    OPTION_NO_WAIT,
    OPTION_LIMIT,
    OPTION_ROLE,
    OPTION_NAMESPACE,
    OPTION_EXPIRES,
};

static const struct option options[] = {
    {"server", required_argument, NULL, OPTION_SERVER},
    {"token-file", required_argument, NULL, OPTION_TOKEN_FILE},
    {"ca-file", required_argument, NULL, OPTION_CA_FILE},
    {"allow-http", no_argument, NULL, OPTION_ALLOW_HTTP},
    {"json", no_argument, NULL, OPTION_JSON},
    {"node", required_argument, NULL, OPTION_NODE},
    {"pod", required_argument, NULL, OPTION_POD},
    {"job", required_argument, NULL, OPTION_JOB},
    {"trace", required_argument, NULL, 't'},
    {"duration", required_argument, NULL, 'd'},
    {"steps", required_argument, NULL, OPTION_STEPS},
    {"skip", required_argument, NULL, OPTION_SKIP},
    {"step-entry", required_argument, NULL, OPTION_STEP_ENTRY},
    {"output", required_argument, NULL, 'o'},
    {"force", no_argument, NULL, 'f'},
    {"no-wait", no_argument, NULL, OPTION_NO_WAIT},
    {"limit", required_argument, NULL, OPTION_LIMIT},
    {"role", required_argument, NULL, OPTION_ROLE},
    {"namespace", required_argument, NULL, OPTION_NAMESPACE},
    {"expires", required_argument, NULL, OPTION_EXPIRES},
    {0},
};

#define FOLLOWS " output force no-wait "
#define FINDS " node pod job namespace duration step-entry" FOLLOWS

// Those of two words come first.
static const struct subcommand {
    const char *noun, *verb;
    size_t least, most;  // operands
    const char *options; // beyond those of the connection and --json
    console_action *run; // NULL to delete the one of `noun` that is named
} subcommands[] = {
    {"nodes", "label", 2, SIZE_MAX, "", console_label},
    {"nodes", "delete", 1, 1, "", NULL},
    {"records", "report", 1, 1, FOLLOWS, console_report},
    {"records", "download", 1, 2, " output force ", console_download},
    {"records", "rerun", 1, 1, FOLLOWS, console_rerun},
    {"records", "cancel", 1, 1, "", console_cancel},
    {"records", "delete", 1, 1, "", NULL},
    {"configs", "set", 1, SIZE_MAX, "", console_set_config},
    {"configs", "delete", 1, 1, "", NULL},
    {"plans", "set", 1, SIZE_MAX, "", console_set_plan},
    {"plans", "delete", 1, 1, "", NULL},
    {"tokens", "create", 1, 1, " role namespace expires ", console_create_token},
    {"tokens", "revoke", 1, 1, "", NULL},
    {"nodes", NULL, 0, 1, " limit ", console_nodes},
    {"jobs", NULL, 0, 0, " limit ", console_jobs},
    {"profile", NULL, 0, SIZE_MAX, " trace steps skip" FINDS, console_profile},
    {"attach", NULL, 0, SIZE_MAX, " trace steps skip" FINDS, console_profile},
    {"diagnose", NULL, 0, SIZE_MAX, FINDS, console_diagnose},
    {"upload", NULL, 1, SIZE_MAX, " no-wait ", console_upload},
    {"records", NULL, 0, 1, " limit ", console_records},
    {"configs", NULL, 0, 1, "", console_configs},
    {"plans", NULL, 0, 1, "", console_plans},
    {"history", NULL, 1, 2, "", console_history},
    {"tokens", NULL, 0, 0, " limit ", console_tokens},
    {"audit", NULL, 0, 0, " limit ", console_audit},
};

static struct error *set_text(json_t *object, const char *key, const char *text, size_t size)
{
    return json_object_set_new(object, key, json_stringn(text, size)) == 0
               ? NULL
               : error_new(ERROR_USAGE, "the %s is not valid UTF-8", key);
}

static struct error *set_count(json_t *body, const char *option, size_t least)
{
    size_t count = 0;
    struct error *error = parse_count(option, optarg, least, &count);
    json_object_set_new(body, option + strlen("--"), json_integer(count));
    return error;
}

static struct error *take_field(int option, struct console_command *command)
{
    json_t *body = command->body;
    int64_t time = 0;
    struct error *error = NULL;
    switch (option) {
    case OPTION_NODE:
        return console_add_list(command->target, "nodes", optarg);
    case OPTION_POD:
        return console_add_list(command->target, "pods", optarg);
    case OPTION_JOB:
        return set_text(command->target, "job", optarg, strlen(optarg));
    case 't':
        return console_add_list(body, "sources", optarg);
    case OPTION_NAMESPACE:
        return console_add_list(body, "namespaces", optarg);
    case OPTION_ROLE:
        return set_text(body, "role", optarg, strlen(optarg));
    case OPTION_STEPS:
        return set_count(body, "--steps", 1);
    case OPTION_SKIP:
        return set_count(body, "--skip", 0);
    case OPTION_STEP_ENTRY:
        return check_step_entry(optarg)
                   ?: set_text(body, "entry_module", optarg, strcspn(optarg, ":"))
                   ?: set_text(body, "entry_function", strchr(optarg, ':') + 1, strlen(strchr(optarg, ':') + 1));
    case 'd':
        error = parse_time_or_zero("-d", optarg, &time);
        json_object_set_new(body, "duration_s",
                            time % SECOND ? json_real((double)time / SECOND)
                                          : json_integer(time / SECOND));
        return error;
    default:
        error = parse_time("--expires", optarg, &time);
        json_object_set_new(body, "expires_us",
                            json_integer((clock_read(CLOCK_REALTIME) + time) / 1000));
        return error;
    }
}

static struct error *take_option(int option, struct console_command *command)
{
    const char **text = option == OPTION_SERVER       ? &command->client.server
                        : option == OPTION_TOKEN_FILE ? &command->client.token_file
                        : option == OPTION_CA_FILE    ? &command->client.ca_file
                        : option == OPTION_LIMIT      ? &command->limit
                        : option == 'o'               ? &command->output
                                                      : NULL;
    if (text)
        *text = optarg;
    else if (option == OPTION_ALLOW_HTTP)
        command->client.allows_http = true;
    else if (option == OPTION_JSON)
        command->is_json = true;
    else if (option == OPTION_NO_WAIT)
        command->waits = false;
    else if (option == 'f')
        command->force = true;
    else
        return take_field(option, command);
    return NULL;
}

/** `given` has a bit for each of `options`. */
static struct error *check_options(const struct subcommand *subcommand, uint32_t given)
{
    for (size_t i = 0; options[i].name; i++) {
        char word[32];
        snprintf(word, sizeof(word), " %s ", options[i].name);
        bool is_common = options[i].val >= OPTION_SERVER && options[i].val <= OPTION_JSON;
        if (given >> i & 1 && !is_common && !strstr(subcommand->options, word))
            return error_new(ERROR_USAGE, "--%s does not go with 'console %s'", options[i].name,
                             subcommand->noun);
    }
    return NULL;
}

static struct error *choose(struct console_command *command, const struct subcommand **out)
{
    if (!command->word_count)
        return error_new(ERROR_USAGE, "name a command, such as nodes, profile or records");
    for (*out = subcommands; *out < subcommands + COUNT_OF(subcommands); ++*out) {
        const struct subcommand *it = *out;
        size_t taken = it->verb ? 2 : 1;
        if (command->word_count < taken || strcmp(command->words[0], it->noun) != 0 ||
            (it->verb && strcmp(command->words[1], it->verb) != 0))
            continue;
        command->words += taken;
        command->word_count -= taken;
        if (command->word_count >= it->least && command->word_count <= it->most)
            return NULL;
        return error_new(ERROR_USAGE, "'console %s%s%s' has too %s operands", it->noun,
                         it->verb ? " " : "", it->verb ?: "",
                         command->word_count < it->least ? "few" : "many");
    }
    return error_new(ERROR_USAGE, "unknown command 'console %s'", command->words[0]);
}

static void scoped_console_command(struct console_command *command)
{
    scoped_console_client(&command->client);
    json_decref(command->body);
    json_decref(command->target);
}

static struct error *run(int argc, char **argv, enum exit_status *status)
{
    SCOPED(console_command)
    struct console_command command = {
        .body = json_object(), .target = json_object(), .waits = true, .status = status};
    uint32_t given = 0;
    struct error *error;
    for (int option; !(error = cli_next_option(argc, argv, ":t:d:o:f", options, &option));) {
        if (option == -1 || (error = take_option(option, &command)))
            break;
        for (size_t i = 0; options[i].name; i++)
            given |= (uint32_t)(options[i].val == option) << i;
    }
    command.words = argv + optind;
    command.word_count = argc - optind;
    const struct subcommand *subcommand = subcommands;
    if (error || (error = choose(&command, &subcommand)) ||
        (error = check_options(subcommand, given)) ||
        (error = console_client_open(&command.client)))
        return error;
    if (subcommand->run)
        return subcommand->run(&command);
    SCOPED(buffer) struct buffer path = {0};
    return console_ask(&command.client, "DELETE",
                       CONSOLE_PATH(&path, "{}/{}", subcommand->noun, command.words[0]), NULL,
                       NULL);
}

const struct verb console_verb = {
    .name = "console", .summary = "use a console from the command line", .help = help, .run = run};
