// --ssh: attach, profile and diagnose on other hosts.
#pragma once

#include "cli/capture_flags.h"
#include "cli/diagnose_files.h"
#include "record/remote/fleet.h"

/** For FOR_ATTACH or FOR_PROFILE. A job that fails ends this program in the same way. */
struct error *ssh_record(enum flag_verb verb, const struct capture_request *request);

struct ssh_diagnosis {
    struct fleet fleet;
    VECTOR(const char *) paths; // the evidence: for a host that gave none, a note of that
    size_t failures;
};

/** Fills a zeroed ssh_diagnosis, after refusing files that could not be saved. */
struct error *ssh_examine(const char *hosts, const struct examine_request *request,
                          const struct diagnose_files *files, struct ssh_diagnosis *out);

/** Saves each host's evidence under -o. Failures are printed; false if there was one. */
bool ssh_save_evidence(const struct ssh_diagnosis *diagnosis, const struct diagnose_files *files);

void scoped_ssh_diagnosis(struct ssh_diagnosis *diagnosis);
