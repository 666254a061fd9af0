from cython cimport floating
from libc.stdint cimport int32_t, int64_t


cdef extern from "packet.hpp" namespace "hdmi" nogil:
    enum: LANES

    cdef cppclass Points[T]:
        const T* data
        Py_ssize_t point_stride, axis_stride
        const int32_t* labels

    cdef cppclass Shortlist[T]:
        T distance(int lane, int rank)
        Py_ssize_t position(int lane, int rank)

    cdef cppclass Packet[T]:
        int dimension
        Shortlist[T] best
        void configure(int axes, int k, bint chebyshev, int instruction_set) except +
        void load(const Points[T]& queries, int first, int stop, const T* bounds)
        void scan(const Points[T]& points, int first, int stop)
        T gap(const T* box, int label)
        bint serves(const T* box, int label)
        void charge(int visits, int64_t budget)
        void count(const Points[T]& points, int first, int stop)
        bint count_box(const T* box, int weight)
        int64_t counted(int lane)


cdef inline void view(Points[floating]& points, const floating[:, :] rows, const int32_t[::1] labels) noexcept:
    """Aim `points` at an (n, d) array. `labels` may be None."""
    points.data = &rows[0, 0]
    points.point_stride = rows.strides[0] // <Py_ssize_t> sizeof(floating)
    points.axis_stride = rows.strides[1] // <Py_ssize_t> sizeof(floating)
    points.labels = NULL
    if labels is not None:
        points.labels = &labels[0]
