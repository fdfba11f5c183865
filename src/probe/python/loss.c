#include "probe/python/loss.h"

#include "probe/steps/marks.h"

/** The last call of a loss scaler, until the next backward pass. Addresses are only compared. */
static struct {
    struct loss loss;
    const void *input, *output;
} scaling;

void loss_reset(void)
{
    scaling.input = scaling.output = NULL;
}

static bool is_true(py_object *object, const char *attribute)
{
    PY_OWNED *value = py_attribute(object, attribute);
    return value == py._Py_TrueStruct;
}

static long call_for_integer(py_object *object, const char *method)
{
    return py_take_integer(py.PyObject_CallMethod(object, method, NULL));
}

static bool find_scalar_type(py_object *torch, py_object *tensor, enum scalar_type *type)
{
    static const char *const names[] = {
        [SCALAR_FLOAT64] = "float64",
        [SCALAR_FLOAT32] = "float32",
        [SCALAR_FLOAT16] = "float16",
        [SCALAR_BFLOAT16] = "bfloat16",
    };
    PY_OWNED *dtype = py_attribute(tensor, "dtype");
    for (*type = 0; dtype && *type < sizeof(names) / sizeof(*names); ++*type) {
        PY_OWNED *candidate = py_attribute(torch, names[*type]);
        if (candidate == dtype)
            return true;
    }
    return false;
}

static void add_term(struct loss *loss, py_object *torch, py_object *native, py_object *tensor)
{
    PY_OWNED *plain_type = py_attribute(torch, "Tensor");
    enum scalar_type type;
    long address = 0;
    if (!tensor || py_type(tensor) != plain_type)
        loss->reason = "the loss is not a plain torch.Tensor";
    else if (call_for_integer(tensor, "numel") != 1)
        loss->reason = "backward() started from a tensor that is not a scalar";
    else if (!find_scalar_type(torch, tensor, &type))
        loss->reason = "the loss has a dtype that gputap cannot read";
    else if ((address = call_for_integer(tensor, "data_ptr")) <= 0)
        loss->reason = "the loss has no storage";
    else if (is_true(tensor, "is_cpu"))
        marks_add_host_value(loss, (const void *)address, type);
    else if (!is_true(tensor, "is_cuda"))
        loss->reason = "the loss is on neither the CPU nor a CUDA device";
    else {
        long stream = py_take_integer(py.PyObject_CallMethod(
            native, "_cuda_getCurrentRawStream", "l", call_for_integer(tensor, "get_device")));
        if (stream == -1)
            loss->reason = "torch did not name its current CUDA stream";
        else
            marks_add_device_value(loss, address, type, (void *)stream);
    }
}

static struct loss read_loss(py_object *tensors)
{
    py_object *torch = py.PyDict_GetItemString(py.PyImport_GetModuleDict(), "torch");
    PY_OWNED *native = py_attribute(torch, "_C");
    // The job's __torch_function__ modes must not see our calls.
    PY_OWNED *guard = native ? py.PyObject_CallMethod(native, "DisableTorchFunction", NULL) : NULL;
    if (!py_done(guard ? py.PyObject_CallMethod(guard, "__enter__", NULL) : NULL))
        return (struct loss){.reason = "this torch cannot be asked for it safely"};

    struct loss loss = {0};
    bool is_list = py_is(tensors, PYTHON_TYPE_IS_LIST);
    if (!is_list && !py_is(tensors, PYTHON_TYPE_IS_TUPLE))
        add_term(&loss, torch, native, tensors);
    else if (py_size(tensors) == 0 || py_size(tensors) > WIRE_MAX_LOSS_TERMS)
        loss.reason = "backward() started from too many tensors, or none";
    else
        for (ssize_t i = 0; i < py_size(tensors) && !loss.reason; i++)
            add_term(&loss, torch, native,
                     is_list ? py.PyList_GetItem(tensors, i) : py.PyTuple_GetItem(tensors, i));
    py_done(py.PyObject_CallMethod(guard, "__exit__", "OOO", PY_NONE, PY_NONE, PY_NONE));
    return loss;
}

void loss_before_scaling(py_object *unscaled)
{
    scaling.loss = read_loss(unscaled);
    scaling.input = unscaled;
}

void loss_after_scaling(py_object *scaled)
{
    scaling.output = scaled;
}

void loss_at_backward(py_object *tensors, py_object *gradients)
{
    struct loss loss = {0};
    if (gradients != PY_NONE)
        loss.reason = "backward() was given gradients, so it did not start from a loss";
    else if (scaling.output && tensors == scaling.output)
        loss = scaling.loss;
    else if (scaling.output != scaling.input) // a disabled scaler returns its input
        loss.reason = "the loss was changed between scale() and backward()";
    else
        loss = read_loss(tensors);
    marks_backward(&loss, scaling.output ? WIRE_BACKWARD_SAW_SCALING : 0);
    loss_reset();
}

void loss_gradient_norm(py_object *norm)
{
    struct loss value = {0};
    if (norm && py_type(norm) == py.PyFloat_Type)
        marks_add_host_value(&value, &(double){py.PyFloat_AsDouble(norm)}, SCALAR_FLOAT64);
    else if (norm) // else an exception is on its way
        value = read_loss(norm);
    marks_gradient_norm(&value);
}
