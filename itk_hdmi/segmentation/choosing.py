"""Which way to run the competition. Several are tried, and the seeds say which has done best."""

import numpy as np
from numpy.typing import NDArray

from ..progress import Progress
from .competition import COARSE, FINE, MEDIUM, Competition, Partition

WEIGHTS_OF_NEARNESS = (1, 2.3)  # powers of the distance. Seeds that are scattered at random would imply 2 or 3
CLEARLY_PURER = 0.08  # by which anchored regions must be more like their seeds. Right ones differ by less
EQUAL_FITS = 0.02  # between anchored runs. A smaller gain says less than their order does
FOR_A_BOUNDARY = 0.5  # the weight of the boundary's length when runs are compared by their seeds


def best_partition(competition: Competition, nearness: NDArray[np.float32], progress: Progress) -> Partition:
    """The features alone decide, unless regions that are anchored to their seeds are clearly more like those."""

    def fit(partition: Partition) -> float:
        return competition.completeness(partition) - FOR_A_BOUNDARY * competition.boundary(partition)

    progress(0, "competing")
    free, leanings = competition.run(MEDIUM), [weight * nearness for weight in WEIGHTS_OF_NEARNESS]
    anchored = [competition.run(MEDIUM, leaning) for leaning in leanings]
    progress(0.6, "competing")
    if competition.purity(free) < max(map(competition.purity, anchored)) - CLEARLY_PURER:
        anchored.append(competition.run(FINE, leanings[-1]))
        fits = np.array([fit(own) for own in anchored])
        return anchored[np.argmax(fits > fits.max() - EQUAL_FITS)]  # the first of those that are as good
    if fit(fine := competition.run(FINE)) > fit(free):
        return fine
    return max([free, competition.run(COARSE)], key=competition.merit)
