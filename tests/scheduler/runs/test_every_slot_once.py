"""For any schedule, zone and sequence of changes, every slot is accounted for exactly once."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from portal.scheduler.actions import editing, lifecycle, manual_runs
from portal.scheduler.runs.models import RunState
from portal.timetable.schedule import Schedule
from tests.conftest import empty_tables
from tests.support import make

zones = st.sampled_from(["UTC", "America/New_York", "Europe/London", "Australia/Lord_Howe"])
crons = st.sampled_from(["* * * * *", "*/20 * * * * *", "30 1,2 * * *", "*/7 * * * *", "0 * * * *"])
schedules = st.one_of(
    st.none(),
    st.fixed_dictionaries({"cron": crons, "timezone": zones}),
    st.fixed_dictionaries({"every": st.sampled_from([3, 45, 60, 1000])}),
)
steps = st.tuples(
    st.sampled_from([0.001, 1, 3, 20, 57, 60, 200, 4000]),
    st.sampled_from(
        ["tick"] * 4 + ["end", "fail", "command", "schedule", "pause", "resume", "delete", "ad hoc"]
    ),
    schedules,
)
# Just before New York's clocks go forward, and before they go back.
starts = st.sampled_from(
    [datetime(2035, 3, 11, 6, 28, tzinfo=UTC), datetime(2035, 11, 4, 5, 28, tzinfo=UTC)]
)


@settings(max_examples=40)
@given(
    starts,
    schedules,
    st.sampled_from(["skip", "queue", "allow", "replace"]),
    st.sampled_from(["latest", "all", "skip"]),
    st.lists(steps, min_size=8, max_size=25),
)
def test_every_slot_is_accounted_for_once(app, now, schedule, overlap, missed, steps):
    empty_tables()
    user = make.person("admin", "admin")
    job = make.job(
        user, now, schedule=schedule, overlap=overlap, missed=missed, max_late=130, retries=1
    )
    anchor, expected, running, begun = now, [], [], []

    for seconds, step, new_schedule in steps:
        before, now = now, now + timedelta(seconds=seconds)
        if schedule and job.state == "active":
            expected += Schedule(**schedule).slots(anchor).between(before, now)
        if step == "tick":
            started = make.tick(now)
            assert all(work.due_at <= now for work in started)
            running += started
            begun += [(work.run_id, work.number) for work in started]
            assert overlap == "allow" or len(running) <= 1
        elif step in ("end", "fail"):
            while running:
                make.end(
                    running.pop(), now, RunState.FAILED if step == "fail" else RunState.SUCCEEDED
                )
        elif job.state == "deleted":
            lifecycle.undelete(user, job, lifecycle.Undelete(), now)
        elif step == "command":
            editing.edit(user, job, {"command": f"echo {now}"}, now, confirm=True)
        elif step == "schedule" and new_schedule != schedule:
            editing.edit(user, job, {"schedule": new_schedule}, now, confirm=True)
            schedule, anchor = new_schedule, now
        elif step == "pause":
            lifecycle.pause(user, job, lifecycle.Pause(), now)
        elif step == "ad hoc":
            manual_runs.run_ad_hoc(user, job, manual_runs.AdHoc(), now)
        elif step in ("resume", "delete"):
            getattr(lifecycle, step)(user, job, now)
    make.tick(now)

    entries = [run for run in make.runs_of(job) if run.slot and run.slot <= now]
    covered = [
        [s for s in expected if run.slot <= s <= (run.last_slot or run.slot)] for run in entries
    ]
    assert [len(slots) for slots in covered] == [run.slots for run in entries]
    assert [slot for slots in covered for slot in slots] == expected
    assert len(set(begun)) == len(begun)
    assert all(run.reason for run in entries if run.state in ("skipped", "missed"))
    assert all(a.slot < b.slot for a, b in pairwise(entries))
    # Nothing waits behind a run that is no longer there.
    open_runs = [run for run in make.runs_of(job) if run.is_open]
    assert not open_runs or any(run.state == "running" or run.ready_at for run in open_runs)
