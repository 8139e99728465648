import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_requirements_install_the_command_that_the_procfile_runs(tmp_path):
    """A platform installs only requirements.txt. The pinned libraries are left out, for speed."""
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    (tmp_path / "rest.txt").write_text("\n".join(line for line in lines if "==" not in line))
    install = ["install", "--quiet", "--no-deps", "--target", tmp_path, "-r", tmp_path / "rest.txt"]
    subprocess.run([sys.executable, "-m", "pip", *install], cwd=ROOT, check=True)
    for line in (ROOT / "Procfile").read_text().splitlines():
        _, program, *arguments = line.split()
        subprocess.run([tmp_path / "bin" / program, *arguments, "--help"], check=True)
