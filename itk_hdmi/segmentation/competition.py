"""Region competition by mutual information, after Kim, Fisher, Yezzi, Çetin and Willsky (2005).

The information between features and labels is highest if each pixel lies in the region where its features are most
likely. So densities and labels are estimated in turn. A boundary's length is measured by how much a Gaussian blur mixes
the regions, as in threshold dynamics, which serves for any number of regions and axes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..grid import Grid
from ..similarity.scale import finest_voxel_size
from .cells import LEAST_SHARE, Cells, Pixels
from .lattice import Blocks, blurred


class Grain(NamedTuple):
    """How fine the regions of a segmentation may be."""

    blurs: tuple[float, ...]
    """By which the length of boundaries is measured, one after another."""
    cost: float
    """A lone pixel needs about this much evidence."""
    has_texture: bool = True
    widenings: tuple[float, ...] = (1, 1, 1, 1)
    """A factor on the blurs, for each round of estimating the densities."""


SURE = 0.05  # the share that is left to the other regions, below which the channels outweigh all else
FINE = Grain((1, 1, 1), 4, has_texture=False)  # for vessels, cells and folds, which are too thin to have a texture
MEDIUM = Grain((4, 2, 1), 8)  # a wide blur first, which clears away the specks that would pin a narrow one
COARSE = Grain((4, 2, 1), 8, widenings=(3, 3, 3, 1, 1))  # for textures with large parts, such as bricks
STEPS_PER_BLUR = 2
SMALLEST_REGION = 0.003  # of the image: none is taken to be less likely

Shares = NDArray[np.float32]
"""(..., region). Those of a pixel add up to 1, or to 0 if it takes no part."""

_PIXELS_FOR_SIZES, _STEPS_FOR_SIZES = 20_000, 30


class Partition(NamedTuple):
    """The end of one run, on the competition's blocks."""

    shares: Shares
    tables: list[NDArray[np.float32]]
    """The evidence of each space's cells."""
    leaning: NDArray[np.float32]
    """(..., region): what else spoke for each."""
    grain: Grain


