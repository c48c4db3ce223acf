/* A vector's lanes go in step along neighbouring lines or, where lines are few, along pieces of one line. */
#include "core/call.h"
#include "core/isa.h"
#include "core/parallel.h"
#include "core/status.h"
#include "numerics/real.h"
#include "numerics/vector.h"
#include "ops/cumsum/problem.h"

enum { LANES = SB_VEC_WIDTH, RUN = SB_CUMSUM_RUN, PIECE = 8 * RUN, SHORTEST_CUT_LINE = 4 * PIECE };

#define EACH_LANE for (int lane = 0; lane < LANES; lane++)

typedef struct {
    sb_offsets first, between_lanes;
    int lanes;
    int64_t length;
} bundle;

typedef float run_terms[RUN][LANES];

SB_INLINE void read_run(sb_type type, const void *data, int64_t first, int64_t between_lanes, int64_t step,
                        int lanes, int count, run_terms terms) {
    if (between_lanes == 1 || LANES == 1) {
        for (int i = 0; i < count; i++)
            sb_vec_store(terms[i], LANES, sb_vec_read(type, data, first + i * step, lanes));
    } else if (step == 1) {
        for (int i = 0; i < count; i += LANES) {
            sb_vec square[LANES];
            SB_UNROLL
            EACH_LANE square[lane] = sb_vec_read(
                type, data, first + sb_min(lane, lanes - 1) * between_lanes + i, sb_vec_lanes(count - i));
            sb_vec_transpose(square);
            SB_UNROLL
            EACH_LANE sb_vec_store(terms[i + lane], LANES, square[lane]);
        }
    } else {
        for (int i = 0; i < count; i++)
            for (int lane = 0; lane < lanes; lane++)
                terms[i][lane] = (float)sb_real_load(type, data, first + i * step + lane * between_lanes);
    }
}

SB_INLINE void write_run(sb_type type, void *data, int64_t first, int64_t between_lanes, int64_t step,
                         int lanes, int count, run_terms sums) {
    if (between_lanes == 1 || LANES == 1) {
        for (int i = 0; i < count; i++)
            sb_vec_write(type, data, first + i * step, lanes, sb_vec_load(sums[i], LANES));
    } else if (step == 1) {
        for (int i = 0; i < count; i += LANES) {
            sb_vec square[LANES];
            SB_UNROLL
            EACH_LANE square[lane] = sb_vec_load(sums[i + lane], LANES);
            sb_vec_transpose(square);
            for (int lane = 0; lane < lanes; lane++)
                sb_vec_write(type, data, first + lane * between_lanes + i, sb_vec_lanes(count - i),
                             square[lane]);
        }
    } else {
        for (int i = 0; i < count; i++)
            for (int lane = 0; lane < lanes; lane++)
                sb_real_store(type, data, first + i * step + lane * between_lanes, sums[i][lane]);
    }
}

/* Lanes that are short jump about too much for the processor to foresee. This asks for a run's share of the
 * next bundle. */
SB_INLINE void fetch_ahead(const char *data, int size, int64_t first, int64_t between_lanes, int64_t step,
                           int64_t run) {
    const char *next = data + (first + LANES * between_lanes) * size;
    if (between_lanes == 1)
        for (int64_t i = run * RUN; i < (run + 1) * RUN; i++)
            __builtin_prefetch(next + i * step * size + SB_CACHE_LINE);
    else if (step == 1)
        for (int byte = 0; byte < LANES * RUN * size; byte += SB_CACHE_LINE)
            __builtin_prefetch(next + run * LANES * RUN * size + byte);
}

/* With `writes`, the outputs go on from the carries in `edges`. Without, `edges` gets whole pieces' totals.
 */
static void sum_bundle(const sb_cumsum_problem *problem, bundle lanes, bool writes, double *edges) {
    /* An sb_cumsum_nodes for each lane. */
    double node_total[SB_CUMSUM_LEVELS][LANES], carry[SB_CUMSUM_LEVELS + 1][LANES];
    int depth = 0;
    run_terms terms = {{0}};
    EACH_LANE carry[0][lane] = edges && writes && lane < lanes.lanes ? edges[lane] : 0;
    for (int64_t run = 0; run * RUN < lanes.length; run++) {
        int count = (int)sb_min(lanes.length - run * RUN, RUN);
        if (LANES > 1 && lanes.length < SHORTEST_CUT_LINE) {
            int size = sb_type_size(problem->type);
            fetch_ahead(problem->input, size, lanes.first.source, lanes.between_lanes.source,
                        problem->step.source, run);
            if (writes)
                fetch_ahead(problem->output, size, lanes.first.target, lanes.between_lanes.target,
                            problem->step.target, run);
        }
        SB_WITH_TUNED_TYPE(problem->type, read_run, problem->input,
                           lanes.first.source + run * RUN * problem->step.source, lanes.between_lanes.source,
                           problem->step.source, lanes.lanes, count, terms);
        double total[LANES] = {0}, sum[LANES];
        EACH_LANE sum[lane] = carry[depth][lane];
        for (int i = 0; i < count; i++) {
            /* Kept a loop, so that the compiler makes vectors of it. */
            _Pragma("GCC unroll 1") EACH_LANE {
                total[lane] += terms[i][lane];
                sum[lane] += terms[i][lane];
                terms[i][lane] = (float)sum[lane];
            }
        }
        if (writes)
            SB_WITH_TUNED_TYPE(problem->type, write_run, problem->output,
                               lanes.first.target + run * RUN * problem->step.target,
                               lanes.between_lanes.target, problem->step.target, lanes.lanes, count, terms);
        for (int64_t number = run; number & 1; number >>= 1) {
            depth--;
            EACH_LANE total[lane] += node_total[depth][lane];
        }
        EACH_LANE {
            node_total[depth][lane] = total[lane];
            carry[depth + 1][lane] = carry[depth][lane] + total[lane];
        }
        depth++;
    }
    if (edges && !writes)
        memcpy(edges, node_total[0], (size_t)lanes.lanes * sizeof *edges);
}

