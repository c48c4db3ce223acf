/* Pairs of small trainings for the trace fuzzer to start from, each parting in a way of its own. */
#include "../c/tracing.h"
#include "fuzz.h"
#include "trace_input.h"

typedef enum { SAME, RACY, RESUMED, UNFILLED, COMPILED, OF_STEPS, RACY_RANK, SUM_ORDER, NOTED } scenario;

static const char *const note_kinds[] = {
    "entropy",  "unseeded-draw", "shared-draw", "seed",           "set-order",     "listing",       "arrival",
    "clock",    "finish-order",  "system",      "allocation",     "autotuning",    "leftover",      "racy-op",
    "compiled", "nan-weights",   "session",     "late-hash-seed", "outside-write", "unseen-updates"};

static void write_process(made_trace *trace, int which, int rank, uint32_t side) {
    begin_process(trace, which == OF_STEPS ? SB_LEVEL_STEP : SB_LEVEL_OP, rank);
    if (rank >= 0)
        join_group(trace, rank, PROCESSES);
    sb_write_fact(&trace->writer, "threads", which == OF_STEPS && side ? "2" : "1");
    go_to(trace, "project/train.py", 1, "head");
    if (which >= NOTED)
        add_note(trace, note_kinds[which - NOTED], "PyTorch's", SB_NOTE_HAS_VALUE | SB_NOTE_IS_RISK, side);
    made_tensor weights = {.bits = 1}, batch = {.bits = which >= NOTED || which == OF_STEPS ? side : 0};
    if (which == UNFILLED)
        batch = add_op(trace, "empty", SB_OP_ALLOCATES, batch, batch, side);
    if (which == RESUMED && side)
        weights.bits = sb_mix(sb_mix(weights.bits, batch.bits), 0);
    add_checkpoint(trace, SB_INITIAL_WEIGHTS, 1, weights);
    for (uint32_t step = 1; step <= (rank < 0 ? 2 : 1); step++) {
        bool races = which == RACY || which == RESUMED || which == COMPILED || (which == RACY_RANK && rank);
        weights = add_op(trace, "index_add", which == COMPILED ? SB_OP_COMPILED | SB_OP_OPENS : 0, weights,
                         batch, races && side);
        if (rank >= 0)
            weights = add_all_reduce(trace, step, PROCESSES, weights, side);
        add_checkpoint(trace, which == RESUMED ? SB_CARRIED : SB_GRADIENTS, step, weights);
        add_checkpoint(trace, SB_WEIGHTS, step, weights);
    }
    sb_write_record(&trace->writer, SB_RECORD_END, &(sb_end_record){SB_FINISHED, 0}, sizeof(sb_end_record));
}

static void put_record(const char *record, int runs, int file, FILE *stream) {
    addressed_header header = *(const addressed_header *)record;
    header = (addressed_header){(uint8_t)runs, (uint8_t)file, .size = header.size, .type = header.type};
    fwrite(&header, sizeof header, 1, stream);
    fwrite(record + sizeof header, header.size - sizeof header, 1, stream);
}

/* What the runs share is written once, so that a mutation changes it in both. */
static void merge(const made_trace runs[2], int file, FILE *stream) {
    const char *first = runs[0].writer.unwritten.items, *second = runs[1].writer.unwritten.items;
    for (size_t at = sizeof(sb_file_header), size; at < runs[0].writer.unwritten.count; at += size) {
        size = ((const addressed_header *)(first + at))->size;
        bool is_shared = memcmp(first + at + 4, second + at + 4, size - 4) == 0;
        put_record(first + at, is_shared ? BOTH_RUNS : FIRST_RUN, file, stream);
        if (!is_shared)
            put_record(second + at, SECOND_RUN, file, stream);
    }
}

bool write_seed(int number, FILE *stream) {
    char scratch[PATH_MAX];
    make_scratch_folder(scratch);
    bool has_ranks = number == RACY_RANK || number == SUM_ORDER;
    for (int file = 0; file < (has_ranks ? PROCESSES : 1); file++) {
        made_trace runs[2];
        for (uint32_t side = 0; side < 2; side++) {
            begin_folder(&runs[side], scratch, side ? "b" : "a");
            write_process(&runs[side], number, has_ranks ? file : -1, side);
        }
        merge(runs, file, stream);
        must(sb_close_writer(&runs[0].writer));
        must(sb_close_writer(&runs[1].writer));
    }
    remove_folder(scratch);
    return number + 1 < NOTED + (int)SB_COUNT_OF(note_kinds);
}
