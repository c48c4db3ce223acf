/* Finds the tensors in Python values, and reads them through the framework's own functions. */
#include "bind/python/trace/binding.h"

#include "trace/tensors.h"

enum { MAX_NESTING = 16, THREADED_BYTES = 1 << 16 };

static struct {
    PyObject *tensor_type, *parameter_type; /* exactly these have plain memory, as a rule */
    PyObject *export, *parts, *storage, *offset, *stream, *threads;
    PyObject *attribute, *size_method;
} framework;

static PyObject *bind_framework(PyObject *module, PyObject *arguments) {
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O!O!OOOOOO", &PyType_Type, &framework.tensor_type, &PyType_Type,
                          &framework.parameter_type, &framework.export, &framework.parts, &framework.storage,
                          &framework.offset, &framework.stream, &framework.threads))
        return NULL;
    Py_INCREF(arguments); /* keeps them all for good */
    framework.attribute = PyUnicode_InternFromString("_samebits_origin");
    framework.size_method = PyUnicode_InternFromString("nbytes");
    return framework.attribute && framework.size_method ? Py_NewRef(Py_None) : NULL;
}

/* Takes over `number`, which may be NULL. */
static bool read_integer(PyObject *number, int64_t *value) {
    *value = number ? PyLong_AsLongLong(number) : -1;
    Py_XDECREF(number);
    return !PyErr_Occurred();
}

static bool visit_exported(PyObject *tensor, PyObject *capsule, sb_visitor *visitor) {
    /* A DLManagedTensor begins with its DLTensor. */
    const sb_tensor *exported = capsule ? PyCapsule_GetPointer(capsule, "dltensor") : NULL;
    bool visited = !PyErr_Occurred() && visitor->tensor(visitor, (sb_found_tensor){tensor, exported});
    Py_XDECREF(capsule);
    return visited;
}

/* As the tensors of zeros that autograd makes without memory. */
static bool lacks_memory(PyObject *capsule) {
    const sb_tensor *tensor = PyCapsule_GetPointer(capsule, "dltensor");
    bool lacks = tensor && !tensor->data;
    for (int dim = 0; lacks && dim < tensor->ndim; dim++)
        lacks = tensor->shape[dim] > 0;
    return lacks;
}

static PyObject *try_export(PyObject *tensor) {
    PyObject *capsule = PyObject_CallFunctionObjArgs(framework.export, tensor, NULL);
    if (!capsule && PyErr_ExceptionMatches(PyExc_Exception))
        PyErr_Clear();
    if (capsule && lacks_memory(capsule))
        Py_CLEAR(capsule);
    return capsule;
}

static bool visit_tensor(PyObject *tensor, sb_visitor *visitor) {
    PyObject *type = (PyObject *)Py_TYPE(tensor);
    PyObject *capsule =
        type == framework.tensor_type || type == framework.parameter_type ? try_export(tensor) : NULL;
    if (capsule || PyErr_Occurred())
        return visit_exported(tensor, capsule, visitor);
    PyObject *parts = PyObject_CallFunctionObjArgs(framework.parts, tensor, NULL);
    if (!parts)
        return false;
    bool visited = parts == Py_None ? visit_exported(tensor, NULL, visitor) : PyList_Size(parts) >= 0;
    for (Py_ssize_t i = 0; visited && parts != Py_None && i < PyList_Size(parts); i++)
        visited = visit_exported(PyList_GetItem(parts, i), try_export(PyList_GetItem(parts, i)), visitor);
    Py_DECREF(parts);
    return visited;
}

static uint64_t bits_of(double real) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

