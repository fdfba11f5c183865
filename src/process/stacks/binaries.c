#include "process/stacks/binaries.h"

#include <pthread.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/map.h"
#include "process/stacks/elf_file.h"
#include "process/stacks/function_name.h"
#include "process/stacks/mapped_file.h"

#define MAX_SYMBOL_SIZE 4096
#define START_SIZE 44 // on x86-64
#define MAX_KNOWN_ADDRESSES (1 << 16)

struct binary {
    struct elf_file file;
    struct stat status;
    pthread_mutex_t lock;
    struct frame_rules *rules;
    bool has_opened_rules;
    int64_t last_use;                  // of its tables; 0 while none is in memory
    VECTOR(struct function) functions; // those with a name
    struct map function_by_start, start_by_address;
    _Atomic size_t users;
};

struct binaries {
    pthread_mutex_t lock;
    VECTOR(struct binary *) all;
    _Atomic size_t other_owners;
};

struct binaries *binaries_new(void)
{
    struct binaries *binaries = calloc(1, sizeof(*binaries));
    if (binaries)
        pthread_mutex_init(&binaries->lock, NULL);
    return binaries;
}

static void binary_free(struct binary *binary)
{
    if (!binary)
        return;
    frame_rules_close(binary->rules);
    scoped_fd(&binary->file.fd);
    elf_file_free(&binary->file);
    VECTOR_EACH (function, &binary->functions)
        free((char *)function->name);
    vector_free(&binary->functions);
    map_free(&binary->function_by_start);
    map_free(&binary->start_by_address);
    free(binary);
}
DEFINE_SCOPED(binary, binary_free)

struct binaries *binaries_share(struct binaries *binaries)
{
    binaries->other_owners++;
    return binaries;
}

void binaries_free(struct binaries *binaries)
{
    if (!binaries || binaries->other_owners--)
        return;
    VECTOR_EACH (binary, &binaries->all)
        binary_free(*binary);
    vector_free(&binaries->all);
    free(binaries);
}

/** A stripped copy has the same build id, but not the same size. */
static bool are_same(const struct binary *a, const struct binary *b)
{
    return a->file.size == b->file.size && strcmp(a->file.build_id, b->file.build_id) == 0 &&
           (*a->file.build_id ||
            (a->status.st_dev == b->status.st_dev && a->status.st_ino == b->status.st_ino));
}

struct binary *binaries_find(struct binaries *binaries, pid_t pid, int memory,
                             const struct maps *maps, const struct mapping *mapping)
{
    return binaries_adopt(binaries, mapped_file_open(pid, memory, maps, mapping));
}

struct binary *binaries_adopt(struct binaries *binaries, int fd)
{
    SCOPED(fd) int owned = fd;
    SCOPED(binary) struct binary *fresh = calloc(1, sizeof(*fresh));
    if (!fresh || !elf_file_open(take_fd(&owned), &fresh->file) ||
        fstat(fresh->file.fd, &fresh->status) != 0)
        return NULL;
    pthread_mutex_init(&fresh->lock, NULL);
    struct binary *found = NULL;
    pthread_mutex_lock(&binaries->lock);
    VECTOR_EACH (known, &binaries->all)
        if (are_same(*known, fresh))
            found = *known;
    if (!found && vector_push(&binaries->all, fresh))
        found = TAKE(fresh);
    if (found)
        found->users++;
    pthread_mutex_unlock(&binaries->lock);
    return found;
}

void binary_release(struct binary *binary)
{
    if (binary)
        binary->users--;
}

/** Those of torch's libraries take 100 MB, and most are needed only while it is imported. */
static bool drop_tables(struct binary *binary, int64_t unused_since)
{
    if (pthread_mutex_trylock(&binary->lock) != 0)
        return false;
    bool drops = binary->last_use && binary->last_use < unused_since;
    if (drops) {
        frame_rules_close(TAKE(binary->rules));
        binary->has_opened_rules = false;
        elf_file_drop_tables(&binary->file);
        binary->last_use = 0;
    }
    pthread_mutex_unlock(&binary->lock);
    return drops;
}

