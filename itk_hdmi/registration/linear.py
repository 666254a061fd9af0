"""Linear registration, coarse to fine. Several poses race down the pyramid until one is clearly ahead."""

from collections.abc import Callable

import numpy as np

from ..criterion.comparison import Comparison
from ..criterion.pair import Pair
from ..errors import RegistrationError
from ..parallel import map_threads
from ..transforms.warps import Affine, Chain, Warp
from .ascent import Schedule
from .level import Level, Pose
from .motions import Matrix, Motions
from .search import climb_all, search

_COARSEST_VOXELS = {2: 1500, 3: 10_000}
_BATCH = 512
_RACE = Schedule(0.35, 24, decay=0.4)
_APPROACH = Schedule(0.25, 60, tolerance=0.2)
_SETTLE = Schedule(0.12, 600, tolerance=0.025, fewest_steps=48)
_RIVALS = 4
_CLOSE_BEHIND = 0.75
LOG=[]

def voxel_sizes(finest: float, volume: float, axes: int) -> list[float]:
    """Coarse to fine, at most a factor of 2 apart. `volume` is that of the smallest image."""
    coarsest = (volume / _COARSEST_VOXELS[axes]) ** (1 / axes)
    if coarsest < 1.2 * finest:
        return [finest]
    return np.geomspace(coarsest, finest, 1 + int(np.ceil(np.log2(coarsest / finest) - 0.1))).tolist()


class Linear:
    def __init__(self, pair: Pair, kind: str, outer, rng):
        self.pair,self.kind,self.outer,self.rng=pair,kind,outer,rng
        fixed, moving = (p.original for p in pair.pyramids)
        self.axes=int(np.count_nonzero(fixed.grid.size > 1))
        self.voxels=voxel_sizes(pair.finest_voxel, min(fixed.volume, moving.volume), self.axes)
        self.comparisons={v:pair.at(v) for v in self.voxels[::-1]}
        self.surplus=min(30,max(1,fixed.volume/moving.volume))

    def level(self, voxel, kind, count, around=None):
        c=self.comparisons[voxel]
        pool=c.draw(int(count*(self.surplus if around is None else 1)), self.rng, None if around is None else Affine(around.matrix))
        return Level(c,voxel,pool,Motions(kind,pool.centres,c.fixed.frame),self.outer,self.surplus if around is None else 1)

    def run(self,effort=1):
        rng=self.rng; D=self.pair.dimension
        level=self.level(self.voxels[0],'rigid',4000)
        header=Pose(np.eye(D+1)); centred=np.eye(D+1)
        centred[:-1,-1]=level.comparison.moving.raster.draw(4000,rng).mean(0)-level.comparison.fixed.raster.draw(4000,rng).mean(0)
        poses=search(level,[header,Pose(centred)],True,False,effort,rng)[:_RIVALS*effort]
        LOG.append(poses)
        for voxel in self.voxels[1:] or self.voxels:
            level=self.level(voxel,self.kind,4000)
            h=level.scored(header,_BATCH,4)
            if len(poses)==1:
                poses=[level.scored(level.climb(poses[0],_APPROACH,_BATCH,2,rng),_BATCH,4)]
            else:
                poses=climb_all(level,poses,_RACE,_BATCH,4,rng)
            poses=level.best_distinct(poses+[h],len(poses)+1,1.5)
            LOG.append(poses)
            poses=[p for p in poses if p.score>=min(poses[0].score,_CLOSE_BEHIND*poses[0].score)]
        level=self.level(self.voxels[-1],self.kind,40000,poses[0])
        return level.climb(poses[0],_SETTLE,_BATCH,2,rng)
