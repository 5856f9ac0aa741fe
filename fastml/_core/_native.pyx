# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
"""The bindings of the C core: arrays in, GIL off, status out."""

include "runtime.pxi"
include "matrix.pxi"
include "product.pxi"
include "cholesky.pxi"
include "covariance.pxi"
include "gp.pxi"
include "svm.pxi"
include "linear.pxi"
include "network.pxi"
include "frozen.pxi"
