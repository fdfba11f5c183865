#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <openssl/crypto.h>
#include <stdarg.h>

#include "base/clock.h"

#include "base/file.h"
#include "base/variable.h"
#include "base/words.h"
#include "cli/cli.h"
#include "cli/values.h"
#include "console/access/tokens.h"
#include "console/http/serve.h"
#include "console/store/check.h"

#define DEFAULT_PORT 8480
#define MOST_MB 1000000

static const char help[] =
    "usage: gputap server [options]\n"
    "\n"
    "Serves the console, from which people profile and diagnose the nodes that run 'gputap "
    "agent'.\n"
    "Its first start prints an admin's token, which is not shown again.\n"
    "\n"
    "      --listen HOST:PORT       default: 127.0.0.1:8480. Beyond loopback, it needs one of:\n"
    "      --tls-cert FILE --tls-key FILE   PEM; read again when they change\n"
    "      --behind-proxy URL       the address of a proxy that does TLS, as browsers know it\n"
    "      --admin-token-file FILE  a token of your choice, in place of the printed one\n"
    "      --join-token-file FILE   likewise, for agents to join with\n"
    "\n"
    "      --data FOLDER            stores and caches (default: ~/.local/share/gputap/console)\n"
    "      --database URL           postgres://..., in place of SQLite (GPUTAP_DATABASE)\n"
    "      --s3 URL                 https://HOST/BUCKET[/PREFIX], in place of files in the folder\n"
    "      --retention TIME         how long records are kept (default: 30d)\n"
    "      --audit-retention TIME   and the audit log (default: 365d); 0 keeps either for ever\n"
    "      --webhook URL            is told of each stalled job (GPUTAP_WEBHOOK)\n"
    "      --lease TIME             a node that is silent for so long is offline (default: 30s)\n"
    "\n"
    "      --cache-size SIZE        of local copies of records (default: 10GB)\n"
    "      --reader-memory SIZE     for each process that analyses or shows one (default: 2GB)\n"
    "      --max-upload SIZE        of an upload, or one node's result (default: 4096MiB)\n"
    "      --rate-limit N           requests per second and token (default: 200)\n"
    "      --max-connections N      default: 16000\n"
    "      --request-timeout TIME   for a request to arrive (default: 60s)\n"
    "\n"
    "example: gputap server --listen 0.0.0.0:8443 --tls-cert console.crt --tls-key console.key\n";

enum {
    OPTION_LISTEN = 256,
    OPTION_TLS_CERT,
    OPTION_TLS_KEY,
    OPTION_BEHIND_PROXY,
    OPTION_ADMIN_TOKEN_FILE,
    OPTION_JOIN_TOKEN_FILE,
    OPTION_DATA,
    OPTION_DATABASE,
    OPTION_S3,
    OPTION_RETENTION,
    OPTION_AUDIT_RETENTION,
    OPTION_WEBHOOK,
    OPTION_LEASE,
    OPTION_CACHE_SIZE,
    OPTION_READER_MEMORY,
    OPTION_MAX_UPLOAD,
    OPTION_RATE_LIMIT,
    OPTION_MAX_CONNECTIONS,
    OPTION_REQUEST_TIMEOUT,
};

static const struct option options[] = {
    {"listen", required_argument, NULL, OPTION_LISTEN},
    {"tls-cert", required_argument, NULL, OPTION_TLS_CERT},
    {"tls-key", required_argument, NULL, OPTION_TLS_KEY},
    {"behind-proxy", required_argument, NULL, OPTION_BEHIND_PROXY},
    {"admin-token-file", required_argument, NULL, OPTION_ADMIN_TOKEN_FILE},
    {"join-token-file", required_argument, NULL, OPTION_JOIN_TOKEN_FILE},
    {"data", required_argument, NULL, OPTION_DATA},
    {"database", required_argument, NULL, OPTION_DATABASE},
    {"s3", required_argument, NULL, OPTION_S3},
    {"retention", required_argument, NULL, OPTION_RETENTION},
    {"audit-retention", required_argument, NULL, OPTION_AUDIT_RETENTION},
    {"webhook", required_argument, NULL, OPTION_WEBHOOK},
    {"lease", required_argument, NULL, OPTION_LEASE},
    {"cache-size", required_argument, NULL, OPTION_CACHE_SIZE},
    {"reader-memory", required_argument, NULL, OPTION_READER_MEMORY},
    {"max-upload", required_argument, NULL, OPTION_MAX_UPLOAD},
    {"rate-limit", required_argument, NULL, OPTION_RATE_LIMIT},
    {"max-connections", required_argument, NULL, OPTION_MAX_CONNECTIONS},
    {"request-timeout", required_argument, NULL, OPTION_REQUEST_TIMEOUT},
    {0},
};

