from itertools import combinations
from random import Random

import pytest

from portal.scheduler.diagrams.graph import Graph
from portal.scheduler.diagrams.layout import lay_out


def random_graph(seed, size):
    chance, box_of = Random(seed), {}
    for job in range(1, size + 1):
        box_of[job] = chance.choice([None, *(each for each in box_of if each % 7 == 1)])
    edges = {tuple(chance.sample(list(box_of), 2)) for _ in range(chance.randint(0, size))}
    return Graph(box_of, edges)


def drawn(graph):
    return lay_out(graph, {job: job % 40 for job in graph.box_of})


def overlap(a, b):
    across = a.x < b.x + b.width and b.x < a.x + a.width
    return across and a.y < b.y + b.height and b.y < a.y + a.height


@pytest.mark.parametrize("seed", range(30))
def test_boxes_hold_their_members_and_nothing_else_overlaps(seed):
    graph = random_graph(seed, 2 + 3 * seed)
    layout = drawn(graph)
    places = layout.places
    assert places.keys() == graph.box_of.keys()
    for job, box in graph.box_of.items():
        x, y, width, height = places[box] if box else (0, 0, layout.width, layout.height)
        assert x < places[job].x < places[job].x + places[job].width < x + width
        assert y < places[job].y < places[job].y + places[job].height < y + height
        assert all(
            places[each].x + places[each].width < places[job].x for each in graph.before[job]
        )
    for level in graph.levels.values():
        assert not any(overlap(places[a], places[b]) for a, b in combinations(level, 2))


def test_five_hundred_members_side_by_side_are_wrapped():
    layout = drawn(Graph({1: None} | dict.fromkeys(range(2, 502), 1), []))
    assert layout.height < layout.width < 3 * layout.height


def test_a_long_chain_needs_no_recursion():
    graph = Graph(dict.fromkeys(range(1, 2001)), zip(range(1, 2000), range(2, 2001), strict=True))
    assert len(drawn(graph).paths) == 1999
    assert len(graph.longest_path({})) == 2000


def test_the_longest_path_goes_through_boxes():
    box_of = {"feed": None, "box": None, "quick": "box", "slow": "box", "end": "box", "other": None}
    edges = [("feed", "box"), ("quick", "end"), ("slow", "end"), ("feed", "other")]
    graph, seconds = Graph(box_of, edges), {"feed": 1, "quick": 2, "slow": 5, "end": 1, "box": 99}
    assert graph.longest_path(seconds | {"other": 5}) == ["feed", "slow", "end"]
    assert graph.longest_path(seconds | {"other": 7}) == ["feed", "other"]