static int64_t neighbour_count(const sb_cumsum_problem *problem) {
    return problem->lines.size[problem->lines.rank - 1];
}

/* Lines of one run, too short to pay for a transposition. */
SB_INLINE void sum_short_lines(sb_type type, sb_cumsum_problem problem, bundle lines) {
    for (int lane = 0; lane < lines.lanes; lane++) {
        int64_t source = lines.first.source + lane * lines.between_lanes.source;
        int64_t target = lines.first.target + lane * lines.between_lanes.target;
        double sum = 0;
        for (int64_t i = 0; i < lines.length; i++) {
            sum += sb_real_load(type, problem.input, source + i * problem.step.source);
            if (type == SB_FLOAT32)
                ((float *)problem.output)[target + i * problem.step.target] = (float)sum;
            else
                sb_real_store(type, problem.output, target + i * problem.step.target, sum);
        }
        /* A NaN stays to the line's end, so one look tells whether there are any to make canonical. */
        for (int64_t i = 0; type == SB_FLOAT32 && isnan(sum) && i < lines.length; i++) {
            float *output = (float *)problem.output + target + i * problem.step.target;
            *output = sb_canonical_float(*output);
        }
    }
}

static void sum_whole_lines(const void *untyped, int64_t begin, int64_t end) {
    const sb_cumsum_problem *problem = untyped;
    int64_t neighbours = neighbour_count(problem), bundles = sb_ceil_div(neighbours, LANES);
    sb_offsets between = problem->lines.stride[problem->lines.rank - 1];
    bool is_short = problem->length <= RUN && between.target != 1;
    for (int64_t item = begin, taken; item < end; item += taken) {
        int64_t first = item % bundles * LANES;
        taken = is_short ? sb_min(sb_min(end - item, bundles - item % bundles), PIECE) : 1;
        bundle lines = {sb_walk_offsets(&problem->lines, item / bundles * neighbours + first), between,
                        (int)sb_min(neighbours - first, taken * LANES), problem->length};
        if (is_short)
            SB_WITH_TUNED_TYPE(problem->type, sum_short_lines, *problem, lines);
        else
            sum_bundle(problem, lines, true, NULL);
    }
}

typedef struct {
    const sb_cumsum_problem *problem;
    int64_t pieces, bundles; /* of a line, without its tail */
    double *edges;           /* for each line, one for each piece and one for the tail */
    bool writes;
} cut_lines;

static void sum_pieces(const void *untyped, int64_t begin, int64_t end) {
    const cut_lines *cut = untyped;
    const sb_cumsum_problem *problem = cut->problem;
    sb_offsets between = {PIECE * problem->step.source, PIECE * problem->step.target};
    for (int64_t item = begin; item < end; item++) {
        int64_t line = item % problem->line_count, piece = item / problem->line_count * LANES;
        bool is_tail = piece >= cut->pieces;
        piece = is_tail ? cut->pieces : piece;
        sb_offsets at = sb_walk_offsets(&problem->lines, line);
        bundle pieces = {{at.source + piece * between.source, at.target + piece * between.target},
                         between,
                         is_tail ? 1 : sb_vec_lanes(cut->pieces - piece),
                         is_tail ? problem->length % PIECE : PIECE};
        sum_bundle(problem, pieces, cut->writes, cut->edges + line * (cut->pieces + 1) + piece);
    }
}

static sb_status sum_cut_lines(sb_call *call, const sb_cumsum_problem *problem) {
    cut_lines cut = {.problem = problem, .pieces = problem->length / PIECE};
    cut.bundles = sb_ceil_div(cut.pieces, LANES);
    cut.edges = sb_workspace_take(call, problem->line_count * (cut.pieces + 1), sizeof(double));
    SB_TRY(sb_workspace_ready(call));
    const int64_t cost = (int64_t)LANES * PIECE;
    sb_parallel_for(call->threads, problem->line_count * cut.bundles, cost, sum_pieces, &cut);
    for (int64_t line = 0; line < problem->line_count; line++) {
        double *edges = cut.edges + line * (cut.pieces + 1);
        sb_cumsum_nodes nodes = {0};
        for (int64_t piece = 0; piece < cut.pieces; piece++) {
            double total = edges[piece];
            edges[piece] = sb_cumsum_carry(&nodes);
            sb_cumsum_append(&nodes, total);
        }
        edges[cut.pieces] = sb_cumsum_carry(&nodes);
    }
    cut.writes = true;
    sb_parallel_for(call->threads, problem->line_count * (cut.bundles + 1), cost, sum_pieces, &cut);
    return SB_OK;
}

sb_status SB_PER_ISA(sb_cumsum_simd)(sb_call *call, const void *untyped) {
    const sb_cumsum_problem *problem = untyped;
    if (problem->type == SB_FLOAT64 || problem->line_count == 0)
        return problem->type == SB_FLOAT64 ? SB_UNSUPPORTED : SB_OK;
    int64_t neighbours = neighbour_count(problem);
    int64_t bundles = problem->line_count / neighbours * sb_ceil_div(neighbours, LANES);
    /* Cutting reads the input twice, so it pays only where half of the lanes or threads would idle. */
    bool idles = 2 * bundles <= call->threads || (2 * neighbours < LANES && problem->step.target == 1);
    if (idles && problem->length >= SHORTEST_CUT_LINE)
        return sum_cut_lines(call, problem);
    sb_parallel_for(call->threads, bundles, LANES * problem->length, sum_whole_lines, problem);
    return SB_OK;
}