struct token_file {
    enum role_of_token role;
    const char *path; // may be NULL
    char secret[512];
};

PRINTF_LIKE(1) static void say(const char *format, ...)
{
    char line[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    flockfile(stderr);
    cli_say("gputap: %s", line);
    funlockfile(stderr);
}

// Threads use these until the process ends.
static struct console console = {
    .options = {.retention = 30 * DAY,
                .audit_retention = 365 * DAY,
                .lease = 30 * SECOND,
                .most_file_bytes = 4ULL << 30},
    .say = say,
};
static struct serve_options serving = {.address = {LOOPBACK, DEFAULT_PORT},
                                       .most_connections = 16000,
                                       .rate = 200,
                                       .request_timeout = 60 * SECOND};
static struct token_file admin_file = {.role = TOKEN_ADMIN}, join_file = {.role = TOKEN_JOIN};

/** What follows http:// or https://, or NULL if it has neither. */
static const char *after_scheme(const char *url)
{
    return starts_with(url, "https://")  ? url + strlen("https://")
           : starts_with(url, "http://") ? url + strlen("http://")
                                         : NULL;
}

/** As a browser spells it in Origin: without a path, or the scheme's usual port. */
static struct error *take_proxy(const char *url)
{
    static char origin[300];
    const char *host = after_scheme(url), *end = host ? host + strcspn(host, "/?#@ ") : NULL;
    if (end == host || (*end && strcmp(end, "/") != 0))
        return error_new(ERROR_USAGE, "--behind-proxy takes the console's public URL without a "
                                      "path, such as https://gputap.example");
    snprintf(origin, sizeof(origin), "%.*s", (int)(end - url), url);
    char *port = strrchr(origin, ':');
    if (strcmp(port, url[4] == 's' ? ":443" : ":80") == 0)
        *port = '\0';
    serving.proxy_origin = origin;
    return NULL;
}

static struct error *take_option(int option)
{
    struct console_options *own = &console.options;
    switch (option) {
    case OPTION_LISTEN:
        return address_parse_option("--listen", optarg, &serving.address);
    case OPTION_BEHIND_PROXY:
        return take_proxy(optarg);
    case OPTION_RETENTION:
        return parse_time_or_zero("--retention", optarg, &own->retention);
    case OPTION_AUDIT_RETENTION:
        return parse_time_or_zero("--audit-retention", optarg, &own->audit_retention);
    case OPTION_LEASE:
        return parse_time("--lease", optarg, &own->lease);
    case OPTION_CACHE_SIZE:
        return parse_size("--cache-size", optarg, MOST_MB, &own->cache_bytes);
    case OPTION_READER_MEMORY:
        return parse_size("--reader-memory", optarg, MOST_MB, &own->reader_bytes);
    case OPTION_MAX_UPLOAD:
        return parse_size("--max-upload", optarg, MOST_MB, &own->most_file_bytes);
    case OPTION_RATE_LIMIT:
        return parse_count("--rate-limit", optarg, 1, &serving.rate);
    case OPTION_MAX_CONNECTIONS:
        return parse_count("--max-connections", optarg, 1, &serving.most_connections);
    case OPTION_REQUEST_TIMEOUT:
        return parse_time("--request-timeout", optarg, &serving.request_timeout);
    default:
        *(option == OPTION_TLS_CERT           ? &serving.certificate_file
          : option == OPTION_TLS_KEY          ? &serving.key_file
          : option == OPTION_ADMIN_TOKEN_FILE ? &admin_file.path
          : option == OPTION_JOIN_TOKEN_FILE  ? &join_file.path
          : option == OPTION_DATA             ? &own->data
          : option == OPTION_DATABASE         ? &own->database
          : option == OPTION_S3               ? &own->blobs
                                              : &own->webhook) = optarg;
        return NULL;
    }
}

static struct error *read_options(int argc, char **argv)
{
    struct console_options *own = &console.options;
    own->database = variable_value("GPUTAP_DATABASE");
    own->webhook = variable_value("GPUTAP_WEBHOOK");
    int option;
    struct error *error;
    while (!(error = cli_next_option(argc, argv, ":", options, &option)) && option != -1)
        if ((error = take_option(option)))
            break;
    if (error)
        return error;
    if (optind < argc)
        return error_new(ERROR_USAGE, "server takes only options, not '%s'", argv[optind]);
    if (!serving.certificate_file != !serving.key_file)
        return error_new(ERROR_USAGE, "--tls-cert and --tls-key go together; give both");
    if (own->blobs && !after_scheme(own->blobs))
        return error_new(ERROR_USAGE, "--s3 takes a URL, such as https://HOST/BUCKET");
    if (own->webhook && !after_scheme(own->webhook))
        return error_new(ERROR_USAGE, "the webhook must be an http or https URL");
    return NULL;
}

static struct error *read_token_file(struct token_file *token)
{
    if (!token->path)
        return NULL;
    SCOPED(file) FILE *file = fopen(token->path, "re");
    if (!file)
        return error_os(errno, "cannot read the token in '%s'", token->path);
    if (fscanf(file, "%511s", token->secret) == 1 && secret_is_valid(token->secret))
        return NULL;
    return error_new(ERROR_USAGE,
                     "'%s' holds no token of " SECRET_RULE "; make one with 'openssl rand -hex 32'",
                     token->path);
}

static struct error *make_data_folder(void)
{
    static char data[PATH_MAX], database[PATH_MAX], blobs[PATH_MAX];
    struct console_options *own = &console.options;
    const char *shared = variable_value("XDG_DATA_HOME"), *home = variable_value("HOME");
    if (own->data ? !*own->data : !shared && !home)
        return error_new(ERROR_USAGE, "name a folder for the console's data with --data");
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s%s/", own->data ?: shared ?: home,
             own->data ? ""
             : shared  ? "/gputap/console"
                       : "/.local/share/gputap/console");
    if (!file_make_parents(path, NULL))
        return error_os(errno, "cannot make the folder '%s'", path);
    if (!(own->data = realpath(path, data)))
        return error_os(errno, "cannot use the folder '%s'", path);
    snprintf(database, sizeof(database), "%s/console.db", data);
    snprintf(blobs, sizeof(blobs), "%s/blobs", data);
    own->database = own->database ?: database;
    own->blobs = own->blobs ?: blobs;
    return NULL;
}

