/* On the CPU, entries a batch at a time, where all of them count: as good as always, and without a branch. */
#ifndef SB_OPS_SPARSE_BATCHES_H
#define SB_OPS_SPARSE_BATCHES_H

#include "ops/sparse/problem.h"

enum { SB_SPARSE_BATCH = 256 };

/* Fills in the positions along an axis, whose offsets have been checked. False if one is out of range or is
 * padding. `guess` is as for sb_axis_position, and moves on. */
bool sb_batch_positions(const sb_sparse_problem *problem, const sb_sparse_axis *axis, int64_t first,
                        int64_t count, int64_t *guess, int64_t *positions);

/* sb_sparse_set_entry for up to a batch. False, with nothing set, if an entry needs more than the usual. */
bool sb_batch_set_entries(const sb_sparse_problem *problem, const sb_weighted_scatter *scatter, int64_t first,
                          int64_t count, sb_sparse_place *place);

#endif
