"""Finds the cycles of a directed graph, in time that grows only with its size."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def on_cycles(edges: Mapping[Node, Sequence[Node]]) -> Iterator[Node]:
    """Yields the nodes of every strongly connected component of two or more (Kosaraju's method)."""
    finished, seen = [], set()
    for root in edges:
        path = [] if root in seen else [(root, iter(edges[root]))]
        seen.add(root)
        while path:
            following = next((each for each in path[-1][1] if each not in seen), None)
            if following is None:
                finished.append(path.pop()[0])
            else:
                seen.add(following)
                path.append((following, iter(edges.get(following, ()))))
    backwards = defaultdict(list)
    for node, others in edges.items():
        for other in others:
            backwards[other].append(node)
    for root in reversed(finished):
        component = [root] if root in seen else []
        seen.discard(root)
        for node in component:  # which grows as it is read
            new = seen.intersection(backwards[node])
            seen -= new
            component += new
        if len(component) > 1:
            yield from component
