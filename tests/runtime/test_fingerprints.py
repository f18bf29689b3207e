"""Which edits change which fingerprints."""

import json
import os
import subprocess
import sys
from dataclasses import asdict

import pytest

from itcq.runtime.loading import describe, load

STUDY = """
import collections, dataclasses, enum, functools, importlib, os, sys, threading, warnings
from pathlib import Path
import numpy as np
from itcq import *
import helper
N = 5
LIMIT = 0.9
def truth(cell, rng):
    return {"truth": 0}
def generate(cell, rng):
    return rng.normal(size=N)
def prepare():
    return None
def b(data, cell, rng):
    return {"estimate": helper.middle(data)}
def decide(results):
    return [results["std.error"].mean() > LIMIT]
TOP
def a(data, cell, rng):
    return {"estimate": VALUE}
study = Study("s", grid(n=[1, 2], m=0.0), 10, 1, compare(generate, {"a": a, "b": b}),
              decide=decide, prepare=prepare)
"""
FILES = {
    "helper.py": "SHIFT = 11\nOTHER = 12\ndef middle(data):\n    return data[2]\n",
    "late.py": "from helper import SHIFT\ndef f():\n    return SHIFT + 13\n",
    "data.csv": "14\n",
    "fit.R": "fit <- function(cell) list(x = 15, y = '# 16') # 17\n",
}
ALL, EVERYTHING = "task a b", "task a b rules"


def write(folder, top="", value="0", edit=("", "")):
    files = FILES | {"s.py": STUDY.replace("TOP", top).replace("VALUE", value)}
    assert any(edit[0] in text for text in files.values())
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text.replace(*edit))
    return str(folder / "s.py")


def parts(fingerprints):
    return {"task": fingerprints.task, **fingerprints.methods, "rules": fingerprints.rules}


def traced(path):
    return describe(path, pilot=False).about.fingerprints


def changed(folder, top, value, *edit):
    before = parts(traced(write(folder, top, value)))
    after = parts(traced(write(folder, top, value, edit)))
    return " ".join(name for name in before if before[name] != after[name])


