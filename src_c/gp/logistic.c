#include "gp/gp.h"

/* The logistic function as a sum of five error functions, after Williams and Barber (1998). These are scikit-learn's
 * figures for it, so that the probabilities are the same. */
static const double SLOPES[] = {0.41, 0.4, 0.37, 0.44, 0.39};
static const double WEIGHTS[] = {-1854.8214151, 3516.89893646, 221.29346712, 128.12323805, -2010.49422654};

double fm_expected_logistic(double mean, double variance) {
    double sum = 0;
    for (size_t k = 0; k < sizeof SLOPES / sizeof *SLOPES; k++)
        sum += WEIGHTS[k] * (1 + erf(SLOPES[k] * mean / sqrt(1 + 2 * SLOPES[k] * SLOPES[k] * variance)));
    return fm_clamp(sum / 2, 0, 1);
}
