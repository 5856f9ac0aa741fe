cdef extern from "cluster/cluster.h" nogil:
    ctypedef struct fm_cloud:
        pass

    ctypedef struct fm_lloyd:
        double *centres
        int64_t count, max_steps
        double tolerance
        int32_t *labels
        double *squares
        int64_t steps
        bint is_settled

    ctypedef enum fm_linkage:
        pass

    ctypedef enum fm_separation:
        pass

    ctypedef struct fm_merge:
        pass

    fm_status fm_cloud_new(fm_context *, const fm_matrix *, const double *, int64_t, bint is_reused, fm_cloud **)
    void fm_cloud_free(fm_cloud *)
    fm_status fm_label_rows(fm_context *, fm_cloud *, const double *, int64_t, int32_t *labels, double *squares)
    fm_status fm_seed_centres(fm_context *, fm_cloud *, uint64_t seed, int64_t count, int64_t trials, int64_t *rows)
    fm_status fm_run_lloyd(fm_context *, fm_cloud *, fm_lloyd *)
    fm_status fm_link_rows(fm_context *, const fm_matrix *, fm_separation, fm_linkage, fm_merge *)


cdef class Cloud:
    """See fm_cloud. With no weights it can only be labelled. It serves one thread at a time."""

    cdef fm_cloud *cloud
    cdef Matrix rows
    cdef Job job
    cdef object weights
    cdef int64_t count, trials

    def __cinit__(self, Job job not None, X, int64_t count, weights=None, int64_t trials=0):
        self.job, self.rows, self.count, self.weights, self.trials = job, as_matrix(X), count, weights, trials
        cdef int64_t most = max(count, trials)
        if not (count > 0 and trials >= 0 and most <= INT32_MAX - 64 and self.rows.view.rows > 0):
            raise ValueError(f"There must be rows, and from 1 to {INT32_MAX - 64} centres and trials.")
        cdef const double *given = vector_of(weights, self.rows.view.rows)
        with nogil:
            status = fm_cloud_new(job.open(), &self.rows.view, given, most, given != NULL, &self.cloud)
        job.close(status)

    def __dealloc__(self):
        fm_cloud_free(self.cloud)

    def label(self, centres not None, bint measures=False):
        """The labels, and if asked the squared distances."""
        cdef const double *given = grid_of(centres, self.count, self.rows.view.columns)
        labels, squares = empty(self.rows.view.rows, int32), empty(self.rows.view.rows) if measures else None
        cdef int32_t *first = <int32_t *>address(labels)
        cdef double *second = <double *>address(squares)
        with nogil:
            status = fm_label_rows(self.job.open(), self.cloud, given, self.count, first, second)
        self.job.close(status)
        return labels, squares

    def seed(self, uint64_t seed):
        rows = empty(self.count, int64)
        cdef int64_t *out = <int64_t *>address(rows)
        with nogil:
            status = fm_seed_centres(self.job.open(), self.cloud, seed, self.count, self.trials, out)
        self.job.close(status)
        return rows

    def settle(self, start, int64_t max_steps, double tolerance):
        """The centres, labels, squared distances and steps, and whether it settled."""
        centres = np.array(start, float64, order="C")
        labels, squares = empty(self.rows.view.rows, int32), empty(self.rows.view.rows)
        cdef double *moving = <double *>grid_of(centres, self.count, self.rows.view.columns)
        cdef fm_lloyd run = fm_lloyd(
            moving, self.count, max_steps, tolerance, <int32_t *>address(labels), <double *>address(squares), 0, False
        )
        with nogil:
            status = fm_run_lloyd(self.job.open(), self.cloud, &run)
        self.job.close(status)
        return centres, labels, squares, run.steps, run.is_settled


def link_rows(Job job not None, X, int separation, int linkage):
    cdef Matrix rows = as_matrix(X)
    merges = empty((rows.view.rows - 1, 4))
    cdef fm_merge *out = <fm_merge *>address(merges)
    with nogil:
        status = fm_link_rows(job.open(), &rows.view, <fm_separation>separation, <fm_linkage>linkage, out)
    job.close(status)
    return merges
