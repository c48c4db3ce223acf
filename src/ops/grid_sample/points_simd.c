/* The pass over the points: it locates them, and gives the gradients that belong to each.
 * Loops here have fixed lengths, over a tile of points, for the compiler to vectorise. */
typedef float real;
#include "ops/grid_sample/on_cpu.h"
#include "ops/grid_sample/spread.h"
#include "ops/grid_sample/tile_runs.h"

enum { TILE = SB_POINT_TILE };
enum { COORDINATES, MASK, GRAD_OUTPUT, OUTPUT, GRAD_COORDINATES, GRAD_MASK, POINT_TENSORS };

/* A point with a corner that is no pixel. */
typedef struct {
    int64_t input_offset;
    int number;
    unsigned inside;
} edge_point;

typedef struct {
    int64_t first;
    int count, edge_count;
    float place[SB_MAX_AXES][TILE], slope[SB_MAX_AXES][TILE], fraction[SB_MAX_AXES][TILE], mask[TILE];
    int32_t low[SB_MAX_AXES][TILE], cell[TILE];
    uint32_t inside[TILE];
    int64_t input_offset[TILE]; /* of corner 0; for an edge point, of its image */
    /* Corners that are neighbours along x stay side by side, so that they move as one. */
    float corners[SB_MAX_CORNERS / 2][TILE][2], grad[TILE], value[TILE], sums[SB_MAX_AXES][TILE];
} point_tile;

SB_INLINE void advance(const sb_points *points, sb_spot *point) {
    for (int axis = 0; axis < SB_MAX_AXES; axis++) {
        if (++point->at[axis] < points->extent[axis])
            return;
        point->at[axis] = 0;
    }
    if (++point->group == points->groups)
        *point = (sb_spot){.batch = point->batch + 1};
}

SB_INLINE void place_taps(sb_type type, const sb_points *points, point_tile *tile) {
    sb_spot point = sb_spot_of(points, points->extent, (uint32_t)tile->first);
    for (int i = 0; i < tile->count; i++, advance(points, &point))
        for (int axis = 0; axis < 2; axis++)
            tile->place[axis][i] = sb_coordinate(type, points, point, axis, &tile->slope[axis][i]);
}

/* sb_coordinate and sb_pad, for a grid's values in `place`. */
static void place_grid(const sb_points *points, int axis, int count, float *place, float *slopes) {
    const float span = (float)(points->size[axis] - points->align_corners);
    const sb_vec zero = sb_vec_splat(0), half = sb_vec_splat(0.5f),
                 last = sb_vec_splat((float)(points->size[axis] - 1));
    const bool aligns = points->align_corners, clamps = points->padding == SB_GRID_BORDER;
    for (int i = 0; i < count; i += SB_VEC_WIDTH) {
        sb_vec x = sb_vec_add(sb_vec_load(place + i, SB_VEC_WIDTH), sb_vec_splat(1)),
               slope = sb_vec_splat(span / 2);
        x = aligns ? sb_vec_mul(sb_vec_mul(x, half), sb_vec_splat(span))
                   : sb_vec_mul(sb_vec_fma(x, sb_vec_splat(span), sb_vec_splat(-1)), half);
        if (clamps) {
            sb_vec within =
                sb_vec_select(sb_vec_less(zero, x), sb_vec_select(sb_vec_less(x, last), slope, zero), zero);
            slope = sb_vec_select(sb_vec_is_nan(x), slope, within);
            x = sb_vec_select(sb_vec_is_nan(x), x, sb_vec_smaller(sb_vec_larger(x, zero), last));
        }
        sb_vec_store(place + i, SB_VEC_WIDTH, x);
        sb_vec_store(slopes + i, SB_VEC_WIDTH, slope);
    }
    for (int i = 0; points->padding == SB_GRID_REFLECTION && i < count; i++)
        place[i] = sb_pad(SB_FLOAT32, points, axis, place[i], &slopes[i]);
}

SB_INLINE uint32_t all_ones_if(bool condition) {
    return -(uint32_t)condition;
}

/* One axis's share of sb_find_cell and sb_corners_inside, by masks where those branch. */
SB_INLINE void cut_axis(const sb_points *points, int axis, point_tile *tile) {
    const int32_t size = (int32_t)points->size[axis];
    const uint32_t pitch = (uint32_t)points->pitch[axis], high_side = axis == 0   ? 0xaa
                                                                      : axis == 1 ? 0xcc
                                                                                  : 0xf0;
    const uint32_t spread_nan = points->is_deformed ? SB_NAN_FLOAT32 : 0;
    for (int i = 0; i < TILE; i++) {
        float given = tile->place[axis][i];
        uint32_t fits = all_ones_if(given >= -1) & all_ones_if(given < (float)INT32_MAX);
        float x = sb_float_from_bits((sb_float_bits(given) & fits) | (sb_float_bits(-2) & ~fits));
        int32_t low = (int32_t)x;
        low -= x < (float)low;
        uint32_t is_near = fits & all_ones_if(low < size);
        /* Adding 0 gives x = -0 the fraction +0. */
        tile->fraction[axis][i] = sb_float_from_bits((sb_float_bits(x - (float)low + 0) & is_near) |
                                                     (spread_nan & all_ones_if(given != given)));
        tile->low[axis][i] = (int32_t)((uint32_t)low & is_near);
        tile->cell[i] = (int32_t)((axis == 0 ? 0 : (uint32_t)tile->cell[i]) + ((uint32_t)low + 1) * pitch);
        tile->inside[i] = (axis == 0 ? 0xff : tile->inside[i]) & is_near &
                          ((all_ones_if(low >= 0) & ~high_side) | (all_ones_if(low < size - 1) & high_side));
    }
}

