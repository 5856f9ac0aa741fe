from cpython.buffer cimport PyBuffer_IsContiguous


cdef extern from "frozen/frozen.h" nogil:
    ctypedef struct fastml_function:
        void *call
        int64_t workspace_bytes

    enum:
        FM_STEP_PADDING

    ctypedef struct fm_step:
        const void *centres
        const void *scales
        const void *offsets
        double low, high
        bint divides, keeps_zeros
        const void *matrix
        int64_t outputs

    ctypedef struct fm_pick:
        const int64_t *columns
        int64_t count

    ctypedef struct fm_part:
        fm_status (*run)(fm_context *, const fm_part *, const fm_samples *, void *) noexcept nogil
        void *model
        int asked
        int64_t width
        fm_dtype dtype
        double work
        const void *engine
        double input_scale

    ctypedef enum fm_finish:
        FM_SIGNS, FM_WITH_DEVIATIONS, FM_WITH_VARIANCES, FM_CHANCES, FM_LIKELIEST, FM_WINNER_OF_THE_PAIRS

    ctypedef struct fm_method:
        int64_t inputs
        const fm_step *steps
        int64_t step_count
        bint takes_gaps, single
        const fm_pick *picks
        int64_t pick_count
        const fm_part *parts
        int64_t part_count
        fm_finish finish
        const double *scales
        const double *offsets
        int64_t classes, outputs
        fm_dtype dtype

    ctypedef struct fm_entry_point:
        fastml_function interface
        const fm_method *method
        fm_dtype input_dtype
        const double *labels

    fm_status fm_run_kernel_machine(fm_context *, const fm_part *, const fm_samples *, void *)
    fm_status fm_run_network(fm_context *, const fm_part *, const fm_samples *, void *)
    fm_status fm_run_forest(fm_context *, const fm_part *, const fm_samples *, void *)
    fm_status fm_run_scorer(fm_context *, const fm_part *, const fm_samples *, void *)
    fm_status fm_run_process(fm_context *, const fm_part *, const fm_samples *, void *)
    fm_status fm_run_method(fm_context *, const fm_method *, const fm_matrix *, void *out)
    fm_status fm_open_entry_point(fm_entry_point *)


STEP_PADDING = FM_STEP_PADDING


cdef class Part:
    """A predictor in the core, and what is asked of it. See fm_part."""

    cdef fm_part view
    cdef object predictor
    cdef readonly list inputs  # the columns of each of its sources

    def __cinit__(self, predictor, int asked, double input_scale=1):
        cdef SvmPredictor machine
        cdef Network network
        cdef Forest forest
        cdef Scorer scorer
        cdef Posterior process
        self.predictor, self.view.asked, self.view.input_scale = predictor, asked, input_scale
        if isinstance(predictor, SvmPredictor):
            machine = predictor
            self.view.run, self.view.model, self.view.work = fm_run_kernel_machine, machine.predictor, machine.row_work
            self.view.width, self.inputs = machine.width_of(asked), machine.vectors.widths()
            self.view.dtype = FM_INT64 if gives_winners(asked) else FM_FLOAT64
        elif isinstance(predictor, Network):
            network = predictor
            self.view.run, self.view.model, self.view.work = fm_run_network, network.network, network.row_work
            self.view.width, self.view.engine, self.inputs = network.width_of(asked), network.engine, [network.inputs]
            self.view.dtype = FM_FLOAT32 if network.dtype is float32 else FM_FLOAT64
            if gives_integers(asked):
                self.view.dtype = FM_INT64
        elif isinstance(predictor, Forest):
            forest = predictor
            self.view.run, self.view.model, self.view.work = fm_run_forest, &forest.view, forest.row_work
            self.view.width, self.inputs = forest.width_of(asked), [forest.view.shape.features]
            self.view.dtype = FM_INT64 if gives_numbers(asked) else FM_FLOAT64
        elif isinstance(predictor, Scorer):
            scorer = predictor
            self.view.run, self.view.model, self.view.dtype = fm_run_scorer, &scorer.view, scorer.dtype_of(asked)
            self.view.width, self.inputs = fm_score_width(&scorer.view, <fm_score_output>asked), [scorer.view.features]
            self.view.work = (10 + 4 * scorer.view.weights.rows) * min(scorer.view.weights.columns, 10000)
        else:
            process = predictor
            self.view.run, self.view.model, self.view.work = fm_run_process, process.predictor, process.row_work(asked)
            self.view.width, self.inputs = process.targets + (asked != 0), process.samples.widths()
            self.view.dtype = FM_FLOAT64


