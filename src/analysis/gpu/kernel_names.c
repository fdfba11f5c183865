// Finds the telling part of a kernel's name, which may be a C++ signature or a mangled one.
#include "analysis/gpu/kernel_names.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/words.h"

#define ANONYMOUS "(anonymous namespace)"

struct word {
    const char *text;
    size_t size;
};

static bool is_letter(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/** The last name outside any brackets that precedes the parameters. */
static struct word function_of_signature(const char *name)
{
    struct word function = {name, 0};
    size_t angles = 0, parentheses = 0;
    for (const char *at = name; *at; at++) {
        if (starts_with(at, ANONYMOUS))
            at += strlen(ANONYMOUS) - 1;
        else if (*at == '(' && !angles)
            break;
        else if (*at == '(' || (*at == ')' && parentheses))
            parentheses += *at == '(' ? 1 : -1;
        else if (!parentheses && (*at == '<' || (*at == '>' && angles)))
            angles += *at == '<' ? 1 : -1;
        else if (!angles && is_letter(*at) && function.text + function.size == at)
            function.size++;
        else if (!angles && is_letter(*at))
            function = (struct word){at, 1};
    }
    return function;
}

/** Reads a length and that many letters. An empty word if they are not there. */
static struct word mangled_word(const char *at)
{
    char *text;
    size_t size = isdigit((unsigned char)*at) ? strtoul(at, &text, 10) : 0;
    return size && strnlen(text, size) == size ? (struct word){text, size} : (struct word){at, 0};
}

static struct word function_of_mangled(const char *name)
{
    struct word function = mangled_word(name + strspn(name, "_ZNL"));
    for (struct word next;
         name[2] == 'N' && (next = mangled_word(function.text + function.size)).size;)
        function = next;
    return function;
}

/** The first template argument that says what a generic kernel does. */
static struct word find_subject(const char *at, bool is_mangled)
{
    static const char dull[] =
        "void bool char short long unsigned signed float double const true false unnamed anonymous "
        "namespace Half BFloat16 lambda operator instance TensorIteratorBase TensorIterator "
        "gpu_kernel_impl gpu_kernel_impl_nocast gpu_index_kernel BinaryFunctor AUnaryFunctor "
        "BUnaryFunctor ReduceOp func_wrapper_t TensorListMetadata TensorListScalarListMetadata "
        "FusedOptimizerTensorListMetadata enable_sm90_or_later enable_sm90 OpaqueType";
    while (*at) {
        struct word word = is_mangled ? mangled_word(at) : (struct word){at, 0};
        while (!is_mangled && is_letter(at[word.size]))
            word.size++;
        at = word.size ? word.text + word.size : at + 1;
        bool is_namespace = is_mangled ? !isupper((unsigned char)*word.text) : *at == ':';
        if (word.size > 3 && !isdigit((unsigned char)*word.text) && !is_namespace &&
            !is_listed(word.text, word.size, dull))
            return word;
    }
    return (struct word){at, 0};
}

/** What to call a kernel whose template argument does the work; NULL for any other. */
static const char *family_of(struct word function)
{
    static const struct {
        const char *family, *functions;
    } families[] = {
        {"elementwise", "elementwise_kernel vectorized_elementwise_kernel "
                        "unrolled_elementwise_kernel elementwise_kernel_manual_unroll "
                        "elementwise_kernel_with_index vectorized_templated_elementwise_kernel "
                        "unrolled_elementwise_kernel_for_multi_outputs index_elementwise_kernel"},
        {"reduce", "reduce_kernel"},
        {"multi_tensor", "multi_tensor_apply_kernel"},
        {"", "Kernel Kernel2 device_kernel kentry"},
    };
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (is_listed(function.text, function.size, families[i].functions))
            return families[i].family;
    return NULL;
}

static struct word function_of(const char *name)
{
    struct word function = {0};
    if (starts_with(name, "_Z"))
        function = function_of_mangled(name);
    else if (strpbrk(name, "<(:") && !STARTS_WITH(name, "Memcpy", "Memset"))
        function = function_of_signature(name);
    return function.size ? function : (struct word){name, strlen(name)};
}

const char *kernel_function_name(const char *name, struct buffer *scratch)
{
    struct word function = function_of(name);
    scratch->size = 0;
    buffer_append(scratch, function.text, function.size);
    return buffer_string(scratch);
}

const char *kernel_short_name(const char *name, struct buffer *scratch)
{
    bool is_mangled = starts_with(name, "_Z");
    struct word function = function_of(name);
    const char *family = family_of(function);
    struct word subject = {0};
    if (family)
        subject = find_subject(function.text + function.size, is_mangled);
    scratch->size = 0;
    if (subject.size && *family)
        buffer_printf(scratch, "%s<%.*s>", family, (int)subject.size, subject.text);
    else if (subject.size)
        buffer_append(scratch, subject.text, subject.size);
    else
        buffer_append(scratch, function.text, function.size);
    return buffer_string(scratch);
}

const char *kernel_dimensions(const struct trace *trace, uint32_t args, const char *key,
                              struct buffer *scratch)
{
    scratch->size = 0;
    const struct arg *list = trace_arg(trace, args, key, ARG_JSON);
    for (const char *at = list ? list->text : ""; *at; at++)
        if (*at == ',' || isdigit((unsigned char)*at))
            buffer_append(scratch, *at == ',' ? "x" : at, 1);
    return buffer_string(scratch);
}
