# cython: language_level=3, boundscheck=False, wraparound=False
"""A user's extension, which knows fastml only by its shipped header and declarations."""

from cython.parallel cimport prange, threadid
from libc.stdint cimport uintptr_t

from fastml.c_api cimport fastml_call, fastml_function

import numpy as np


def predict(uintptr_t address, const double[:, ::1] X, int threads):
    """Each row's outputs, its status, and the thread that took it."""
    cdef const fastml_function *function = <const fastml_function *>address
    cdef double[:, ::1] out = np.empty((len(X), function.n_outputs))
    cdef unsigned char[:, ::1] workspaces = np.empty((threads, function.workspace_bytes), np.uint8)
    cdef int[::1] statuses = np.empty(len(X), np.intc), takers = np.empty(len(X), np.intc)
    cdef Py_ssize_t i
    for i in prange(X.shape[0], nogil=True, num_threads=threads, schedule="static"):
        takers[i] = threadid()
        statuses[i] = fastml_call(
            function, &X[i, 0], 1, X.shape[1], &out[i, 0], &workspaces[takers[i], 0], workspaces.shape[1]
        )
    return out.base, statuses.base, takers.base
