// libcurl, which is opened when it is first needed, so that the other verbs run without it.
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

// clang-format off
#define CURL_FUNCTIONS(X) \
    X(global_init) X(easy_init) X(easy_reset) X(easy_setopt) X(easy_perform) X(easy_getinfo) \
    X(easy_strerror) X(easy_cleanup) X(slist_append) X(slist_free_all) \
    X(url) X(url_set) X(url_get) X(url_cleanup) X(free)
// clang-format on

extern struct curl_library {
#define DECLARE_CURL_FUNCTION(name) __typeof__(curl_##name) *call_##name;
    CURL_FUNCTIONS(DECLARE_CURL_FUNCTION)
} curl_library;

#define CURL_CALL(name, ...) curl_library.call_##name(__VA_ARGS__)

/** Any thread may call it. False if the library is not installed. */
bool curl_library_load(void);
