cdef extern from "product/product.h" nogil:
    fm_status fm_matmul_f32(fm_context *context, const fm_matrix *a, const fm_matrix *b, float *out)
    fm_status fm_matmul_f64(fm_context *context, const fm_matrix *a, const fm_matrix *b, double *out)


def matmul(Job job not None, a, b):
    cdef Matrix left = Matrix(a), right = Matrix(b)
    if left.view.columns != right.view.rows:
        raise ValueError(f"a has {left.view.columns} columns, but b has {right.view.rows} rows. They must be equal.")
    if left.view.dtype != right.view.dtype or left.view.dtype > FM_FLOAT32 or left.view.indptr or right.view.indptr:
        raise TypeError("a and b must be dense, and both float32 or both float64.")
    cdef bint single = left.view.dtype == FM_FLOAT32
    result = empty((left.view.rows, right.view.columns), np.float32 if single else float64)
    cdef Matrix out = Matrix(result)
    cdef fm_status status
    with nogil:
        if single:
            status = fm_matmul_f32(job.open(), &left.view, &right.view, <float *>out.view.values)
        else:
            status = fm_matmul_f64(job.open(), &left.view, &right.view, <double *>out.view.values)
    job.close(status)
    return result
