#include "bind/python/trace/binding.h"

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "samebits._trace", .m_size = -1};

static const struct {
    const char *name;
    long value;
} op_flags[] = {
    {"OP_BACKWARD", SB_OP_BACKWARD}, {"OP_ALLOCATES", SB_OP_ALLOCATES}, {"OP_IMPORTS", SB_OP_IMPORTS},
    {"OP_CUSTOM", SB_OP_CUSTOM},     {"OP_COMPILED", SB_OP_COMPILED},   {"OP_OPENS", SB_OP_OPENS},
    {"OP_OPENED", SB_OP_OPENED},     {"OP_WITHIN", SB_OP_WITHIN},       {"OP_COLLECTIVE", SB_OP_COLLECTIVE},
    {"OP_REDUCES", SB_OP_REDUCES},   {"OP_OF_DDP", SB_OP_OF_DDP},
};

PyMODINIT_FUNC PyInit__trace(void) {
    PyMethodDef *groups[] = {sb_process_functions, sb_tensor_functions, sb_event_functions,
                             sb_snapshot_functions};
    PyObject *module = PyModule_Create(&definition);
    for (size_t i = 0; module && i < SB_COUNT_OF(groups); i++)
        if (PyModule_AddFunctions(module, groups[i]) < 0)
            Py_CLEAR(module);
    for (size_t i = 0; module && i < SB_COUNT_OF(op_flags); i++)
        if (PyModule_AddIntConstant(module, op_flags[i].name, op_flags[i].value) < 0)
            Py_CLEAR(module);
    return module;
}