@dataclass(frozen=True, eq=False)
class Competition:
    """The regions compete on one pixel of each block. Only the last steps visit every pixel."""

    blocks: Blocks
    spaces: Sequence[Cells]
    seeds: Sequence[Pixels]
    are_sure: bool
    """Whether the seeds must keep their labels."""
    present: NDArray[np.bool_]
    smoothness: float

    def run(self, grain: Grain, nearness: NDArray[np.float32] | None = None) -> Partition:
        """Estimate the densities and the labels in turn.

        Information alone favours regions of equal size, so a small one would spread into whatever is a little like it.
        With `nearness`, the run is anchored against that: the seeds' places, their features and the sizes that they
        imply all count.
        """
        first = tables = self._of_seeds[: None if grain.has_texture else 1]
        grid, seeds = self.blocks.grid, [self.blocks.holding(own) for own in self.seeds]
        leaning = np.zeros((*grid.shape, len(seeds)), np.float32)
        if nearness is not None:
            leaning = nearness + _log_sizes(_summed(first, self._cells, nearness)[self._present])
        for number, widening in enumerate(grain.widenings, 1):
            widths = widening * max(1 / self._block_side, 0.5) * np.array(grain.blurs)
            evidence = _summed(tables, self._cells, leaning)
            evidence = evidence if widening == 1 else blurred(evidence, widths[-1], grid)
            shares = _softmax(blurred(evidence, widths[0], grid))
            shares = self._settled(shares, evidence, widths, grain.cost, grid, seeds, self._present)
            if number < len(grain.widenings):
                tables = self._tables(shares, self._present)[: len(first)]
                if nearness is not None:
                    tables = [(own + old) / 2 for own, old in zip(tables, first, strict=True)]
        return Partition(shares, tables, leaning, grain)

    def merit(self, partition: Partition) -> float:
        """What the competition raises: the information between features and regions, less the cost of boundaries."""
        regions = self._regions(partition.shares, self._present)
        examples = [[cells[own] for own in regions] for cells in self._cells]
        information = _likelihood(self._tables(partition.shares, self._present), examples)
        return information - MEDIUM.cost * self.smoothness * self.boundary(partition)

    def boundary(self, partition: Partition) -> float:
        """The mean share of a region that a blur would carry into others. So a region gains nothing by shrinking."""
        regions = self._regions(partition.shares, self._present)
        mixed = blurred(np.stack(regions, axis=-1).astype(np.float32), MEDIUM.blurs[0], self.blocks.grid)
        kept = [mixed[own, number].sum() / max(mixed[own].sum(), 1) for number, own in enumerate(regions)]
        return float(1 - np.mean(kept))

    def purity(self, partition: Partition) -> float:
        """How like its seeds the rest of each region is, in nats. It is low if a region has spread too far."""
        regions = self._regions(partition.shares, self._unseeded)
        return _likelihood(self._of_seeds, [[cells[own] for own in regions] for cells in self._cells])

    def completeness(self, partition: Partition) -> float:
        """How like the rest of its region each one's seeds are. It is low if a region lacks what they show."""
        return _likelihood(self._tables(partition.shares, self._unseeded), self._seeds_cells)

    def regions(self, partition: Partition) -> NDArray[np.int64]:
        """The number of each pixel's region.

        All evidence but the first space's is blurred across boundaries, so it gives way wherever that one is sure.
        """
        blocks, (table, *others), (own, *cells) = self.blocks, partition.tables, [s.of_pixels for s in self.spaces]
        doubt = ((1 + LEAST_SHARE - np.exp(table.max(axis=1, keepdims=True))) / SURE).clip(0, 1)
        evidence = _summed(others, cells, blocks.spread(partition.leaning))
        evidence *= doubt.take(own, axis=0)
        evidence += table.take(own, axis=0)
        shares, (blurs, cost, *_) = blocks.spread(partition.shares), partition.grain
        return self._settled(shares, evidence, blurs[1:], cost, blocks.fine, self.seeds, self.present).argmax(axis=-1)

    def _settled(
        self,
        shares: Shares,
        evidence: NDArray[np.float32],
        widths: ArrayLike,
        cost: float,
        grid: Grid,
        seeds: Sequence[Pixels],
        present: NDArray[np.bool_],
    ) -> Shares:
        """Mean-field steps, in which each pixel weighs its evidence against the shares around it."""
        for width in np.repeat(widths, STEPS_PER_BLUR):
            for region, own in enumerate(seeds if self.are_sure else ()):
                shares.reshape(-1, len(seeds))[own] = np.arange(len(seeds)) == region
            shares[~present] = 0
            shares = blurred(shares, width, grid)
            shares *= cost * self.smoothness
            shares += evidence
            shares = _softmax(shares)
        return shares

    def _regions(self, shares: Shares, among: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
        winners = shares.argmax(axis=-1)
        return [among & (winners == region) for region in range(len(self.seeds))]

    def _tables(self, shares: Shares, among: NDArray[np.bool_]) -> list[NDArray[np.float32]]:
        regions = self._regions(shares, among)
        return [cells.evidence([own[r] for r in regions]) for cells, own in zip(self.spaces, self._cells, strict=True)]

    @cached_property
    def _seeds_cells(self) -> list[list[NDArray[np.uint16]]]:
        return [[cells.of_pixels.flat[own] for own in self.seeds] for cells in self.spaces]

    @cached_property
    def _of_seeds(self) -> list[NDArray[np.float32]]:
        return [cells.evidence(own) for cells, own in zip(self.spaces, self._seeds_cells, strict=True)]

    @cached_property
    def _unseeded(self) -> NDArray[np.bool_]:
        others = self._present.copy()
        others.flat[self.blocks.holding(np.concatenate(self.seeds))] &= not self.are_sure
        return others

    @cached_property
    def _cells(self) -> list[NDArray[np.uint16]]:
        return [self.blocks.thinned(cells.of_pixels) for cells in self.spaces]

    @cached_property
    def _present(self) -> NDArray[np.bool_]:
        return self.blocks.thinned(self.present)

    @property
    def _block_side(self) -> float:
        return finest_voxel_size([self.blocks.grid]) / finest_voxel_size([self.blocks.fine])


def _summed(
    tables: Sequence[NDArray[np.float32]], cells: Sequence[NDArray[np.uint16]], start: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Add each space's evidence at its pixels' cells to `start`. Spaces beyond the last table are left out."""
    return sum((table.take(own, axis=0) for table, own in zip(tables, cells, strict=False)), start)


def _likelihood(tables: Sequence[NDArray[np.float32]], examples: Sequence[Sequence[NDArray[np.uint16]]]) -> float:
    """The evidence for each region at its own examples, summed over spaces. A region without any gets the least."""
    means = [
        [table[own, region].mean() if len(own) else table.min() for region, own in enumerate(each)]
        for table, each in zip(tables, examples, strict=True)
    ]
    return float(np.sum(means, axis=0).mean())


def _softmax(logs: NDArray[np.float32]) -> Shares:
    """In place. It goes region by region, since NumPy is slow along a short axis."""
    logs -= reduce(np.maximum, np.moveaxis(logs, -1, 0))[..., None]
    np.exp(logs, out=logs)
    logs /= reduce(np.add, np.moveaxis(logs, -1, 0))[..., None]
    return logs


def _log_sizes(evidence: NDArray[np.float32]) -> NDArray[np.float32]:
    """The regions' shares of the image that best explain some pixels' evidence, by expectation-maximisation."""
    sample, logs = evidence[:: len(evidence) // _PIXELS_FOR_SIZES + 1], np.zeros(evidence.shape[1], np.float32)
    for _ in range(_STEPS_FOR_SIZES * bool(len(sample))):
        logs = np.log(_softmax(sample + logs).mean(axis=0) + SMALLEST_REGION)
    return logs
