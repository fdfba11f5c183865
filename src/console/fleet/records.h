// Records: profiles, diagnoses and uploads. Each is a JSON object as the API gives it, which the
// caller owns. None of these may be called within a transaction. A NULL caller is the console.
#pragma once

#include "console/http/call.h"

/** All of a record's blobs lie under this folder, and go with it. */
#define RECORD_FOLDER "records/%s"
#define BLOB_KEY_SIZE 128

/**
 * Starts a profile or diagnosis from a body as for POST records. `id` is NULL for a new one; with
 * the id of a record that exists, nothing is started and *record is that record. With any id, all
 * of target.nodes take part, whatever they last reported and even if they are offline.
 */
struct error *record_start(struct console *console, struct db *db, const struct caller *caller,
                           const char *id, json_t *body, json_t **record);

/** ERROR_NOT_FOUND also if the caller may not see it. Its `revision` changes with its files. */
struct error *record_find(struct db *db, const struct caller *caller, const char *id,
                          json_t **record);

/** The same without `nodes` and `files`, which is cheaper. */
struct error *record_find_brief(struct db *db, const struct caller *caller, const char *id,
                                json_t **record);

/**
 * The results that came: [{name, node, key, parts, bytes}].
 * A file's blobs are KEY/0, KEY/1 and so on. An upload's node is "".
 */
struct error *record_files(struct db *db, const char *id, json_t **files);

/** The same, with those that record_fail_node rejected. */
struct error *record_downloads(struct db *db, const char *id, json_t **files);

struct error *record_delete(struct console *console, struct db *db, const char *id);

/** Adds the members of `notes` to the record's object, in place of those added before. */
struct error *record_annotate(struct db *db, const char *id, json_t *notes);

/** A trace that counts as the node's result unless its task completes while its job runs. The first
 * one stays. */
struct error *record_add_fallback(struct console *console, struct db *db, const char *id,
                                  const char *node, const void *data, size_t size);

// Analysis.

/**
 * Takes a record of that kind that is `analyzing` for `lease`; NULL if there is none. One that was
 * given back goes last. It fails one that has been claimed three times in vain.
 */
struct error *record_claim(struct db *db, const char *kind, int64_t lease, json_t **record);

/** Holds it for `lease` from now; 0 gives it back, and does not count against it. */
struct error *record_keep_claim(struct db *db, const json_t *record, int64_t lease);

/** Gives it back for a later try, or fails it if `cause` is one setback too many. */
struct error *record_put_off(struct db *db, const json_t *record, const struct error *cause);

/** For a result that turns out to be damaged. It leaves record_files. */
struct error *record_fail_node(struct db *db, const char *id, const char *node, const char *reason);

struct record_outcome {
    const char *failure;         // if set, the record is collection_failed for this reason
    const char *title, *verdict; // may be NULL
    json_t *report;              // may be NULL
};

/** Does nothing if the claimed record has meanwhile been cancelled, deleted or given more files. */
struct error *record_finish(struct db *db, const json_t *record,
                            const struct record_outcome *outcome);

/** What record_finish stored, or NULL. */
struct error *record_report(struct db *db, const char *id, json_t **report);
