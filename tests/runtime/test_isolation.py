"""One task never changes another, and the processes that it uses draw numbers of their own."""

import math
import tempfile
import warnings

import numpy as np
import pytest

from itcq.runtime.loading import load
from itcq.study.parts import Task


def parts_of(path, reps):
    """Those of these reps of the first cell, run in this process."""
    with warnings.catch_warnings(), np.errstate(), load(str(path), pilot=False) as runtime:
        runtime.prepare()
        return list(runtime.run_batch([Task('{"n":1}', rep) for rep in reps], {}, math.inf))


def values_of(path, reps):
    results = [result for part in parts_of(path, reps) for result in part.results]
    assert [result.error for result in results if result.error] == []
    return [result.metrics["x"] for result in results]


SETTINGS = [
    ("os.chdir('..')", "os.getcwd()"),
    ("os.environ['ITCQ_TEST'] = '1'", "subprocess.getoutput('echo $ITCQ_TEST')"),
    ("del os.environ['PATH']", "os.getenv('PATH')"),
    ("np.seterr(all='raise')", "np.geterr()['divide']"),
    ("warnings.simplefilter('error', FutureWarning)", "len(warnings.filters)"),
]


@pytest.mark.parametrize(("change", "reading"), SETTINGS)
def test_a_setting_lasts_for_one_task_or_method(itcq, change, reading):
    top = f"""
        def read(*_): return {{"x": {reading}}}
        def alter(*_):
            {change}
            return read()
    """
    methods = "compare(lambda *_: None, {'a': read, 'b': alter, 'c': read, 'd': alter})"
    values = values_of(itcq.study(top=top, run=methods), [1, 2])
    assert values[0] != values[1] and values == values[:2] * 4
    # What `generate` sets is there for all of its methods.
    path = itcq.study(top=top, run="compare(alter, {'a': read, 'b': read})")
    assert values_of(path, [1, 2]) == [values[1]] * 4


def test_what_a_module_sets_as_a_task_imports_it_stays(itcq, monkeypatch):
    monkeypatch.setenv("ITCQ_TEST", "")
    itcq.write("late.py", "import os\nos.environ['ITCQ_TEST'] = 'set'")
    path = itcq.study("import late\nreturn {'x': os.environ['ITCQ_TEST']}")
    assert values_of(path, [1, 2]) == ["set", "set"]


@pytest.mark.parametrize("is_own", [True, False])
def test_temporary_files_are_removed_between_tasks_from_a_workers_own_folder_only(itcq, monkeypatch, is_own):
    scratch = itcq.folder / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    if is_own:
        monkeypatch.setenv("ITCQ_SCRATCH", str(scratch))
    top = """
        import functools, tempfile
        KEPT = [tempfile.mkdtemp()]
        def prepare(): KEPT.append(tempfile.mkdtemp())
        made_once = functools.cache(tempfile.mkdtemp)
        def generate(cell, rng):
            time.sleep(0.01)
            Path(made_once(), 'model').touch()
            return tempfile.mkdtemp()
        def count(folder, cell, rng):
            Path(folder, "draws.csv").touch()
            return {"x": all(map(os.path.exists, KEPT)) and len(os.listdir(tempfile.gettempdir()))}
    """
    path = itcq.study(top=top, run="compare(generate, {'count': count})", prepare="prepare")
    assert values_of(path, range(1, 6)) == ([4, 4, 4, 4, 4] if is_own else [4, 5, 6, 7, 8])


def test_a_fork_that_comes_back_ends_with_its_own_status(itcq):
    top = "def prepare():\n    if os.fork(): os.wait()"
    body = """
        if child := os.fork():
            return {"x": os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])}
        if cell["n"] == 1: return {"x": -1}
        if cell["n"] == 2: sys.exit(5)
        raise Blocked("no")
    """
    itcq("init", itcq.study(body, top=top, prepare="prepare", cells="grid(n=[1, 2, 3])", repeats=2))
    itcq("work")
    assert itcq.rows("SELECT n, x FROM results_toy ORDER BY n") == sorted([(1, 0), (2, 5), (3, 1)] * 2)


POOLS = """
    import multiprocessing, random
    from concurrent.futures import ProcessPoolExecutor
    OWN, LOADED = np.random.default_rng(1), np.random.normal()
    np.random.seed(1)
    def draw(_=None): return [np.random.normal(), random.random(), OWN.random(), LOADED]
    def rows(*draws):
        assert all(draw.pop() == LOADED for draw in draws)
        return [{"method": str(number), "x": x} for number, x in enumerate(sum(draws, []))]
"""


def assert_distinct_and_reproducible(itcq, path, rows):
    itcq("init", path)
    for _ in range(2):
        itcq("work", "--max-tasks", 2)
    assert itcq.rows("SELECT count(*), count(DISTINCT x) FROM results_toy") == [(4 * rows, 4 * rows)]
    assert "It matches" in itcq("replay", 4).stdout


def test_each_job_of_a_pool_that_outlasts_the_task_has_its_own_stream(itcq):
    prepare = """
    def prepare():
        global pool, executor
        pool, executor = multiprocessing.Pool(2), ProcessPoolExecutor(2)
    """
    body = "return rows(*pool.map(draw, [0, 1]), pool.apply(draw), *executor.map(draw, [0, 1]))"
    path = itcq.study(body, top=POOLS + prepare, prepare="prepare", repeats=2)
    assert_distinct_and_reproducible(itcq, path, rows=15)


@pytest.mark.parametrize("how", ["spawn", "forkserver"])
def test_a_process_that_starts_afresh_has_its_own_stream(itcq, how):
    body = f"with multiprocessing.get_context({how!r}).Pool(1) as pool: return rows(pool.apply(draw))"
    assert_distinct_and_reproducible(itcq, itcq.study(body, top=POOLS, repeats=2), rows=3)


def test_each_job_of_joblib_has_its_own_stream(itcq):
    pytest.importorskip("joblib")
    body = (
        "from joblib import Parallel, delayed\nreturn rows(*Parallel(2)(delayed(draw)() for _ in range(5)))"
    )
    assert_distinct_and_reproducible(itcq, itcq.study(body, top=POOLS, repeats=2), rows=15)


@pytest.mark.parametrize(
    ("call", "noticed"),
    [
        ("np.random.default_rng(42)", True),
        ("default_rng(seed=cell['n'])", True),
        ("default_rng(rng.integers(2**62))", False),
        ("default_rng(rng)", False),
    ],
)
def test_a_generator_made_from_a_constant_seed_is_noticed(itcq, call, noticed):
    path = itcq.study(f"return {{'x': {call}.random()}}", top="from numpy.random import default_rng")
    original = np.random.default_rng
    assert [part.reseeded for part in parts_of(path, [1, 2])] == [False, noticed]
    assert np.random.default_rng is original
