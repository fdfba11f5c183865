#include "console/store/libpq.h"

#include <dlfcn.h>
#include <pthread.h>

struct libpq libpq;
static bool is_loaded;

static void load(void)
{
    void *library = dlopen("libpq.so.5", RTLD_NOW);
    is_loaded = library;
#define FIND(name) is_loaded = is_loaded && (libpq.call_##name = dlsym(library, "PQ" #name));
    LIBPQ_FUNCTIONS(FIND)
}

bool libpq_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return is_loaded;
}
