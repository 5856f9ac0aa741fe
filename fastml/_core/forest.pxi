from libc.stdint cimport int32_t, uint8_t
from libc.stdlib cimport free


cdef extern from "tree/tree.h" nogil:
    ctypedef struct fm_tree_shape:
        int64_t features, outputs, classes

    ctypedef struct fm_draft_node:
        pass

    ctypedef struct fm_draft:
        fm_draft_node *nodes
        double *values
        double *payloads
        int64_t count, payload_count

    ctypedef struct fm_tree_node:
        pass

    ctypedef struct fm_tree:
        fm_tree_node *nodes
        uint8_t *kinds
        double *impurities
        int32_t *leaf_counts
        double *leaf_weights
        double *values
        double *tests
        double *inner
        int64_t count, leaves, value_rows, test_length
        void *memory

    ctypedef struct fm_forest:
        const fm_tree *trees
        int64_t count
        const double *weights
        double whole_weight
        fm_tree_shape shape
        bint votes, is_plain
        int64_t branching
        const double *categories
        const int64_t *category_starts

    ctypedef enum fm_forest_output:
        FM_BEST_CLASSES, FM_LEAF_NUMBERS, FM_MEDIAN_VALUE, FM_MARGINS

    ctypedef struct fm_visit:
        pass

    int64_t fm_value_count(fm_tree_shape)
    fm_status fm_pack_tree(const fm_draft *, fm_tree_shape, bint keeps_inner, fm_tree *)
    void fm_unpack_tree(const fm_tree *, fm_tree_shape, fm_draft *)
    bint fm_is_sound_tree(const fm_tree *, fm_tree_shape, int32_t *ends)
    void fm_prune(fm_draft *, double *costs)
    int64_t fm_find_pruning_path(const fm_draft *, double *costs, double *impurities)
    int64_t fm_forest_width(const fm_forest *, fm_forest_output)
    fm_status fm_forest_predict(fm_context *, const fm_forest *, const fm_matrix *, fm_forest_output, void *)
    fm_status fm_trace_rows(fm_context *, const fm_forest *, const fm_matrix *, fm_visit *, int64_t *count)


DRAFT_NODE = np.dtype(
    [(name, float64) for name in ("threshold", "impurity", "weight")]
    + [(name, int64) for name in ("count", "payload", "payload_length")]
    + [(name, np.int32) for name in ("kind", "feature", "first_child", "next_sibling")]
)
cdef object int32 = np.dtype(np.int32), uint8 = np.dtype(np.uint8)
cdef object packed_node = np.dtype([("value", float64), ("feature", int32), ("skip", int32)])
cdef object visit = np.dtype([("row", int64), ("node", int64), ("share", float64)])


cdef class Allocation:
    """Memory from the core, which NumPy reads in place."""

    cdef void *start
    cdef readonly dict __array_interface__

    def __dealloc__(self):
        free(self.start)


cdef dict adopt_tree(fm_tree *tree, fm_tree_shape shape):
    """Read-only arrays, which take over the tree's memory."""
    cdef Allocation owner = Allocation.__new__(Allocation)
    owner.start, tree.memory = tree.memory, NULL
    cdef uintptr_t start = <uintptr_t>owner.start
    size = <uintptr_t>tree.kinds + tree.count - start
    owner.__array_interface__ = {"data": (start, True), "shape": (size,), "typestr": "|u1", "version": 3}
    memory, width = np.asarray(owner), fm_value_count(shape)
    cdef dict packed = {
        "nodes": ndarray(tree.count, packed_node, memory),
        "kinds": ndarray(tree.count, uint8, memory, <uintptr_t>tree.kinds - start),
        "impurities": ndarray(tree.count, float64, memory, <uintptr_t>tree.impurities - start),
        "leaf_counts": ndarray(tree.leaves, int32, memory, <uintptr_t>tree.leaf_counts - start),
        "leaf_weights": ndarray(tree.leaves, float64, memory, <uintptr_t>tree.leaf_weights - start),
        "values": ndarray((tree.value_rows, width), float64, memory, <uintptr_t>tree.values - start),
        "tests": ndarray(tree.test_length, float64, memory, <uintptr_t>tree.tests - start),
    }
    if tree.inner:
        packed["inner"] = ndarray((tree.count - tree.leaves, 1 + width), float64, memory, <uintptr_t>tree.inner - start)
    return packed


