/* L-BFGS's two loops, around a stand-in for the Hessian. */
#include "glm/glm.h"

enum { RING = FM_REMEMBERED_STEPS + 1, LONGEST_RUN = 1 << 30 };

static int64_t count_parameters(const fm_memory *memory) { return (memory->features + 1) * memory->outputs; }

static double dot(const double *a, const double *b, int64_t size) {
    double sum = 0;
    for (int64_t k = 0; k < size; k += LONGEST_RUN)
        sum += fm_compute()->row_dot(&(fm_row){a + k, .length = (int32_t)fm_min(LONGEST_RUN, size - k)}, b + k, NULL);
    return sum;
}

static fm_status precondition(fm_context *context, const fm_memory *memory, double *values) {
    int64_t features = memory->features, outputs = memory->outputs, size = memory->factor.size;
    double *restrict intercepts = values + features * outputs;
    for (int64_t j = 0; j < features; j++)
        for (int64_t o = 0; o < outputs; o++) values[j * outputs + o] -= memory->offsets[j] * intercepts[o];
    if (size) {
        fm_matrix sides = fm_packed_matrix(values, FM_FLOAT64, size, count_parameters(memory) / size);
        FM_TRY(fm_cholesky_f64.solve(context, memory->factor, &sides, FM_DOWNWARDS + FM_UPWARDS));
    }
    for (int64_t j = 0; j <= features && !size; j++)
        for (int64_t o = 0; o < outputs; o++) values[j * outputs + o] *= memory->inverse_diagonal[j];
    for (int64_t j = 0; j < features; j++)
        for (int64_t o = 0; o < outputs; o++) intercepts[o] -= memory->offsets[j] * values[j * outputs + o];
    return FM_OK;
}

fm_status fm_remember_step(fm_context *context, fm_memory *memory, fm_point from, fm_point to, bool rescales) {
    int64_t size = count_parameters(memory);
    double *step = memory->pairs + 2 * memory->next * size, *change = step + size;
    for (int64_t k = 0; k < size; k++)
        step[k] = to.parameters[k] - from.parameters[k], change[k] = to.gradient[k] - from.gradient[k];
    double curvature = dot(step, change, size);
    if (!(curvature > 0)) return FM_OK;
    memory->inverse_curvatures[memory->next] = 1 / curvature;
    memory->next = (memory->next + 1) % RING, memory->count = fm_min(FM_REMEMBERED_STEPS, memory->count + 1);
    if (!rescales) return FM_OK;
    double *scratch = memcpy(memory->pairs + 2 * memory->next * size, change, (size_t)size * sizeof *change);
    FM_TRY(precondition(context, memory, scratch));
    memory->scale = curvature / dot(change, scratch, size);
    return FM_OK;
}

fm_status fm_find_direction(fm_context *context, const fm_memory *memory, const double *gradient, double *direction,
                            double *promised, double *steepest) {
    int64_t size = count_parameters(memory);
    double shares[RING], greatest = 0;
    for (int64_t k = 0; k < size; k++) direction[k] = -gradient[k], greatest = fm_larger(fabs(gradient[k]), greatest);
    for (int64_t age = 1; age <= memory->count; age++) {
        int64_t place = (memory->next + RING - age) % RING;
        const double *step = memory->pairs + 2 * place * size;
        shares[place] = memory->inverse_curvatures[place] * dot(step, direction, size);
        for (int64_t k = 0; k < size; k++) direction[k] -= shares[place] * step[size + k];
    }
    FM_TRY(precondition(context, memory, direction));
    for (int64_t k = 0; k < size; k++) direction[k] *= memory->scale;
    for (int64_t age = memory->count; age > 0; age--) {
        int64_t place = (memory->next + RING - age) % RING;
        const double *step = memory->pairs + 2 * place * size;
        double share = shares[place] - memory->inverse_curvatures[place] * dot(step + size, direction, size);
        for (int64_t k = 0; k < size; k++) direction[k] += share * step[k];
    }
    *promised = -dot(gradient, direction, size), *steepest = greatest;
    return FM_OK;
}
