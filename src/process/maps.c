#include "process/maps.h"

#include <fnmatch.h>
#include <string.h>

#include "base/proc.h"
#include "base/words.h"

static char *skip_word(char *text)
{
    text += strcspn(text, " ");
    return text + strspn(text, " ");
}

// START-END PERMISSIONS OFFSET DEVICE INODE PATH
static bool parse_line(char *line, struct mapping *mapping)
{
    char *dash;
    mapping->start = strtoull(line, &dash, 16);
    if (*dash != '-')
        return false;
    mapping->end = strtoull(dash + 1, NULL, 16);
    char *permissions = skip_word(line), *offset = skip_word(permissions);
    char *inode = skip_word(skip_word(offset));
    if (offset - permissions < 4)
        return false;
    mapping->readable = permissions[0] == 'r';
    mapping->executable = permissions[2] == 'x';
    mapping->offset = strtoull(offset, NULL, 16);
    mapping->inode = strtoull(inode, NULL, 10);
    mapping->path = skip_word(inode);
    mapping->name = basename(mapping->path);
    return mapping->start < mapping->end;
}

bool maps_parse(char *text, struct maps *maps)
{
    maps_free(maps);
    maps->text = text;
    for (char *line; (line = strsep(&text, "\n"));) {
        struct mapping mapping;
        // A process that changes its mappings while we read can show some twice.
        if (!parse_line(line, &mapping) ||
            (maps->mappings.count && mapping.start < vector_last(&maps->mappings)->end))
            continue;
        if (!vector_push(&maps->mappings, mapping))
            return false;
    }
    return true;
}

bool maps_read(pid_t pid, struct maps *maps)
{
    char *text = proc_read(NULL, "/proc/%d/maps", pid);
    return text && maps_parse(text, maps);
}

void maps_free(struct maps *maps)
{
    vector_free(&maps->mappings);
    free(maps->text);
    maps->text = NULL;
}

static int compare_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct mapping *mapping = item;
    return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *maps_at(const struct maps *maps, uint64_t address)
{
    if (!maps->mappings.count)
        return NULL;
    return bsearch(&address, maps->mappings.items, maps->mappings.count, sizeof(struct mapping),
                   compare_address);
}

const struct mapping *maps_named(const struct maps *maps, const char *prefix)
{
    VECTOR_EACH (mapping, &maps->mappings)
        if (starts_with(mapping->name, prefix))
            return mapping;
    return NULL;
}

const struct mapping *maps_python(const struct maps *maps)
{
    VECTOR_EACH (mapping, &maps->mappings)
        if (fnmatch("libpython[23].[0-9]*", mapping->name, 0) == 0)
            return mapping;
    return maps_named(maps, "python");
}
