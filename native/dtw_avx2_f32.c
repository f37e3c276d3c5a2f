/* The float32 kernels for x86-64 processors with AVX2 and FMA. */
#include "dtw_job.h"

#ifdef __x86_64__
#define KERNEL dtw_avx2_f32
#define LANES_KERNEL dtw_avx2_lanes
#define REAL_BYTES 4
#define VECTOR_BYTES 32
#include "dtw_kernel.h"
#include "dtw_lanes.h"
#endif
