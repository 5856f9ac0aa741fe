cdef extern from "glm/glm.h" nogil:
    ctypedef struct fm_objective:
        const fm_matrix *X
        const double *centre
        const double *weights
        const int64_t *labels
        const double *targets
        int64_t target_count, outputs
        double l2

    ctypedef struct fm_evaluation:
        double loss
        double *gradient
        double *deltas
        double *curvatures

    int64_t FM_REMEMBERED_STEPS

    ctypedef struct fm_memory:
        int64_t features, outputs, count
        const double *offsets
        const double *inverse_diagonal
        fm_triangle factor
        double scale
        double *pairs

    ctypedef struct fm_point:
        const double *parameters
        const double *gradient

    ctypedef struct fm_lasso_problem:
        int64_t features
        const double *gram
        const fm_matrix *columns
        const double *offsets
        const double *unit
        const double *target
        double target_squares

    ctypedef struct fm_lasso_settings:
        double l1, l2, step_tolerance, gap_tolerance
        int64_t max_rounds
        bint positive

    ctypedef struct fm_lasso_report:
        int64_t rounds
        double gap

    ctypedef struct fm_online_settings:
        bint is_perceptron, fits_intercept, shuffles
        double l1, l2
        uint64_t seed

    ctypedef struct fm_online_unit:
        int64_t label, output
        double rate, own_factor, others_factor, loss

    ctypedef struct fm_online_lesson:
        const fm_matrix *X
        const int64_t *rows
        const int64_t *labels
        const double *weights
        int64_t count

    fm_status fm_evaluate_objective(fm_context *, const fm_objective *, const double *parameters, fm_evaluation *)
    fm_status fm_remember_step(fm_context *, fm_memory *, fm_point, fm_point, bint rescales)
    fm_status fm_find_direction(fm_context *, const fm_memory *, const double *, double *, double *, double *)
    fm_status fm_lasso_path(
        fm_context *, const fm_lasso_problem *, const fm_lasso_settings *, int64_t, double *, fm_lasso_report *
    )
    fm_status fm_online_epoch(
        fm_context *, const fm_online_settings *, const fm_online_lesson *, fm_online_unit *, int64_t, double *
    )


cdef object lasso_report = np.dtype([("rounds", int64), ("gap", float64)])
ONLINE_UNIT = np.dtype(
    [("label", int64), ("output", int64)]
    + [(name, float64) for name in ("rate", "own_factor", "others_factor", "loss")]
)


cdef class Objective:
    """See fm_objective."""

    cdef fm_objective view
    cdef tuple held

    def __cinit__(self, X, weights not None, int64_t outputs, centre=None, labels=None, targets=None, l2=0):
        cdef Matrix matrix = as_matrix(X)
        cdef int64_t rows = matrix.view.rows, count = 0 if targets is None else targets.shape[1]
        self.held = (matrix, weights, centre, labels, targets)
        self.view = fm_objective(
            &matrix.view,
            vector_of(centre, matrix.view.columns),
            vector_of(weights, rows),
            labels_of(labels, rows, max(2, outputs)),
            grid_of(targets, rows, count),
            count,
            outputs,
            l2,
        )

    def evaluate(self, Job job not None, parameters not None, deltas=None, curvatures=None):
        """The loss and its gradient. It fills in the last two, if they are given."""
        cdef int64_t rows = self.view.X.rows, outputs = self.view.outputs
        cdef const double *values = grid_of(parameters, self.view.X.columns + 1, outputs)
        gradient = empty(parameters.shape)
        cdef fm_evaluation out = fm_evaluation(
            0,
            <double *>address(gradient),
            <double *>grid_of(deltas, rows, outputs),
            <double *>vector_of(curvatures, rows),
        )
        with nogil:
            status = fm_evaluate_objective(job.open(), &self.view, values, &out)
        job.close(status)
        return out.loss, gradient


