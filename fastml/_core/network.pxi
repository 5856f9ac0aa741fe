from cpython.buffer cimport PyBUF_WRITABLE


cdef extern from "network/network.h" nogil:
    ctypedef enum fm_layer_kind:
        FM_STEPWISE

    ctypedef enum fm_activation:
        FM_LOGISTIC, FM_SOFTMAX

    ctypedef enum fm_loss:
        pass

    ctypedef enum fm_optimiser:
        pass

    ctypedef enum fm_vector_name:
        pass

    ctypedef enum fm_readout:
        FM_DISTRIBUTION, FM_WINNER, FM_EACH_OVER_HALF, FM_HIDDEN

    ctypedef enum fm_direction:
        pass

    ctypedef struct fm_shape:
        int64_t height, width, channels

    ctypedef struct fm_axis:
        int64_t size, stride, dilation, padding

    ctypedef struct fm_layer_spec:
        fm_layer_kind kind
        fm_shape output
        fm_activation activation
        fm_axis down, across
        double rate, epsilon
        bint winograd, grouped

    ctypedef struct fm_application:
        fm_direction direction
        fm_layer_spec layer
        fm_shape input
        int64_t rows
        const void *inputs
        const void *weights
        const void *deltas
        void *out

    ctypedef struct fm_weight_shape:
        int64_t rows, columns

    ctypedef struct fm_selection:
        const fm_matrix *matrix
        const int64_t *rows
        int64_t count
        double scale

    ctypedef struct fm_examples:
        fm_selection inputs
        const int64_t *labels
        const fm_matrix *targets
        const double *weights
        double mean_weight

    ctypedef struct fm_training:
        fm_loss loss
        double penalty
        bint penalise_biases
        int64_t batch_size
        fm_optimiser optimiser
        double first_decay, second_decay, epsilon, weight_decay, max_gradient_norm
        bint shuffle
        uint64_t seed
        int64_t max_shift
        bint flip_across, flip_down

    ctypedef struct fm_epoch:
        int64_t number, steps
        double rate, first_angle, end_angle, first_progress, end_progress

    ctypedef struct fm_epoch_report:
        double loss, penalty
        int64_t rows, steps

    ctypedef struct fm_network:
        pass

    ctypedef struct fm_trainer:
        pass

    ctypedef struct fm_engine:
        fm_network *(*new_network)(const fm_layer_spec *, int64_t, fm_shape, int64_t) noexcept nogil
        fm_trainer *(*new_trainer)(fm_network *, const fm_examples *, const fm_training *) noexcept nogil
        void (*free_network)(fm_network *) noexcept nogil
        fm_weight_shape (*shape)(const fm_network *, int64_t) noexcept nogil
        bint (*has_vector)(const fm_network *, fm_vector_name) noexcept nogil
        bint (*copy)(fm_network *, fm_vector_name, int64_t, void *, void *, bint) noexcept nogil
        fm_status (*predict)(fm_context *, const fm_network *, fm_selection, fm_readout, void *) noexcept nogil
        fm_status (*apply)(fm_context *, const fm_application *) noexcept nogil
        fm_status (*train)(fm_context *, fm_trainer *, const fm_epoch *, fm_epoch_report *) noexcept nogil
        fm_status (*evaluate)(fm_context *, fm_trainer *, fm_epoch_report *) noexcept nogil

    ctypedef enum fm_parent_selection:
        pass

    ctypedef struct fm_weight_search:
        const fm_layer_spec *layers
        int64_t count
        fm_selection inputs
        const double *targets
        const double *weights
        int64_t max_rounds, population
        fm_parent_selection selection
        double crossover_rate, mutation_rate, mutation_scale, temperature, enough
        uint64_t seed
        double *genome
        double *curve
        int64_t rounds

    const fm_engine fm_engine_f32, fm_engine_f64
    fm_status fm_search_weights(fm_context *, fm_weight_search *)
    bint fm_has_time_axis(fm_layer_kind)
    int64_t fm_shape_size(fm_shape shape)


cdef fm_selection select_rows(Matrix matrix, rows, double scale) except *:
    """It points into `rows`, which is None or an int64 array."""
    if rows is None:
        return fm_selection(&matrix.view, NULL, matrix.view.rows, scale)
    cdef const int64_t[::1] chosen = rows
    check_indices(chosen, matrix.view.rows, "rows")
    return fm_selection(&matrix.view, &chosen[0], chosen.shape[0], scale)


cdef fm_shape shape_of(shape) except *:
    return fm_shape(shape[0], shape[1], shape[2])


cdef fm_axis axis_of(axis) except *:
    return fm_axis(axis[0], axis[1], axis[2], axis[3])


cdef fm_layer_spec spec_of(layer) except *:
    kind, output, activation, down, across, rate, epsilon = layer
    return fm_layer_spec(kind, shape_of(output), activation, axis_of(down), axis_of(across), rate, epsilon, True, True)


