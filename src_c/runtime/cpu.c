#include "runtime/runtime.h"

fm_cpu_level fm_level = FM_BASELINE;

#if defined(__x86_64__)
#    include <cpuid.h>
#    include <xmmintrin.h>

enum { FLUSH_DENORMALS = 0x8040 }; /* MXCSR's flush-to-zero and denormals-are-zero bits */

/* XCR0's bits for the registers that the system must save when it switches threads. */
enum { AVX_REGISTERS = 0x06, AVX512_REGISTERS = 0xe0 };

static unsigned saved_registers(void) {
    unsigned saved;
    __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
#    ifdef __APPLE__
    /* macOS sets AVX-512's bits only once a thread has used it, and before 12.2 a signal corrupted its masks. */
    bool sound = __ENVIRONMENT_MAC_OS_X_VERSION_MIN_REQUIRED__ >= 120200;
    saved = sound ? saved | AVX512_REGISTERS : saved & AVX_REGISTERS;
#    endif
    return saved;
}

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* Not __builtin_cpu_supports, which needs a library that Clang does not link everywhere. */
static fm_cpu_level best_level(void) {
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return FM_BASELINE;
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_AVX2)) return FM_BASELINE;
    unsigned saved = saved_registers();
    if (!has_all(saved, AVX_REGISTERS)) return FM_BASELINE;
    bool avx512 = has_all(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL | bit_AVX512BW);
    return avx512 && has_all(saved, AVX512_REGISTERS) ? FM_AVX512 : FM_AVX2;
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
