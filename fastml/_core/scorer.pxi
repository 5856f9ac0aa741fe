cdef extern from "glm/glm.h" nogil:
    ctypedef enum fm_terms:
        FM_PLAIN_TERMS, FM_BINARISED_TERMS, FM_DISTANCE_TERMS, FM_CATEGORY_TERMS, FM_POLYNOMIAL_TERMS, FM_WHITENED_TERMS

    ctypedef enum fm_link:
        FM_SQRT_LINK

    ctypedef struct fm_scorer:
        fm_terms terms
        int64_t features
        fm_matrix weights, intercepts
        const double *centres
        const double *scales
        const int64_t *table
        int64_t degree
        double threshold
        fm_link link
        bint is_two_sided

    ctypedef enum fm_score_output:
        FM_TOP_CLASS

    int64_t fm_score_width(const fm_scorer *, fm_score_output)
    fm_status fm_score_rows(fm_context *, const fm_scorer *, const fm_matrix *, fm_score_output, fm_dtype, void *)
    void fm_invert_link(fm_link, double *values, int64_t count)


cdef bint are_categories(const int64_t[::1] starts, int64_t features, int64_t terms) noexcept:
    cdef bint sound = starts.shape[0] == features + 1 and starts[0] == 0 and starts[features] == terms
    cdef int64_t j
    for j in range(features * sound):
        sound &= starts[j] <= starts[j + 1]
    return sound


cdef bint are_products(const int64_t[::1] table, fm_scorer *scorer) noexcept:
    """It finds the degree too."""
    cdef int64_t terms = scorer.weights.columns, t
    cdef bint sound = table.shape[0] == 3 * terms
    for t in range(terms * sound):
        sound &= table[3 * t] < t and 0 <= table[3 * t + 1] < scorer.features and 0 <= table[3 * t + 2] <= terms
        scorer.degree = max(scorer.degree, table[3 * t + 2])
    return sound


cdef class Scorer:
    """See fm_scorer. It reads the weights and the intercepts in place, so it sees edits to them."""

    cdef fm_scorer view
    cdef tuple held
    cdef bint gives_floats

    def __cinit__(
        self,
        weights,
        intercepts=None,
        centres=None,
        int terms=FM_PLAIN_TERMS,
        scales=None,
        table=None,
        double threshold=0,
        int link=0,
        bint gives_floats=False,
        bint is_two_sided=False,
    ):
        cdef Matrix first = Matrix.__new__(Matrix, weights)
        cdef Matrix second = Matrix.__new__(Matrix, np.zeros(len(weights)) if intercepts is None else intercepts, True)
        self.held, self.gives_floats = (first, second, centres, scales, table), gives_floats
        cdef fm_scorer *view = &self.view
        view.terms, view.link, view.threshold = <fm_terms>terms, <fm_link>link, threshold
        view.weights, view.intercepts, view.features = first.view, second.view, first.view.columns
        cdef int64_t outputs = first.view.rows
        view.is_two_sided = is_two_sided and outputs == 1
        cdef bint sound = first.view.indptr == second.view.indptr == NULL and first.view.dtype <= FM_FLOAT32
        sound &= outputs == second.view.columns > 0 and second.view.rows == 1
        sound &= 0 <= terms <= <int>FM_WHITENED_TERMS and 0 <= link <= <int>FM_SQRT_LINK
        if terms == FM_CATEGORY_TERMS:
            view.features = len(table) - 1
            sound &= view.features > 0 and are_categories(table, view.features, first.view.columns)
        elif terms == FM_POLYNOMIAL_TERMS:
            view.features = len(scales)
            sound &= table is not None and are_products(table, view)
        elif terms == FM_WHITENED_TERMS:
            view.features = int(np.sqrt(first.view.columns))
            sound &= view.features * view.features == first.view.columns
        cdef bint has_own_centres = terms == FM_DISTANCE_TERMS or terms == FM_WHITENED_TERMS
        if not sound or first.view.columns == 0 or (has_own_centres and centres is None):
            raise ValueError("The model is damaged: its weights, intercepts and terms do not fit together.")
        view.centres = vector_of(centres, view.features * (outputs if has_own_centres else 1))
        view.scales, view.table = vector_of(scales, view.features), <const int64_t *>address(table)

    @property
    def features(self):
        return self.view.features

    cdef fm_dtype dtype_of(self, int output) noexcept:
        return FM_INT64 if output == FM_TOP_CLASS else FM_FLOAT32 if self.gives_floats else FM_FLOAT64

    def score(self, Job job not None, X, int output=0):
        cdef Matrix rows = as_matrix(X)
        if rows.view.columns != self.view.features:
            raise ValueError(f"X has {rows.view.columns} features, but the model takes {self.view.features}.")
        cdef fm_dtype dtype = self.dtype_of(output)
        shape = rows.view.rows, fm_score_width(&self.view, <fm_score_output>output)
        result = empty(shape, int64 if dtype == FM_INT64 else float32 if dtype == FM_FLOAT32 else float64)
        cdef void *out = address(result)
        with nogil:
            status = fm_score_rows(job.open(), &self.view, &rows.view, <fm_score_output>output, dtype, out)
        job.close(status)
        return result


def invert_link(int link, values):
    """A new array of means."""
    result = np.array(values, float64, order="C")
    fm_invert_link(<fm_link>link, <double *>address(result), result.size)
    return result
