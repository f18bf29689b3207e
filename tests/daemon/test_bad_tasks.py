"""A bad task fails with its cause, and its neighbours are not blamed."""

import pytest


def one_bad(itcq, fault, **limits):
    """A study of 41 tasks, of which one does this."""
    body = f"if cell['n'] == 2:\n    {fault}\nreturn {{'x': rng.random()}}"
    itcq("init", itcq.study(body, repeats="lambda cell: 40 if cell['n'] == 1 else 1", **limits))
    return itcq("work")


@pytest.mark.parametrize(
    ("fault", "limits", "cause", "attempts"),
    [
        ("1 / 0", {}, "ZeroDivisionError: division by zero", 1),
        ("sys.exit(4)", {}, "SystemExit: 4", 1),
        ("raise KeyboardInterrupt", {}, "KeyboardInterrupt", 1),
        ("raise ValueError('a\\0b\\ud800')", {}, "a\\0b\\ud800", 1),
        ("return {'x': [1]}", {}, "'x' is of type list", 1),
        ("import ctypes; ctypes.string_at(0)", {}, "SIGSEGV", 3),
        ("os._exit(0)", {}, "exited with status 0", 3),
        ("os.kill(os.getpid(), 9)", {}, "SIGKILL", 3),
        ("os.fork() or time.sleep(600); os._exit(7)", {}, "exited with status 7", 3),
        ("os.closerange(3, 1000)", {}, "Crash", 3),
        ("sum(range(10**15))", {"timeout": 1}, "timeout of 1 s", 2),
        ("while True: print('x' * 1000)", {"timeout": 1}, "timeout of 1 s", 2),
        ("big = np.ones(40_000_000); time.sleep(600)", {"max_memory": "'200MB'"}, "max_memory of 200 MB", 2),
        ("np.ones(30_000_000)", {"max_memory": "'200MB'"}, "max_memory of 200 MB", 2),
    ],
)
def test_a_bad_task_fails_alone(itcq, fault, limits, cause, attempts):
    assert "1 task failed" in one_bad(itcq, fault, **limits).stderr
    assert itcq.progress() == (0, 0, 40, 1)
    [(error, tried)] = itcq.rows("SELECT error, attempts FROM tasks WHERE state = 'failed'")
    assert cause in error
    assert tried == attempts == itcq.value("SELECT count(*) FROM failures")
    assert itcq.rows("SELECT n, x, error FROM results_toy WHERE error IS NOT NULL") == [(2, None, error)]


@pytest.mark.parametrize("fault", ["1 / 0", "import ctypes; ctypes.string_at(0)"])
def test_the_traceback_names_the_users_line(itcq, fault):
    one_bad(itcq, fault)
    assert 'toy.py", line 9' in itcq.value("SELECT traceback FROM failures")


def test_a_crash_that_does_not_recur_ends_as_done(itcq):
    one_bad(itcq, "Path('once').exists() or (Path('once').touch(), os._exit(1))")
    assert itcq.progress() == (0, 0, 41, 0)
    assert itcq.rows("SELECT kind, task_state FROM failures") == [("crash", "done")]


def test_retry_requeues_failures_and_keeps_their_history(either):
    one_bad(either, "Path('data').read_text()")
    assert either.report()["tasks"]["failed"] == 1
    either.write("data", "")
    assert "1 failed task queued" in either("retry").stderr
    either("work")
    assert either.progress() == (0, 0, 41, 0)
    assert either.rows("SELECT count(*), count(error) FROM results_toy") == [(41, 0)]
    assert either.rows("SELECT attempt, task_state FROM failures") == [(1, "done")]


def test_warnings_are_stored_and_printing_corrupts_nothing(itcq):
    body = """
        print("\\0\\x1b[2J" * 30_000); os.write(1, os.urandom(100)); os.system("echo noise >&2")
        for _ in range(cell["n"] - 1 and 3): warnings.warn("slow to converge")
        return {"x": 1, "input": sys.stdin.read()}
    """
    itcq("init", itcq.study(body, top="print('loading')"))
    assert itcq("work").stdout == ""
    warned = itcq.rows("SELECT warnings, count(*) FROM tasks WHERE state = 'done' GROUP BY 1")
    assert warned == [(None, 5), ("UserWarning: slow to converge", 5)]
    assert itcq.report()["status"] == "final"


def test_a_study_whose_first_tasks_all_fail_alike_stops_and_can_be_mended(itcq):
    itcq("init", itcq.study("raise ValueError(f'bad {rng.normal()}')", repeats=50_000))
    assert "ValueError: bad" in itcq("work", "-j", 2, status=3).stderr
    assert 25 <= itcq.progress()[3] < 200
    assert "Stopped early" in itcq("status").stdout
    itcq.study()
    itcq("work")
    assert itcq.progress() == (0, 0, 10, 0)


def test_a_study_that_has_succeeded_is_never_stopped_early(itcq):
    itcq("init", itcq.study("assert not Path('broken').exists()\nreturn {'x': 1}", repeats=50))
    itcq("work", "--max-tasks", 1)
    itcq.write("broken", "")
    itcq("work")
    assert itcq.progress() == (0, 0, 1, 99)


def test_a_process_that_dies_while_preparing_blocks_the_study(itcq):
    itcq("init", itcq.study(prepare="lambda: os._exit(5)"))
    assert "status 5 while loading or preparing" in itcq("work", status=3).stderr
    assert itcq.progress() == (10, 0, 0, 0)


def test_a_failed_method_is_a_row_and_its_task_is_done(itcq):
    methods = (
        "compare(lambda c, r: 1, {'good': lambda d, c, r: {'x': d}, 'bad': lambda d, c, r: {'x': d / 0}})"
    )
    itcq("run", itcq.study(run=methods))
    assert itcq.progress() == (0, 0, 10, 0)
    assert itcq.rows("SELECT method, count(x), count(error) FROM results_toy GROUP BY 1") == [
        ("bad", 0, 10),
        ("good", 10, 0),
    ]
    assert "ZeroDivisionError" in itcq.value("SELECT traceback FROM failures WHERE method = 'bad'")


def test_the_numbers_of_a_row_marked_as_failed_enter_no_summary(itcq):
    itcq(
        "init",
        itcq.study("return [{'method': 'a', 'x': 1}, {'method': 'b', 'x': 1000, 'error': 'diverged'}]"),
    )
    itcq("work")
    assert itcq.rows("SELECT max(x), count(error) FROM results_toy") == [(1, 10)]
    assert "1000" in itcq.value("SELECT traceback FROM failures")