cdef class Memory:
    """See fm_memory."""

    cdef fm_memory view
    cdef object offsets, pairs, inverse

    def __cinit__(self, offsets not None, int64_t outputs):
        self.offsets, self.pairs = offsets, empty((FM_REMEMBERED_STEPS + 1, 2, len(offsets) + 1, outputs))
        self.view.features, self.view.outputs = len(offsets), outputs
        self.view.offsets, self.view.pairs = vector_of(offsets, len(offsets)), <double *>address(self.pairs)

    @property
    def count(self):
        return self.view.count

    def stand_on(self, inverse not None, bint forgets):
        """A factor, or the inverse of a diagonal. This comes before the other methods."""
        self.inverse, self.view.scale, self.view.factor.size = inverse, 1, 0
        self.view.count *= not forgets
        if isinstance(inverse, Triangle):
            self.view.factor = (<Triangle>inverse).view
        else:
            self.view.inverse_diagonal = vector_of(inverse, self.view.features + 1)

    cdef const double *values_of(self, array) except NULL:
        return grid_of(array, self.view.features + 1, self.view.outputs)

    def remember(self, Job job not None, old, new, bint rescales):
        cdef fm_point start = fm_point(self.values_of(old.parameters), self.values_of(old.gradient))
        cdef fm_point end = fm_point(self.values_of(new.parameters), self.values_of(new.gradient))
        with nogil:
            status = fm_remember_step(job.open(), &self.view, start, end, rescales)
        job.close(status)

    def direction(self, Job job not None, gradient):
        """The direction, the fall that its slope promises, and the gradient's largest part."""
        cdef const double *slopes = self.values_of(gradient)
        result = empty(gradient.shape)
        cdef double *out = <double *>address(result)
        cdef double promised = 0, steepest = 0
        with nogil:
            status = fm_find_direction(job.open(), &self.view, slopes, out, &promised, &steepest)
        job.close(status)
        return result, promised, steepest


def lasso_path(Job job not None, problem, list penalties, settings, start):
    """The solutions, and their reports. Each penalty is an l1 and an l2."""
    cdef fm_lasso_problem view = fm_lasso_problem(len(start), NULL, NULL, NULL, NULL, NULL, problem.target_squares)
    cdef Matrix columns = None if problem.columns is None else as_matrix(problem.columns)
    cdef int64_t length = view.features if columns is None else columns.view.columns, count = len(penalties), k
    if columns is not None:
        view.columns = &columns.view
    view.gram = grid_of(problem.gram, view.features, view.features)
    view.offsets, view.unit = vector_of(problem.offsets, view.features), vector_of(problem.unit, length)
    view.target = vector_of(problem.target, length)
    cdef bytearray memory = bytearray(count * sizeof(fm_lasso_settings))
    cdef fm_lasso_settings *each = <fm_lasso_settings *><char *>memory
    for k in range(count):
        each[k].l1, each[k].l2 = penalties[k]
        each[k].step_tolerance, each[k].gap_tolerance, each[k].max_rounds, each[k].positive = settings
    solutions, reports = empty((count, view.features)), empty(count, lasso_report)
    solutions[0] = start
    cdef double *out = <double *>address(solutions)
    cdef fm_lasso_report *told = <fm_lasso_report *>address(reports)
    with nogil:
        status = fm_lasso_path(job.open(), &view, each, count, out, told)
    job.close(status)
    return solutions, reports


def online_epoch(
    Job job not None,
    settings,
    Matrix X not None,
    const int64_t[::1] rows not None,
    const int64_t[::1] labels not None,
    weights not None,
    units,
    parameters not None,
):
    """It changes the units and the parameters."""
    cdef fm_online_settings chosen = settings._asdict()
    cdef fm_online_lesson lesson = fm_online_lesson(
        &X.view, &rows[0], &labels[0], vector_of(weights, X.view.rows), rows.shape[0]
    )
    cdef fm_online_unit *each = <fm_online_unit *>address(units)
    cdef double *values = <double *>grid_of(parameters, len(parameters), X.view.columns + 1)
    cdef int64_t count = len(units)
    with nogil:
        status = fm_online_epoch(job.open(), &chosen, &lesson, each, count, values)
    job.close(status)