static struct error *adopt_token(struct db *db, const struct token_file *file)
{
    bool is_usable = true;
    struct error *error = file->path ? token_adopt(db, file->role, file->secret, &is_usable) : NULL;
    if (!error && !is_usable)
        say("the token in '%s' has been revoked, or has another role; put a new one there",
            file->path);
    return error;
}

static struct error *announce(struct db *db)
{
    char first[SECRET_SIZE];
    struct error *error = token_make_first(db, first);
    if (error)
        return error;
    if (*first)
        printf("admin token: %s\n", first);
    if (printf("listening at %s\n", serve_url()) < 0 || fflush(stdout) != 0)
        return error_os(errno, "cannot write the output");
    if (*first)
        say("sign in there with that token, and keep it: it is not shown again");
    return NULL;
}

static struct error *start(void)
{
    SCOPED(db) struct db *db = NULL;
    return read_token_file(&admin_file) ?: read_token_file(&join_file)
           ?: serve_open(&console, &serving) ?: make_data_folder()
           ?: db_open(console.options.database, &db) ?: db_migrate(db)
           ?: blobs_open(console.options.blobs, &console.blobs) ?: stores_check(&console, db)
           ?: adopt_token(db, &admin_file) ?: adopt_token(db, &join_file) ?: serve_start()
           ?: announce(db);
}

static struct error *run_server(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL); // workers outlast main
    mallopt(M_MMAP_THRESHOLD, 1 << 20);                // so that parts go back to the system
    struct error *error = read_options(argc, argv) ?: start();
    if (!error)
        serve_run();
    return error;
}

const struct verb server_verb = {
    .name = "server",
    .summary = "serve the console, for a fleet of agents",
    .help = help,
    .run = run_server,
};
