/* Vectors of fm_real at the CPU level that the including file is built for. Only compute/ includes this. */
#ifndef FM_SIMD_H
#define FM_SIMD_H

#include "simd/maths.h"
#include "simd/vector.h"

#endif
