cdef extern from "svm/svm.h" nogil:
    ctypedef enum fm_formulation:
        pass

    ctypedef enum fm_prediction:
        FM_OUTPUTS, FM_VOTE_WINNERS, FM_SCORE_WINNERS, FM_PROBABILITIES

    ctypedef struct fm_svm_settings:
        fm_formulation formulation
        double C, nu, epsilon, tolerance
        int64_t max_steps
        bint shrinking
        double cache_bytes

    ctypedef struct fm_svm_task:
        const fm_kernel *kernel
        const fm_samples *samples
        const int64_t *ids
        int64_t count
        const int64_t *class_starts
        int64_t classes, variants
        const double *weights
        const double *targets

    ctypedef struct fm_svm_report:
        double intercept, objective, kkt_gap, squared_norm
        int64_t steps, outcome

    ctypedef struct fm_svm_solution:
        double *coefficients
        double *decisions
        fm_svm_report *reports

    ctypedef struct fm_svm_model:
        const fm_kernel *kernel
        const fm_samples *samples
        const int64_t *ids
        int64_t count
        const double *coefficients
        int64_t lines
        const int64_t *group_starts
        int64_t groups
        const double *intercepts
        int64_t classes
        const double *slopes
        const double *offsets
        double tolerance
        bint as_libsvm

    ctypedef struct fm_svm_predictor:
        pass

    int64_t fm_pair_count(int64_t classes)
    fm_status fm_svm_train(fm_context *, const fm_svm_settings *, const fm_svm_task *, const fm_svm_solution *)
    fm_status fm_svm_fit_sigmoids(fm_context *, const fm_svm_task *, const double *, double *slopes, double *offsets)
    fm_svm_predictor *fm_svm_predictor_new(const fm_svm_model *)
    void fm_svm_predictor_free(fm_svm_predictor *)
    fm_status fm_svm_predict(fm_context *, fm_svm_predictor *, const fm_samples *, fm_prediction, void *out)


cdef object report_dtype = np.dtype(
    [(name, float64) for name in ("intercept", "objective", "kkt_gap", "squared_norm")]
    + [("steps", int64), ("outcome", int64)]
)


def svm_train(
    Job job not None,
    settings,
    Kernel kernel not None,
    Samples samples not None,
    const int64_t[::1] rows not None,
    const int64_t[::1] class_starts not None,
    const double[:, ::1] weights not None,
    const double[:, ::1] targets,
    double[:, :, ::1] coefficients not None,
    double[:, :, ::1] decisions,
):
    kernel.prepare(samples, job)
    check_indices(rows, samples.view.sources.rows, "rows")
    cdef fm_svm_settings chosen = fm_svm_settings(
        settings.formulation,
        settings.C,
        settings.nu,
        settings.epsilon,
        settings.tol,
        settings.max_iter,
        settings.shrinking,
        settings.cache_bytes,
    )
    cdef fm_svm_task task = fm_svm_task(
        &kernel.view,
        &samples.view,
        &rows[0],
        rows.shape[0],
        &class_starts[0],
        class_starts.shape[0] - 1,
        weights.shape[0],
        &weights[0, 0],
        NULL,
    )
    if targets is not None:
        task.targets = &targets[0, 0]
    cdef double[:, ::1] reports = empty((task.variants, fm_pair_count(task.classes) * len(report_dtype)), float64)
    cdef fm_svm_solution solution = fm_svm_solution(&coefficients[0, 0, 0], NULL, <fm_svm_report *>&reports[0, 0])
    if decisions is not None:
        solution.decisions = &decisions[0, 0, 0]
    cdef fm_status status
    with nogil:
        status = fm_svm_train(job.open(), &chosen, &task, &solution)
    job.close(status)
    return reports.base.view(report_dtype)


def svm_fit_sigmoids(
    Job job not None,
    const int64_t[::1] class_starts not None,
    const double[::1] weights not None,
    const double[:, ::1] decisions not None,
):
    cdef int64_t classes = class_starts.shape[0] - 1
    cdef fm_svm_task task = fm_svm_task(
        NULL, NULL, NULL, weights.shape[0], &class_starts[0], classes, 1, &weights[0], NULL
    )
    cdef double[::1] slopes = empty(fm_pair_count(classes)), offsets = empty(fm_pair_count(classes))
    cdef fm_status status
    with nogil:
        status = fm_svm_fit_sigmoids(job.open(), &task, &decisions[0, 0], &slopes[0], &offsets[0])
    job.close(status)
    return slopes.base, offsets.base


