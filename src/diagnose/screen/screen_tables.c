// The report's tables, made to fit the terminal.
#include "base/print.h"
#include "base/render.h"
#include "base/words.h"
#include "diagnose/screen/screen_parts.h"

#define MOST_EXAMINATIONS 4
#define MOST_COLUMNS 32

/** The first rows of a table, whose headings and cells may be changed. Texts stay the table's. */
struct excerpt {
    struct table table;
    struct column columns[MOST_COLUMNS];
    struct cell cells[MOST_ROWS][MOST_COLUMNS], *rows[MOST_ROWS];
};

static void excerpt_fill(struct excerpt *excerpt, const struct table *table, size_t most)
{
    size_t width = MIN(table->column_count, MOST_COLUMNS);
    excerpt->table = (struct table){.columns = excerpt->columns, .column_count = width};
    excerpt->table.rows.items = excerpt->rows;
    excerpt->table.rows.count = MIN(table->rows.count, most);
    memcpy(excerpt->columns, table->columns, width * sizeof(struct column));
    for (size_t row = 0; row < excerpt->table.rows.count; row++)
        excerpt->rows[row] =
            memcpy(excerpt->cells[row], table->rows.items[row], width * sizeof(struct cell));
}

static void leave_out(struct excerpt *excerpt, const char *name, size_t size)
{
    for (size_t i = 0; i < excerpt->table.column_count; i++) {
        const char *own = excerpt->columns[i].name;
        if (own && strlen(own) == size && memcmp(own, name, size) == 0)
            excerpt->columns[i].heading = NULL;
    }
}

/** The text that every row has in that column, or NULL. */
static const char *shared_text(const struct table *table, const char *column)
{
    const char *text = digest_text(table, 0, column);
    for (size_t row = 1; text && row < table->rows.count; row++)
        if (strcmp(digest_text(table, row, column) ?: "", text) != 0)
            return NULL;
    return text;
}

/** A program's folder would fill all the room that a command gets. */
static void shorten_commands(struct excerpt *excerpt)
{
    for (size_t i = 0; i < excerpt->table.column_count; i++) {
        if (strcmp(excerpt->columns[i].name ?: "", "command") != 0)
            continue;
        for (size_t row = 0; row < excerpt->table.rows.count; row++) {
            struct cell *cell = &excerpt->rows[row][i];
            if (cell->type == CELL_TEXT && *cell->text == '/')
                cell->text = (const char *)memrchr(cell->text, '/', strcspn(cell->text, " ")) + 1;
        }
    }
}

static bool is_wider(const struct buffer *out, size_t start, size_t width)
{
    size_t characters = 0;
    for (size_t i = start; i < out->size && characters <= width; i++)
        characters = out->data[i] == '\n' ? 0 : characters + ((out->data[i] & 0xc0) != 0x80);
    return characters > width;
}

static void say_fitted(const struct screen *screen, struct excerpt *excerpt,
                       const char *dispensable)
{
    struct buffer *out = screen->out;
    for (size_t start = out->size;; out->size = start) {
        render_text(&excerpt->table, (struct text_layout){.width = screen->width, .indent = 2},
                    out);
        if (!*dispensable || !is_wider(out, start, screen->width))
            return;
        size_t size = strcspn(dispensable, " ");
        leave_out(excerpt, dispensable, size);
        dispensable += size + (dispensable[size] == ' ');
    }
}

/** Unless it stands whole in the output from `start` on. Never wrapped, so that it is found there.
 */
static void say_status_if_cut(const struct screen *screen, size_t start, const char *status)
{
    struct buffer *out = screen->out;
    if (!status || out->failed ||
        memmem(out->data + start, out->size - start, status, strlen(status)))
        return;
    buffer_text(out, "  Status in full: ");
    print_visible(out, status);
    buffer_text(out, "\n");
}

void screen_table(const struct screen *screen, const char *name, const char *heading,
                  const char *dispensable)
{
    const struct table *table = digest_part(screen->diagnosis, 0, name);
    const struct table *examinations = digest_part(screen->diagnosis, 0, "examinations");
    if (!table->rows.count)
        return;
    struct excerpt excerpt;
    excerpt_fill(&excerpt, table, MOST_ROWS);
    shorten_commands(&excerpt);
    leave_out(&excerpt, "meaning", strlen("meaning"));
    const char *host = shared_text(table, "host");
    if (host && examinations->rows.count == 1 &&
        strcmp(digest_text(examinations, 0, "host") ?: "", host) == 0)
        leave_out(&excerpt, "host", strlen("host"));
    const char *model = strcmp(name, "gpus") == 0 ? shared_text(table, "name") : NULL;
    if (model)
        leave_out(&excerpt, "name", strlen("name"));

    buffer_text(screen->out, "\n");
    screen_say(screen, 0, 2, "%s%s%s", heading, model ? ": " : "", model ?: "");
    size_t start = screen->out->size;
    say_fitted(screen, &excerpt, dispensable);
    screen_say_rest(screen, table->rows.count, MOST_ROWS, "rows");
    for (size_t row = 0; row < excerpt.table.rows.count; row++)
        say_status_if_cut(screen, start, digest_text(table, row, "status"));
}

void screen_examinations(const struct screen *screen)
{
    const struct table *table = digest_part(screen->diagnosis, 0, "examinations");
    if (!table->rows.count)
        return;
    struct excerpt excerpt;
    excerpt_fill(&excerpt, table, MOST_EXAMINATIONS);
    // A path would lose its telling end in a column.
    const char *item = shared_text(table, "item");
    if (item)
        leave_out(&excerpt, "item", strlen("item"));
    buffer_text(screen->out, "\n");
    screen_say(screen, 0, 2, "Examined%s%s", item ? ": " : "", item ?: "");
    say_fitted(screen, &excerpt, "duration_us");
    screen_say_rest(screen, table->rows.count, MOST_EXAMINATIONS, "rows");
}
