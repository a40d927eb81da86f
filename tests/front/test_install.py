"""Installed outside the checkout, from a wheel or from a git URL, the commands work."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ("limbforge", "gen", "verify", "sike", "templates", "runtime_c", "specs")


def run(*command, cwd):
    # A PYTHONPATH could lead back to the checkout.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        [*map(str, command)], cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def checkout(tmp_path):
    """A copy, so that building leaves nothing in the real one."""
    copy = tmp_path / "checkout"

    def made_by_tools(folder, names):
        return [n for n in names if n == "__pycache__" or Path(folder, n).is_symlink()]

    for name in FOLDERS:
        shutil.copytree(ROOT / name, copy / name, ignore=made_by_tools)
    for name in ("pyproject.toml", "LICENSE", "README.md"):
        if (ROOT / name).exists():
            shutil.copy(ROOT / name, copy)
    return copy


def from_wheel(checkout, _):
    # By way of the source archive, which must hold everything too.
    run(sys.executable, "-m", "build", "--no-isolation", cwd=checkout)
    (wheel,) = checkout.glob("dist/*.whl")
    return wheel


def from_git(checkout, need_tool):
    git = [need_tool("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in ("init", "add .", "commit --no-gpg-sign -m test"):
        run(*git, *step.split(), cwd=checkout)
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("origin", [from_wheel, from_git])
def test_install(tmp_path, checkout, need_tool, origin):
    sources = {
        path.relative_to(checkout / "limbforge" if name == "limbforge" else checkout)
        for name in FOLDERS
        for path in (checkout / name).rglob("*")
        if path.is_file()
    }
    # The new environment borrows this one's dependencies, but not its link to the checkout.
    home = tmp_path / "environment"
    venv.create(home, symlinks=os.name != "nt")
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python, limbforge = home / "bin/python", home / "bin/limbforge"
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", *options, origin(checkout, need_tool), cwd=home)
    shutil.rmtree(checkout)

    assert not [path for path in sources if not (packages / "limbforge" / path).is_file()]
    where = run(python, "-c", "import limbforge.gen; print(limbforge.gen.__file__)", cwd=home)
    assert Path(where.strip()).is_relative_to(packages)
    quick = ["--target", "armv8", "--effort", "0"]
    assert "proved" in run(
        limbforge, "gen", "--prime=2^61-1", "--set=kernels=inv", *quick, "-o", "f", cwd=home
    )
    if origin is from_wheel:  # both have the same files, as checked above
        kat = ["kat", "SIKEp434", "--target", "c", "--count", "1"]
        assert "count = 0" in run(limbforge, *kat, cwd=home)
