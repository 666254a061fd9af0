"""The figures that tune a registration, each with its reason. Lengths are in voxels of the level at hand."""

from dataclasses import dataclass, replace
from math import pi, sqrt


@dataclass(frozen=True)
class Schedule:
    """How one run of the optimiser goes."""

    step: float
    most_steps: int
    tolerance: float = 0.0
    """Stop once the mean position is known this well."""
    fewest_steps: int = 18
    decay: float = 1.0
    """The last step as a share of the first."""
    batch_size: int = 512
    batches: int = 1

    @property
    def pool_size(self) -> int:
        """Enough samples that a whole run uses each about four times."""
        return self.most_steps * self.batches * self.batch_size // 4

    def with_effort(self, effort: float) -> "Schedule":
        """Steps and samples share the factor, so that time is in proportion to it."""
        factor = sqrt(effort)
        batches = max(1, round(self.batches * factor))
        return replace(
            self,
            most_steps=max(6, round(self.most_steps * factor)),
            fewest_steps=max(12, round(self.fewest_steps * factor)),
            tolerance=self.tolerance / factor,
            batches=batches,
            batch_size=max(128, round(self.batch_size * factor * self.batches / batches)),
        )


@dataclass(frozen=True)
class SearchRange:
    """Where the search for a start looks, and how densely."""

    turn: float
    """In radians."""
    overhang: float
    """How far the smaller image may stick out of the larger, as a share of its side."""
    zoom: float
    density: float


# Intensities
MOST_CHANNELS = 6  # more are reduced to so many principal components, since a patch's cost grows with each
EQUALIZATION = 0.7  # how far a histogram is flattened: enough for soft tissue to count beside bone

# The pyramid
BLUR = 0.5  # of a level's voxel: enough to keep it from aliasing
COARSEST_VOXELS = {2: 1500, 3: 10_000}  # the fewest in which a pose still stands out
STEPS_ACROSS_A_THIN_IMAGE = 8  # a default patch spans 3, which leaves its centre room to move
PATCH_REACH = 1.5  # of a default patch, from its centre
PATCH_WIDTH = 4  # with the blur: samples that are closer than this share pixels
LEAST_SHARE_IN_A_MASK = 0.15  # patches shrink until so many of them fit

# Samples
POOL = 4000  # for a level: about ten batches, whose noise the next level removes
GROUP_POOL = 6000
FINAL_POOL = 32_000  # for the last stage, where the pool's own noise is the error that remains
MOST_OVERSAMPLING = 50  # for a moving image that covers little of the fixed one
SCORING_BATCH, SCORING_BATCHES = 384, 4  # a score's noise is then about 0.01
AGREEMENT_NEIGHBOURS = 12  # enough that some are left once those that share pixels are taken out

# The search for a start
USUAL_RANGE = SearchRange(turn=pi / 4, overhang=0.15, zoom=1.0, density=1)  # as scans and photographs mostly lie
FULL_CIRCLE = replace(USUAL_RANGE, turn=pi, density=4)
WIDER_RANGE = SearchRange(turn=pi / 3, overhang=0.45, zoom=1.4, density=5)  # a second try, when nothing stood out
SEARCH_POSES = {2: 1500, 3: 300}  # a 2D optimum is narrower against the range, and a 2D pose is cheaper
SEARCH_BATCH = 192  # the smallest in which the right pose scores clearly above chance
SEARCH_ROUNDS = (  # how many poses go on, by which schedule, and on how many batches they are then scored
    (16, Schedule(0.7, 10, decay=0.6, batch_size=SEARCH_BATCH), 2),
    (6, Schedule(0.5, 15, decay=0.4, batch_size=SEARCH_BATCH), 4),
)
FINALISTS = 4  # poses that go down the pyramid
WITHOUT_A_SEARCH = Schedule(0.6, 36, decay=0.4, batch_size=384)  # long steps, to make up for it
OTHER_SIZES = (0.8, 0.9, 1.12, 1.25)  # spaced by about the width of an optimum

# Down the pyramid
MULTI_START = Schedule(0.35, 21, decay=0.4, batch_size=384)  # just enough to reach the next level's optimum
APPROACH = Schedule(0.25, 60, tolerance=0.25, fewest_steps=12, batch_size=384, batches=2)  # for a lone candidate
REFINE = Schedule(0.12, 120, tolerance=0.025, fewest_steps=60, batches=2)
REFINE_A_HARD_PAIR = replace(REFINE, most_steps=240, batch_size=1024)  # larger batches have less bias
REFINE_A_GROUP = replace(REFINE, most_steps=300)
MOMENTUM, MEMORY = 0.6, 0.9  # Adam's; both are short, since a run has only tens of steps
SAME_POSE = 1.5  # candidates that are closer than this would reach the same optimum
CLOSE_BEHIND = 0.6  # of the leader's score: such a candidate may still win at a finer level
CLEAR_LEAD = 0.05  # a few times the noise of a score
FAINTEST_SCORE = 0.03  # a level that shows less has only noise to add
WEAK_PROMINENCE = 8  # below this, a transform that can change size wanders

# The verdict
NEARBY_POSES = 20  # enough for their standard deviation
NEARBY = 6  # far enough that no patch meets its old partner
LEAST_PROMINENCE = 4.5  # unrelated images seldom reach this
BEYOND_DOUBT = 9  # one level that shows this much needs no second
CLOSEST_RIVAL = 0.9  # of the winner's height

# B-splines
COARSE_MESH = Schedule(0.3, 50, decay=0.4, batches=4)
FINE_MESH = Schedule(0.2, 100, decay=0.25, batch_size=1024, batches=4)
VOXELS_PER_CELL = 12  # a mesh is fitted at the scale where a cell has so many, if the images are that fine
FEWEST_VOXELS_PER_CELL = 5  # a little over a patch
CELLS_ACROSS = {2: 20, 3: 32}  # the most that the default gives a side
BENDING = 0.03  # the penalty's weight, for a match of the usual prominence
USUAL_PROMINENCE = 25
STIFFNESS_RANGE = (0.7, 3)  # of the factor by which a stronger or weaker match may bend more or less
STIFFENING = 3.5  # a power of how much finer a mesh is than VOXELS_PER_CELL; such a mesh would fit the noise
CHECKS_PER_CELL = 3  # along each axis, for folds
LEAST_DETERMINANT = 0.1  # at the checked points, which leaves a margin for those between

# The ITK metric
SAMPLES_PER_PARAMETER = 4
METRIC_SAMPLES = (4096, 65_536)  # the range of the default
METRIC_OVERSAMPLING = 16
GUIDING_VOXELS_ACROSS = 20  # at the coarsest scale, which then reaches as far as Mattes' metric does
GUIDING_RATIO = 3  # between scales: each reaches the next one's optimum
GUIDING_SAMPLES, GUIDING_BATCH = 2048, 256  # few, since they only lead the way
GUIDING_WEIGHT = 0.8  # a power of the scale. At 1, every scale would pull equally hard
