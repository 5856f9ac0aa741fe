cdef extern from "series/series.h" nogil:
    ctypedef struct fm_orders:
        int64_t ar, differences, ma

    ctypedef struct fm_arima:
        const double *values
        int64_t length
        fm_orders plain, seasonal
        int64_t period

    ctypedef struct fm_arima_score:
        double log_likelihood, deviation
        int64_t count

    ctypedef struct fm_arima_fit:
        fm_arima model
        bint fits_mean, is_conditional
        int64_t max_steps
        double *point
        fm_arima_score score
        int64_t steps
        double shortfall

    int64_t fm_count_coefficients(const fm_arima *)
    fm_status fm_score_arima(fm_context *, const fm_arima *, const double *points, int64_t count, fm_arima_score *)
    fm_status fm_predict_arima(fm_context *, const fm_arima *, const double *, bint is_exact, double *, double *)
    fm_status fm_fit_arimas(fm_context *, fm_arima_fit *, int64_t count)


cdef object arima_score = np.dtype([("log_likelihood", float64), ("deviation", float64), ("count", int64)])


cdef fm_arima arima_of(values, orders) except *:
    """It holds for as long as the caller keeps the values, which `Orders.check` has passed."""
    cdef fm_arima model
    model.values, model.length = vector_of(values, len(values)), len(values)
    model.plain.ar, model.plain.differences, model.plain.ma = orders[:3]
    model.seasonal.ar, model.seasonal.differences, model.seasonal.ma, model.period = orders[3:]
    return model


def score_arima(Job job not None, values not None, orders, points not None):
    cdef fm_arima model = arima_of(values, orders)
    cdef int64_t count = len(points)
    cdef const double *given = grid_of(points, count, fm_count_coefficients(&model) + 1)
    scores = empty(count, arima_score)
    cdef fm_arima_score *out = <fm_arima_score *>address(scores)
    with nogil:
        status = fm_score_arima(job.open(), &model, given, count, out)
    job.close(status)
    return scores


def predict_arima(Job job not None, values not None, orders, point not None, bint is_exact):
    """The predictions, and their variances."""
    cdef fm_arima model = arima_of(values, orders)
    cdef const double *given = vector_of(point, fm_count_coefficients(&model) + 1)
    predictions, variances = empty(model.length), empty(model.length)
    cdef double *first = <double *>address(predictions)
    cdef double *second = <double *>address(variances)
    with nogil:
        status = fm_predict_arima(job.open(), &model, given, is_exact, first, second)
    job.close(status)
    return predictions, variances


def fit_arimas(Job job not None, list requests, bint is_conditional, int64_t max_steps):
    """A request is values, orders and whether to fit a mean. Each gives a point, a score, steps and any shortfall."""
    cdef int64_t count = len(requests), k
    cdef bytearray memory = bytearray(count * sizeof(fm_arima_fit))
    cdef fm_arima_fit *fits = <fm_arima_fit *><char *>memory
    points = []
    for k in range(count):
        values, orders, fits[k].fits_mean = requests[k]
        fits[k].model, fits[k].is_conditional, fits[k].max_steps = arima_of(values, orders), is_conditional, max_steps
        points.append(empty(fm_count_coefficients(&fits[k].model) + 1))
        fits[k].point = <double *>address(points[k])
    with nogil:
        status = fm_fit_arimas(job.open(), fits, count)
    job.close(status)
    return [
        (points[k], fits[k].score.log_likelihood, fits[k].score.deviation, fits[k].score.count)
        + (fits[k].steps, fits[k].shortfall)
        for k in range(count)
    ]