# Each holds the number 77 where only the method `a` reaches it.
HOLDERS = [
    ("K = 77", "K"),
    ("J = 77\nK = J * 2", "K"),
    ("def f(x=77): return x", "f()"),
    ("def f(*, x=77): return x", "f()"),
    ("def f(n): return n and g(n - 1)\ndef g(n): return f(n) + 77", "f(1)"),
    ("def make(k): return lambda: k\nf = make(77)", "f()"),
    ("f, g = lambda: 77, lambda: 1", "f()"),
    ("f = (lambda k: (lambda: 1) if k == 0 else (lambda: k))(77)", "f()"),
    ("F = [lambda k=k: k for k in (1, 77)][1]", "F()"),
    ("f = functools.partial(max, 77)", "f(1)"),
    ("@functools.cache\ndef f(): return 77", "f()"),
    ("@functools.singledispatch\ndef f(x): return 0\n@f.register\ndef _(x: int): return 77", "f(1)"),
    ("import contextlib\n@contextlib.contextmanager\ndef f(): yield 77", "f()"),
    ("def f(): return f.k\nf.k = 77", "f()"),
    ("f = np.vectorize(lambda x: 77)", "f(1)"),
    (
        "class A:\n    def f(self): return 77\nclass B(A):\n    def f(self): return super().f()\nf = B().f",
        "f()",
    ),
    ("class A:\n    @property\n    def k(self): return 77", "A().k"),
    ("class A:\n    @functools.cached_property\n    def k(self): return 77", "A().k"),
    ("class A:\n    @classmethod\n    def k(cls): return 77", "A.k()"),
    ("class A:\n    __slots__ = ['k']\nx = A()\nx.k = 77", "x.k"),
    ("class A:\n    def __getstate__(self): return {}\nx = A()\nx.k = 77", "x.k"),
    (
        "@dataclasses.dataclass\nclass A:\n    k: list = dataclasses.field(default_factory=lambda: [77])",
        "A().k",
    ),
    ("@dataclasses.dataclass(frozen=True)\nclass A:\n    k: int\nx = {A(77), A(1), A(2)}", "x"),
    ("A = collections.namedtuple('A', 'k', defaults=[77])", "A().k"),
    ("A = collections.namedtuple('A', 'k')\nx = A(77)", "x.k"),
    ("class A(enum.Enum):\n    K = 77", "A.K.value"),
    ("class A(enum.IntFlag):\n    K = 1\n    def f(self): return 77\nx = A.K", "x.f()"),
    ("x = {'p', 'q', 'r', frozenset({'s', 't', 77})}", "x"),
    ("x = [{'k': (77, i)} for i in range(1001)]", "x"),
    ("x = [[0]] * 1001 + [[lambda: 77]]", "x"),
    ("x = [77]\nx.append(x)", "x[0]"),
    ("x = collections.defaultdict(lambda: 77)", "x[0]"),
    ("x = collections.deque([77])", "x[0]"),
    ("x = {}\ndef fill(): x['k'] = 77\nfill()", "x['k']"),
    ("x = np.zeros((100, 100)).T[::2]\nx[20, 50] = 77", "x.sum()"),
    ("x = np.array([None, 77])", "x[1]"),
    ("x = np.ma.array([1, 77], mask=[1, 0])", "x.sum()"),
    ("x = np.float32(77)", "x"),
    ("import pandas as pd\nx = pd.DataFrame({'k': pd.Categorical(['p', '77']), 't': ['u', 'v']})", "x.k"),
    ("from scipy import stats\nx = stats.norm(77)", "x.rvs()"),
    ("x = Path(__file__).parent / '77'", "x"),
    ("lock = threading.Lock()\nK = 77", "lock and K"),
    ("def spline(x): return 77", "fit('y ~ spline(x) + C(study)')"),
    ("def make():\n    np.random.seed(77)\n    return np.random.normal()\nK = make()", "K"),
    ("import numba\nK = 77\n@numba.njit\ndef f(): return K", "f()"),
]


@pytest.mark.parametrize(("top", "value"), HOLDERS)
def test_a_value_counts_for_the_method_that_reaches_it_and_for_nothing_else(tmp_path, top, value):
    assert changed(tmp_path, top, value, "77", "78") == "a"
    assert changed(tmp_path, top, value, "data[2]", "data[3]") == "b"


@pytest.mark.parametrize(
    "top",
    [
        "np.set_printoptions(precision=77)",
        "old = np.set_printoptions(precision=77)",
        "K = 77\nnp.set_printoptions(precision=K)\nK = 0",
        "os.environ['ITCQ_TEST'] = '77'",
        "from os import environ\nenviron.update(ITCQ_TEST='77')",
        "def setup(k):\n    os.environ['ITCQ_TEST'] = k\nsetup('77')",
        "if 77 > N:\n    warnings.filterwarnings('ignore', 'never raised')",
        "import decimal\ncontext = decimal.getcontext()\ncontext.Emax = 7700000",
        "K = 77\nPath('made.txt').write_text(str(K))",
        "import psutil\n_ = psutil.pid_exists(77)",
        "rng = np.random.default_rng(77)\ndef prepare():\n    global K\n    K = rng.normal()",
    ],
)
def test_a_side_effect_counts_for_every_part(tmp_path, monkeypatch, top):
    import numpy as np

    monkeypatch.setenv("ITCQ_TEST", "")
    with np.printoptions():
        assert changed(tmp_path, top, "0", "77", "78") == ALL


