"""An amendment redoes what its edit could change, and nothing else."""

from collections import Counter

import pytest
from support import Itcq

STUDY = """
import os
from itcq import *

SHIFT = 0

def note(part):
    with open(os.environ["CALLS"], "a") as calls:
        calls.write(part + " ")

def truth(cell, rng):
    note("per_cell")
    return {"truth": 0.0}

def generate(cell, rng):
    note("generate")
    return rng.normal(size=int(cell["n"]))

def slow(data, cell, rng):
    note("slow")
    return {"estimate": data.mean() + rng.normal()}

def fast(data, cell, rng):
    note("fast")
    return {"estimate": data[0] + SHIFT, "first": True}

def third(data, cell, rng):
    note("third")
    return [{"estimate": data.max(), "last": data[-1]}]

def decide(results):
    return [Finding("primary", "yes", "A sentence.")]

methods = {"slow": slow, "fast": fast}
study = Study("toy", grid(n=[2, 3]), 10, 1, compare(generate, methods), per_cell=truth, decide=decide)
"""
ADD_THIRD = ('"fast": fast}', '"fast": fast, "third": third}')
SAMPLE = 3  # The tasks that the replay check runs again in a study this small.


class Author:
    def __init__(self, itcq, monkeypatch, text=STUDY):
        self.itcq, self.text, self.log = itcq, text, itcq.folder / "calls.log"
        monkeypatch.setenv("CALLS", str(self.log))
        itcq("init", itcq.write("toy.py", text))
        self.work()

    def edit(self, *edits):
        for old, new in edits:
            assert old in self.text
            self.text = self.text.replace(old, new)
        self.itcq.write("toy.py", self.text)

    def amend(self, *options, **more):
        return self.itcq("amend", "toy", "--reason", "Why", *options, **more)

    def work(self):
        """How often each part was called."""
        self.log.write_text("")
        self.itcq("work")
        return Counter(self.log.read_text().split())

    def superseded(self):
        return dict(self.itcq.rows("SELECT method, count(*) FROM superseded_toy GROUP BY 1"))

    def equals_a_fresh_run(self):
        fresh = Itcq(self.itcq.folder / "fresh")
        fresh("init", self.itcq.folder / "toy.py")
        fresh("work")
        ours, theirs = ([row | {"task_id": 0} for row in each.export()] for each in (self.itcq, fresh))
        return ours == theirs

    def notices(self):
        return {notice["topic"]: notice["text"] for notice in self.itcq.report()["notices"]}


@pytest.fixture
def author(itcq, monkeypatch):
    return Author(itcq, monkeypatch)


def test_a_new_method_runs_alone_on_regenerated_data(either, monkeypatch):
    author = Author(either, monkeypatch)
    before = either.rows("SELECT * FROM provenance_toy ORDER BY 1, 2")
    author.edit(ADD_THIRD)
    plan = either("amend", "toy", "--dry-run").stdout
    assert all(text in plan for text in ("20 tasks newly queued", "Add: third", "Keep: 40 rows", "CPU time"))
    assert either.value("SELECT count(*) FROM versions") == 1
    author.amend()
    assert either.report()["status"] == "provisional"
    assert author.work() == {"generate": 20 + SAMPLE, "third": 20 + SAMPLE}
    assert either.rows("SELECT * FROM provenance_toy WHERE method <> 'third' ORDER BY 1, 2") == before
    assert either.value("SELECT count(DISTINCT fingerprint) FROM provenance_toy") == 3
    assert author.equals_a_fresh_run()
    assert list(author.notices()) == ["Amended"]


@pytest.mark.parametrize(
    ("edit", "called", "superseded"),
    [
        (("SHIFT = 0", "SHIFT = 1"), {"generate", "fast"}, {"fast": 20}),
        (("rng.normal(size", "rng.exponential(size"), {"generate", "slow", "fast"}, {"slow": 20, "fast": 20}),
        (
            ('"truth": 0.0', '"truth": 1.0'),
            {"per_cell", "generate", "slow", "fast"},
            {"slow": 20, "fast": 20},
        ),
        (("n=[2, 3]", "n=[2.0, 3]"), {"per_cell", "generate", "slow", "fast"}, {"slow": 10, "fast": 10}),
        ((', "fast": fast}', "}"), set(), {"fast": 20}),
        (("SHIFT = 0", "SHIFT = 0  # Nothing."), set(), {}),
        (('"yes"', '"no"'), set(), {}),
        (("10, 1,", "9, 1,"), set(), {"slow": 2, "fast": 2}),
    ],
)
def test_an_edit_redoes_what_it_reaches(author, edit, called, superseded):
    author.edit(edit)
    author.amend()
    assert set(author.work()) == called
    assert author.superseded() == superseded
    assert author.equals_a_fresh_run()
    assert set(author.notices()) == {"Amended", *(["Rules changed"] if "yes" in edit[0] else [])}


