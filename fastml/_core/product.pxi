cdef extern from "product/product.h" nogil:
    fm_status fm_matmul_f32(fm_context *context, const fm_matrix *a, const fm_matrix *b, float *out)
    fm_status fm_matmul_f64(fm_context *context, const fm_matrix *a, const fm_matrix *b, double *out)


cdef object float32 = np.dtype(np.float32)


def matmul(a, b, n_jobs):
    if not (isinstance(a, ndarray) and isinstance(b, ndarray)):
        a, b = np.asarray(a), np.asarray(b)
    cdef Job job = Job.__new__(Job, n_jobs)
    cdef Matrix left = Matrix.__new__(Matrix, a), right = Matrix.__new__(Matrix, b)
    if left.view.columns != right.view.rows:
        raise ValueError(f"a has {left.view.columns} columns, but b has {right.view.rows} rows. They must be equal.")
    cdef bint single = left.view.dtype == right.view.dtype == FM_FLOAT32
    if not single and left.view.dtype != FM_FLOAT64:
        left = Matrix(a.astype(float64))
    if not single and right.view.dtype != FM_FLOAT64:
        right = Matrix(b.astype(float64))
    result = empty((left.view.rows, right.view.columns), float32 if single else float64)
    cdef Py_buffer out
    PyObject_GetBuffer(result, &out, 0)
    cdef fm_status status
    with nogil:
        if single:
            status = fm_matmul_f32(job.open(), &left.view, &right.view, <float *>out.buf)
        else:
            status = fm_matmul_f64(job.open(), &left.view, &right.view, <double *>out.buf)
    PyBuffer_Release(&out)
    job.close(status)
    return result
