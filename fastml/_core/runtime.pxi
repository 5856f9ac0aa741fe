from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int64_t


cdef extern from "runtime/runtime.h" nogil:
    ctypedef enum fm_status:
        FM_OK, FM_NO_MEMORY, FM_CANCELLED, FM_NOT_FINITE, FM_OVERFLOW

    ctypedef enum fm_cpu_level:
        pass

    ctypedef struct fm_context:
        pass

    ctypedef int (*fm_listener)(void *state, double progress) noexcept

    fm_cpu_level fm_level
    size_t fm_smallest_chunk
    void fm_choose_cpu_level(fm_cpu_level cap)
    void fm_context_open(fm_context *context, int n_jobs, double max_seconds, fm_listener listener, void *state)
    void fm_context_close(const fm_context *context)
    int fm_default_threads()
    bint fm_has_openmp()
    double fm_free_memory()
    double fm_seconds()


def cpu_level():
    return <int>fm_level


def cap_cpu_level(int cap):
    fm_choose_cpu_level(<fm_cpu_level>cap)


def set_smallest_chunk(size_t size):
    global fm_smallest_chunk
    fm_smallest_chunk = size


def default_threads():
    return fm_default_threads()


def has_openmp():
    return fm_has_openmp()


def free_memory():
    return fm_free_memory()


# A call with fewer multiply-adds than this keeps the GIL, because getting it back could take far longer.
cdef double BRIEF_WORK = 1e6

cdef str OVERFLOW = (
    "The computation overflowed, so its results are not finite. Scale the features and targets to about 1, "
    "for example with StandardScaler, and check that the parameters suit them. If a model's weights "
    "were edited, they may be damaged."
)


class NotFiniteResultError(ValueError):
    """Finite input led to values that are not."""


cdef class Job:
    """The threads, time limit and progress report of some calls into the core, made one after another."""

    cdef fm_context context
    cdef readonly int n_jobs
    cdef double deadline
    cdef object on_progress, error

    def __cinit__(self, n_jobs=None, max_time=None, on_progress=None):
        self.n_jobs = 0 if n_jobs is None else n_jobs
        self.deadline = INFINITY if max_time is None else fm_seconds() + max_time
        self.on_progress = on_progress

    def report(self, double progress):
        if self.on_progress is not None:
            self.on_progress(progress)

    def out_of_time(self):
        return self.deadline != INFINITY and fm_seconds() > self.deadline

    def quietly(self):
        """A job for one step of this one: the same threads and deadline, and no progress report."""
        cdef Job step = Job(self.n_jobs)
        step.deadline = self.deadline
        return step

    cdef fm_context *open(self) noexcept nogil:
        cdef double seconds = INFINITY if self.deadline == INFINITY else self.deadline - fm_seconds()
        fm_context_open(&self.context, self.n_jobs, seconds, listen, <void *>self)
        return &self.context

    cdef int close(self, fm_status status) except -1:
        fm_context_close(&self.context)
        if status == FM_OK:
            return 0
        if status == FM_CANCELLED:
            try:
                raise self.error
            finally:
                self.error = None  # its traceback leads back here
        if status == FM_NO_MEMORY:
            raise MemoryError("fastml ran out of memory. Use fewer rows, or set a smaller cache_size if there is one.")
        if status == FM_NOT_FINITE:
            raise ValueError(
                "Input X contains NaN or infinity, or a value too large for the model's precision. Drop those rows, "
                "or fill them in with an imputer. Trees take NaN, but not infinity."
            )
        raise NotFiniteResultError(OVERFLOW)


cdef int listen(void *state, double progress) noexcept with gil:
    job = <Job>state
    try:
        PyErr_CheckSignals()
        if job.on_progress is not None:
            job.on_progress(progress)
    except BaseException as error:
        job.error = error
        return 1
    return 0
