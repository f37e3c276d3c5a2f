/* The arithmetic. The matrix is cut into blocks of SIDE x SIDE cells. Blocks on one anti-diagonal
 * do not depend on each other, so each vector lane takes one: six loads a channel then feed nine
 * vectors of cells, and only a block's edges ever reach memory.
 *
 * `row` and `column` count blocks; i and j count cells. */
#pragma once

#include "dtw_band.h"
#include "dtw_pack.h"

enum { FROM_DIAGONAL, FROM_ABOVE, FROM_LEFT };

/* What a vector of blocks passes on. right[0] is the cell above the right edge, which the next
 * block needs as its corner. */
typedef struct {
    reals right[SIDE + 1], bottom[SIDE];
} edges;

typedef struct {
    packed a, b; /* b runs backwards, as columns do along an anti-diagonal */
    band_rows band;
    int n, m, channels, strip_rows;
    bool bounded;
    real bound;
    edges *window; /* with one more on each side, for what slides in */
    real *seam;    /* the last row of cells of the strip above */
    /* For the path only. A block's moves take two bits a cell, and are at
     * moves[diagonals[strips[its strip] + row + column] + row]. */
    int32_t *moves, *diagonals, *strips;
} grid;

INLINE ptrdiff_t strip_end(const grid *g, ptrdiff_t start) {
    return least(start + g->strip_rows, g->a.blocks);
}

/* What each copy of the sweep is compiled for. */
typedef struct {
    paraph_cost cost;
    bool one_channel, with_path;
} variant;

#define EACH_CELL EACH(i, SIDE) EACH(j, SIDE)

INLINE void close_edges(edges *e) {
    EACH(k, SIDE + 1) e->right[k] = splat(INFINITY);
    EACH(k, SIDE) e->bottom[k] = splat(INFINITY);
}

INLINE reals penalty(ints outside) {
    return (reals)(__builtin_convertvector(outside, masks) & (masks)splat(INFINITY));
}

/* Starts the costs of the blocks from (row, column) on: infinite outside the band, else zero. */
INLINE void start_costs(reals costs[SIDE][SIDE], const grid *g, ptrdiff_t row, ptrdiff_t column) {
    const band_rows *band = &g->band;
    const ints lane = {LANES_FROM(0)};
    if (band->kind == PARAPH_BAND_NONE || wholly_inside(band, row, column)) {
        EACH_CELL costs[i][j] = splat(0);
    } else if (band->kind == PARAPH_BAND_SAKOE_CHIBA) {
        /* Cells on one diagonal share their penalty, which saves almost half the work. */
        ints offset = (int)(SIDE * (column - row) + band->before) - 2 * SIDE * lane;
        EACH_CELL costs[i][j] = penalty(beyond(offset, j - i, band->span - (ints){0}));
    } else {
        ints left = (int)(SIDE * column) - SIDE * lane;
        EACH_CELL {
            ints first = load_ints(band->first + i * band->stride + row);
            ints last = load_ints(band->last + i * band->stride + row);
            costs[i][j] = penalty(beyond(left - first, j, last - first));
        }
    }
}

INLINE reals add_gap(reals sum, reals gap, paraph_cost cost) {
    return cost == PARAPH_COST_L1 ? sum + absolute(gap) : add_product(sum, gap, gap);
}

INLINE void add_costs(reals costs[SIDE][SIDE], const grid *g, variant kind, ptrdiff_t row,
                      ptrdiff_t column) {
    ptrdiff_t channels = kind.one_channel ? 1 : g->channels;
    const real *a = g->a.values + row, *b = g->b.values + (g->b.blocks - 1 - column);
    ptrdiff_t a_point = channels * g->a.stride, b_point = channels * g->b.stride;
    const real *end = a + a_point;
    do {
        reals across[SIDE];
        EACH(j, SIDE) across[j] = load(b + j * b_point);
        EACH(i, SIDE) {
            reals down = load(a + i * a_point);
            EACH(j, SIDE) costs[i][j] = add_gap(costs[i][j], down - across[j], kind.cost);
        }
        a += g->a.stride, b += g->b.stride;
    } while (!kind.one_channel && a != end);
    if (kind.cost == PARAPH_COST_EUCLIDEAN) EACH_CELL costs[i][j] = root(costs[i][j]);
}

/* Turns local costs into running totals, replaces the edges, and returns the moves taken.
 * `next` is the vector on the side that the window has moved away from. */
INLINE ints accumulate(reals cells[SIDE][SIDE], edges *e, const edges *next, bool moved_down) {
    reals left[SIDE + 1], above[SIDE];
    EACH(k, SIDE + 1) left[k] = moved_down ? SLIDE(e->right[k], next->right[k], 1) : e->right[k];
    EACH(k, SIDE)
        above[k] = moved_down ? e->bottom[k] : SLIDE(next->bottom[k], e->bottom[k], LANES - 1);
    e->right[0] = above[SIDE - 1];
    masks moves = {0};
    EACH(i, SIDE) {
        reals diagonal = left[i], previous = left[i + 1];
        EACH(j, SIDE) {
            reals upper = lesser(diagonal, above[j]), best = lesser(upper, previous);
            /* A true comparison is -1, so this appends FROM_DIAGONAL, _ABOVE or _LEFT. */
            moves = (moves << 2) - (masks)(best < diagonal) - (masks)(best < upper);
            diagonal = above[j];
            previous = above[j] = cells[i][j] += best;
        }
        e->right[i + 1] = previous;
    }
    EACH(k, SIDE) e->bottom[k] = above[k];
    return __builtin_convertvector(moves, ints);
}