cdef str DAMAGED_TREE = "The model is damaged: its arrays do not make a tree. Fit it again."


cdef fm_tree_shape tree_shape(shape) except *:
    cdef fm_tree_shape view = fm_tree_shape(shape[0], shape[1], shape[2])
    if not (0 < view.features <= INT32_MAX and 0 < view.outputs <= INT32_MAX and 0 <= view.classes <= INT32_MAX):
        raise ValueError(DAMAGED_TREE)
    return view


cdef void *part_of_tree(list held, array, dtype, tuple shape) except? NULL:
    if array.shape != shape or array.dtype != dtype:
        raise ValueError(DAMAGED_TREE)
    if not (array.flags.c_contiguous and array.flags.aligned):
        array = array.copy()
    held.append(array)
    return address(array)


cdef int view_tree(packed, fm_tree_shape shape, list held, fm_tree *tree) except -1:
    """A checked view, which holds for as long as `held` does."""
    count, leaves, width = len(packed["nodes"]), len(packed["leaf_counts"]), fm_value_count(shape)
    tree.count, tree.leaves, tree.inner = count, leaves, NULL
    tree.value_rows, tree.test_length = len(packed["values"]), len(packed["tests"])
    tree.nodes = <fm_tree_node *>part_of_tree(held, packed["nodes"], packed_node, (count,))
    tree.kinds = <uint8_t *>part_of_tree(held, packed["kinds"], uint8, (count,))
    tree.impurities = <double *>part_of_tree(held, packed["impurities"], float64, (count,))
    tree.leaf_counts = <int32_t *>part_of_tree(held, packed["leaf_counts"], int32, (leaves,))
    tree.leaf_weights = <double *>part_of_tree(held, packed["leaf_weights"], float64, (leaves,))
    tree.values = <double *>part_of_tree(held, packed["values"], float64, (<object>tree.value_rows, width))
    tree.tests = <double *>part_of_tree(held, packed["tests"], float64, (<object>tree.test_length,))
    if "inner" in packed:
        tree.inner = <double *>part_of_tree(held, packed["inner"], float64, (count - leaves, 1 + width))
    ends = empty(count, int32)
    if count > INT32_MAX or not fm_is_sound_tree(tree, shape, <int32_t *>address(ends)):
        raise ValueError(DAMAGED_TREE)
    return 0


cdef fm_draft view_draft(nodes, values=None, payloads=None) except *:
    """The caller has made sure that it is a tree."""
    cdef fm_draft_node *first = <fm_draft_node *>address(nodes)
    return fm_draft(first, <double *>address(values), <double *>address(payloads), len(nodes), 0)


def unpack_tree(packed, shape):
    """Its nodes and their values. The payloads are in its tests."""
    cdef fm_tree tree
    cdef fm_tree_shape view = tree_shape(shape)
    cdef list held = []
    view_tree(packed, view, held, &tree)
    nodes, values = empty(tree.count, DRAFT_NODE), empty((tree.count, fm_value_count(view)), float64)
    cdef fm_draft draft = view_draft(nodes, values)
    fm_unpack_tree(&tree, view, &draft)
    return nodes, values


def pack_tree(nodes, values, payloads, shape, bint keeps_inner):
    cdef fm_draft draft = view_draft(nodes, values, payloads)
    cdef fm_tree tree
    if fm_pack_tree(&draft, tree_shape(shape), keeps_inner, &tree) != FM_OK:
        raise MemoryError()
    return adopt_tree(&tree, tree_shape(shape))


def prune(nodes, costs):
    """Changes both."""
    cdef fm_draft draft = view_draft(nodes)
    fm_prune(&draft, <double *>vector_of(costs, draft.count))


