#include <ctype.h>
#include <sys/utsname.h>

#include "agent/options.h"
#include "base/clock.h"
#include "cli/cli.h"
#include "cli/values.h"
#include "console/task_spec.h"

#define LEAST_MEMORY_MB 64
#define LEAST_SPOOL_MB 4
#define MOST_SPOOL_MB 1000000
#define LONGEST_LABEL 253

static const char help[] =
    "usage: gputap agent --server URL [options]\n"
    "\n"
    "Makes this node part of a console: reports its GPUs and AI processes, and profiles, "
    "diagnoses\n"
    "and watches them when asked. It listens on no port. Run it as root, one on each node.\n"
    "\n"
    "      --server URL         the console, as in https://gputap.example:8443\n"
    "      --token-file FILE    has the join token (default: GPUTAP_TOKEN); only for joining\n"
    "      --ca-file FILE       trust this certificate authority, and no other\n"
    "      --allow-http         allow http:// beyond this machine\n"
    "      --node NAME          default: the host's name\n"
    "      --label KEY=VALUE,...  for plans to choose nodes by; may be repeated\n"
    "      --data DIR           for its token, results and history (default "
    "/var/lib/gputap-agent)\n"
    "      --memory-limit SIZE  of the agent with its children, up to 2GB (default 300MB)\n"
    "      --spool-limit SIZE   of the results that wait for the server (default 2GB)\n"
    "      --scan-interval TIME  how often to look for processes (default 5s)\n"
    "      --kube-api URL       name pods as this API server does; in-cluster for the pod's own\n"
    "      --kube-token-file FILE, --kube-ca-file FILE\n"
    "                           for that server (default: the service account's)\n"
    "\n"
    "Each option is also a variable: GPUTAP_MEMORY_LIMIT=1GB, GPUTAP_ALLOW_HTTP=true.\n"
    "\n"
    "  gputap agent --server https://gputap.example:8443 --token-file /etc/gputap/join\n";

enum {
    OPTION_SERVER = 256,
    OPTION_TOKEN_FILE,
    OPTION_CA_FILE,
    OPTION_ALLOW_HTTP,
    OPTION_NODE,
    OPTION_LABEL,
    OPTION_DATA,
    OPTION_MEMORY_LIMIT,
    OPTION_SPOOL_LIMIT,
    OPTION_SCAN_INTERVAL,
    OPTION_KUBE_API,
    OPTION_KUBE_TOKEN_FILE,
    OPTION_KUBE_CA_FILE,
};

static const struct option options[] = {
    {"server", required_argument, NULL, OPTION_SERVER},
    {"token-file", required_argument, NULL, OPTION_TOKEN_FILE},
    {"ca-file", required_argument, NULL, OPTION_CA_FILE},
    {"allow-http", no_argument, NULL, OPTION_ALLOW_HTTP},
    {"node", required_argument, NULL, OPTION_NODE},
    {"label", required_argument, NULL, OPTION_LABEL},
    {"data", required_argument, NULL, OPTION_DATA},
    {"memory-limit", required_argument, NULL, OPTION_MEMORY_LIMIT},
    {"spool-limit", required_argument, NULL, OPTION_SPOOL_LIMIT},
    {"scan-interval", required_argument, NULL, OPTION_SCAN_INTERVAL},
    {"kube-api", required_argument, NULL, OPTION_KUBE_API},
    {"kube-token-file", required_argument, NULL, OPTION_KUBE_TOKEN_FILE},
    {"kube-ca-file", required_argument, NULL, OPTION_KUBE_CA_FILE},
    {0},
};

static _Atomic bool interrupted;

static struct error *add_labels(const char *name, const char *text, json_t *labels)
{
    SCOPED(memory) char *copy = strdup(text);
    for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
        const char *key = strsep(&value, "=");
        SCOPED(error) struct error *bad_key = spec_check_job(name, key);
        SCOPED(error)
        struct error *bad_value = value && !*value ? NULL : spec_check_job(name, value);
        if (bad_key || bad_value || json_object_set_new(labels, key, json_string(value)))
            return error_new(ERROR_USAGE,
                             "%s takes KEY=VALUE, each up to %d printable bytes, not '%s'", name,
                             LONGEST_LABEL, text);
    }
    return copy ? NULL : error_no_memory();
}

