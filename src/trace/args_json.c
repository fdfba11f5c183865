#include "trace/args_json.h"

#include <jansson.h>

#include "base/print.h"

/** Text that claims to be JSON comes from a file, and may not be. */
static void print_embedded_json(struct buffer *out, const char *text)
{
    json_t *value = json_loads(text, JSON_DECODE_ANY, NULL);
    SCOPED(memory) char *compact = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
    if (compact)
        buffer_text(out, compact);
    else
        print_json_text(out, text);
}

static void print_arg(struct buffer *out, const struct arg *arg)
{
    buffer_text(out, ",");
    print_json_text(out, arg->key);
    buffer_text(out, ":");
    if (arg->type == ARG_INTEGER)
        print_integer(out, arg->integer);
    else if (arg->type == ARG_REAL)
        print_json_real(out, arg->real);
    else if (arg->type == ARG_JSON)
        print_embedded_json(out, arg->text);
    else
        print_json_text(out, arg->text);
}

void print_json_members(struct buffer *out, const struct arg_list *args)
{
    VECTOR_EACH (arg, args)
        print_arg(out, arg);
}
