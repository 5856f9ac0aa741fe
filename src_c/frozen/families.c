/* Each family's predictor, as a part. */
#include "frozen/stages.h"
#include "glm/glm.h"
#include "gp/gp.h"
#include "network/network.h"
#include "svm/svm.h"
#include "tree/tree.h"

fm_status fm_run_kernel_machine(fm_context *context, const fm_part *part, const fm_samples *samples, void *out) {
    return fm_svm_predict(context, part->model, samples, (fm_prediction)part->asked, out);
}

fm_status fm_run_network(fm_context *context, const fm_part *part, const fm_samples *samples, void *out) {
    const fm_engine *engine = part->engine;
    fm_selection inputs = {samples->sources, NULL, samples->sources->rows, part->input_scale};
    return engine->predict(context, part->model, inputs, (fm_readout)part->asked, out);
}

fm_status fm_run_forest(fm_context *context, const fm_part *part, const fm_samples *samples, void *out) {
    return fm_forest_predict(context, part->model, samples->sources, (fm_forest_output)part->asked, out);
}

fm_status fm_run_scorer(fm_context *context, const fm_part *part, const fm_samples *samples, void *out) {
    return fm_score_rows(context, part->model, samples->sources, (fm_score_output)part->asked, part->dtype, out);
}

fm_status fm_run_process(fm_context *context, const fm_part *part, const fm_samples *samples, void *out) {
    fm_gp_predictions wanted = {.means = out};
    if (part->asked) wanted.variances = wanted.means + samples->sources->rows * (part->width - 1);
    return fm_gp_predict(context, part->model, samples, &wanted);
}

fm_status fm_prepare_part(const fm_part *part) {
    return part->run == fm_run_kernel_machine ? fm_svm_lay_out(part->model) : FM_OK;
}
