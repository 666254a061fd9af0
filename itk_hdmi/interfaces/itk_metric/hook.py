"""How ITK's C++ comes to call Python. This is the only file that relies on the C++ ABI.

ITK's wheels have no hook for a metric, so a stock mean squares metric is the host. It keeps the images, masks and
transforms, and passes ITK's casts. That one object is pointed at a copy of its virtual table, in which three methods
lead to cython_src/callbacks.hpp and from there to `_handle`. No other object changes.

No position is assumed. The slots, and two members, are found by watching a scratch host, and the whole path is
tried before first use.
"""

import ctypes
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import Any

import itk
import numpy as np

from ..._native import callbacks
from ...errors import InputError, RegistrationError
from ...geometry.with_itk import itk_array, values_of

_WORD = ctypes.sizeof(ctypes.c_size_t)
_WORDS_BEFORE_THE_TABLE = 2  # an offset and the type information, which casts read
_WORDS_OF_A_HOST = 40  # fewer than it has, and enough to reach both members

_metrics: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # by their hosts' addresses
_hooks: dict[type, "Hook"] = {}
_lock = threading.Lock()


class Hook:
    """Redirects the virtual methods of one class of stock metric to Python. An object of that class is a host."""

    def __init__(self, host_type: Any, image_type: Any) -> None:
        _require(sys.implementation.name == "cpython" and sys.platform != "win32", "the platform is not known to work")
        scratch = _scratch_host(host_type, image_type)
        self._stock_table = _word(int(scratch.this)).value
        self._members = _find_members(scratch)
        entries = _read_table(self._stock_table)
        slots = _find_slots(scratch, entries)
        for name, address in _CALLBACKS.items():
            entries[_WORDS_BEFORE_THE_TABLE + slots[name]] = address
        self._table = _lasting_table(entries)
        self._check(scratch)

    @classmethod
    def of(cls, host_type: type, image_type: type) -> "Hook":
        with _lock:
            if host_type not in _hooks:
                _hooks[host_type] = cls(host_type, image_type)
            return _hooks[host_type]

    def attach(self, host: Any, metric: Any) -> None:
        """From now on the host's methods are `metric`'s. The caller keeps `metric` alive."""
        _metrics[int(host.this)] = metric
        _word(int(host.this)).value = self._table

    def detached(self, host: Any) -> Any:
        """A block in which the host is the stock object again."""
        return _holding(int(host.this), self._stock_table)

    def store_value(self, host: Any, value: float) -> None:
        """For `GetCurrentValue`, which has no setter."""
        ctypes.c_double.from_address(int(host.this) + self._members[0]).value = value

    def store_valid_points(self, host: Any, count: int) -> None:
        _word(int(host.this) + self._members[1]).value = count

    def _check(self, scratch: Any) -> None:
        """A value, a derivative and an error must each make the trip through C++."""

        class Probe:
            this, _hook = scratch.this, self

            def Initialize(self) -> None:
                raise LookupError

            def GetValue(self) -> float:
                return 1.5

            def GetValueAndDerivative(self) -> tuple[float, np.ndarray]:
                return 2.5, np.arange(self.GetNumberOfParameters())

            def GetNumberOfParameters(self) -> int:
                return 3

        probe, derivative, error = Probe(), itk.Array[itk.D](), None
        self.attach(scratch, probe)
        self.store_valid_points(scratch, 5)
        scratch.GetDerivative(derivative)
        seen = scratch.GetCurrentValue(), scratch.GetValue(), scratch.GetNumberOfValidPoints(), *values_of(derivative)
        _require(seen == (2.5, 1.5, 5, 0, 1, 2), "values did not come through")
        try:
            scratch.Initialize()
        except (LookupError, RuntimeError) as raised:
            error = type(raised)
        _require(error is LookupError, "an error did not come through")


def borrowed_pointer(host: Any) -> Any:
    """A SWIG pointer to the host that does not keep it alive."""
    proxy = type(host).cast(host)
    type(host).__swig_destroy__(proxy)  # gives up the reference that the cast took
    return proxy.this


def _handle(method: str, address: int, derivative_address: int) -> float:
    metric = _metrics.get(address)
    if metric is None:
        raise RegistrationError("The metric's Python part is gone, with its observers. Keep a reference to the metric.")
    if method == "Initialize":
        metric.Initialize()
        return 0.0
    if method == "GetValue":
        value = float(metric.GetValue())
    else:
        value, derivative = metric.GetValueAndDerivative()
        _fill(derivative_address, np.asarray(derivative, float).ravel(), metric.GetNumberOfParameters())
    if np.isnan(value):
        raise RegistrationError("The metric's value is NaN. Return a number, or raise an error that says why not.")
    metric._hook.store_value(metric, value)
    return float(value)


