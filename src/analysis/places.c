#include "analysis/places.h"

bool is_users_code(const struct symbol *symbol)
{
    static const char *const others[] = {"/site-packages/", "/dist-packages/", "/lib/python3",
                                         "/lib64/python3",  "/torchinductor_", "<frozen ",
                                         "<eval_with_key>"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strstr(symbol->file, others[i]))
            return false;
    return *symbol->file;
}

const char *place_in_full(const struct symbol *symbol, struct buffer *scratch)
{
    scratch->size = 0;
    if (*symbol->file)
        buffer_printf(scratch, "%s:%u in %s", symbol->file, symbol->line, symbol->name);
    return buffer_string(scratch);
}

const char *place_in_brief(const struct symbol *symbol, struct buffer *scratch)
{
    scratch->size = 0;
    if (*symbol->file)
        buffer_printf(scratch, "%s:%u", basename(symbol->file), symbol->line);
    return buffer_string(scratch);
}
