// Lets tests call the console's stores: store_client DATABASE FILES
// Each line of input is a JSON array, [command, arguments...], and is answered with a line of JSON.
#include <pthread.h>

#include "console/store/blobs_driver.h"
#include "console/store/migrations.h"

#define MOST 64

static const char *database;
static struct blobs *blobs;

static struct error *obey(struct db *db, json_t *order, json_t **result);

static const char *text_at(const json_t *order, size_t index)
{
    return json_string_value(json_array_get(order, index));
}

/** [_, sql, up to six parameters] */
static struct error *run_sql(struct db *db, json_t *order, json_t **result)
{
    const char *types = &"OOOOOO"[8 - json_array_size(order)];
#define PARAMETERS                                                                                 \
    json_array_get(order, 2), json_array_get(order, 3), json_array_get(order, 4),                  \
        json_array_get(order, 5), json_array_get(order, 6), json_array_get(order, 7)
    if (strcmp(text_at(order, 0), "rows") == 0)
        return db_rows(db, result, text_at(order, 1), types, PARAMETERS);
    int64_t changed;
    struct error *error = db_run(db, &changed, text_at(order, 1), types, PARAMETERS);
    *result = json_integer(changed);
    return error;
}

/** [_, orders...] */
static struct error *obey_each(struct db *db, void *orders)
{
    struct error *error = NULL;
    for (size_t i = 1; i < json_array_size(orders) && !error; i++) {
        SCOPED(json_t) json_t *result = NULL;
        error = obey(db, json_array_get(orders, i), &result);
    }
    return error;
}

static void *obey_apart(void *order)
{
    SCOPED(db) struct db *db = NULL;
    SCOPED(json_t) json_t *result = NULL;
    return db_open(database, &db) ?: obey(db, order, &result);
}

/** [_, orders...], each on a thread. */
static struct error *obey_together(json_t *orders)
{
    pthread_t threads[MOST];
    size_t count = MIN(json_array_size(orders), MOST);
    for (size_t i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, obey_apart, json_array_get(orders, i));
    void *failure = NULL;
    for (size_t i = 1; i < count; i++) {
        void *error;
        pthread_join(threads[i], &error);
        failure = failure ?: error;
    }
    return failure;
}

/** [_, SQL of the versions after today's...] */
static struct error *migrate(struct db *db, json_t *order)
{
    const char *versions[MOST] = {0}, **next = versions;
    for (const char *const *version = schema_versions; *version; version++)
        *next++ = *version;
    for (size_t i = 1; i < json_array_size(order); i++)
        *next++ = text_at(order, i);
    return db_migrate_to(db, versions);
}

/** [_, key, text], where the text's hyphens stand for NULs. */
static struct error *put(json_t *order)
{
    SCOPED(memory) char *data = strdup(text_at(order, 2));
    size_t size = strlen(data);
    for (char *hyphen = data; (hyphen = strchr(hyphen, '-'));)
        *hyphen++ = 0;
    return blobs_put(blobs, text_at(order, 1), data, size);
}

static struct error *get(const char *key, json_t **result)
{
    SCOPED(buffer) struct buffer data = {0};
    struct error *error = blobs_get(blobs, key, &data);
    *result = json_stringn(buffer_string(&data), data.size);
    return error;
}

static struct error *obey(struct db *db, json_t *order, json_t **result)
{
#define IS(command) (strcmp(text_at(order, 0), command) == 0)
    if (IS("rows") || IS("run"))
        return run_sql(db, order, result);
    if (IS("transaction"))
        return db_transaction(db, obey_each, order);
    if (IS("together"))
        return obey_together(order);
    if (IS("migrate"))
        return migrate(db, order);
    if (IS("put"))
        return put(order);
    if (IS("get"))
        return get(text_at(order, 1), result);
    if (IS("delete"))
        return blobs_delete(blobs, text_at(order, 1));
    if (IS("list"))
        return blobs_list(blobs, text_at(order, 1), *result = json_array());
    return error_new(ERROR_FAILED, "unknown command");
}

static void answer(struct error *error, json_t *result)
{
    static const char *const codes[] = {
        [ERROR_FAILED] = "failed",
        [ERROR_USAGE] = "usage",
        [ERROR_BUSY] = "busy",
        [ERROR_NOT_FOUND] = "not found",
        [ERROR_UNSUPPORTED] = "unsupported",
    };
    SCOPED(json_t)
    json_t *line = error
                       ? json_pack("{ss? ss}", "code", codes[error->code], "error", error->message)
                       : json_pack("{sO?}", "result", result);
    json_dumpf(line, stdout, 0);
    puts("");
    fflush(stdout);
    error_free(error);
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    database = arguments[1];
    SCOPED(db) struct db *db = NULL;
    struct error *error = blobs_open(arguments[2], &blobs) ?: db_open(database, &db);
    bool is_open = !error;
    answer(error, NULL);
    for (json_t *order;
         is_open && (order = json_loadf(stdin, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, NULL));
         json_decref(order)) {
        SCOPED(json_t) json_t *result = NULL;
        error = obey(db, order, &result);
        answer(error, result);
    }
    blobs_close(blobs);
    return !is_open;
}
