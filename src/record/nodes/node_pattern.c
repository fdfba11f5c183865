#include "record/nodes/node_pattern.h"

#include <ctype.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/cleanup.h"
#include "base/random.h"
#include "base/words.h"

#define EXTENSION ".tap"
#define LONGEST_NAME 64 // leaves room for a number

void node_name_clean(const char *name, size_t size, char out[NODE_NAME_SIZE])
{
    size = MIN(size, LONGEST_NAME);
    for (size_t i = 0; i < size; i++) {
        bool is_plain =
            isalnum((unsigned char)name[i]) || (i && (name[i] == '.' || name[i] == '-'));
        out[i] = is_plain ? name[i] : '_';
    }
    snprintf(out + size, NODE_NAME_SIZE - size, "%s", size ? "" : "_");
}

static bool is_folder(const char *pattern)
{
    struct stat status;
    return stat(pattern, &status) == 0 ? S_ISDIR(status.st_mode) : !*basename(pattern);
}

static size_t stem_size(const char *pattern)
{
    return strlen(pattern) - (ends_with(pattern, EXTENSION) ? strlen(EXTENSION) : 0);
}

char *node_pattern(const char *pattern, const char *name, bool one_of_several)
{
    SCOPED(buffer) struct buffer text = {0};
    bool names_host = false;
    for (const char *next = pattern; *next; next++) {
        bool is_field = *next == '%' && next[1];
        if (is_field && next[1] == 'h') {
            buffer_text(&text, name);
            names_host = true;
        } else {
            buffer_append(&text, next, 1 + is_field);
        }
        next += is_field;
    }
    if (is_folder(pattern)) {
        buffer_printf(&text, "%s%s" EXTENSION, *basename(pattern) ? "/" : "", name);
    } else if (one_of_several) {
        text.size = stem_size(buffer_string(&text));
        buffer_printf(&text, "%s%s" EXTENSION, names_host ? "" : "-", names_host ? "" : name);
    }
    const char *whole = buffer_string(&text);
    return text.failed ? NULL : strdup(whole);
}

const char *node_spare_pattern(const char *pattern, char out[PATH_MAX])
{
    snprintf(out, PATH_MAX, "%.*s+%%i" EXTENSION, (int)stem_size(pattern), pattern);
    return out;
}

const char *node_free_name(char out[32])
{
    for (unsigned number = 1;; number++) {
        char names[48];
        snprintf(names, sizeof(names), "report%u[-.]*", number);
        glob_t found;
        bool is_taken = glob(names, GLOB_NOSORT, NULL, &found) == 0;
        globfree(&found);
        snprintf(out, 32, "report%u", number);
        if (!is_taken)
            return out;
    }
}

void node_token(char *out, size_t size)
{
    snprintf(out, size, "gputap-%016" PRIx64, random_number());
}
