/* Puts pen samples from any pad on one clock. */
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "paraph_features.h"

static const double STEP_MS = 10;
static const double SMOOTHING_MS = 9;
static const double MAX_PAUSE_MS = 250; /* a longer one says no more about who made it */
static const double MAX_JITTER_MS = 25;
static const double SILENCE_MS = 35, JUMP_RATIO = 3; /* signs of a lift that is not marked */
static const double AIR_SPEED_RATIO = 1.5, MAX_FLIGHT_MS = 120;
static const double TANGENT_MS = 10;
static const double TICK_MS = 0.01;
/* Smoothing runs on a finer grid, so that a fast pad's noise is averaged and not aliased. */
enum { FINE = 4, REACH = 12 };

typedef struct {
    const double *x, *y, *pressure;
    double *t;
    bool *lifted;
    size_t count;
} samples;

/* fmin and fmax are library calls on x86, for the sake of NaNs that never reach this file. */
static inline double least(double a, double b) { return a < b ? a : b; }
static inline double most(double a, double b) { return a > b ? a : b; }

static double step_before(const double *t, size_t i) {
    return least(most(t[i] - t[i - 1], 0), MAX_PAUSE_MS);
}

static double move_before(const samples *s, size_t i) {
    double across = s->x[i] - s->x[i - 1], down = s->y[i] - s->y[i - 1];
    return sqrt(across * across + down * down);
}

/* A source that marks no lift at all still falls silent during one, or jumps. */
static void find_lifts(samples *s, const uint8_t *marked, const double *stamps) {
    bool any = false;
    s->lifted[0] = true;
    for (size_t i = 1; i < s->count; i++) any |= s->lifted[i] = marked[i];
    if (any) return;

    double usual_step = 0, usual_move = 0;
    for (size_t i = 1; i < s->count; i++) {
        usual_step += least(step_before(stamps, i), SILENCE_MS) / (s->count - 1);
        usual_move += move_before(s, i) / (s->count - 1);
    }
    for (size_t i = 1; i < s->count; i++) {
        double nearby = i > 1 ? most(usual_move, move_before(s, i - 1)) : usual_move;
        if (i + 1 < s->count) nearby = most(nearby, move_before(s, i + 1));
        s->lifted[i] = step_before(stamps, i) > most(SILENCE_MS, JUMP_RATIO * usual_step) ||
                       move_before(s, i) > JUMP_RATIO * nearby;
    }
}

/* Some sources stop their clock during a lift, so a lift gets the time that its distance needs. */
static double air_ms_per_mm(const samples *s, const double *stamps) {
    double time = 0, length = 1e-9;
    for (size_t i = 1; i < s->count; i++)
        if (!s->lifted[i]) time += step_before(stamps, i), length += move_before(s, i);
    return time / length / AIR_SPEED_RATIO;
}

static size_t stroke_end(const samples *s, size_t i) {
    while (i + 1 < s->count && !s->lifted[i + 1]) i++;
    return i;
}

static void space_evenly(double *t, size_t first, size_t last) {
    for (size_t i = first + 1; i < last; i++)
        t[i] = t[first] + (t[last] - t[first]) * (i - first) / (last - first);
}

/* Most pads sample evenly and stamp unevenly, but some skip samples and stamp truly.
 * The clock to believe is the one under which the pen moves more smoothly. */
static bool is_jitter(const samples *s, size_t first, size_t last) {
    const double *t = s->t, even = (t[last] - t[first]) / (last - first);
    double excess = 0;
    for (size_t i = first + 1; i < last; i++) {
        if (fabs(t[i] - t[first] - even * (i - first)) > MAX_JITTER_MS) return false;
        double before = t[i] - t[i - 1], after = t[i + 1] - t[i];
        for (int axis = 0; axis < 2; axis++) {
            const double *p = axis ? s->y : s->x;
            double in = p[i] - p[i - 1], out = p[i + 1] - p[i];
            excess += fabs(out / after - in / before) - fabs(out - in) / even;
        }
    }
    return excess > 0;
}

/* Makes time start at zero and always advance. */
static void mend_clock(samples *s, const double *stamps) {
    double *t = s->t, pace = air_ms_per_mm(s, stamps);
    t[0] = 0;
    for (size_t i = 1; i < s->count; i++) {
        double flight = s->lifted[i] ? least(pace * move_before(s, i), MAX_FLIGHT_MS) : 0;
        t[i] = t[i - 1] + most(step_before(stamps, i), most(flight, TICK_MS));
    }
    for (size_t first = 0, last; first < s->count; first = last + 1) {
        last = stroke_end(s, first);
        /* Samples that share a stamp share the time until the next one. */
        for (size_t from = first, to = first + 1; to <= last; to++)
            if (stamps[to] > stamps[to - 1]) space_evenly(t, from, to), from = to;
        if (last > first && is_jitter(s, first, last)) space_evenly(t, first, last);
    }
}