cdef bytearray specs_of(layers):
    cdef bytearray memory = bytearray(len(layers) * sizeof(fm_layer_spec))
    cdef int64_t i
    for i in range(len(layers)):
        (<fm_layer_spec *><char *>memory)[i] = spec_of(layers[i])
    return memory


def search_weights(Job job not None, layers, examples, targets not None, weights not None, settings, genome not None):
    """Changes the genome, which the caller has sized for the layers, and returns the curve."""
    cdef Matrix matrix = Matrix(examples.X)
    cdef bytearray specs = specs_of(layers)
    cdef fm_weight_search search
    search.layers, search.count = <fm_layer_spec *><char *>specs, len(layers)
    search.inputs = select_rows(matrix, examples.rows, examples.scale)
    search.targets = grid_of(targets, search.inputs.count, search.layers[search.count - 1].output.channels)
    search.weights, search.genome = vector_of(weights, search.inputs.count), <double *>address(genome)
    search.max_rounds, search.population, search.selection, search.crossover_rate = settings[:4]
    search.mutation_rate, search.mutation_scale, search.temperature, search.enough, search.seed = settings[4:]
    curve = empty(search.max_rounds)
    search.curve = <double *>address(curve)
    with nogil:
        status = fm_search_weights(job.open(), &search)
    job.close(status)
    return curve[:search.rounds]


def apply_layer(int direction, layer, shape, out, n_jobs, inputs=None, weights=None, deltas=None):
    """Returns `out`. `shape` is the inputs', and the caller has checked all the arrays. See fm_application."""
    cdef fm_application asked = fm_application(
        <fm_direction>direction,
        spec_of(layer),
        shape_of(shape[1:]),
        shape[0],
        address(inputs),
        address(weights),
        address(deltas),
        address(out),
    )
    cdef const fm_engine *engine = &fm_engine_f32 if out.dtype == float32 else &fm_engine_f64
    cdef Job job = Job.__new__(Job, n_jobs)
    cdef fm_status status
    if asked.rows:
        with nogil:
            status = engine.apply(job.open(), &asked)
        job.close(status)
    return out


cdef inline bint gives_integers(int readout) noexcept:
    return readout == FM_WINNER or readout == FM_EACH_OVER_HALF


cdef class Network:
    """Layers and their parameters in the core, which start at zero. See network.h."""

    cdef const fm_engine *engine
    cdef fm_network *network
    cdef readonly object dtype
    cdef list forms  # the shape and dtype of each weight matrix, and then of its biases
    cdef list weighted_layers
    cdef int64_t inputs, hidden, outputs
    cdef int64_t step_size  # of the input, if there is an output for each step
    cdef fm_activation output_activation
    cdef double row_work

    def __cinit__(self, layers, input_shape, dtype, examples=None, training=None):
        cdef bint single = dtype == float32
        self.engine = &fm_engine_f32 if single else &fm_engine_f64
        self.dtype, self.inputs = float32 if single else float64, fm_shape_size(shape_of(input_shape))
        cdef int64_t count = len(layers), i
        cdef bytearray memory = specs_of(layers)
        cdef fm_layer_spec *specs = <fm_layer_spec *><char *>memory
        cdef int64_t batch_size = training.batch_size if training else 0
        self.network = self.engine.new_network(specs, count, shape_of(input_shape), batch_size)
        if not self.network:
            raise MemoryError()

        self.forms, self.weighted_layers, self.output_activation = [], [], specs[count - 1].activation
        cdef fm_weight_shape shape
        for i in range(count):
            self.hidden, self.outputs = self.outputs, fm_shape_size(specs[i].output)
            shape = self.engine.shape(self.network, i)
            self.row_work += <double>(shape.rows + 1) * self.outputs
            if fm_has_time_axis(specs[i].kind):
                self.outputs = specs[i].output.channels
                self.row_work += <double>shape.rows * shape.columns * input_shape[1]
            self.step_size = input_shape[2] if specs[i].kind == FM_STEPWISE else 0
            if shape.columns:
                self.forms += [((shape.rows, shape.columns), self.dtype), ((shape.columns,), self.dtype)]
                self.weighted_layers.append(i)

    def __dealloc__(self):
        if self.network:
            self.engine.free_network(self.network)

    def has(self, int name):
        return self.engine.has_vector(self.network, <fm_vector_name>name)

    cdef int copy(self, int name, arrays, bint inwards) except -1:
        """Returns whether all the values are finite."""
        if not self.has(name) or [(array.shape, array.dtype) for array in arrays] != self.forms:
            shapes = [shape for shape, _ in self.forms]
            raise ValueError(f"The model is damaged: its arrays should have the shapes {shapes}. Fit it again.")
        cdef int flags = PyBUF_C_CONTIGUOUS | (0 if inwards else PyBUF_WRITABLE)
        cdef Py_buffer weights, biases
        cdef bint finite = True
        for i, layer in enumerate(self.weighted_layers):
            PyObject_GetBuffer(arrays[2 * i], &weights, flags)
            try:
                PyObject_GetBuffer(arrays[2 * i + 1], &biases, flags)
                finite &= self.engine.copy(self.network, <fm_vector_name>name, layer, weights.buf, biases.buf, inwards)
                PyBuffer_Release(&biases)
            finally:
                PyBuffer_Release(&weights)
        return finite

    def write(self, int name, arrays):
        if not self.copy(name, [np.ascontiguousarray(array, self.dtype) for array in arrays], True):
            raise NotFiniteResultError("The weights are damaged: some of them are not finite.")

    def read(self, int name, out=None):
        arrays = [empty(shape, dtype) for shape, dtype in self.forms] if out is None else out
        if not self.copy(name, arrays, False):
            raise NotFiniteResultError(OVERFLOW)
        return arrays

    cdef Matrix view_inputs(self, X):
        cdef Matrix matrix = Matrix.__new__(Matrix, X)
        if matrix.view.columns != self.inputs:
            raise ValueError(f"X has {matrix.view.columns} features, but the network takes {self.inputs}.")
        return matrix

    cdef int64_t width_of(self, int readout) except -1:
        if readout == FM_HIDDEN:
            if not self.hidden:
                raise ValueError("The network has no hidden layer.")
            return self.hidden
        if readout == FM_DISTRIBUTION and self.outputs == 1 and self.output_activation == FM_LOGISTIC:
            return 2
        return 1 if readout == FM_WINNER else self.outputs

    def predict(self, X, int readout, n_jobs, double scale=1, rows=None):
        cdef Matrix matrix = self.view_inputs(X)
        cdef fm_selection inputs = select_rows(matrix, rows, scale)
        cdef Job job = Job.__new__(Job, n_jobs)
        cdef int64_t count = X.size // self.step_size if self.step_size else inputs.count
        if readout == FM_WINNER:
            result = empty(count, int64)
        else:
            result = empty((count, self.width_of(readout)), int64 if gives_integers(readout) else self.dtype)

        cdef Py_buffer out
        cdef fm_status status
        PyObject_GetBuffer(result, &out, 0)
        if inputs.count * self.row_work < BRIEF_WORK:
            status = self.engine.predict(job.open(), self.network, inputs, <fm_readout>readout, out.buf)
        else:
            with nogil:
                status = self.engine.predict(job.open(), self.network, inputs, <fm_readout>readout, out.buf)
        PyBuffer_Release(&out)
        job.close(status)
        return result


