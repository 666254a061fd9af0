"""Estimates of entropy, divergence and information, in nats, from arrays of shape (n,) or (n, d).

Every estimator also takes these keywords.

Parameters
----------
k : int
    The rank of the neighbour whose distance is used. The default is 4.
norm : float
    2, the default, or `numpy.inf`.
accuracy : float
    Kybic's ε, in the data's units: a distance under it counts as ε. Without it, ties are spread by noise and each
    column is scaled.
batch_size : int
    Average over random groups of about this many samples. By default they are one group.
seed : int
    For that noise and those groups. The default is 0.
threads : int
    How many to use. The default is one for each core.
device : str
    "cpu", the default, or "cuda", which needs PyTorch.
"""

from .divergences import (
    chernoff_divergence,
    divergence,
    geometric_arithmetic_divergence,
    jensen_difference,
    renyi_divergence,
    symmetric_divergence,
)
from .entropies import conditional_entropy, entropy, joint_entropy, renyi_entropy, tsallis_entropy
from .information import (
    alpha_information,
    co_information,
    conditional_mutual_information,
    entropy_correlation_coefficient,
    exclusive_information,
    multi_information,
    mutual_information,
    normalized_mutual_information,
    renyi_information,
)
from .samples import rank_transform
from .settings import Options

__all__ = [
    "Options",
    "alpha_information",
    "chernoff_divergence",
    "co_information",
    "conditional_entropy",
    "conditional_mutual_information",
    "divergence",
    "entropy",
    "entropy_correlation_coefficient",
    "exclusive_information",
    "geometric_arithmetic_divergence",
    "jensen_difference",
    "joint_entropy",
    "multi_information",
    "mutual_information",
    "normalized_mutual_information",
    "rank_transform",
    "renyi_divergence",
    "renyi_entropy",
    "renyi_information",
    "symmetric_divergence",
    "tsallis_entropy",
]
