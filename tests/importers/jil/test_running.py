"""An imported wait, run by a real executor."""

from tests.executor.conftest import (  # noqa: F401
    executor,
    host,
    idle_executor,
    portal,
    scripts_folder,
    start,
)


def test_an_imported_wait_finds_its_file_through_the_profile(job, start, tmp_path):  # noqa: F811
    (tmp_path / "profile").write_text(f"INBOX={tmp_path}")
    (feed := tmp_path / "eu_j_x.csv").write_text("x")
    keys = f"job_type: FW\nprofile: {tmp_path}/profile\nwatch_interval: 1\n"
    body = job(keys + "watch_file: $INBOX/$$(REGION)_${AUTO_JOB_NAME}_`echo x`.*").body
    run = start(file=body["file"], env=body["env"], globals={"REGION": "eu"})
    assert run.ended().outputs == {"path": str(feed)}