def _fill(address: int, derivative: np.ndarray, count: int) -> None:
    """Copy values into an ITK array of which we have only the address.

    Only ITK can resize its array, so a scratch proxy is pointed at that address for a moment.
    """
    if len(derivative) != count or not np.isfinite(derivative).all():
        raise InputError(f"The derivative must be {count} finite numbers, one for each parameter, not {derivative}.")
    proxy = itk.Array[itk.D]()
    pointer = id(proxy.this) + object.__basicsize__
    _require(_word(pointer).value == int(proxy.this), "its pointers are not where SWIG keeps them")
    with _holding(pointer, address):
        itk_array(derivative, proxy)


_CALLBACKS: dict[str, int] = callbacks.connect(_handle)


def _scratch_host(host_type: Any, image_type: Any) -> Any:
    """A throwaway host with a distinctive value and number of points, so that both can be found in its memory."""
    images = [image_type.New(Regions=[7] * image_type.GetImageDimension()) for _ in range(2)]
    for image, value in zip(images, (0.0, 1.375), strict=True):
        image.Allocate()
        image.FillBuffer(value)
    host = host_type.New(FixedImage=images[0], MovingImage=images[1], UseMovingImageGradientFilter=False)
    host.Initialize()
    return host


def _find_members(scratch: Any) -> tuple[int, int]:
    """The offsets of the current value and of the number of valid points."""
    value, count = np.float64(scratch.GetValue()).view(np.uintp), scratch.GetNumberOfValidPoints()
    words = np.frombuffer(ctypes.string_at(int(scratch.this), _WORDS_OF_A_HOST * _WORD), np.uintp).tolist()
    _require(value in words and count in words[words.index(value) :], "its members were not found")
    first = words.index(value)  # the count lies after it, whereas a time stamp that may look the same lies before
    return first * _WORD, words.index(count, first) * _WORD


def _read_table(table: int) -> list[int]:
    """Copy a virtual table. No method's address is 0, so the table ends at or before the first such word."""
    before = [_word(table + _WORD * slot).value for slot in range(-_WORDS_BEFORE_THE_TABLE, 0)]
    return before + list(
        takewhile(bool, (_word(table + _WORD * slot).value for slot in range(len(callbacks.recorders()))))
    )


def _find_slots(scratch: Any, entries: list[int]) -> dict[str, int]:
    recording = entries[:_WORDS_BEFORE_THE_TABLE] + callbacks.recorders()

    def first_slot_called(call: Callable[[], Any]) -> int:
        table = (ctypes.c_size_t * len(recording))(*recording)
        with _holding(int(scratch.this), _start_of(table)), suppress(RuntimeError):
            call()
        slot = callbacks.take_recorded()
        _require(0 <= slot < len(entries) - _WORDS_BEFORE_THE_TABLE, "a method was not called through its table")
        return slot

    slots = {name: first_slot_called(getattr(scratch, name)) for name in ("Initialize", "GetValue")}
    # Python cannot call GetValueAndDerivative, but the stock GetDerivative does nothing else.
    derivative = itk.Array[itk.D]()
    forwarder = _WORDS_BEFORE_THE_TABLE + first_slot_called(lambda: scratch.GetDerivative(derivative))
    recording[forwarder] = entries[forwarder]
    slots["GetValueAndDerivative"] = first_slot_called(lambda: scratch.GetDerivative(derivative))
    _require(len(set(slots.values())) == 3, "two methods share a slot")
    return slots


def _lasting_table(entries: list[int]) -> int:
    """It is never freed, since ITK may destroy a host after Python has shut down."""
    table = (ctypes.c_size_t * len(entries))(*entries)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(table))
    return _start_of(table)


def _start_of(table: ctypes.Array) -> int:
    return ctypes.addressof(table) + _WORDS_BEFORE_THE_TABLE * _WORD


def _word(address: int) -> ctypes.c_size_t:
    return ctypes.c_size_t.from_address(address)


@contextmanager
def _holding(address: int, value: int) -> Iterator[None]:
    word = _word(address)
    before = word.value
    try:
        word.value = value
        yield
    finally:
        word.value = before


def _require(condition: bool, failure: str) -> None:
    if not condition:
        raise RegistrationError(
            f"This build of ITK {itk.Version.GetITKVersion()} cannot call a Python metric: {failure}. Use "
            "hdmi.register, which does not depend on it."
        )
