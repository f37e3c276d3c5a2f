/* Vector types for a given REAL_BYTES and VECTOR_BYTES, and the few operations for which the
 * GCC and Clang vector extensions have no operator. */
#pragma once

#ifdef __SANITIZE_ADDRESS__ /* instrumenting every inlined copy takes half a minute */
#define INLINE static inline
#define EACH(k, count) for (int k = 0; k < count; k++)
#else
#define INLINE static inline __attribute__((always_inline))
#define EACH(k, count) _Pragma("GCC unroll 8") for (int k = 0; k < count; k++)
#endif
#define LANES (VECTOR_BYTES / REAL_BYTES)

#if REAL_BYTES == 4
typedef float real;
typedef int32_t real_bits;
#define X86(name) name##_ps
#define NEON(name) name##_f32
#else
typedef double real;
typedef int64_t real_bits;
#define X86(name) name##_pd
#define NEON(name) name##_f64
#endif

typedef real reals __attribute__((vector_size(VECTOR_BYTES)));
typedef real_bits masks __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));

#define EIGHT_FROM(k) k, k + 1, k + 2, k + 3, k + 4, k + 5, k + 6, k + 7
#if LANES == 16
#define LANES_FROM(k) EIGHT_FROM(k), EIGHT_FROM(k + 8)
#elif LANES == 8
#define LANES_FROM(k) EIGHT_FROM(k)
#elif LANES == 4
#define LANES_FROM(k) k, k + 1, k + 2, k + 3
#else
#define LANES_FROM(k) k, k + 1
#endif

#ifdef __clang__
#define SHUFFLE(x, y, ...) __builtin_shufflevector(x, y, __VA_ARGS__)
#else
#define SHUFFLE(x, y, ...) __builtin_shuffle(x, y, (masks){__VA_ARGS__})
#endif

/* The LANES values that start at lane k of x and run on into y. */
#define SLIDE(x, y, k) ((reals)SHUFFLE((masks)(x), (masks)(y), LANES_FROM(k)))

INLINE reals splat(real x) { return x - (reals){0}; }

INLINE reals load(const real *from) {
    reals x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE ints load_ints(const int32_t *from) {
    ints x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE void store(real *to, reals x) { memcpy(to, &x, sizeof x); }

INLINE reals absolute(reals x) { return (reals)((masks)x & ~(masks)splat(-0.0)); }

#if VECTOR_BYTES == 64
INLINE reals lesser(reals x, reals y) { return X86(_mm512_min)(x, y); }
INLINE reals greater(reals x, reals y) { return X86(_mm512_max)(x, y); }
INLINE reals root(reals x) { return X86(_mm512_sqrt)(x); }
INLINE reals add_product(reals sum, reals x, reals y) { return X86(_mm512_fmadd)(x, y, sum); }
#elif VECTOR_BYTES == 32
INLINE reals lesser(reals x, reals y) { return X86(_mm256_min)(x, y); }
INLINE reals greater(reals x, reals y) { return X86(_mm256_max)(x, y); }
INLINE reals root(reals x) { return X86(_mm256_sqrt)(x); }
INLINE reals add_product(reals sum, reals x, reals y) { return X86(_mm256_fmadd)(x, y, sum); }
#elif defined(__x86_64__)
INLINE reals lesser(reals x, reals y) { return X86(_mm_min)(x, y); }
INLINE reals greater(reals x, reals y) { return X86(_mm_max)(x, y); }
INLINE reals root(reals x) { return X86(_mm_sqrt)(x); }
INLINE reals add_product(reals sum, reals x, reals y) { return sum + x * y; }
#elif defined(__aarch64__)
INLINE reals lesser(reals x, reals y) { return NEON(vminq)(x, y); }
INLINE reals greater(reals x, reals y) { return NEON(vmaxq)(x, y); }
INLINE reals root(reals x) { return NEON(vsqrtq)(x); }
INLINE reals add_product(reals sum, reals x, reals y) { return NEON(vfmaq)(sum, x, y); }
#else
#error "Paraph's core needs x86-64 or 64-bit ARM"
#endif