cdef class Method:
    """One of a frozen predictor's, for rows of one dtype. The caller has checked that the pieces fit. See fm_method."""

    cdef fm_method view
    cdef tuple held
    cdef object labels, n_jobs
    cdef object dtype
    cdef tuple row_shape

    def __cinit__(self, int64_t inputs, steps, picks, parts, output, n_jobs, bint takes_gaps):
        cdef bytearray step_memory = bytearray(len(steps) * sizeof(fm_step))
        cdef bytearray pick_memory = bytearray(len(picks) * sizeof(fm_pick))
        cdef bytearray part_memory = bytearray(len(parts) * sizeof(fm_part))
        self.held = (steps, picks, parts, output, step_memory, pick_memory, part_memory)
        cdef fm_method *view = &self.view
        view.inputs, view.finish, view.single = inputs, output.finish, bool(steps) and steps[0].scales.dtype == float32
        view.takes_gaps = takes_gaps
        view.steps, view.step_count = <fm_step *><char *>step_memory, len(steps)
        view.picks, view.pick_count = <fm_pick *><char *>pick_memory, len(picks)
        view.parts, view.part_count = <fm_part *><char *>part_memory, len(parts)
        cdef Py_ssize_t i
        for i, step in enumerate(steps):
            (<fm_step *>view.steps)[i] = fm_step(
                address(step.centres),
                address(step.scales),
                address(step.offsets),
                step.low,
                step.high,
                step.divides,
                step.keeps_zeros,
                address(step.matrix),
                step.outputs,
            )
        for i, columns in enumerate(picks):
            (<fm_pick *>view.picks)[i] = fm_pick(<const int64_t *>address(columns), len(columns))
        for i, part in enumerate(parts):
            (<fm_part *>view.parts)[i] = (<Part?>part).view
        view.scales, view.offsets = <const double *>address(output.scales), <const double *>address(output.offsets)
        view.classes, view.outputs, view.dtype = output.classes, view.parts.width, view.parts.dtype
        if view.finish == FM_WITH_DEVIATIONS or view.finish == FM_WITH_VARIANCES:
            view.outputs = 2 * (view.parts.width - 1)
        elif view.finish >= FM_CHANCES:
            view.outputs = view.classes if view.finish == FM_CHANCES else 1
        if view.finish == FM_SIGNS or view.finish >= FM_LIKELIEST:
            view.dtype = FM_INT64
        self.dtype = int64 if view.dtype == FM_INT64 else float32 if view.dtype == FM_FLOAT32 else float64
        self.labels, self.n_jobs = output.labels, n_jobs
        self.row_shape = (<object>view.outputs,) if view.outputs > 1 or output.keeps_axis else ()

    cdef int fill(self, Matrix rows, void *out) except -1:
        cdef Job job = Job.__new__(Job, self.n_jobs)
        cdef fm_status status
        if rows.view.rows * (self.view.part_count * self.view.parts.work + self.view.inputs) < BRIEF_WORK:
            status = fm_run_method(job.open(), &self.view, &rows.view, out)
        else:
            with nogil:
                status = fm_run_method(job.open(), &self.view, &rows.view, out)
        return job.close(status)

    cdef bint fills_in_place(self, Matrix rows, out, tuple shape) except -1:
        """Does so if `out` is just what a new result would be."""
        if type(out) is not ndarray or out.dtype is not self.dtype or out.shape != shape or self.labels is not None:
            return False
        cdef Py_buffer buffer
        PyObject_GetBuffer(out, &buffer, PyBUF_RECORDS_RO)
        try:
            if buffer.readonly or not PyBuffer_IsContiguous(&buffer, b"C") or dtype_of(&buffer) < 0:
                return False
            if rows.overlaps(<const char *>buffer.buf, buffer.len):
                return False
            self.fill(rows, buffer.buf)
            return True
        finally:
            PyBuffer_Release(&buffer)

    def run(self, X, out):
        """X is one row or a matrix. The result is `out` if that could be written in place, and otherwise is new."""
        cdef Matrix rows = Matrix.__new__(Matrix, X, True)
        if rows.view.columns != self.view.inputs:
            raise ValueError(f"X has {rows.view.columns} features, but this predictor takes {self.view.inputs}.")
        cdef int64_t winner
        if self.labels is not None and rows.view.rows == 1:
            self.fill(rows, &winner)
            return self.labels[winner] if rows.is_row else self.labels[winner:winner + 1].copy()
        cdef tuple shape = self.row_shape if rows.is_row else (<object>rows.view.rows,) + self.row_shape
        if out is not None and self.fills_in_place(rows, out, shape):
            return out
        result = empty(shape, self.dtype)
        self.fill(rows, address(result))
        if self.labels is not None:
            return self.labels.take(result)
        return result if shape else result[()]


cdef class EntryPoint:
    """A method behind the C interface, for rows like those of `example`. See fm_entry_point."""

    cdef fm_entry_point view
    cdef tuple held

    def __cinit__(self, Method method not None, example, labels):
        self.held = (method, labels)
        self.view.method, self.view.labels = &method.view, <const double *>address(labels)
        self.view.input_dtype = Matrix(example).view.dtype
        with nogil:
            status = fm_open_entry_point(&self.view)
        if status != FM_OK:
            raise MemoryError()

    def describe(self):
        """Its own address, that of its function, the outputs for each row, and the size of a workspace."""
        cdef fastml_function *interface = &self.view.interface
        return <uintptr_t>interface, <uintptr_t>interface.call, self.view.method.outputs, interface.workspace_bytes
