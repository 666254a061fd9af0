from collections.abc import Sequence
from dataclasses import dataclass
from ..neighbors.tiles import nearest_pairs
from .base import Graph, Measure, Score

@dataclass(frozen=True, kw_only=True)
class MutualInformation(Measure):
    method: str = "divergence"
    def score(self, variables):
        if self.method == "entropies":
            return self.graph(variables,[0]).entropy()+self.graph(variables,[1]).entropy()-self.graph(variables,[0,1]).entropy()
        paired, unpaired = nearest_pairs(*variables, self.k)
        joint = Graph(variables, {0: paired, 1: paired}, self.accuracy)
        product = Graph(variables, {0: (unpaired-1) % len(paired), 1: unpaired}, self.accuracy)
        return product.entropy() - joint.entropy()
