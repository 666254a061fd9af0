"""The features and measures that have a name on the command line."""

from ... import features, measures
from ...objective.problem import DEFAULT_FEATURES, DEFAULT_MEASURE

FEATURES: dict[str, features.Feature] = {
    "neighborhood": DEFAULT_FEATURES,
    "intensity": features.Intensity(),
    "gradient": features.Intensity() + features.Gradient(),
    "derivatives": features.GaussianDerivatives(),
    "invariants": features.LocalInvariants(),
    "haar": features.Haar(),
    "pca": features.PrincipalComponents(),
    "ica": features.IndependentComponents(),
}

MEASURES: dict[str, measures.Measure] = {
    "mi": DEFAULT_MEASURE,
    "nmi": measures.NormalizedMutualInformation(),
    "ecc": measures.EntropyCorrelationCoefficient(),
    "exclusive": measures.ExclusiveInformation(),
    "renyi": measures.RenyiInformation(),
    "joint-entropy": measures.RenyiJointEntropy(),
    "mst": measures.RenyiJointEntropy(method="mst"),
    "jensen": measures.JensenDifference(),
}
