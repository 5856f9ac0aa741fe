cdef extern from "gp/gp.h" nogil:
    ctypedef struct fm_gradient:
        double *parameters
        double **inputs

    ctypedef struct fm_gp_weights:
        const double *left
        const double *right
        int64_t rank
        fm_triangle inverse
        const double *scales

    ctypedef struct fm_gp_posterior:
        const double *weights
        int64_t targets
        fm_triangle factor
        const double *scales
        fm_triangle doubt

    ctypedef struct fm_gp_predictions:
        double *means
        double *variances
        double *whitened

    ctypedef struct fm_gp_predictor:
        pass

    int64_t fm_count_parameters(const fm_kernel *, const fm_samples *)
    fm_status fm_gp_fill(fm_context *, const fm_kernel *, const fm_samples *, fm_triangle)
    fm_status fm_gram_diagonal(const fm_kernel *, const fm_samples *, bint noisy, double *)
    fm_status fm_gp_gradient(fm_context *, const fm_kernel *, const fm_samples *, const fm_gp_weights *, double *)
    fm_status fm_gp_cross_gradient(
        fm_context *, const fm_kernel *, const fm_samples *, const fm_samples *, const fm_matrix *, const fm_gradient *
    )
    fm_status fm_gp_predictor_new(const fm_kernel *, const fm_samples *, const fm_gp_posterior *, fm_gp_predictor **)
    void fm_gp_predictor_free(fm_gp_predictor *)
    fm_status fm_gp_predict(fm_context *, const fm_gp_predictor *, const fm_samples *, const fm_gp_predictions *)
    double fm_expected_logistic(double mean, double variance)


cdef object zeros = np.zeros


cdef fm_triangle triangle_for(Triangle triangle, Samples samples) except *:
    if triangle.view.size != samples.view.sources.rows or triangle.table != &fm_cholesky_f64:
        raise ValueError(f"The model is damaged: its Cholesky factor is not that of {samples.view.sources.rows} rows.")
    return triangle.view


cdef const double *rows_for(const double[:, ::1] values, Samples samples) except NULL:
    """It holds for as long as the caller keeps the array."""
    if values.shape[0] != samples.view.sources.rows or values.shape[0] == 0 or values.shape[1] == 0:
        raise ValueError(f"The model is damaged: {values.shape[0]} weights for {samples.view.sources.rows} rows.")
    return &values[0, 0]


def fill_triangle(Job job not None, Kernel kernel not None, Samples samples not None, Triangle out not None):
    kernel.prepare(samples, job)
    cdef fm_triangle triangle = triangle_for(out, samples)
    cdef fm_status status
    with nogil:
        status = fm_gp_fill(job.open(), &kernel.view, &samples.view, triangle)
    job.close(status)
    return out


def kernel_diagonal(Job job not None, Kernel kernel not None, Samples samples not None, bint noisy):
    kernel.prepare(samples, job)
    result = empty(samples.view.sources.rows, float64)
    cdef double *out = <double *>address(result)
    cdef fm_status status
    with nogil:
        job.open()
        status = fm_gram_diagonal(&kernel.view, &samples.view, noisy, out)
    job.close(status)
    return result


def symmetric_gradient(
    Job job not None, Kernel kernel not None, Samples samples not None, left, right, Triangle inverse not None, scales
):
    kernel.prepare(samples, job)
    cdef fm_gp_weights weights = fm_gp_weights(
        rows_for(left, samples),
        rows_for(right, samples),
        min(left.shape[1], right.shape[1]),
        triangle_for(inverse, samples),
        vector_of(scales, inverse.view.size),
    )
    result = zeros(fm_count_parameters(&kernel.view, &samples.view))
    cdef double *out = <double *>address(result)
    cdef fm_status status
    with nogil:
        status = fm_gp_gradient(job.open(), &kernel.view, &samples.view, &weights, out)
    job.close(status)
    return result


