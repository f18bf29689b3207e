"""Installed from a git URL, outside the checkout, itcq runs the pilot in an empty folder."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

from support import ROOT


def test_the_pilot_runs_from_a_wheel_built_from_a_git_url(tmp_path):
    def run(*command, **options):
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout

    source, site, empty = tmp_path / "source", tmp_path / "site", tmp_path / "empty"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "build", "*.egg-info", "*.db*")
    )
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Test"]):
        run("git", *command, cwd=source)
    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, f"git+{source.as_uri()}")
    [wheel] = tmp_path.glob("*.whl")
    assert {name.partition("/")[0].partition("-")[0] for name in zipfile.ZipFile(wheel).namelist()} == {
        "itcq"
    }
    run(sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, wheel)

    empty.mkdir()
    outside = {"cwd": empty, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert run(sys.executable, "-c", "import itcq.workers as w; print(w.__file__)", **outside).startswith(
        str(site)
    )
    report = json.loads(run(site / "bin/itcq", "run", "--pilot", "--format", "json", **outside))
    assert [(study["name"], study["status"]) for study in report["studies"]] == [
        ("sfw06-pilot", "pilot"),
        ("mod11-pilot", "pilot"),
    ]
    for study in report["studies"]:
        assert study["tasks"]["done"] == sum(study["tasks"].values())
        assert study["findings"]
        assert not study["errors"]
    run(site / "bin/itcq", "report", "-o", "report.html", **outside)
    run(site / "bin/itcq", "new", "mine", "--r", **outside)
    packaged = {path.relative_to(site) for path in (site / "itcq").rglob("*")}
    assert {path.relative_to(source) for path in (source / "itcq").rglob("*")} <= packaged
