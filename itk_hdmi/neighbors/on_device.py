"""Exact search by tiles in PyTorch (after Garcia et al. 2008), on a GPU or any other device.

A matrix product gives rough squared distances, from which each query keeps a shortlist. Those are measured again by
differences. If the product's rounding could have kept a true neighbour off the list, the query is redone by
differences alone. Beyond the points and the answer, a search holds at most about `TILE_BYTES` on the device.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..errors import InputError
from .points import Neighbors, empty_lists
from .repeats import Repeats

TILE_BYTES = {"cpu": 2**26, "cuda": 2**30}
_SPARE_CANDIDATES = 8
_GROUP = 32  # columns that share one minimum


def require_device(name: Any) -> torch.device:
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(
            f'PyTorch cannot use the device {name!r} here: {str(error).splitlines()[0].rstrip(".")}. Pass device="cpu".'
        ) from error
    return device


def nearest(points: NDArray, queries: NDArray | None, k: int, chebyshev: bool, device: Any) -> Neighbors:
    """`all_nearest`, or with `queries`, `KDTree.query`. Repeated points are searched once, as on the CPU."""
    device, own = require_device(device), queries is None
    distances, indices = empty_lists(len(points if queries is None else queries), k, len(points) - own, points.dtype)
    repeats = Repeats(points)
    rows = repeats.first_rows()
    distances[:], indices[:] = np.inf, -1
    if found := min(k, len(rows) - own):
        asked = None if queries is None else torch.tensor(queries, device=device)
        lengths, ends = search(torch.as_tensor(points[rows], device=device), asked, found, chebyshev)
        answered = rows if own else slice(None)
        distances[answered, :found], indices[answered, :found] = lengths.cpu().numpy(), rows[ends.cpu().numpy()]
    repeats.spell_out(distances, indices, own)
    multiplicities = repeats.multiplicities()
    return Neighbors(
        distances, indices, multiplicities if own else multiplicities[indices[:, 0]] * (distances[:, 0] == 0)
    )


def count_within(points: NDArray, radii: NDArray, strict: bool, device: Any) -> NDArray[np.int64]:
    """How many other points lie within an ℓ∞ radius of each point; short of it, if `strict`."""
    device, within = require_device(device), torch.lt if strict else torch.le
    stored, bounds = torch.tensor(points, device=device), torch.tensor(radii, device=device)[:, None]
    counts = [
        within(_differences(stored[rows], stored, True), bounds[rows]).sum(1) for rows in _tiles(len(stored), stored)
    ]
    return (torch.cat(counts) - within(torch.zeros_like(bounds), bounds)[:, 0].long()).cpu().numpy()


@torch.no_grad()
def search(points: Tensor, queries: Tensor | None, k: int, chebyshev: bool = False) -> tuple[Tensor, Tensor]:
    """Distances and rows of the k nearest `points` of each query, or of the k nearest others of each point."""
    asked = points if queries is None else queries
    own = torch.arange(len(asked), device=points.device) if queries is None else None
    distances, indices = (
        asked.new_empty((len(asked), k)),
        torch.empty((len(asked), k), dtype=torch.long, device=points.device),
    )
    doubtful = torch.ones(len(asked), dtype=torch.bool, device=points.device)
    if not chebyshev and len(points) > _GROUP * (k + _SPARE_CANDIDATES + 1):
        shortlisted = _shortlisting(points, k)
        for rows in _tiles(len(asked), points, (k + _SPARE_CANDIDATES) * (points.shape[1] + _GROUP)):
            distances[rows], indices[rows], doubtful[rows] = shortlisted(
                asked[rows], None if own is None else own[rows]
            )

    again = doubtful.nonzero()[:, 0]
    for tile in _tiles(len(again), points):
        lengths = _differences(asked[again[tile]], points, chebyshev)
        if own is not None:
            lengths.scatter_(1, again[tile, None], torch.inf)
        distances[again[tile]], indices[again[tile]] = lengths.topk(k, largest=False)
    return distances, indices


def _shortlisting(points: Tensor, k: int) -> Callable[[Tensor, Tensor | None], tuple[Tensor, Tensor, Tensor]]:
    """A function from queries, and their own rows, to distances, rows, and which of those answers are in doubt."""
    size, dimension, centre = k + _SPARE_CANDIDATES, points.shape[1], points.mean(0)
    centred = torch.nn.functional.pad(points - centre, (0, 0, 0, -len(points) % _GROUP))
    norms = centred.square().sum(1)
    norms[len(points) :] = torch.inf
    is_reduced = points.dtype == torch.float32 and _has_reduced_products(points.device)
    rounding = 4 * (2**-7 if is_reduced else (dimension + 4) * torch.finfo(points.dtype).eps)

    def shortlisted(queries: Tensor, own: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        with torch.autocast(points.device.type, enabled=False):
            rough = torch.addmm(norms, queries - centre, centred.T, alpha=-2)  # short of the query's own norm
        if own is not None:
            rough.scatter_(1, own[:, None], torch.inf)
        # The best few lie in the groups with the lowest minima, and a minimum is far cheaper than a top-k.
        groups = rough.view(len(queries), _GROUP, -1).amin(1).topk(size, largest=False, sorted=False).indices
        columns = (
            groups[:, :, None] + torch.arange(0, len(norms), len(norms) // _GROUP, device=groups.device)
        ).flatten(1)
        best, places = rough.gather(1, columns).topk(size, largest=False)
        candidates = columns.gather(1, places)
        distances, order = (points[candidates] - queries[:, None]).norm(dim=2).topk(k, largest=False)

        own_norms, reach = (queries - centre).square().sum(1), distances[:, -1]
        slack = rounding * (2 * own_norms.sqrt() + reach).square()  # bounds the error for any point within reach
        return distances, candidates.gather(1, order), best[:, -1] + own_norms - slack < reach.square()

    return shortlisted


def _has_reduced_products(device: torch.device) -> bool:
    """Since PyTorch 2.9 each backend has a switch of its own, after whose use the common one cannot be read."""
    backend = torch.backends.cuda if device.type == "cuda" else torch.backends.mkldnn
    precision = getattr(getattr(backend, "matmul", None), "fp32_precision", None)
    return (precision or torch.get_float32_matmul_precision()) not in ("none", "ieee", "highest")


def _differences(queries: Tensor, points: Tensor, chebyshev: bool) -> Tensor:
    return torch.cdist(queries, points, torch.inf if chebyshev else 2, "donot_use_mm_for_euclid_dist")


def _tiles(count: int, points: Tensor, further_entries: int = 0) -> Iterator[slice]:
    """Split the queries into runs whose distances to all points take half of `TILE_BYTES`. The rest is workspace."""
    budget = TILE_BYTES.get(points.device.type, TILE_BYTES["cpu"])
    size = max(1, budget // (2 * points.element_size() * (len(points) + 4 * further_entries)))
    return (slice(first, first + size) for first in range(0, count, size))
