/* Joining or beginning a run, and handing it on. */
#include "bind/python/launch/binding.h"

#include <samebits/version.h>

#include "launch/check/scheduler.h"
#include "launch/environment.h"
#include "launch/process.h"

sb_run sb_current_run = {.ledger = {.descriptor = -1}};

/* What this process inherited, if it did. enable() starts from it. */
static sb_run inherited;
static bool has_inherited, has_begun;

static PyObject *raise_last_error(PyObject *type) {
    return PyErr_Occurred() ? NULL : PyErr_Format(type, "samebits: %s", sb_last_error());
}

static PyObject *join(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *encoded, *script;
    if (!PyArg_ParseTuple(arguments, "yy", &encoded, &script))
        return NULL;
    if (sb_decode_run(encoded, &sb_current_run) != SB_OK)
        return raise_last_error(PyExc_ValueError);
    has_inherited = !(sb_current_run.flags & SB_ONLY_OBSERVE);
    if (has_inherited)
        inherited = sb_current_run;
    return sb_role_to_python(sb_join_run(&sb_current_run, script));
}

static PyObject *begin(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *seed;
    int warn_only, keep_listing_order, keep_worker_streams;
    if (!PyArg_ParseTuple(arguments, "zppp", &seed, &warn_only, &keep_listing_order, &keep_worker_streams))
        return NULL;
    sb_run run = inherited;
    run.flags |= (warn_only ? SB_WARN_ONLY : 0) | (keep_listing_order ? SB_KEEP_LISTING_ORDER : 0) |
                 (keep_worker_streams ? SB_KEEP_WORKER_STREAMS : 0);
    char lines[1024];
    sb_text announcement = sb_text_in(lines, sizeof lines);
    if (seed || !has_inherited) {
        bool by_default;
        if (sb_choose_seed(seed, &run.seed, &by_default) != SB_OK)
            return raise_last_error(PyExc_ValueError);
        if (!has_inherited || run.seed != inherited.seed)
            sb_announce_run(&run, by_default, &announcement);
        /* When streams start a second time, so must the numbering of children. */
        if (sb_current_run.ledger.token != inherited.ledger.token)
            sb_close_ledger(sb_current_run.ledger);
        if (has_begun || !has_inherited)
            run.ledger = sb_create_ledger(false);
        has_begun = true;
    } else {
        run.seed = sb_current_run.seed;
        run.ledger = sb_current_run.ledger;
    }
    sb_current_run = run;
    return PyUnicode_DecodeFSDefault(lines);
}

static PyObject *settings(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return Py_BuildValue("iNN", sb_current_run.threads, PyBool_FromLong(sb_current_run.flags & SB_WARN_ONLY),
                         PyBool_FromLong(sb_current_run.flags & SB_KEEP_LISTING_ORDER));
}

typedef struct {
    PyObject *present, *changes; /* dicts of bytes to bytes */
} variable_dicts;

static const char *get_variable(void *dicts, const char *name) {
    PyObject *key = PyBytes_FromString(name);
    PyObject *value = key ? PyDict_GetItem(((variable_dicts *)dicts)->present, key) : NULL;
    Py_XDECREF(key);
    return value && PyBytes_Check(value) ? PyBytes_AsString(value) : NULL;
}

static bool set_variable(void *dicts, const char *name, const char *text) {
    PyObject *key = PyBytes_FromString(name), *value = PyBytes_FromString(text);
    bool stored = key && value && PyDict_SetItem(((variable_dicts *)dicts)->changes, key, value) == 0;
    Py_XDECREF(key);
    Py_XDECREF(value);
    return stored;
}

static PyObject *variables(PyObject *module, PyObject *arguments) {
    (void)module;
    variable_dicts dicts;
    sb_run run = sb_current_run;
    const char *boot;
    int named;
    if (!PyArg_ParseTuple(arguments, "O!yO&p", &PyDict_Type, &dicts.present, &boot, sb_role_from_python,
                          &run.role, &named))
        return NULL;
    run.named = named;
    run.command = 0;
    dicts.changes = PyDict_New();
    if (dicts.changes &&
        sb_export_run(&run, boot, (sb_environment){get_variable, set_variable, &dicts}) == SB_OK)
        return dicts.changes;
    Py_XDECREF(dicts.changes);
    return raise_last_error(PyExc_RuntimeError);
}

static PyObject *ledger_descriptors(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    sb_ledger ledger = sb_current_run.ledger;
    return sb_holds_ledger(ledger) ? Py_BuildValue("(i)", ledger.descriptor) : PyTuple_New(0);
}

static PyObject *started_with_hash_seed(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return PyBool_FromLong(sb_started_with_hash_seed());
}

static PyObject *only_observes(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return PyBool_FromLong(sb_current_run.flags & SB_ONLY_OBSERVE);
}

static PyObject *keeps_worker_streams(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return PyBool_FromLong(sb_current_run.flags & SB_KEEP_WORKER_STREAMS);
}

static PyObject *run_seed(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return PyLong_FromUnsignedLongLong(sb_current_run.seed);
}

static PyObject *has_derived_hash_seed(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return PyBool_FromLong(sb_is_derived_hash_seed(&sb_current_run, getenv("PYTHONHASHSEED")));
}

static PyObject *own_task(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    sb_task task = sb_own_task();
    return Py_BuildValue("ii", task.count > 1 ? task.number : 0, task.count);
}

static PyObject *numerics_version(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return PyLong_FromLong(SB_NUMERICS_VERSION);
}

static PyObject *version(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return PyUnicode_FromString(sb_version());
}

PyMethodDef sb_run_functions[] = {{"join", join, METH_VARARGS, NULL},
                                  {"begin", begin, METH_VARARGS, NULL},
                                  {"settings", settings, METH_NOARGS, NULL},
                                  {"variables", variables, METH_VARARGS, NULL},
                                  {"ledger_descriptors", ledger_descriptors, METH_NOARGS, NULL},
                                  {"started_with_hash_seed", started_with_hash_seed, METH_NOARGS, NULL},
                                  {"only_observes", only_observes, METH_NOARGS, NULL},
                                  {"keeps_worker_streams", keeps_worker_streams, METH_NOARGS, NULL},
                                  {"seed", run_seed, METH_NOARGS, NULL},
                                  {"has_derived_hash_seed", has_derived_hash_seed, METH_NOARGS, NULL},
                                  {"own_task", own_task, METH_NOARGS, NULL},
                                  {"numerics_version", numerics_version, METH_NOARGS, NULL},
                                  {"version", version, METH_NOARGS, NULL},
                                  {0}};
