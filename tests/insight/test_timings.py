from portal.clock import utcnow
from portal.insight import timings


def test_loss_is_shown(admin, browse_as, api):
    timings.store([], 1234)
    assert timings.lost_since(utcnow().replace(year=2000)) == 1234
    assert "1,234" in browse_as(admin).get("/insight/timings").text
