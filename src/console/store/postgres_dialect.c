#include "console/store/postgres_dialect.h"

#include <ctype.h>

static size_t word_length(const char *sql)
{
    if (*sql == '\'')
        return strchrnul(sql + 1, '\'') - sql + (strchr(sql + 1, '\'') != NULL);
    if (sql[0] == '-' && sql[1] == '-')
        return strcspn(sql, "\n");
    size_t length = *sql == '$';
    while (isalnum((unsigned char)sql[length]) || sql[length] == '_')
        length++;
    return length ?: 1;
}

void postgres_translate(const struct statement *statement, struct buffer *out)
{
    size_t length;
    for (const char *sql = statement->sql; *sql; sql += length) {
        length = word_length(sql);
        if (*sql == '$' &&
            json_is_null(json_array_get(statement->parameters, strtoul(sql + 1, NULL, 10) - 1)))
            buffer_text(out, "NULL");
        else if (!statement->parameters && length == 4 && strncmp(sql, "TEXT", 4) == 0 &&
                 sql - statement->sql > 3 && strncmp(sql - 4, " AS ", 4) != 0)
            buffer_text(out, "TEXT COLLATE \"C\"");
        else
            buffer_append(out, sql, length);
    }
}