static struct error *parse_limit(const char *name, const char *text, int least_mb, size_t most_mb,
                                 uint64_t *out)
{
    size_t bytes = 0;
    struct error *error = parse_size(name, text, most_mb, &bytes);
    *out = bytes;
    return error || bytes >= least_mb * MEGABYTE
               ? error
               : error_new(ERROR_USAGE, "%s %s is too little; give %dMB or more", name, text,
                           least_mb);
}

static struct error *take_option(int option, const char *name, const char *text,
                                 struct agent_options *asked)
{
    const char **texts[COUNT_OF(options)] = {
        [0] = &asked->server,
        [OPTION_TOKEN_FILE - OPTION_SERVER] = &asked->token_file,
        [OPTION_CA_FILE - OPTION_SERVER] = &asked->ca_file,
        [OPTION_NODE - OPTION_SERVER] = &asked->node,
        [OPTION_DATA - OPTION_SERVER] = &asked->data,
        [OPTION_KUBE_API - OPTION_SERVER] = &asked->kube_api,
        [OPTION_KUBE_TOKEN_FILE - OPTION_SERVER] = &asked->kube_token_file,
        [OPTION_KUBE_CA_FILE - OPTION_SERVER] = &asked->kube_ca_file,
    };
    int choice = 0;
    struct error *error = NULL;
    switch (option) {
    case OPTION_ALLOW_HTTP:
        error = parse_choice(name, text ?: "true", "false|true|0|1", &choice);
        asked->allows_http = choice % 2;
        return error;
    case OPTION_LABEL:
        return add_labels(name, text, asked->labels);
    case OPTION_MEMORY_LIMIT:
        return parse_limit(name, text, LEAST_MEMORY_MB, AGENT_MOST_MEMORY / MEGABYTE + 1,
                           &asked->memory_limit);
    case OPTION_SPOOL_LIMIT:
        return parse_limit(name, text, LEAST_SPOOL_MB, MOST_SPOOL_MB, &asked->spool_limit);
    case OPTION_SCAN_INTERVAL:
        return parse_time(name, text, &asked->scan_interval);
    default:
        *texts[option - OPTION_SERVER] = text;
        return *text ? NULL : error_new(ERROR_USAGE, "%s needs a value", name);
    }
}

static struct error *read_environment(struct agent_options *asked)
{
    struct error *error = NULL;
    for (const struct option *option = options; !error && option->name; option++) {
        char name[32];
        snprintf(name, sizeof(name), "GPUTAP_%s", option->name);
        for (char *letter = name; *letter; letter++)
            *letter = (char)(*letter == '-' ? '_' : toupper((unsigned char)*letter));
        const char *text = getenv(name);
        if (text && *text)
            error = take_option(option->val, name, text, asked);
    }
    return error;
}

static struct error *parse_request(int argc, char **argv, struct agent_options *asked)
{
    struct error *error = read_environment(asked);
    for (int option;
         !error && !(error = cli_next_option(argc, argv, ":", options, &option)) && option != -1;) {
        char name[32];
        snprintf(name, sizeof(name), "--%s", options[option - OPTION_SERVER].name);
        error = take_option(option, name, optarg, asked);
    }
    if (!error && optind < argc)
        return error_new(ERROR_USAGE, "agent takes no '%s'; name the console with --server",
                         argv[optind]);
    return error ?: spec_check_name("--node", asked->node);
}

static struct error *run(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    struct utsname system;
    uname(&system);
    SCOPED(json_t) json_t *labels = json_object();
    struct agent_options asked = {.node = system.nodename,
                                  .data = "/var/lib/gputap-agent",
                                  .labels = labels,
                                  .memory_limit = 300 * MEGABYTE,
                                  .spool_limit = 2000 * MEGABYTE,
                                  .scan_interval = 5 * SECOND,
                                  .ending = &interrupted,
                                  .say = cli_say};
    struct error *error = labels ? parse_request(argc, argv, &asked) : error_no_memory();
    if (error)
        return error;
    // The join token is the whole fleet's, and the children read what jobs give them.
    SCOPED(memory) char *token = strdup(getenv("GPUTAP_TOKEN") ?: "");
    asked.given_token = token;
    unsetenv("GPUTAP_TOKEN");
    cli_catch_signals(&interrupted);
    return agent_run(&asked);
}

const struct verb agent_verb = {
    .name = "agent", .summary = "make this node part of a console", .help = help, .run = run};
