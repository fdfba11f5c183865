// What the stores parse: S3's XML, buckets' URLs, keys, ids, and the SQL that PostgreSQL is sent.
#include "console/store/blobs_driver.h"
#include "console/store/postgres_dialect.h"
#include "console/store/s3_bucket.h"
#include "console/store/s3_xml.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_xml(const char *text)
{
    SCOPED(buffer) struct buffer xml = {0}, found = {0};
    buffer_printf(&xml, "<Key>%s</Key>%s", text, text);
    for (const char *next = buffer_string(&xml); xml_next_text(&next, "Key", &found);)
        if (found.size > strlen(text) || strlen(buffer_string(&found)) != found.size)
            abort();
}

static void read_url(const char *text)
{
    SCOPED(buffer) struct buffer url = {0};
    buffer_printf(&url, "https://%s", text);
    struct bucket *bucket = NULL;
    error_free(bucket_open(buffer_string(&url), &bucket));
    if (bucket && strstr(bucket_prefix(bucket), "//"))
        abort();
    bucket_close(bucket);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    setenv("AWS_ACCESS_KEY_ID", "id", false);
    setenv("AWS_SECRET_ACCESS_KEY", "secret", false);
    SCOPED(memory) char *text = strndup((const char *)data, size);
    read_xml(text);
    read_url(text);
    if (blobs_is_key(text) && (*text == '/' || strstr(text, "/../") || strpbrk(text, "<&%~ ")))
        abort();
    if (db_id_time(text) < 0)
        abort();

    SCOPED(json_t) json_t *parameters = json_pack("[in]", 1);
    SCOPED(buffer) struct buffer sql = {0};
    postgres_translate(&(struct statement){text, .parameters = size % 2 ? parameters : NULL}, &sql);
    if (!strchr(text, '$') && !strstr(text, "TEXT") && strcmp(buffer_string(&sql), text) != 0)
        abort();
    return 0;
}
