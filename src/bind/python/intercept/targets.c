/* The stable ABI hides these fields, so each is checked against something that it does show. */
#include "bind/python/intercept/intercept.h"

#include <string.h>

enum {
    DEFINITION_IN_DESCRIPTOR = 3, /* after its type, name and qualified name */
    VECTORCALL_AFTER_BASES = 8,
    WORDS_IN_TYPE = 48,
};

static void **fields_of(PyObject *object) {
    return (void **)(object + 1);
}

static bool refuse(PyObject *object) {
    PyErr_Format(PyExc_TypeError, "cannot intercept %R", object);
    return false;
}

static bool is_named(PyObject *object, const char *expected) {
    PyObject *name = PyObject_GetAttrString(object, "__name__");
    bool matches = name && PyUnicode_Check(name) && PyUnicode_CompareWithASCIIString(name, expected) == 0;
    Py_XDECREF(name);
    PyErr_Clear();
    return matches;
}

static PyMethodDef *definition_of(PyObject *function) {
    if (Py_IS_TYPE(function, &PyMethodDescr_Type) || Py_IS_TYPE(function, &PyClassMethodDescr_Type))
        return fields_of(function)[DEFINITION_IN_DESCRIPTOR];
    if (PyCFunction_Check(function))
        return fields_of(function)[0];
    if (!is_named((PyObject *)Py_TYPE(function), "cython_function_or_method"))
        return NULL;
    /* Cython's begins like a built-in function or, built for the stable ABI, points to one. */
    PyObject *first = fields_of(function)[0];
    return first && Py_IS_TYPE(first, &PyCFunction_Type) ? fields_of(first)[0] : (void *)first;
}

bool sb_find_function(PyObject *function, sb_target *target) {
    static const int flags_of[] = {
        [SB_TAKES_NOTHING] = METH_NOARGS, [SB_TAKES_ONE] = METH_O,
        [SB_TAKES_TUPLE] = METH_VARARGS,  [SB_TAKES_TUPLE_AND_DICT] = METH_VARARGS | METH_KEYWORDS,
        [SB_TAKES_ARRAY] = METH_FASTCALL, [SB_TAKES_ARRAY_AND_NAMES] = METH_FASTCALL | METH_KEYWORDS,
    };
    PyMethodDef *definition = definition_of(function);
    for (int convention = 0; definition && convention <= SB_TAKES_ARRAY_AND_NAMES; convention++)
        if ((definition->ml_flags & ~(METH_CLASS | METH_COEXIST)) == flags_of[convention]) {
            *target = (sb_target){(void **)&definition->ml_meth, (sb_convention)convention};
            return true;
        }
    return refuse(function);
}

static void **field_holding(PyTypeObject *type, int slot) {
    void *value = PyType_GetSlot(type, slot), **fields = fields_of((PyObject *)type);
    for (int i = 0; value && i < WORDS_IN_TYPE; i++)
        if (fields[i] == value)
            return &fields[i];
    return NULL;
}

bool sb_find_slot(PyTypeObject *type, const char *name, sb_target *target) {
    *target = (sb_target){0};
    if (strcmp(name, "__iter__") == 0) {
        *target = (sb_target){field_holding(type, Py_tp_iter), SB_TAKES_NOTHING};
    } else if (strcmp(name, "__call__") == 0 && Py_IS_TYPE((PyObject *)type, &PyType_Type)) {
        void **bases = field_holding(type, Py_tp_bases);
        *target = (sb_target){bases ? bases + VECTORCALL_AFTER_BASES : NULL, SB_TAKES_ARRAY_AND_NAMES};
    }
    return target->pointer || refuse((PyObject *)type);
}
