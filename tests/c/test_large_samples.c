/* What the CPU does only for inputs beyond the ops' own samples: rounds, buckets, owners, slabs and bands.
 */
#include <string.h>

#include <samebits/ops.h>

#include "check.h"
#include "ops/grid_sample/coordinate_sample.h"
#include "ops/registry.h"
#include "ops/scatter/front.h"
#include "ops/selftest/trial.h"

enum { TARGET, SOURCE, INDEX };

static const sb_device cpu = {SB_DEVICE_CPU, 0};
static const int thread_counts[] = {1, 3, 16, 40};

static void compare_with_reference(const char *name, sb_sampler *sampler, uint64_t samples) {
    const sb_op op = {.name = name, .call = sb_find_op(name)->call, .draw_sample = sampler};
    for (uint64_t number = 0; number < samples; number++) {
        sb_trial trial = {cpu, SB_ISA_REFERENCE, 1, SB_LAYOUT_CONTIGUOUS, false, SB_STAGE_GUARDED};
        sb_bits128 expected = {{0}}, digest;
        CHECK_THAT(sb_run_trial(&op, number, &trial, &expected) == SB_OK, "%s: %s", name, sb_last_error());
        for (uint64_t way = 0; way < SB_COUNT_OF(thread_counts); way++) {
            trial.isa = (number + way) % 4 == 0 ? SB_ISA_PORTABLE : SB_ISA_AUTO;
            trial.threads = thread_counts[way];
            trial.layout = (sb_layout)((number + way) % SB_LAYOUT_COUNT);
            sb_status status = sb_run_trial(&op, number, &trial, &digest);
            CHECK_THAT(status == SB_OK && !memcmp(&digest, &expected, sizeof digest),
                       "%s, sample %llu, %d threads: %s", name, (unsigned long long)number, trial.threads,
                       status == SB_OK ? "other bits" : sb_last_error());
        }
    }
}

/* Rises from `low` to `high` over the tensor. */
static double sorted_index(const sb_sample_tensor *tensor, int64_t position, sb_bits128 random) {
    (void)random;
    int64_t index = tensor->low + position * (tensor->high - tensor->low) / tensor->details[0];
    return (double)index;
}

/* Keeps the options, dtypes and fills of one of the op's own samples, in matrices of other sizes. */
static void enlarge_scatter(sb_sample *sample, int dim, int64_t entries, int64_t keys, int64_t across) {
    for (int i = TARGET; i <= INDEX; i++) {
        sb_sample_tensor *tensor = &sample->tensors[i];
        tensor->rank = 2;
        tensor->broadcast = 0;
        tensor->shape[dim] = i == TARGET ? keys : entries;
        tensor->shape[1 - dim] = across;
    }
    sample->integers[SB_SCATTER_DIM] = dim;
    sample->tensors[INDEX].high = keys - sample->tensors[INDEX].low;
}

static void draw_elements(sb_random *random, sb_sample *sample) {
    sb_scatter_elements_sample(random, sample);
    int64_t across = SB_DRAW(random, 1, 1, 3, 37), entries = 90001 / across;
    int64_t keys = SB_DRAW(random, 2, entries / 100, entries / 3, 2 * entries);
    enlarge_scatter(sample, (int)sb_random_below(random, 2), entries, keys, across);
    sb_sample_tensor *index = &sample->tensors[INDEX];
    index->broadcast = sb_draw_one_in(random, 4) ? 2u >> sample->integers[SB_SCATTER_DIM] : 0;
    if (sb_draw_one_in(random, 4)) {
        index->fill = SB_FILL_CUSTOM;
        index->value = sorted_index;
        index->details[0] = entries * across;
    }
}

/* A mean of one more term than three levels of chunks hold. */
static void draw_one_hot_key(sb_random *random, sb_sample *sample) {
    (void)random;
    const int64_t chunk = SB_SCATTER_CHUNK;
    sample->tensors[SOURCE] = (sb_sample_tensor){.fill = SB_FILL_VALUES, .dtype = sb_dtype_of(SB_FLOAT32)};
    sample->tensors[TARGET] = sample->tensors[SOURCE];
    sample->tensors[TARGET].written = true;
    sample->tensors[INDEX] = (sb_sample_tensor){.fill = SB_FILL_INDICES, .dtype = sb_dtype_of(SB_INT32)};
    sample->integers[SB_SCATTER_REDUCTION] = SB_SCATTER_MEAN;
    sample->integers[SB_SCATTER_INCLUDE_TARGET] = true;
    sample->reals[0] = 1;
    enlarge_scatter(sample, 0, chunk * chunk * chunk + 1, 1, 1);
}

