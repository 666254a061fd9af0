"""Telling the user how far a registration has come."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

Listener = Callable[[float, str], None]
"""Gets the share that is done, from 0 to 1, and the name of the work in hand."""


@dataclass(frozen=True)
class Progress:
    """The stretch `first`..`last` of a whole run."""

    listener: Listener | None = None
    first: float = 0.0
    last: float = 1.0

    def __call__(self, share: float, work: str) -> None:
        if self.listener is not None:
            self.listener(self.first + share * (self.last - self.first), work)

    def part(self, first: float, last: float) -> "Progress":
        length = self.last - self.first
        return replace(self, first=self.first + first * length, last=self.first + last * length)

    def parts(self, shares: Iterable[float]) -> list["Progress"]:
        """One after another, each as long as its share of the sum."""
        ends = list(accumulate(shares, initial=0))
        return [self.part(first / ends[-1], last / ends[-1]) for first, last in pairwise(ends)]


@contextmanager
def reporting(progress: bool | Listener) -> Iterator[Progress]:
    """True draws a bar on standard error."""
    if callable(progress) or not progress:
        yield Progress(progress if callable(progress) else None)
        return
    from tqdm import tqdm

    with tqdm(
        total=1.0, bar_format="{desc:<24}{percentage:3.0f}%|{bar}| {elapsed}", leave=False, delay=0.3, miniters=0
    ) as bar:

        def draw(share: float, work: str) -> None:
            bar.set_description_str(work, refresh=False)
            bar.update(max(min(share, 0.999) - bar.n, 0))

        yield Progress(draw)
