"""Finding CmdStan and building once, with real processes. A stand-in makefile keeps the builds short."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from itcq.workers.sfw06 import toolchain

ASK = """
from itcq import Blocked
from itcq.workers.sfw06.toolchain import installation
try:
    print(installation().executable)
except Blocked as error:
    raise SystemExit(f"Blocked: {error}")
"""
BUILD = "echo built >> builds; echo half > $@; while [ -e hold ]; do sleep 0.05; done; echo whole > $@"


@pytest.fixture
def cmdstan(tmp_path, monkeypatch):
    """A folder that passes for CmdStan, named by CMDSTAN, and an empty cache."""
    folder = tmp_path / "cmdstan"
    for part in ("bin", "make"):
        (folder / part).mkdir(parents=True)
    (folder / "bin" / "stansummary").touch()
    write_makefile(folder)
    monkeypatch.setenv("CMDSTAN", str(folder))
    monkeypatch.setenv("ITCQ_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return folder


def write_makefile(folder, recipe=BUILD, version="2.36.0"):
    (folder / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n%/mlnmr:\n\t{recipe}\n")


def start():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "-c", ASK], start_new_session=True, **pipes)


def answer(process):
    return process.communicate(timeout=60)[0].strip()


def builds(folder):
    return len((folder / "builds").read_text().split())


def wait_for_build(folder):
    while not list(folder.parent.glob("itcq-stan-*/mlnmr")):
        time.sleep(0.02)


def test_eight_workers_start_and_one_compiles(cmdstan):
    write_makefile(cmdstan, f"sleep 1; {BUILD}")
    [executable] = {answer(worker) for worker in [start() for _ in range(8)]}
    assert Path(executable).read_text() == "whole\n"
    assert builds(cmdstan) == 1


def test_a_killed_compile_leaves_no_broken_cache(cmdstan):
    (cmdstan / "hold").touch()
    first = start()
    wait_for_build(cmdstan)
    waiting = start()
    os.killpg(first.pid, signal.SIGKILL)
    answer(first)
    (cmdstan / "hold").unlink()
    assert Path(answer(waiting)).read_text() == "whole\n"
    assert builds(cmdstan) == 2


def test_changed_compiler_flags_give_a_new_build(cmdstan):
    before = answer(start())
    (cmdstan / "make" / "local").write_text("CXXFLAGS += -march=native\n")
    assert answer(start()) != before
    assert builds(cmdstan) == 2


def test_a_failed_compile_blocks_with_the_compilers_words_and_is_tried_again(cmdstan):
    write_makefile(cmdstan, "echo half > $@; echo 'g++: not found' >&2; false")
    message = answer(start())
    assert message.startswith("Blocked:")
    assert "g++: not found" in message
    write_makefile(cmdstan)
    assert Path(answer(start())).read_text() == "whole\n"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (shutil.rmtree, "There is no CmdStan in"),
        (lambda folder: write_makefile(folder, version="2.35.0"), "version 2.35.0, which is too old"),
        (lambda folder: (folder / "bin" / "stansummary").unlink(), "run `make build` there"),
    ],
)
def test_an_unusable_cmdstan_blocks_and_says_what_to_do(cmdstan, spoil, cause):
    spoil(cmdstan)
    message = answer(start())
    assert message.startswith("Blocked:")
    assert cause in message
    assert "set CMDSTAN to the folder" in message


def test_a_cmdstan_from_conda_is_built_with_its_own_compiler(cmdstan, monkeypatch):
    prefix = cmdstan.parent / "environment"
    for part in ("bin", "conda-meta", "etc/conda/activate.d"):
        (prefix / part).mkdir(parents=True)
    (prefix / "etc/conda/activate.d/compiler.sh").write_text('export CXX="$CONDA_PREFIX/bin/own-c++"\n')
    folder = cmdstan.rename(prefix / "bin" / "cmdstan")
    write_makefile(folder, "echo $(CXX) > $@")
    monkeypatch.setenv("CMDSTAN", str(folder))
    assert Path(answer(start())).read_text().strip() == str(prefix / "bin" / "own-c++")


def test_the_study_depends_on_the_stan_program_and_is_light_to_import():
    script = (
        "import sys; from itcq.workers.sfw06 import study;"
        "print(*study.files, *{'pandas', 'scipy', 'cmdstanpy', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == str(
        toolchain.PROGRAM
    )
