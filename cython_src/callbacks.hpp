// Functions that can stand in a C++ virtual table. interfaces/itk_metric/hook.py puts them there, and explains why.
#pragma once

#include <Python.h>

#include <array>
#include <memory>
#include <stdexcept>
#include <utility>

namespace hdmi {

struct HoldGil {
    PyGILState_STATE state = PyGILState_Ensure();
    ~HoldGil() { PyGILState_Release(state); }
};

// Carries the pending Python error through ITK's frames. ITK's wrapper catches it and sets a RuntimeError. Leaving
// that catch block then destroys it, which is our chance to put the original error back.
class PythonError : public std::runtime_error {
    struct Pending {
        PyObject *type, *value, *traceback;
        Pending() { PyErr_Fetch(&type, &value, &traceback); }
        ~Pending() {
            HoldGil gil;
            const bool reached_python = PyErr_Occurred();
            PyErr_Restore(type, value, traceback);
            if (!reached_python) PyErr_Clear();  // C++ dealt with it
        }
    };
    std::shared_ptr<Pending> pending = std::make_shared<Pending>();

public:
    PythonError() : std::runtime_error("A metric written in Python raised an exception.") {}
};

inline PyObject* handler = nullptr;  // (method name, object address, derivative address) -> value

inline double call_python(const char* method, void* self, void* derivative) {
    HoldGil gil;
    PyObject* result = PyObject_CallFunction(handler, "sNN", method, PyLong_FromVoidPtr(self), PyLong_FromVoidPtr(derivative));
    if (!result) throw PythonError();
    const double value = PyFloat_AsDouble(result);
    Py_DECREF(result);
    return value;
}

// A method is a function whose first argument is the object.
inline void initialize(void* self) { call_python("Initialize", self, nullptr); }
inline double get_value(void* self) { return call_python("GetValue", self, nullptr); }
inline void get_value_and_derivative(void* self, double* value, void* derivative) {
    *value = call_python("GetValueAndDerivative", self, derivative);
}

// A recorder notes its own number and throws, so it never has to return a type that it does not know.
constexpr int RECORDERS = 512;
inline int recorded = -1;
template <int Slot> void record() {
    recorded = Slot;
    throw std::runtime_error("recorded");
}

// The array's type is spelt out, since deducing it would nest deeper than Clang allows.
template <int... Slots> std::array<void (*)(), RECORDERS> recorders_for(std::integer_sequence<int, Slots...>) {
    return {&record<Slots>...};
}
inline void* recorder(int slot) { return (void*)recorders_for(std::make_integer_sequence<int, RECORDERS>())[slot]; }

}  // namespace hdmi