/* Devices and layouts are left out on purpose: they may differ between machines that agree. */
static void hash_other(PyObject *value, uint64_t *hash) {
    if (PyLong_Check(value)) {
        *hash = sb_mix(*hash, PyLong_AsUnsignedLongLongMask(value));
    } else if (PyFloat_Check(value)) {
        *hash = sb_mix(*hash, bits_of(PyFloat_AsDouble(value)));
    } else if (PyComplex_Check(value)) {
        *hash = sb_mix(*hash, bits_of(PyComplex_RealAsDouble(value)));
        *hash = sb_mix(*hash, bits_of(PyComplex_ImagAsDouble(value)));
    } else if (PyUnicode_Check(value)) {
        const char *text = PyUnicode_AsUTF8AndSize(value, NULL);
        *hash = sb_mix_text(*hash, text ? text : "");
        PyErr_Clear();
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING */
static bool visit(PyObject *value, sb_visitor *visitor, int depth) {
    if (PyObject_TypeCheck(value, (PyTypeObject *)framework.tensor_type))
        return visit_tensor(value, visitor);
    bool is_list = PyList_Check(value);
    if (!is_list && !PyTuple_Check(value)) {
        hash_other(value, &visitor->others);
        return true;
    }
    for (Py_ssize_t i = 0; depth < MAX_NESTING && i < (is_list ? PyList_Size(value) : PyTuple_Size(value));
         i++) {
        PyObject *item = Py_NewRef(is_list ? PyList_GetItem(value, i) : PyTuple_GetItem(value, i));
        bool visited = visit(item, visitor, depth + 1);
        Py_DECREF(item);
        if (!visited)
            return false;
    }
    return true;
}

bool sb_visit_tensors(PyObject *value, sb_visitor *visitor) {
    return visit(value, visitor, 0);
}

sb_origin *sb_origin_in(PyObject *holder) {
    sb_origin *origin = (sb_origin *)PyByteArray_AsString(holder);
    if (origin->process != sb_own_recorder.process.role)
        *origin = (sb_origin){.process = sb_own_recorder.process.role};
    return origin;
}

static PyObject *holder_in(PyObject *storage) {
    static const sb_origin unknown;
    PyObject *attributes = PyObject_GenericGetDict(storage, NULL);
    if (!attributes)
        return NULL;
    PyObject *holder = Py_XNewRef(PyDict_GetItem(attributes, framework.attribute));
    if (!holder) {
        holder = PyByteArray_FromStringAndSize((const char *)&unknown, sizeof unknown);
        if (holder && PyDict_SetItem(attributes, framework.attribute, holder) < 0)
            Py_CLEAR(holder);
    }
    Py_DECREF(attributes);
    return holder;
}

PyObject *sb_origin_holder(PyObject *tensor, int64_t *storage_bytes) {
    PyObject *storage = PyObject_CallFunctionObjArgs(framework.storage, tensor, NULL);
    PyObject *holder = storage ? holder_in(storage) : NULL;
    if (holder && storage_bytes &&
        !read_integer(PyObject_CallMethodObjArgs(storage, framework.size_method, NULL), storage_bytes))
        Py_CLEAR(holder);
    Py_XDECREF(storage);
    return holder;
}

bool sb_hash_view(sb_found_tensor found, uint32_t *view) {
    int64_t offset;
    if (!read_integer(PyObject_CallFunctionObjArgs(framework.offset, found.object, NULL), &offset))
        return false;
    uint64_t hash = (uint64_t)offset;
    for (int dim = 0; dim < found.tensor->ndim; dim++) {
        int64_t size = found.tensor->shape[dim];
        hash = sb_mix(hash, (uint64_t)size);
        hash = sb_mix(hash, size > 1 && found.tensor->strides ? (uint64_t)found.tensor->strides[dim] : 0);
    }
    *view = (uint32_t)hash;
    return true;
}

bool sb_digest_as_framework(sb_draft_value *value, sb_known_stream *stream) {
    int64_t threads = 1;
    if (value->record.flags & SB_VALUE_ON_GPU) {
        if ((!stream->is_known || stream->device != value->device) &&
            !read_integer(PyObject_CallFunction(framework.stream, "i", value->device), &stream->handle))
            return false;
        stream->is_known = true, stream->device = value->device;
    } else if (value->problem.bytes >= THREADED_BYTES &&
               !read_integer(PyObject_CallNoArgs(framework.threads), &threads)) {
        return false;
    }
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): frameworks hand streams out as integers */
    sb_digest_value(&sb_own_recorder, value, (int)threads, (void *)(intptr_t)stream->handle);
    return true;
}

typedef struct {
    sb_visitor visitor;
    sb_bits128 digest;
} chain;

static bool extend_chain(sb_visitor *visitor, sb_found_tensor found) {
    sb_digest_problem problem;
    sb_bits128 next = {{0}};
    if (!found.tensor || found.tensor->device.type == SB_DEVICE_CUDA ||
        !sb_plan_digest(found.tensor, &problem) || sb_digest_on_cpu(&problem, 1, &next) != SB_OK) {
        PyErr_SetString(PyExc_ValueError, "not a tensor in the CPU's memory");
        return false;
    }
    ((chain *)visitor)->digest = sb_digest_chain(((chain *)visitor)->digest, next);
    return true;
}

static PyObject *digest(PyObject *module, PyObject *tensors) {
    (void)module;
    chain all = {.visitor.tensor = extend_chain};
    if (!sb_visit_tensors(tensors, &all.visitor))
        return NULL;
    return PyBytes_FromStringAndSize((const char *)&all.digest, sizeof all.digest);
}

PyMethodDef sb_tensor_functions[] = {
    {"bind_framework", bind_framework, METH_VARARGS, NULL}, {"digest", digest, METH_O, NULL}, {0}};
