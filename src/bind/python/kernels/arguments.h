/* An op's arguments from Python, and its failure to Python. */
#ifndef SB_BIND_PYTHON_KERNELS_ARGUMENTS_H
#define SB_BIND_PYTHON_KERNELS_ARGUMENTS_H

#include <Python.h>

#include "ops/op.h"

/* DLPack's quick export: describes a tensor without owning it. Returns 0, or else sets an exception. */
typedef int sb_python_describer(void *object, sb_tensor *tensor);

/* Starts as {0}. A tensor's description is in `described`, or else its capsule owns it. */
typedef struct {
    const sb_op *op;
    sb_arguments arguments;
    sb_tensor described[SB_MAX_OP_TENSORS];
    PyObject *capsules[SB_MAX_OP_TENSORS];
} sb_python_call;

/* `export` makes the capsule of a tensor that `describe`, which may be NULL, cannot take.
 * False, with an exception, on failure. Release the call either way. */
bool sb_python_read_call(PyObject *name, PyObject *export, sb_python_describer *describe, PyObject *tensors,
                         PyObject *integers, PyObject *reals, sb_python_call *call);
void sb_python_release_call(sb_python_call *call);

/* None for SB_OK, and else NULL with an exception. */
PyObject *sb_python_outcome(sb_status status);

#endif
