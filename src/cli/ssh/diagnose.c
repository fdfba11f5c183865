#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/nodes/shared.h"
#include "cli/ssh/ssh.h"
#include "diagnose/absence.h"

/** The caller frees *path. */
static struct error *name_evidence(const struct fleet *fleet, const struct ssh_host *host,
                                   const struct diagnose_files *files, char **path)
{
    SCOPED(memory) char *pattern = fleet_pattern(fleet, host, files->evidence);
    return pattern ? output_name(pattern, &(struct output_facts){0}, path) : error_no_memory();
}

static struct error *check_files(const struct fleet *fleet, const struct examine_request *request,
                                 const struct diagnose_files *files)
{
    VECTOR_EACH (host, &fleet->hosts) {
        if (!files->evidence || host->stage != HOST_READY)
            continue;
        SCOPED(memory) char *path = NULL;
        struct error *error =
            name_evidence(fleet, host, files, &path)
                ?: diagnose_files_check(&(struct diagnose_files){path, files->page, files->force},
                                        request);
        if (error)
            return error;
    }
    return NULL;
}

static struct error *run_verb(struct fleet *fleet, const struct examine_request *request)
{
    char duration[48] = "--duration=0";
    if (request->duration)
        snprintf(duration, sizeof(duration), "--duration=%" PRId64 ".%09" PRId64,
                 request->duration / SECOND, request->duration % SECOND);
    SCOPED(vector) word_list words = {0};
    bool is_whole = vector_push(&words, duration);
    if (request->stays_outside)
        is_whole &= vector_push(&words, "--no-probe");
    if (request->hides_bystanders)
        is_whole &= vector_push(&words, "--hide-bystanders");
    if (request->jobs.prefix)
        is_whole &= vector_push(&words, "--job") && vector_push(&words, request->jobs.prefix);
    if (request->step_entry)
        is_whole &= vector_push(&words, "--step-entry") && vector_push(&words, request->step_entry);
    is_whole &= vector_push(&words, "--");
    for (size_t i = 0; i < request->jobs.target_count; i++)
        is_whole &= vector_push(&words, request->jobs.targets[i]);
    return is_whole ? fleet_run(fleet, diagnose_verb.name, "evidence.tap", words.items, words.count)
                    : error_no_memory();
}

static struct error *note_absence(struct ssh_host *host)
{
    struct inbox *inbox = &host->inbox;
    scoped_fd(&inbox->memory_fd);
    inbox->memory_fd = -1;
    const char *reason = host->failure      ? host->failure->message
                         : *host->complaint ? host->complaint
                                            : "gputap ended there before it had any evidence";
    return inbox_begin(inbox, 0)
               ?: absence_write(fcntl(inbox->memory_fd, F_DUPFD_CLOEXEC, 0), inbox->memory_path,
                                host->destination->text, reason);
}

struct error *ssh_examine(const char *hosts, const struct examine_request *request,
                          const struct diagnose_files *files, struct ssh_diagnosis *out)
{
    struct fleet *fleet = &out->fleet;
    fleet->say = cli_say;
    struct error *error =
        fleet_connect(fleet, hosts) ?: check_files(fleet, request, files) ?: run_verb(fleet, request);
    VECTOR_EACH (host, &fleet->hosts) {
        if (!error && !host->inbox.has_memory_file) {
            out->failures++;
            error = note_absence(host);
        }
        if (!error && !vector_push(&out->paths, host->inbox.memory_path))
            error = error_no_memory();
    }
    if (error || out->failures < fleet->hosts.count)
        return error;
    const struct ssh_host *first = fleet->hosts.items;
    return first->failure && !first->is_one_of_several
               ? error_new(ERROR_FAILED, "%s: %s", hosts, first->failure->message)
               : error_new(ERROR_FAILED, "no host was examined; see above");
}

bool ssh_save_evidence(const struct ssh_diagnosis *diagnosis, const struct diagnose_files *files)
{
    bool are_saved = true;
    VECTOR_EACH (host, &diagnosis->fleet.hosts) {
        if (!host->inbox.has_memory_file)
            continue;
        SCOPED(memory) char *path = NULL;
        SCOPED(error)
        struct error *error =
            name_evidence(&diagnosis->fleet, host, files, &path)
                ?: diagnose_save_evidence(&(struct diagnose_files){path, NULL, files->force},
                                          host->inbox.memory_fd);
        if (error)
            cli_say("gputap: %s", error->message);
        are_saved &= !error;
    }
    return are_saved;
}

void scoped_ssh_diagnosis(struct ssh_diagnosis *diagnosis)
{
    scoped_fleet(&diagnosis->fleet);
    vector_free(&diagnosis->paths);
}
