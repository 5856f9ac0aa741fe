from libc.math cimport NAN


cdef extern from "moments/moments.h" nogil:
    ctypedef struct fm_weighted_rows:
        const fm_matrix *X
        const double *weights
        const int64_t *groups
        int64_t group_count
        const double *centres
        bint in_floats

    ctypedef struct fm_group_sums:
        double *sums
        double *squares
        double threshold

    ctypedef bint fm_flag "bool"

    fm_status fm_sum_groups(fm_context *, const fm_weighted_rows *, fm_group_sums, fm_flag *has_negatives)
    fm_status fm_group_moments(fm_context *, fm_weighted_rows, double *weights, double *means, double *variances)
    fm_status fm_scatter(fm_context *, const fm_weighted_rows *, const double *extras, int64_t count, double *out)
    void fm_steady_signs(const fm_matrix *directions, double *out)
    fm_status fm_find_moments(
        fm_context *, fm_weighted_rows, const double *extras, int64_t count, double *means, double *scatter, double *
    )


cdef Matrix as_matrix(X):
    return X if isinstance(X, Matrix) else Matrix.__new__(Matrix, X)


cdef const double *grid_of(const double[:, ::1] values, int64_t rows, int64_t columns) except? NULL:
    """It holds for as long as the caller keeps the array."""
    if values is None:
        return NULL
    if values.shape[0] != rows or values.shape[1] != columns:
        raise ValueError(f"Expected {rows} x {columns} values, but got {values.shape[0]} x {values.shape[1]}.")
    return &values[0, 0]


cdef const int64_t *labels_of(const int64_t[::1] labels, int64_t size, int64_t limit) except? NULL:
    if labels is None:
        return NULL
    if labels.shape[0] != size:
        raise ValueError(f"Expected {size} labels, but got {labels.shape[0]}.")
    check_indices(labels, limit, "labels")
    return &labels[0]


cdef fm_weighted_rows weighted_rows(Matrix matrix, weights, groups, int64_t count, centres, int64_t extras) except *:
    cdef int64_t rows = matrix.view.rows
    if rows == 0:
        raise ValueError("There are no rows to fit.")
    return fm_weighted_rows(
        &matrix.view,
        vector_of(weights, rows),
        labels_of(groups, rows, count),
        count,
        grid_of(centres, count, matrix.view.columns + extras),
        False,
    )


def sum_groups(Job job not None, X, weights, groups, int64_t count, centres=None, bint squares=False, threshold=None):
    """Each group's sums, its squares or None, and whether any value is negative."""
    cdef Matrix matrix = as_matrix(X)
    cdef fm_weighted_rows rows = weighted_rows(matrix, weights, groups, count, centres, 0)
    first = empty((count, matrix.view.columns))
    second = empty((count, matrix.view.columns)) if squares else None
    cdef fm_group_sums out = fm_group_sums(
        <double *>address(first), <double *>address(second), NAN if threshold is None else threshold
    )
    cdef fm_flag has_negatives = False
    with nogil:
        status = fm_sum_groups(job.open(), &rows, out, &has_negatives)
    job.close(status)
    return first, second, bool(has_negatives)


def group_moments(Job job not None, X, weights, groups, int64_t count):
    cdef Matrix matrix = as_matrix(X)
    cdef fm_weighted_rows rows = weighted_rows(matrix, weights, groups, count, None, 0)
    result = empty(count), empty((count, matrix.view.columns)), empty((count, matrix.view.columns))
    cdef double *totals = <double *>address(result[0])
    cdef double *means = <double *>address(result[1])
    cdef double *variances = <double *>address(result[2])
    with nogil:
        status = fm_group_moments(job.open(), rows, totals, means, variances)
    job.close(status)
    return result


def scatter(Job job not None, X, weights, centres not None, groups=None, extras=None, bint in_floats=False):
    cdef Matrix matrix = as_matrix(X)
    cdef int64_t count = 0 if extras is None else extras.shape[1]
    cdef fm_weighted_rows rows = weighted_rows(matrix, weights, groups, len(centres), centres, count)
    cdef const double *others = grid_of(extras, matrix.view.rows, count)
    rows.in_floats = in_floats
    result = empty((matrix.view.columns + count + 1,) * 2)
    cdef double *out = <double *>address(result)
    with nogil:
        status = fm_scatter(job.open(), &rows, others, count, out)
    job.close(status)
    return result


def find_moments(Job job not None, X, weights, extras=None, bint in_floats=False):
    """The means, the scatter about them, and the whole weight. `in_floats` is for dense float32 rows alone."""
    cdef Matrix matrix = as_matrix(X)
    cdef int64_t count = 0 if extras is None else extras.shape[1]
    cdef fm_weighted_rows rows = weighted_rows(matrix, weights, None, 1, None, count)
    cdef const double *others = grid_of(extras, matrix.view.rows, count)
    rows.in_floats = in_floats
    means, result = empty(matrix.view.columns + count), empty((matrix.view.columns + count,) * 2)
    cdef double *first = <double *>address(means)
    cdef double *second = <double *>address(result)
    cdef double weight = 0
    with nogil:
        status = fm_find_moments(job.open(), rows, others, count, first, second, &weight)
    job.close(status)
    return means, result, weight


def with_steady_signs(directions):
    """A copy in float64, in which each row's largest entry is positive."""
    cdef Matrix matrix = as_matrix(directions)
    result = empty((matrix.view.rows, matrix.view.columns))
    fm_steady_signs(&matrix.view, <double *>address(result))
    return result
