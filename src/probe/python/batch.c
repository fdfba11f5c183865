#include "probe/python/batch.h"

#include "probe/steps/marks.h"

static long length_of(py_object *object, const char *attribute)
{
    PY_OWNED *value = py_attribute(object, attribute);
    bool is_plain = py_is(value, PYTHON_TYPE_IS_LIST | PYTHON_TYPE_IS_DICT);
    return is_plain ? py.PyObject_Size(value) : -1;
}

void batch_of_vllm(py_object *scheduler_output)
{
    marks_batch(py_take_integer(py_attribute(scheduler_output, "total_num_scheduled_tokens")),
                length_of(scheduler_output, "num_scheduled_tokens"));
}

void batch_of_sglang(py_object *schedule_batch)
{
    PY_OWNED *mode = py_attribute(schedule_batch, "forward_mode");
    PY_OWNED *mode_name = py_attribute(mode, "_name_");
    long requests = length_of(schedule_batch, "reqs"), tokens = -1;
    const char *name = py_text(mode_name);
    if (strcmp(name, "DECODE") == 0)
        tokens = requests;
    else if (strcmp(name, "EXTEND") == 0 || strcmp(name, "MIXED") == 0)
        tokens = py_take_integer(py_attribute(schedule_batch, "extend_num_tokens"));
    marks_batch(tokens, requests);
}
