/* The one-against-many kernel for x86-64 processors with AVX-512. */
#include "dtw_job.h"

#ifdef __x86_64__
#define LANES_KERNEL dtw_avx512_lanes
#define REAL_BYTES 4
#define VECTOR_BYTES 64
#include "dtw_lanes.h"
#endif
