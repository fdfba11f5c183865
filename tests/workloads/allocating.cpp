// allocating STEP...: takes the steps in order. tests/e2e/test_heap.py knows each function's
// blocks.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <new>
#include <thread>

#define NAMED extern "C" __attribute__((noinline)) void
#define CHECK(condition) ((condition) ? (void)0 : abort())

namespace
{

constexpr size_t MIB = 1 << 20;
struct alignas(256) Aligned {
    char bytes[256];
};

void *volatile kept;
void *blocks[100], *older[100];
volatile size_t too_much = SIZE_MAX / 4;

} // namespace

NAMED by_malloc()
{
    errno = EDOM;
    for (int i = 0; i < 1000; i++)
        kept = malloc(100);
    CHECK(errno == EDOM);
}

NAMED by_calloc()
{
    kept = calloc(7, 11);
}

NAMED by_realloc()
{
    kept = realloc(realloc(realloc(nullptr, 1000), 2000), 3000);
}

NAMED by_reallocarray()
{
    kept = reallocarray(malloc(10), 5, 8);
}

NAMED by_alignment()
{
    void *block;
    CHECK(posix_memalign(&block, 64, 128) == 0);
    kept = aligned_alloc(64, 256);
    kept = memalign(64, 512);
    kept = valloc(4096);
}

NAMED by_strdup()
{
    kept = strdup("hello");
}

NAMED by_new()
{
    kept = new int64_t;
    kept = new int32_t[100];
    kept = new (std::nothrow) int64_t;
    kept = new Aligned;
}

NAMED deleted()
{
    delete new int64_t;
    delete[] new int32_t[100];
    delete new Aligned;
}

NAMED after_failures()
{
    kept = malloc(50);
    CHECK(!realloc(kept, too_much) && errno == ENOMEM);
    CHECK(!malloc(too_much));
}

NAMED throwing()
{
    try {
        kept = new char[too_much];
        abort();
    } catch (const std::bad_alloc &) {
    }
}

NAMED for_another_thread()
{
    for (void *&block : blocks)
        block = malloc(70);
}

NAMED release()
{
    for (void *block : blocks)
        free(block);
}

NAMED at_the_peak()
{
    free(malloc(64 * MIB));
}

NAMED known()
{
    printf("allocator %s\n", dlsym(RTLD_DEFAULT, "mallctl") ? "jemalloc" : "glibc");
    throwing();
    for (auto step : {by_malloc, by_calloc, by_realloc, by_reallocarray, by_alignment, by_strdup,
                      by_new, deleted, after_failures, for_another_thread, at_the_peak})
        step();
    std::thread(release).join();
}

NAMED churned()
{
    for (int i = 0; i < 1000000; i++)
        free(malloc(48));
}

NAMED leaked_often()
{
    for (int i = 0; i < 200000; i++)
        kept = malloc(24);
}

NAMED churn()
{
    std::thread other(churned);
    churned();
    other.join();
    leaked_often();
}

NAMED untouched()
{
    kept = malloc(256 * MIB);
}

NAMED rest()
{
    usleep(300000);
}

NAMED resident()
{
    untouched();
    memset(malloc(32 * MIB), 1, 32 * MIB);
}

NAMED held()
{
    for (void *&block : blocks)
        block = malloc(999);
}

// More records than the pool holds, of blocks that are too large to be sampled.
NAMED flood()
{
    for (int i = 0; i < 400000; i++)
        free(malloc(MIB / 4));
}

NAMED free_older()
{
    for (void *block : older)
        free(block);
}

NAMED in_the_child()
{
    for (int i = 0; i < 10; i++)
        kept = malloc(1000);
}

NAMED forked()
{
    pid_t child = fork();
    if (!child) {
        in_the_child();
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

NAMED wait_for_a_line()
{
    char line;
    puts("waiting");
    CHECK(read(0, &line, 1) == 1);
}

NAMED die()
{
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*take)();
    } steps[] = {{"known", known},
                 {"churn", churn},
                 {"resident", resident},
                 {"hold", held},
                 {"flood", flood},
                 {"release", release},
                 {"fork", forked},
                 {"die", die},
                 {"free_older", free_older},
                 {"wait", wait_for_a_line},
                 {"rest", rest}};
    setvbuf(stdout, nullptr, _IONBF, 0);
    for (void *&block : older)
        block = malloc(5000);
    for (int i = 1; i < argc; i++)
        for (auto step : steps)
            if (strcmp(step.name, argv[i]) == 0)
                step.take();
}