cdef class Trainer(Network):
    """A network with examples to learn from. It belongs to one thread."""

    cdef fm_trainer *trainer
    cdef tuple borrowed

    def __cinit__(self, layers, input_shape, dtype, examples, training):
        cdef Matrix matrix = self.view_inputs(examples.X), targets = None
        cdef fm_selection inputs = select_rows(matrix, examples.rows, examples.scale)
        cdef fm_examples view = fm_examples(inputs, NULL, NULL, NULL, examples.mean_weight)
        cdef const int64_t[::1] labels
        cdef const double[::1] weights
        cdef bint sound = view.inputs.count > 0 and training.batch_size > 0
        if examples.y.ndim == 1:
            labels = examples.y
            check_indices(labels, max(self.outputs, 1 + (self.output_activation != FM_SOFTMAX)), "y")
            view.labels, sound = &labels[0], sound and labels.shape[0] == matrix.view.rows
        else:
            targets = Matrix(examples.y)
            view.targets = &targets.view
            fits = examples.y.shape[1] == self.outputs and self.output_activation != FM_SOFTMAX
            sound &= examples.y.shape[0] == matrix.view.rows and (fits or self.step_size > 0)
        if examples.weights is not None:
            weights = examples.weights
            view.weights, sound = &weights[0], sound and weights.shape[0] == matrix.view.rows
        if not sound:
            raise ValueError(
                f"X has {matrix.view.rows} rows and the network has {self.outputs} outputs, but y has shape "
                f"{examples.y.shape}."
            )
        cdef fm_training settings = training._asdict()
        self.borrowed = (examples, matrix, targets)
        self.trainer = self.engine.new_trainer(self.network, &view, &settings)
        if not self.trainer:
            raise MemoryError()

    def train(self, Job job not None, int64_t number, int64_t steps, double rate, angles=(0, 0), progress=(0, 0)):
        """Run an epoch. Returns its loss, penalty, rows and steps."""
        cdef fm_epoch epoch = fm_epoch(number, steps, rate, angles[0], angles[1], progress[0], progress[1])
        cdef fm_epoch_report outcome
        cdef fm_status status
        with nogil:
            status = self.engine.train(job.open(), self.trainer, &epoch, &outcome)
        job.close(status)
        return outcome.loss, outcome.penalty, outcome.rows, outcome.steps

    def evaluate(self, Job job not None):
        """The loss and the penalty on all the examples. Their gradient can then be read."""
        cdef fm_epoch_report outcome
        cdef fm_status status
        with nogil:
            status = self.engine.evaluate(job.open(), self.trainer, &outcome)
        job.close(status)
        return outcome.loss, outcome.penalty
