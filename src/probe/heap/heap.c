#include "probe/heap/heap.h"

#include <elf.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "probe/dynamic.h"
#include "probe/heap/allocators.h"
#include "probe/heap/ledger.h"
#include "probe/heap/thinning.h"

static bool is_on;
static const char *missed = ""; // by the redirection
static bool program_has_malloc, has_looked;

/** The program comes first. */
static int contains(struct dl_phdr_info *program, size_t size, void *address)
{
    (void)size;
    return dynamic_holds(program, address) ? 1 : -1;
}

static void report(bool has_all_frees)
{
    const char *lacks[] = {
        has_all_frees ? ""
                      : "some frees were dropped, so their blocks look live; give gputap a core",
        !program_has_malloc ? ""
                            : "the program's calls to the malloc inside it are not seen; link the "
                              "allocator as a shared library",
        missed,
        thinning_has_sampled() ? "small blocks were sampled, as there were many; their figures "
                                 "are marked as estimates"
                               : "",
    };
    char reason[WIRE_TEXT_SIZE] = "";
    for (size_t i = 0, used = 0; i < sizeof(lacks) / sizeof(*lacks); i++, used = strlen(reason))
        if (*lacks[i])
            snprintf(reason + used, sizeof(reason) - used, "%s%s", used ? ". Also, " : "",
                     lacks[i]);
    probe_report(WIRE_SOURCE_HEAP, WIRE_SOURCE_ON, "%s", reason);
}

static void tick(void)
{
    if (!probe_wants(WIRE_SOURCE_HEAP))
        return;
    if (!is_on && !(is_on = ledger_open()))
        return probe_report(WIRE_SOURCE_HEAP, WIRE_SOURCE_UNAVAILABLE,
                            "the job has no address space left for the table of blocks; raise "
                            "'ulimit -v'");
    const char *result = interpose_tend(&allocator_functions);
    if (!result)
        return probe_report(WIRE_SOURCE_HEAP, WIRE_SOURCE_UNAVAILABLE,
                            "the job's calls to malloc cannot be redirected; record without heap");
    missed = result;
    void *allocator = allocator_functions.functions[0].original;
    if (allocator && !has_looked) {
        has_looked = true;
        probe_block_fork();
        program_has_malloc = dl_iterate_phdr(contains, allocator) > 0;
        probe_allow_fork();
    }
    report(ledger_tend());
}

static void at_exit(void)
{
    if (is_on)
        report(ledger_tend());
}

static void stop(void)
{
    at_exit();
    interpose_end(&allocator_functions);
    ledger_close();
    is_on = false;
}

static void in_child(void)
{
    ledger_abandon();
    is_on = false;
}

const struct probe_hooks heap_hooks = {
    .tick = tick, .stop = stop, .at_exit = at_exit, .in_child = in_child};
