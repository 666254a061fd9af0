"""The features and measures that have a name, in Python and on the command line."""

from typing import Any

from .. import features, measures
from ..errors import InputError

DEFAULT_FEATURES, DEFAULT_MEASURE = features.Neighborhood(), measures.MutualInformation()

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


def as_features(choice: features.Feature | str | None) -> features.Feature:
    return _chosen(choice, "features", features.Feature, FEATURES)


def as_measure(choice: measures.Measure | str | None) -> measures.Measure:
    return _chosen(choice, "measure", measures.Measure, MEASURES)


def _chosen(choice: Any, argument: str, base: type, named: dict[str, Any]) -> Any:
    """None is the first of the named ones."""
    found = named.get(choice) if isinstance(choice, str) else next(iter(named.values())) if choice is None else choice
    if not isinstance(found, base):
        module = base.__name__.lower() + "s"
        raise InputError(f"{argument} must be one of hdmi.{module} or of the names {', '.join(named)}, not {choice!r}.")
    return found
