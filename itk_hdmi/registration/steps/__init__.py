"""The steps of a registration. A transform's name selects a list of them, for a pair or for a group."""

from ..motions import LINEAR_KINDS
from ..plan import Steps
from . import group
from .assess import assess
from .bend import bend
from .descend import descend
from .flow import flow
from .judge import judge, judge_as_final
from .refine import refine, refine_unless_bent, weigh
from .retry import with_second_tries
from .start import start

ROUGH: Steps = [(start, 4), (descend, 3), (weigh, 1), (judge, 1)]
_EXACT: Steps = [(start, 4), (descend, 3), (refine, 4), (judge_as_final, 1)]

FOR_A_START: Steps = [(with_second_tries(ROUGH), 1)]
AFTER_A_MATRIX: dict[str, Steps] = {
    "bspline": [(bend, 4), (refine_unless_bent, 0.2), (assess, 0.2)],
    "dense": [(bend, 2), (refine_unless_bent, 0.2), (flow, 8), (assess, 0.2)],
}
FOR_A_PAIR: dict[str, Steps] = {
    **dict.fromkeys(LINEAR_KINDS, ((with_second_tries(_EXACT), 1),)),
    **{name: [*FOR_A_START, *steps] for name, steps in AFTER_A_MATRIX.items()},
}

_TOGETHER: Steps = [(group.start_from_pairs(ROUGH), 4), (group.descend, 2)]
_JUDGED: Steps = [(group.judge_in_pairs, 1), (group.without_strays, 0)]
FOR_A_GROUP: dict[str, Steps] = {
    **dict.fromkeys(LINEAR_KINDS, (*_TOGETHER, (group.refine, 3), *_JUDGED)),
    "bspline": [*_TOGETHER, *_JUDGED, (bend, 10), (assess, 0.5)],
    "dense": [*_TOGETHER, *_JUDGED, (bend, 10), (flow, 30), (assess, 0.5)],
}
