cdef extern from "belief/belief.h" nogil:
    ctypedef struct fm_belief_network:
        int64_t count
        const int64_t *sizes
        const int64_t *order
        const int64_t *families
        const int64_t *starts
        const double *chances
        const double *logs
        const int64_t *offsets
        const double *faintest

    ctypedef struct fm_inquiry:
        const int64_t *observed
        const int64_t *asked
        int64_t asked_count
        double *posterior
        int64_t *draws
        int64_t rows
        uint64_t seed
        bint draws_likeliest
        double log_probability, bytes_refused

    fm_status fm_infer(fm_context *, const fm_belief_network *, fm_inquiry *)


cdef class BeliefNetwork:
    """The caller checks that the arrays of an fm_belief_network agree, and that variables and values are in range."""

    cdef fm_belief_network network
    cdef object arrays

    def __cinit__(self, sizes, order, families, starts, offsets, chances, logs, faintest):
        cdef fm_belief_network *own = &self.network
        self.arrays, own.count = (sizes, order, families, starts, offsets, chances, logs, faintest), len(sizes)
        own.sizes, own.order = <int64_t *>address(sizes), <int64_t *>address(order)
        own.families, own.starts = <int64_t *>address(families), <int64_t *>address(starts)
        own.offsets, own.faintest = <int64_t *>address(offsets), vector_of(faintest, own.count)
        own.chances, own.logs = vector_of(chances, offsets[own.count]), vector_of(logs, offsets[own.count])

    def infer(self, dict observed, list asked, int64_t entries, int64_t rows=0, uint64_t seed=0, bint likeliest=False):
        """Returns the bytes refused, the evidence's log probability, the posterior's entries, and the draws."""
        cdef int64_t count = self.network.count, k
        numbers, posterior, draws = empty(count + len(asked), int64), empty(entries), empty((count, rows), int64)
        cdef int64_t *given = <int64_t *>address(numbers)
        for k in range(count):
            given[k] = -1
        for k, value in observed.items():
            given[k] = value
        for k, value in enumerate(asked):
            given[count + k] = value
        cdef double *out = <double *>address(posterior)
        cdef fm_inquiry inquiry = fm_inquiry(
            given, given + count, len(asked), out, <int64_t *>address(draws), rows, seed, likeliest, 0, 0
        )
        cdef Job job = Job(1)
        with nogil:
            status = fm_infer(job.open(), &self.network, &inquiry)
        job.close(status)
        return inquiry.bytes_refused, inquiry.log_probability, posterior, draws