REGISTRY = """
METHODS = {"a": None, "b": b}
def register(name):
    def add(function):
        METHODS[name] = function
        return function
    return add
@register("a")
def first(data, cell, rng): return {"estimate": 1}
# more
compare = functools.partial(lambda real, generate, _: real(generate, METHODS), compare)
"""
# The top of the file, a's value, the edit, what changes, and what may have changed by the text alone.
EDITS = [
    ("", "0", "N = 5", "N = (  # five\n  5)\n\n", "", ""),
    ("", "0", "def b(data, cell, rng):", "def b(data: list, cell, rng) -> dict:\n    'Doc.'", "", ""),
    ("", "0", "N = 5", "import json\nN = 5\ndef unused(): pass", "", ""),
    ("def f(): return 1\ndef g(): return 2", "f() + g()", "def f(): return 1\ndef g(): return 2",
     "def g(): return 2\ndef f(): return 1", "", ""),
    ("", "0", "10, 1,", "20, 1,", "", ""),
    ("", "0", "[1, 2]", "[n for _, n in {'few': 1, 'more': 3}.items()]", "", ""),
    ("def f(study): return study", "f(1)", "[1, 2]", "[1, 2, 3]", "", ""),
    ("", "0", "decide=decide", "decide=decide, protocol='Aims.', timeout=5", "", ""),
    ("if __name__ == '__main__':\n    np.seterr(all='raise')", "0", "raise", "ignore", "", ""),
    ("", "0", '"b": b}', '"b": b, "c": lambda data, cell, rng: {}}', "", ""),
    ("def make(k): return lambda *_: k", "0", '"b": b}', '"c": make(2), "b": b}', "", ""),
    (REGISTRY, "0", "# more", "@register('c')\ndef c(data, cell, rng): pass", "", EVERYTHING),
    (REGISTRY, "0", "# more", "METHODS['c'] = generate", "", EVERYTHING),
    (REGISTRY, "0", '"estimate": 1', '"estimate": 2', "a", EVERYTHING),
    ("", "21", "21", "22", "a", "a"),
    ("", "21", "21", "21.0", "a", "a"),
    ("f, g = lambda: 21, lambda: 22", "f()", "22", "23", "", "a"),
    ("K = 21\nJ = K\nK = 22", "J", "J = K\nK = 22", "K = 22\nJ = K", "a", EVERYTHING),
    ("x = [1]\ny = x\ny[0] = 21", "x[0]", "21", "22", "a", EVERYTHING),
    ("x = {'p': 1, 'q': 2}", "list(x)", "'p': 1, 'q': 2", "'q': 2, 'p': 1", "a", "a"),
    ("from math import sin as f", "f(1)", "sin as", "cos as", "a", "a"),
    ("", "0", "N = 5", "N = 6", ALL, ALL),
    ("", "0", "return None", "return {}", ALL, ALL),
    ("", "0", "N = 5", "N = 5\nstream = np.random.default_rng(1)", ALL, EVERYTHING),
    ("stream = np.random.default_rng()", "stream.normal()", "LIMIT = 0.9", "LIMIT = 0.8", "rules", "rules"),
    ("", "0", "decide=decide", "**{'decide': lambda results: []}", "rules", EVERYTHING),
    ("", "helper.SHIFT", "11", "21", "a", "a"),
    ("", "helper.SHIFT", "12", "22", "", ""),
    ("", "getattr(helper, cell['name'])", "12", "22", "a", "a"),
    ("K = 21", "globals()['K']", "21", "22", "a", "a"),
    ("class A: pass\nclass B(A): k = 21", "A.__subclasses__()", "21", "22", "a", "a"),
    ("from importlib import import_module as get", "get('helper').OTHER", "12", "22", "a", "a"),
    ("f = RFunction('fit.R', 'fit')", "RFunction('fit.R', 'other')", "15", "25", "a", ALL),
    ("K = 21", "eval('K')", "21", "22", "a", "a"),
    ("", "sys.modules['helper'].OTHER", "12", "22", "a", "a"),
    ("x = (k for k in [21])", "next(x)", "21", "22", "a", "a"),
    ("f = np.frompyfunc(lambda x: 21, 1, 1)", "f(1)", "21", "22", "a", "a"),
    ("def f():\n    import late\n    return late.f()", "f()", "13", "23", "a", "a"),
    ("def f():\n    import late\n    return late.f()", "f()", "11", "21", "a", "a"),
    ("def f():\n    import late\n    return late.f()", "f()", "12", "22", "", "a"),
    ("def f():\n    import helper as h\n    return h.SHIFT", "f()", "11", "21", "a", "a"),
    ("def f():\n    import helper as h\n    return h.SHIFT", "f()", "12", "22", "", "a"),
    ("", "importlib.import_module('late').f()", "13", "23", "a", "a"),
    ("Study = functools.partial(Study, files=['data.csv'])", "0", "14", "24", ALL, EVERYTHING),
    ("f = RFunction('fit.R', 'fit')", "f(cell, rng)", "15", "25", "a", ALL),
    ("f = RFunction('fit.R', 'fit')", "f(cell, rng)", "16", "26", "a", ALL),
    ("f = RFunction('fit.R', 'fit')", "f(cell, rng)", "17", "27", "", ""),
]  # fmt: skip


