"""Searching the k-d tree (Kybic, section 2.2.2), for a packet of 16 nearby queries at a time.

A node is opened if any query of the packet could gain from it. That visits more points than single queries would,
but a visit serves all 16 for the price of one, and so does the walk through the tree.
"""

from cython cimport floating
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t
from libcpp.pair cimport pair
from libcpp.queue cimport priority_queue

from packet cimport LANES, Packet, Points, view
from tree cimport Node, leaf_of

ctypedef pair[double, int] Bin  # minus the distance, so that the nearest is on top; the node

cdef enum:
    MIXED = -2  # the label of a node whose points have several; no query has it


cdef struct Walk:
    const Node* nodes
    const int32_t* node_labels
    int64_t max_visits  # 0 for an exact search
    int leaves_at_once  # a node this small is scanned whole
    int64_t work  # points and boxes measured


cdef inline floating gap(Walk* walk, Packet[floating]& packet, const floating* boxes, int node) noexcept nogil:
    walk.work += 2
    return packet.gap(boxes + <Py_ssize_t> node * 2 * packet.dimension,
                      walk.node_labels[node] if walk.node_labels else MIXED)


cdef inline void visit(Walk* walk, Packet[floating]& packet, const floating* boxes, const Points[floating]& points,
                       int leaf) noexcept nogil:
    cdef const Node* node = walk.nodes + leaf
    packet.scan(points, node.start, node.stop)
    walk.work += node.stop - node.start
    if walk.max_visits:
        gap[floating](walk, packet, boxes, leaf)
        packet.charge(node.stop - node.start, walk.max_visits)


cdef void best_bin_first(Walk* walk, Packet[floating]& packet, const floating* boxes, const Points[floating]& points,
                         int home, priority_queue[Bin]& bins) noexcept nogil:
    cdef const Node* nodes = walk.nodes
    cdef int node = home, parent, other
    cdef floating distance, other_distance
    visit[floating](walk, packet, boxes, points, home)
    while node:
        parent = nodes[node].parent
        other = nodes[parent].right if node == parent + 1 else parent + 1
        distance = gap[floating](walk, packet, boxes, other)
        if distance < INFINITY:
            bins.push(Bin(-distance, other))
        node = parent

    while not bins.empty():
        node = bins.top().second
        bins.pop()
        distance = gap[floating](walk, packet, boxes, node)  # the bounds have tightened since it was queued
        while distance < INFINITY and nodes[node].leaves > 1:
            node, other = node + 1, nodes[node].right
            distance, other_distance = gap[floating](walk, packet, boxes, node), gap[floating](walk, packet, boxes, other)
            if other_distance < distance:
                node, other, distance, other_distance = other, node, other_distance, distance
            if other_distance < INFINITY:
                bins.push(Bin(-other_distance, other))
        if distance < INFINITY:
            visit[floating](walk, packet, boxes, points, node)


cdef void nearest_side_first(Walk* walk, Packet[floating]& packet, const floating* boxes,
                             const Points[floating]& points, int home, const floating* middle,
                             Py_ssize_t stride) noexcept nogil:
    """Outwards from the packet's own leaf. An exact search must open the same bins in any order, so it needs no queue."""
    cdef const Node* nodes = walk.nodes
    cdef int[64] waiting  # at most one for each level above and below
    cdef int count = 0, node = home, parent
    cdef bint left_is_nearer
    visit[floating](walk, packet, boxes, points, home)
    while home:
        parent = nodes[home].parent
        waiting[0], count = nodes[parent].right if home == parent + 1 else parent + 1, 1
        home = parent
        while count:
            count -= 1
            node = waiting[count]
            walk.work += 1
            if not packet.serves(boxes + <Py_ssize_t> node * 2 * packet.dimension,
                                 walk.node_labels[node] if walk.node_labels else MIXED):
                continue
            if nodes[node].leaves <= walk.leaves_at_once:
                visit[floating](walk, packet, boxes, points, node)
            else:
                left_is_nearer = middle[nodes[node].axis * stride] < nodes[node].split
                waiting[count + left_is_nearer], waiting[count + 1 - left_is_nearer] = node + 1, nodes[node].right
                count += 2


