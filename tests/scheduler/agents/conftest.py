import pytest


@pytest.fixture
def run_of(api):
    """Makes a job in the pool dmz, and asks for a run of it."""

    def run_of(name="job", **body):
        payload = {} if "http" in body else {"command": "true"}
        job = api("POST", "/jobs", {"name": name, "pool": "dmz", **payload, **body})
        return api("POST", f"/jobs/{job['id']}/run")

    return run_of
