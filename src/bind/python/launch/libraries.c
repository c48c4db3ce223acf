/* What is known of other libraries, in Python and native. */
#include "bind/python/launch/binding.h"

#include <stdio.h>
#include <stdlib.h>

#include "launch/extensions.h"
#include "launch/installed.h"
#include "launch/libraries.h"

static PyObject *noted_libraries(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyObject *rows = PyList_New(0);
    for (size_t i = 0; rows && i < sb_noted_library_count; i++) {
        const sb_noted_library *library = &sb_noted_libraries[i];
        if (!sb_append_and_release(rows,
                                   Py_BuildValue("sss", library->module, library->note, library->title)))
            Py_CLEAR(rows);
    }
    return rows;
}

static PyObject *seeds_private_generator(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *name;
    int is_users;
    if (!PyArg_ParseTuple(arguments, "yp", &name, &is_users))
        return NULL;
    return PyBool_FromLong(sb_seeds_private_generator(name, is_users));
}

static PyObject *installer_lists(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *folder, *file;
    if (!PyArg_ParseTuple(arguments, "yy", &folder, &file))
        return NULL;
    return PyBool_FromLong(sb_installer_lists(folder, file));
}

static PyObject *support(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *name, *version;
    if (!PyArg_ParseTuple(arguments, "ss", &name, &version))
        return NULL;
    const sb_supported_framework *framework = sb_find_framework(name);
    if (!framework)
        return PyErr_Format(PyExc_ValueError, "'%s' is not a framework", name);
    return Py_BuildValue("isss", sb_compare_version(framework, version), framework->title, framework->oldest,
                         framework->newest);
}

static PyObject *libraries_loaded(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return PyLong_FromUnsignedLongLong(sb_libraries_loaded());
}

static void write_line(void *stream, const char *path) {
    fprintf(stream, "%s\n", path);
}

/* Collects plain text, since making a Python object can run any code, which the loader's lock forbids. */
static PyObject *cuda_extensions(PyObject *module, PyObject *folder) {
    (void)module;
    const char *framework_folder = PyBytes_AsString(folder);
    if (!framework_folder)
        return NULL;
    char *lines = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&lines, &size);
    if (!stream)
        return PyErr_NoMemory();
    sb_find_cuda_extensions(framework_folder, write_line, stream);
    PyObject *text =
        fclose(stream) == 0 ? PyUnicode_DecodeUTF8(lines, (Py_ssize_t)size, "replace") : PyErr_NoMemory();
    free(lines);
    PyObject *paths = text ? PyUnicode_Splitlines(text, 0) : NULL;
    Py_XDECREF(text);
    return paths;
}

PyMethodDef sb_library_functions[] = {
    {"noted_libraries", noted_libraries, METH_NOARGS, NULL},
    {"seeds_private_generator", seeds_private_generator, METH_VARARGS, NULL},
    {"installer_lists", installer_lists, METH_VARARGS, NULL},
    {"support", support, METH_VARARGS, NULL},
    {"libraries_loaded", libraries_loaded, METH_NOARGS, NULL},
    {"cuda_extensions", cuda_extensions, METH_O, NULL},
    {0}};
