#include "cli/console/show.h"

#include <time.h>

#include "base/print.h"
#include "base/render.h"
#include "base/words.h"
#include "cli/cli.h"

#define MOST_COLUMNS 12

static void print_instant(struct buffer *out, json_int_t microseconds)
{
    char text[32] = "";
    time_t seconds = microseconds / 1000000;
    struct tm local;
    if (localtime_r(&seconds, &local))
        strftime(text, sizeof(text), "%Y-%m-%d %H:%M:%S", &local);
    buffer_text(out, text);
}

/** An object within a list goes by its name. */
static void print_item(struct buffer *out, const json_t *item)
{
    if (json_is_object(item))
        item = json_object_get(item, "name") ?: json_object_get(item, "node") ?: json_object_get(item, "pid");
    SCOPED(memory) char *text = json_is_string(item) ? NULL : json_dumps(item, JSON_ENCODE_ANY);
    buffer_text(out, json_string_value(item) ?: text ?: "");
}

static struct cell cell_of(const char *name, const json_t *value, struct buffer *text)
{
    if (json_is_integer(value) && ends_with(name, "bytes"))
        return cell_bytes(json_integer_value(value));
    if (json_is_number(value) && strcmp(name, "lost_us") == 0)
        return cell_time(json_number_value(value) * 1000);
    if (json_is_real(value))
        return cell_real(json_real_value(value));
    size_t index;
    const char *key;
    json_t *item;
    if (json_is_integer(value) && ends_with(name, "_us")) {
        print_instant(text, json_integer_value(value));
    } else if (json_is_array(value)) {
        json_array_foreach (value, index, item) {
            buffer_text(text, index ? ", " : "");
            print_item(text, item);
        }
    } else if (json_is_object(value)) {
        json_object_foreach ((json_t *)value, key, item) {
            buffer_printf(text, "%s%s=", text->size ? ", " : "", key);
            for (size_t i = 0; i < MAX(json_array_size(item), 1); i++) {
                buffer_text(text, i ? "," : "");
                print_item(text, json_array_get(item, i) ?: item);
            }
        }
    } else if (value && !json_is_null(value)) {
        print_item(text, value);
    }
    return cell_text(buffer_string(text));
}

/** A name such as a.b is that of a member's member. */
static const json_t *member(const json_t *row, const char *name)
{
    const char *dot = strchr(name, '.');
    return dot ? json_object_get(json_object_getn(row, name, dot - name), dot + 1)
               : json_object_get(row, name);
}

static void add_row(struct table *table, const json_t *row)
{
    struct cell cells[MOST_COLUMNS];
    struct buffer texts[MOST_COLUMNS] = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        const char *name = table->columns[i].name;
        cells[i] = cell_of(name, member(row, name), &texts[i]);
    }
    table_add(table, cells);
    for (size_t i = 0; i < table->column_count; i++)
        buffer_free(&texts[i]);
}

struct error *console_show(const char *title, const json_t *rows, const struct column *columns)
{
    size_t count = 0;
    while (count < MOST_COLUMNS && columns[count].name)
        count++;
    SCOPED(table) struct table *table = table_new(columns, count);
    if (table && json_is_object(rows))
        add_row(table, rows);
    for (size_t i = 0; table && i < json_array_size(rows); i++)
        add_row(table, json_array_get(rows, i));
    if (!table || table->failed)
        return error_no_memory();
    SCOPED(buffer) struct buffer text = {0};
    if (title && table->rows.count)
        buffer_printf(&text, "\n%s\n", title);
    if (table->rows.count)
        render_text(table,
                    (struct text_layout){.width = cli_terminal_width(), .indent = title ? 2 : 0},
                    &text);
    return cli_print(&text);
}

struct error *console_show_json(const json_t *answer)
{
    if (answer && json_dumpf(answer, stdout, JSON_INDENT(2)) == 0)
        putchar('\n');
    return NULL;
}
