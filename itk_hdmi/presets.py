"""The figures that tune a registration, each with its reason. Lengths are in voxels of the level at hand."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

from .engine.schedule import Schedule


@dataclass(frozen=True)
class Thoroughness:
    """How closely the search for a start looks. What differs between 2D and 3D is listed by dimension."""

    cells: dict[int, float]
    """Along a side of the smaller image."""
    zoom: dict[int, float]
    """The greatest change of size, for a transform that has one."""
    work: float
    """The most poses, shifts included, at any one size. Cells grow to keep within it."""
    peaks: int
    """How many of the highest are polished."""


@dataclass(frozen=True)
class Flow:
    """How freely a dense field bends, and what it goes by unless the user chose the features."""

    name: str
    levels: dict[int, Schedule]
    """By their voxel sizes, as multiples of the finest."""
    stiffness: float
    normalize: Literal["mean", "contrast"]
    brightness: float
    """The weight of the intensity beside the patch. Within a region, shading is no obstacle to that."""


# Intensities
MOST_CHANNELS = 6  # more are reduced to so many principal components, since a patch's cost grows with each
EQUALIZATION = 0.7  # how far a histogram is flattened: enough for soft tissue to count beside bone

# Borders: padding, the surround of a field of view, and the outside of a scan cone
CUT_SHARE = 0.4  # of a side: content that meets padding along so much was cut there, and does not merely touch it
SOFT_BORDER = 0.08  # of the range: how far a border that is not of one value may vary
BORDER_MARGIN, WIDEST_BORDER_EDGE = 2, 14  # in pixels of a survey that has at most 256 a side, or 96 in 3D
STILL_RISING = 1.08  # from one such pixel to the next. An edge that rises less has ended
BORDER_REGULARITY = {2: 0.65, 3: 0.55}  # the share of an outline that is straight or round. Heads stay below it
ONE_SIDED_REGULARITY = 0.8  # the same, where the border does not go all the way round. A part of an outline says less
STRETCHED_REGULARITY = 0.95  # the same, for an ellipse
BULGE = 4  # straightness is judged over a length in which a ball of the content's size would bulge by so many pixels
ROUNDNESS = 0.015  # of the radius
LEAST_BORDER_RADIUS = {2: 0.3, 3: 0.45}  # of the shortest side. What is smaller is an object, such as a cell
CONTENT_OVER_NOISE = 2  # a shape that varies no more inside than outside has only its outline to go by

# The pyramid
BLUR = 0.5  # of a level's voxel: enough to keep it from aliasing
COARSEST_VOXELS = {2: 1500, 3: 10_000}  # the fewest in which a pose still stands out
STEPS_ACROSS_A_THIN_IMAGE = 8  # a default patch spans 3, which leaves its centre room to move
PATCH_REACH = 1.5  # of a default patch, from its centre
PATCH_WIDTH = 4  # with the blur: samples that are closer than this share pixels
LEAST_SHARE_IN_A_MASK = 0.15  # patches shrink until so many of them fit

# Samples
POOL = 4000  # for a level: about ten batches, whose noise the next level removes
ROUGH_POOL = 8000  # for the uncertainty of a pose that is only a start
FINAL_POOL = 32_000  # for the last stage, where the pool's own noise is the error that remains
MOST_OVERSAMPLING = 50  # for a moving image that covers little of the fixed one
SCORING_BATCH, SCORING_BATCHES = 384, 4
SCORE_NOISE = 0.01  # about what so many samples leave
AGREEMENT_NEIGHBOURS = 12  # enough that some are left once those that share pixels are taken out

# The search for a start, which correlates the orientations of edges on a lattice of cells
QUICK_SEARCH = Thoroughness({2: 48, 3: 9}, zoom={2: 2, 3: 1}, work=6e7, peaks=8)  # scans mostly know their size
CLOSE_SEARCH = Thoroughness({2: 80, 3: 12}, zoom={2: 2, 3: 2}, work=2e8, peaks=16)
VOXELS_PER_SEARCH_CELL = {2: 4, 3: 3}  # edges are found at a finer scale than the cells, where vessels still show
POINTS_PER_CELL = 1.3  # along each axis
POOLING, SURROUNDINGS = 0.2, 1.7  # in cells: the blur of the orientations, and that of the mean which they lose
FAINT_EDGES = 0.15  # of the median's energy. Fainter ones are mostly noise, and stay faint
TURN_STEP = 2.25  # divided by the cells along a side, it is how far the nearest turn may err: under a cell
WIDEST_TURN_STEP = 0.27  # in radians
SIZE_STEP = 3.5  # as TURN_STEP, for the logarithm of the size
OVERHANG = 0.25  # of the smaller image. What sticks out farther wraps around, which only adds noise
LEAST_OVERLAP = 0.4  # of the greatest. A smaller one counts as so large, since it could match by chance
FEWEST_PEAKS = 16  # where there are fewer turns, each gives several
LOW_PEAK = 0.35  # of the highest: a lower one is not worth polishing
# How much finer the cells are when all peaks are improved, then the best ones, and then the winner alone.
POLISHING = {2: (1, 2, 4), 3: (1, 1.6, 2.6, 4.2)}
POLISHING_STEP, POLISHING_STEPS = 0.7, 10  # the first step, in cells
POLISHING_SAMPLES = 60_000  # the most that a step reads
MOST_SCATTERED = 6  # points for each pixel, which is enough that their places add no noise
POLISHED_PEAKS = 4  # that go on to the finer cells
SAME_PEAK = 1.5  # in cells
VOXELS_TO_REACH = 2.3  # a level with so many voxels to a cell still reaches its optimum from a peak
WITHOUT_A_SEARCH = Schedule(0.6, 36, decay=0.4, batch_size=384)  # long steps, to make up for it
OTHER_SIZES = (0.8, 0.9, 1.12, 1.25)  # tried without a search, and spaced by about the width of an optimum

# Down the pyramid
MULTI_START = Schedule(0.35, 21, decay=0.4, batch_size=384)  # just enough to reach the next level's optimum
APPROACH = Schedule(0.25, 60, tolerance=0.25, fewest_steps=12, batch_size=384, batches=2)  # for a lone candidate
REFINE = Schedule(0.12, 120, tolerance=0.025, fewest_steps=60, batches=2)
REFINE_A_HARD_PAIR = replace(REFINE, most_steps=240, batch_size=1024)  # larger batches have less bias
REFINE_A_GROUP = replace(REFINE, most_steps=300)
MOMENTUM, MEMORY = 0.6, 0.9  # Adam's; both are short, since a run has only tens of steps
SAME_POSE = 1.5  # candidates that are closer than this would reach the same optimum
CLOSE_IN_EDGES = 0.7  # of the best alignment: the criterion chooses among such peaks
FAINTEST_SCORE = 0.06  # a level that shows less has only noise to add
FADING = 0.25  # of the last level's score. A level that keeps less is not used, since its patches no longer match

# The uncertainty
PARTS = 32  # of the overlap: few enough to be independent, and well over an affine transform's 12 parameters
CURVATURE_REACH = ((0.5, 1.5), (0.8, 0.4))  # for two scores, about half the width of the optimum
EDGE_REACH = 0.35  # the same for the edges, in cells
CURVATURE_SAMPLES = (1024, 4096)  # for a strong match and for a weak one
FLATTEST = 0.25  # of the curvature that a direction's gradients lead one to expect. Less would be noise
# Shares of a finest voxel, and of a cell. The edges have nothing to add to a pose that is known so well.
BEYOND_EDGES = (0.35, 0.02)
EDGE_SAMPLES = 20_000  # for their curvature
BIAS = 0.7  # in pixels. Two modalities may place an edge so differently, which no scatter shows
FAR_BEHIND = 3  # more steps cannot make up for an uncertainty so many times that of the edges
FLAT_DIRECTION = 3  # times the least uncertainty of any direction. Noise alone may give it what curvature it has

# The verdict
LEAST_PROMINENCE = {"edges": 8, "patches": 4.5}  # in standard deviations
CLOSEST_RIVAL = {"edges": 0.6, "patches": 0.8}  # unrelated images keep to one of these limits, but seldom to both
BEYOND_DOUBT = 9  # one level that shows this much needs no second
CLEARLY_BETTER = 1.25  # a mirror image that beats the winner by less may do so only because the object is symmetric
VAGUEST = (8, (0.01, 0.05))  # the uncertainty may reach so many pixels, within these shares of a side
LEAST_BREADTH = 0.15  # a match in a corner has about none, and a real one has a half or more
NEARBY_POSES = 20  # enough for their standard deviation
NEARBY = 6  # far enough that no patch meets its old partner
RIVALS = 3  # from the search, which are optimised again at each level that is judged
FOR_A_RIVAL = Schedule(0.4, 15, decay=0.4, batch_size=256)  # short, since they are near their optima
SIDE_FOR_REPEATS = {2: 160, 3: 32}  # of the part of a level that is compared with itself
REPEATS, LIKENESS_OF_A_REPEAT = 2, 0.4  # how many of an image's own repeats are rivals, and their least correlation
FARTHEST_FROM_THE_BEST = (2, 3)  # for a transform found elsewhere: so many pixels, or uncertainties if that is more

# B-splines
COARSE_MESH = Schedule(0.3, 50, decay=0.4, batches=4)
FINE_MESH = Schedule(0.2, 100, decay=0.25, batch_size=1024, batches=4)
VOXELS_FOR_FULL_EFFORT = {2: 10_000, 3: 200_000}  # an image with fewer has few coefficients to fit
VOXELS_PER_CELL = 12  # a mesh is fitted at the scale where a cell has so many, if the images are that fine
FEWEST_VOXELS_PER_CELL = 5  # a little over a patch
CELLS_ACROSS = {2: 20, 3: 32}  # the most that the default gives a side
BENDING = 0.03  # the penalty's weight, for a match of the usual prominence
USUAL_PROMINENCE = 25
STIFFNESS_RANGE = (0.7, 3)  # of the factor by which a stronger or weaker match may bend more or less
STIFFENING = 3.5  # a power of how much finer a mesh is than VOXELS_PER_CELL; such a mesh would fit the noise
CHECKS_PER_CELL = 3  # along each axis, for folds
LEAST_DETERMINANT = 0.1  # at the checked points, which leaves a margin for those between

# Samples that are held out of a fit, and decide how far it may bend
HELD_OUT_SIDE, ONE_HELD_OUT_IN = 6, 4  # blocks are wider than a patch, and small enough to be bent with those around
HELD_OUT_SAMPLES = 12_000
# The least gain, in standard errors. The more that already speaks for a deformation, the less it takes.
NO_CLEAR_LOSS = -2  # enough where the matrix is so uncertain that the images must be deformed
DEFORMED = 4  # that uncertainty, in pixels
FURTHER_GAIN = ((1.2, 2, 2.5), (2, 2, NO_CLEAR_LOSS))  # once bent, by the agreement: the higher, the less noise to fit
GAIN_PER_TENFOLD_STIFFNESS = 2
LEAK = 0.02  # the least standard error otherwise. Fitting noise gains so much, by the pixels that blocks' rims share
LARGE_GAIN = 0.1  # as a share. Two people's brains gain far more, and one person's lungs or heart far less

# Dense fields
_REGIONS = partial(Schedule, batch_size=256, is_regional=True)
TRIAL_FLOW = Flow(
    "trial", {1: _REGIONS(0.4, 8, decay=0.1)}, 2, "contrast", 3
)  # its steps shrink, so that it ends at rest
CAREFUL_FLOW = Flow(  # many long steps first, to follow an organ that slides
    "careful", {2: _REGIONS(0.6, 60, batch_size=512), 1: _REGIONS(0.3, 20, decay=0.3, batch_size=384)}, 3, "contrast", 3
)
WEAK_FLOW = Flow(
    "stiff", dict.fromkeys((2, 1), _REGIONS(0.4, 30)), 4, "mean", 3
)  # unit contrast would magnify the noise
BOLD_FLOW = Flow("supple", {4: _REGIONS(0.3, 15), 2: _REGIONS(0.4, 50), 1: _REGIONS(0.4, 30)}, 1, "mean", 9)
FLOW_SAMPLES = 40  # for each step, times the root of the number of voxels that show something
FLOW_POOL_SHARE = 1 / 8  # of the most samples that fit in memory
VOXELS_PER_FIELD_CELL = 2  # finer cells gained nothing, since the forces are smoother than that
MOST_FIELD_NODES = 12_000_000  # of all images together, at about 250 bytes each
CLEAR_AGREEMENT = 0.3  # a level with less shows mostly what the images do not share
FORCE_BLUR = 2  # at a stiffness of 1. It grows with the fourth root, as a thin plate's reach does
DIFFUSION = 0.15  # the variance by which each step blurs the field, times the stiffness
FLOW_MOMENTUM = 0.7
TRUST_BLUR = 3  # times the forces' blur, which takes in enough independent forces for a correlation
TRUSTED_CORRELATION = 0.3  # between the forces on the two colours of a chessboard. With less, steps are shorter
FAINT_FORCES = 0.05  # of the typical square. Fainter ones are not scaled up
LONGEST_STEP = 2  # times the usual one
LEAST_DENSE_DETERMINANT = 0.05  # anywhere in a cell

# The verdict on a deformation
STRAINED = (5, 0.1)  # a change of volume, and the share of the samples that may undergo more
UNMATCHED = (0.2, 0.2)  # a share of the good parts' agreement, and the share of the parts that may have less
SAMPLES_PER_MAP_CELL = 4  # before the map is smoothed

# The ITK metric
SAMPLES_PER_PARAMETER = (30, 150)  # the fewest and the usual. With fewer, a B-spline fits their noise
# The default's range. A sample costs more in 3D. A shrunk level has fewer, since the next removes their noise.
METRIC_SAMPLES = {2: (8192, 65_536), 3: (4096, 65_536)}
FEWEST_METRIC_SAMPLES = 1024  # however few a script's percentage leaves of a small level
METRIC_OVERSAMPLING = 16
FEWEST_VOXELS_ACROSS = {2: 30, 3: 32}  # with fewer, most patches of a head overlap, and those match under any pose
METRIC_BLUR = 0.8  # beside BLUR. Interpolation smooths noise more between pixels than on them, which this hides
SOFTNESS_OF_ZERO = 0.1  # unrelated images then get about what Mattes' metric gives them
STEP_OF_SCALES = 3  # each reaches some eight of its voxels, so they still overlap well
COARSE_SAMPLES = 2048  # the fewest at a coarser scale. With fewer, the noise of its gradient stalls a descent
COARSE_BATCH = 128  # at most. In a larger one many patches overlap, and those are neighbours under any pose
POWER_OF_SCALES = 4  # a lower one lets fine scales stall a far start, and a higher one lets coarse ones pull the answer

# Its displacement fields
FIELD_SAMPLES = 50  # as FLOW_SAMPLES, but more, since they stay
FIELD_SCALES = 3  # which reach some ten voxels
FIELD_PATCH_SPACING = 0.7  # wider patches overlap so much on SyN's small levels that they bend what was aligned
FIELD_BRIGHTNESS = 3  # as a `Flow` has it
FIELD_STIFFNESS = 2
FIELD_STEP = 0.4

# Series
POOR_MATCH = 0.6  # of the frames' usual agreement
SURVEYED_FRAMES = 16  # they make the mean, whose noise is then small beside a frame's
FRAME_BLUR = 0.65  # as METRIC_BLUR, in pixels along each axis. Frames share a grid, so their pixels would line up
SAME_CONTRAST = 0.98  # a correlation. It is taken at a coarse level, where noise hardly lowers it
SAMPLES_PER_VOXEL = 3  # of a small frame. More would only repeat its pixels
REFINE_A_FRAME = Schedule(0.1, 60, decay=0.2, batches=4)

# Templates
EFFORT_BEFORE_THE_LAST_ROUND = 0.2  # the mean takes out the noise that so little leaves

# Atlases that vote
TYPICAL_VALUES = 64  # of an atlas, for each of which the image's mean is taken
AGREEMENT_BLUR, AGREEMENT_POWER = 1.0, 2  # with a higher power, one atlas would decide alone
LEAST_ERROR = 1e-3  # of the image's variance. Below it, all atlases are equally good
VOTE_BLUR = 0.5  # of the shares, which smooths the steps that nearest pixels leave


class Grain(NamedTuple):
    """How fine the regions of a segmentation may be."""

    blurs: tuple[float, ...]
    """By which the length of boundaries is measured, one after another."""
    cost: float
    """A lone pixel needs about this much evidence."""
    has_texture: bool = True
    widenings: tuple[float, ...] = (1, 1, 1, 1)
    """A factor on the blurs, for each round of estimating the densities."""


# Segmentation. Evidence is in nats for each pixel
CELLS, PIXELS_PER_CELL = (32, 1024), 32  # the range of their number, in a space of features
EXAMPLES_PER_POOL, MOST_POOLED_CELLS = 6, 1 / 8  # of the smallest region, and as a share of all cells
LEAST_SHARE = 0.005  # of the densities, so that no one pixel can outweigh all around it
SURE = 0.05  # the share that is left to the other regions, below which the channels outweigh all else
TEXTURE_BLUR = 0.7  # a wider one would move the boundary toward the smoother texture
WEIGHT_OF_DETAIL, FAINT_TEXTURE = 8, 0.02  # the first makes it as large as a difference; the second is of the mean
FEWEST_SEEDS = 25  # pixels of a region
COMPETING_PIXELS = 300_000  # enough for every density
FINE = Grain((1, 1, 1), 4, has_texture=False)  # for vessels, cells and folds, which are too thin to have a texture
MEDIUM = Grain((4, 2, 1), 8)  # a wide blur first, which clears away the specks that would pin a narrow one
COARSE = Grain((4, 2, 1), 8, widenings=(3, 3, 3, 1, 1))  # for textures with large parts, such as bricks
STEPS_PER_BLUR = 2
NODES_FOR_DISTANCES = 60_000
COST_OF_EDGES = 3  # a step across the image's typical slope costs so many more than one on the flat
NEAREST_SEED = 2  # closer than this, a seed says no more
WEIGHTS_OF_NEARNESS = (1, 2.3)  # powers of the distance. Seeds that are scattered at random would imply 2 or 3
SMALLEST_REGION = 0.003  # of the image: none is taken to be less likely
CLEARLY_PURER = 0.08  # by which anchored regions must be more like their seeds. Right ones differ by less
EQUAL_FITS = 0.02  # between anchored runs. A smaller gain says less than their order does
FOR_A_BOUNDARY = 0.5  # the weight of the boundary's length when runs are compared by their seeds

# Tracking
TRACKED_POINTS = (16, 700)  # the fewest and the most in a region's cloud
TRACKING_NEIGHBOURS = 3  # the estimates from each are averaged. The first gives a sharp minimum
CLOSEST_TWIN = 0.05  # of the spacing in the cloud. A point that is repeated exactly counts as this near
TRACKING_STEPS_ACROSS = 5  # the steps of the first scan of a frame are the box's size over this
TRACKING_REACHES = (2, 7)  # in such steps. The second is for a region that the first does not find
FOUND = 0.4  # of the divergence of the boxes around. The best box of a frame without the region has more
