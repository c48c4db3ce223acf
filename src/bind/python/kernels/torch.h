#ifndef SB_BIND_PYTHON_KERNELS_TORCH_H
#define SB_BIND_PYTHON_KERNELS_TORCH_H

#include <Python.h>

/* Calls ops on PyTorch's tensors, registers the overrides that are in C, and reads the status words. */
extern PyMethodDef sb_torch_methods[];

#endif
