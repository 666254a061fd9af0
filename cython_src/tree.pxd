# The k-d tree's storage, which itk_hdmi.neighbors.kdtree owns as arrays:
#   nodes    (m,)       in preorder, so a node's left child follows it. Each holds a range of positions.
#   boxes    (m, 2, d)  the tight box of each node. The loose boxes are the cells that the splits cut out.
#   columns  (d, n)     the points in tree order, one axis a row, so that every pass over them is sequential.
#   rows     (n,)       the caller's row number of each position.

from cython cimport floating
from libc.stdint cimport int32_t


cdef struct Node:
    int32_t start, stop
    int32_t leaves  # below this node; 1 for a leaf
    int32_t right, parent
    int32_t axis
    double split


cdef inline int leaf_of(const Node* nodes, const floating* point, Py_ssize_t stride) noexcept nogil:
    """The leaf whose loose box holds the point."""
    cdef int node = 0
    while nodes[node].leaves > 1:
        node = node + 1 if point[nodes[node].axis * stride] < nodes[node].split else nodes[node].right
    return node
