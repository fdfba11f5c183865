#include "cli/console/command.h"

#include "cli/console/show.h"

struct error *console_add_list(json_t *object, const char *key, const char *list)
{
    if (!json_object_get(object, key) && json_object_set_new(object, key, json_array()) != 0)
        return error_no_memory();
    for (size_t size; *list; list += size + (list[size] == ',')) {
        list += strspn(list, " ");
        size = strcspn(list, ",");
        if (size && json_array_append_new(json_object_get(object, key), json_stringn(list, size)))
            return error_new(ERROR_USAGE, "the %s are not valid UTF-8", key);
    }
    return NULL;
}

struct error *console_fetch(struct console_command *command, const char *pattern, const char *name,
                            json_t **out)
{
    SCOPED(buffer) struct buffer path = {0};
    return console_ask(&command->client, "GET", CONSOLE_PATH(&path, pattern, name), NULL, out);
}

struct error *console_list(struct console_command *command, const char *path,
                           const struct column *columns, const char *none)
{
    SCOPED(buffer) struct buffer target = {0};
    buffer_text(&target, path);
    if (command->limit) {
        buffer_text(&target, "?limit=");
        http_escape(&target, command->limit);
    }
    SCOPED(json_t) json_t *rows = NULL;
    struct error *error = console_ask(&command->client, "GET", buffer_string(&target), NULL, &rows);
    if (!error && !command->is_json && !json_array_size(rows))
        cli_say("%s", none);
    return error ?: command->is_json ? console_show_json(rows) : console_show(NULL, rows, columns);
}