/* Images and volumes of several slabs. */
static void draw_grid(sb_random *random, sb_sample *sample) {
    int axes = (int)SB_DRAW(random, 2, 3);
    sample->integers[0] = SB_GRID_LINEAR;
    sample->integers[1] = sb_random_below(random, SB_GRID_REFLECTION + 1);
    sample->integers[2] = sb_draw_one_in(random, 2);
    sb_sample_tensor input = {.fill = sb_draw_value_fill(random), .rank = axes + 2};
    input.dtype = sb_dtype_of((sb_type)SB_DRAW(random, SB_FLOAT32, SB_FLOAT32, SB_BFLOAT16));
    input.shape[0] = SB_DRAW(random, 1, 2);
    input.shape[1] = SB_DRAW(random, 1, 2, 5);
    sb_sample_tensor output = input, grid = input;
    for (int dim = 2; dim < input.rank; dim++) {
        input.shape[dim] = (axes == 2 ? 160 : 28) + sb_random_below(random, 8);
        output.shape[dim] = grid.shape[dim - 1] = axes == 2 ? 141 : 27;
    }
    grid.shape[axes + 1] = axes;
    grid.fill = SB_FILL_CUSTOM;
    grid.value = sb_sample_coordinate;
    grid.details[0] = sb_random_below(random, SB_SPREAD_COUNT);
    grid.details[1] = 10;
    sample->tensors[0] = output;
    sample->tensors[1] = sample->tensors[3] = input;
    sample->tensors[2] = sample->tensors[4] = grid;
    sample->tensors[3].fill = sample->tensors[4].fill = SB_FILL_OUTPUT;
}

/* Near its own output, among details[0] pixels. With details[1], a few stray or are bad. */
static double pooled_index(const sb_sample_tensor *tensor, int64_t position, sb_bits128 random) {
    const int64_t pixels = tensor->details[0], outputs = tensor->shape[2];
    if (tensor->details[1] && random.word[0] % 50000 == 0)
        return (double)(random.word[1] % (3 * pixels) - pixels);
    return (double)sb_min(position % outputs * pixels / outputs + random.word[1] % 40, pixels - 1);
}

/* 16-bit channels of several bands. */
static void draw_maxima(sb_random *random, sb_sample *sample) {
    sb_sample_tensor input = {.fill = SB_FILL_OUTPUT, .rank = 3, .shape = {1}};
    input.dtype = sb_dtype_of((sb_type)SB_DRAW(random, SB_BFLOAT16, SB_FLOAT16));
    input.shape[1] = SB_DRAW(random, 1, 5, 35);
    input.shape[2] = 600011 / input.shape[1];
    sb_sample_tensor output = input;
    output.fill = sb_draw_value_fill(random);
    output.shape[2] /= SB_DRAW(random, 4, 4, 1000);
    sb_sample_tensor indices = output;
    indices.fill = SB_FILL_CUSTOM;
    indices.value = pooled_index;
    indices.dtype = sb_dtype_of(SB_INT64);
    sample->integers[0] = SB_DRAW(random, SB_INDEX_ERROR, SB_INDEX_DROP, SB_INDEX_CLIP);
    indices.details[0] = input.shape[2];
    indices.details[1] = sample->integers[0] != SB_INDEX_ERROR;
    sample->tensors[0] = output;
    sample->tensors[1] = indices;
    sample->tensors[2] = input;
}

static sb_tensor tensor_of(void *data, sb_type type, int rank, const int64_t *shape) {
    return (sb_tensor){data, cpu, rank, sb_dtype_of(type), shape, NULL, 0};
}

/* Whichever thread finds one, the first is named, and nothing is written. */
static void test_late_bad_indices(int threads) {
    enum { COUNT = 100000, KEYS = 2 };
    static int32_t indices[COUNT];
    static float values[COUNT * KEYS];
    for (size_t i = 0; i < SB_COUNT_OF(values); i++)
        values[i] = 1;
    indices[COUNT / 2] = 77;
    indices[COUNT - 1] = 88;
    float results[KEYS] = {0};
    const int64_t shape[] = {COUNT, KEYS};
    sb_tensor index = tensor_of(indices, SB_INT32, 1, shape),
              source = tensor_of(values, SB_FLOAT32, 1, shape);
    sb_tensor target = tensor_of(results, SB_FLOAT32, 1, shape + 1);
    sb_context context = SB_CONTEXT_INIT;
    context.threads = threads;
    CHECK(sb_scatter_rows(&context, &target, &source, &index, 0, SB_SCATTER_SUM, true, 1, SB_INDEX_ERROR) ==
          SB_BAD_INDEX);
    CHECK(strstr(sb_last_error(), "index 77 ") && results[0] == 0);
    sb_tensor logits = tensor_of(values, SB_FLOAT32, 2, shape),
              loss = tensor_of(results, SB_FLOAT32, 0, shape);
    CHECK(sb_cross_entropy(&context, &logits, &index, NULL, &loss, NULL, SB_LOSS_MEAN, -100, 0,
                           SB_INDEX_ERROR) == SB_BAD_INDEX);
    CHECK(strstr(sb_last_error(), "target 77 ") && results[0] == 0);
}

int main(void) {
    compare_with_reference("scatter_elements", draw_elements, 60);
    compare_with_reference("scatter_elements", draw_one_hot_key, 1);
    compare_with_reference("grid_sample_backward", draw_grid, 12);
    compare_with_reference("max_pool_backward", draw_maxima, 10);
    for (size_t i = 0; i < SB_COUNT_OF(thread_counts); i++)
        test_late_bad_indices(thread_counts[i]);
    return check_summary();
}