def search(const Node[::1] nodes, const floating[:, :, ::1] boxes, const floating[:, :] points,
           bint chebyshev, int instruction_set,
           const floating[:, :] queries, const int32_t[::1] query_labels, const int32_t[::1] query_rows,
           floating[:, ::1] distances, int64_t[:, ::1] indices, int64_t max_visits, int first, int stop,
           const int32_t[::1] rows, const int32_t[::1] labels=None, const int32_t[::1] node_labels=None,
           const floating[::1] bounds=None):
    """Write the neighbours of queries first..stop at their `query_rows`, and return the work done.

    A query finds no point of its own label, and none at or beyond its bound (squared, if Euclidean). Labels default
    to positions. What is not found has index -1.
    """
    cdef Packet[floating] packet
    cdef Points[floating] stored, asked
    cdef priority_queue[Bin] bins
    cdef Walk walk = Walk(&nodes[0], NULL, max_visits, min(1 + points.shape[1] // 3, 4), 0)
    cdef const floating* limits = NULL
    cdef int k = distances.shape[1], lane, rank, size, row, home
    cdef const floating* middle
    cdef Py_ssize_t position
    cdef floating distance
    if bounds is not None:
        limits = &bounds[0]
    if node_labels is not None:
        walk.node_labels = &node_labels[0]
    view[floating](stored, points, labels)
    view[floating](asked, queries, query_labels)
    packet.configure(points.shape[1], k, chebyshev, instruction_set)
    with nogil:
        while first < stop:
            size = min(<int> LANES, stop - first)
            packet.load(asked, first, stop, limits)
            middle = &queries[first + size // 2, 0]
            home = leaf_of(&nodes[0], middle, asked.axis_stride)
            if max_visits:
                best_bin_first[floating](&walk, packet, &boxes[0, 0, 0], stored, home, bins)
            else:
                nearest_side_first[floating](&walk, packet, &boxes[0, 0, 0], stored, home, middle, asked.axis_stride)
            for lane in range(size):
                row = query_rows[first + lane]
                for rank in range(k):
                    distance, position = packet.best.distance(lane, rank), packet.best.position(lane, rank)
                    distances[row, rank] = distance if chebyshev else sqrt(distance)
                    indices[row, rank] = rows[position] if position >= 0 else -1
            first += LANES
    return walk.work


def count(const Node[::1] nodes, const floating[:, :, ::1] boxes, const floating[:, :] points,
          const int32_t[::1] multiplicities, const int32_t[::1] running_total, bint chebyshev, int instruction_set,
          const floating[:, :] queries, const floating[::1] bounds, int64_t[::1] counts, int first, int stop):
    """Write how many points lie strictly within the bound (squared, if Euclidean) of queries first..stop."""
    cdef Packet[floating] packet
    cdef Points[floating] stored, asked
    cdef int index, lane
    cdef const Node* node
    view[floating](stored, points, multiplicities)
    view[floating](asked, queries, None)
    packet.configure(points.shape[1], 1, chebyshev, instruction_set)
    with nogil:
        while first < stop:
            packet.load(asked, first, stop, &bounds[0])
            index = 0
            while index < nodes.shape[0]:
                node = &nodes[index]
                if packet.count_box(&boxes[index, 0, 0], running_total[node.stop] - running_total[node.start]):
                    index += 2 * node.leaves - 1
                    continue
                if node.leaves == 1:
                    packet.count(stored, node.start, node.stop)
                index += 1
            for lane in range(min(<int> LANES, stop - first)):
                counts[first + lane] = packet.counted(lane)
            first += LANES


def label_nodes(const Node[::1] nodes, const int32_t[::1] labels, int32_t[::1] node_labels):
    """Write the label that all points of a node share, where they do."""
    cdef int index, position, label
    with nogil:
        for index in reversed(range(nodes.shape[0])):
            if nodes[index].leaves > 1:
                label = node_labels[index + 1] if node_labels[index + 1] == node_labels[nodes[index].right] else MIXED
            else:
                label = labels[nodes[index].start] if nodes[index].stop > nodes[index].start else MIXED
                for position in range(nodes[index].start, nodes[index].stop):
                    if labels[position] != label:
                        label = MIXED
            node_labels[index] = label


cdef inline int root_of(int32_t* parents, int member) noexcept nogil:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


def join(int32_t[::1] components, const int64_t[:, ::1] edges, unsigned char[::1] taken):
    """Merge components along the edges, taking those that close no cycle. A component's label is a member's index."""
    cdef int index, a, b
    with nogil:
        for index in range(edges.shape[0]):
            a, b = root_of(&components[0], edges[index, 0]), root_of(&components[0], edges[index, 1])
            taken[index] = a != b
            components[max(a, b)] = min(a, b)
        for index in range(components.shape[0]):
            components[index] = root_of(&components[0], index)
