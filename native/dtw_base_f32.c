/* The float32 kernels for any processor: NEON on 64-bit ARM, SSE2 on x86-64. */
#define KERNEL dtw_base_f32
#define LANES_KERNEL dtw_base_lanes
#define REAL_BYTES 4
#define VECTOR_BYTES 16
#include "dtw_kernel.h"
#include "dtw_lanes.h"
