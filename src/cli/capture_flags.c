// Which options each recording verb takes, and how they are told from its operands.
#include "cli/capture_flags_given.h"
#include "cli/cli.h"
#include "cli/values.h"

#define ANY (FOR_ATTACH | FOR_PROFILE | FOR_LAUNCH | FOR_START)
#define RECORDS (FOR_ATTACH | FOR_PROFILE | FOR_START)
#define RUNS (FOR_PROFILE | FOR_LAUNCH)
#define FIRST_LONG_OPTION 256

// Of several names for one flag, the first is ours.
static const struct spelling {
    enum flag flag;
    const char *name;
    int verbs;
    char letter;
    bool is_switch; // may be followed by true or false
} spellings[] = {
    // clang-format off
    {FLAG_TRACE,           "trace",                        ANY,        't', false},
    {FLAG_ENGINE,          "engine",                       ANY,        0,   false},
    {FLAG_DURATION,        "duration",                     RECORDS,    'd', false},
    {FLAG_DELAY,           "delay",                        RECORDS,    'y', false},
    {FLAG_START_AT,        "start-at",                     FOR_ATTACH, 0,   false},
    {FLAG_STEPS,           "steps",                        RECORDS,    0,   false},
    {FLAG_SKIP,            "skip",                         RECORDS,    0,   false},
    {FLAG_TIMEOUT,         "timeout",                      RECORDS,    0,   false},
    {FLAG_SLOWER_THAN,     "slower-than",                  RECORDS,    0,   false},
    {FLAG_STEP_ENTRY,      "step-entry",                   ANY,        0,   false},
    {FLAG_DCGM_FIELDS,     "dcgm-fields",                  ANY,        0,   false},
    {FLAG_ROTATION,        "trace-rotation",               RECORDS,    0,   false},
    {FLAG_RANGE,           "capture-range",                RECORDS,    'c', false},
    {FLAG_RANGE_NAME,      "nvtx-capture",                 ANY,        'p', false},
    {FLAG_RANGE_END,       "capture-range-end",            RECORDS,    0,   false},
    {FLAG_KILL,            "kill",                         RECORDS,    0,   false},
    {FLAG_OUTPUT,          "output",                       RECORDS,    'o', false},
    {FLAG_FORCE,           "force",                        RECORDS,    'f', true},
    {FLAG_FORCE,           "force-overwrite",              RECORDS,    0,   true},
    {FLAG_STATS,           "stats",                        RECORDS,    0,   true},
    {FLAG_EXPORT,          "export",                       RECORDS,    0,   false},
    {FLAG_OSRT_THRESHOLD,  "osrt-threshold",               ANY,        0,   false},
    {FLAG_OSRT_BACKTRACE,  "osrt-backtrace-threshold",     ANY,        0,   false},
    {FLAG_SAMPLE,          "sample",                       ANY,        's', false},
    {FLAG_SAMPLE_RATE,     "sampling-frequency",           ANY,        0,   false},
    {FLAG_PYTHON_SAMPLING, "python-sampling",              ANY,        0,   true},
    {FLAG_PYTHON_RATE,     "python-sampling-frequency",    ANY,        0,   false},
    {FLAG_HEAP,            "heap-memory-usage",            ANY,        0,   true},
    {FLAG_HOST_MEMORY,     "host-memory-sampling",         ANY,        0,   true},
    {FLAG_GPU_MEMORY,      "cuda-memory-usage",            ANY,        0,   true},
    {FLAG_GRAPHS,          "cuda-graph-trace",             ANY,        0,   false},
    {FLAG_PYTORCH,         "pytorch",                      ANY,        0,   false},
    {FLAG_FORKS,           "trace-fork-before-exec",       RUNS,       0,   true},
    {FLAG_FLUSH,           "flush-on-context-synchronize", ANY,        0,   true},
    {FLAG_RANKS,           "process-rank-include",         ANY,        0,   false},
    {FLAG_GPUS,            "process-gpu-include",          ANY,        0,   false},
    {FLAG_VARIABLE,        "env-var",                      RUNS,       'e', false},
    {FLAG_SHOW_OUTPUT,     "show-output",                  RUNS,       'w', true},
    {FLAG_STOP_ON_EXIT,    "stop-on-exit",                 RECORDS,    'x', true},
    {FLAG_WAIT,            "wait",                         RUNS,       0,   false},
    {FLAG_SESSION,         "session",                      RUNS | FOR_START, 0, false},
    {FLAG_SESSION,         "session-new",                  RUNS,       0,   false},
    {FLAG_NODES,           "multi-node-mode",              FOR_PROFILE, 0,  false},
    {FLAG_SSH,             "ssh",                          FOR_ATTACH | FOR_PROFILE, 0, false},
    {FLAG_HELP,            "help",                         ANY,        'h', true},
    // clang-format on
};

struct getopt_tables {
    struct option options[COUNT_OF(spellings) + 1];
    char letters[2 * COUNT_OF(spellings)];
};

