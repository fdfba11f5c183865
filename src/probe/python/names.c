#include "probe/python/names.h"

#include <stdatomic.h>
#include <stdio.h>

#include "probe/dictionary.h"
#include "probe/python/late.h"
#include "probe/slots.h"
#include "wire/python.h"
#include "wire/shared.h"

// Open addressing. The tables are static so that a reader without the GIL never meets freed memory.
#define FUNCTION_BITS 16
#define OBJECT_BITS 16
#define MAX_LOAD(bits) ((1U << (bits)) * 3 / 4)
#define MAX_MODULE_DEPTH 32

/** A built-in or an nn.Module. It is not kept alive: the second key guards against reuse. */
struct named_object {
    const void *key, *second_key;
    uint32_t id;
};

static struct function functions[1 << FUNCTION_BITS];
static struct named_object objects[1 << OBJECT_BITS];
// Which slots are in use, so that forgetting touches no other page.
static uint16_t used_functions[MAX_LOAD(FUNCTION_BITS)], used_objects[MAX_LOAD(OBJECT_BITS)];
static size_t function_count, object_count;

static uint64_t hash_address(uintptr_t address)
{
    return address * 0x9e3779b97f4a7c15 >> 40;
}

static struct function *function_slot(py_object *code)
{
    for (size_t attempt = 0;; attempt++) {
        struct function *function =
            &functions[slot_for(hash_address((uintptr_t)code), attempt, 1 << FUNCTION_BITS)];
        py_object *known = atomic_load_explicit(&function->code, memory_order_acquire);
        if (known == code || !known)
            return function;
    }
}

uint32_t names_define_function(py_object *code, uint32_t (*define_text)(py_object *))
{
    const struct python_layout *layout = &py.layout;
    size_t name_field = layout->code_qualified_name ?: layout->code_name;
    py_object *lines = FIELD(py_object *, code, layout->code_lines);
    size_t lines_size = py_size(lines);
    if (lines_size > WIRE_ENTRY_MAX_SIZE - sizeof(struct wire_function))
        lines_size = 0;

    struct wire_function *entry;
    uint32_t id = dictionary_add(sizeof(*entry) + lines_size, (void **)&entry);
    if (!id)
        return 0;
    entry->name = define_text(FIELD(py_object *, code, name_field));
    entry->file = define_text(FIELD(py_object *, code, layout->code_file));
    entry->first_line = FIELD(int, code, layout->code_first_line);
    entry->python_minor = layout->minor;
    memcpy(entry->line_table, (char *)lines + PYTHON_BYTES_DATA, lines_size);
    return id;
}

static uint32_t define_text_with_gil(py_object *text)
{
    return dictionary_text(py_text(text));
}

const struct function *names_function(py_object *code)
{
    struct function *function = function_slot(code);
    if (function->code)
        return function;
    if (function_count == MAX_LOAD(FUNCTION_BITS)) {
        static struct function unnamed;
        unnamed.role = roles_of(code);
        return &unnamed;
    }
    py.Py_IncRef(code);
    used_functions[function_count++] = function - functions;
    function->id = names_define_function(code, define_text_with_gil);
    function->role = roles_of(code);
    late_notice(code, function->role);
    atomic_store_explicit(&function->code, code, memory_order_release);
    return function;
}

void names_review_roles(void)
{
    for (size_t i = 0; i < function_count; i++) {
        struct function *function = &functions[used_functions[i]];
        function->role = roles_of(function->code);
    }
}

uint32_t names_known_function(py_object *code)
{
    const struct function *function = function_slot(code);
    return function->code == code ? function->id : 0;
}

static struct named_object *object_slot(const void *key, const void *second_key)
{
    uint64_t hash = hash_address((uintptr_t)key ^ (uintptr_t)second_key << 7);
    for (size_t attempt = 0;; attempt++) {
        struct named_object *slot = &objects[slot_for(hash, attempt, 1 << OBJECT_BITS)];
        if (!slot->key || (slot->key == key && slot->second_key == second_key))
            return slot;
    }
}

