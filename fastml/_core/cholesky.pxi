from libc.math cimport log


cdef extern from "cholesky/cholesky.h" nogil:
    ctypedef struct fm_triangle:
        void *values
        int64_t size

    ctypedef enum fm_sweeps:
        FM_DOWNWARDS, FM_UPWARDS

    ctypedef struct fm_cholesky_table:
        int64_t panel_width
        fm_status (*load)(fm_context *, fm_triangle, const fm_matrix *, const double *) noexcept nogil
        fm_status (*store)(fm_context *, fm_triangle, const fm_matrix *, bint) noexcept nogil
        void (*visit_diagonal)(fm_triangle, const double *, int64_t, double *) noexcept nogil
        fm_status (*add_products)(fm_context *, fm_triangle, const fm_matrix *, double) noexcept nogil
        fm_status (*factorise)(fm_context *, fm_triangle, int64_t *) noexcept nogil
        fm_status (*append)(fm_context *, fm_triangle, const fm_matrix *, int64_t *) noexcept nogil
        fm_status (*invert)(fm_context *, fm_triangle) noexcept nogil
        fm_status (*solve)(fm_context *, fm_triangle, const fm_matrix *, fm_sweeps) noexcept nogil

    const fm_cholesky_table fm_cholesky_f32, fm_cholesky_f64
    int64_t fm_triangle_room(int64_t size, int64_t width)


# In values. One this small stays in the first-level cache, where aligning it costs more than it saves.
cdef int64_t SMALL_TRIANGLE = 4096


cdef object aligned(int64_t count, dtype, allocate=empty):
    """An array that starts on a cache line."""
    if count <= SMALL_TRIANGLE:
        return allocate(count, dtype)
    memory = allocate(count + 16, dtype)
    cdef int64_t start = -<uintptr_t>address(memory) % 64 // <int64_t>dtype.itemsize
    return memory[start:start + count]


cdef class Triangle:
    """Half a symmetric matrix, or its Cholesky factor. See cholesky.h: what is upper there is lower here.

    `values` are those of an earlier triangle. Otherwise it is to be filled, and has room for `growth` more rows.
    """

    cdef const fm_cholesky_table *table
    cdef fm_triangle view
    cdef readonly object values, dtype
    cdef object spare  # a longer array that begins with `values`, and that nothing else has grown into

    def __cinit__(self, int64_t size, dtype=float64, values=None, int64_t growth=0):
        cdef bint single = dtype is not float64 and dtype == float32
        self.table = &fm_cholesky_f32 if single else &fm_cholesky_f64
        self.dtype = float32 if single else float64
        cdef int64_t room = fm_triangle_room(size, self.table.panel_width)
        if values is None:
            self.spare = aligned(fm_triangle_room(size + growth, self.table.panel_width), self.dtype)
            values = self.spare[:room] if growth else self.spare
        elif not (size >= 0 and values.shape == (room,) and values.dtype == self.dtype and values.flags.aligned):
            raise ValueError(f"The model is damaged: its Cholesky factor is not that of {size} rows. Fit it again.")
        self.values, self.view = values, fm_triangle(address(values), size)

    @property
    def size(self):
        return self.view.size

    @property
    def panel_width(self):
        return self.table.panel_width

    cdef Matrix operand(self, array, int64_t rows, int64_t columns, bint written=False):
        """A negative number of rows or columns allows any."""
        cdef Matrix matrix = Matrix.__new__(Matrix, array)
        if 0 <= rows != matrix.view.rows or 0 <= columns != matrix.view.columns or array.dtype != self.dtype:
            raise ValueError(f"An array of {array.dtype} and shape {array.shape} does not fit {self.view.size} rows.")
        if written and not (array.flags.writeable and array.flags.aligned):
            raise ValueError("The output must be writable and aligned.")
        return matrix

    def load(self, Job job not None, matrix, const double[::1] scales=None):
        """Reads the lower triangle."""
        cdef Matrix upper = self.operand(matrix.T, self.view.size, self.view.size)
        cdef const double *factors = vector_of(scales, self.view.size)
        cdef fm_status status
        with nogil:
            status = self.table.load(job.open(), self.view, &upper.view, factors)
        job.close(status)
        return self

    def store(self, Job job not None, out=None, bint mirrored=False):
        if out is None:
            out = empty((self.view.size, self.view.size), self.dtype)
        cdef Matrix upper = self.operand(out.T, self.view.size, self.view.size, True)
        cdef fm_status status
        with nogil:
            status = self.table.store(job.open(), self.view, &upper.view, mirrored)
        job.close(status)
        return out

    def copy(self):
        cdef Triangle twin = Triangle(self.view.size, self.dtype)
        twin.values[:] = self.values
        return twin

    def diagonal(self):
        result = empty(self.view.size, float64)
        self.table.visit_diagonal(self.view, NULL, 0, <double *>address(result))
        return result

    def log_determinant(self):
        """Of a factor, so half that of its matrix."""
        diagonal = self.diagonal()
        cdef const double *entries = <double *>address(diagonal)
        cdef double total = 0
        cdef int64_t i
        for i in range(self.view.size):
            total += log(entries[i])
        return total

    def add_to_diagonal(self, added):
        """One number, or an array of them."""
        cdef double number
        if isinstance(added, ndarray):
            self.table.visit_diagonal(self.view, vector_of(added, self.view.size), 1, NULL)
        else:
            number = added
            self.table.visit_diagonal(self.view, &number, 0, NULL)
        return self

    def add_products(self, Job job not None, rows, double sign):
        cdef Matrix matrix = self.operand(rows, -1, self.view.size)
        cdef fm_status status
        with nogil:
            status = self.table.add_products(job.open(), self.view, &matrix.view, sign)
        job.close(status)
        return self

    def factorise(self, Job job not None):
        """Returns the size of the leading block that is positive definite."""
        cdef int64_t definite = 0
        cdef fm_status status
        with nogil:
            status = self.table.factorise(job.open(), self.view, &definite)
        job.close(status)
        return definite

    def has_room(self, int64_t size):
        """Whether it can be extended to `size` without moving."""
        return self.spare is not None and len(self.spare) >= fm_triangle_room(size, self.table.panel_width)

    def extended(self, Job job not None, rows):
        """The factor with `rows` added, which become its own, and what `factorise` would return. This one stays valid.
        """
        cdef int64_t size = self.view.size + len(rows), room = fm_triangle_room(size, self.table.panel_width)
        cdef int64_t definite = 0
        cdef Matrix columns = self.operand(rows.T, size, -1, True)
        cdef bint stays = self.has_room(size)
        spare, self.spare = self.spare, None
        if not stays:
            spare = aligned(room + room // 2, self.dtype, np.zeros)
            spare[:len(self.values)] = self.values
        cdef Triangle grown = Triangle(size, self.dtype, spare[:room])
        grown.spare = spare
        cdef fm_status status
        with nogil:
            status = self.table.append(job.open(), grown.view, &columns.view, &definite)
        job.close(status)
        return grown, definite

    def invert(self, Job job not None):
        cdef fm_status status
        with nogil:
            status = self.table.invert(job.open(), self.view)
        job.close(status)
        return self

    def solve(self, Job job not None, b, bint forward=True, bint backward=True):
        """Overwrites the columns of b, and returns it."""
        cdef Matrix sides = self.operand(b, self.view.size, -1, True)
        cdef fm_sweeps sweeps = <fm_sweeps>(forward * FM_DOWNWARDS + backward * FM_UPWARDS)
        cdef fm_status status
        with nogil:
            status = self.table.solve(job.open(), self.view, &sides.view, sweeps)
        job.close(status)
        return b
