#include "console/store/migrations.h"

#include "console/store/driver.h"

static struct error *apply(struct db *db, json_int_t version, const char *sql)
{
    SCOPED(error) struct error *error = db_script(db, sql);
    if (error)
        return error_new(error->code == ERROR_BUSY ? ERROR_BUSY : ERROR_FAILED,
                         "cannot bring the database to version %lld, so it is left as it was: %s",
                         version, error->message);
    return db_run(db, NULL, "INSERT INTO schema_versions VALUES ($1, $2, $3)", "IIs", version,
                  db_now(), GPUTAP_VERSION);
}

static struct error *migrate(struct db *db, void *context)
{
    const char *const *versions = context;
    json_int_t known = 0;
    while (versions[known])
        known++;
    SCOPED(json_t) json_t *last = NULL;
    struct error *error =
        db_script(db, "CREATE TABLE IF NOT EXISTS schema_versions (version BIGINT PRIMARY KEY, "
                      "applied_us BIGINT NOT NULL, gputap TEXT NOT NULL)")
            ?: db_row(db, &last, "SELECT * FROM schema_versions ORDER BY version DESC LIMIT 1", "");
    json_int_t version = json_whole(last, "version");
    if (version > known)
        return error_new(ERROR_UNSUPPORTED,
                         "the database has version %lld of the schema, from gputap %s, and this "
                         "one knows up to %lld; run that release, or restore an earlier backup",
                         version, json_text(last, "gputap"), known);
    for (; version < known && !error; version++)
        error = apply(db, version + 1, versions[version]);
    return error;
}

struct error *db_migrate_to(struct db *db, const char *const *versions)
{
    return db_transaction_of_kind(db, TRANSACTION_MIGRATION, migrate, (void *)versions);
}

struct error *db_migrate(struct db *db)
{
    return db_migrate_to(db, schema_versions);
}
