/* Newton's method on the face of the box that the free multipliers span. SMO crawls where the kernel matrix is nearly
 * singular, as with a large C, and these steps cross the same valleys at once. */
#ifndef FM_FACE_H
#define FM_FACE_H

#include "svm/dual.h"

/* Lowers the objective if `credit`, in multiply-adds, covers the least that this would take, and charges what it did
 * take. */
fm_status fm_descend_face(fm_dual *dual, fm_kernel_rows *rows, fm_workspace *workspace, double *credit);

#endif
