"""Writes the two-island sample: the same web of friendships twice, with suggestions tried on North alone.

A suggestion is taken up with probability 0.1, 0.7 or 0.9 by people who share no, one or more friends.
"""

from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

PEOPLE, PROBES = 80, 300
rng = np.random.default_rng(0)
island = nx.connected_watts_strogatz_graph(PEOPLE, 4, 0.3, seed=0)
north, south = ([f"{name} {n + 1}" for n in rng.permutation(PEOPLE)] for name in ("North", "South"))
links = pd.DataFrame([(names[u], names[v]) for names in (north, south) for u, v in island.edges])

pairs = np.array([pair for pair in combinations(island, 2) if not island.has_edge(*pair)])
shared = np.array([len(nx.common_neighbors(island, u, v)) for u, v in pairs])
tried = rng.permutation(
    np.concatenate([rng.choice(np.flatnonzero(half), PROBES // 2, False) for half in (shared > 0, shared == 0)])
)
formed = rng.random(PROBES) < np.array([0.1, 0.7, 0.9])[shared[tried].clip(max=2)]
probes = pd.DataFrame(np.array(north)[pairs[tried]]).assign(outcome=np.where(formed, "yes", "no"))

for name, frame in (("links", links), ("probes", probes)):
    frame = frame.rename(columns={0: "source", 1: "target"})
    frame.to_csv(Path(__file__).with_name(f"islands_{name}.csv"), index=False, lineterminator="\n")
