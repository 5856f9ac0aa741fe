from libc.stdint cimport int8_t, int32_t, uint8_t
from libc.stdlib cimport free


cdef extern from "tree/tree.h" nogil:
    ctypedef struct fm_table:
        pass

    ctypedef enum fm_criterion:
        pass

    ctypedef enum fm_splitter:
        pass

    ctypedef enum fm_boosting_loss:
        pass

    ctypedef struct fm_tree_settings:
        fm_criterion criterion
        fm_splitter splitter
        int64_t max_depth, min_split, min_leaf, max_features, max_leaves
        double min_leaf_share, min_branch_weight, min_decrease, complexity_cost
        const int8_t *monotonic
        int (*make_test)(void *, const int32_t *, int64_t, int32_t *) noexcept
        void *maker_state

    ctypedef struct fm_tree_task:
        const fm_table *table
        fm_tree_shape shape
        const double *y
        const double *weights
        fm_tree_settings settings

    ctypedef struct fm_forest_plan:
        const uint64_t *seeds
        int64_t count, draws
        bint balances

    ctypedef struct fm_column_score:
        pass

    ctypedef struct fm_booster:
        fm_boosting_loss loss
        double rate
        int64_t classes, rows
        const double *y
        double *weights

    ctypedef struct fm_round_report:
        double error, weight
        int64_t verdict

    fm_status fm_table_new(fm_context *, const fm_matrix *, const uint8_t *, int64_t max_bins, fm_table **)
    void fm_table_free(fm_table *)
    fm_status fm_grow_forest(fm_context *, const fm_tree_task *, const fm_forest_plan *, fm_tree *)
    fm_status fm_draw_sample(
        fm_context *, uint64_t seed, const double *, int64_t rows, int64_t draws, double *scratch, double *counts
    )
    fm_status fm_score_columns(fm_context *, const fm_tree_task *, fm_column_score *, double *impurity)
    fm_round_report fm_boost_once(const fm_booster *, double *predicted)
    fm_status fm_boost_trees(
        fm_context *,
        const fm_tree_task *,
        const fm_forest_plan *,
        const fm_booster *,
        const fm_matrix *,
        fm_tree *,
        fm_round_report *,
    )


cdef fm_booster booster_of(boosting) except *:
    """It holds for as long as the caller keeps the arrays."""
    cdef double[::1] weights = boosting.weights
    cdef int64_t rows = weights.shape[0]
    return fm_booster(boosting.loss, boosting.rate, boosting.classes, rows, vector_of(boosting.y, rows), &weights[0])


cdef class TreeGrower:
    """Ranked columns, their targets, and the settings. The caller has checked them all. See fm_tree_task."""

    cdef fm_table *table
    cdef fm_tree_task task
    cdef Job job
    cdef object held, make_test

    def __cinit__(self, Job job not None, X, categorical, shape, y, weights, settings, make_test=None):
        cdef Matrix matrix = Matrix(X if isinstance(X, ndarray) else X.T.tocsr())
        self.job, self.held, self.make_test = job, (y, weights, settings), make_test
        cdef const uint8_t *flags = <const uint8_t *>address(categorical)
        cdef int64_t max_bins = settings.max_bins
        cdef fm_status status
        with nogil:
            status = fm_table_new(job.open(), &matrix.view, flags, max_bins, &self.table)
        job.close(status)
        self.task = fm_tree_task(
            self.table,
            tree_shape(shape),
            <const double *>address(y),
            vector_of(weights, X.shape[0]),
            fm_tree_settings(
                settings.criterion,
                settings.splitter,
                settings.max_depth,
                settings.min_split,
                settings.min_leaf,
                settings.max_features,
                settings.max_leaves,
                settings.min_leaf_share,
                settings.min_branch_weight,
                settings.min_decrease,
                settings.complexity_cost,
                <const int8_t *>address(settings.monotonic),
                call_test_maker,
                <void *>self,
            ),
        )

    def __dealloc__(self):
        fm_table_free(self.table)

    def grow(self, const uint64_t[::1] seeds not None, int64_t draws=0, bint balances=False, boosting=None, X=None):
        """A packed tree for each seed, or None where there was no time or need; and boosting's reports."""
        cdef fm_forest_plan plan = fm_forest_plan(&seeds[0], seeds.shape[0], draws, balances)
        cdef bytearray memory = bytearray(plan.count * sizeof(fm_tree))
        cdef fm_tree *trees = <fm_tree *><char *>memory
        reports = zeros(plan.count, [("error", float64), ("weight", float64), ("verdict", int64)])
        cdef fm_round_report *rounds = <fm_round_report *>address(reports)
        cdef fm_booster booster
        cdef Matrix matrix
        cdef fm_status status
        if boosting is None:
            with nogil:
                status = fm_grow_forest(self.job.open(), &self.task, &plan, trees)
        else:
            booster, matrix = booster_of(boosting), Matrix(X)
            with nogil:
                status = fm_boost_trees(self.job.open(), &self.task, &plan, &booster, &matrix.view, trees, rounds)
        cdef int64_t i
        try:
            self.job.close(status)
            grown = [adopt_tree(&trees[i], self.task.shape) if trees[i].memory else None for i in range(plan.count)]
            return grown, reports
        finally:
            for i in range(plan.count):
                free(trees[i].memory)

    def score_columns(self):
        """The root's impurity, and each column's gain, split information and threshold."""
        scores = empty((self.task.shape.features, 3), float64)
        cdef fm_column_score *out = <fm_column_score *>address(scores)
        cdef double impurity = 0
        cdef fm_status status
        with nogil:
            status = fm_score_columns(self.job.open(), &self.task, out, &impurity)
        self.job.close(status)
        return impurity, *scores.T


cdef int call_test_maker(void *state, const int32_t *rows, int64_t count, int32_t *branches) noexcept with gil:
    grower = <TreeGrower>state
    cdef const int64_t[::1] found
    cdef int64_t i
    try:
        chosen = empty(count, np.int32)
        memcpy(address(chosen), rows, count * sizeof(int32_t))
        if (made := grower.make_test(chosen)) is None:
            return 0
        found = made
        for i in range(count):
            branches[i] = <int32_t>found[i]
        return made.max() + 1
    except BaseException as error:
        grower.job.error = error
        return -1


def draw_sample(uint64_t seed, const double[::1] weights not None, int64_t draws):
    """How often each row is drawn."""
    cdef double[:, ::1] memory = empty((2, weights.shape[0]), float64)
    cdef Job job = Job.__new__(Job)
    cdef fm_status status
    with nogil:
        status = fm_draw_sample(job.open(), seed, &weights[0], weights.shape[0], draws, &memory[0, 0], &memory[1, 0])
    job.close(status)
    return memory.base[1].astype(int64)


def boost_once(boosting, predicted):
    """The learner's error, its weight and the verdict. It changes the rows' weights."""
    cdef fm_booster booster = booster_of(boosting)
    losses = np.array(predicted, float64)
    cdef fm_round_report report = fm_boost_once(&booster, <double *>vector_of(losses, booster.rows))
    return report.error, report.weight, report.verdict
