"""Entropy, divergence and information, in nats, from arrays of shape (n,) or (n, d).

Every estimator takes the keywords k, norm, accuracy, batch_size, seed, threads and device: see `settings.Settings`.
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

__all__ = [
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
