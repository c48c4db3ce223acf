/* samebits._intercept: redirects native functions in place. python/samebits/_intercept.pyi describes it. */
#ifndef SB_BIND_PYTHON_INTERCEPT_INTERCEPT_H
#define SB_BIND_PYTHON_INTERCEPT_INTERCEPT_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>

/* What follows `self` in a native function's parameters. */
typedef enum {
    SB_TAKES_NOTHING,
    SB_TAKES_ONE,
    SB_TAKES_TUPLE,
    SB_TAKES_TUPLE_AND_DICT,
    SB_TAKES_ARRAY,
    SB_TAKES_ARRAY_AND_NAMES,
} sb_convention;

/* Where Python keeps its pointer to a native function. */
typedef struct {
    void **pointer;
    sb_convention convention;
} sb_target;

/* Both return false, with an exception set, for an object whose layout they do not recognise. */
bool sb_find_function(PyObject *function, sb_target *target);
bool sb_find_slot(PyTypeObject *type, const char *name, sb_target *target);

/* Which calls reach a handler. The others never enter Python. */
typedef enum { SB_ALL_CALLS, SB_USERS_CALLS, SB_USERS_CALLS_ON_SETS, SB_WATCHED_DRAWS } sb_selection;

extern PyMethodDef sb_selection_functions[];

/* 1, 0, or -1 with an exception set. `first` is the first argument after `self`, or NULL. */
int sb_is_selected(sb_selection selection, PyObject *self, PyObject *first);

/* A handler of None lets every call through. */
bool sb_redirect(sb_target target, PyObject *handler, sb_selection selection);

#endif
