"""Short, seeded runs of scripts/chaos.py."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT


def can_cut_a_link():
    probe = ["unshare", "--net", "ip", "link", "add", "type", "veth"]
    return os.geteuid() == 0 and shutil.which("unshare") and subprocess.run(probe).returncode == 0


@pytest.mark.parametrize(("backend", "blows"), [("sqlite", 12), ("postgres", 8), ("dask", 6)])
def test_no_result_is_lost_or_doubled(backend, blows):
    cut = backend == "postgres" and can_cut_a_link()
    options = f"--backend {backend} --workers 3 --tasks 2000 --blows {blows} --outage 1 --lease 2 --seed 1"
    command = [sys.executable, ROOT / "scripts/chaos.py", *options.split(), *([] if cut else ["--no-cut"])]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    expected = ["kill -9", "SIGSTOP", "long reader", "held lock", "1 amendment", "ok     the export equals"]
    expected += ["2 server restart"] * (backend == "postgres") + ["cut link"] * cut
    assert [text for text in expected if text not in ran.stdout] == []
