cdef extern from "series/series.h" nogil:
    ctypedef struct fm_channel:
        pass

    ctypedef struct fm_lag_term:
        int64_t earlier, channel, lag

    ctypedef struct fm_lag_table:
        const double *channels
        int64_t length, first
        const fm_lag_term *terms
        int64_t count

    ctypedef struct fm_feedback:
        const double *coefficients
        int64_t order

    ctypedef struct fm_term_filter:
        fm_feedback feedback
        const double *gains
        int64_t count

    ctypedef struct fm_plant:
        fm_lag_table columns
        int64_t spare, size, order, filtered
        const int64_t *factors

    ctypedef struct fm_plant_outcome:
        double squares
        int64_t steps
        double gain

    ctypedef struct fm_recursion:
        int64_t noise_order
        double forgetting
        bint filters

    fm_status fm_standardise(double *channels, int64_t count, int64_t length, bint centres, fm_channel *)
    bint fm_is_stable(fm_feedback, double *scratch)
    fm_status fm_feed_back(fm_context *, fm_feedback, double *values, int64_t step, int64_t first, int64_t length)
    fm_status fm_evaluate_terms(fm_context *, const fm_lag_table *, const double *weights, double *out)
    fm_status fm_multiply_terms(fm_context *, const fm_lag_table *, fm_term_filter, double *out)
    fm_status fm_search_plant(fm_context *, const fm_plant *, int64_t max_steps, double *parameters, fm_plant_outcome *)
    fm_status fm_run_freely(fm_context *, const fm_lag_table *, const fastml_function *, int64_t *reached)
    int64_t fm_recursion_size(int64_t terms, int64_t noise_order)
    fm_status fm_run_recursion(fm_context *, const fm_lag_table *, fm_recursion, double *state, double *, double *)


def standardise(double[:, ::1] channels not None, bint centres):
    """Each one's centre, scale, least and greatest, as rows; or None if any value is not finite."""
    result = empty((channels.shape[0], 4))
    cdef fm_channel *out = <fm_channel *>address(result)
    with nogil:
        status = fm_standardise(&channels[0, 0], channels.shape[0], channels.shape[1], centres, out)
    return result.T if status == FM_OK else None


cdef fm_feedback feedback_of(coefficients) except *:
    cdef int64_t order = 0 if coefficients is None else len(coefficients)
    return fm_feedback(vector_of(coefficients, order), order)


def is_stable(coefficients not None):
    scratch = empty(len(coefficients))
    return fm_is_stable(feedback_of(coefficients), <double *>address(scratch))


def feed_back(Job job not None, coefficients not None, double[:] values not None, size_t first):
    cdef fm_feedback feedback = feedback_of(coefficients)
    with nogil:
        status = fm_feed_back(job.open(), feedback, &values[0], values.strides[0] // 8, first, values.shape[0])
    job.close(status)


def recursion_size(int64_t terms, int64_t noise_order):
    return fm_recursion_size(terms, noise_order)


cdef class Lags:
    """See fm_lag_table. It reads the channels in place."""

    cdef fm_lag_table view
    cdef Job job
    cdef tuple held

    def __cinit__(
        self,
        Job job not None,
        const double[:, ::1] channels not None,
        const int64_t[:, ::1] terms not None,
        int64_t first,
    ):
        cdef int64_t k, count = terms.shape[0]
        cdef bint is_sound = terms.shape[1] == 3 and count > 0 and 0 <= first < channels.shape[1]
        for k in range(count if is_sound else 0):
            is_sound &= terms[k, 0] < k and terms[k, 1] < channels.shape[0] and -INT32_MAX < terms[k, 2] < INT32_MAX
        if not is_sound:
            raise ValueError("The model is damaged: its terms do not fit its signals. Fit it again.")
        self.job, self.held = job, (channels.base, terms.base)
        self.view = fm_lag_table(&channels[0, 0], channels.shape[1], first, <const fm_lag_term *>&terms[0, 0], count)

    cdef int evaluate(self, const double *weights, double *out) except -1:
        with nogil:
            status = fm_evaluate_terms(self.job.open(), &self.view, weights, out)
        return self.job.close(status)

    def weigh(self, weights not None, out not None):
        """Writes `out`, which is as long as a channel, from the first sample on."""
        self.evaluate(vector_of(weights, self.view.count), <double *>vector_of(out, self.view.length))

    def matrix(self):
        """A row for each sample."""
        result = empty((self.view.count, self.view.length - self.view.first))
        self.evaluate(NULL, <double *>address(result))
        return result.T

    def products(self):
        result = empty((self.view.count, self.view.count))
        cdef double *out = <double *>address(result)
        with nogil:
            status = fm_multiply_terms(self.job.open(), &self.view, fm_term_filter(fm_feedback(NULL, 0), NULL, 0), out)
        self.job.close(status)
        return result

    def search(self, start, int64_t max_steps, int64_t order, int64_t filtered, factors):
        """See fm_plant. It returns the parameters, and then what fm_plant_outcome holds."""
        parameters = np.array(start, float64)
        cdef int64_t size = len(parameters), errors = size if factors is None else filtered
        if not 0 <= order < filtered <= errors < self.view.count:
            raise ValueError("The columns do not fit the parameters.")
        cdef fm_plant plant = fm_plant(self.view, self.view.terms[errors].channel, size, order, filtered, NULL)
        plant.factors = labels_of(factors, 2 * filtered, size + 2)
        cdef double *moved = <double *>address(parameters)
        cdef fm_plant_outcome found
        with nogil:
            status = fm_search_plant(self.job.open(), &plant, max_steps, moved, &found)
        self.job.close(status)
        return parameters, found.squares, found.steps, found.gain

    def run_freely(self, uintptr_t function):
        """Writes the first channel, and returns how far it got."""
        cdef int64_t reached = 0
        with nogil:
            status = fm_run_freely(self.job.open(), &self.view, <const fastml_function *>function, &reached)
        self.job.close(status)
        return reached

    def learn(self, state not None, unsigned short order, double forgetting, bint filters, bint keeps_history):
        """Changes the state, and returns the errors and any history."""
        cdef double *kept = <double *>vector_of(state, fm_recursion_size(self.view.count, order))
        errors = empty(self.view.length - self.view.first)
        history = empty((len(errors), self.view.count + order)) if keeps_history else None
        cdef double *first = <double *>address(errors)
        cdef double *second = <double *>address(history)
        cdef fm_recursion recursion = fm_recursion(order, forgetting, filters)
        with nogil:
            status = fm_run_recursion(self.job.open(), &self.view, recursion, kept, first, second)
        self.job.close(status)
        return errors, history
