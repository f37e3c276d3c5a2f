/* Lets the code between BEGIN_TARGET and END_TARGET use the instructions that VECTOR_BYTES needs.
 * System headers come first, so that they keep the baseline. */
#pragma once

#include <math.h>
#include <stdlib.h>
#include <string.h>
#ifdef __aarch64__
#include <arm_neon.h>
#else
#include <immintrin.h>
#endif

#include "dtw_job.h"

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#if VECTOR_BYTES == 16
#define USE(features)
#define END_TARGET
#elif defined(__clang__)
#define USE(features)                                                                              \
    PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define END_TARGET PRAGMA(clang attribute pop)
#else
#define USE(features) PRAGMA(GCC push_options) PRAGMA(GCC target(features))
#define END_TARGET PRAGMA(GCC pop_options)
#endif

#if VECTOR_BYTES == 64
#define BEGIN_TARGET USE("avx2,fma,avx512f,avx512dq,avx512vl")
#else
#define BEGIN_TARGET USE("avx2,fma")
#endif
