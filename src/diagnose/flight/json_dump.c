#include "diagnose/flight/json_dump.h"

#include <jansson.h>
#include <math.h>

#include "base/json_count.h"
#include "diagnose/flight/rank_list.h"
#include "import/pickle/nodes.h"

#define MAX_MILLIONS_OF_VALUES ((size_t)8)

/** Member lists are most of a large job's dumps, and Jansson is slow on them. Gives the new size.
 */
static size_t shorten_member_lists(char *text, size_t size)
{
    static const char opening[] = "\"ranks\":\"[";
    SCOPED(buffer) struct buffer members = {0};
    char *kept = text, *rest = text, *end = text + size;
    for (char *list, *quote;
         (list = memmem(rest, end - rest, opening, strlen(opening))) &&
         (quote = memchr(list + strlen(opening), '"', end - list - strlen(opening)));
         rest = quote) {
        list += strlen(opening) - 1;
        members.size = 0;
        bool is_list = rank_list_shorten(list, quote - list, &members) && !members.failed;
        size_t unchanged = (is_list ? list : quote) - rest;
        kept = (char *)memmove(kept, rest, unchanged) + unchanged;
        if (is_list && members.size)
            kept = mempcpy(kept, members.data, members.size);
    }
    memmove(kept, rest, end - rest);
    return kept - text + (end - rest);
}

static struct pickle_value *text_value(struct pickle *pickle, const char *text, size_t size)
{
    struct pickle_value *value = pickle_allocate(pickle, sizeof(*value) + size + 1);
    if (value)
        *value = (struct pickle_value){PICKLE_TEXT, size, .text = memcpy(value + 1, text, size)};
    return value;
}

static struct pickle_value *convert(struct pickle *pickle, json_t *json, int depth);

static bool convert_items(struct pickle *pickle, json_t *json, int depth, struct pickle_value *out)
{
    size_t count = json_array_size(json) + 2 * json_object_size(json), index;
    out->type = json_is_array(json) ? PICKLE_LIST : PICKLE_DICT;
    if (count && !(out->items = pickle_allocate(pickle, count * sizeof(void *))))
        return false;
    const char *key;
    json_t *item;
    json_array_foreach (json, index, item)
        if (!(out->items[out->count++] = convert(pickle, item, depth + 1)))
            return false;
    json_object_foreach (json, key, item)
        if (!(out->items[out->count++] = text_value(pickle, key, strlen(key))) ||
            !(out->items[out->count++] = convert(pickle, item, depth + 1)))
            return false;
    return true;
}

/** No field that we read has a fraction, which is dropped, or lies so deep that it becomes None. */
static struct pickle_value *convert(struct pickle *pickle, json_t *json, int depth)
{
    if (json_is_string(json))
        return text_value(pickle, json_string_value(json), json_string_length(json));
    struct pickle_value *value = pickle_allocate(pickle, sizeof(*value));
    if (!value || depth >= PICKLE_MAX_DEPTH)
        return value;
    if (json_is_integer(json))
        *value = (struct pickle_value){PICKLE_INTEGER, .integer = json_integer_value(json)};
    else if (json_is_real(json) && fabs(json_real_value(json)) < 0x1p53)
        *value = (struct pickle_value){PICKLE_INTEGER, .integer = (int64_t)json_real_value(json)};
    else if (json_is_boolean(json))
        *value = (struct pickle_value){PICKLE_BOOL, .integer = json_is_true(json)};
    else if (json_is_array(json) || json_is_object(json))
        return convert_items(pickle, json, depth, value) ? value : NULL;
    return value;
}

struct error *json_dump_read(char *text, size_t size, struct pickle **out)
{
    size = shorten_member_lists(text, size);
    if (json_count_values(text, size) > MAX_MILLIONS_OF_VALUES * 1000000)
        return error_new(ERROR_FORMAT, "its JSON has over %zu million values",
                         MAX_MILLIONS_OF_VALUES);
    json_error_t problem;
    json_auto_t *json = json_loadb(text, size, 0, &problem);
    if (!json && json_error_code(&problem) == json_error_premature_end_of_input)
        return error_new(ERROR_FORMAT, "it is cut short");
    if (!json)
        return error_new(ERROR_FORMAT, "its JSON is damaged on line %d (%s)", problem.line,
                         problem.text);
    SCOPED(pickle) struct pickle *pickle = calloc(1, sizeof(*pickle));
    if (!pickle || !(pickle->root = convert(pickle, json, 0)))
        return error_no_memory();
    *out = TAKE(pickle);
    return NULL;
}
