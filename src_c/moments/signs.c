/* An eigenvector's sign is arbitrary, so a rule picks one. */
#include "moments/moments.h"

void fm_steady_signs(const fm_matrix *directions, double *out) {
    for (int64_t i = 0, size = directions->columns; i < directions->rows; i++, out += size) {
        double largest = 0;
        fm_matrix_gather(directions, i, NULL, size, out);
        for (int64_t j = 0; j < size; j++) largest = fabs(out[j]) > fabs(largest) ? out[j] : largest;
        for (int64_t j = 0; j < size && largest < 0; j++) out[j] = -out[j];
    }
}
