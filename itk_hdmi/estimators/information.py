"""Information shared by variables that are observed together: row i of each array is one observation."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, require_positive
from . import baselines, formulas, kraskov
from .entropies import joint_entropy, shannon_entropy
from .formulas import Array
from .samples import as_variables, dithered, quantization_steps, spreads, without_gulfs
from .settings import Options, Settings, require_method

_REFUSALS = {"ksg": ("norm", "accuracy", "bins"), "entropies": ("bins",), **baselines.REFUSALS}
_DEFAULT_ACCURACY = 0.05  # of a column's spread


def mutual_information(
    x: ArrayLike, y: ArrayLike, *, method: str = "ksg", bins: int | None = None, **options: Unpack[Options]
) -> float:
    """Estimate the mutual information I(X; Y).

    Parameters
    ----------
    x, y
        Paired samples, each shaped (n,) or (n, d). Row i of both is one observation.
    method
        "ksg" and "ksg2" are the two estimates of Kraskov, Stögbauer and Grassberger. "entropies" is Kybic's sum of
        three nearest-neighbour entropies. "histogram" and "parzen" are baselines for up to 3 dimensions.
    bins
        The number along each axis, for "histogram". The default is the cube root of n.
    **options
        The keywords that all estimators share: `k`, `norm`, `accuracy`, `batch_size`, `seed`, `threads` and `device`.
        `help(hdmi.estimators)` describes them.

    Returns
    -------
    float
        The estimate, in nats.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    >>> round(hdmi.estimators.mutual_information(x, 2 * x + y), 1)
    0.8
    """
    return multi_information(x, y, method=method, bins=bins, **options)


def multi_information(
    *variables: ArrayLike, method: str = "ksg", bins: int | None = None, **options: Unpack[Options]
) -> float:
    """Estimate the sum of the entropies of several variables, less their joint entropy.

    Parameters
    ----------
    *variables
        Two or more arrays, each shaped (n,) or (n, d). Row i of all is one observation.
    method, bins
        As in `mutual_information`.
    **options
        The keywords that all estimators share: `k`, `norm`, `accuracy`, `batch_size`, `seed`, `threads` and `device`.
        `help(hdmi.estimators)` describes them.

    Returns
    -------
    float
        The estimate, in nats.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    >>> round(hdmi.estimators.multi_information(x, 2 * x + y), 1)
    0.8
    """
    require_method(method, {**options, "bins": bins}, {**_REFUSALS, "ksg2": _REFUSALS["ksg"]})
    terms = {(number,): 1 for number in range(len(variables))} | {tuple(range(len(variables))): -1}
    return _entropy_sum(variables, terms, method, bins, Settings(**options))


def conditional_mutual_information(
    x: ArrayLike, y: ArrayLike, given: ArrayLike, *, method: str = "ksg", **options: Unpack[Options]
) -> float:
    """Estimate the mutual information I(X; Y | Z) that is left once Z is known.

    Parameters
    ----------
    x, y
        Paired samples, each shaped (n,) or (n, d). Row i of both is one observation.
    given
        The samples of Z that go with them, row by row.
    method
        As in `mutual_information`, except "ksg2".
    **options
        The keywords that all estimators share: `k`, `norm`, `accuracy`, `batch_size`, `seed`, `threads` and `device`.
        `help(hdmi.estimators)` describes them.

    Returns
    -------
    float
        The estimate, in nats.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y, z = np.random.default_rng(0).normal(size=(3, 20_000))
    >>> round(hdmi.estimators.conditional_mutual_information(x, x + y, given=y + z / 2), 1)
    0.9
    """
    require_method(method, options, _REFUSALS)
    terms = {(0, 2): 1, (1, 2): 1, (2,): -1, (0, 1, 2): -1}
    return _entropy_sum([x, y, given], terms, method, None, Settings(**options))


def co_information(*variables: ArrayLike, method: str = "ksg", **options: Unpack[Options]) -> float:
    """Estimate McGill's interaction of several variables. Positive is synergy, and negative is redundancy.

    Parameters
    ----------
    *variables
        From 2 to 10 arrays, each shaped (n,) or (n, d). Row i of all is one observation.
    method
        As in `mutual_information`, except "ksg2".
    **options
        The keywords that all estimators share: `k`, `norm`, `accuracy`, `batch_size`, `seed`, `threads` and `device`.
        `help(hdmi.estimators)` describes them.

    Returns
    -------
    float
        The estimate, in nats.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y, z = np.random.default_rng(0).normal(size=(3, 20_000))
    >>> round(hdmi.estimators.co_information(x, y, x + y + z / 2), 1)
    0.5
    """
    require_method(method, options, _REFUSALS)
    count = len(variables)
    if count > 10:
        raise InputError(
            f"Co-information needs an entropy for each subset, so takes at most 10 variables, not {count}."
        )
    subsets = [subset for size in range(count) for subset in combinations(range(count), size + 1)]
    terms = {subset: -((-1) ** (count - len(subset))) for subset in subsets}
    return _entropy_sum(variables, terms, method, None, Settings(**options))


def exclusive_information(x: ArrayLike, y: ArrayLike, **options: Unpack[Options]) -> float:
    """Estimate -H(X | Y) - H(Y | X). Like any differential entropy, it depends on the units.

    Parameters
    ----------
    x, y
        Paired samples, each shaped (n,) or (n, d). Row i of both is one observation.
    **options
        The keywords that all estimators share: `k`, `norm`, `accuracy`, `batch_size`, `seed`, `threads` and `device`.
        `help(hdmi.estimators)` describes them.

    Returns
    -------
    float
        The estimate, in nats.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    >>> round(hdmi.estimators.exclusive_information(x, y), 1)
    -2.8
    """
    marginal = joint_entropy(x, **options) + joint_entropy(y, **options)
    return formulas.exclusive_information(marginal, joint_entropy(x, y, **options))


def normalized_mutual_information(*variables: ArrayLike, **options: Unpack[Options]) -> float:
    """Estimate the sum of the entropies over the joint entropy.

    The entropies are those of the values rounded to `accuracy`. By default that is 5% of a column's spread, or the
    column's own step if that is coarser.

    Parameters
    ----------
    *variables
        Two or more arrays, each shaped (n,) or (n, d). Row i of all is one observation.
    **options
        The keywords that all estimators share: `k`, `norm`, `accuracy`, `batch_size`, `seed`, `threads` and `device`.
        `help(hdmi.estimators)` describes them.

    Returns
    -------
    float
        From 1 for independent variables, to their number for equal ones.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    >>> round(hdmi.estimators.normalized_mutual_information(x, y), 1)
    1.0
    """
    return formulas.normalized_information(*_entropies_at_accuracy(variables, Settings(**options)))


def entropy_correlation_coefficient(x: ArrayLike, y: ArrayLike, **options: Unpack[Options]) -> float:
    """Estimate 2 I(X; Y) / (H(X) + H(Y)), with the entropies of `normalized_mutual_information`.

    Parameters
    ----------
    x, y
        Paired samples, each shaped (n,) or (n, d). Row i of both is one observation.
    **options
        The keywords that all estimators share: `k`, `norm`, `accuracy`, `batch_size`, `seed`, `threads` and `device`.
        `help(hdmi.estimators)` describes them.

    Returns
    -------
    float
        From 0 for independent variables, to 1 for equal ones.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    >>> round(hdmi.estimators.entropy_correlation_coefficient(x, 2 * x + y), 1)
    0.2
    """
    return formulas.correlation_coefficient(*_entropies_at_accuracy([x, y], Settings(**options)))


def renyi_information(
    *variables: ArrayLike, alpha: float, method: str = "calibrated", **options: Unpack[Options]
) -> float:
    """Estimate Rényi's divergence of the joint density from the product of the marginal ones.

    Parameters
    ----------
    *variables
        Two or more arrays, each shaped (n,) or (n, d). Row i of all is one observation.
    alpha
        The order α, between 0 and k + 1.
    method
        "calibrated" estimates that divergence. "graph" is the score of Staring et al., which has an offset in log n,
        and needs α < 1.
    **options
        The keywords that all estimators share: `k`, `norm`, `accuracy`, `batch_size`, `seed`, `threads` and `device`.
        `help(hdmi.estimators)` describes them.

    Returns
    -------
    float
        The estimate, in nats.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    >>> round(hdmi.estimators.renyi_information(x, x + y, alpha=0.9), 1)
    0.3
    """
    require_method(method, options, {"calibrated": (), "graph": ()})
    if method == "graph":
        formulas.require_order(alpha, 0, 1, "for an entropic graph")
    settings = Settings(**options)

    def estimate(*parts: Array) -> float:
        spaces = [np.hstack(parts), *parts]
        if method == "calibrated":
            return -settings.entropy_sum(list(map(settings.log_volumes, spaces)), [1] + [-1] * len(parts), alpha)
        joint, *marginals = [settings.lengths(settings.nearest(points).distances) for points in spaces]
        return formulas.graph_information(joint, marginals, spaces[0].shape[1], len(joint), alpha)[0]

    parts = [part for part in _scaled(variables, settings) if part.size]
    return settings.averaged(estimate, *parts) if len(parts) > 1 else 0.0


def alpha_information(*variables: ArrayLike, alpha: float, **options: Unpack[Options]) -> float:
    """Estimate Chernoff's divergence of the joint density from the product of the marginal ones.

    Parameters
    ----------
    *variables
        Two or more arrays, each shaped (n,) or (n, d). Row i of all is one observation.
    alpha
        The order α, between 0 and k + 1.
    **options
        The keywords that all estimators share: `k`, `norm`, `accuracy`, `batch_size`, `seed`, `threads` and `device`.
        `help(hdmi.estimators)` describes them.

    Returns
    -------
    float
        The estimate.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    >>> round(hdmi.estimators.alpha_information(x, x + y, alpha=0.9), 1)
    0.3
    """
    return -formulas.tsallis_of_renyi(-renyi_information(*variables, alpha=alpha, **options), alpha)


def _several(variables: Sequence[ArrayLike]) -> list[Array]:
    if len(variables) < 2:
        raise InputError("Information needs two or more variables. Pass each as an argument of its own.")
    return as_variables(variables)


def _scaled(variables: Sequence[ArrayLike], settings: Settings) -> list[Array]:
    return [settings.scaled(variable)[0] for variable in _several(variables)]


def _entropy_sum(
    variables: Sequence[ArrayLike], terms: kraskov.Terms, method: str, bins: int | None, settings: Settings
) -> float:
    def estimate(*parts: Array) -> float:
        if sum(part.size > 0 for part in parts) < 2:
            return 0.0
        if method == "ksg":
            return kraskov.first_method(parts, terms, settings)
        if method == "ksg2":
            return kraskov.second_method(parts, settings)
        return sum(
            coefficient * shannon_entropy(np.hstack([parts[number] for number in numbers]), method, bins, settings)
            for numbers, coefficient in terms.items()
        )

    return settings.averaged(estimate, *_scaled(variables, settings))


def _entropies_at_accuracy(variables: Sequence[ArrayLike], settings: Settings) -> tuple[float, float]:
    """The sum of the marginal entropies, and the joint one, each as H - d log ε.

    Values are rounded to ε and dithered, so that this is the entropy of the rounded values and cannot be negative.
    """
    cells = []
    for samples in _several(variables):
        if samples.size:
            samples = without_gulfs(samples) if settings.accuracy is None else samples
            default = np.maximum(_DEFAULT_ACCURACY * spreads(samples), quantization_steps(samples))
            steps = default if settings.accuracy is None else require_positive("accuracy", settings.accuracy)
            rounded = np.rint((samples - np.quantile(samples, 0.5, axis=0, method="lower")) / steps)
            cells.append(dithered(rounded, np.ones(samples.shape[1]), settings.rng))
    if not cells:
        raise InputError("Every variable is constant, so a ratio of their entropies is undefined.")
    unrounded = Settings(k=settings.k, norm=settings.norm, device=settings.device)
    marginal = sum(settings.averaged(unrounded.entropy, points) for points in cells)
    return marginal, settings.averaged(unrounded.entropy, np.hstack(cells))
