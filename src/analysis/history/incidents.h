// The incidents of a store, whose files are not trusted.
#pragma once

#include <jansson.h>
#include <sys/stat.h>

#include "analysis/history/history.h"

struct listed_incident {
    char id[48];
    struct stat status; // of its description, when that was read
    struct process_id process;
    char *members; // of its JSON object in the list; NULL after a failure
    char *failure;
};

typedef VECTOR(struct listed_incident) incident_list;

/** Brings the list up to date, oldest first. */
struct error *incidents_refresh(const char *folder, incident_list *incidents);
void incidents_free(incident_list *incidents);

/** Its description, whose known fields have their types. The caller owns *out. */
struct error *incident_read(const char *folder, const char *id, json_t **out);

/** Likewise, from the text of the file. `name` is for messages. */
struct error *incident_parse(const char *name, const void *text, size_t size, json_t **out);

/** Whether an incident that could be read has such a file of its own. */
bool incident_has_file(const char *folder, const char *id, const char *name);
