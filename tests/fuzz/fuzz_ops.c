/* Spoils a valid call of an op. It must be refused with a message and with nothing written, or else give the
 * reference's bits. An input is a `choice`, and then any number of `edit`s. */
#include <math.h>
#include <string.h>

#include "core/gpu.h"
#include "core/status.h"
#include "fuzz.h"
#include "ops/registry.h"
#include "ops/selftest/layout.h"

enum { MOST_ELEMENTS = 2048, WORKSPACE_SIZE = 8 << 20, SEEDS_FOR_AN_OP = 8 };

typedef struct {
    uint8_t op, sample, isa, layout;
} choice;

typedef struct {
    uint8_t kind, tensor, position, value;
} edit;

enum {
    /* Of the sample, before it is put in memory. */
    SET_INTEGER,
    SET_REAL,
    SET_SIZE,
    SET_EQUAL_SIZES, /* in every tensor, so that they still agree */
    SET_RANK,
    SET_TYPE,
    SET_EQUAL_TYPES,
    SET_FILL,
    COPY_TENSOR,
    /* Of the tensors that the op is given. */
    SET_ELEMENT,
    SET_STRIDE,
    SPOIL_HEADER,
    EDIT_KINDS
};

typedef struct {
    sb_sample sample;
    sb_placed_tensor placed[SB_MAX_OP_TENSORS];
    sb_arguments arguments;
    /* Some tensor is not in memory as it claims, so only the checks may run. */
    bool is_made_up;
} spoiled_call;

/* A small number, or one at or beside a power of two. */
static int64_t integer_for(uint8_t code) {
    static const int powers[] = {6, 7, 8, 10, 15, 16, 20, 24, 29, 30, 31, 32, 40, 54, 55, 61, 62, 63};
    if (code < 112)
        return code % 56 < 40 ? code % 56 / (code < 56 ? 1 : 8) : 39 - code % 56;
    code -= 112;
    uint64_t near = ((uint64_t)1 << powers[code / 8]) + (uint64_t[]){0, 1, UINT64_MAX, 0}[code % 4];
    return (int64_t)(code & 4 ? -near : near);
}

static double real_for(uint8_t code) {
    static const double odd[] = {NAN, INFINITY, 1e308, 3e38, 1e-38, 1e-45, 5e-324, 0};
    if (code < 16)
        return code & 8 ? -odd[code % 8] : odd[code];
    return code < 64 ? (code - 32) / 8.0 : (double)integer_for(code);
}

static bool is_float(sb_dtype dtype) {
    return dtype.code == SB_CODE_FLOAT || dtype.code == SB_CODE_BFLOAT;
}

static bool same_dtype(sb_dtype a, sb_dtype b) {
    return a.code == b.code && a.bits == b.bits;
}

/* A sampler's own values rely on the shape and the type that it chose. */
static sb_sample_tensor *unbound(sb_sample_tensor *tensor) {
    if (tensor->fill == SB_FILL_CUSTOM)
        tensor->fill = SB_FILL_VALUES;
    return tensor;
}

/* Edits are not wasted on tensors that no op has, nor on dimensions that this one lacks. */
static int tensor_for(const sb_sample *sample, edit change) {
    int count = SB_MAX_OP_TENSORS;
    while (count > 1 && !sample->tensors[count - 1].fill)
        count--;
    return change.tensor % (change.kind % EDIT_KINDS == COPY_TENSOR ? SB_MAX_OP_TENSORS : count);
}

static int dimension_for(const sb_sample_tensor *tensor, edit change) {
    return change.position % (tensor->rank > 0 ? tensor->rank : 1);
}

