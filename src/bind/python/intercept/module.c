#include "bind/python/intercept/intercept.h"

static PyObject *function(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *native, *handler;
    int selection;
    sb_target target;
    if (!PyArg_ParseTuple(arguments, "OOi", &native, &handler, &selection) ||
        !sb_find_function(native, &target) || !sb_redirect(target, handler, (sb_selection)selection))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *slot(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *type, *handler;
    const char *name;
    int selection;
    sb_target target;
    if (!PyArg_ParseTuple(arguments, "O!sOi", &PyType_Type, &type, &name, &handler, &selection) ||
        !sb_find_slot((PyTypeObject *)type, name, &target) ||
        !sb_redirect(target, handler, (sb_selection)selection))
        return NULL;
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"function", function, METH_VARARGS, NULL}, {"slot", slot, METH_VARARGS, NULL}, {0}};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "samebits._intercept", .m_size = -1,
                                        .m_methods = functions};

PyMODINIT_FUNC PyInit__intercept(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddFunctions(module, sb_selection_functions) < 0 ||
                   PyModule_AddIntConstant(module, "ALL_CALLS", SB_ALL_CALLS) < 0 ||
                   PyModule_AddIntConstant(module, "USERS_CALLS", SB_USERS_CALLS) < 0 ||
                   PyModule_AddIntConstant(module, "USERS_CALLS_ON_SETS", SB_USERS_CALLS_ON_SETS) < 0 ||
                   PyModule_AddIntConstant(module, "WATCHED_DRAWS", SB_WATCHED_DRAWS) < 0))
        Py_CLEAR(module);
    return module;
}
