#include "compute/level.h"

#define ENTRY(name) .name = FM_LOOP(name),

const fm_compute_table FM_LOOP(compute) = {.lanes = FM_LANES, FM_EACH_LOOP(ENTRY) FM_EACH_LOOP_FOR_DOUBLES(ENTRY)};