static uint32_t name_object(const void *key, const void *second_key, const char *name)
{
    if (object_count == MAX_LOAD(OBJECT_BITS))
        return 0;
    struct named_object *slot = object_slot(key, second_key);
    *slot = (struct named_object){key, second_key, dictionary_text(name)};
    used_objects[object_count++] = slot - objects;
    return slot->id;
}

/** The type that a built-in is a method of, or NULL for a function. */
static py_object *class_of_builtin(py_object *builtin)
{
    if (py_type(builtin) == py.PyMethodDescr_Type)
        return FIELD(py_object *, builtin, PYTHON_DESCRIPTOR_TYPE);
    py_object *self = FIELD(py_object *, builtin, PYTHON_CFUNCTION_SELF);
    if (!self || py_type(self) == py.PyModule_Type)
        return NULL;
    return py_is(self, PYTHON_TYPE_IS_TYPE) ? self : py_type(self);
}

/** How users write the class or module that a built-in belongs to; may be empty. */
static const char *owner_of_builtin(py_object *builtin, py_object *class)
{
    const char *name = class ? py_type_name(class) : "";
    if (strcmp(name, "_VariableFunctionsClass") == 0)
        return "torch";
    if (strcmp(name, "TensorBase") == 0 || strcmp(name, "_TensorBase") == 0)
        return "Tensor";
    // pybind11 binds its functions to an object of its own.
    if (class && strcmp(name, "PyCapsule") != 0 && strncmp(name, "pybind11_", 9) != 0)
        return name;
    if (py_type(builtin) == py.PyMethodDescr_Type)
        return "";
    name = py_text(FIELD(py_object *, builtin, PYTHON_CFUNCTION_MODULE));
    return strcmp(name, "builtins") == 0 ? "" : name;
}

uint32_t names_builtin(py_object *builtin)
{
    bool descriptor = py_type(builtin) == py.PyMethodDescr_Type;
    const struct python_method *method =
        FIELD(struct python_method *, builtin,
              descriptor ? PYTHON_DESCRIPTOR_DEFINITION : PYTHON_CFUNCTION_DEFINITION);
    py_object *class = class_of_builtin(builtin);
    const struct named_object *known = object_slot(method, class);
    if (known->key)
        return known->id;

    const char *owner = owner_of_builtin(builtin, class);
    char name[256];
    snprintf(name, sizeof(name), "%s%s%s", owner, *owner && *method->name ? "." : "", method->name);
    return name_object(method, class, name);
}

static uint32_t name_module_tree(py_object *module, const char *path, unsigned depth)
{
    const struct named_object *known = object_slot(module, py_type(module));
    if (known->key)
        return known->id;
    char text[320];
    snprintf(text, sizeof(text), *path ? "nn.Module: %s (%s)" : "nn.Module: %s",
             py_type_name(py_type(module)), path);
    uint32_t id = name_object(module, py_type(module), text);
    if (!id || depth == MAX_MODULE_DEPTH)
        return id;

    PY_OWNED *attributes = py.PyObject_GenericGetDict(module, NULL);
    if (!attributes)
        py.PyErr_Clear();
    py_object *children = attributes ? py.PyDict_GetItemString(attributes, "_modules") : NULL;
    if (!py_is(children, PYTHON_TYPE_IS_DICT))
        return id;
    py_object *key, *child;
    for (ssize_t position = 0; py.PyDict_Next(children, &position, &key, &child);) {
        snprintf(text, sizeof(text), "%s%s%s", path, *path ? "." : "", py_text(key));
        if (child != PY_NONE)
            name_module_tree(child, text, depth + 1);
    }
    return id;
}

uint32_t names_module(py_object *module)
{
    return name_module_tree(module, "", 0);
}

void names_forget(void)
{
    while (object_count)
        objects[used_objects[--object_count]].key = NULL;
    while (function_count)
        py.Py_DecRef(atomic_exchange(&functions[used_functions[--function_count]].code, NULL));
}
