/* StableHLO's scatter, served by our scatter op with no copy or transpose.
 *
 * The arguments are the operand, the indices and the updates, and the one result should alias the operand.
 * The attributes are the op's dimension numbers, each as a list, and `reduction`: "add", "subtract",
 * "multiply" or "assign". A window that is not wholly in range is dropped.
 *
 * With two arguments, the updates are float32, and their bits are the indices' last slice along dimension 0.
 */
#ifndef SB_BIND_XLA_SCATTER_H
#define SB_BIND_XLA_SCATTER_H

#include "bind/xla/api.h"

sb_xla_handler sb_xla_scatter_on_cpu, sb_xla_scatter_on_cuda;

#endif
