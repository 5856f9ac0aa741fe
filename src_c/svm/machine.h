/* A model's support vectors and coefficients, laid out for the tile product in one precision. */
#ifndef FM_MACHINE_H
#define FM_MACHINE_H

#include "svm/svm.h"

typedef struct fm_machine fm_machine;

struct fm_machine {
    fm_arena arena;  /* holds the machine itself */
    double cost;     /* of one sample, in single-precision multiply-adds */
    double rounding; /* of the worst kernel value between support vectors */

    /* sums[sample][group][line] = the group's kernel values times that line's coefficients. rounding[sample] is how
     * far one of those kernel values may be off. NULL if the support vectors overflow. */
    fm_status (*sum)(const fm_machine *machine, const fm_samples *samples, const int64_t *ids, int64_t count,
                     fm_arena *scratch, double *sums, double *rounding);
};

/* NULL when memory runs out. */
fm_machine *fm_machine_new_f32(const fm_svm_model *model);
fm_machine *fm_machine_new_f64(const fm_svm_model *model);

static inline void fm_machine_free(fm_machine *machine) {
    if (!machine) return;
    fm_arena arena = machine->arena;
    fm_arena_free(&arena);
}

#endif
