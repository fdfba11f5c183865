#include "record/launch/environment.h"

#include "base/bytes.h"
#include "base/proc.h"
#include "base/variable.h"
#include "record/launch/probe_file.h"
#include "wire/launch.h"

#define PRELOAD "LD_PRELOAD"
#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

static bool sets(const char *variable, const char *name, size_t size)
{
    return strncmp(variable, name, size) == 0 && variable[size] == '=';
}

const char *environment_get(char *const *variables, const char *name)
{
    return variable_among(variables, name, strlen(name));
}

static bool append(variable_list *list, const char *variable, size_t size)
{
    if (!vector_reserve(list, list->count + 2) ||
        !(list->items[list->count] = strndup(variable, size)))
        return false;
    list->items[++list->count] = NULL;
    return true;
}

static void drop(variable_list *list, const char *name, size_t size)
{
    size_t kept = 0;
    for (char **variable = list->items; variable && *variable; variable++)
        if (sets(*variable, name, size))
            free(*variable);
        else
            list->items[kept++] = *variable;
    if (list->items)
        list->items[list->count = kept] = NULL;
}

static bool put(struct environment *environment, const char *variable, size_t size)
{
    drop(&environment->all, variable, strcspn(variable, "="));
    drop(&environment->changed, variable, strcspn(variable, "="));
    return append(&environment->all, variable, size) &&
           append(&environment->changed, variable, size);
}

static bool set(struct environment *environment, const char *name, const char *value)
{
    SCOPED(buffer) struct buffer text = {0};
    buffer_printf(&text, "%s=%s", name, value);
    const char *variable = buffer_string(&text);
    return !text.failed && put(environment, variable, text.size);
}

static bool begins_variable(const char *text)
{
    size_t size = strspn(text, NAME_LETTERS);
    return size && text[size] == '=';
}

/** A comma belongs to the value unless NAME= follows it, as in CUDA_VISIBLE_DEVICES=0,1. */
static bool put_list(struct environment *environment, const char *list)
{
    for (const char *end = list; *end; list = end + 1) {
        do
            end = strchrnul(end + 1, ',');
        while (*end && !begins_variable(end + 1));
        if (!put(environment, list, end - list))
            return false;
    }
    return true;
}

/** The user's libraries come first, as allocators and sanitizers need. An outer gputap's goes. */
static bool set_preload(struct environment *environment, const char *probe)
{
    SCOPED(buffer) struct buffer list = {0};
    const char *rest = environment_get(environment->all.items, PRELOAD) ?: "";
    for (size_t size; rest += strspn(rest, ": "), (size = strcspn(rest, ": ")); rest += size)
        if (!probe_file_is_named(rest, size))
            buffer_printf(&list, "%s%.*s", list.size ? ":" : "", (int)size, rest);
    if (probe)
        buffer_printf(&list, "%s%s", list.size ? ":" : "", probe);
    if (!list.size)
        drop(&environment->all, PRELOAD, strlen(PRELOAD));
    return !list.failed && (!list.size || set(environment, PRELOAD, buffer_string(&list)));
}

/** Another tool's library stays. */
static bool set_injection(struct environment *environment, const char *name, const char *probe)
{
    const char *old = environment_get(environment->all.items, name);
    if (old && *old && !probe_file_is_named(old, strlen(old)))
        return true;
    drop(&environment->all, name, strlen(name));
    return !probe || set(environment, name, probe);
}

static bool set_probe(struct environment *environment, const struct environment_request *request)
{
    return set_preload(environment, request->probe) &&
           set_injection(environment, "CUDA_INJECTION64_PATH",
                         request->injects_cuda ? request->probe : NULL) &&
           set_injection(environment, "NVTX_INJECTION64_PATH",
                         request->injects_nvtx ? request->probe : NULL);
}

/** The probe stays idle in a process with more: its own sandbox may forbid what the probe does. */
static bool set_seccomp_filters(struct environment *environment)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/self/status");
    int filters = proc_seccomp_filters(status);
    char text[16];
    snprintf(text, sizeof(text), "%d", filters);
    return !filters || set(environment, WIRE_FILTERS_VARIABLE, text);
}

struct error *environment_make(const struct environment_request *request, struct environment *out)
{
    for (char **variable = environ; *variable; variable++)
        if (!append(&out->all, *variable, strlen(*variable)))
            return error_no_memory();
    for (const char *const *list = request->variables; list && *list; list++)
        if (!put_list(out, *list))
            return error_no_memory();
    return set_probe(out, request) && set_seccomp_filters(out) &&
                   set(out, WIRE_SESSION_VARIABLE, request->session)
               ? NULL
               : error_no_memory();
}

struct error *environment_drop_probe(struct environment *environment)
{
    return set_probe(environment, &(struct environment_request){0}) ? NULL : error_no_memory();
}

static void free_list(variable_list *list)
{
    VECTOR_EACH (variable, list)
        free(*variable);
    vector_free(list);
}

void environment_free(struct environment *environment)
{
    free_list(&environment->all);
    free_list(&environment->changed);
}
