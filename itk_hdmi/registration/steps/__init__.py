"""The steps of a registration. A transform's name selects a list of them, for a pair or for a group."""

from ..motions import LINEAR_KINDS
from ..plan import Steps
from . import group
from .bend import bend
from .judge import judge
from .optimise import descend, refine
from .retry import other_features, wider_search
from .start import start

_ROUGH: Steps = [(start, 4), (descend, 3), (judge, 1)]
_EXACT: Steps = [(start, 4), (descend, 3), (refine, 4), (judge, 1)]
_RIGID: Steps = [*_EXACT, (wider_search(_EXACT), 1)]
_SIZED: Steps = [*_RIGID, (other_features(_RIGID), 1)]

FOR_A_PAIR: dict[str, Steps] = {
    "translation": _RIGID,
    "rigid": _RIGID,
    "similarity": _SIZED,
    "affine": _SIZED,
    "bspline": [*_ROUGH, (wider_search(_ROUGH), 1), (other_features(_RIGID), 1), (bend, 30)],
}

_TOGETHER: Steps = [(group.start_from_pairs(_ROUGH), 4), (group.descend, 2)]
FOR_A_GROUP: dict[str, Steps] = {
    **dict.fromkeys(LINEAR_KINDS, (*_TOGETHER, (group.refine, 3), (group.judge_in_pairs, 1))),
    "bspline": [*_TOGETHER, (bend, 10), (group.judge_in_pairs, 1)],
}
