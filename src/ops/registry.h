#ifndef SB_OPS_REGISTRY_H
#define SB_OPS_REGISTRY_H

#include "ops/op.h"

/* The one list of ops. It ends with NULL. */
extern sb_op *const sb_ops[];

#endif