/* Hands the points on to the spreading. */
static void keep_points(const sb_spreading *spreading, const sb_tile_runs *grads, const point_tile *tile) {
    const sb_points *points = spreading->points;
    sb_spread_point *restrict located = spreading->located + tile->first;
    for (int run = 0, i = 0; run < grads->count; run++) {
        int64_t offset = grads->offset[run], step = grads->step;
        for (int end = i + grads->length[run]; i < end; i++, offset += step)
            located[i] = (sb_spread_point){
                offset, {tile->fraction[0][i], tile->fraction[1][i], tile->fraction[2][i]}, tile->mask[i]};
    }
    sb_pair *restrict pairs = spreading->by_cell.pairs + tile->first;
    const uint32_t dropped = (uint32_t)spreading->by_cell.key_count, first = (uint32_t)tile->first;
    for (int64_t image = tile->first / points->points, i = 0; i < tile->count; image++) {
        uint32_t first_key = (uint32_t)(image * points->cells);
        for (int64_t end = sb_min((image + 1) * points->points - tile->first, tile->count); i < end; i++) {
            uint32_t key = first_key + (uint32_t)tile->cell[i];
            pairs[i] = (sb_pair){tile->inside[i] ? key : dropped, first + (uint32_t)i};
        }
    }
}

SB_INLINE void find_corners(int axes, const sb_points *points, point_tile *tile, edge_point *edges) {
    const sb_strided input = points->input;
    int edge_count = 0;
    for (int64_t image = tile->first / points->points, i = 0; i < tile->count; image++) {
        int64_t origin = image / points->groups * input.batch + image % points->groups * input.group;
        for (int64_t end = sb_min((image + 1) * points->points - tile->first, tile->count); i < end; i++) {
            int64_t offset = origin;
            SB_UNROLL
            for (int axis = 0; axis < axes; axis++)
                offset += tile->low[axis][i] * input.axis[axis];
            tile->input_offset[i] = tile->inside[i] == 0xff ? offset : origin;
            if (tile->inside[i] != 0xff)
                edges[edge_count++] = (edge_point){offset, (int)i, tile->inside[i]};
        }
    }
    tile->edge_count = edge_count;
}

/* Every point is read as if it were inside, and the edge points again. If any is inside, so is an image's
 * first cell of pixels. */
SB_INLINE void read_corners(sb_type type, int axes, const sb_points *points, int64_t channel,
                            const edge_point *edges, point_tile *tile) {
    const sb_strided input = points->input;
    const int64_t plane = channel * input.channel;
    const int64_t ahead = channel + 1 < points->channels ? input.channel : 0;
    const int count = tile->edge_count < tile->count ? tile->count : 0;
    if (type == SB_FLOAT32 && input.axis[0] == 1)
        for (int i = 0; i < count; i++) {
            const float *low = (const float *)input.data + plane + tile->input_offset[i];
            SB_UNROLL
            for (int corner = 0; corner < 1 << axes; corner += 2) {
                const float *pair = low + sb_corner_step(input.axis, corner);
                __builtin_prefetch(pair + ahead);
                memcpy(tile->corners[corner / 2][i], pair, 2 * sizeof *pair);
            }
        }
    else
        for (int i = 0; i < count; i++) {
            int64_t low = plane + tile->input_offset[i];
            SB_UNROLL
            for (int corner = 0; corner < 1 << axes; corner++)
                tile->corners[corner / 2][i][corner % 2] =
                    (float)sb_real_load(type, input.data, low + sb_corner_step(input.axis, corner));
        }
    for (const edge_point *edge = edges; edge < edges + tile->edge_count; edge++) {
        const edge_point own = *edge;
        SB_UNROLL
        for (int corner = 0; corner < 1 << axes; corner++)
            tile->corners[corner / 2][own.number][corner % 2] =
                own.inside >> corner & 1
                    ? (float)sb_real_load(type, input.data,
                                          plane + own.input_offset + sb_corner_step(input.axis, corner))
                    : 0;
        if (!own.inside)
            tile->grad[own.number] = 0;
    }
}

