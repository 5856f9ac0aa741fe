/* A frozen predictor's method: affine steps, then the model's own predictors, then a finishing touch. */
#ifndef FM_FROZEN_H
#define FM_FROZEN_H

#include "covariance/covariance.h"
#include "fastml.h"

/* Each value becomes (x - centre) * scale + offset, held from `low` to `high`. The row is then multiplied by the
 * matrix, if there is one. The arrays are in the method's precision. */
typedef struct {
    const void *centres, *scales, *offsets;
    double low, high;
    bool divides; /* by the scales, so as to round as the step's source does */
    bool keeps_zeros;
    const void *matrix; /* [inputs][outputs, padded to a multiple of FM_STEP_PADDING] */
    int64_t outputs;
} fm_step;

enum { FM_STEP_PADDING = 16 };

/* Some columns, as a further source for a kernel's leaves. */
typedef struct {
    const int64_t *columns;
    int64_t count;
} fm_pick;

/* One predictor of any family, and what is asked of it. It writes `width` values of `dtype` for each sample. */
typedef struct fm_part fm_part;
typedef fm_status (*fm_part_runner)(fm_context *context, const fm_part *part, const fm_samples *samples, void *out);

struct fm_part {
    fm_part_runner run;
    void *model;
    int asked;
    int64_t width;
    fm_dtype dtype;
    double work;        /* for each sample, in multiply-adds */
    const void *engine; /* of a network */
    double input_scale; /* likewise: see fm_selection */
};

/* `asked` is an fm_prediction, fm_readout, fm_forest_output or fm_score_output. A process gives all the means, and then
 * if asked, the variances. */
fm_status fm_run_kernel_machine(fm_context *context, const fm_part *part, const fm_samples *samples, void *out);
fm_status fm_run_network(fm_context *context, const fm_part *part, const fm_samples *samples, void *out);
fm_status fm_run_forest(fm_context *context, const fm_part *part, const fm_samples *samples, void *out);
fm_status fm_run_scorer(fm_context *context, const fm_part *part, const fm_samples *samples, void *out);
fm_status fm_run_process(fm_context *context, const fm_part *part, const fm_samples *samples, void *out);

typedef enum {
    FM_AS_GIVEN,
    FM_LOGARITHMS,
    FM_SIGNS,    /* int64: whether each is positive */
    FM_RESCALED, /* by `scales` and `offsets` */
    /* The rest are for processes that give variances. */
    FM_WITH_DEVIATIONS, /* the rescaled means, and then each one's standard deviation */
    FM_WITH_VARIANCES,
    FM_CHANCES,            /* of each class, from a part for each against the rest, or one part for two */
    FM_LIKELIEST,          /* int64: the class of greatest chance */
    FM_WINNER_OF_THE_PAIRS /* int64, from a part for each pair */
} fm_finish;

typedef struct {
    int64_t inputs;
    const fm_step *steps;
    int64_t step_count;
    bool takes_gaps; /* so that NaN goes through the steps */
    bool single;     /* the steps' precision */
    const fm_pick *picks;
    int64_t pick_count;
    const fm_part *parts; /* all alike, but for their models */
    int64_t part_count;
    fm_finish finish;
    const double *scales, *offsets;
    int64_t classes;
    int64_t outputs; /* of each row */
    fm_dtype dtype;
} fm_method;

/* `out` is C-contiguous. */
fm_status fm_run_method(fm_context *context, const fm_method *method, const fm_matrix *rows, void *out);

/* A method behind the public C interface. */
typedef struct {
    fastml_function interface;
    const fm_method *method;
    fm_dtype input_dtype;
    const double *labels; /* written in place of class numbers; may be NULL */
} fm_entry_point;

/* Fills in the interface. */
fm_status fm_open_entry_point(fm_entry_point *entry);

#endif
