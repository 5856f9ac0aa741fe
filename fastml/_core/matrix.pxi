from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport INT32_MAX, uintptr_t
from libc.string cimport strchr

import numpy as np


cdef extern from "runtime/runtime.h" nogil:
    ctypedef enum fm_dtype:
        FM_FLOAT64, FM_FLOAT32, FM_INT64, FM_UINT64

    ctypedef enum fm_csr_form:
        FM_CSR_CANONICAL, FM_CSR_UNSORTED, FM_CSR_MALFORMED

    ctypedef struct fm_matrix:
        const char *values
        fm_dtype dtype
        int64_t rows, columns, row_stride, value_stride
        const void *indptr
        const void *indices
        bint long_indices

    fm_csr_form fm_matrix_csr_form(const fm_matrix *matrix, int64_t stored)


cdef object ndarray = np.ndarray, empty = np.empty, float64 = np.dtype(np.float64), int64 = np.dtype(np.int64)


cdef int dtype_of(const Py_buffer *buffer) noexcept:
    """The core's code for a buffer's values, or -1. NumPy prefixes the format of swapped or misaligned ones."""
    cdef char code = buffer.format[0]
    cdef int halvings = (buffer.itemsize < 8) + (buffer.itemsize < 4) + (buffer.itemsize < 2)
    if buffer.format[1] != 0 or <uintptr_t>buffer.buf % buffer.itemsize:
        return -1
    if strchr(b"dfe", code):
        return FM_FLOAT64 + halvings
    if strchr(b"qlihb", code):
        return FM_INT64 + halvings
    return FM_UINT64 + halvings if strchr(b"QLIHB?", code) else -1


cdef class Matrix:
    """A view of a 2-D array or a CSR matrix, or if allowed a row. It copies only what the core cannot read in place."""

    cdef fm_matrix view
    cdef Py_buffer buffers[3]
    cdef int held
    cdef bint is_row

    def __cinit__(self, X, bint allows_row=False):
        self.is_row = allows_row
        if isinstance(X, ndarray):
            self.view_dense(X)
        elif self.view_csr(X) == FM_CSR_UNSORTED:
            X = X.astype(float64)
            X.has_canonical_format = X.has_sorted_indices = False
            X.sum_duplicates()
            self.view_csr(X)
        self.check_width()

    cdef int check_width(self) except -1:
        if self.view.columns > INT32_MAX:
            raise ValueError(f"X has {self.view.columns} columns, but the limit is {INT32_MAX}.")
        return 0

    def __dealloc__(self):
        self.release()

    cdef void release(self) noexcept:
        while self.held:
            self.held -= 1
            PyBuffer_Release(&self.buffers[self.held])

    cdef Py_buffer *hold(self, array, int dimensions) except NULL:
        PyObject_GetBuffer(array, &self.buffers[self.held], PyBUF_RECORDS_RO)
        self.held += 1
        self.is_row &= dimensions == 2 and self.buffers[self.held - 1].ndim == 1
        if self.buffers[self.held - 1].ndim != dimensions - self.is_row:
            raise ValueError(f"Expected an array of {dimensions} dimensions, but its shape is {array.shape}.")
        return &self.buffers[self.held - 1]

    cdef Py_buffer *hold_values(self, array, int dimensions) except NULL:
        self.release()
        cdef Py_buffer *values = self.hold(array, dimensions)
        if dtype_of(values) < 0:
            self.release()
            values = self.hold(array.astype(float64, casting="same_kind"), dimensions)
        self.view.values = <const char *>values.buf
        self.view.dtype = <fm_dtype>dtype_of(values)
        self.view.value_stride = values.strides[values.ndim - 1]
        return values

    cdef int view_dense(self, X) except -1:
        cdef Py_buffer *values = self.hold_values(X, 2)
        self.view.rows, self.view.row_stride = 1 if self.is_row else values.shape[0], values.strides[0]
        self.view.columns = values.shape[values.ndim - 1]
        return 0

    cdef bint overlaps(self, const char *start, Py_ssize_t length) noexcept:
        """Whether those bytes lie between the first and the last of its values."""
        cdef const Py_buffer *values = self.buffers
        cdef const char *low = <const char *>values.buf
        cdef const char *high = low + values.itemsize
        cdef int axis
        for axis in range(values.ndim):
            low += min(0, (values.shape[axis] - 1) * values.strides[axis])
            high += max(0, (values.shape[axis] - 1) * values.strides[axis])
        return start < high and low < start + length

    cdef int view_csr(self, X) except -1:
        if getattr(X, "format", None) != "csr":
            raise TypeError(f"Expected a NumPy array or a CSR matrix, but got {type(X).__name__}.")
        self.view.rows, self.view.columns = X.shape
        self.check_width()
        self.view.long_indices = X.indices.dtype != np.int32 or X.indptr.dtype != np.int32
        index_type = int64 if self.view.long_indices else np.int32
        cdef Py_buffer *values = self.hold_values(X.data, 1)
        cdef Py_buffer *indices = self.hold(np.require(X.indices, index_type, ["C", "A"]), 1)
        cdef Py_buffer *indptr = self.hold(np.require(X.indptr, index_type, ["C", "A"]), 1)
        self.view.indices, self.view.indptr = indices.buf, indptr.buf
        cdef fm_csr_form form = FM_CSR_MALFORMED
        if indptr.shape[0] == self.view.rows + 1:
            form = fm_matrix_csr_form(&self.view, min(values.shape[0], indices.shape[0]))
        if form == FM_CSR_MALFORMED:
            raise ValueError("The sparse matrix is damaged: its indptr or indices do not fit its shape and data.")
        return form


cdef void *address(array) except? NULL:
    """It holds for as long as the caller keeps the array."""
    if array is None:
        return NULL
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_C_CONTIGUOUS)
    PyBuffer_Release(&buffer)
    return buffer.buf


cdef const double *vector_of(const double[::1] values, int64_t size) except? NULL:
    """It holds for as long as the caller keeps the array."""
    if values is None:
        return NULL
    if values.shape[0] != size:
        raise ValueError(f"Expected {size} values, but got {values.shape[0]}.")
    return &values[0]


cdef int check_indices(const int64_t[::1] indices, int64_t limit, str name) except -1:
    cdef int64_t i
    for i in range(indices.shape[0]):
        if not 0 <= indices[i] < limit:
            raise ValueError(f"{name} holds {indices[i]}, which is not between 0 and {limit - 1}.")
    return 0
