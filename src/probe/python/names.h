// Dictionary ids for Python's functions, built-ins and modules, each defined once per capture.
// All but names_known_function need the GIL. An id of 0 means that a table is full.
#pragma once

#include "probe/python/roles.h"

struct function {
    py_object *_Atomic code;
    uint32_t id;
    const struct role *role; // or NULL
};

/** Never NULL. Keeps the code alive until names_forget, so that its address stays its own. */
const struct function *names_function(py_object *code);

/** After roles_set_entry. */
void names_review_roles(void);

/** A new wire_function. Needs the GIL only if `define_text` does. */
uint32_t names_define_function(py_object *code, uint32_t (*define_text)(py_object *));

/** The id of a code object that names_function has seen, or 0. */
uint32_t names_known_function(py_object *code);

/** The built-in function or method descriptor behind a callable, or NULL. */
static inline py_object *names_as_builtin(py_object *callable)
{
    if (py_type(callable) == py.PyMethod_Type)
        callable = FIELD(py_object *, callable, PYTHON_METHOD_FUNCTION);
    py_object *type = py_type(callable);
    bool builtin =
        type == py.PyCFunction_Type || type == py.PyMethodDescr_Type || type == py.PyCMethod_Type;
    return builtin ? callable : NULL;
}

/** Such as "time.sleep" or "list.append". */
uint32_t names_builtin(py_object *builtin);

/** Such as "nn.Module: Linear (layers.0.fc1)": the path is from the first module seen above it. */
uint32_t names_module(py_object *module);

void names_forget(void);
