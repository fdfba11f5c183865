#include <errno.h>
#include <string.h>

#include "base/macros.h"
#include "cli/cli.h"

// Each list ends with NULL.
static const struct verb_group {
    const char *heading;
    const struct verb *verbs[8];
} groups[] = {
    {"A running job", {&attach_verb, &diagnose_verb, &watch_verb, &doctor_verb}},
    {"A job that gputap starts",
     {&profile_verb, &launch_verb, &start_verb, &stop_verb, &sessions_verb, &shutdown_verb}},
    {"A trace", {&analyze_verb, &report_verb, &view_verb, &stats_verb, &diff_verb, &query_verb}},
    {"Other tools' formats", {&import_verb, &export_verb}},
    {"A fleet", {&server_verb, &agent_verb, &console_verb}},
    // What gputap runs as its own children.
    {NULL, {&node_verb, &examine_verb, &answerer_verb, &digest_verb, &reader_verb}},
};

static void print_overview(FILE *out)
{
    fputs("gputap profiles a running AI job without restarting it.\n\n"
          "usage: gputap COMMAND [options]\n",
          out);
    for (const struct verb_group *group = groups; group->heading; group++) {
        fprintf(out, "\n%s\n", group->heading);
        for (const struct verb *const *verb = group->verbs; *verb; verb++)
            fprintf(out, "  %-8s %s\n", (*verb)->name, (*verb)->summary);
    }
    fputs("\nexample: gputap attach train.py -o run.tap && gputap analyze run.tap\n"
          "'gputap COMMAND --help' lists a command's options.\n",
          out);
}

static const struct verb *find_verb(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct verb *const *verb = groups[i].verbs; *verb; verb++)
            if (strcmp((*verb)->name, name) == 0)
                return *verb;
    return NULL;
}

static bool has_option(int argc, char **argv, const char *option)
{
    size_t length = strlen(option);
    for (int i = 0; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcspn(argv[i], "=") == length && strncmp(argv[i], option, length) == 0)
            return true;
    return false;
}

static bool asks_for_help(int argc, char **argv)
{
    return has_option(argc, argv, "-h") || has_option(argc, argv, "--help");
}

static enum exit_status run_verb(const struct verb *verb, int argc, char **argv)
{
    enum exit_status status = EXIT_DONE;
    SCOPED(error) struct error *error = verb->run(argc, argv, &status);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        error = error_os(errno, "cannot write the output");
    if (!error)
        return status;
    cli_say("gputap: %s", error->message);
    if (error->code != ERROR_USAGE)
        return EXIT_FAILED;
    fprintf(stderr, "See 'gputap %s --help'.\n", verb->name);
    return EXIT_USAGE;
}

enum exit_status cli_run_words(int argc, char **argv)
{
    const struct verb *verb = find_verb(*argv);
    optind = 0;
    return verb ? run_verb(verb, argc, argv) : EXIT_USAGE;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("gputap " GPUTAP_VERSION);
        return EXIT_DONE;
    }
    bool help_verb = strcmp(argv[1], "help") == 0;
    if (asks_for_help(1, argv + 1) || (help_verb && argc == 2)) {
        print_overview(stdout);
        return EXIT_DONE;
    }
    const char *name = argv[help_verb ? 2 : 1];
    const struct verb *verb = find_verb(name);
    if (!verb) {
        fprintf(stderr, "gputap: unknown command '%s'\nSee 'gputap --help'.\n", name);
        return EXIT_USAGE;
    }
    if (help_verb || (!verb->takes_command && asks_for_help(argc - 2, argv + 2))) {
        fputs(verb->help, stdout);
        return EXIT_DONE;
    }
    if ((verb == &attach_verb || verb == &diagnose_verb) && has_option(argc, argv, "--server"))
        return run_verb(&console_verb, argc, argv);
    return run_verb(verb, argc - 1, argv + 1);
}
