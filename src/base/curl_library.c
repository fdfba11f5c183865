#include "base/curl_library.h"

#include <dlfcn.h>
#include <pthread.h>

struct curl_library curl_library;
static bool is_whole;

static void load(void)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW) ?: dlopen("libcurl-gnutls.so.4", RTLD_NOW);
    is_whole = library;
#define FIND(name)                                                                                 \
    is_whole = is_whole && (curl_library.call_##name = dlsym(library, "curl_" #name));
    CURL_FUNCTIONS(FIND)
    is_whole = is_whole && CURL_CALL(global_init, CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

bool curl_library_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return is_whole;
}
