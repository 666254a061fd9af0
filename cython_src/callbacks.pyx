"""The addresses of the functions in callbacks.hpp."""

from cpython.ref cimport Py_INCREF, PyObject


cdef extern from "callbacks.hpp" namespace "hdmi":
    PyObject* handler
    int recorded
    const int RECORDERS
    void* recorder(int slot)
    void initialize(void*)
    double get_value(void*)
    void get_value_and_derivative(void*, double*, void*)


def connect(function):
    """Lead the three methods to `function`, for good, and return their addresses by name."""
    global handler
    Py_INCREF(function)
    handler = <PyObject*> function
    return {
        "Initialize": <size_t> &initialize,
        "GetValue": <size_t> &get_value,
        "GetValueAndDerivative": <size_t> &get_value_and_derivative,
    }


def recorders():
    return [<size_t> recorder(slot) for slot in range(RECORDERS)]


def take_recorded():
    """The number of the recorder last called, or -1 if none has been since this was."""
    global recorded
    slot, recorded = recorded, -1
    return slot
