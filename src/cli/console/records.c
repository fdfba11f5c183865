// `gputap console` on records: making them, waiting for them, and their reports and files.
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/new_file.h"
#include "base/print.h"
#include "cli/cli.h"
#include "cli/console/command.h"
#include "cli/console/show.h"
#include "console/store/blobs.h"

#define POLL_INTERVAL (250 * MILLISECOND)
#define OUTAGE_PATIENCE (60 * SECOND)
#define MERGED_FILE "all.tap"

static const struct column record_columns[] = {{"id", "Record"},
                                               {"created_us", "Time"},
                                               {"author", "Author"},
                                               {"kind", "Kind"},
                                               {"parameters.target", "Target"},
                                               {"status", "Status"},
                                               {"verdict", "Verdict"},
                                               {"title", "Title"},
                                               {"reason", "Why"},
                                               {0}};

static bool has_status(const json_t *record, const char *status)
{
    return json_has_text(record, "status", status);
}

/** A replica may be restarting, while the record goes on. */
static struct error *await(struct console_command *command, const char *id, json_t **record)
{
    int64_t answered = clock_now();
    while (has_status(*record, "collecting") || has_status(*record, "analyzing")) {
        clock_sleep(POLL_INTERVAL);
        json_t *newer = NULL;
        SCOPED(error) struct error *error = console_fetch(command, "records/{}", id, &newer);
        bool may_pass = error && (error->code == ERROR_BUSY || error->code == ERROR_OS);
        if (error && (!may_pass || clock_now() - answered > OUTAGE_PATIENCE))
            return TAKE(error);
        if (!error) {
            answered = clock_now();
            json_decref(*record);
            *record = newer;
        }
    }
    return NULL;
}

static struct error *show_record(const json_t *record)
{
    return console_show(NULL, record, record_columns)
               ?: console_show("Nodes", json_object_get(record, "nodes"),
                               COLUMNS({"name", "Node"}, {"status", "Status"}, {"bytes", "Size"},
                                       {"reason", "Why"}))
               ?: console_show("Pods that ended", json_object_get(record, "ended"),
                               COLUMNS({"namespace", "Namespace"}, {"pod", "Pod"}, {"node", "Node"},
                                       {"time_us", "Time"}, {"reason", "Why"}));
}

static struct error *show_findings(const json_t *findings)
{
    SCOPED(buffer) struct buffer text = {0};
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        buffer_text(&text, i ? "  " : "\nFindings\n  ");
        print_visible(&text, json_text(finding, "severity") ?: "info");
        const char *const parts[] = {"title", "evidence", "location", "advice"};
        for (size_t part = 0; part < COUNT_OF(parts); part++) {
            if (!json_text(finding, parts[part]))
                continue;
            buffer_text(&text, part ? "\n    " : ": ");
            print_visible(&text, json_text(finding, parts[part]));
            const char *ranks = json_text(finding, "ranks");
            if (!part && ranks) {
                buffer_text(&text, strpbrk(ranks, ",-") ? " (ranks " : " (rank ");
                print_visible(&text, ranks);
                buffer_text(&text, ")");
            }
        }
        buffer_text(&text, "\n");
    }
    return cli_print(&text);
}

static struct error *show_missing_sources(const json_t *report)
{
    SCOPED(json_t) json_t *missing = json_array();
    size_t i;
    json_t *source;
    json_array_foreach (json_object_get(report, "sources"), i, source)
        if (!has_status(source, "recorded") && !has_status(source, "off"))
            json_array_append(missing, source);
    return console_show("Missing", missing,
                        COLUMNS({"name", "Source"}, {"status", "Status"}, {"reason", "Why"}));
}

/** Such as that the job ended in the middle. */
static struct error *show_note(const json_t *report)
{
    SCOPED(buffer) struct buffer text = {0};
    if (*(json_text(report, "note") ?: "")) {
        buffer_text(&text, "\nNote: ");
        print_visible(&text, json_text(report, "note"));
        buffer_text(&text, "\n");
    }
    return cli_print(&text);
}

