#include "process/stacks/function_name.h"

#include "base/demangle.h"
#include "base/words.h"

#define LONG_NAME 100
#define ANONYMOUS "(anonymous namespace)"

/** How many characters at `at` are a name in which brackets do not pair, or 0. */
static size_t size_of_odd_name(const char *at)
{
    if (starts_with(at, ANONYMOUS))
        return strlen(ANONYMOUS);
    if (starts_with(at, "operator"))
        return strlen("operator") + strspn(at + strlen("operator"), "<>=-");
    return 0;
}

/** A lambda's name holds the parameters of the function around it. */
static void append_emptied(struct buffer *out, const char *name, const char *opening,
                           const char *closing)
{
    for (size_t depth = 0, size; *name; name += size) {
        size = size_of_odd_name(name);
        bool opens = !size && strchr(opening, *name);
        depth -= !size && depth && strchr(closing, *name);
        size = size ?: 1;
        if (!depth)
            buffer_append(out, name, size);
        depth += opens;
    }
}

void function_name_append(struct buffer *out, char *symbol)
{
    // Go's names have dots of their own.
    static const char *const suffixes[] = {"@",      ".cold",       ".part.",
                                           ".isra.", ".constprop.", ".lto_priv.",
                                           ".llvm.", ".localalias", ".warm"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char *suffix = strstr(symbol, suffixes[i]);
        if (suffix && suffix != symbol)
            *suffix = '\0';
    }
    char name[32768];
    size_t start = out->size;
    if (!demangle_without_parameters(symbol, name, sizeof(name))) {
        buffer_text(out, symbol);
        return;
    }
    append_emptied(out, name, "(", ")");
    if (out->size - start > LONG_NAME) {
        out->size = start;
        append_emptied(out, name, "(<", ")>");
    }
}