def cross_gradient(Job job not None, Kernel kernel not None, Samples left not None, Samples right, weights, bint moves):
    """In the kernel's parameters, and if `moves`, in each of the left samples' sources."""
    kernel.prepare(left, job)
    if right is not None:
        left.check_like(right)
    cdef const fm_samples *columns = NULL if right is None else &right.view
    cdef Matrix matrix = Matrix.__new__(Matrix, weights)
    shape = (left.view.sources.rows, (columns if columns else &left.view).sources.rows)
    if weights.shape != shape or matrix.view.dtype != FM_FLOAT64:
        raise ValueError(f"The weights must be float64, of shape {shape}.")
    parameters = zeros(fm_count_parameters(&kernel.view, &left.view))
    inputs = [zeros((shape[0], (<Matrix>source).view.columns)) for source in left.matrices if moves]
    cdef bytearray memory = bytearray(len(inputs) * sizeof(double *))
    cdef fm_gradient out = fm_gradient(<double *>address(parameters), NULL)
    if moves:
        out.inputs = <double **><char *>memory
    cdef Py_ssize_t i
    for i in range(len(inputs)):
        out.inputs[i] = <double *>address(inputs[i])
    cdef fm_status status
    with nogil:
        status = fm_gp_cross_gradient(job.open(), &kernel.view, &left.view, columns, &matrix.view, &out)
    job.close(status)
    return parameters, inputs


def expected_logistic(const double[::1] means not None, variances):
    cdef const double *spreads = vector_of(variances, means.shape[0])
    result = empty(means.shape[0], float64)
    cdef double *out = <double *>address(result)
    cdef Py_ssize_t i
    with nogil:
        for i in range(means.shape[0]):
            out[i] = fm_expected_logistic(means[i], spreads[i])
    return result


cdef class Posterior:
    """A fitted process in the core. See fm_gp_posterior."""

    cdef fm_gp_predictor *predictor
    cdef Samples samples
    cdef tuple held
    cdef int64_t size, targets

    def __cinit__(
        self, Kernel kernel not None, Samples samples not None, weights, Triangle factor not None,
        scales, Triangle doubt,
    ):
        self.samples, self.held = samples, (kernel, weights, factor, scales, doubt)
        self.size, self.targets = factor.view.size, weights.shape[1]
        cdef fm_gp_posterior posterior = fm_gp_posterior(
            rows_for(weights, samples),
            self.targets,
            triangle_for(factor, samples),
            vector_of(scales, self.size),
            fm_triangle(NULL, 0),
        )
        if doubt is not None:
            posterior.doubt = triangle_for(doubt, samples)
        cdef Job job = Job.__new__(Job)
        kernel.prepare(samples, job)
        job.open()
        job.close(fm_gp_predictor_new(&kernel.view, &samples.view, &posterior, &self.predictor))

    def __dealloc__(self):
        fm_gp_predictor_free(self.predictor)

    cdef double row_work(self, bint solves) noexcept:
        return self.size * (self.samples.view.sources.columns + 100.0 + (self.size if solves else 0))

    def predict(self, Job job not None, Samples points not None, bint variance=False, bint whiten=False):
        """The means, the variances and the whitened kernel values. Those not asked for are None."""
        self.samples.check_like(points)
        cdef int64_t count = points.view.sources.rows
        means = empty((count, self.targets), float64)
        variances = empty(count, float64) if variance else None
        whitened = empty((count, self.size), float64) if whiten else None
        cdef fm_gp_predictions out = fm_gp_predictions(
            <double *>address(means), <double *>address(variances), <double *>address(whitened)
        )
        cdef fm_status status
        if count * self.row_work(variance or whiten) < BRIEF_WORK:
            status = fm_gp_predict(job.open(), self.predictor, &points.view, &out)
        else:
            with nogil:
                status = fm_gp_predict(job.open(), self.predictor, &points.view, &out)
        job.close(status)
        return means, variances, whitened