static struct error *show_report(struct console_command *command, const char *id,
                                 const json_t *record)
{
    SCOPED(json_t) json_t *report = NULL;
    struct error *error = console_fetch(command, "records/{}/report", id, &report);
    const char *verdict = json_text(report, "verdict");
    if (verdict && strcmp(verdict, "healthy") != 0 && strcmp(verdict, "unknown") != 0)
        *command->status = EXIT_FAULT_FOUND;
    if (error || command->is_json)
        return error ?: console_show_json(report);
    const struct column *processes =
        COLUMNS({"host", "Node"}, {"pid", "PID"}, {"rank", "Rank"}, {"command", "Command"});
    error = show_record(record)
        ?: console_show(verdict ? "To blame" : "Processes", json_object_get(report, verdict ? "culprits" : "processes"), processes)
        ?: show_findings(json_object_get(report, "findings"))
        ?: console_show("Not examined", json_object_get(report, "unexamined"), COLUMNS({"subject", "What"}, {"host", "Node"}, {"pid", "PID"}, {"reason", "Why"}))
        ?: show_missing_sources(report) ?: show_note(report);
    putchar('\n');
    fflush(stdout);
    cli_say("The whole report: %s/records/%s/", buffer_string(&command->client.base), id);
    return error;
}

static bool write_piece(void *file, const void *data, size_t size)
{
    return fwrite(data, 1, size, file) == size;
}

static struct error *download(struct console_command *command, const char *id, const char *name,
                              const char *output)
{
    SCOPED(new_file) struct new_file file = {0};
    struct error *error = new_file_open(output, command->force, &file);
    if (error)
        return error;
    SCOPED(file) FILE *stream = fdopen(file.fd, "w");
    if (!stream)
        return error_no_memory();
    SCOPED(buffer) struct buffer path = {0};
    SCOPED(http_answer) struct http_answer answer = {0};
    SCOPED(error)
    struct error *failure =
        console_send(&command->client, CONSOLE_PATH(&path, "records/{}/files/{}", id, name),
                     (struct http_request){.take = write_piece, .context = stream}, &answer);
    if (ferror(stream) || fclose(TAKE(stream)) != 0)
        return error_os(errno, "cannot write '%s'", output);
    if (failure || (failure = new_file_commit(&file)))
        return TAKE(failure);
    cli_say("Saved %s", output);
    return NULL;
}

/** Waits for a record that is under way, and shows what came of it. */
static struct error *follow(struct console_command *command, json_t **record)
{
    SCOPED(memory) char *id = strdup(json_text(*record, "id") ?: "");
    if (!id)
        return error_no_memory();
    if (!command->waits)
        return command->is_json ? console_show_json(*record)
                                : console_show(NULL, *record, record_columns);
    if (has_status(*record, "collecting"))
        cli_say("Record %s is being collected; it goes on after Ctrl-C", id);
    struct error *error = await(command, id, record);
    if (error)
        return error;
    if (!has_status(*record, "completed"))
        return (command->is_json ? console_show_json(*record) : show_record(*record))
                   ?: error_new(ERROR_FAILED, "record %s has no report: %s", id,
                                json_text(*record, "reason") ?: "it was cancelled");
    return show_report(command, id, *record)
               ?: command->output ? download(command, id, MERGED_FILE, command->output)
                                  : NULL;
}

/** Before the wait for a record. */
static struct error *check_output(const struct console_command *command)
{
    if (command->output && !command->waits)
        return error_new(ERROR_USAGE, "-o needs the finished record; leave out --no-wait");
    return command->output ? new_file_check(command->output, command->force) : NULL;
}

static struct error *post_and_follow(struct console_command *command, const char *path,
                                     const json_t *body)
{
    SCOPED(json_t) json_t *record = NULL;
    return check_output(command) ?: console_ask(&command->client, "POST", path, body, &record) ?: follow(command, &record);
}

static struct error *add_processes(json_t *target, const char *list)
{
    SCOPED(json_t) json_t *words = json_object();
    struct error *error = console_add_list(words, "names", list);
    const json_t *names = json_object_get(words, "names");
    for (size_t i = 0; i < json_array_size(names) && !error; i++) {
        const char *word = json_string_value(json_array_get(names, i));
        bool is_pid = !word[strspn(word, "0123456789")];
        error = console_add_list(target, is_pid ? "pids" : "names", is_pid ? "" : word);
        if (is_pid)
            json_array_append_new(json_object_get(target, "pids"),
                                  json_integer(strtoll(word, NULL, 10)));
    }
    return error;
}

static struct error *create(struct console_command *command, const char *kind)
{
    if (!json_object_size(command->target))
        return error_new(ERROR_USAGE, "say where the processes are, with --node, --pod or --job");
    json_object_set(command->target, "namespaces", json_object_get(command->body, "namespaces"));
    json_object_del(command->body, "namespaces");
    struct error *error = NULL;
    for (size_t i = 0; i < command->word_count && !error; i++)
        error = add_processes(command->target, command->words[i]);
    json_object_set_new(command->body, "kind", json_string(kind));
    json_object_set(command->body, "target", command->target);
    return error ?: post_and_follow(command, "records", command->body);
}

