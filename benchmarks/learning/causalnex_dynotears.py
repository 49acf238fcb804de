"""Run DYNOTEARS in CausalNex's environment, and print its seconds. Arguments: input.npz penalty weights.npy."""

import importlib
import sys
import time

import numpy as np
from causalnex_notears import skip_torch


def main() -> None:
    skip_torch()
    graphs = importlib.import_module("causalnex.structure.structuremodel")
    sys.modules["causalnex.structure"].StructureModel = graphs.StructureModel
    learn = importlib.import_module("causalnex.structure.dynotears").from_numpy_dynamic
    arrays, penalty = np.load(sys.argv[1]), float(sys.argv[2])
    present, past = arrays["present"], arrays["past"]
    learn(present[:, :2], past[:, :2], penalty, penalty)
    start = time.perf_counter()
    graph = learn(present, past, penalty, penalty)
    print(time.perf_counter() - start)
    variable_count = present.shape[1]
    weights = np.zeros((variable_count + past.shape[1], variable_count))
    for source, target, weight in graph.edges(data="weight"):
        variable, lag = map(int, source.split("_lag"))
        weights[lag * variable_count + variable, int(target.split("_lag")[0])] = weight
    np.save(sys.argv[3], weights)


if __name__ == "__main__":
    main()
