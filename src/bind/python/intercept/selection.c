/* Decides, in tens of nanoseconds, whether a call is worth a handler's time. */
#include "bind/python/intercept/intercept.h"

static PyObject *is_users, *verdict_by_file, *file_key;
static PyObject *watched, *running, *task_key;
static bool watches_every_draw;
static _Thread_local bool is_main_thread;

static PyObject *file_of_caller(PyObject *globals) {
    PyObject *file = PyDict_GetItem(globals, file_key);
    if (file && PyUnicode_CheckExact(file))
        return Py_NewRef(file);
    PyFrameObject *frame = PyEval_GetFrame();
    if (!frame)
        return PyErr_NoMemory();
    PyObject *code = (PyObject *)PyFrame_GetCode(frame);
    file = PyObject_GetAttrString(code, "co_filename");
    Py_DECREF(code);
    return file;
}

static int caller_is_users(void) {
    PyObject *globals = PyEval_GetGlobals();
    if (!globals || !is_users)
        return 0;
    PyObject *file = file_of_caller(globals);
    if (!file)
        return -1;
    PyObject *verdict = Py_XNewRef(PyDict_GetItem(verdict_by_file, file));
    if (!verdict) {
        verdict = PyObject_CallFunctionObjArgs(is_users, PyEval_GetFrame(), NULL);
        if (verdict && PyDict_SetItem(verdict_by_file, file, verdict) < 0)
            Py_CLEAR(verdict);
    }
    int result = verdict ? verdict == Py_True : -1;
    Py_XDECREF(verdict);
    Py_DECREF(file);
    return result;
}

static bool has_an_order(PyObject *object) {
    return object && PyAnySet_CheckExact(object) && PySet_Size(object) > 1;
}

static int draw_is_watched(PyObject *generator) {
    if (!watched)
        return 0;
    if (watches_every_draw || !is_main_thread)
        return 1;
    PyObject *task = PyObject_GetAttr(running, task_key);
    if (!task)
        return -1;
    bool is_in_task = task != Py_None;
    Py_DECREF(task);
    if (is_in_task)
        return 1;
    PyObject *address = PyLong_FromVoidPtr(generator);
    int found = address ? PyDict_Contains(watched, address) : -1;
    Py_XDECREF(address);
    return found;
}

int sb_is_selected(sb_selection selection, PyObject *self, PyObject *first) {
    switch (selection) {
    case SB_USERS_CALLS:
        return caller_is_users();
    case SB_USERS_CALLS_ON_SETS:
        return has_an_order(first ? first : self) ? caller_is_users() : 0;
    case SB_WATCHED_DRAWS:
        return draw_is_watched(self);
    default:
        return 1;
    }
}

static void keep(PyObject **variable, PyObject *value) {
    PyObject *previous = *variable;
    *variable = Py_NewRef(value);
    Py_XDECREF(previous);
}

static PyObject *select_users(PyObject *module, PyObject *predicate) {
    (void)module;
    if (!file_key && !(file_key = PyUnicode_InternFromString("__file__")))
        return NULL;
    if (!verdict_by_file && !(verdict_by_file = PyDict_New()))
        return NULL;
    keep(&is_users, predicate);
    Py_RETURN_NONE;
}

static PyObject *select_draws(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *generators, *local;
    if (!PyArg_ParseTuple(arguments, "O!O", &PyDict_Type, &generators, &local))
        return NULL;
    if (!task_key && !(task_key = PyUnicode_InternFromString("task")))
        return NULL;
    keep(&running, local);
    keep(&watched, generators);
    is_main_thread = true;
    watches_every_draw = false;
    Py_RETURN_NONE;
}

static PyObject *select_every_draw(PyObject *module, PyObject *nothing) {
    (void)module, (void)nothing;
    watches_every_draw = true;
    Py_RETURN_NONE;
}

PyMethodDef sb_selection_functions[] = {{"select_users", select_users, METH_O, NULL},
                                        {"select_draws", select_draws, METH_VARARGS, NULL},
                                        {"select_every_draw", select_every_draw, METH_NOARGS, NULL},
                                        {0}};
