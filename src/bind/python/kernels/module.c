/* samebits._kernels: any op of the registry, on tensors that come as DLPack capsules. */
#include <Python.h>

#include <stdlib.h>

#include "bind/python/kernels/tensorflow.h"
#include "bind/python/kernels/xla.h"
#include "bind/torch/resize.h"
#include "numerics/digest.h"
#include "ops/registry.h"
#include "ops/waiting.h"

/* The capsules own the tensors' descriptions until the call is over. */
typedef struct {
    sb_arguments arguments;
    PyObject *capsules[SB_MAX_OP_TENSORS];
} python_arguments;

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

static bool read_tensors(PyObject *export, PyObject *tensors, python_arguments *into) {
    Py_ssize_t count = length_of(tensors, SB_MAX_OP_TENSORS);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *tensor = PyTuple_GetItem(tensors, i);
        if (tensor == Py_None)
            continue;
        into->capsules[i] = PyObject_CallFunctionObjArgs(export, tensor, NULL);
        /* A DLManagedTensor begins with its DLTensor. */
        into->arguments.tensors[i] =
            into->capsules[i] ? PyCapsule_GetPointer(into->capsules[i], "dltensor") : NULL;
        if (!into->arguments.tensors[i])
            return false;
    }
    return count >= 0;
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

static sb_status run_released(const sb_op *op, sb_context *context, const sb_arguments *arguments,
                              bool waits) {
    PyThreadState *thread = PyEval_SaveThread();
    sb_status status = waits ? sb_call_and_wait(op, context, arguments) : op->call(context, arguments);
    PyEval_RestoreThread(thread);
    return status;
}

/* False, with an exception, on failure. */
static bool run(const sb_op *op, sb_context *context, const sb_arguments *arguments, PyObject *export,
                PyObject *allocate) {
    sb_status status = run_released(op, context, arguments, allocate == Py_None);
    if (status == SB_WORKSPACE_TOO_SMALL) {
        PyObject *memory = PyObject_CallFunction(allocate, "n", (Py_ssize_t)context->workspace_needed);
        PyObject *capsule = memory ? PyObject_CallFunctionObjArgs(export, memory, NULL) : NULL;
        const sb_tensor *workspace = capsule ? PyCapsule_GetPointer(capsule, "dltensor") : NULL;
        if (workspace) {
            context->workspace = (char *)workspace->data + workspace->byte_offset;
            context->workspace_size = context->workspace_needed;
            status = run_released(op, context, arguments, false);
        }
        Py_XDECREF(capsule);
        Py_XDECREF(memory);
        if (!workspace)
            return false;
    }
    if (status != SB_OK)
        PyErr_Format(exception_for(status), "samebits: %s", sb_last_error());
    return status == SB_OK;
}

static PyObject *call(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *name, *export, *tensors, *integers, *reals, *allocate = Py_None;
    unsigned long long stream = 0, status_word = 0;
    sb_context context = SB_CONTEXT_INIT;
    if (!PyArg_ParseTuple(args, "OOOOOi|KKO", &name, &export, &tensors, &integers, &reals, &context.threads,
                          &stream, &status_word, &allocate))
        return NULL;
    /* NOLINTBEGIN(performance-no-int-to-ptr): frameworks hand these out as integers */
    context.stream = (void *)(uintptr_t)stream;
    context.status_word = (uint32_t *)(uintptr_t)status_word;
    /* NOLINTEND(performance-no-int-to-ptr) */
    python_arguments held = {0};
    const sb_op *op = find_op(name);
    bool done = op && read_numbers(integers, reals, &held.arguments) &&
                read_tensors(export, tensors, &held) && run(op, &context, &held.arguments, export, allocate);
    for (int i = 0; i < SB_MAX_OP_TENSORS; i++)
        Py_XDECREF(held.capsules[i]);
    return done ? Py_NewRef(Py_None) : NULL;
}