cdef inline bint gives_winners(int prediction) noexcept:
    return prediction == FM_VOTE_WINNERS or prediction == FM_SCORE_WINNERS


cdef class SvmPredictor:
    """A checked model in the core. See fm_svm_model for the arguments."""

    cdef fm_svm_predictor *predictor
    cdef Kernel kernel
    cdef Samples vectors
    cdef tuple arrays
    cdef int64_t outputs, classes
    cdef double row_work
    cdef bint has_sigmoids

    def __cinit__(
        self,
        Kernel kernel not None,
        Samples vectors not None,
        const int64_t[::1] ids not None,
        const double[:, ::1] coefficients not None,
        const int64_t[::1] group_starts not None,
        const double[::1] intercepts not None,
        int64_t classes,
        const double[::1] slopes not None,
        const double[::1] offsets not None,
        bint as_libsvm,
        double tolerance,
    ):
        cdef int64_t count = ids.shape[0], groups = group_starts.shape[0] - 1, lines = coefficients.shape[0], group
        self.outputs = lines if groups == 1 else fm_pair_count(groups)
        cdef bint sound = groups >= 1 and lines >= 1 and group_starts[0] == 0 and group_starts[groups] == count
        for group in range(groups):
            sound &= group_starts[group] <= group_starts[group + 1]
        sound &= coefficients.shape[1] == count and (groups == 1 or lines == groups - 1)
        sound &= intercepts.shape[0] == self.outputs and slopes.shape[0] == offsets.shape[0]
        sound &= classes == 0 or (classes > 1 and fm_pair_count(classes) == self.outputs)
        if not sound or slopes.shape[0] not in (0, self.outputs):
            raise ValueError(
                "The model is damaged: the shapes of its support vectors, coefficients, intercepts and classes do not "
                "agree. Fit it again."
            )
        kernel.prepare(vectors, None)
        cdef const fm_matrix *data = vectors.view.sources
        check_indices(ids, data.columns if kernel.view.terms.kind == FM_PRECOMPUTED else data.rows, "support_")

        self.kernel, self.vectors, self.classes, self.has_sigmoids = kernel, vectors, classes, slopes.shape[0] > 0
        self.arrays = (ids, coefficients, group_starts, intercepts, slopes, offsets)
        self.row_work = <double>count * (data.columns + lines + 32) + self.outputs
        cdef fm_svm_model model = fm_svm_model(
            &kernel.view,
            &vectors.view,
            &ids[0],
            count,
            &coefficients[0, 0],
            lines,
            &group_starts[0],
            groups,
            &intercepts[0],
            classes,
            &slopes[0],
            &offsets[0],
            tolerance,
            as_libsvm,
        )
        self.predictor = fm_svm_predictor_new(&model)
        if not self.predictor:
            raise MemoryError()

    def __dealloc__(self):
        fm_svm_predictor_free(self.predictor)

    cdef int64_t width_of(self, int prediction) except -1:
        if prediction != FM_OUTPUTS and not (self.classes and (prediction < FM_PROBABILITIES or self.has_sigmoids)):
            raise ValueError("The model was not fitted for this kind of prediction.")
        return self.outputs if prediction == FM_OUTPUTS else 1 if gives_winners(prediction) else self.classes

    def predict(self, Samples samples not None, int prediction, n_jobs):
        samples.check_like(self.vectors)
        cdef Job job = Job.__new__(Job, n_jobs)
        samples.job = job
        cdef int64_t rows = samples.view.sources.rows, width = self.width_of(prediction)
        result = empty(rows, int64) if gives_winners(prediction) else empty((rows, width), float64)

        cdef Py_buffer out
        cdef fm_status status
        PyObject_GetBuffer(result, &out, 0)
        if rows * self.row_work < BRIEF_WORK:
            status = fm_svm_predict(job.open(), self.predictor, &samples.view, <fm_prediction>prediction, out.buf)
        else:
            with nogil:
                status = fm_svm_predict(job.open(), self.predictor, &samples.view, <fm_prediction>prediction, out.buf)
        PyBuffer_Release(&out)
        job.close(status)
        return result
