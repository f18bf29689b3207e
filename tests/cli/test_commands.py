import csv
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest
import typer
from support import wait_for

import itcq as package
from itcq.cli import app

ODD = "<script>[red]|$x$\x1b[2J"


def on_a_terminal(itcq, *arguments, **environment):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"} | environment
    command = [sys.executable, "-m", "itcq", *arguments]
    process = subprocess.Popen(command, cwd=itcq.folder, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert process.wait() == 0
    return shown.decode()


def test_every_command_has_an_example_and_takes_db():
    for name, command in typer.main.get_command(app).commands.items():
        assert f"itcq {name}" in command.help.partition("Example:")[2]
        assert any("--db" in parameter.opts for parameter in command.params)


def test_help_and_version_load_nothing_heavy(itcq):
    ran = itcq("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "replay" in ran.stdout
    assert not [name for name in ("numpy", "sqlalchemy", "rich", "pandas") if f" {name}\n" in ran.stderr]
    assert itcq("--version").stdout == f"itcq {package.__version__}\n"


def test_shell_completion(itcq):
    asking = {"_ITCQ_COMPLETE": "complete_bash", "COMP_WORDS": "itcq re", "COMP_CWORD": "1"}
    assert set(itcq(env=asking).stdout.split()) == {"report", "retry", "replay"}


@pytest.mark.parametrize("arguments", [["work", "-j", "0"], ["work", "--max-time", "soon"], ["nope"]])
def test_a_bad_option_is_a_usage_error(itcq, arguments):
    assert "Error" in itcq(*arguments, status=2).stderr


@pytest.mark.parametrize(
    "query",
    ["DELETE FROM itcq_task", "DROP VIEW progress", "COMMIT; DELETE FROM itcq_task", "SELECT nope", "VACUUM"],
)
def test_sql_cannot_write(either, query):
    either("init", either.study())
    either("sql", query, status=1)
    assert (
        either("sql", "SELECT count(*) AS n, ':a %s ?' AS t FROM tasks", "--csv").stdout
        == "n,t\n10,:a %s ?\n"
    )


def test_a_misspelt_quoted_name_is_an_error_and_not_text(either):
    either("run", either.study("return {'p.value': 0.5, 'a\"`b': '\"', 'sign': '-'}"))
    assert "p.val" in either("sql", 'SELECT avg("p.val") FROM results_toy', status=1).stderr
    query = """SELECT DISTINCT "p.value", sign -- it's "
               FROM results_toy /* " */ WHERE "a""`b" = '"' AND 'it''s "' <> ''"""
    assert either("sql", query, "--csv").stdout == "p.value,sign\n0.5,-\n"


def test_an_export_is_exact_sorted_and_safe_in_a_spreadsheet(itcq):
    body = """
        texts = {"f": "=1+1", "g": "@SUM(A1)", "h": "-2+3", "i": 'é,"漢"\\n\\r'}
        numbers = {"x": -0.1 - 0.2, "big": np.int64(2**62 + 1), "=top": np.inf}
        return [{"method": method, **numbers, **texts} for method in "ba"]
    """
    itcq("run", itcq.study(body, repeats=11))
    itcq("export", "toy", "-o", "out.csv")
    with (itcq.folder / "out.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    order = [(n, str(rep), method) for n in "12" for rep in range(1, 12) for method in "ab"]
    assert [(row["n"], row["rep"], row["method"]) for row in rows] == order
    assert [rows[0][name] for name in ("x", "big", "'=top", "f", "g", "h", "i")] == [
        *("-0.30000000000000004", str(2**62 + 1), "inf"),
        *("'=1+1", "'@SUM(A1)", "'-2+3", 'é,"漢"\n\r'),
    ]


@pytest.mark.parametrize("command", ["export toy", "sql 'SELECT * FROM tasks'", "report", "status"])
def test_a_closed_pipe_is_quiet(itcq, command):
    itcq("init", itcq.study(repeats=2000))
    itcq("work")
    ran = subprocess.run(
        f"{sys.executable} -m itcq {command} | true", shell=True, cwd=itcq.folder, capture_output=True
    )
    assert ran.stderr == b""


def test_status_shows_workers_eta_and_failures_as_typed_in_80_columns(itcq):
    body = "time.sleep(0.02)\nassert rng.random() < 0.7, cell['n']\nreturn {'x': 1}"
    itcq("init", itcq.study(body, cells=f"[{{'n': {ODD!r}}}]", repeats=10_000))
    worker = itcq.start("work")
    wait_for(lambda: itcq.progress()[3])
    shown = itcq("status", cwd="/").stdout
    assert "AssertionError: <script>[red]|$x$\\x1b[2J" in shown
    assert "1 worker, ETA" in shown
    assert max(map(len, shown.splitlines())) <= 80
    status = json.loads(itcq("status", "--json").stdout)
    assert [(w["pid"], w["state"]) for w in status["workers"]] == [(worker.pid, "alive")]
    assert status["eta_seconds"] > 150
    assert "\x1b" not in itcq("sql", "SELECT error FROM failures").stdout


def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere(itcq):
    itcq("init", itcq.study("time.sleep(0.02)\nreturn {'x': 1}", repeats=300))
    lines = itcq("work", "--max-tasks", 200).stderr
    assert "ETA" in lines
    assert "\x1b" not in lines
    bars = on_a_terminal(itcq, "work", "--max-tasks", "100")
    assert "tasks/s, ETA" in bars
    assert "\x1b[32m###" in bars
    itcq.start("work")
    watched = on_a_terminal(itcq, "status", "--watch", NO_COLOR="1")
    assert "600/600 done" in watched
    assert "\x1b[32m" not in watched


def test_replay_says_whether_a_task_matches_and_writes_nothing(either):
    body = """
        print("thinking")
        return {"x": rng.random(), "day": os.environ.get("DAY"), "order": "".join(set("abcdef"))}
    """
    either("run", either.study(body))
    before = either.rows("SELECT * FROM tasks ORDER BY id")
    same = either("replay", 3)
    assert "It matches" in same.stdout
    assert "thinking" in same.stderr
    assert "day: stored None, now 'Monday'" in either("replay", 3, env={"DAY": "Monday"}, status=1).stdout
    assert "no task 99" in either("replay", 99, status=1).stderr
    assert either.rows("SELECT * FROM tasks ORDER BY id") == before


@pytest.mark.parametrize("run", ["run", "compare(lambda c, r: 1, {'m': lambda d, c, r: run(c, r)})"])
def test_replay_opens_the_debugger_where_the_task_raised(itcq, run):
    itcq("run", itcq.study("answer = 41\nraise ValueError", run=run))
    command = [sys.executable, "-m", "itcq", "replay", "1", "--pdb"]
    ran = subprocess.run(command, cwd=itcq.folder, input="p answer + 1\nc\n", capture_output=True, text=True)
    assert "(Pdb) 42" in ran.stdout + ran.stderr


def test_new_never_overwrites(itcq):
    itcq.write("mine.R", "precious")
    assert "already exists" in itcq("new", "mine", "--r", status=1).stderr
    assert [path.name for path in itcq.folder.iterdir()] == ["mine.R"]
