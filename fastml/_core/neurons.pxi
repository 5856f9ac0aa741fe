cdef extern from "neurons/neurons.h" nogil:
    ctypedef struct fm_grid:
        double *values
        int64_t rows, columns, stride

    ctypedef struct fm_map_schedule:
        double first_rate, last_rate, first_radius, last_radius

    ctypedef struct fm_map:
        double *weights
        const double *places
        int64_t units
        const double *centre
        double scale
        fm_map_schedule schedule
        uint64_t seed
        int64_t passes

    ctypedef enum fm_art_kind:
        FM_FUZZY_ART

    ctypedef struct fm_art:
        fm_art_kind kind
        const double *origin
        const double *scales
        double vigilance, choice, rate
        double *prototypes
        double *counts
        int64_t count, room
        double change

    ctypedef struct fm_hopfield:
        const double *weights
        int64_t units, max_sweeps
        double tolerance
        int64_t hot_sweeps
        double temperature
        uint64_t seed

    ctypedef struct fm_candidates:
        fm_grid values, errors
        double *weights
        double *scores
        int64_t count, epochs
        double decay

    double fm_map_radius(fm_map_schedule, double done)
    fm_status fm_train_map(fm_context *, const fm_matrix *, fm_map *)
    fm_status fm_learn_categories(fm_context *, const fm_matrix *, fm_art *, int64_t *labels, int64_t *done)
    fm_status fm_find_categories(fm_context *, const fm_matrix *, const fm_art *, int64_t *labels)
    fm_status fm_settle_states(fm_context *, const fm_hopfield *, double *, double *, int64_t, int64_t *unsettled)
    fm_status fm_extend_cascade(fm_context *, fm_grid, const double *weights, int64_t first)
    fm_status fm_train_candidates(fm_context *, const fm_candidates *)


def map_radius(schedule, double done):
    return fm_map_radius(schedule._asdict(), done)


def train_map(Job job not None, X, weights, places, centre, double scale, schedule, uint64_t seed, int64_t passes):
    """Moves the weights, and returns the passes that there was time for."""
    cdef Matrix rows = as_matrix(X)
    cdef int64_t units = len(weights), features = rows.view.columns
    cdef fm_map map = fm_map(
        <double *>grid_of(weights, units, features),
        grid_of(places, units, 2),
        units,
        vector_of(centre, features),
        scale,
        schedule._asdict(),
        seed,
        passes,
    )
    with nogil:
        status = fm_train_map(job.open(), &rows.view, &map)
    job.close(status)
    return map.passes


cdef fm_art art_of(Matrix rows, rule, prototypes) except *:
    kind, origin, scales, vigilance, choice, rate = rule
    cdef int64_t features = rows.view.columns, room = len(prototypes)
    if not room or origin is None or scales is None:
        raise ValueError("The model is damaged: it has no categories.")
    cdef double *values = <double *>grid_of(prototypes, room, features * (1 + (<fm_art_kind>kind == FM_FUZZY_ART)))
    cdef const double *first = vector_of(origin, features)
    return fm_art(kind, first, vector_of(scales, features), vigilance, choice, rate, values, NULL, room, room, 0)


def learn_categories(Job job not None, X, rule, prototypes not None, counts not None, size_t count):
    """Changes the arrays. Returns the labels that there was room for, the new count, and the largest change."""
    cdef Matrix rows = as_matrix(X)
    cdef fm_art art = art_of(rows, rule, prototypes)
    art.counts, art.count = <double *>vector_of(counts, art.room), min(<int64_t>count, art.room)
    labels = empty(rows.view.rows, int64)
    cdef int64_t *out = <int64_t *>address(labels)
    cdef int64_t done = 0
    with nogil:
        status = fm_learn_categories(job.open(), &rows.view, &art, out, &done)
    job.close(status)
    return labels[:done], art.count, art.change


def find_categories(Job job not None, X, rule, prototypes not None):
    cdef Matrix rows = as_matrix(X)
    cdef fm_art art = art_of(rows, rule, prototypes)
    labels = empty(rows.view.rows, int64)
    cdef int64_t *out = <int64_t *>address(labels)
    with nogil:
        status = fm_find_categories(job.open(), &rows.view, &art, out)
    job.close(status)
    return labels


def settle_states(Job job not None, weights not None, states not None, fields not None, cooling):
    """Changes the states and the fields, and returns how many have not settled."""
    cdef int64_t units = len(weights), count = len(states), unsettled = 0
    cdef fm_hopfield network
    network.weights, network.units = grid_of(weights, units, units), units
    network.max_sweeps, network.tolerance, network.seed, network.hot_sweeps, network.temperature = cooling
    cdef double *first = <double *>grid_of(states, count, units)
    cdef double *second = <double *>grid_of(fields, count, units)
    with nogil:
        status = fm_settle_states(job.open(), &network, first, second, count, &unsettled)
    job.close(status)
    return unsettled


cdef fm_grid first_columns(double[:, ::1] values, int64_t columns) except *:
    if not 0 < columns <= values.shape[1]:
        raise ValueError(f"Expected {columns} columns, but got {values.shape[1]}.")
    return fm_grid(&values[0, 0], values.shape[0], columns, values.shape[1])


def extend_cascade(Job job not None, values not None, weights not None, size_t first):
    cdef int64_t count = len(weights)
    cdef fm_grid grid = first_columns(values, first + count)
    cdef const double *given = grid_of(weights, count, grid.stride)
    with nogil:
        status = fm_extend_cascade(job.open(), grid, given, first)
    job.close(status)


def train_candidates(Job job not None, values not None, errors, weights, int64_t epochs, double decay):
    """Changes the weights, which have a row for each value in use, and returns the candidates' scores."""
    cdef fm_candidates pool
    pool.values, pool.errors = first_columns(values, len(weights)), first_columns(errors, errors.shape[1])
    pool.count, pool.epochs, pool.decay = weights.shape[1], epochs, decay
    scores = empty(pool.count)
    pool.weights, pool.scores = <double *>grid_of(weights, len(weights), pool.count), <double *>address(scores)
    with nogil:
        status = fm_train_candidates(job.open(), &pool)
    job.close(status)
    return scores
