#include "diagnose/digest.h"

#include "base/intern.h"
#include "base/print.h"
#include "base/words.h"

#define MOST_NAMED 4

const struct table *digest_part(const struct table *table, size_t row, const char *column)
{
    static const struct table empty;
    struct cell cell = table_cell(table, row, column);
    return cell.type == CELL_TABLE && cell.table ? cell.table : &empty;
}

const char *digest_text(const struct table *table, size_t row, const char *column)
{
    struct cell cell = table_cell(table, row, column);
    return cell.type == CELL_TEXT ? cell.text : NULL;
}

bool digest_is_set(const struct table *table, size_t row, const char *column)
{
    struct cell cell = table_cell(table, row, column);
    return cell.type != CELL_NULL && cell.integer;
}

enum frame_kind digest_frame_kind(const char *frame)
{
    if (!ends_with(frame, ")"))
        return CONTAINS(frame, "[kernel]", "+0x") ? FRAME_OF_SYSTEM : FRAME_NATIVE;
    return CONTAINS(frame, "-packages/", "/lib/python", "/lib64/python", "(<frozen ")
               ? FRAME_OF_PACKAGE
               : FRAME_OF_USER;
}

bool digest_links_tell(const struct table *diagnosis)
{
    const struct table *links = digest_part(diagnosis, 0, "links");
    for (size_t row = 0; row < links->rows.count; row++) {
        const char *status = digest_text(links, row, "status");
        if (status && !is_listed(status, strlen(status), "ok unused"))
            return true;
    }
    const struct table *culprits = digest_part(diagnosis, 0, "culprits");
    const char *verdict = digest_text(diagnosis, 0, "verdict");
    return is_listed(verdict, strlen(verdict), "hang slow") &&
           (!culprits->rows.count ||
            CONTAINS(digest_text(culprits, 0, "cause") ?: "", "link", "network"));
}

/** The gaps that have one subject and reason. */
struct fold {
    size_t first_row;
    bool matters;
    VECTOR(int32_t) ranks;
    struct buffer others; // the first few PIDs and hosts
    size_t other_count;
};

typedef VECTOR(struct fold) fold_list;

static void scoped_fold_list(fold_list *folds)
{
    VECTOR_EACH (fold, folds) {
        vector_free(&fold->ranks);
        buffer_free(&fold->others);
    }
    vector_free(folds);
}

/** Reasons that differ only in the PID that they name are equal. */
static void print_key(const struct table *gaps, size_t row, struct buffer *key)
{
    char pid[24] = "";
    if (digest_is_set(gaps, row, "pid"))
        snprintf(pid, sizeof(pid), "%lld", (long long)table_cell(gaps, row, "pid").integer);
    key->size = 0;
    buffer_printf(key, "%s\n", digest_text(gaps, row, "subject") ?: "");
    const char *rest = digest_text(gaps, row, "reason") ?: "";
    for (const char *found; *pid && (found = strstr(rest, pid)); rest = found + strlen(pid))
        buffer_append(key, rest, found - rest);
    buffer_text(key, rest);
}

static bool add_to_fold(struct fold *fold, const struct table *gaps, size_t row)
{
    struct cell rank = table_cell(gaps, row, "rank"), pid = table_cell(gaps, row, "pid");
    const char *host = digest_text(gaps, row, "host");
    fold->matters |= digest_is_set(gaps, row, "matters");
    if (rank.type != CELL_NULL)
        return vector_push(&fold->ranks, rank.integer);
    if ((pid.type == CELL_NULL && !host) || fold->other_count++ >= MOST_NAMED)
        return true;
    buffer_text(&fold->others, fold->others.size ? ", " : "");
    if (pid.type == CELL_NULL)
        buffer_text(&fold->others, host);
    else
        buffer_printf(&fold->others, "PID %lld", (long long)pid.integer);
    return !fold->others.failed;
}

static void add_fold_row(struct table *table, const struct table *gaps, struct fold *fold)
{
    SCOPED(buffer) struct buffer where = {0};
    if (fold->ranks.count) {
        buffer_text(&where, fold->ranks.count > 1 ? "ranks " : "rank ");
        print_ranges(&where, fold->ranks.items, fold->ranks.count);
    }
    buffer_printf(&where, "%s%s", where.size && fold->other_count ? ", " : "",
                  buffer_string(&fold->others));
    if (fold->other_count > MOST_NAMED)
        buffer_printf(&where, " and %zu more", fold->other_count - MOST_NAMED);
    TABLE_ADD(table, table_cell(gaps, fold->first_row, "subject"), cell_text(buffer_string(&where)),
              table_cell(gaps, fold->first_row, "reason"), cell_bool(fold->matters));
    table->failed |= where.failed;
}

struct table *digest_gaps(const struct table *diagnosis)
{
    static const struct column columns[] = {
        {"subject", NULL}, {"where", NULL}, {"reason", NULL}, {"matters", NULL}};
    const struct table *gaps = digest_part(diagnosis, 0, "unexamined");
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    SCOPED(fold_list) fold_list folds = {0};
    SCOPED(buffer) struct buffer key = {0};
    struct interner ids = {0};
    bool failed = !table;
    for (size_t row = 0; !failed && row < gaps->rows.count; row++) {
        print_key(gaps, row, &key);
        uint32_t id = key.failed ? 0 : intern(&ids, key.data, key.size, &(bool){false});
        failed = !id ||
                 (id > folds.count && !vector_push(&folds, (struct fold){.first_row = row})) ||
                 !add_to_fold(&folds.items[id - 1], gaps, row);
    }
    interner_free(&ids);
    for (int matters = 1; !failed && matters >= 0; matters--)
        VECTOR_EACH (fold, &folds)
            if (fold->matters == matters)
                add_fold_row(table, gaps, fold);
    return failed || table->failed ? NULL : TAKE(table);
}
