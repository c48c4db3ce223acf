#include "bind/python/kernels/torch.h"

#include "bind/python/kernels/arguments.h"
#include "bind/torch/launch.h"
#include "bind/torch/overrides.h"
#include "bind/torch/status_words.h"
#include "core/pages.h"

/* The start of DLPack's DLPackExchangeAPI, in major version 1. */
typedef struct {
    uint32_t major, minor;
    void *earlier_version, *allocate, *export, *import;
    sb_python_describer *describe;
} exchange_api;

static PyObject *export_tensor;
static sb_python_describer *describe_tensor;

static PyObject *connect_torch(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *export, *capsule;
    if (!PyArg_ParseTuple(args, "OO", &export, &capsule))
        return NULL;
    if (sb_torch_load() != SB_OK)
        return PyErr_Format(PyExc_ImportError, "samebits: %s", sb_last_error());
    static const char name[] = "dlpack_exchange_api";
    const exchange_api *api = PyCapsule_IsValid(capsule, name) ? PyCapsule_GetPointer(capsule, name) : NULL;
    describe_tensor = api && api->major == 1 ? api->describe : NULL;
    Py_XDECREF(export_tensor);
    export_tensor = Py_NewRef(export);
    Py_RETURN_NONE;
}

static sb_status call_op(sb_context *context, const void *arguments) {
    const sb_python_call *call = arguments;
    return call->op->call(context, &call->arguments);
}

static PyObject *launch(const sb_python_call *call, const char *blame) {
    const sb_tensor *first = call->arguments.tensors[0];
    sb_device device = first ? first->device : (sb_device){SB_DEVICE_CPU, 0};
    const char *earlier = blame && device.type == SB_DEVICE_CUDA ? sb_torch_take_bad_index() : NULL;
    if (earlier)
        return PyUnicode_FromString(earlier);
    PyThreadState *thread = PyEval_SaveThread();
    sb_status status = sb_torch_launch(device, blame, call_op, call);
    PyEval_RestoreThread(thread);
    return sb_python_outcome(status);
}

static PyObject *call_in_torch(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *name, *tensors, *integers, *reals, *outcome = NULL;
    const char *blame;
    if (!PyArg_ParseTuple(args, "OOOOz", &name, &tensors, &integers, &reals, &blame))
        return NULL;
    if (!export_tensor)
        return PyErr_Format(PyExc_RuntimeError, "samebits: connect_torch has to come first");
    sb_python_call call = {0};
    if (sb_python_read_call(name, export_tensor, describe_tensor, tensors, integers, reals, &call))
        outcome = launch(&call, blame);
    sb_python_release_call(&call);
    return outcome;
}

static PyObject *wish_for_huge_pages(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *address;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "On", &address, &size))
        return NULL;
    sb_wish_for_huge_pages(PyLong_AsVoidPtr(address), (size_t)size);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *take_bad_index(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return Py_BuildValue("z", sb_torch_take_bad_index());
}

static PyObject *take_indexing_devices(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyObject *devices = PyList_New(0);
    for (int device = 0; devices && device < SB_TORCH_MAX_DEVICES; device++) {
        sb_torch_use use = sb_torch_take_use(device);
        if (use == SB_TORCH_UNUSED)
            continue;
        PyObject *pair = Py_BuildValue("iL", device, (long long)use);
        if (!pair || PyList_Append(devices, pair) < 0)
            Py_CLEAR(devices);
        Py_XDECREF(pair);
    }
    return devices;
}

static PyObject *torch_op_names(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyObject *names = PyList_New(0);
    for (const sb_torch_override *op = sb_torch_overrides; names && op->name; op++) {
        PyObject *name = PyUnicode_FromString(op->name);
        if (!name || PyList_Append(names, name) < 0)
            Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

static PyObject *register_torch_op(PyObject *module, PyObject *args) {
    (void)module;
    void *library;
    const char *name, *key;
    if (!PyArg_ParseTuple(args, "ss", &name, &key))
        return NULL;
    if (sb_torch_register(name, key, &library) != SB_OK)
        return PyErr_Format(PyExc_ImportError, "samebits: %s", sb_last_error());
    return PyCapsule_New(library, "torch library", NULL);
}

static PyObject *unregister_torch_op(PyObject *module, PyObject *capsule) {
    (void)module;
    void *library = PyCapsule_GetPointer(capsule, "torch library");
    if (!library)
        return NULL;
    PyCapsule_SetName(capsule, "released");
    sb_torch_unregister(library);
    Py_RETURN_NONE;
}

PyMethodDef sb_torch_methods[] = {{"connect_torch", connect_torch, METH_VARARGS, NULL},
                                  {"call_in_torch", call_in_torch, METH_VARARGS, NULL},
                                  {"wish_for_huge_pages", wish_for_huge_pages, METH_VARARGS, NULL},
                                  {"take_bad_index", take_bad_index, METH_NOARGS, NULL},
                                  {"take_indexing_devices", take_indexing_devices, METH_NOARGS, NULL},
                                  {"torch_op_names", torch_op_names, METH_NOARGS, NULL},
                                  {"register_torch_op", register_torch_op, METH_VARARGS, NULL},
                                  {"unregister_torch_op", unregister_torch_op, METH_O, NULL},
                                  {NULL, NULL, 0, NULL}};
