#include "console/store/check.h"

#define ID_KEY "console/id"

struct error *stores_check(struct console *console, struct db *db)
{
    char new_id[ID_SIZE];
    db_new_id(new_id);
    SCOPED(json_t) json_t *row = NULL;
    struct error *error =
        db_run(db, NULL, "INSERT INTO console (one, id) VALUES (1, $1) ON CONFLICT DO NOTHING", "s",
               new_id)
            ?: db_row(db, &row, "SELECT id, is_paired FROM console", "");
    if (error)
        return error;

    const char *id = json_text(row, "id") ?: new_id;
    SCOPED(buffer) struct buffer found = {0};
    SCOPED(error) struct error *missing = blobs_get(console->blobs, ID_KEY, &found);
    if (missing && missing->code != ERROR_NOT_FOUND)
        return TAKE(missing);
    if (missing && json_whole(row, "is_paired"))
        return error_new(
            ERROR_USAGE,
            "this database's files are not in '%s'; give every replica the same --s3, "
            "or if they are lost, run UPDATE console SET is_paired = 0 on the database",
            console->options.blobs);
    if (!missing && strcmp(buffer_string(&found), id) != 0)
        return error_new(ERROR_USAGE,
                         "the files in '%s' belong to another database; name that one or another "
                         "place, or if it is lost, delete " ID_KEY " there",
                         console->options.blobs);
    return blobs_put(console->blobs, ID_KEY, id, strlen(id))
               ?: db_run(db, NULL, "UPDATE console SET is_paired = 1 WHERE is_paired = 0", "");
}
