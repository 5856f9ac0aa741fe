#include "runtime/runtime.h"

fm_cpu_level fm_level = FM_BASELINE;

#if defined(__x86_64__)
#    include <xmmintrin.h>

enum { FLUSH_DENORMALS = 0x8040 }; /* MXCSR's flush-to-zero and denormals-are-zero bits */

static fm_cpu_level best_level(void) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return FM_BASELINE;
    bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    return avx512 ? FM_AVX512 : FM_AVX2;
}

static uint64_t float_mode(void) { return _mm_getcsr(); }
void fm_set_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
void fm_spin(void) { _mm_pause(); }

#elif defined(__aarch64__)

enum { FLUSH_DENORMALS = 1 << 24 }; /* FPCR's flush-to-zero bit */

static fm_cpu_level best_level(void) { return FM_BASELINE; }

static uint64_t float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
void fm_set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
void fm_spin(void) { __asm__ volatile("isb"); }

#else
#    error "fastml runs on x86-64 and AArch64"
#endif

void fm_choose_cpu_level(fm_cpu_level cap) { fm_level = (fm_cpu_level)fm_min(best_level(), cap); }

uint64_t fm_flush_denormals(void) {
    uint64_t mode = float_mode();
    fm_set_float_mode(mode | FLUSH_DENORMALS);
    return mode;
}
