"""Measures made of Shannon entropies. Each takes two variables, or a whole group."""

from dataclasses import dataclass
from math import log

from ..errors import require_positive
from ..estimators import formulas
from .base import Measure
from .batches import Batches
from .graphs import Score, entropy_sum


@dataclass(frozen=True, kw_only=True)
class MutualInformation(Measure):
    """H(X) + H(Y) - H(X, Y), which is Kybic's criterion and the default. For a group it is the multi-information.

    Parameters
    ----------
    k, accuracy
        As in `Measure`.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y = np.random.default_rng(0).normal(size=(2, 2000, 1))
    >>> measure = hdmi.measures.MutualInformation()
    >>> measure.value_and_gradient(x, x + y / 4)[0] > measure.value_and_gradient(x, y)[0]
    True
    """

    k: int = 6
    accuracy: float = 0.15

    def score(self, variables: Batches) -> Score:
        return entropy_sum(self.graphs(variables), [-1] + [1] * len(variables))


@dataclass(frozen=True, kw_only=True)
class _OfEntropiesAtAccuracy(Measure):
    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("accuracy", self.accuracy)

    def entropies(self, variables: Batches) -> tuple[Score, Score]:
        """The sum of the marginal entropies, and the joint one, each as H - d log ε, which is positive."""
        joint, *marginals = self.graphs(variables)
        unit = Score(joint.dimension * log(self.accuracy), [])
        return entropy_sum(marginals, [1] * len(marginals)) - unit, entropy_sum([joint], [1]) - unit


@dataclass(frozen=True, kw_only=True)
class NormalizedMutualInformation(_OfEntropiesAtAccuracy):
    """(H(X) + H(Y)) / H(X, Y), with entropies of the values rounded to `accuracy`.

    Parameters
    ----------
    k, accuracy
        As in `Measure`.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y = np.random.default_rng(0).normal(size=(2, 2000, 1))
    >>> measure = hdmi.measures.NormalizedMutualInformation()
    >>> measure.value_and_gradient(x, x + y / 4)[0] > measure.value_and_gradient(x, y)[0]
    True
    """

    def score(self, variables: Batches) -> Score:
        return formulas.normalized_information(*self.entropies(variables))


@dataclass(frozen=True, kw_only=True)
class EntropyCorrelationCoefficient(_OfEntropiesAtAccuracy):
    """2 I(X; Y) / (H(X) + H(Y)), with entropies of the values rounded to `accuracy`.

    Parameters
    ----------
    k, accuracy
        As in `Measure`.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y = np.random.default_rng(0).normal(size=(2, 2000, 1))
    >>> measure = hdmi.measures.EntropyCorrelationCoefficient()
    >>> measure.value_and_gradient(x, x + y / 4)[0] > measure.value_and_gradient(x, y)[0]
    True
    """

    def score(self, variables: Batches) -> Score:
        return formulas.correlation_coefficient(*self.entropies(variables))


@dataclass(frozen=True, kw_only=True)
class ExclusiveInformation(_OfEntropiesAtAccuracy):
    """-H(X | Y) - H(Y | X), which is high only if each image determines the other.

    Parameters
    ----------
    k, accuracy
        As in `Measure`.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y = np.random.default_rng(0).normal(size=(2, 2000, 1))
    >>> measure = hdmi.measures.ExclusiveInformation()
    >>> measure.value_and_gradient(x, x + y / 4)[0] > measure.value_and_gradient(x, y)[0]
    True
    """

    def score(self, variables: Batches) -> Score:
        return formulas.exclusive_information(*self.entropies(variables))
