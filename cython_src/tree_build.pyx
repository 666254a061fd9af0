"""Building and updating the k-d tree (Kybic, sections 2.2.1 and 2.2.3). tree.pxd describes the arrays."""

from cython cimport floating
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy
from libcpp.algorithm cimport nth_element
from libcpp.vector cimport vector

from packet cimport LANES
from prefetch cimport prefetch
from tree cimport Node, leaf_of

ctypedef fused item:
    int32_t
    float
    double


cdef struct Work:
    Node* nodes
    int32_t* rows
    Py_ssize_t stride  # between columns
    int dimension
    int32_t* destinations  # scratch, as long as the subtree
    void* spare  # scratch, twice as long


def lay_out(Node[::1] nodes, int count):
    """Link up the 2 * leaves - 1 nodes of an unbuilt tree of `count` points."""
    cdef int node, left
    nodes[0] = Node(0, count, (nodes.shape[0] + 1) // 2, 0, -1, 0, 0)
    with nogil:
        for node in range(nodes.shape[0]):
            if nodes[node].leaves > 1:
                left = (nodes[node].leaves + 1) // 2
                nodes[node].right = node + 2 * left
                nodes[node + 1] = Node(0, 0, left, 0, node, 0, 0)
                nodes[node + 2 * left] = Node(0, 0, nodes[node].leaves - left, 0, node, 0, 0)


def build(Node[::1] nodes, floating[:, :, ::1] boxes, floating[:, ::1] columns, int32_t[::1] rows,
          const int32_t[::1] roots, int depth):
    """Split each of `roots` and its descendants, `depth` levels down (-1 for all)."""
    cdef Py_ssize_t index, size = 1
    for index in range(roots.shape[0]):
        size = max(size, nodes[roots[index]].stop - nodes[roots[index]].start)
    cdef vector[int32_t] destinations = vector[int32_t](size)
    cdef vector[floating] spare = vector[floating](2 * size)
    cdef Work work = Work(&nodes[0], &rows[0], columns.shape[1], columns.shape[0], destinations.data(), spare.data())
    with nogil:
        for index in range(roots.shape[0]):
            build_node(&work, &boxes[0, 0, 0], &columns[0, 0], roots[index], depth)


cdef void build_node(Work* work, floating* boxes, floating* columns, int index, int depth) noexcept nogil:
    cdef Node* node = work.nodes + index
    cdef int d = work.dimension, count = node.stop - node.start, axis, middle
    cdef floating* box = boxes + <Py_ssize_t> index * 2 * d
    cdef floating* first = columns + node.start
    if depth == 0:
        return
    for axis in range(d):
        extent(first + axis * work.stride, count, box + axis, box + d + axis)
    if node.leaves == 1:
        return

    node.axis = 0
    for axis in range(d):
        if box[d + axis] - box[axis] > box[d + node.axis] - box[node.axis]:
            node.axis = axis
    middle = left_share(count, node.leaves)
    if count:
        node.split = partition(first + node.axis * work.stride, count, middle, work.destinations, <floating*> work.spare)
        for axis in range(d):
            permute(first + axis * work.stride, count, work.destinations, <floating*> work.spare)
        permute(work.rows + node.start, count, work.destinations, <int32_t*> work.spare)

    node[1].start, node[1].stop = node.start, node.start + middle
    work.nodes[node.right].start, work.nodes[node.right].stop = node.start + middle, node.stop
    build_node(work, boxes, columns, index + 1, depth - 1)
    build_node(work, boxes, columns, node.right, depth - 1)


cdef inline int left_share(Py_ssize_t count, Py_ssize_t leaves) noexcept nogil:
    """The median's rank, moved to a whole number of leaves so that each leaf fills a packet of queries."""
    if LANES * (leaves - 1) < count <= LANES * leaves:
        return LANES * ((leaves + 1) // 2)
    return count * ((leaves + 1) // 2) // leaves


cdef inline void extent(const floating* values, int count, floating* lower, floating* upper) noexcept nogil:
    # Four running extremes, which compilers keep in one vector register.
    cdef floating[4] low, high
    cdef int index, lane
    for lane in range(4):
        low[lane], high[lane] = INFINITY, -INFINITY
    for index in range(count // 4):
        for lane in range(4):
            low[lane] = min(low[lane], values[4 * index + lane])
            high[lane] = max(high[lane], values[4 * index + lane])
    for index in range(count - count % 4, count):
        low[0], high[0] = min(low[0], values[index]), max(high[0], values[index])
    lower[0], upper[0] = min(low[0], low[1], low[2], low[3]), max(high[0], high[1], high[2], high[3])


cdef floating select(const floating* keys, int count, int rank, floating* spare, int* smaller) noexcept nogil:
    """The key of a given rank, and how many are smaller. A quickselect with no branch on the keys."""
    cdef floating* target = spare
    cdef floating* other = spare + count
    cdef floating key, pivot, a, b
    cdef int index, below, above, rounds = 0
    smaller[0] = 0
    while True:
        a, b = keys[count // 4], keys[count - 1 - count // 4]
        pivot = max(min(a, b), min(max(a, b), keys[count // 2]))
        rounds += 1
        if rounds > 40:  # an unlucky order would make this quadratic
            memcpy(target, keys, count * sizeof(floating))
            nth_element(target, target + rank, target + count)
            pivot = target[rank]
        below, above = 0, count - 1
        for index in range(count):
            key = keys[index]
            target[below] = key
            target[above] = key
            below += key < pivot
            above -= key > pivot
        if rank < below:
            keys, count = target, below
        elif rank > above:
            smaller[0] += above + 1
            keys, count, rank = target + above + 1, count - above - 1, rank - above - 1
        else:
            smaller[0] += below
            return pivot
        target, other = other, target


cdef floating partition(const floating* keys, int count, int middle, int32_t* destinations,
                        floating* spare) noexcept nogil:
    """Send the `middle` smallest keys to the front, and return the key at the cut."""
    cdef int smaller, index, left = 0, right = middle, goes_left, tie
    cdef floating median = select(keys, count, middle, spare, &smaller)
    cdef int ties = middle - smaller
    if ties == 0:
        for index in range(count):
            goes_left = keys[index] < median
            destinations[index] = right + ((left - right) & -goes_left)
            left += goes_left
            right += 1 - goes_left
        return median
    for index in range(count):
        tie = (keys[index] == median) & (ties > 0)
        goes_left = (keys[index] < median) | tie
        destinations[index] = right + ((left - right) & -goes_left)
        ties -= tie
        left += goes_left
        right += 1 - goes_left
    return median


cdef inline void permute(item* values, int count, const int32_t* destinations, item* spare) noexcept nogil:
    cdef int index
    for index in range(count):
        spare[destinations[index]] = values[index]
    memcpy(values, spare, count * sizeof(item))


def gather(const floating[:, ::1] points, const int32_t[::1] rows, floating[:, ::1] columns, int first, int stop):
    """Copy the points of positions first..stop into the columns."""
    cdef int position, axis
    with nogil:
        for position in range(first, stop):
            prefetch(&points[rows[min(position + 32, stop - 1)], 0])
            prefetch(&points[rows[min(position + 32, stop - 1)], points.shape[1] - 1])
            for axis in range(points.shape[1]):
                columns[axis, position] = points[rows[position], axis]


def find_strays(const Node[::1] nodes, const floating[:, ::1] columns, int32_t[::1] strays):
    """Write the positions that lie outside their leaf's loose box, and return their number."""
    cdef int d = columns.shape[0], found = 0
    cdef vector[floating] loose = vector[floating](d, -INFINITY)
    loose.resize(2 * d, INFINITY)
    with nogil:
        strays_below(&nodes[0], 0, &columns[0, 0], columns.shape[1], d, loose.data(), &strays[0], &found)
    return found


cdef void strays_below(const Node* nodes, int index, const floating* columns, Py_ssize_t stride, int d,
                       floating* loose, int32_t* strays, int* found) noexcept nogil:
    cdef const Node* node = nodes + index
    cdef int axis, position, outside
    cdef floating value
    if node.leaves == 1:
        for position in range(node.start, node.stop):
            outside = 0
            for axis in range(d):
                value = columns[axis * stride + position]
                outside |= (value < loose[axis]) | (value > loose[d + axis])
            strays[found[0]] = position
            found[0] += outside
        return
    value = loose[d + node.axis]
    loose[d + node.axis] = min(value, <floating> node.split)
    strays_below(nodes, index + 1, columns, stride, d, loose, strays, found)
    loose[d + node.axis] = value
    value = loose[node.axis]
    loose[node.axis] = max(value, <floating> node.split)
    strays_below(nodes, node.right, columns, stride, d, loose, strays, found)
    loose[node.axis] = value


def find_leaves(const Node[::1] nodes, const floating[:, ::1] points, int32_t[::1] leaves):
    """Write the leaf whose loose box holds each point."""
    cdef Py_ssize_t index
    with nogil:
        for index in range(points.shape[0]):
            leaves[index] = leaf_of(&nodes[0], &points[index, 0], 1)


def regroup(Node[::1] nodes, const int32_t[::1] rows, const int32_t[::1] arrivals, const int32_t[::1] leaves,
            int32_t[::1] regrouped):
    """Write the new tree order: `rows` less the negative ones, with `arrivals` put in their (sorted) `leaves`."""
    cdef int index, position, start, written = 0, arrival = 0
    with nogil:
        for index in range(nodes.shape[0]):
            if nodes[index].leaves == 1:
                start = written
                for position in range(nodes[index].start, nodes[index].stop):
                    if rows[position] >= 0:
                        regrouped[written] = rows[position]
                        written += 1
                while arrival < arrivals.shape[0] and leaves[arrival] == index:
                    regrouped[written] = arrivals[arrival]
                    written += 1
                    arrival += 1
                nodes[index].start, nodes[index].stop = start, written
        for index in reversed(range(nodes.shape[0])):
            if nodes[index].leaves > 1:
                nodes[index].start, nodes[index].stop = nodes[index + 1].start, nodes[nodes[index].right].stop


def refit(const Node[::1] nodes, floating[:, :, ::1] boxes, const floating[:, ::1] columns):
    """Recompute every tight box, from the leaves up."""
    cdef int index, axis, right
    with nogil:
        for index in reversed(range(nodes.shape[0])):
            right = nodes[index].right
            for axis in range(columns.shape[0]):
                if nodes[index].leaves == 1:
                    extent(&columns[axis, 0] + nodes[index].start, nodes[index].stop - nodes[index].start,
                           &boxes[index, 0, axis], &boxes[index, 1, axis])
                else:
                    boxes[index, 0, axis] = min(boxes[index + 1, 0, axis], boxes[right, 0, axis])
                    boxes[index, 1, axis] = max(boxes[index + 1, 1, axis], boxes[right, 1, axis])


def find_unbalanced(const Node[::1] nodes, double balance):
    """The topmost nodes in which a child holds more than its share of the points plus `balance`."""
    cdef vector[int32_t] found
    cdef int index = 0, count
    while index < nodes.shape[0]:
        count = nodes[index].stop - nodes[index].start
        if nodes[index].leaves > 1 and balance * count < abs(
                nodes[index + 1].stop - nodes[index + 1].start - left_share(count, nodes[index].leaves)):
            found.push_back(index)
            index += 2 * nodes[index].leaves - 1
        else:
            index += 1
    return found
