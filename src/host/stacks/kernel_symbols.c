#include "host/stacks/kernel_symbols.h"

#include <xxhash.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/proc.h"
#include "base/words.h"

#define CHECK_INTERVAL (10 * SECOND)
#define MAX_FUNCTION_SIZE (256 << 10)

static int by_address(const void *left, const void *right)
{
    const struct kernel_symbol *a = left, *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(a->name, b->name);
}

// ADDRESS TYPE NAME<tab>[MODULE]
static bool add_line(struct kernel_symbols *symbols, char *line)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    if (!address || rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) || rest[2] != ' ')
        return true;
    const char *name = rest + 3, *module = strchr(name, '\t');
    if (starts_with(name, "__pfx_")) // the padding before each function
        return true;
    struct buffer *names = &symbols->names;
    struct kernel_symbol symbol = {address, names->size};
    buffer_append(names, name, strcspn(name, ".\t\n"));
    if (module)
        buffer_printf(names, " %.*s", (int)strcspn(module + 1, "\n"), module + 1);
    buffer_append(names, "", 1);
    return !names->failed && vector_push(&symbols->by_address, symbol);
}

void kernel_symbols_parse(struct kernel_symbols *symbols, FILE *file)
{
    kernel_symbols_free(symbols);
    char line[1024];
    while (fgets(line, sizeof(line), file) && add_line(symbols, line))
        continue;
    vector_sort(&symbols->by_address, by_address);
}

// NAME SIZE USERS DEPENDANTS STATE ADDRESS
static uint64_t digest_modules(void)
{
    SCOPED(memory) char *text = proc_read(NULL, "/proc/modules");
    uint64_t digest = 1;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *address = strstr(line, " 0x") ?: "";
        digest = XXH3_64bits_withSeed(line, strcspn(line, " "), digest);
        digest = XXH3_64bits_withSeed(address, strlen(address), digest);
    }
    return digest;
}

void kernel_symbols_update(struct kernel_symbols *symbols)
{
    if (symbols->checked_at && clock_now() - symbols->checked_at < CHECK_INTERVAL)
        return;
    symbols->checked_at = clock_now();
    uint64_t digest = digest_modules();
    SCOPED(file)
    FILE *file = digest != symbols->modules_digest ? fopen("/proc/kallsyms", "re") : NULL;
    if (!file)
        return;
    kernel_symbols_parse(symbols, file);
    symbols->modules_digest = digest;
}

const char *kernel_symbols_name(const struct kernel_symbols *symbols, uint64_t address)
{
    size_t count = vector_count_up_to(&symbols->by_address, address, address);
    const struct kernel_symbol *symbol = count ? &symbols->by_address.items[count - 1] : NULL;
    return symbol && address - symbol->address < MAX_FUNCTION_SIZE
               ? (const char *)symbols->names.data + symbol->name
               : NULL;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    vector_free(&symbols->by_address);
    buffer_free(&symbols->names);
}