static void edit_sample(sb_sample *sample, edit change) {
    sb_sample_tensor *tensor = &sample->tensors[tensor_for(sample, change)];
    const int dim = dimension_for(tensor, change), kind = change.kind % EDIT_KINDS;
    const int64_t value = integer_for(change.value), old_size = tensor->shape[dim];
    const sb_dtype dtype = sb_dtype_of((sb_type)(change.value % (SB_OTHER_TYPE + 1))), old = tensor->dtype;
    if (kind == SET_INTEGER)
        sample->integers[change.position % SB_MAX_OP_NUMBERS] = value;
    else if (kind == SET_REAL)
        sample->reals[change.position % SB_MAX_OP_NUMBERS] = real_for(change.value);
    else if (kind == SET_SIZE)
        unbound(tensor)->shape[dim] = value;
    else if (kind == SET_RANK)
        unbound(tensor)->rank = change.value % (SB_MAX_RANK + 1);
    else if (kind == SET_TYPE)
        unbound(tensor)->dtype = dtype;
    else if (kind == SET_FILL && tensor->dtype.bits)
        tensor->fill = (sb_fill)(change.value % SB_FILL_CUSTOM);
    else if (kind == COPY_TENSOR)
        *tensor = sample->tensors[change.value % SB_MAX_OP_TENSORS];
    for (sb_sample_tensor *other = sample->tensors; other < sample->tensors + SB_MAX_OP_TENSORS; other++) {
        if (kind == SET_EQUAL_TYPES && same_dtype(other->dtype, old))
            (is_float(dtype) == is_float(old) ? other : unbound(other))->dtype = dtype;
        for (int at = 0; kind == SET_EQUAL_SIZES && at < other->rank; at++)
            if (other->shape[at] == old_size)
                unbound(other)->shape[at] = value;
    }
}

/* 0 if it is empty; over MOST_ELEMENTS if it is too large or impossible. */
static int64_t count_of(const sb_sample_tensor *tensor) {
    int64_t count = 1;
    for (int dim = 0; dim < tensor->rank; dim++) {
        int64_t size = tensor->shape[dim];
        count = sb_min(count * (size < 0 || size > MOST_ELEMENTS ? MOST_ELEMENTS + 1 : size), INT32_MAX);
    }
    return count;
}

/* In a block of exactly its span, so that ASan sees a stray read of one element. */
static void place(sb_sample_tensor *sample, uint64_t key, sb_layout layout, sb_placed_tensor *placed) {
    if (!is_float(sample->dtype) && sample->fill >= SB_FILL_VALUES && sample->fill <= SB_FILL_SPECIALS)
        sample->fill = SB_FILL_INDICES, sample->low = 0, sample->high = 4;
    if (sample->dtype.bits > 64 && sample->fill != SB_FILL_OUTPUT) /* no index is that wide */
        sample->fill = SB_FILL_BITS;
    REQUIRE(sb_place_tensor(sample, key, layout, false, placed) == SB_OK, "%s", sb_last_error());
    char *exact = malloc(placed->span_size);
    REQUIRE(exact, "out of memory");
    memcpy(exact, placed->memory + placed->guard_size, placed->span_size);
    free(placed->memory);
    placed->tensor.data = placed->memory = exact;
    placed->tensor.byte_offset -= placed->guard_size;
}

static void place_all(spoiled_call *call, sb_layout layout) {
    for (int i = 0; i < SB_MAX_OP_TENSORS; i++)
        call->is_made_up |=
            call->sample.tensors[i].fill && count_of(&call->sample.tensors[i]) > MOST_ELEMENTS;
    for (int i = 0; i < SB_MAX_OP_TENSORS; i++) {
        sb_sample_tensor *sample = &call->sample.tensors[i];
        sb_placed_tensor *placed = &call->placed[i];
        if (!sample->fill)
            continue;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): far from the others, and nothing may read it */
        void *nowhere = (void *)((uintptr_t)(i + 1) << 59);
        placed->tensor =
            (sb_tensor){nowhere, {SB_DEVICE_CPU, 0}, sample->rank, sample->dtype, sample->shape, NULL, 0};
        if (!call->is_made_up && count_of(sample))
            place(sample, (uint64_t)i, layout, placed);
        call->arguments.tensors[i] = &placed->tensor;
    }
    memcpy(call->arguments.integers, call->sample.integers, sizeof call->arguments.integers);
    memcpy(call->arguments.reals, call->sample.reals, sizeof call->arguments.reals);
}

