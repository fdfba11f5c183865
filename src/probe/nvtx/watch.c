#include "probe/nvtx/watch.h"

#include "probe/nvtx/events.h"
#include "probe/nvtx/injection.h"
#include "probe/nvtx/roctx.h"

// Of annotate, mark, push_range and start_range.
enum {
    MESSAGE_ARGUMENT = 0,
    DOMAIN_ARGUMENT = 2,
};

_Atomic bool nvtx_hears_torch;

static void write_call(enum wire_nvtx_type type, py_object *domain, py_object *message)
{
    nvtx_write(type, *py_text(domain) ? py_text(domain) : NULL,
               *py_text(message) ? py_text(message) : NULL, 0);
}

static void write_annotation(enum wire_nvtx_type type, py_object *annotation)
{
    PY_OWNED *arguments = py_attribute(annotation, "init_args");
    if (py_is(arguments, PYTHON_TYPE_IS_TUPLE) && py_size(arguments) > DOMAIN_ARGUMENT) {
        write_call(type, py.PyTuple_GetItem(arguments, DOMAIN_ARGUMENT),
                   py.PyTuple_GetItem(arguments, MESSAGE_ARGUMENT));
        return;
    }
    // Older releases keep no arguments.
    PY_OWNED *attributes = py_attribute(annotation, "attributes");
    PY_OWNED *registered = py_attribute(attributes, "message");
    PY_OWNED *message = py_attribute(registered, "string");
    PY_OWNED *domain = py_attribute(annotation, "domain");
    PY_OWNED *name = py_attribute(domain, "name");
    write_call(type, name, message);
}

static bool is_heard_in_nvtx(enum watched_call call)
{
    if (call < WATCH_TORCH_PUSH)
        return injection_is_ours();
    return nvtx_hears_torch || (injection_is_ours() && !roctx_is_found());
}

void nvtx_watch(enum watched_call call, py_frame *frame)
{
    if (!nvtx_listening() || is_heard_in_nvtx(call))
        return;
    switch (call) {
    case WATCH_PUSH:
    case WATCH_MARK:
        return write_call(call == WATCH_PUSH ? WIRE_NVTX_PUSH : WIRE_NVTX_MARK,
                          frame_argument(frame, DOMAIN_ARGUMENT),
                          frame_argument(frame, MESSAGE_ARGUMENT));
    case WATCH_POP:
        return write_call(WIRE_NVTX_POP, frame_argument(frame, 0), NULL);
    case WATCH_ENTER:
    case WATCH_EXIT:
        return write_annotation(call == WATCH_ENTER ? WIRE_NVTX_PUSH : WIRE_NVTX_POP,
                                frame_argument(frame, 0));
    case WATCH_TORCH_PUSH:
    case WATCH_TORCH_MARK:
        return write_call(call == WATCH_TORCH_PUSH ? WIRE_NVTX_PUSH : WIRE_NVTX_MARK, NULL,
                          frame_argument(frame, MESSAGE_ARGUMENT));
    case WATCH_TORCH_POP:
        return write_call(WIRE_NVTX_POP, NULL, NULL);
    }
}
