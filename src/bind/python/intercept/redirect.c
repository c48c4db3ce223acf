/* A native function has no closure, so each redirection takes one of a fixed number of entry points.
 *
 * Every convention passes at most four words, in registers on x86-64 and AArch64. So one signature serves
 * all.
 */
#include "bind/python/intercept/intercept.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    PyObject *self;
    void *arguments;
    union {
        PyObject *keywords;
        size_t count_and_flag;
    };
    PyObject *names;
} call;

typedef PyObject *entry_point(PyObject *self, void *arguments, size_t third, PyObject *names);

typedef struct {
    sb_target target;
    void *stock;
    PyObject *handler;
    sb_selection selection;
} redirection;

enum { CAPACITY = 256 };
static redirection redirections[CAPACITY];
static int redirection_count;

/* What a handler calls, and what the stock function then calls, is not the program's own doing. */
static _Thread_local bool is_handling;

/* A vectorcall keeps a flag in the top bit. */
static Py_ssize_t count_of(const call *made) {
    return (Py_ssize_t)(made->count_and_flag & (SIZE_MAX >> 1));
}

static Py_ssize_t positional_count(sb_convention convention, const call *made) {
    switch (convention) {
    case SB_TAKES_NOTHING:
        return 0;
    case SB_TAKES_ONE:
        return 1;
    case SB_TAKES_ARRAY:
    case SB_TAKES_ARRAY_AND_NAMES:
        return count_of(made);
    default:
        return PyTuple_Size(made->arguments);
    }
}

static PyObject *positional(sb_convention convention, const call *made, Py_ssize_t index) {
    if (convention == SB_TAKES_ONE)
        return made->arguments;
    if (convention == SB_TAKES_ARRAY || convention == SB_TAKES_ARRAY_AND_NAMES)
        return ((PyObject **)made->arguments)[index];
    return PyTuple_GetItem(made->arguments, index);
}

static PyObject *named_arguments(const call *made) {
    PyObject *keywords = PyDict_New(), **values = (PyObject **)made->arguments + count_of(made);
    for (Py_ssize_t i = 0; keywords && i < PyTuple_Size(made->names); i++)
        if (PyDict_SetItem(keywords, PyTuple_GetItem(made->names, i), values[i]) < 0)
            Py_CLEAR(keywords);
    return keywords;
}

/* Calls `through(callable, arguments, keywords)`, with `self` as the first argument if asked. */
static PyObject *forward(ternaryfunc through, PyObject *callable, sb_convention convention, const call *made,
                         bool with_self) {
    Py_ssize_t count = positional_count(convention, made);
    PyObject *arguments = PyTuple_New(count + with_self), *keywords = NULL;
    if (!arguments)
        return NULL;
    if (with_self)
        PyTuple_SetItem(arguments, 0, Py_NewRef(made->self ? made->self : Py_None));
    for (Py_ssize_t i = 0; i < count; i++)
        PyTuple_SetItem(arguments, i + with_self, Py_NewRef(positional(convention, made, i)));
    bool has_names = convention == SB_TAKES_ARRAY_AND_NAMES && made->names;
    if (has_names)
        keywords = named_arguments(made);
    else if (convention == SB_TAKES_TUPLE_AND_DICT)
        keywords = Py_XNewRef(made->keywords);
    PyObject *result = has_names && !keywords ? NULL : through(callable, arguments, keywords);
    Py_XDECREF(keywords);
    Py_DECREF(arguments);
    return result;
}

static PyObject *call_stock(const redirection *to, const call *made) {
    if (to->stock)
        return ((entry_point *)to->stock)(made->self, made->arguments, made->count_and_flag, made->names);
    /* A type that had no vectorcall of its own. */
    return forward((ternaryfunc)PyType_GetSlot(&PyType_Type, Py_tp_call), made->self, to->target.convention,
                   made, false);
}

__attribute__((noinline)) static PyObject *dispatch(const redirection *to, const call *made) {
    /* While Python shuts down, it empties the handlers' modules. */
    if (is_handling || to->handler == Py_None || !Py_IsInitialized())
        return call_stock(to, made);
    sb_convention convention = to->target.convention;
    PyObject *first = positional_count(convention, made) > 0 ? positional(convention, made, 0) : NULL;
    is_handling = true;
    int selected = sb_is_selected(to->selection, made->self, first);
    if (selected == 0) {
        is_handling = false;
        return call_stock(to, made);
    }
    PyObject *handler = Py_NewRef(to->handler);
    PyObject *result = selected < 0 ? NULL : forward(PyObject_Call, handler, convention, made, true);
    Py_DECREF(handler);
    if (result == Py_NotImplemented) {
        Py_DECREF(result);
        result = call_stock(to, made);
    }
    is_handling = false;
    return result;
}

/* clang-format off */
#define SIXTEEN(each, high) \
    each(high##0) each(high##1) each(high##2) each(high##3) each(high##4) each(high##5) each(high##6) \
    each(high##7) each(high##8) each(high##9) each(high##a) each(high##b) each(high##c) each(high##d) \
    each(high##e) each(high##f)
#define EVERY_INDEX(each) \
    SIXTEEN(each, 0x0) SIXTEEN(each, 0x1) SIXTEEN(each, 0x2) SIXTEEN(each, 0x3) SIXTEEN(each, 0x4) \
    SIXTEEN(each, 0x5) SIXTEEN(each, 0x6) SIXTEEN(each, 0x7) SIXTEEN(each, 0x8) SIXTEEN(each, 0x9) \
    SIXTEEN(each, 0xa) SIXTEEN(each, 0xb) SIXTEEN(each, 0xc) SIXTEEN(each, 0xd) SIXTEEN(each, 0xe) \
    SIXTEEN(each, 0xf)
#define DEFINE_ENTRY(index) \
    static PyObject *enter_##index(PyObject *self, void *arguments, size_t third, PyObject *names) { \
        return dispatch(&redirections[index], &(call){self, arguments, {.count_and_flag = third}, names}); \
    }
#define NAME_ENTRY(index) enter_##index,

EVERY_INDEX(DEFINE_ENTRY)
static entry_point *const entry_points[CAPACITY] = {EVERY_INDEX(NAME_ENTRY)};
/* clang-format on */

/* A table of methods that was declared const lies in a page that the loader has sealed. */
static bool make_writable(void **pointer) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (mprotect((char *)pointer - (uintptr_t)pointer % page, page, PROT_READ | PROT_WRITE) == 0)
        return true;
    PyErr_SetFromErrno(PyExc_OSError);
    return false;
}

bool sb_redirect(sb_target target, PyObject *handler, sb_selection selection) {
    int index = 0;
    while (index < redirection_count && redirections[index].target.pointer != target.pointer)
        index++;
    if (index == CAPACITY) {
        PyErr_SetString(PyExc_OverflowError, "too many functions are intercepted");
        return false;
    }
    if (index == redirection_count) {
        if (!make_writable(target.pointer))
            return false;
        redirections[redirection_count++] = (redirection){.target = target, .stock = *target.pointer};
        *target.pointer = (void *)entry_points[index];
    }
    PyObject *previous = redirections[index].handler;
    redirections[index].handler = Py_NewRef(handler);
    redirections[index].selection = selection;
    Py_XDECREF(previous);
    return true;
}