bool binaries_sweep(struct binaries *binaries, int64_t unused_since)
{
    bool has_freed = false;
    pthread_mutex_lock(&binaries->lock);
    size_t count = binaries->all.count;
    for (size_t i = count; i-- > 0;) {
        if (binaries->all.items[i]->users) {
            has_freed |= drop_tables(binaries->all.items[i], unused_since);
            continue;
        }
        binary_free(binaries->all.items[i]);
        binaries->all.items[i] = binaries->all.items[--binaries->all.count];
    }
    has_freed |= binaries->all.count < count;
    pthread_mutex_unlock(&binaries->lock);
    return has_freed;
}

const char *binary_build_id(const struct binary *binary)
{
    return binary->file.build_id;
}

bool binary_address(const struct binary *binary, uint64_t offset, uint64_t *out)
{
    return elf_file_address(&binary->file, offset, out);
}

bool binary_starts_at(const struct binary *binary, uint64_t address)
{
    bool is_program = binary->file.header.e_type == ET_EXEC;
    VECTOR_EACH (segment, &binary->file.segments)
        is_program |= segment->p_type == PT_INTERP;
    return is_program && address - binary->file.header.e_entry < START_SIZE;
}

static bool find_rule(struct binary *binary, uint64_t address, struct frame_rule *out)
{
    binary->last_use = clock_now();
    if (!binary->has_opened_rules)
        binary->rules = frame_rules_open(binary->file.fd);
    binary->has_opened_rules = true;
    return frame_rules_find(binary->rules, address, out);
}

bool binary_rule(struct binary *binary, uint64_t address, struct frame_rule *out)
{
    pthread_mutex_lock(&binary->lock);
    bool found = find_rule(binary, address, out);
    pthread_mutex_unlock(&binary->lock);
    return found;
}

uint64_t binary_function_start(struct binary *binary, uint64_t address)
{
    pthread_mutex_lock(&binary->lock);
    binary->last_use = clock_now();
    uint64_t start = elf_file_function_start(&binary->file, address);
    pthread_mutex_unlock(&binary->lock);
    return start;
}

static bool add_function(struct binary *binary, uint64_t start, char *symbol)
{
    SCOPED(buffer) struct buffer name = {0};
    function_name_append(&name, symbol);
    return vector_push(&binary->functions,
                       (struct function){strdup(buffer_string(&name)), start}) &&
           map_put(&binary->function_by_start, start, binary->functions.count - 1);
}

static uint64_t look_up_start(struct binary *binary, uint64_t address)
{
    char symbol[MAX_SYMBOL_SIZE];
    uint64_t start;
    binary->last_use = clock_now();
    if (elf_file_symbol(&binary->file, address, symbol, sizeof(symbol), &start) &&
        (map_find(&binary->function_by_start, start) || add_function(binary, start, symbol)))
        return start;
    start = find_rule(binary, address, &(struct frame_rule){0})
                ? elf_file_function_start(&binary->file, address)
                : 0;
    // The symbol there ends before this address.
    return start && !map_find(&binary->function_by_start, start) ? start : address;
}

struct function binary_function(struct binary *binary, uint64_t address)
{
    pthread_mutex_lock(&binary->lock);
    if (binary->start_by_address.count >= MAX_KNOWN_ADDRESSES)
        map_free(&binary->start_by_address);
    uint64_t *start = map_slot(&binary->start_by_address, address);
    if (start && !*start)
        *start = look_up_start(binary, address);
    struct function function = {.start = start ? *start : address};
    const uint64_t *index = map_find(&binary->function_by_start, function.start);
    if (index)
        function = binary->functions.items[*index];
    pthread_mutex_unlock(&binary->lock);
    return function;
}
