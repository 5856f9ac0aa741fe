from libc.stdint cimport uint64_t


cdef extern from "linear/linear.h" nogil:
    ctypedef enum fm_linear_method:
        pass

    ctypedef struct fm_linear_settings:
        fm_linear_method method
        bint squared_loss
        double epsilon, tolerance, constant_feature
        int64_t max_passes
        uint64_t seed

    ctypedef struct fm_linear_task:
        const fm_matrix *matrix
        const double *costs
        const double *targets
        int64_t classes
        const double *class_factors

    ctypedef struct fm_linear_report:
        int64_t passes
        double shortfall

    fm_status fm_linear_train_f32(
        fm_context *, const fm_linear_settings *, const fm_linear_task *, int64_t, double *, fm_linear_report *
    )
    fm_status fm_linear_train_f64(
        fm_context *, const fm_linear_settings *, const fm_linear_task *, int64_t, double *, fm_linear_report *
    )


def linear_train(
    Job job not None,
    settings,
    X,
    const double[::1] costs not None,
    const double[::1] targets not None,
    const double[::1] class_factors not None,
    double[:, ::1] weights not None,
):
    cdef Matrix matrix = Matrix(X)
    cdef fm_linear_settings chosen = settings._asdict()
    cdef fm_linear_task task = fm_linear_task(
        &matrix.view, &costs[0], &targets[0], class_factors.shape[0], &class_factors[0]
    )
    cdef int64_t outputs = weights.shape[0]
    cdef fm_linear_report[::1] reports = empty(outputs, [("passes", int64), ("shortfall", float64)])
    train = fm_linear_train_f32 if matrix.view.dtype == FM_FLOAT32 else fm_linear_train_f64
    cdef fm_status status
    with nogil:
        status = train(job.open(), &chosen, &task, outputs, &weights[0, 0], &reports[0])
    job.close(status)
    return reports.base
