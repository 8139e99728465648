"""Rules for the code itself that neither ruff nor import-linter can check."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]


def places(folder, matches):
    return {
        path.relative_to(ROOT).as_posix()
        for path in (ROOT / folder).rglob("*.py")
        if any(map(matches, ast.walk(ast.parse(path.read_text()))))
    }


def test_no_test_chains_statements_as_a_tuple():
    def is_chain(node):
        return isinstance(node, ast.Expr) and isinstance(node.value, ast.Tuple)

    assert places("tests", is_chain) == set()


def test_runs_are_created_in_one_place():
    def creates_a_run(node):
        code = ast.unparse(node) if isinstance(node, ast.Call) else ""
        by_writes = ".write_and_insert_new(runs," in code or ".insert(runs," in code
        return by_writes or code.startswith(("Run(", "insert(runs)", "insert(Run)", "runs.insert("))

    assert places("portal", creates_a_run) == {
        "portal/scheduler/runs/creation.py",
        "portal/cli/demo_history.py",  # sample rows of past history, from which nothing follows
    }
