"""Features: the vectors whose mutual information is measured. `a + b` joins two, and `0.5 * a` weighs one."""

from .base import Encoding, Feature, Stencil, View
from .derivatives import GaussianDerivatives, Gradient, LocalInvariants
from .given import FeatureImages
from .learned import IndependentComponents, PrincipalComponents
from .patches import Intensity, Neighborhood
from .wavelets import Haar

__all__ = [
    "Encoding",
    "Feature",
    "FeatureImages",
    "GaussianDerivatives",
    "Gradient",
    "Haar",
    "IndependentComponents",
    "Intensity",
    "LocalInvariants",
    "Neighborhood",
    "PrincipalComponents",
    "Stencil",
    "View",
]
