# See fastml.h, which is in the directory that fastml.get_include() names.
from libc.stdint cimport int64_t


cdef extern from "fastml.h" nogil:
    ctypedef enum fastml_status:
        FASTML_OK, FASTML_WRONG_SHAPE, FASTML_NOT_FINITE, FASTML_OVERFLOW, FASTML_SMALL_WORKSPACE

    ctypedef struct fastml_function:
        int64_t n_features, n_outputs, workspace_bytes

    int fastml_call(
        const fastml_function *function,
        const void *rows,
        int64_t n_rows,
        int64_t n_features,
        double *out,
        void *workspace,
        int64_t workspace_bytes,
    )