struct error *console_profile(struct console_command *command)
{
    return create(command, "profile");
}

struct error *console_diagnose(struct console_command *command)
{
    return create(command, "diagnosis");
}

struct error *console_rerun(struct console_command *command)
{
    SCOPED(buffer) struct buffer path = {0};
    return post_and_follow(command, CONSOLE_PATH(&path, "records/{}/rerun", command->words[0]),
                           NULL);
}

struct error *console_cancel(struct console_command *command)
{
    SCOPED(buffer) struct buffer path = {0};
    return console_ask(&command->client, "POST",
                       CONSOLE_PATH(&path, "records/{}/cancel", command->words[0]), NULL, NULL);
}

struct error *console_records(struct console_command *command)
{
    if (!command->word_count)
        return console_list(command, "records", record_columns,
                            "There is no record; make one with 'gputap console profile'.");
    SCOPED(json_t) json_t *record = NULL;
    struct error *error = console_fetch(command, "records/{}", command->words[0], &record);
    if (error || command->is_json)
        return error ?: console_show_json(record);
    return show_record(record)
               ?: console_show("Parameters", json_object_get(record, "parameters"), COLUMNS({"sources", "Sources"}, {"duration_s", "Seconds"}, {"steps", "Steps"}, {"skip", "Skip"}, {"entry_module", "Module"}, {"entry_function", "Function"}))
               ?: console_show("Files", json_object_get(record, "files"),
                               COLUMNS({"name", "File"}, {"bytes", "Size"}));
}

struct error *console_report(struct console_command *command)
{
    SCOPED(json_t) json_t *record = NULL;
    return check_output(command) ?: console_fetch(command, "records/{}", command->words[0], &record)
               ?: follow(command, &record);
}

struct error *console_download(struct console_command *command)
{
    const char *id = command->words[0], *name = command->word_count > 1 ? command->words[1] : NULL;
    SCOPED(buffer) struct buffer usual = {0};
    buffer_printf(&usual, "%s%s%s", id, name ? "-" : "", name ?: ".tap");
    return download(command, id, name ?: MERGED_FILE, command->output ?: buffer_string(&usual));
}

static struct error *send_parts(struct console_command *command, FILE *file, const char *id,
                                json_int_t *count)
{
    static const char *const headers[] = {"Content-Type: application/octet-stream", NULL};
    SCOPED(memory) char *part = malloc(PART_SIZE);
    struct error *error = part ? NULL : error_no_memory();
    for (size_t size; !error && (size = fread(part, 1, PART_SIZE, file)); ++*count) {
        SCOPED(buffer) struct buffer path = {0};
        SCOPED(http_answer) struct http_answer answer = {0};
        CONSOLE_PATH(&path, "uploads/{}/parts/", id);
        print_integer(&path, *count);
        error = console_send(
            &command->client, buffer_string(&path),
            (struct http_request){.method = "PUT", .headers = headers, .body = part, .size = size},
            &answer);
    }
    return error ?: ferror(file) ? error_os(errno, "cannot read '%s'", command->words[0]) : NULL;
}

struct error *console_upload(struct console_command *command)
{
    const char *name = command->words[0];
    if (command->word_count > 1)
        return error_new(ERROR_USAGE, "a record takes one file; join yours with 'gputap import "
                                      "FILE... -o run.tap'");
    SCOPED(file) FILE *file = fopen(name, "re");
    struct stat status;
    if (!file || fstat(fileno(file), &status) != 0)
        return error_os(errno, "cannot read '%s'", name);
    if (!S_ISREG(status.st_mode))
        return error_new(ERROR_USAGE,
                         "'%s' is not a file; make one with 'gputap import %s -o run.tap'", name,
                         name);
    json_object_set_new(command->body, "name",
                        json_string(basename(name)) ?: json_string("upload"));
    json_object_set_new(command->body, "bytes", json_integer(status.st_size));
    SCOPED(json_t) json_t *record = NULL;
    struct error *error = console_ask(&command->client, "POST", "uploads", command->body, &record);
    const char *id = json_text(record, "id") ?: "";
    json_int_t count = 0;
    if (error || (error = send_parts(command, file, id, &count)))
        return error;
    SCOPED(buffer) struct buffer path = {0};
    SCOPED(json_t) json_t *ending = json_pack("{sI}", "parts", count);
    return post_and_follow(command, CONSOLE_PATH(&path, "uploads/{}/finish", id), ending);
}