@pytest.mark.parametrize(("top", "value", "old", "new", "expected", "by_text"), EDITS)
def test_an_edit_changes_the_parts_that_reach_it(tmp_path, top, value, old, new, expected, by_text):
    assert changed(tmp_path, top, value, old, new) == expected
    before = describe(write(tmp_path, top, value), pilot=False)
    with load(write(tmp_path, top, value, (old, new)), pilot=False) as runtime:
        kept = parts(runtime.unchanged_since(before.code))
    assert " ".join(name for name in parts(before.about.fingerprints) if not kept[name]) == by_text


def test_per_cell_counts_for_what_follows_it_and_not_the_reverse(tmp_path):
    top = "Study = functools.partial(Study, per_cell=truth)"
    assert changed(tmp_path, top, "0", '"truth": 0', '"truth": 1') == ALL
    steps = {traced(write(tmp_path, top, edit=("N = 5", f"N = {n}"))).per_cell for n in (5, 6)}
    assert len(steps) == 1 and None not in steps


@pytest.mark.parametrize("cells", ["n=[1.0, 2.0], m=0.0", "m=0.0, n=[1, 2]", "n=[1, 2], m=-0.0"])
def test_cells_with_the_same_keys_differ_in_what_a_task_can_see(tmp_path, cells):
    before = traced(write(tmp_path)).cells
    after = traced(write(tmp_path, edit=("n=[1, 2], m=0.0", cells))).cells
    assert len(after) == 2 and not set(before) & set(after)


def test_rule_words_are_those_of_decide_alone(tmp_path):
    words = set(traced(write(tmp_path)).rule_words)
    assert {"std.error", "mean", "LIMIT"} <= words and "estimate" not in words


def test_fingerprints_are_the_same_in_another_process_and_folder(tmp_path):
    holders = [holder for holder in HOLDERS if "numba" not in holder[0] and "scipy" not in holder[0]]
    imports = "".join(f"import holder{number}\n" for number in range(len(holders)))
    value = f"[{', '.join(f'holder{number}.get()' for number in range(len(holders)))}]"
    for folder in (tmp_path / "here", tmp_path / "there"):
        write(folder, imports, value)
        for number, (top, held) in enumerate(holders):
            header = STUDY.partition("import helper")[0]
            (folder / f"holder{number}.py").write_text(f"{header}{top}\ndef get(): return {held}\n")
    script = """if True:
        import dataclasses, json, sys
        from itcq.runtime.loading import describe
        import itcq.workers.sfw06.measure
        for _ in range(2):
            found = [describe(source, pilot=False).about.fingerprints for source in sys.argv[1:]]
        print(json.dumps(list(map(dataclasses.asdict, found))))
    """
    command = [sys.executable, "-c", script, tmp_path / "there/s.py", "mod11", "sfw06"]
    there = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": "1"})
    here = [asdict(traced(source)) for source in (str(tmp_path / "here/s.py"), "mod11", "sfw06")]
    assert json.loads(there) == here
