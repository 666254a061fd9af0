"""Which way to run the competition. Several are tried, and the seeds say which has done best."""

import numpy as np
from numpy.typing import NDArray

from .. import presets
from ..presets import COARSE, FINE, MEDIUM
from ..progress import Progress
from .competition import Competition, Partition


def best_partition(competition: Competition, nearness: NDArray[np.float32], progress: Progress) -> Partition:
    """The features alone decide, unless regions that are anchored to their seeds are clearly more like those."""

    def fit(partition: Partition) -> float:
        return competition.completeness(partition) - presets.FOR_A_BOUNDARY * competition.boundary(partition)

    progress(0, "competing")
    free, leanings = competition.run(MEDIUM), [weight * nearness for weight in presets.WEIGHTS_OF_NEARNESS]
    anchored = [competition.run(MEDIUM, leaning) for leaning in leanings]
    progress(0.6, "competing")
    if competition.purity(free) < max(map(competition.purity, anchored)) - presets.CLEARLY_PURER:
        anchored.append(competition.run(FINE, leanings[-1]))
        fits = np.array([fit(own) for own in anchored])
        return anchored[np.argmax(fits > fits.max() - presets.EQUAL_FITS)]  # the first of those that are as good
    if fit(fine := competition.run(FINE)) > fit(free):
        return fine
    return max([free, competition.run(COARSE)], key=competition.merit)
