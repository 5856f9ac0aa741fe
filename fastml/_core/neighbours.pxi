from libc.stdlib cimport calloc


cdef extern from "neighbours/neighbours.h" nogil:
    ctypedef struct fm_metric:
        double power
        bint is_cosine

    ctypedef struct fm_index:
        pass

    ctypedef struct fm_neighbour:
        double distance
        int64_t point

    ctypedef struct fm_neighbourhood:
        fm_neighbour *items
        int64_t count

    ctypedef struct fm_search:
        int64_t count
        double *distances
        int64_t *points
        double radius
        fm_neighbourhood *within
        int64_t first_point
        const double *radii

    fm_status fm_index_new(fm_context *, const fm_matrix *, const fm_matrix *transposed, fm_metric, fm_index **)
    void fm_index_free(fm_index *)
    fm_status fm_find_neighbours(fm_context *, const fm_index *, const fm_matrix *, const fm_search *)


cdef class NeighbourIndex:
    """See fm_index. With no points, its queries are rows of distances."""

    cdef fm_index *index
    cdef Matrix points, transposed

    def __cinit__(self, points=None, double power=2, bint is_cosine=False, n_jobs=None):
        if points is None:
            return
        cdef Job job = Job(n_jobs)
        cdef const fm_matrix *transposed = NULL
        self.points = Matrix(points)
        if self.points.view.rows == 0 or self.points.view.columns == 0:
            raise ValueError("There are no points to search.")
        if self.points.view.indptr:
            self.transposed = Matrix(points.T.tocsr())
            transposed = &self.transposed.view
        with nogil:
            status = fm_index_new(job.open(), &self.points.view, transposed, fm_metric(power, is_cosine), &self.index)
        job.close(status)

    def __dealloc__(self):
        fm_index_free(self.index)

    cdef int run(self, Matrix queries, fm_search *search, n_jobs) except -1:
        if self.index and (
            queries.view.columns != self.points.view.columns
            or (queries.view.indptr == NULL) != (self.transposed is None)
        ):
            raise ValueError(f"X must have {self.points.view.columns} features, and be sparse if the points are.")
        cdef Job job = Job.__new__(Job, n_jobs)
        with nogil:
            status = fm_find_neighbours(job.open(), self.index, &queries.view, search)
        return job.close(status)

    def nearest(self, X, int64_t count, int64_t first_point, n_jobs):
        """Distances and points."""
        cdef Matrix queries = as_matrix(X)
        distances, points = empty((queries.view.rows, count)), empty((queries.view.rows, count), int64)
        cdef fm_search search = fm_search(
            count, <double *>address(distances), <int64_t *>address(points), 0, NULL, first_point, NULL
        )
        if count:
            self.run(queries, &search, n_jobs)
        return distances, points

    def within(self, X, radius, int64_t first_point, n_jobs):
        """Distances and points for one query after another, and how many each has. The radius may be an array."""
        cdef Matrix queries = as_matrix(X)
        cdef int64_t rows = queries.view.rows, i, k, at = 0
        cdef int64_t[::1] counts = empty(rows, int64), points
        cdef double[::1] distances
        cdef fm_search search = fm_search(0, NULL, NULL, 0, NULL, first_point, NULL)
        if getattr(radius, "ndim", 0):
            search.radii = vector_of(radius, rows)
        else:
            search.radius = radius
        search.within = <fm_neighbourhood *>calloc(rows + 1, sizeof(fm_neighbourhood))
        if not search.within:
            raise MemoryError()
        try:
            self.run(queries, &search, n_jobs)
            for i in range(rows):
                counts[i] = search.within[i].count
            total = counts.base.sum()
            distances, points = empty(total), empty(total, int64)
            for i in range(rows):
                for k in range(counts[i]):
                    distances[at], points[at] = search.within[i].items[k].distance, search.within[i].items[k].point
                    at += 1
            return distances.base, points.base, counts.base
        finally:
            for i in range(rows):
                free(search.within[i].items)
            free(search.within)
