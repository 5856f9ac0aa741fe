from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.string cimport memcpy


cdef extern from "covariance/covariance.h" nogil:
    ctypedef enum fm_term_kind:
        FM_LEAF, FM_PRECOMPUTED

    enum:
        FM_MAGNITUDE, FM_OFFSET, FM_EXPONENT, FM_SLOTS

    ctypedef enum fm_measure:
        pass

    ctypedef enum fm_profile_kind:
        pass

    ctypedef struct fm_profile:
        fm_profile_kind kind
        double offset, exponent

    ctypedef struct fm_term:
        fm_term_kind kind
        double value, scale
        int source
        fm_measure measure
        fm_profile profile
        const double *column_scales

    ctypedef struct fm_kernel:
        const fm_term *terms
        int count
        bint exact

    ctypedef struct fm_samples:
        const fm_matrix *sources
        int (*callback)(void *, const int64_t *, int64_t, const int64_t *, int64_t, double *) noexcept
        void *callback_state

    fm_status fm_gram_f64(fm_context *, const fm_kernel *, const fm_samples *left, const fm_samples *right, double *)
    fm_status fm_pooled_variance(fm_context *, const fm_matrix *, const int64_t *, const double *, int64_t, double *)


cdef void *allocate(size_t size) except NULL:
    cdef void *memory = PyMem_Malloc(size)
    if not memory:
        raise MemoryError()
    return memory


cdef class Samples:
    """The sources that a kernel's leaves read, or a function from two arrays of sample numbers to a block of values."""

    cdef fm_samples view
    cdef list matrices
    cdef object function
    cdef Job job

    def __cinit__(self, tuple sources not None, function=None):
        self.matrices = [Matrix(source) for source in sources]
        cdef fm_matrix *views = <fm_matrix *>allocate(len(sources) * sizeof(fm_matrix))
        self.view = fm_samples(views, call_kernel, <void *>self)
        self.function = function
        cdef Py_ssize_t i
        for i in range(len(sources)):
            views[i] = (<Matrix>self.matrices[i]).view
            if views[i].rows != views[0].rows:
                raise ValueError(f"A part of the kernel made {views[i].rows} rows out of {views[0].rows} samples.")

    def __dealloc__(self):
        PyMem_Free(<void *>self.view.sources)

    cdef list widths(self):
        return [(<Matrix>matrix).view.columns for matrix in self.matrices]

    cdef int check_like(self, Samples other) except -1:
        cdef Py_ssize_t i
        for i in range(len(self.matrices)):
            if self.view.sources[i].columns != other.view.sources[i].columns:
                raise ValueError(
                    f"The kernel was given samples of {self.view.sources[i].columns} features on one side, "
                    f"and {other.view.sources[i].columns} on the other."
                )
        return 0


cdef int call_kernel(
    void *state, const int64_t *rows, int64_t row_count, const int64_t *columns, int64_t column_count, double *out
) noexcept with gil:
    samples = <Samples>state
    cdef const double[:, :] block
    cdef int64_t i, j
    try:
        block = samples.function(
            np.array([rows[i] for i in range(row_count)]), np.array([columns[j] for j in range(column_count)])
        )
        for i in range(row_count):
            for j in range(column_count):
                out[i * column_count + j] = block[i, j]
    except BaseException as error:
        samples.job.error = error
        return 1
    return 0


cdef class Kernel:
    """A kernel's terms, in postfix order."""

    cdef fm_kernel view
    cdef tuple terms
    cdef list scaled_terms
    cdef Py_ssize_t columns  # that have scales
    cdef object column_scales

    def __init__(self, tuple terms not None, bint exact=False):
        cdef fm_term *views = <fm_term *>allocate(len(terms) * sizeof(fm_term))
        self.view = fm_kernel(views, len(terms), exact)
        self.terms, self.scaled_terms = terms, []
        cdef const double[::1] scales
        for term in terms:
            views.kind, views.value, views.source = term.kind, term.value, term.source
            views.measure, views.scale, views.column_scales = term.measure, term.scale, NULL
            views.profile = fm_profile(term.profile, term.offset, term.exponent)
            if term.column_scales is not None:
                scales = term.column_scales
                views.column_scales = &scales[0]
                self.scaled_terms.append(term)
                self.columns += scales.shape[0]
            views += 1

    def __dealloc__(self):
        PyMem_Free(<void *>self.view.terms)

    def scaled(self, const double[::1] factors not None):
        """A kernel with each parameter multiplied by its factor. See fm_count_parameters."""
        cdef Kernel other = Kernel.__new__(Kernel)
        other.terms, other.scaled_terms, other.columns = self.terms, self.scaled_terms, self.columns
        cdef fm_term *term = <fm_term *>allocate(self.view.count * sizeof(fm_term))
        memcpy(term, self.view.terms, self.view.count * sizeof(fm_term))
        other.view = fm_kernel(term, self.view.count, self.view.exact)
        cdef const double *slots = vector_of(factors, FM_SLOTS * self.view.count + self.columns)
        cdef const double *column_factors = slots + FM_SLOTS * self.view.count
        other.column_scales = empty(self.columns, float64)
        cdef double *column_scales = <double *>address(other.column_scales)
        cdef Py_ssize_t count, k
        for given in self.terms:
            term.value *= slots[FM_MAGNITUDE]
            term.scale *= slots[FM_MAGNITUDE]
            term.profile.offset *= slots[FM_OFFSET]
            term.profile.exponent *= slots[FM_EXPONENT]
            if term.column_scales:
                count = len(given.column_scales)
                for k in range(count):
                    column_scales[k] = term.column_scales[k] * column_factors[k]
                term.column_scales = column_scales
                column_scales, column_factors = column_scales + count, column_factors + count
            term, slots = term + 1, slots + FM_SLOTS
        return other

    cdef int prepare(self, Samples samples, Job job) except -1:
        samples.job = job
        for term in self.scaled_terms:
            columns = samples.view.sources[<int>term.source].columns
            if len(term.column_scales) != columns:
                raise ValueError(f"The kernel has {len(term.column_scales)} length scales for {columns} features.")
        return 0


def gram(Job job not None, Kernel kernel not None, Samples left not None, Samples right):
    kernel.prepare(left, job)
    if right is not None:
        left.check_like(right)
    cdef const fm_samples *columns = NULL if right is None else &right.view
    result = empty((left.view.sources.rows, (columns if columns else &left.view).sources.rows), float64)
    cdef double[:, ::1] out = result
    cdef fm_status status
    with nogil:
        status = fm_gram_f64(job.open(), &kernel.view, &left.view, columns, &out[0, 0])
    job.close(status)
    return result


def pooled_variance(Job job not None, X, const int64_t[::1] rows not None, const double[::1] weights not None):
    cdef Matrix matrix = Matrix(X)
    check_indices(rows, matrix.view.rows, "rows")
    cdef double variance = 0
    cdef fm_status status
    with nogil:
        status = fm_pooled_variance(job.open(), &matrix.view, &rows[0], &weights[0], rows.shape[0], &variance)
    job.close(status)
    return variance
