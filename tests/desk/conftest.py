import pytest


@pytest.fixture
def manager(admin):
    return admin
