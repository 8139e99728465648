"""The dashboards' charts and figures, at the width of a phone and of a laptop."""

import pytest

from portal.accounts import people
from portal.cli import demo_history
from portal.clock import utcnow
from portal.db import transaction
from tests.support import make

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])
NAMES = [f"reconcile-the-general-ledger-with-the-bank-statements-{end}" for end in ("eu", "us")]
# The left edge of each label on a ranking's axis, and its text as drawn.
LABELS = """canvas => {
  const chart = Chart.getChart(canvas);
  return chart.scales.y.getLabelItems().map(({label, font, options}) => {
    chart.ctx.font = font.string;
    const width = Math.max(...[label].flat().map(line => chart.ctx.measureText(line).width));
    return [options.translation[0] - width, [label].flat().join("")];
  });
}"""
# The headings whose last character is on a later line than the comma before it.
UNITS_ALONE = """headings => headings.map(each => each.firstChild).filter(text => {
  const range = new Range();
  range.setStart(text, text.length - 3);
  range.setEnd(text, text.length);
  return new Set([...range.getClientRects()].map(box => box.top)).size > 1;
}).map(text => text.data)"""


def test_long_names_and_units_fit(cluster, visit):
    cluster.start("web")
    cluster.person("admin", "admin")
    with cluster.inside():
        admin = people.by_email("admin@example.com")
        jobs = [make.job(admin, utcnow(), name=name) for name in (*NAMES, "tidy")]
        with transaction():
            demo_history.add_runs(jobs, utcnow())
    cluster.wait_for()
    page = visit(f"{cluster.url}/insight/jobs", "admin")
    page.get_by_role("heading", name="Job figures").wait_for()
    for width in (1280, 390, 360, 320):
        page.set_viewport_size({"width": width, "height": 800})
        page.reload()
        labels = page.get_by_role("img", name="Slowest jobs").evaluate(LABELS)
        assert min(left for left, _ in labels) >= 0
        assert sorted(text[-3:] for _, text in labels) == ["-eu", "-us", "idy"]
        assert page.locator("dt").evaluate_all(UNITS_ALONE) == []
