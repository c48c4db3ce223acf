#include "diagnose/causes.h"

#include <string.h>

const sb_cause sb_causes[SB_CAUSE_COUNT] = {
    [SB_CAUSE_NONDETERMINISTIC_KERNEL] = {"nondeterministic-kernel",
                                          "equal inputs can give different outputs",
                                          "use an op that repeats, or compute this one on the CPU", true},
    [SB_CAUSE_AUTOTUNING] = {"autotuning",
                             "kernels are chosen by timing them, and each rounds in its own way",
                             "turn off cudnn.benchmark and other autotuners", true},
    [SB_CAUSE_UNSEEDED_GENERATOR] = {"unseeded-generator", "a generator starts from the system's entropy",
                                     "give the generator a seed", true},
    [SB_CAUSE_LATE_SEED] = {"late-seed", "numbers are drawn before the seed is set",
                            "set the seed before the first draw", true},
    [SB_CAUSE_VARYING_SEED] = {"varying-seed", "the seed comes from a clock, a process id or entropy",
                               "use a constant seed, or one from the command line", false},
    [SB_CAUSE_HASH_ORDER] = {"hash-order", "the order of a set of strings follows the process's hash seed",
                             "sort the set, or set PYTHONHASHSEED before Python starts", true},
    [SB_CAUSE_LISTING_ORDER] = {"listing-order", "a directory is listed in the file system's own order",
                                "sort the listing, then shuffle it with a seed if its order matters", true},
    [SB_CAUSE_SHARED_GENERATOR] = {"shared-generator",
                                   "threads or loop iterations race for the numbers of one generator",
                                   "give each piece of work its own seeded generator", false},
    [SB_CAUSE_ARRIVAL_ORDER] = {"arrival-order", "results are used in the order in which they finish",
                                "collect results in the order in which they were asked for", false},
    [SB_CAUSE_UNINITIALISED_MEMORY] = {"uninitialised-memory", "memory is read before anything was put in it",
                                       "fill the tensor where it is allocated", false},
    [SB_CAUSE_WALL_CLOCK] = {"wall-clock", "the time of day or a duration steers the training",
                             "count steps instead of seconds", false},
    [SB_CAUSE_LEFTOVER_STATE] = {"leftover-state", "the second run read what the first one wrote",
                                 "start every run from the same files", false},
    [SB_CAUSE_COLLECTIVE_ORDER] = {"collective-order", "the ranks' terms are added in an order that varies",
                                   "pin the collective's algorithm, bucket size and topology", false},
    [SB_CAUSE_ENVIRONMENT] = {"environment", "the thread count, a version or the hardware differs",
                              "use the same stack for both runs, and pass --threads", false},
    [SB_CAUSE_UNKNOWN] = {"unknown", "none of the known causes fits",
                          "look at what feeds the first value that differs", false},
};

static const char atomics[] = "the stock kernel adds with atomics, in whatever order its threads arrive";
static const char last_write[] = "where two indices are equal, whichever thread writes last wins";
static const char ties[] = "among equal values, the index that comes back depends on timing";
static const char on_cpu[] = "compute it on the CPU: move its inputs with .cpu(), and its result back";

