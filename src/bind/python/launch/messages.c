/* Notes, errors, and the calls that are known to race. */
#include "bind/python/launch/binding.h"

#include <string.h>

#include "diagnose/causes.h"
#include "diagnose/characters.h"
#include "diagnose/notes.h"
#include "diagnose/racy_calls.h"
#include "diagnose/refusal.h"

enum { MOST_DETAILS = 4 };

PyObject *sb_text_to_python(sb_text text) {
    return PyUnicode_DecodeUTF8(text.chars, (Py_ssize_t)text.length, "replace");
}

static PyObject *note(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *name, *details[MOST_DETAILS];
    if (!PyArg_ParseTuple(arguments, "s|ssss", &name, &details[0], &details[1], &details[2], &details[3]))
        return NULL;
    char buffer[SB_MESSAGE_SIZE];
    sb_text text = sb_text_in(buffer, sizeof buffer);
    if (!sb_describe_note(name, details, (size_t)PyTuple_Size(arguments) - 1, &text))
        return PyErr_Format(PyExc_ValueError, "no note '%s' takes these details", name);
    return sb_text_to_python(text);
}

static PyObject *plain(PyObject *module, PyObject *bytes) {
    (void)module;
    const char *raw = PyBytes_AsString(bytes);
    if (!raw)
        return NULL;
    char buffer[SB_MESSAGE_SIZE];
    sb_text text = sb_text_in(buffer, sizeof buffer);
    sb_append_plainly(raw, &text);
    return sb_text_to_python(text);
}

static PyObject *is_news(PyObject *module, PyObject *message) {
    (void)module;
    const char *text = PyUnicode_AsUTF8AndSize(message, NULL);
    if (!text)
        return NULL;
    return PyBool_FromLong(sb_ledger_enter(sb_current_run.ledger, sb_child_role(SB_ROOT_ROLE, text, 0)) == 0);
}

static PyObject *refusal(PyObject *module, PyObject *arguments) {
    (void)module;
    sb_refusal refused = {.let_pass = sb_current_run.flags & SB_WARN_ONLY};
    if (!PyArg_ParseTuple(arguments, "sz", &refused.op, &refused.at))
        return NULL;
    char buffer[SB_MESSAGE_SIZE];
    sb_text text = sb_text_in(buffer, sizeof buffer);
    sb_describe_refusal(&refused, &text);
    return sb_text_to_python(text);
}

static PyObject *alerted_op(PyObject *module, PyObject *message) {
    (void)module;
    const char *alert = PyBytes_AsString(message);
    if (!alert)
        return NULL;
    char buffer[256];
    sb_text op = sb_text_in(buffer, sizeof buffer);
    return sb_read_torch_alert(alert, &op) ? sb_text_to_python(op) : Py_NewRef(Py_None);
}

static PyObject *racy_calls(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyObject *rows = PyList_New(0);
    for (size_t i = 0; rows && i < sb_racy_call_count; i++) {
        const sb_racy_call *call = &sb_racy_calls[i];
        const sb_known_op *op = sb_find_traced_op(call->traced, strcmp(call->key, "CPU") != 0);
        PyObject *row = Py_BuildValue("ssssNNNN", call->ops, call->key, call->traced, call->condition,
                                      PyBool_FromLong(call->traits & SB_RACES_IN_BACKWARD),
                                      PyBool_FromLong(call->traits & SB_FLAG_SUFFICES),
                                      PyBool_FromLong(call->traits & SB_SLIPS_THROUGH),
                                      PyBool_FromLong(sb_run_cures(op)));
        if (!sb_append_and_release(rows, row))
            Py_CLEAR(rows);
    }
    return rows;
}

PyMethodDef sb_message_functions[] = {{"note", note, METH_VARARGS, NULL},
                                      {"plain", plain, METH_O, NULL},
                                      {"is_news", is_news, METH_O, NULL},
                                      {"refusal", refusal, METH_VARARGS, NULL},
                                      {"alerted_op", alerted_op, METH_O, NULL},
                                      {"racy_calls", racy_calls, METH_NOARGS, NULL},
                                      {0}};