SB_INLINE void add_channel(int axes, point_tile *tile) {
    for (int i = 0; i < TILE; i++) {
        float corners[SB_MAX_CORNERS], fraction[SB_MAX_AXES], sums[SB_MAX_AXES];
        SB_UNROLL
        for (int corner = 0; corner < 1 << axes; corner++)
            corners[corner] = tile->corners[corner / 2][i][corner % 2];
        SB_UNROLL
        for (int axis = 0; axis < SB_MAX_AXES; axis++) {
            fraction[axis] = tile->fraction[axis][i];
            sums[axis] = tile->sums[axis][i];
        }
        tile->value[i] = tile->mask[i] * sb_add_channel(axes, corners, fraction, tile->grad[i], sums);
        SB_UNROLL
        for (int axis = 0; axis < SB_MAX_AXES; axis++)
            tile->sums[axis][i] = sums[axis];
    }
}

SB_INLINE void locate_tile(sb_type type, int axes, const sb_points *points, const sb_tile_runs *runs,
                           point_tile *tile) {
    sb_read_runs(type, &runs[MASK], 0, tile->mask);
    if (points->is_deformed)
        place_taps(type, points, tile);
    for (int axis = 0; !points->is_deformed && axis < axes; axis++) {
        sb_read_runs(type, &runs[COORDINATES], axis, tile->place[axis]);
        place_grid(points, axis, tile->count, tile->place[axis], tile->slope[axis]);
    }
    SB_UNROLL
    for (int axis = 0; axis < axes; axis++)
        cut_axis(points, axis, tile);
}

SB_INLINE void sum_channels(sb_type type, int axes, const sb_points *points, const sb_tile_runs *runs,
                            point_tile *tile) {
    edge_point edges[TILE];
    find_corners(axes, points, tile, edges);
    memset(tile->sums, 0, sizeof tile->sums);
    for (int64_t channel = 0; channel < points->channels; channel++) {
        sb_read_runs(type, &runs[GRAD_OUTPUT], channel, tile->grad);
        read_corners(type, axes, points, channel, edges, tile);
        add_channel(axes, tile);
        sb_write_runs(type, &runs[OUTPUT], channel, tile->value);
    }
    for (int axis = 0; axis < axes; axis++) {
        for (int i = 0; i < TILE; i++)
            tile->value[i] = tile->slope[axis][i] * tile->mask[i] * tile->sums[axis][i];
        sb_write_runs(type, &runs[GRAD_COORDINATES], axis, tile->value);
    }
    sb_write_runs(type, &runs[GRAD_MASK], 0, tile->sums[2]);
}

SB_INLINE void visit_tile(sb_type type, int axes, const sb_spreading *spreading, const sb_tile_runs *runs,
                          point_tile *tile) {
    locate_tile(type, axes, spreading->points, runs, tile);
    if (spreading->located)
        keep_points(spreading, &runs[GRAD_OUTPUT], tile);
    if (sb_points_read_input(spreading->points))
        sum_channels(type, axes, spreading->points, runs, tile);
}

static void visit_tiles(const void *work, int64_t number, int64_t end) {
    const sb_spreading *spreading = work;
    const sb_points *points = spreading->points;
    const sb_strided *tensors[POINT_TENSORS] = {&points->coordinates,      &points->mask,
                                                &points->grad_output,      &points->output,
                                                &points->grad_coordinates, &points->grad_mask};
    sb_tile_runs runs[POINT_TENSORS];
    for (int i = 0; i < POINT_TENSORS; i++)
        sb_start_runs(points, tensors[i], &runs[i]);
    point_tile tile = {0};
    for (int i = 0; i < TILE; i++)
        tile.mask[i] = 1;
    for (; number < end; number++) {
        tile.first = number * TILE;
        tile.count = (int)sb_min(TILE, sb_image_count(points) * points->points - tile.first);
        for (int i = 0; i < POINT_TENSORS; i++)
            sb_find_runs(tile.first, tile.count, &runs[i]);
        SB_WITH_SHAPE(points, visit_tile, spreading, runs, &tile);
    }
}

static sb_status run_slice(sb_call *call, const void *untyped) {
    const sb_points *points = untyped;
    if (points->mode != SB_GRID_LINEAR)
        return sb_taps_on_cpu(call, points, SB_PER_ISA(sb_weighted_sum_simd));
    sb_spreading spreading = SB_PER_ISA(sb_spreading_take)(call, points);
    SB_TRY(sb_workspace_ready(call));
    sb_parallel_for(call->threads, sb_ceil_div(sb_image_count(points) * points->points, TILE),
                    TILE * (points->channels + 4) << points->axes, visit_tiles, &spreading);
    SB_PER_ISA(sb_spread)(call, &spreading);
    return SB_OK;
}

sb_status SB_PER_ISA(sb_points_simd)(sb_call *call, const void *untyped) {
    const sb_points *points = untyped;
    return points->type == SB_FLOAT64 ? SB_UNSUPPORTED : sb_points_in_slices(call, points, true, run_slice);
}
