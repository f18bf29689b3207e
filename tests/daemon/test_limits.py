"""What is too large, or cannot be answered, fails at once and alone."""

import os
import pty
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from store_support import amend, claim, description, join, outcome, register, rows

from itcq.store import Database
from itcq.store.amending import Redo
from itcq.store.queue import exchange

VALUES = st.sampled_from([True, 1, 0.5, "", "é" * 5, "x" * 23, "x" * 24, "x" * 40, "ab" * 300, None])


@settings(max_examples=4, suppress_health_check=list(HealthCheck))
@given(st.lists(VALUES, min_size=1, max_size=3), st.integers(241, 800))
@example(["x" * 20], 500)
@example(["x" * 23], 328)
@example([0.5], 800)
def test_a_wide_row_is_stored_or_fails_alone_on_postgresql(postgres, pattern, width):
    wide = {f"m{n}": pattern[n % len(pattern)] for n in range(width)}
    with Database(postgres.new_database(), create=True) as db:
        register(db, description(repeats=1))
        worker = join(db)
        first, second = claim(db, worker, 2)
        exchange(db, worker, [outcome(first, metrics=wide), outcome(second, metrics={"m0": pattern[0]})])
        [(state, error), other] = rows(db, "SELECT state, error FROM tasks ORDER BY id")
        assert other == ("done", None)
        assert state == "done" or "do not fit in one row" in error
        if len(pattern) == 1 and (pattern[0], width) in [("x" * 23, 328), (0.5, 800)]:
            assert rows(db, f"SELECT m{width - 1} FROM results_toy WHERE task_id = {first.id}") == [
                (*pattern,)
            ]
        amend(db, description(repeats=1), Redo())  # Superseding a row makes it longer.


@pytest.mark.parametrize("prompt", ["getpass.getpass()", "open('/dev/tty').readline()"])
def test_a_task_that_prompts_on_the_terminal_fails(itcq, prompt):
    itcq("init", itcq.study(f"return {{'x': {prompt}}}", top="import getpass", repeats=1))
    keyboard, terminal = pty.openpty()
    # The first terminal that the leader of a session opens becomes its own.
    script = f"import os; open({os.ttyname(terminal)!r}); open('/dev/tty'); from itcq.cli import main; main()"
    try:
        command = [sys.executable, "-c", script, "work", "--db", itcq.db]
        subprocess.run(command, start_new_session=True, capture_output=True, check=True, timeout=60)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert itcq.progress() == (0, 0, 0, 2)
