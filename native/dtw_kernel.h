/* One DTW alignment, from packing the series to tracing the path.
 * Each dtw_<processor>_<type>.c compiles it under the name KERNEL. */
#include "dtw_target.h"

BEGIN_TARGET
#include "dtw_path.h"
#include "dtw_sweep.h"

enum { CACHE_BYTES = 20 * 1024 }; /* of a first-level data cache of 32 KiB */

static int strip_rows(const dtw_job *job, int rows) {
    int cached = CACHE_BYTES / (2 * SIDE * (int)sizeof(real) * (job->channels + 1));
    if (dtw_row_cells(job) <= 2 * SIDE * cached) return rows; /* the band keeps the window short */
    if (rows <= cached + cached / 2) return rows; /* a sliver of a strip costs more than it saves */
    return least(most(cached / LANES, 1) * LANES, rows);
}

/* Packs both series and returns the largest binade in them. */
INLINE double pack_both(const grid *g, const dtw_job *job, bool doubles, double *centre) {
    /* Only differences matter, so doubles shed a common offset before they lose digits. */
    for (int c = 0; c < job->channels; c++) {
        centre[c] = doubles && REAL_BYTES == 4
                        ? ((const double *)job->a)[c] / 2 + ((const double *)job->b)[c] / 2
                        : 0;
    }
    for (int k = job->channels; k < packed_rows(job->channels); k++)
        centre[k] = centre[k - job->channels];
    reals lanes = greater(pack(g->a, job->a, doubles, job->n, job->channels, centre, false),
                          pack(g->b, job->b, doubles, job->m, job->channels, centre, true));
    real largest = 0;
    EACH(k, LANES) largest = lanes[k] > largest ? lanes[k] : largest;
    return largest;
}

dtw_outcome KERNEL(const dtw_job *job) {
    grid g = {.a = packed_shape(job->n), .b = packed_shape(job->m), .n = job->n, .m = job->m};
    g.channels = job->channels;
    g.bound = job->bound, g.bounded = isfinite(job->bound);
    g.band.stride = g.a.blocks + 2 * LANES;
    g.strip_rows = strip_rows(job, g.a.blocks);
    int seam_cells = g.strip_rows < g.a.blocks ? SIDE * g.b.blocks : 0;

    size_t total = 0, rows = packed_rows(g.channels);
    size_t a = reserve(&total, rows * g.a.stride * sizeof(real));
    size_t b = reserve(&total, rows * g.b.stride * sizeof(real));
    size_t band = reserve(&total, 2 * SIDE * g.band.stride * sizeof(int32_t));
    size_t window = reserve(&total, (g.strip_rows / LANES + 3) * sizeof(edges));
    size_t seam = reserve(&total, seam_cells * sizeof(real));
    size_t centre = reserve(&total, rows * sizeof(double));
    char *memory = malloc(total + 63);
    if (!memory) return (dtw_outcome){dtw_failure(PARAPH_DTW_NO_MEMORY), 0};
    char *base = aligned(memory);
    g.a.values = (real *)(base + a);
    g.b.values = (real *)(base + b);
    g.band.first = (int32_t *)(base + band);
    g.band.last = g.band.first + SIDE * g.band.stride;
    g.window = (edges *)(base + window) + 1;
    g.seam = (real *)(base + seam);

    fill_band(&g.band, job, g.a.blocks);
    dtw_outcome outcome = {{0, 0, PARAPH_DTW_OK}, 0};
    outcome.binade = job->doubles ? pack_both(&g, job, true, (double *)(base + centre))
                                  : pack_both(&g, job, false, (double *)(base + centre));
    if (isinf(outcome.binade)) {
        outcome.result = dtw_failure(PARAPH_DTW_NOT_FINITE);
    } else if (!job->path) {
        outcome.result.distance = sweep_by_cost(&g, job->cost);
    } else if (allocate_moves(&g)) {
        outcome.result.distance = sweep_by_cost(&g, job->cost);
        if (isfinite(outcome.result.distance)) outcome.result.steps = trace(&g, job->path);
        free(g.strips);
    } else {
        outcome.result = dtw_failure(PARAPH_DTW_NO_MEMORY);
    }
    free(memory);
    return outcome;
}
END_TARGET
