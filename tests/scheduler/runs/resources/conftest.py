import pytest

from tests.scheduler.runs.resources.world import World


@pytest.fixture
def world(admin):
    """The jobs a, b and c each need the one unit of ledger."""
    world = World(admin)
    for name in "abc":
        world.add(name, {"ledger": 1})
    return world
