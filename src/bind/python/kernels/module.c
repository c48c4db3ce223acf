/* samebits._kernels: any op of the registry, on tensors that come as DLPack capsules. */
#include <Python.h>

#include <stdlib.h>

#include "bind/python/kernels/arguments.h"
#include "bind/python/kernels/tensorflow.h"
#include "bind/python/kernels/torch.h"
#include "bind/python/kernels/xla.h"
#include "core/pages.h"
#include "numerics/digest.h"
#include "ops/registry.h"
#include "ops/waiting.h"

static PyObject *call(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *name, *export, *tensors, *integers, *reals, *outcome = NULL;
    sb_context context = SB_CONTEXT_INIT;
    if (!PyArg_ParseTuple(args, "OOOOOi", &name, &export, &tensors, &integers, &reals, &context.threads))
        return NULL;
    sb_python_call held = {0};
    if (sb_python_read_call(name, export, NULL, tensors, integers, reals, &held)) {
        PyThreadState *thread = PyEval_SaveThread();
        sb_status status = sb_call_and_wait(held.op, &context, &held.arguments);
        PyEval_RestoreThread(thread);
        outcome = sb_python_outcome(status);
    }
    sb_python_release_call(&held);
    return outcome;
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
                                {"fail_at_exit", fail_at_exit, METH_NOARGS, NULL},
                                {NULL, NULL, 0, NULL}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "samebits._kernels", .m_size = -1,
                                 .m_methods = methods};

PyMODINIT_FUNC PyInit__kernels(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddIntConstant(module, "WORTH_HUGE_PAGES", SB_WORTH_HUGE_PAGES) < 0 ||
                   PyModule_AddFunctions(module, sb_torch_methods) < 0 ||
                   PyModule_AddFunctions(module, sb_tensorflow_methods) < 0 ||
                   PyModule_AddFunctions(module, sb_xla_methods) < 0))
        Py_CLEAR(module);
    return module;
}