static PyObject *call_counts(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyObject *counts = PyDict_New();
    for (sb_op *const *op = sb_ops; counts && *op; op++) {
        const _Atomic uint64_t *calls = (*op)->calls;
        PyObject *paths = Py_BuildValue("{sKsKsK}", "reference", (unsigned long long)calls[SB_PATH_REFERENCE],
                                        "simd", (unsigned long long)calls[SB_PATH_SIMD], "cuda",
                                        (unsigned long long)calls[SB_PATH_CUDA]);
        if (!paths || PyDict_SetItemString(counts, (*op)->name, paths) < 0)
            Py_CLEAR(counts);
        Py_XDECREF(paths);
    }
    return counts;
}

static PyObject *take_largest_workspace(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return PyLong_FromSize_t(sb_take_largest_workspace());
}

static bool read_digest(PyObject *bytes, sb_bits128 *digest) {
    if (PyBytes_Size(bytes) != (Py_ssize_t)sizeof *digest) {
        PyErr_SetString(PyExc_ValueError, "a digest is 16 bytes");
        return false;
    }
    memcpy(digest, PyBytes_AsString(bytes), sizeof *digest);
    return true;
}

static PyObject *digest_text(PyObject *module, PyObject *bytes) {
    (void)module;
    sb_bits128 digest;
    if (!read_digest(bytes, &digest))
        return NULL;
    char text[SB_DIGEST_TEXT_SIZE];
    sb_digest_to_text(digest, text);
    return PyUnicode_FromString(text);
}

static PyObject *chain_digests(PyObject *module, PyObject *digests) {
    (void)module;
    sb_bits128 running = {{0}}, next;
    for (Py_ssize_t i = 0; i < PyTuple_Size(digests); i++) {
        if (!read_digest(PyTuple_GetItem(digests, i), &next))
            return NULL;
        running = sb_digest_chain(running, next);
    }
    return PyBytes_FromStringAndSize((const char *)&running, sizeof running);
}

static PyObject *torch_op_names(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyObject *names = PyList_New(0);
    for (const sb_torch_override *op = sb_torch_resize_overrides; names && op->name; op++) {
        PyObject *name = PyUnicode_FromString(op->name);
        if (!name || PyList_Append(names, name) < 0)
            Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

static PyObject *register_torch_ops(PyObject *module, PyObject *key) {
    (void)module;
    void *library;
    const char *text = PyUnicode_AsUTF8AndSize(key, NULL);
    if (!text)
        return NULL;
    if (sb_torch_register(sb_torch_resize_overrides, text, &library) != SB_OK)
        return PyErr_Format(PyExc_ImportError, "samebits: %s", sb_last_error());
    return PyCapsule_New(library, "torch library", NULL);
}

static PyObject *unregister_torch_ops(PyObject *module, PyObject *capsule) {
    (void)module;
    void *library = PyCapsule_GetPointer(capsule, "torch library");
    if (!library)
        return NULL;
    PyCapsule_SetName(capsule, "released");
    sb_torch_unregister(library);
    Py_RETURN_NONE;
}

static void exit_with_failure(void) {
    exit(EXIT_FAILURE);
}

static PyObject *fail_at_exit(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    if (Py_AtExit(exit_with_failure) < 0)
        return PyErr_Format(PyExc_RuntimeError, "Python has no room for another exit function");
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"call", call, METH_VARARGS, NULL},
                                {"call_counts", call_counts, METH_NOARGS, NULL},
                                {"take_largest_workspace", take_largest_workspace, METH_NOARGS, NULL},
                                {"digest_text", digest_text, METH_O, NULL},
                                {"chain_digests", chain_digests, METH_VARARGS, NULL},
                                {"torch_op_names", torch_op_names, METH_NOARGS, NULL},
                                {"register_torch_ops", register_torch_ops, METH_O, NULL},
                                {"unregister_torch_ops", unregister_torch_ops, METH_O, NULL},
                                {"fail_at_exit", fail_at_exit, METH_NOARGS, NULL},
                                {NULL, NULL, 0, NULL}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "samebits._kernels", .m_size = -1,
                                 .m_methods = methods};

PyMODINIT_FUNC PyInit__kernels(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddFunctions(module, sb_tensorflow_methods) < 0 ||
                   PyModule_AddFunctions(module, sb_xla_methods) < 0))
        Py_CLEAR(module);
    return module;
}
