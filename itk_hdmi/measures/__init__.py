"""Measures: a value from paired samples, and its gradient with respect to each sample. Higher is better."""

from .base import Measure
from .regional import RegionalMutualInformation
from .renyi import JensenDifference, RenyiInformation, RenyiJointEntropy
from .shannon import EntropyCorrelationCoefficient, ExclusiveInformation, MutualInformation, NormalizedMutualInformation

__all__ = [
    "EntropyCorrelationCoefficient",
    "ExclusiveInformation",
    "JensenDifference",
    "Measure",
    "MutualInformation",
    "NormalizedMutualInformation",
    "RegionalMutualInformation",
    "RenyiInformation",
    "RenyiJointEntropy",
]
