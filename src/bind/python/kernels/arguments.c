#include "bind/python/kernels/arguments.h"

#include "ops/registry.h"

static const sb_op *find_op(PyObject *name) {
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    const sb_op *op = text ? sb_find_op(text) : NULL;
    if (text && !op)
        PyErr_Format(PyExc_KeyError, "samebits has no op %R", name);
    return op;
}

/* -1, with an exception, if it is no tuple or too long. */
static Py_ssize_t length_of(PyObject *tuple, Py_ssize_t most) {
    Py_ssize_t length = PyTuple_Size(tuple);
    if (length <= most)
        return length;
    PyErr_SetString(PyExc_NotImplementedError, "too many arguments for a samebits op");
    return -1;
}

static const sb_tensor *read_tensor(PyObject *export, sb_python_describer *describe, PyObject *tensor,
                                    sb_tensor *described, PyObject **capsule) {
    if (describe && describe(tensor, described) == 0)
        return described;
    PyErr_Clear(); /* `export` says better what is wrong */
    *capsule = PyObject_CallFunctionObjArgs(export, tensor, NULL);
    /* A DLManagedTensor begins with its DLTensor. */
    return *capsule ? PyCapsule_GetPointer(*capsule, "dltensor") : NULL;
}

static bool read_numbers(PyObject *integers, PyObject *reals, sb_arguments *into) {
    Py_ssize_t count = length_of(integers, SB_MAX_OP_NUMBERS);
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        into->integers[i] = PyLong_AsLongLong(PyTuple_GetItem(integers, i));
    count = PyErr_Occurred() ? 0 : length_of(reals, SB_MAX_OP_NUMBERS);
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        into->reals[i] = PyFloat_AsDouble(PyTuple_GetItem(reals, i));
    return !PyErr_Occurred();
}

static PyObject *exception_for(sb_status status) {
    switch (status) {
    case SB_INVALID:
        return PyExc_ValueError;
    case SB_UNSUPPORTED:
        return PyExc_NotImplementedError;
    case SB_BAD_INDEX:
        return PyExc_IndexError;
    case SB_OUT_OF_MEMORY:
        return PyExc_MemoryError;
    default:
        return PyExc_RuntimeError;
    }
}

bool sb_python_read_call(PyObject *name, PyObject *export, sb_python_describer *describe, PyObject *tensors,
                         PyObject *integers, PyObject *reals, sb_python_call *call) {
    call->op = find_op(name);
    if (!call->op || !read_numbers(integers, reals, &call->arguments))
        return false;
    Py_ssize_t count = length_of(tensors, SB_MAX_OP_TENSORS);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *tensor = PyTuple_GetItem(tensors, i);
        if (tensor == Py_None)
            continue;
        call->arguments.tensors[i] =
            read_tensor(export, describe, tensor, &call->described[i], &call->capsules[i]);
        if (!call->arguments.tensors[i])
            return false;
    }
    return count >= 0;
}

void sb_python_release_call(sb_python_call *call) {
    for (int i = 0; i < SB_MAX_OP_TENSORS; i++)
        Py_XDECREF(call->capsules[i]);
}

PyObject *sb_python_outcome(sb_status status) {
    if (status != SB_OK)
        return PyErr_Format(exception_for(status), "samebits: %s", sb_last_error());
    Py_RETURN_NONE;
}
