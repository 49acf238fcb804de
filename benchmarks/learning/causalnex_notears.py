"""Run NOTEARS in CausalNex's environment, and print its seconds. Arguments: input.npz penalty weights.npy."""

import importlib.util
import sys
import time
import types
from pathlib import Path

import numpy as np


def skip_torch() -> None:
    """Stub CausalNex's `__init__` modules, which import torch although its linear learners do not need it."""
    directory = Path(importlib.util.find_spec("causalnex").origin).parent
    for name, path in [("causalnex", directory), ("causalnex.structure", directory / "structure")]:
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [str(path)]


def main() -> None:
    skip_torch()
    notears = importlib.import_module("causalnex.structure.notears")
    matrix, penalty = np.load(sys.argv[1])["matrix"], float(sys.argv[2])
    notears.from_numpy_lasso(matrix[:, :3], penalty)
    start = time.perf_counter()
    graph = notears.from_numpy_lasso(matrix, penalty)
    print(time.perf_counter() - start)
    weights = np.zeros((matrix.shape[1],) * 2)
    for source, target, weight in graph.edges(data="weight"):
        weights[source, target] = weight
    np.save(sys.argv[3], weights)


if __name__ == "__main__":
    main()