static void fill_tables(enum flag_verb verb, struct getopt_tables *tables)
{
    // A command's own options are not ours.
    char *letters = stpcpy(tables->letters, verb & RUNS ? "+:" : ":");
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        const struct spelling *spelling = &spellings[i];
        tables->options[i] = (struct option){
            spelling->name, spelling->is_switch ? optional_argument : required_argument, NULL,
            FIRST_LONG_OPTION + i};
        if (spelling->letter)
            *letters++ = spelling->letter;
        if (spelling->letter && !spelling->is_switch)
            *letters++ = ':';
    }
}

static const struct spelling *spelling_of(int option)
{
    if (option >= FIRST_LONG_OPTION)
        return &spellings[option - FIRST_LONG_OPTION];
    const struct spelling *spelling = spellings;
    while (spelling->letter != option)
        spelling++;
    return spelling;
}

/** The last word is never a switch's value where a command must follow: that may be `true`. */
static const char *switch_value(enum flag_verb verb, int argc, char **argv)
{
    if (optarg)
        return optarg;
    bool follows =
        optind < argc - (verb & RUNS ? 1 : 0) &&
        (strcasecmp(argv[optind], "true") == 0 || strcasecmp(argv[optind], "false") == 0);
    return follows ? argv[optind++] : "true";
}

static struct error *refuse_for_verb(const struct spelling *spelling, const char *name,
                                     const char *verb_name)
{
    return error_new(ERROR_USAGE, "%s does not go with %s; it is for%s%s%s%s", name, verb_name,
                     spelling->verbs & FOR_ATTACH ? " 'attach'" : "",
                     spelling->verbs & FOR_PROFILE ? " 'profile'" : "",
                     spelling->verbs & FOR_LAUNCH ? " 'launch'" : "",
                     spelling->verbs & FOR_START ? " 'start'" : "");
}

static struct error *add_word(struct capture_request *request, const struct spelling *spelling,
                              const char *value)
{
    while (spelling > spellings && spelling[-1].flag == spelling->flag)
        spelling--;
    char *word;
    if (!vector_reserve(&request->words, request->words.count + 2) ||
        asprintf(&word, "--%s=%s", spelling->name, value) < 0)
        return error_no_memory();
    request->words.items[request->words.count++] = word;
    request->words.items[request->words.count] = NULL;
    return NULL;
}

static struct error *take_option(int option, int argc, char **argv, struct given_flags *given,
                                 struct capture_request *request)
{
    const struct spelling *spelling = spelling_of(option);
    char *name = given->names[spelling->flag];
    if (option >= FIRST_LONG_OPTION)
        snprintf(name, sizeof(*given->names), "--%s", spelling->name);
    else
        snprintf(name, sizeof(*given->names), "-%c", option);
    if (!(spelling->verbs & given->verb))
        return refuse_for_verb(spelling, name, argv[0]);
    const char *value = spelling->is_switch ? switch_value(given->verb, argc, argv) : optarg;
    given->values[spelling->flag] = value;
    struct error *error =
        spelling->is_switch ? parse_choice(name, value, "true|false", &(int){0}) : NULL;
    return error ?: flag_read(given, spelling->flag, request) ?: add_word(request, spelling, value);
}

struct error *capture_request_parse(enum flag_verb verb, int argc, char **argv,
                                    struct capture_request *request)
{
    if (!vector_reserve(&request->words, 1))
        return error_no_memory();
    request->words.items[0] = NULL;
    struct getopt_tables tables = {0};
    fill_tables(verb, &tables);
    struct given_flags given = {.verb = verb};
    optind = 0; // starts getopt anew
    struct error *error;
    for (int option;
         !(error = cli_next_option(argc, argv, tables.letters, tables.options, &option));)
        if (option == -1 || (error = take_option(option, argc, argv, &given, request)) ||
            request->wants_help)
            break;
    if (error || request->wants_help)
        return error;

    request->operands = argv + optind;
    request->operand_count = argc - optind;
    if (verb == FOR_START && request->operand_count)
        return error_new(ERROR_USAGE, "start takes no '%s'; name the session with --session",
                         argv[optind]);
    if ((error = flags_settle(&given, request)))
        return error;
    if (verb != FOR_START && !request->operand_count)
        return error_new(ERROR_USAGE, verb == FOR_ATTACH ? "name the job, by PID or process name"
                                                         : "name the command to run");
    return NULL;
}

bool capture_word_is_for(const char *word, enum flag_verb verb)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        size_t length = strlen(spellings[i].name);
        if (strncmp(word + 2, spellings[i].name, length) == 0 && word[2 + length] == '=')
            return spellings[i].verbs & verb;
    }
    return false;
}

void scoped_capture_request(struct capture_request *request)
{
    VECTOR_EACH (word, &request->words)
        free(*word);
    vector_free(&request->words);
}
