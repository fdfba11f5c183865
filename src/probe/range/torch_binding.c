#include "probe/range/torch_binding.h"

#include "probe/python/api.h"
#include "probe/range/profiler_api.h"

// A built-in function has at most four arguments in C, all in registers, whatever its flags.
typedef py_object *any_builtin(void *, void *, void *, void *);

static struct binding {
    const char *name;
    py_object *_Atomic function; // kept for good
    struct python_method *real, stand_in;
} start = {.name = "cudaProfilerStart"}, stop = {.name = "cudaProfilerStop"};

static struct python_method **definition_of(py_object *function)
{
    return &FIELD(struct python_method *, function, PYTHON_CFUNCTION_DEFINITION);
}

static py_object *call_start(void *self, void *second, void *third, void *fourth)
{
    profiler_api_heard(true);
    return ((any_builtin *)start.real->function)(self, second, third, fourth);
}

static py_object *call_stop(void *self, void *second, void *third, void *fourth)
{
    profiler_api_heard(false);
    return ((any_builtin *)stop.real->function)(self, second, third, fourth);
}

static void find(struct binding *binding, any_builtin *stand_in)
{
    py_object *module = py.PyDict_GetItemString(py.PyImport_GetModuleDict(), "torch._C._cudart");
    PY_OWNED *function = py_attribute(module, binding->name);
    if (!function || py_type(function) != py.PyCFunction_Type)
        return;
    binding->real = *definition_of(function);
    binding->stand_in = *binding->real;
    binding->stand_in.function = stand_in;
    py.Py_IncRef(function);
    binding->function = function;
}

static void hook(struct binding *binding, any_builtin *stand_in)
{
    if (!binding->function)
        find(binding, stand_in);
    if (binding->function)
        *definition_of(binding->function) = &binding->stand_in;
}

bool torch_binding_is_due(void)
{
    return profiler_api_is_wanted() &&
           !(start.function && *definition_of(start.function) == &start.stand_in);
}

void torch_binding_hook(void)
{
    if (!torch_binding_is_due())
        return;
    hook(&stop, call_stop);
    hook(&start, call_start);
}

static void unhook(struct binding *binding)
{
    if (binding->function)
        __atomic_store_n(definition_of(binding->function), binding->real, __ATOMIC_SEQ_CST);
}

void torch_binding_unhook(void)
{
    unhook(&start);
    unhook(&stop);
}