const sb_known_op sb_known_ops[] = {
    {"upsample_backward", SB_OP_REPLACED, "upsample_ _upsample_", "", "", atomics, NULL},
    {"index_add", SB_OP_REPLACED, "index_add", "", "", atomics, NULL},
    {"index_put", SB_OP_REPLACED, "index_put", "", "", atomics, NULL},
    {"scatter", SB_OP_REPLACED, "scatter", "", "", atomics, NULL},
    {"nll_loss", SB_OP_REPLACED, "nll_loss", "", "", atomics,
     "pass reduction=\"none\", and take the mean or the sum of the result"},

    {"put", SB_OP_ALERTS, "put_", "put_", "CPU CUDA", last_write,
     "use index_put_ on a flat view: x.view(-1).index_put_((index,), values)"},
    {"max_unpool", SB_OP_ALERTS, "max_unpool", "max_unpool2d max_unpool3d", "CPU CUDA", last_write,
     "scatter the values into zeros: out.flatten(2).scatter_(2, indices.flatten(2), x.flatten(2))"},
    {"bincount", SB_OP_ALERTS, "_bincount", "bincount", "CUDA", atomics,
     "use torch.zeros(bins).index_add_(0, index, weights)"},
    {"histc", SB_OP_ALERTS, "_histc", "histc", "CUDA", atomics, "use torch.bucketize, then bincount"},
    {"median", SB_OP_ALERTS, "median nanmedian", "median.dim_values nanmedian.dim_values", "CUDA", ties,
     "take the middle of torch.sort(x, stable=True)"},
    {"kthvalue", SB_OP_ALERTS, "kthvalue", "kthvalue.values", "CUDA", ties,
     "index the result of torch.sort(x, stable=True)"},
    {"index_reduce", SB_OP_ALERTS, "index_reduce", "index_reduce index_reduce_", "CUDA", atomics,
     "use scatter_reduce, with the index expanded to the source's shape"},

    {"grid_sampler_backward", SB_OP_ALERTS_LATER, "grid_sampler_",
     "grid_sampler_2d grid_sampler_3d cudnn_grid_sampler", "CUDA", atomics, on_cpu},
    {"adaptive_avg_pool_backward", SB_OP_ALERTS_LATER, "adaptive_avg_pool adaptive_average_pool",
     "_adaptive_avg_pool2d _adaptive_avg_pool3d", "CUDA", atomics,
     "in 2D, where the output's size divides the input's, use avg_pool2d"},
    {"adaptive_max_pool_backward", SB_OP_ALERTS_LATER, "adaptive_max_pool",
     "adaptive_max_pool2d adaptive_max_pool3d", "CUDA", atomics,
     "use amax for an output of size 1, or max_pool2d where the output's size divides the input's"},
    {"avg_pool3d_backward", SB_OP_ALERTS_LATER, "avg_pool3d", "avg_pool3d", "CUDA", atomics,
     "use a grouped conv3d with constant weights"},
    {"max_pool3d_backward", SB_OP_ALERTS_LATER, "max_pool3d", "max_pool3d_with_indices", "CUDA", atomics,
     "use max_pool2d over height and width, then max_pool1d over depth"},
    {"fractional_max_pool_backward", SB_OP_ALERTS_LATER, "fractional_max_pool",
     "fractional_max_pool2d fractional_max_pool3d", "CUDA", atomics, on_cpu},
    {"reflection_pad_backward", SB_OP_ALERTS_LATER, "reflection_pad", "reflection_pad1d reflection_pad3d",
     "CUDA", atomics, "build the border with slices, flip and torch.cat"},
    {"replication_pad_backward", SB_OP_ALERTS_LATER, "replication_pad", "", "", atomics,
     "build the border with slices, expand and torch.cat"},
    {"ctc_loss_backward", SB_OP_ALERTS_LATER, "ctc_loss", "_ctc_loss _ctc_loss.Tensor", "CUDA", atomics,
     on_cpu},
    {"embedding_bag_backward", SB_OP_ALERTS_LATER, "embedding_bag", "", "", atomics,
     "use nn.Embedding, then amax over each bag"},
    {"roi_backward", SB_OP_ALERTS_LATER, "roi_ ps_roi_", "", "", atomics, on_cpu},
    {"deform_conv2d_backward", SB_OP_ALERTS_LATER, "compute_grad_input compute_grad_offset", "", "", atomics,
     on_cpu},

    {"cudnn_grid_sampler_backward", SB_OP_SLIPS_THROUGH, "", "cudnn_grid_sampler_backward", "CUDA", atomics,
     on_cpu},
    {"sparse_csr_matmul", SB_OP_SLIPS_THROUGH, "", "mm mm.out addmm addmm.out", "SparseCsrCUDA",
     "cuSPARSE splits long rows between threads, and adds the parts in whatever order they finish",
     "gather and add the rows: out.index_add_(0, rows, values[:, None] * dense[columns])"},
};

const size_t sb_known_op_count = SB_COUNT_OF(sb_known_ops);

static bool begins_with_any(const char *text, const char *beginnings) {
    while (*beginnings) {
        size_t length = strcspn(beginnings, " ");
        if (strncmp(text, beginnings, length) == 0)
            return true;
        beginnings += length + (beginnings[length] == ' ');
    }
    return false;
}

const sb_known_op *sb_find_known_op(const char *name) {
    for (size_t i = 0; i < sb_known_op_count; i++)
        if (strcmp(name, sb_known_ops[i].name) == 0 || begins_with_any(name, sb_known_ops[i].torch_alerts))
            return &sb_known_ops[i];
    return NULL;
}
