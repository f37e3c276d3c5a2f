/* Lays a series out for the kernel: one row for each channel of each of a block's SIDE points,
 * with consecutive blocks side by side, so that one load serves LANES blocks. */
#pragma once

#include "dtw_vector.h"

/* A block is SIDE x SIDE cells: the most whose running costs fit in AVX2's sixteen registers. */
enum { SIDE = 3, TILE = LANES < 4 ? LANES : 4 };

typedef struct {
    real *values; /* [point in block][channel][block] */
    ptrdiff_t stride;
    int blocks;
} packed;

/* Parts of one allocation, each on a cache line. It needs 63 bytes more than their total. */
INLINE size_t reserve(size_t *total, size_t bytes) {
    size_t offset = *total;
    *total += (bytes + 63) / 64 * 64;
    return offset;
}

/* By hand, since glibc's aligned_alloc is slower. */
INLINE char *aligned(char *memory) { return memory + (-(uintptr_t)memory & 63); }

/* Whole tiles are written, so a few rows may be spare. */
INLINE int packed_rows(int channels) { return (SIDE * channels + TILE - 1) / TILE * TILE; }

INLINE packed packed_shape(int points) {
    int blocks = (points + SIDE - 1) / SIDE, line = 64 / REAL_BYTES;
    /* An odd number of cache lines spreads the rows over the cache's sets. */
    return (packed){NULL, ((blocks + LANES + line - 1) / line | 1) * line, blocks};
}

/* The power of two at or below each magnitude; infinity for a value that is not finite. */
INLINE reals binade(reals x) { return (reals)((masks)x & (masks)splat(INFINITY)); }

typedef real tile_row __attribute__((vector_size(TILE * REAL_BYTES)));

INLINE tile_row read_tile_row(const void *series, bool doubles, ptrdiff_t at,
                              const double *centre) {
    if (!doubles) {
        float x __attribute__((vector_size(TILE * 4)));
        memcpy(&x, (const float *)series + at, sizeof x);
        return __builtin_convertvector(x, tile_row);
    }
    double x __attribute__((vector_size(TILE * 8))), offset __attribute__((vector_size(TILE * 8)));
    memcpy(&x, (const double *)series + at, sizeof x);
    memcpy(&offset, centre, sizeof offset);
    return __builtin_convertvector(x - offset, tile_row);
}

/* Reads TILE values at each of LANES places `step` apart, and transposes them. */
INLINE void read_tile(reals out[TILE], const void *series, bool doubles, ptrdiff_t at,
                      ptrdiff_t step, const double *centre) {
    reals in[TILE];
    EACH(k, TILE) {
#define ROW(lane) read_tile_row(series, doubles, at + (k + lane) * step, centre)
#if LANES == 16
        reals low = _mm512_castps256_ps512(_mm256_set_m128(ROW(4), ROW(0)));
        in[k] = _mm512_insertf32x8(low, _mm256_set_m128(ROW(12), ROW(8)), 1);
#elif LANES == 8
        in[k] = _mm256_set_m128(ROW(4), ROW(0));
#else
        in[k] = ROW(0);
#endif
    }
#if LANES == 2
    out[0] = SHUFFLE(in[0], in[1], 0, 2);
    out[1] = SHUFFLE(in[0], in[1], 1, 3);
#else
#if LANES == 16 /* every four lanes alike */
#define PICK(x, y, p, q, r, s) _mm512_shuffle_ps(x, y, _MM_SHUFFLE(s, r, q, p))
#elif LANES == 8
#define PICK(x, y, p, q, r, s) SHUFFLE(x, y, p, q, r + 8, s + 8, p + 4, q + 4, r + 12, s + 12)
#else
#define PICK(x, y, p, q, r, s) SHUFFLE(x, y, p, q, r + 4, s + 4)
#endif
    reals front[] = {PICK(in[0], in[1], 0, 1, 0, 1), PICK(in[2], in[3], 0, 1, 0, 1)};
    reals back[] = {PICK(in[0], in[1], 2, 3, 2, 3), PICK(in[2], in[3], 2, 3, 2, 3)};
    out[0] = PICK(front[0], front[1], 0, 2, 0, 2);
    out[1] = PICK(front[0], front[1], 1, 3, 1, 3);
    out[2] = PICK(back[0], back[1], 0, 2, 0, 2);
    out[3] = PICK(back[0], back[1], 1, 3, 1, 3);
#endif
}

/* `centre` holds what to subtract from doubles, for each packed row. Past the series' end, and
 * for LANES blocks beyond the last one packed, the rows hold zeros. Returns the largest
 * binade that each lane saw. */
INLINE reals pack(packed to, const void *series, bool doubles, int points, int channels,
                  const double *centre, bool reversed) {
    reals largest = {0};
    ptrdiff_t width = SIDE * channels, count = (ptrdiff_t)points * channels;
    ptrdiff_t rows = packed_rows(channels);
    /* The blocks that tiles can read without passing the end of the series. */
    int tiled = count < rows + (LANES - 1) * width ? 0 : (count - rows) / width + 1;
    for (int next = 0; next < tiled; next += LANES) {
        int block = next + LANES <= tiled ? next : tiled - LANES;
        ptrdiff_t at = (reversed ? block + LANES - 1 : block) * width;
        real *column = to.values + (reversed ? to.blocks - LANES - block : block);
        for (ptrdiff_t row = 0; row < rows; row += TILE) {
            reals tile[TILE];
            read_tile(tile, series, doubles, at + row, reversed ? -width : width, centre + row);
            EACH(k, TILE) {
                store(column, tile[k]), column += to.stride;
                largest = greater(largest, binade(tile[k]));
            }
        }
    }
    for (int block = tiled; block < to.blocks; block++) {
        real *column = to.values + (reversed ? to.blocks - 1 - block : block);
        for (ptrdiff_t row = 0, at = block * width; row < width; row++, at++) {
            real x = at >= count ? 0
                     : doubles   ? ((const double *)series)[at] - centre[row]
                                 : ((const float *)series)[at];
            column[row * to.stride] = x;
            largest = greater(largest, binade(splat(x)));
        }
    }
    for (ptrdiff_t row = 0; row < width; row++)
        store(to.values + row * to.stride + to.blocks, splat(0));
    return largest;
}
