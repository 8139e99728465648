from tests.support.waiting import until


def test_a_job_that_waits_for_a_file(start, tmp_path):
    run = start(file={"path": f"{tmp_path}/a b*.csv", "min_size": 3, "steady_for": 1})
    (tmp_path / "a b1.csv").write_text("x")
    until(lambda: run.log)
    (tmp_path / "a b2.csv").write_text("enough")
    assert run.ended().log.endswith(b"a b2.csv\n")


def test_a_relative_path_is_in_the_working_folder(start, tmp_path):
    (tmp_path / "here.csv").write_text("x")
    run = start(file={"path": "*.csv", "steady_for": 1}, cwd=str(tmp_path)).ended()
    assert run.log.endswith(b"Found here.csv\n")
