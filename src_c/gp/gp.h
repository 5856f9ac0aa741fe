/* What Gaussian processes need of a kernel beyond its matrix. All of it is in double precision, and for exact kernels,
 * which are never callbacks. */
#ifndef FM_GP_H
#define FM_GP_H

#include "cholesky/cholesky.h"
#include "covariance/covariance.h"

/* The samples' kernel matrix, with white noise. */
fm_status fm_gp_fill(fm_context *context, const fm_kernel *kernel, const fm_samples *samples, fm_triangle out);

/* The symmetric matrix left right' - diag(scales) inverse diag(scales). Both factors are [samples][rank]. */
typedef struct {
    const double *left, *right;
    int64_t rank;
    fm_triangle inverse;
    const double *scales;
} fm_gp_weights;

/* Both add to `out` the gradient of the sum of weights times kernel values. In the second, the weights have a row for
 * each left sample and any strides, and `right` is as in fm_gram. */
fm_status fm_gp_gradient(fm_context *context, const fm_kernel *kernel, const fm_samples *samples,
                         const fm_gp_weights *weights, double *out);
fm_status fm_gp_cross_gradient(fm_context *context, const fm_kernel *kernel, const fm_samples *left,
                               const fm_samples *right, const fm_matrix *weights, const fm_gradient *out);

/* With k the kernel's values between the samples and a new point x, the means are weights' k. With v the solution of
 * factor' v = scales k, and w that of doubt' w = v, the variance is k(x, x) - v'v + w'w. */
typedef struct {
    const double *weights; /* [samples][targets] */
    int64_t targets;
    fm_triangle factor;
    const double *scales; /* may be NULL */
    fm_triangle doubt;    /* its values may be NULL, for no w */
} fm_gp_posterior;

/* Each has a row for each new point, and may be NULL. */
typedef struct {
    double *means, *variances;
    double *whitened; /* v */
} fm_gp_predictions;

/* It refers to all that it was given, and never changes. */
typedef struct fm_gp_predictor fm_gp_predictor;

fm_status fm_gp_predictor_new(const fm_kernel *kernel, const fm_samples *samples, const fm_gp_posterior *posterior,
                              fm_gp_predictor **out);
void fm_gp_predictor_free(fm_gp_predictor *predictor);

/* A point's results have the same bits alone as in a batch. */
fm_status fm_gp_predict(fm_context *context, const fm_gp_predictor *predictor, const fm_samples *points,
                        const fm_gp_predictions *out);

/* The mean of the logistic function over a normal distribution. */
double fm_expected_logistic(double mean, double variance);

#endif