def test_rerun_redoes_the_part_that_is_named(author):
    assert "Did you mean 'fast'" in author.amend("--rerun", "--method", "fats", status=1).stderr
    assert "Did you mean 3" in author.amend("--rerun", "--where", "n=4", status=1).stderr
    assert "add --rerun" in author.amend("--method", "fast", status=2).stderr
    author.amend("--rerun", "--method", "fast", "--where", "n=3")
    calls = author.work()
    assert calls["fast"] >= 10
    assert (calls["slow"], calls["per_cell"]) == (SAMPLE, 0)  # Work resumes, so a sample is replayed.
    assert author.itcq.rows("SELECT DISTINCT n, method FROM superseded_toy") == [(3, "fast")]
    author.amend("--rerun")
    assert author.work()["per_cell"] == 2


def test_keep_is_tested_on_a_sample_and_told_in_the_report(author):
    author.edit(("SHIFT = 0", "SHIFT = 1"))
    assert "fast: estimate is stored as" in author.amend("--keep", status=1).stderr
    author.edit(
        ("SHIFT = 1", "SHIFT = 0"), ("data.mean()", "data.sum() / len(data)"), ("0.0}", '0.0, "new": 1}')
    )
    author.amend("--keep")
    assert author.work() == {"per_cell": 2}
    assert author.superseded() == {}
    assert "--keep" in author.notices()["Results kept"]


def test_a_kept_method_whose_sample_differs_is_redone(itcq, monkeypatch):
    monkeypatch.setenv("OFFSET", "0")
    author = Author(itcq, monkeypatch, STUDY.replace("+ SHIFT", '+ float(os.getenv("OFFSET"))'))
    monkeypatch.setenv("OFFSET", "5")
    author.edit(ADD_THIRD)
    assert "it now fails with ValueError" in author.amend(env={"OFFSET": "x"}, status=1).stderr
    assert "fast, since a sample of them differs" in author.amend().stderr
    assert set(author.work()) == {"generate", "fast", "third"}
    assert author.equals_a_fresh_run()


def test_a_method_never_runs_alone_on_other_data(itcq, monkeypatch):
    unseeded = 'rng.normal(size=2) if cell["n"] == 2 else numpy.random.default_rng().normal(size=1)'
    text = STUDY.replace('rng.normal(size=int(cell["n"]))', unseeded).replace("import os", "import os, numpy")
    author = Author(itcq, monkeypatch, text)
    author.edit(ADD_THIRD)
    author.amend()
    author.work()
    assert itcq.value("SELECT count(*) FROM superseded_toy WHERE n = 3") == 20
    paired = "SELECT count(DISTINCT estimate) FROM results_toy WHERE n = 3 AND method <> 'slow'"
    assert itcq.value(paired) == 10


def test_a_failure_on_data_that_cannot_be_made_again_is_redone_with_the_rest(itcq):
    def write(*methods):
        run = f"compare(run, {{{', '.join(methods)}}})"
        return itcq.study("return np.random.default_rng().normal()", run=run, repeats=30)

    sound = "'{}': lambda data, cell, rng: {{'x': data}}".format
    half = "'half': lambda data, cell, rng: {'x': 1 / (data > 0)}"
    itcq("run", write(sound("a"), half))
    itcq("amend", write(sound("a"), half, sound("b")), "--reason", "Why")
    itcq("work")
    failed = itcq.rows("SELECT task_id FROM results_toy WHERE error IS NOT NULL ORDER BY 1")
    assert (
        failed == itcq.rows("SELECT task_id FROM results_toy WHERE method = 'b' AND x <= 0 ORDER BY 1") != []
    )


def test_a_new_method_that_always_fails_does_not_stop_a_study_that_has_results(itcq):
    def write(*methods):
        run = f"compare(run, {{{', '.join(methods)}}})"
        return itcq.study(run=run, repeats=40)

    sound, failing = "'a': lambda data, cell, rng: data", "'b': lambda data, cell, rng: 1 / 0"
    itcq("run", write(sound))
    itcq("amend", write(sound, failing), "--reason", "Why")
    itcq("work")
    assert itcq.progress() == (0, 0, 80, 0)


def test_a_higher_timeout_redoes_what_timed_out(itcq):
    body = "time.sleep(0.5 * (cell['n'] == 2))\nreturn {'x': 1}"
    itcq("run", itcq.study(body, repeats=1, timeout=0.1))
    itcq("amend", itcq.study(body, repeats=1, timeout=60), "--reason", "Too strict")
    assert itcq.progress() == (1, 0, 1, 0)


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("run", "compare(run, {'a': lambda data, cell, rng: data})", "None of the results can be replayed"),
        (
            "lambda c, r: [{'method': 'a', 'x': 1}]",
            "lambda c, r: [{'method': m, 'x': 1} for m in 'ab']",
            "b: x",
        ),
    ],
)
def test_keep_is_refused_if_the_rows_would_be_other_ones(itcq, before, after, message):
    itcq("run", itcq.study(run=before))
    assert message in itcq("amend", itcq.study(run=after), "--reason", "Why", "--keep", status=1).stderr