/* The velocity over a stroke's first (way = 1) or last (way = -1) TANGENT_MS. */
static double tangent(const samples *s, const double *p, size_t end, int way) {
    size_t i = end;
    while (way > 0 ? i + 1 < s->count && !s->lifted[i + 1] : !s->lifted[i]) {
        size_t next = i + way;
        double reach = fabs(s->t[next] - s->t[end]);
        if (reach >= TANGENT_MS) {
            double back = (reach - TANGENT_MS) / fabs(s->t[next] - s->t[i]);
            return way * (p[next] + back * (p[i] - p[next]) - p[end]) / TANGENT_MS;
        }
        i = next;
    }
    return way * (p[i] - p[end]) / TANGENT_MS;
}

/* Straight lines on the pad; above it, the cubic that leaves and lands at the pen's velocity. */
static void interpolate(const samples *s, double step, size_t rows, double *fine) {
    size_t i = 0;
    double bend[2][2] = {{0}};
    for (size_t row = 0; row < rows; row++, fine += TRACE_COLUMNS) {
        double now = least(row * step, s->t[s->count - 1]);
        size_t was = i;
        while (i + 1 < s->count && (i == 0 || s->t[i] < now)) i++;
        size_t before = i ? i - 1 : 0;
        double span = most(s->t[i] - s->t[before], TICK_MS), u = (now - s->t[before]) / span;
        bool in_air = i && s->lifted[i];
        for (int axis = 0; axis < 2; axis++) {
            const double *p = axis ? s->y : s->x;
            double move = p[i] - p[before], *b = bend[axis];
            if (i != was) {
                b[0] = in_air ? span * tangent(s, p, before, -1) - move : 0;
                b[1] = in_air ? span * tangent(s, p, i, 1) - move : 0;
            }
            fine[axis] = p[before] - p[0] + u * (move + (1 - u) * ((1 - u) * b[0] - u * b[1]));
        }
        fine[TRACE_PRESSURE] = s->pressure[before] + u * (s->pressure[i] - s->pressure[before]);
        /* A ramp one step wide keeps the trace continuous in the samples' times. */
        fine[TRACE_INK] = in_air ? most(0, 1 - least(u, 1 - u) * span / step) : 1;
    }
}

static void smooth_and_thin(const double *fine, size_t fine_rows, double *trace) {
    double taps[2 * REACH + 1], total = 0;
    for (int k = -REACH; k <= REACH; k++)
        total += taps[k + REACH] = exp(-0.5 * pow(k * STEP_MS / FINE / SMOOTHING_MS, 2));
    for (ptrdiff_t row = 0, last = fine_rows - 1; row <= last; row += FINE) {
        double sum[TRACE_COLUMNS] = {0};
        for (int k = -REACH; k <= REACH; k++) {
            ptrdiff_t at = row + k < 0 ? 0 : row + k > last ? last : row + k;
            for (int c = 0; c < TRACE_COLUMNS; c++)
                sum[c] += taps[k + REACH] * fine[at * TRACE_COLUMNS + c];
        }
        for (int c = 0; c < TRACE_COLUMNS; c++) *trace++ = sum[c] / total;
    }
}

/* Finds the lifts and mends the clock. On success the caller frees s->t. */
static bool prepare(samples *s, const double *stamps, const uint8_t *lifted) {
    if (!s->count || !(s->t = malloc(s->count * (sizeof(double) + sizeof(bool))))) return false;
    s->lifted = (bool *)(s->t + s->count);
    find_lifts(s, lifted, stamps);
    mend_clock(s, stamps);
    return true;
}

double paraph_duration(const double *x, const double *y, const double *t, const uint8_t *lifted,
                       size_t count, double air_share) {
    samples s = {x, y, NULL, NULL, NULL, count};
    if (!prepare(&s, t, lifted)) return -1;
    double duration = 0;
    for (size_t i = 1; i < count; i++)
        duration += (s.t[i] - s.t[i - 1]) * (s.lifted[i] ? air_share : 1);
    free(s.t);
    return duration;
}

size_t paraph_resample(const double *x, const double *y, const double *t, const double *pressure,
                       const uint8_t *lifted, size_t count, double *trace) {
    samples s = {x, y, pressure, NULL, NULL, count};
    if (!prepare(&s, t, lifted)) return 0;

    double duration = s.t[count - 1];
    size_t rows = least(most(round(duration / STEP_MS) + 1, PARAPH_TRACE_MIN_POINTS),
                        PARAPH_TRACE_MAX_POINTS);
    size_t fine_rows = FINE * (rows - 1) + 1;
    double *fine = malloc(fine_rows * TRACE_COLUMNS * sizeof *fine);
    if (fine) {
        interpolate(&s, most(duration, TICK_MS) / (fine_rows - 1), fine_rows, fine);
        smooth_and_thin(fine, fine_rows, trace);
    } else {
        rows = 0;
    }
    free(fine);
    free(s.t);
    return rows;
}
