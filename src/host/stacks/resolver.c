#include "host/stacks/resolver.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/proc.h"
#include "base/words.h"
#include "process/access.h"
#include "process/memory.h"

// The samples tell of most changes to the maps, but not of a library that replaces one of its size.
#define LEAST_MAPS_LIFETIME SECOND
#define MOST_MAPS_LIFETIME (64 * SECOND)
#define PYTHON_LOADING_TIME (SECOND / 2)

struct error *resolver_open(pid_t pid, struct binaries *binaries, struct resolver **out)
{
    SCOPED(fd) int folder = proc_open(O_PATH, "/proc/%d", pid);
    SCOPED(fd) int memory = folder < 0 ? -1 : openat(folder, "mem", O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return access_explain(pid, errno);
    struct resolver *resolver = *out = malloc(sizeof(*resolver));
    if (!resolver)
        return error_no_memory();
    SCOPED(error) struct error *no_rules = frame_rules_check();
    *resolver = (struct resolver){
        .folder = take_fd(&folder),
        .space = {.pid = pid, .memory = take_fd(&memory)},
        .code = {.space = &resolver->space, .binaries = binaries_share(binaries)},
        .can_unwind = !no_rules,
    };
    return NULL;
}

static void forget_program(struct resolver *resolver)
{
    sampled_python_free(&resolver->python);
    error_free(TAKE(resolver->python_failure));
    maps_free(&resolver->space.maps);
    code_map_clear(&resolver->code);
    scoped_fd(&resolver->space.memory);
    resolver->interpreter = NULL;
    resolver->maps_read_at = resolver->maps_lifetime = resolver->python_failed_at = 0;
}

void resolver_close(struct resolver *resolver)
{
    if (!resolver)
        return;
    forget_program(resolver);
    binaries_free(resolver->code.binaries);
    close(resolver->folder);
    VECTOR_EACH (sample, &resolver->batch)
        raw_sample_free(sample);
    vector_free(&resolver->batch);
    vector_free(&resolver->stacks);
    vector_free(&resolver->frames);
    free(resolver);
}

static void follow_exec(struct resolver *resolver, uint64_t program)
{
    bool is_first = !resolver->program, is_same = program == resolver->program;
    resolver->program = program;
    if (is_same || !memory_is_gone(resolver->space.memory))
        return;
    SCOPED(fd) int memory = openat(resolver->folder, "mem", O_RDONLY | O_CLOEXEC);
    if (is_first && (memory < 0 || memory_is_gone(memory)))
        return; // it has ended, most likely as the program that we know
    forget_program(resolver);
    resolver->space.memory = take_fd(&memory);
}

static void look_for_python(struct resolver *resolver)
{
    SCOPED(error) struct error *error = sampled_python_find(&resolver->python, resolver->space.pid);
    if (!error || error->code != ERROR_UNSUPPORTED) {
        error_free(TAKE(resolver->python_failure));
        return;
    }
    // One that the loader has yet to relocate looks unusual too.
    resolver->python_failed_at = resolver->python_failed_at ?: clock_now();
    if (!resolver->python_failure &&
        clock_now() - resolver->python_failed_at >= PYTHON_LOADING_TIME)
        resolver->python_failure = TAKE(error);
}

/** Or a function would become another when its file is removed. */
static void drop_deleted_marks(struct maps *maps)
{
    static const char mark[] = " (deleted)";
    VECTOR_EACH (mapping, &maps->mappings) {
        char *end = maps->text + (strchr(mapping->path, 0) - maps->text);
        if (ends_with(mapping->path, mark))
            *(end - strlen(mark)) = '\0';
    }
}

/** Keeps the old ones if the process has ended. */
static void read_maps(struct resolver *resolver, int64_t lifetime)
{
    struct address_space *space = &resolver->space;
    resolver->maps_read_at = clock_now();
    resolver->maps_lifetime = MIN(MAX(lifetime, LEAST_MAPS_LIFETIME), MOST_MAPS_LIFETIME);
    struct maps maps = {0};
    if (space->memory < 0 || !maps_read(space->pid, &maps) || !maps.mappings.count ||
        memory_is_gone(space->memory))
        return maps_free(&maps);
    maps_free(&space->maps);
    space->maps = maps;
    code_map_renew(&resolver->code);
    drop_deleted_marks(&space->maps);
    look_for_python(resolver);
    resolver->interpreter = maps_python(&space->maps);
}

static void update_maps(struct resolver *resolver)
{
    int64_t age = clock_now() - resolver->maps_read_at;
    bool has_changed = !resolver->maps_read_at;
    VECTOR_EACH (sample, &resolver->batch) {
        uint64_t pages = sample->record->code_pages;
        has_changed |= pages && pages != resolver->code_pages;
        resolver->code_pages = pages ?: resolver->code_pages;
    }
    if (has_changed || age >= resolver->maps_lifetime)
        read_maps(resolver, has_changed ? 0 : 2 * resolver->maps_lifetime);
}

/** False if there were none. */
static bool read_absent_pages(const struct resolver *resolver, const struct raw_sample *sample)
{
    bool has_read = false;
    for (size_t i = 0; i < sample->stack.size / SAMPLE_PAGE_SIZE; i++)
        if (sample->record->absent_pages[i / 64] >> i % 64 & 1)
            has_read |= memory_read(resolver->space.memory,
                                    sample->record->stack_start + i * SAMPLE_PAGE_SIZE,
                                    sample->stack.data + i * SAMPLE_PAGE_SIZE, SAMPLE_PAGE_SIZE);
    return has_read;
}

/** True if the frames reach the thread's first. */
static bool unwind_native(struct resolver *resolver, const struct raw_sample *sample,
                          thread_frames *out)
{
    struct snapshot snapshot = raw_sample_snapshot(sample);
    if (!resolver->can_unwind) // the innermost frame needs no rules
        snapshot.stack.size = 0;
    SCOPED(vector) native_frames found = {0};
    bool is_whole = unwind(&resolver->code, &snapshot, &found);
    // Not before, since most absent pages are parts of large frames that were never touched.
    if (!is_whole && read_absent_pages(resolver, sample)) {
        found.count = 0;
        is_whole = unwind(&resolver->code, &snapshot, &found);
    }
    if (!frames_describe(&found, resolver->python.runtime.layout ? resolver->interpreter : NULL,
                         out))
        return false;
    // Or each address in generated code would be a function.
    for (size_t i = 0; i < found.count; i++)
        if (!found.items[i].site.binary)
            out->items[i].offset = 0;
    // The code that called it may be newer than the maps as well.
    if (!is_whole)
        resolver->maps_lifetime = MIN(resolver->maps_lifetime, 4 * LEAST_MAPS_LIFETIME);
    return is_whole;
}

static bool resolve(struct resolver *resolver, const struct raw_sample *sample)
{
    const struct sample_record *record = sample->record;
    struct resolved_stack stack = {.first = resolver->frames.count, .is_complete = true};
    if (record->page_count) {
        SCOPED(vector) thread_frames native = {0};
        struct python_thread python =
            sample->python ? *sample->python : sampled_python_thread(&resolver->python, record);
        bool is_whole = unwind_native(resolver, sample, &native);
        if (!frames_merge(&native, is_whole, &python, &resolver->frames))
            return false;
        stack.is_complete = is_whole && (python.complete || !resolver->python.runtime.layout);
    }
    stack.count = resolver->frames.count - stack.first;
    return vector_push(&resolver->stacks, stack);
}

void resolver_run(struct resolver *resolver)
{
    resolver->stacks.count = resolver->frames.count = 0;
    if (resolver->batch.count)
        follow_exec(resolver, resolver->batch.items[0].record->program);
    sampled_python_advance(&resolver->python);
    // Code objects are the first to go, and reading a large binary takes long.
    VECTOR_EACH (sample, &resolver->batch)
        VECTOR_EACH (code, &sample->codes)
            sampled_python_learn(&resolver->python, code);
    update_maps(resolver);
    VECTOR_EACH (sample, &resolver->batch)
        if (!resolve(resolver, sample))
            return;
}
