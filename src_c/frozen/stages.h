/* What a block of rows goes through, before and after the model. */
#ifndef FM_STAGES_H
#define FM_STAGES_H

#include "frozen/frozen.h"

/* Keeps a block in the second-level cache, and repays a kernel machine for reading its support vectors. */
enum { FM_BLOCK_ROWS = 4 * FM_TILE_HEIGHT };

/* Replaces `rows` with a view of what the steps make of them. Sparse rows stay so for as long as zeros do. */
fm_status fm_apply_steps_f32(const fm_method *method, fm_matrix *rows, fm_arena *arena);
fm_status fm_apply_steps_f64(const fm_method *method, fm_matrix *rows, fm_arena *arena);

/* Builds what the part's predictor would otherwise build in its first calls. */
fm_status fm_prepare_part(const fm_part *part);

/* From what each part gave for `count` rows, one part after another. */
fm_status fm_finish_rows(const fm_method *method, const void *given, int64_t count, void *out, fm_arena *arena);

#endif