static void set_element(const sb_placed_tensor *placed, sb_dtype dtype, edit change) {
    size_t size = dtype.bits / 8;
    int64_t integer = integer_for(change.value);
    double real = real_for(change.value);
    float single = (float)real;
    const void *value = dtype.code != SB_CODE_FLOAT ? &integer : size >= 8 ? (void *)&real : &single;
    memcpy(placed->memory + change.position % (placed->span_size / size) * size, value, size < 8 ? size : 8);
}

static void spoil_header(sb_tensor *tensor, int field, int64_t value) {
    switch (field % 7) {
    case 0:
        tensor->data = NULL;
        break;
    case 1:
        tensor->shape = NULL;
        break;
    case 2:
        tensor->ndim = (int32_t)value;
        break;
    case 3:
        tensor->device.type = (int32_t)value;
        break;
    case 4:
        tensor->dtype.bits = (uint8_t)value;
        break;
    case 5:
        tensor->dtype.lanes = (uint16_t)value;
        break;
    default:
        tensor->byte_offset = (uint64_t)value;
    }
}

static void edit_tensors(spoiled_call *call, edit change) {
    const int number = tensor_for(&call->sample, change), kind = change.kind % EDIT_KINDS;
    sb_placed_tensor *placed = &call->placed[number];
    if (kind == SET_ELEMENT && placed->memory) {
        set_element(placed, call->sample.tensors[number].dtype, change);
    } else if (kind == SET_STRIDE) {
        placed->strides[dimension_for(&call->sample.tensors[number], change)] = integer_for(change.value);
        placed->tensor.strides = placed->strides;
        call->is_made_up |= placed->memory && change.value; /* a stride of 0 stays within the block */
    } else if (kind == SPOIL_HEADER) {
        spoil_header(&placed->tensor, change.position, integer_for(change.value));
        call->is_made_up = true;
    }
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the name that the linker's --wrap gives */
sb_status __wrap_sb_gpu_load(const sb_gpu **gpu) {
    (void)gpu;
    return sb_fail(SB_NO_DEVICE, "made-up tensors must not reach a GPU");
}

/* An op's checks never read a GPU's memory. */
static void move_to_gpu(spoiled_call *call) {
    for (int i = 0; i < SB_MAX_OP_TENSORS; i++) {
        int32_t *type = &call->placed[i].tensor.device.type;
        *type = *type == SB_DEVICE_CPU || *type == SB_DEVICE_CUDA_HOST ? SB_DEVICE_CUDA : *type;
    }
}

static sb_status run(const sb_op *op, const spoiled_call *call, sb_isa isa) {
    static char workspace[WORKSPACE_SIZE];
    sb_context context = SB_CONTEXT_INIT;
    context.isa = isa, context.status_word = &(uint32_t){0};
    context.workspace = workspace, context.workspace_size = sizeof workspace;
    sb_set_error("%s", "");
    sb_status status = op->call(&context, &call->arguments);
    REQUIRE(status == SB_OK || *sb_last_error(), "%s gave status %d with no message", op->name, status);
    return status;
}

typedef enum { SAVE, RESTORE } direction;

static void copy_bytes(const spoiled_call *call, char *copy, direction way) {
    for (const sb_placed_tensor *placed = call->placed; placed < call->placed + SB_MAX_OP_TENSORS; placed++) {
        if (placed->memory && way == SAVE)
            memcpy(copy, placed->memory, placed->span_size);
        else if (placed->memory)
            memcpy(placed->memory, copy, placed->span_size);
        copy += placed->span_size;
    }
}

static void compare_with_reference(const sb_op *op, const spoiled_call *call, sb_isa isa) {
    size_t size = 0;
    for (int i = 0; i < SB_MAX_OP_TENSORS; i++)
        size += call->placed[i].span_size;
    char *before = malloc(3 * size + 1);
    REQUIRE(before, "out of memory");
    char *after[] = {before + size, before + 2 * size};
    sb_status statuses[2];
    copy_bytes(call, before, SAVE);
    for (int turn = 0; turn < 2; turn++) {
        copy_bytes(call, before, RESTORE);
        statuses[turn] = run(op, call, turn ? isa : SB_ISA_REFERENCE);
        copy_bytes(call, after[turn], SAVE);
        REQUIRE(statuses[turn] == SB_OK || !memcmp(before, after[turn], size), "%s wrote, and then said: %s",
                op->name, sb_last_error());
    }
    bool had_room = statuses[0] != SB_WORKSPACE_TOO_SMALL && statuses[1] != SB_WORKSPACE_TOO_SMALL;
    REQUIRE(!had_room || (statuses[0] == statuses[1] && !memcmp(after[0], after[1], size)),
            "%s differs from its reference in %s; the statuses are %d and %d", op->name, sb_isa_name(isa),
            statuses[1], statuses[0]);
    free(before);
}

static int count_ops(void) {
    int count = 0;
    while (sb_ops[count])
        count++;
    return count;
}

/* Most samples are too large to be quick, so this takes the first small one from a place in the sequence. */
static void draw_small_sample(int op, uint8_t place, sb_sample *sample) {
    static uint8_t skipped[UINT8_MAX + 1][UINT8_MAX + 1];
    bool is_small = false;
    for (int turn = skipped[op][place]; !is_small && turn <= UINT8_MAX; turn++) {
        skipped[op][place] = (uint8_t)turn;
        *sample = (sb_sample){0};
        sb_ops[op]->draw_sample(&(sb_random){(uint64_t)place << 8 | (uint64_t)turn, 0}, sample);
        is_small = true;
        for (int i = 0; i < SB_MAX_OP_TENSORS; i++)
            is_small &= count_of(&sample->tensors[i]) <= MOST_ELEMENTS / 4;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < sizeof(choice))
        return 0;
    const choice *chosen = (const choice *)data;
    const edit *edits = (const edit *)(chosen + 1);
    const size_t edit_count = (size - sizeof *chosen) / sizeof *edits;
    const int number = (int)(chosen->op % sb_max(count_ops(), 1));
    const sb_op *op = sb_ops[number];
    const sb_isa isa = (sb_isa)(chosen->isa % SB_ISA_COUNT);
    spoiled_call call = {0};
    draw_small_sample(number, chosen->sample, &call.sample);
    for (size_t i = 0; i < edit_count; i++)
        edit_sample(&call.sample, edits[i]);
    place_all(&call, (sb_layout)(chosen->layout % SB_LAYOUT_COUNT));
    for (size_t i = 0; i < edit_count; i++)
        edit_tensors(&call, edits[i]);
    if (call.is_made_up) {
        move_to_gpu(&call);
        run(op, &call, SB_ISA_AUTO);
    } else {
        compare_with_reference(op, &call,
                               isa > SB_ISA_REFERENCE && sb_isa_available(isa) ? isa : SB_ISA_AUTO);
    }
    for (int i = 0; i < SB_MAX_OP_TENSORS; i++)
        free(call.placed[i].memory);
    return 0;
}

bool write_seed(int number, FILE *stream) {
    const uint8_t turn = (uint8_t)(number % SEEDS_FOR_AN_OP);
    const choice chosen = {(uint8_t)(number / SEEDS_FOR_AN_OP), turn, turn, turn};
    const edit emptying = {SET_EQUAL_SIZES, 0, turn / 2, 0};
    fwrite(&chosen, sizeof chosen, 1, stream);
    fwrite(&emptying, sizeof emptying, turn % 2, stream);
    return number + 1 < count_ops() * SEEDS_FOR_AN_OP;
}
