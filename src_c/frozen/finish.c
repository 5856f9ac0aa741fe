/* From what the parts give to what a method returns. */
#include "frozen/stages.h"
#include "gp/gp.h"
#include "svm/svm.h"

static void take_logarithms(fm_dtype dtype, const void *given, int64_t count, void *out) {
    for (int64_t i = 0; i < count; i++)
        if (dtype == FM_FLOAT32)
            ((float *)out)[i] = logf(((const float *)given)[i]);
        else
            ((double *)out)[i] = log(((const double *)given)[i]);
}

static void rescale(const fm_method *method, const double *given, int64_t count, double *out) {
    bool spreads = method->finish != FM_RESCALED;
    int64_t targets = method->parts->width - spreads;
    for (int64_t i = 0; i < count; i++, out += method->outputs) {
        for (int64_t t = 0; t < targets; t++) out[t] = given[i * targets + t] * method->scales[t] + method->offsets[t];
        for (int64_t t = 0; spreads && t < targets; t++) {
            double variance = given[count * targets + i], scale = method->scales[t];
            out[targets + t] = method->finish == FM_WITH_DEVIATIONS ? sqrt(variance) * scale : variance * scale * scale;
        }
    }
}

/* A row's mean from each part is `2 * count` after the last, and its variance `count` after that mean. */
static void find_chances(int64_t parts, const double *mean, int64_t count, double *chances) {
    double total = 0;
    for (int64_t part = 0; part < parts; part++, mean += 2 * count)
        total += chances[part] = fm_larger(DBL_MIN, fm_expected_logistic(*mean, mean[count]));
    if (parts == 1) chances[1] = chances[0], chances[0] = 1 - chances[1];
    for (int64_t part = 0; parts > 1 && part < parts; part++) chances[part] /= total;
}

/* As in scikit-learn's one-vs-one classifier, ties go by the sums of the later classes' chances. */
static void count_votes(int64_t classes, const double *mean, int64_t count, double *votes) {
    double *sums = votes + classes;
    fm_clear(votes, 2 * classes);
    for (int64_t i = 0; i < classes; i++) {
        for (int64_t j = i + 1; j < classes; j++, mean += 2 * count) {
            double chance = fm_expected_logistic(*mean, mean[count]);
            votes[*mean > 0 ? j : i]++, sums[i] -= chance, sums[j] += chance;
        }
        votes[i] += fm_tie_breaker(sums[i]);
    }
}

static fm_status choose_classes(const fm_method *method, const double *given, int64_t count, int64_t *out,
                                fm_arena *arena) {
    double *scores = FM_TAKE(arena, double, 2 * method->classes);
    if (!scores) return FM_NO_MEMORY;
    for (int64_t i = 0; i < count; i++) {
        method->finish == FM_LIKELIEST ? find_chances(method->part_count, given + i, count, scores)
                                       : count_votes(method->classes, given + i, count, scores);
        out[i] = fm_winner(scores, method->classes);
    }
    return FM_OK;
}

fm_status fm_finish_rows(const fm_method *method, const void *given, int64_t count, void *out, fm_arena *arena) {
    const double *values = given;
    switch (method->finish) {
    case FM_AS_GIVEN: break;
    case FM_LOGARITHMS: take_logarithms(method->dtype, given, count * method->outputs, out); break;
    case FM_SIGNS:
        for (int64_t i = 0; i < count * method->outputs; i++) ((int64_t *)out)[i] = values[i] > 0;
        break;
    case FM_RESCALED:
    case FM_WITH_DEVIATIONS:
    case FM_WITH_VARIANCES: rescale(method, values, count, out); break;
    case FM_CHANCES:
        for (int64_t i = 0; i < count; i++)
            find_chances(method->part_count, values + i, count, (double *)out + i * method->outputs);
        break;
    case FM_LIKELIEST:
    case FM_WINNER_OF_THE_PAIRS: return choose_classes(method, values, count, out, arena);
    }
    return FM_OK;
}