def pruning_path(nodes):
    cdef fm_draft draft = view_draft(nodes)
    cdef double[:, ::1] path = empty((2, draft.count), float64)
    cdef int64_t steps
    with nogil:
        steps = fm_find_pruning_path(&draft, &path[0, 0], &path[1, 0])
    if not steps:
        raise MemoryError()
    return path.base[:, :steps].copy()


cdef inline bint gives_numbers(int output) noexcept:
    return output == FM_BEST_CLASSES or output == FM_LEAF_NUMBERS


cdef class Forest:
    """Checked trees in the core. See fm_forest."""

    cdef fm_forest view
    cdef list held
    cdef double row_work

    def __cinit__(self, trees, shape, weights, bint votes, categories=()):
        cdef bytearray memory = bytearray(len(trees) * sizeof(fm_tree))
        cdef fm_tree *tree = <fm_tree *><char *>memory
        self.held = [memory, weights]
        self.view = fm_forest(
            tree, len(trees), vector_of(weights, len(trees)), weights.sum(), tree_shape(shape), votes, True, 1,
            NULL, NULL
        )
        if not 0 < self.view.whole_weight < INFINITY or (votes and not self.view.shape.classes):
            raise ValueError("The model is damaged: it has no trees that count.")
        for packed in trees:
            view_tree(packed, self.view.shape, self.held, tree)
            if tree.test_length:
                self.view.is_plain, self.view.branching = False, max(self.view.branching, tree.leaves)
            tree += 1
        if any(map(len, categories)):
            starts = np.cumsum([0, *map(len, categories)], dtype=int64)
            values = np.concatenate(categories, dtype=float64)
            self.held += starts, values
            self.view.categories = vector_of(values, starts[shape[0]])
            self.view.category_starts = <int64_t *>address(starts)
        self.row_work = 1000.0 * self.view.count + 10.0 * self.view.shape.features

    cdef int64_t width_of(self, int output) except -1:
        cdef fm_tree_shape shape = self.view.shape
        if (output == FM_BEST_CLASSES or output >= FM_MARGINS) and not shape.classes:
            raise ValueError("The model was not fitted on classes.")
        if output >= FM_MEDIAN_VALUE and (shape.outputs > 1 or (output == FM_MEDIAN_VALUE and shape.classes)):
            raise ValueError("The model was not fitted for this kind of prediction.")
        return fm_forest_width(&self.view, <fm_forest_output>output)

    cdef Matrix view_inputs(self, X):
        cdef Matrix matrix = Matrix.__new__(Matrix, X)
        if matrix.view.columns != self.view.shape.features:
            raise ValueError(f"X has {matrix.view.columns} features, but the trees take {self.view.shape.features}.")
        return matrix

    def predict(self, X, int output, n_jobs):
        """A matrix, even of one column."""
        cdef Matrix matrix = self.view_inputs(X)
        result = empty((matrix.view.rows, self.width_of(output)), int64 if gives_numbers(output) else float64)
        cdef void *out = address(result)
        cdef Job job = Job.__new__(Job, n_jobs)
        cdef fm_status status
        if matrix.view.rows * self.row_work < BRIEF_WORK:
            status = fm_forest_predict(job.open(), &self.view, &matrix.view, <fm_forest_output>output, out)
        else:
            with nogil:
                status = fm_forest_predict(job.open(), &self.view, &matrix.view, <fm_forest_output>output, out)
        job.close(status)
        return result

    def trace(self, X):
        """Each row's visits to the nodes of the first tree."""
        cdef Matrix matrix = self.view_inputs(X)
        cdef Job job = Job.__new__(Job)
        cdef int64_t count = 16 * matrix.view.rows
        cdef fm_visit *out
        cdef fm_status status
        while True:
            visits = empty(count, visit)
            out = <fm_visit *>address(visits)
            with nogil:
                status = fm_trace_rows(job.open(), &self.view, &matrix.view, out, &count)
            job.close(status)
            if count <= len(visits):
                return visits[:count]
