// Compiled against one Python's own headers; prints each entry of abi/python*.h that is wrong.
#if __has_include(<patchlevel.h>)
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <opcode.h>
#include <stddef.h>

#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_moduleobject.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "abi/python_state.h"

#define SAME(ours, theirs)                                                                         \
    if ((size_t)(ours) != (size_t)(theirs))                                                        \
    printf("%s is %zu, not %zu\n", #ours, (size_t)(theirs), (size_t)(ours))
#define AT(ours, type, field) SAME(ours, offsetof(type, field))

static void check_common(void)
{
    AT(PYTHON_OBJECT_TYPE, PyObject, ob_type);
    AT(PYTHON_OBJECT_SIZE, PyVarObject, ob_size);
    AT(PYTHON_BYTES_DATA, PyBytesObject, ob_sval);
    AT(PYTHON_TYPE_NAME, PyTypeObject, tp_name);
    AT(PYTHON_TYPE_VECTORCALL_OFFSET, PyTypeObject, tp_vectorcall_offset);
    SAME(PYTHON_VECTORCALL_FLAG, PY_VECTORCALL_ARGUMENTS_OFFSET);
    AT(PYTHON_TYPE_FLAGS, PyTypeObject, tp_flags);
    AT(PYTHON_CELL_VALUE, PyCellObject, ob_ref);
    AT(PYTHON_METHOD_FUNCTION, PyMethodObject, im_func);
    AT(PYTHON_CFUNCTION_DEFINITION, PyCFunctionObject, m_ml);
    AT(PYTHON_CFUNCTION_SELF, PyCFunctionObject, m_self);
    AT(PYTHON_CFUNCTION_MODULE, PyCFunctionObject, m_module);
    AT(PYTHON_DESCRIPTOR_TYPE, PyDescrObject, d_type);
    AT(PYTHON_DESCRIPTOR_DEFINITION, PyMethodDescrObject, d_method);
    AT(offsetof(struct python_method, flags), PyMethodDef, ml_flags);
    SAME(sizeof(struct python_method), sizeof(PyMethodDef));
    SAME(PYTHON_TYPE_IS_LIST, Py_TPFLAGS_LIST_SUBCLASS);
    SAME(PYTHON_TYPE_IS_TUPLE, Py_TPFLAGS_TUPLE_SUBCLASS);
    SAME(PYTHON_TYPE_IS_TEXT, Py_TPFLAGS_UNICODE_SUBCLASS);
    SAME(PYTHON_TYPE_IS_DICT, Py_TPFLAGS_DICT_SUBCLASS);
    SAME(PYTHON_TYPE_IS_TYPE, Py_TPFLAGS_TYPE_SUBCLASS);
    SAME(PYTHON_CODE_HAS_VARARGS, CO_VARARGS);
    SAME(PYTHON_CODE_SUSPENDS, CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR);
    SAME(PYTHON_METH_WITH_KEYWORDS, (METH_VARARGS | METH_KEYWORDS));
    SAME(PYTHON_METH_O, METH_O);
    SAME(PYTHON_METH_FASTCALL, METH_FASTCALL);
    SAME(PYTHON_METH_VECTORCALL, METH_FASTCALL | METH_KEYWORDS);
    SAME(PYTHON_FILE_INPUT, Py_file_input);
    SAME(PYTHON_TRACE_CALL, PyTrace_CALL);
    SAME(PYTHON_TRACE_RETURN, PyTrace_RETURN);
    SAME(PYTHON_TRACE_C_CALL, PyTrace_C_CALL);
    SAME(PYTHON_TRACE_C_EXCEPTION, PyTrace_C_EXCEPTION);
    SAME(PYTHON_TRACE_C_RETURN, PyTrace_C_RETURN);
#if PY_MINOR_VERSION < 12
    SAME(PYTHON_OPCODE_RETURN_VALUE, RETURN_VALUE);
#endif
#if PY_MINOR_VERSION == 9
    AT(PYTHON_THREAD_USE_TRACING, PyThreadState, use_tracing);
#elif PY_MINOR_VERSION == 10
    AT(PYTHON_THREAD_USE_TRACING, PyThreadState, cframe);
    AT(0, CFrame, use_tracing);
#elif PY_MINOR_VERSION == 11
#endif
#if PY_MINOR_VERSION < 11
    AT(PYTHON_THREAD_TRACING, PyThreadState, tracing);
    AT(PYTHON_THREAD_TRACER, PyThreadState, c_tracefunc);
#endif
}

static void check_layout(const struct python_layout *layout)
{
    AT(layout->thread_profiler, PyThreadState, c_profilefunc);
    AT(layout->thread_pthread, PyThreadState, thread_id);
    AT(layout->code_file, PyCodeObject, co_filename);
    AT(layout->code_name, PyCodeObject, co_name);
    AT(layout->code_first_line, PyCodeObject, co_firstlineno);
    AT(layout->code_flags, PyCodeObject, co_flags);
    AT(layout->code_argument_count, PyCodeObject, co_argcount);
#if PY_MINOR_VERSION == 9
    AT(layout->code_lines, PyCodeObject, co_lnotab);
#else
    AT(layout->code_lines, PyCodeObject, co_linetable);
#endif

#if PY_MINOR_VERSION < 11
    AT(layout->thread_frame, PyThreadState, frame);
    AT(layout->frame_code, PyFrameObject, f_code);
    AT(layout->frame_previous, PyFrameObject, f_back);
    AT(layout->frame_locals, PyFrameObject, f_localsplus);
    AT(layout->frame_instruction, PyFrameObject, f_lasti);
    AT(layout->code_instructions, PyCodeObject, co_code);
#else
    AT(layout->frame_previous, _PyInterpreterFrame, previous);
    AT(layout->frame_locals, _PyInterpreterFrame, localsplus);
    AT(layout->frame_owner, _PyInterpreterFrame, owner);
    AT(layout->code_qualified_name, PyCodeObject, co_qualname);
    AT(layout->code_first_traceable, PyCodeObject, _co_firsttraceable);
    AT(layout->code_instructions, PyCodeObject, co_code_adaptive);
    SAME(PYTHON_FRAME_OF_GENERATOR, FRAME_OWNED_BY_GENERATOR);
    SAME(PYTHON_FRAME_FIRST_SHIM_OWNER, FRAME_OWNED_BY_FRAME_OBJECT + 1);
#endif

#if PY_MINOR_VERSION >= 13
    AT(layout->thread_frame, PyThreadState, current_frame);
    AT(layout->frame_code, _PyInterpreterFrame, f_executable);
    AT(layout->frame_instruction, _PyInterpreterFrame, instr_ptr);
#elif PY_MINOR_VERSION >= 11
    AT(layout->thread_cframe, PyThreadState, cframe);
    AT(layout->cframe_frame, _PyCFrame, current_frame);
    AT(layout->frame_code, _PyInterpreterFrame, f_code);
    AT(layout->frame_instruction, _PyInterpreterFrame, prev_instr);
#endif

#if PY_MINOR_VERSION >= 14
    SAME(layout->reference_tags, Py_TAG_BITS);
#else
    SAME(layout->reference_tags, 0);
#endif
}

static void check_roots(const struct python_roots *roots)
{
#if PY_MINOR_VERSION >= PYTHON_FIRST_WITH_OFFSETS
    SAME(strcmp(PYTHON_OFFSETS_COOKIE, _Py_Debug_Cookie), 0);
    AT(0, _PyRuntimeState, debug_offsets.cookie);
    AT(roots->interpreters, _Py_DebugOffsets, runtime_state.interpreters_head);
    AT(roots->next, _Py_DebugOffsets, interpreter_state.next);
    AT(roots->threads, _Py_DebugOffsets, interpreter_state.threads_head);
    AT(roots->sys, _Py_DebugOffsets, interpreter_state.sysdict);
    AT(roots->gil, _Py_DebugOffsets, interpreter_state.ceval_gil);
#else
    AT(roots->interpreters, _PyRuntimeState, interpreters.head);
    AT(roots->next, PyInterpreterState, next);
    AT(roots->sys, PyInterpreterState, sysdict);
#if PY_MINOR_VERSION < 11
    AT(roots->threads, PyInterpreterState, tstate_head);
#else
    AT(roots->threads, PyInterpreterState, threads.head);
#endif
#if PY_MINOR_VERSION < 12
    AT(roots->gil, _PyRuntimeState, ceval.gil);
#else
    AT(roots->gil, PyInterpreterState, ceval.gil);
#endif
#endif
}

static void check_threads(const struct python_state_layout *state)
{
    AT(PYTHON_GIL_HOLDER, struct _gil_runtime_state, last_holder);
    AT(PYTHON_GIL_LOCKED, struct _gil_runtime_state, locked);
    AT(PYTHON_THREAD_PREVIOUS, PyThreadState, prev);
    AT(PYTHON_THREAD_NEXT, PyThreadState, next);
    AT(PYTHON_THREAD_INTERPRETER, PyThreadState, interp);
    AT(state->thread_handled, PyThreadState, exc_info);
    AT(state->handled_value, _PyErr_StackItem, exc_value);
    AT(state->handled_previous, _PyErr_StackItem, previous_item);
#if PY_MINOR_VERSION < 11
    AT(state->code_local_names, PyCodeObject, co_varnames);
    AT(PYTHON_CODE_CELL_NAMES, PyCodeObject, co_cellvars);
    AT(PYTHON_CODE_LOCAL_COUNT, PyCodeObject, co_nlocals);
#else
    AT(state->thread_native_id, PyThreadState, native_thread_id);
    AT(state->code_local_names, PyCodeObject, co_localsplusnames);
#endif
#if PY_MINOR_VERSION == 11
    AT(PYTHON_FRAME_IS_ENTRY, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION > 11
    AT(PYTHON_CODE_VERSION, PyCodeObject, co_version);
#endif
}

#define TEXT_STATE(field) ((unsigned char *)&(PyASCIIObject){.state.field = 1})[PYTHON_TEXT_STATE]

static void check_objects(const struct python_state_layout *state)
{
    AT(PYTHON_TYPE_BASE, PyTypeObject, tp_base);
    AT(PYTHON_LIST_ITEMS, PyListObject, ob_item);
    AT(PYTHON_DICT_KEYS, PyDictObject, ma_keys);
    AT(PYTHON_EXCEPTION_ARGUMENTS, PyBaseExceptionObject, args);
    AT(PYTHON_OBJECT_SIZE, PyASCIIObject, length);
    AT(state->tuple_items, PyTupleObject, ob_item);
    AT(state->os_error_file, PyOSErrorObject, filename);
    AT(state->exception_traceback, PyBaseExceptionObject, traceback);
    AT(PYTHON_TRACEBACK_NEXT, PyTracebackObject, tb_next);
    AT(PYTHON_TRACEBACK_FRAME, PyTracebackObject, tb_frame);
    AT(PYTHON_TRACEBACK_INSTRUCTION, PyTracebackObject, tb_lasti);
#if PY_MINOR_VERSION >= 11
    AT(PYTHON_FRAME_OBJECT_FRAME, PyFrameObject, f_frame);
#endif
    AT(state->compact_size, PyUnicodeObject, data);
    SAME(state->ascii_size, sizeof(PyASCIIObject));
    SAME(1 << PYTHON_TEXT_WIDTH_SHIFT, TEXT_STATE(kind));
    SAME(PYTHON_TEXT_IS_COMPACT, TEXT_STATE(compact));
    SAME(PYTHON_TEXT_IS_ASCII, TEXT_STATE(ascii));
    SAME(PYTHON_DIGIT_BITS, PyLong_SHIFT);
    SAME(PYTHON_TYPE_IS_INTEGER, Py_TPFLAGS_LONG_SUBCLASS);
    SAME(PYTHON_TYPE_IS_EXCEPTION, Py_TPFLAGS_BASE_EXC_SUBCLASS);
#if PY_MINOR_VERSION < 12
    AT(PYTHON_INTEGER_DIGITS, PyLongObject, ob_digit);
#else
    AT(PYTHON_INTEGER_DIGITS, PyLongObject, long_value.ob_digit);
#endif
#if PY_MINOR_VERSION >= 11 // earlier headers do not have these
    AT(PYTHON_MODULE_DICT, PyModuleObject, md_dict);
    AT(offsetof(struct python_keys, log2_index_size), PyDictKeysObject, dk_log2_index_bytes);
    AT(offsetof(struct python_keys, text_only), PyDictKeysObject, dk_kind);
    AT(offsetof(struct python_keys, entry_count), PyDictKeysObject, dk_nentries);
    AT(sizeof(struct python_keys), PyDictKeysObject, dk_indices);
#endif
}

int main(void)
{
    check_common();
    check_layout(python_layout_of(PY_MINOR_VERSION));
    const struct python_state_layout *state = python_state_layout_of(PY_MINOR_VERSION);
    check_roots(&state->roots);
    check_threads(state);
    check_objects(state);
    printf("checked 3.%d\n", PY_MINOR_VERSION);
    return 0;
}
#endif
