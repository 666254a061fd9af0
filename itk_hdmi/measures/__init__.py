"""Measures: a value from paired samples, and its gradient with respect to each sample. Higher is better."""

from .base import Measure
from .batches import Batches
from .graphs import Graph, Score, entropy_sum
from .regional import RegionalMutualInformation
from .renyi import JensenDifference, RenyiInformation, RenyiJointEntropy
from .shannon import EntropyCorrelationCoefficient, ExclusiveInformation, MutualInformation, NormalizedMutualInformation

__all__ = [
    "Batches",
    "EntropyCorrelationCoefficient",
    "ExclusiveInformation",
    "Graph",
    "JensenDifference",
    "Measure",
    "MutualInformation",
    "NormalizedMutualInformation",
    "RegionalMutualInformation",
    "RenyiInformation",
    "RenyiJointEntropy",
    "Score",
    "entropy_sum",
]
