"""A v4 metric whose methods are written in Python."""

from __future__ import annotations

import weakref
from functools import cache, partial
from typing import Any, ClassVar, NoReturn, Self

import itk
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...errors import InputError
from ...geometry.itk_classes import itk_class
from ...geometry.with_itk import itk_array
from .hook import Hook, borrowed_pointer

_SCALES_ESTIMATORS = ("PhysicalShift", "IndexShift", "Jacobian")


class PythonImageToImageMetricv4:
    """A base class for a metric that you write in Python, and that ITK's optimisers and registration methods call.

    Write `GetValueAndDerivative` in a subclass, and make one with `MyMetric[ImageType, ImageType].New()`. It has all
    the methods of `itk.ImageToImageMetricv4`, such as `GetFixedImage` and `GetMovingTransform`.

    Examples
    --------
    >>> import itk
    >>> import itk_hdmi as hdmi
    >>> class Level(hdmi.PythonImageToImageMetricv4):
    ...     def GetValueAndDerivative(self):
    ...         return 7.0, [0.0] * self.GetNumberOfParameters()
    >>> Level[itk.Image[itk.F, 3], itk.Image[itk.F, 3]].New().GetValue()
    7.0
    """

    # There are two Python objects, which share their attributes and differ only in this SWIG pointer. The user's owns
    # the C++ host. The host owns the other, whose pointer is borrowed. So there is no cycle, and the attributes last
    # exactly as long as the host does.
    __slots__ = ("__dict__", "__weakref__", "this")

    this: Any
    _host_type: ClassVar[Any] = None
    _image_type: ClassVar[Any]
    _hook: Hook
    _borrower: Any

    def __class_getitem__(cls: Any, image_types: tuple[type, type]) -> Any:
        return _on_host(cls, tuple(image_types) if isinstance(image_types, tuple | list) else (image_types,))

    def __init_subclass__(cls) -> None:
        """Lets `itk.RegistrationParameterScalesFromPhysicalShift[cls]` find the host's estimator."""
        for kind in _SCALES_ESTIMATORS if cls._host_type else ():
            estimators = getattr(itk, f"RegistrationParameterScalesFrom{kind}")
            estimators.__template__[(cls,)] = estimators[cls._host_type]

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        raise TypeError(f"Make it as ITK makes its own: {cls.__name__}[ImageType, ImageType].New().")

    def __init__(self) -> None:
        """A subclass may set up its attributes here."""

    @classmethod
    def New(cls, **keywords: Any) -> Self:
        """Make a metric, as ITK makes its own.

        Parameters
        ----------
        **keywords
            `Name=value` calls `SetName(value)`.

        Returns
        -------
        metric
            Of this class.
        """
        if cls._host_type is None:
            raise InputError(f"The metric needs its image types. Write {cls.__name__}[ImageType, ImageType].New().")
        hook = Hook.of(cls._host_type, cls._image_type)
        host = cls._host_type.New(UseMovingImageGradientFilter=False)
        host.SetUseFixedImageGradientFilter(False)
        owner, borrower = object.__new__(cls), object.__new__(cls)
        owner.this, borrower.this, owner.__dict__ = host.this, borrowed_pointer(host), borrower.__dict__
        borrower._hook = hook
        borrower._let_the_host_own()
        hook.attach(host, borrower)
        cls.__init__(borrower)
        itk.set_inputs(owner, (), keywords)
        return owner

    def Initialize(self) -> None:
        """Called before each level. An override calls this first."""
        with self._hook.detached(self):
            self._host_type.Initialize(self)

    def GetValueAndDerivative(self) -> tuple[float, ArrayLike]:
        """Evaluate the metric. A subclass writes this.

        Returns
        -------
        tuple
            The value, which ITK minimises, and minus its gradient, since ITK adds the derivative to the parameters.
        """
        raise NotImplementedError(f"{self.GetNameOfClass()} must define GetValueAndDerivative(self).")

    def GetValue(self) -> float:
        """Override it if the value alone is cheaper, or if the optimiser needs no derivative."""
        return self.GetValueAndDerivative()[0]

    def GetDerivative(self, derivative: Any = None) -> NDArray[np.float64]:
        """Evaluate the derivative alone.

        Parameters
        ----------
        derivative
            An `itk.Array` to fill with it, if you like.

        Returns
        -------
        numpy.ndarray
            Minus the gradient.
        """
        values = np.asarray(self.GetValueAndDerivative()[1], float).ravel()
        if derivative is not None:
            itk_array(values, derivative)
        return values

    def SetNumberOfValidPoints(self, count: int) -> None:
        """Say, from a subclass, how many samples were used.

        Parameters
        ----------
        count
            What `GetNumberOfValidPoints` will return.
        """
        self._hook.store_valid_points(self, count)

    def GetNameOfClass(self) -> str:
        return type(self).__name__

    def RemoveAllObservers(self) -> None:
        borrower = self._borrower()
        self._host_type.RemoveAllObservers(self)
        borrower._let_the_host_own()

    def Clone(self) -> NoReturn:
        raise InputError("Clone and CreateAnother would lose the Python part of the metric. Make another with New().")

    CreateAnother = Clone

    def _let_the_host_own(self) -> None:
        """Keep this Python object alive as long as the host is, by making it one of the host's observers."""
        self._borrower = weakref.ref(self)
        self._host_type.AddObserver(self, itk.DeleteEvent(), partial(setattr, self, "this", None))


@cache
def _on_host(cls: type, image_types: tuple[type, ...]) -> type:
    known = [itk.Image[pixel, dimension] for pixel in (itk.F, itk.D) for dimension in (2, 3)]
    if len(image_types) != 2 or image_types[0] not in known or image_types[1] is not image_types[0]:
        raise InputError(
            "ITK wraps its metrics for two images of one type: itk.Image of itk.F or itk.D, in 2D or 3D. Cast both, "
            "and pass colour through SetFixedChannels and SetMovingChannels."
        )
    pixel, dimension = itk.template(image_types[0])[1]
    host_type = itk_class("MeanSquaresImageToImageMetricv4", f"I{pixel.short_name}{dimension}" * 2)
    members = {"_host_type": host_type, "_image_type": image_types[0], "__module__": cls.__module__}
    return type(cls.__name__, (cls, host_type), members)
