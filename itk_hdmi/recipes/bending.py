"""From matrices to a deformation: a B-spline, and then any dense field. It serves pairs, frames and groups."""

from dataclasses import replace

from ..engine.meshes import plan_meshes
from ..engine.plan import Plan
from ..quality.deformation import assess
from ..similarity.problem import Problem
from .answer import Answer
from .bspline import bend
from .flow import flow
from .refining import refine


def require_a_mesh(plan: Plan, problem: Problem) -> None:
    """Call it first, so that the refusal of a `grid_spacing` costs no time."""
    if plan.settings.transform == "bspline":
        plan_meshes(problem.images[0].grid, problem.voxel_sizes, plan.settings.grid_spacing)


def deform(plan: Plan, answer: Answer) -> Answer:
    """A verdict that is already in doubt keeps its cause."""
    is_dense = plan.settings.transform == "dense"
    bending, flowing, judging = plan.parts([4, 16 * is_dense, 0.4])
    found = bend(bending, answer.found)
    if found.problem.has_fixed and not found.is_bent:  # the matrix is then the answer
        found = refine(flowing, found, answer.survey)
    found = flow(flowing, found) if is_dense else found
    doubts, agreement = assess(judging, found)
    verdicts = [replace(one, doubt=one.doubt or doubt) for one, doubt in zip(answer.verdicts, doubts, strict=True)]
    return Answer(found, verdicts, agreement=agreement)
