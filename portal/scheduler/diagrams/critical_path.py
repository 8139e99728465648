"""The critical path of a workflow's graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from portal.scheduler.diagrams.graph import Edge, Graph, Id


@dataclass(frozen=True)
class CriticalPath:
    jobs: list[Id]
    edges: set[Edge]


def find(graph: Graph, predicted: Sequence[Id], seconds: Mapping[Id, float]) -> CriticalPath:
    """Takes a deadline's predicted path if there is one, and otherwise the chain that takes longest."""
    path = [job for job in predicted if job in graph.box_of]
    if not path and seconds and graph.edges:
        path = graph.longest_path(seconds)
    steps = pairwise(job for job in path if job not in graph.levels)
    # An edge to or from a box is on the path if it joins the same two neighbours as a step does.
    joined = {graph.on_one_level(step): step for step in steps}
    edges = {
        edge
        for edge in graph.edges
        if (step := joined.get(graph.on_one_level(edge)))
        and all(end in graph.inwards(its) for end, its in zip(edge, step, strict=True))
    }
    return CriticalPath(path, edges)
