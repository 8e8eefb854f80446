"""A tiled Cholesky factorisation in one launch, from CuPy. With no GPU it runs on NumPy, under the checker."""

import importlib
from pathlib import Path

import interblock as ib
import numpy as np

SOURCE = """
#include "cholesky/tiles.cuh"
namespace ib = interblock;

enum class step { factor, solve, update };

__global__ void factorise(ib::dataflow_ref<> flow, ib::matrix<double> a) {
  __shared__ example::shared_tile first, second;
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    const auto tile = task.updates(a);
    task.wait(block);
    if (task.kind<step>() == step::factor) {
      if (const int bad = example::factor(block, tile, first); bad >= 0) task.cancel(tile.first_row() + bad);
    } else if (task.kind<step>() == step::solve) {
      example::solve(block, task.reads(a), tile, first, second);
    } else {
      example::update(block, task.reads(a, 0), task.reads(a, 1), tile, first, second);
    }
    task.finish(block);
  }
}
"""
FACTOR, SOLVE, UPDATE = range(3)
TILE = 32


def graph_for(size: int) -> ib.Graph:
    graph = ib.Graph()
    a = graph.matrix(np.float64, (size, size), (TILE, TILE), "a")
    tiles = -(-size // TILE)
    for k in range(tiles):
        graph.add(FACTOR, updates=a[k, k], may_cancel=True)
        below = np.arange(k + 1, tiles)
        graph.add(SOLVE, reads=a[k, k], updates=a[below, k])  # a task for each index
        i, j = k + 1 + np.array(np.tril_indices(len(below)))
        graph.add(UPDATE, reads=[a[i, k], a[j, k]], updates=a[i, j])
    return graph


def main() -> None:
    xp, size = (np, 70) if ib.USES_CHECKER else (importlib.import_module("cupy"), 2000)
    random = xp.asarray(np.random.default_rng(1).normal(size=(size, size)))
    matrix = random @ random.T + size * xp.eye(size)
    kernel = ib.Kernel(SOURCE, "factorise", include_dirs=[Path(__file__).parents[1]])
    with ib.Dataflow(kernel, graph_for(size)) as flow:
        factored = matrix.copy()
        flow(128, factored)
        if flow.cancelled() or not xp.allclose(xp.tril(factored), xp.linalg.cholesky(matrix)):
            raise SystemExit(f"the factor differs from {xp.__name__}'s")
        print(f"{flow.plan.tasks} tasks: equal to {xp.__name__}'s factor")

        matrix[40, 40] = -1
        flow(128, matrix)
        if stop := flow.cancelled():
            print(f"with a negative element, task {stop.task} finds a bad pivot in row {stop.value}")


if __name__ == "__main__":
    main()
