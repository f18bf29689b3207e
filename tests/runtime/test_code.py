"""Which files are a study's code."""

import os
import py_compile
import subprocess

import pytest

from itcq.errors import Blocked, CodeUnavailable, StudyError
from itcq.runtime.loading import describe, load, load_registered
from itcq.runtime.vetting import vet
from itcq.study.parts import Task


def description(path):
    return describe(str(path), pilot=False)


def test_code_is_the_file_its_imports_and_its_declared_files(itcq):
    for name in ("late.py", "unused.py", "pack/__init__.py", "pack/deep.py", "dynamic.py", "data.csv"):
        itcq.write(name, "")
    itcq.write("pack/inner.py", "from . import deep")
    top = "import pack.inner, importlib; importlib.import_module('dynamic')"
    files = description(itcq.study("import late", top=top, files=["data.csv"])).code.files
    assert set(files) == {
        *("toy.py", "late.py", "dynamic.py", "data.csv"),
        *("pack/__init__.py", "pack/inner.py", "pack/deep.py"),
    }


def test_code_includes_a_module_that_a_task_imports_by_its_name(itcq):
    itcq.write("late.py", "")
    path = itcq.study("importlib.import_module('late')", top="import importlib")
    assert set(description(path).code.files) == {"toy.py", "late.py"}


def test_code_includes_folders_put_on_the_path_and_r_files_wherever_they_are_held(itcq):
    for name in ("shared/common.py", "shared/late.py", "study/a.R"):
        itcq.write(name, "")
    top = "sys.path.insert(0, '../shared'); import common; FITS = {'a': RFunction('a.R', 'f')}"
    path = itcq.study("import late", top=top).rename(itcq.folder / "study/toy.py")
    assert set(description(path).code.files) == {"toy.py", "a.R", "../shared/common.py", "../shared/late.py"}


def test_two_studies_keep_their_own_helpers(itcq):
    for folder, seed in (("a", 1), ("b", 2)):
        itcq.write(f"{folder}/helper.py", f"SEED = {seed}")
        path = itcq.study(top="import helper", seed="helper.SEED").rename(itcq.folder / folder / "toy.py")
        assert description(path).design.seed == seed


def test_a_stale_pyc_is_not_run(itcq):
    helper = itcq.write("helper.py", "SEED = 1")
    py_compile.compile(helper)
    before = helper.stat()
    helper.write_text("SEED = 2")
    os.utime(helper, ns=(before.st_atime_ns, before.st_mtime_ns))
    with load(str(itcq.study(top="import helper", seed="helper.SEED")), pilot=False) as runtime:
        assert runtime.study.seed == 2


def test_windows_line_ends_are_the_same_code(itcq):
    path = itcq.study()
    before = description(path)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert description(path).changes_from(before) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1", "defines no `study`"),
        ("x = 1\0", "Save the file as UTF-8"),
        ("x = (", "line 1: SyntaxError"),
        ("\nimport no_such_module", "line 2: ModuleNotFoundError"),
        ("from itcq import *\nstudy = Study('a', [{}, {}], 1, 1, print)", "line 2: Duplicate cell"),
        ("from itcq import *\nstudy = Study('a', [{}], 1, 1, print, files=['gone.csv'])", "gone.csv"),
    ],
)
def test_a_mistake_in_the_file_is_located(itcq, text, message):
    with pytest.raises(StudyError, match=message):
        description(itcq.write("toy.py", text))


def run_a_task(registered, after_loading=lambda: None):
    with load_registered(registered) as runtime:
        runtime.prepare()
        after_loading()
        [part] = runtime.run_batch([Task('{"n":1}', 1)], {}, 0)
        return part.results[0]


def test_files_read_while_loading_are_registered_by_their_hash_alone(itcq):
    for name in ("study/a.csv", "study/in/b.txt", "data/c.txt", "data/d.txt", "study/unread.txt"):
        itcq.write(name, "1")
    itcq.write("study/plugin.py", "X = 1")
    top = """
        import importlib.util
        np.loadtxt("a.csv"), open("in/b.txt").close(), Path("../data/c.txt").read_text()
        (Path(__file__).parents[1] / "data/d.txt").read_bytes()
        spec = importlib.util.spec_from_file_location("plugin", "plugin.py")
        spec.loader.exec_module(importlib.util.module_from_spec(spec))
    """
    path = itcq.study(top=top).rename(itcq.folder / "study/toy.py")
    registered = description(path)
    files = registered.code.files
    assert set(files) == {"toy.py", "a.csv", "in/b.txt", "../data/c.txt", "../data/d.txt", "plugin.py"}
    assert files["a.csv"].text is None
    assert description(path).changes_from(registered) == []
    itcq.write("study/a.csv", "2")
    with pytest.raises(CodeUnavailable, match=r"file changed: a\.csv"):
        run_a_task(registered)


def test_databases_caches_and_libraries_are_not_registered(itcq, monkeypatch):
    for name in ("itcq.db", "itcq.db-wal", ".cache/x", "env/site-packages/x.txt", "settings.txt"):
        itcq.write(f"study/{name}", "")
    itcq.write("library/editable_library.py", "open('settings.txt').close()")
    monkeypatch.syspath_prepend(itcq.folder / "library")
    top = """
        import editable_library
        for name in ("itcq.db", "itcq.db-wal", ".cache/x", "env/site-packages/x.txt", os.__file__):
            open(name).close()
    """
    path = itcq.study(top=top).rename(itcq.folder / "study/toy.py")
    assert set(description(path).code.files) == {"toy.py"}


@pytest.mark.parametrize(
    "make",
    [
        "Path('made.txt').write_text('1')",
        "Path('partial').write_text('1'); os.replace('partial', 'made.txt')",
        "subprocess.run('sleep 0.02; echo 1 > made.txt', shell=True)",
    ],
)
def test_a_file_that_the_study_makes_is_not_registered_until_someone_edits_it(itcq, make):
    path = itcq.study(top=f"if not Path('made.txt').exists():\n    {make}\nPath('made.txt').read_text()")
    assert [set(description(path).code.files) for _ in range(2)] == [{"toy.py"}, {"toy.py"}]
    itcq.write("made.txt", "2")
    assert set(description(path).code.files) == {"toy.py", "made.txt"}


def test_a_cache_that_prepare_writes_does_not_stop_the_next_worker(itcq):
    top = """
        CACHE = Path("cache.txt")
        known = CACHE.exists() and CACHE.read_text()
        def prepare(): CACHE.write_text("1")
    """
    registered = description(itcq.study(top=top, prepare="prepare"))
    assert run_a_task(registered) == run_a_task(registered)


@pytest.mark.parametrize("name", ["toy.py", "helper.py", "data.txt"])
def test_an_edit_that_is_undone_while_the_study_loads_is_refused(itcq, monkeypatch, name):
    itcq.write("helper.py", "K = 111")
    itcq.write("data.txt", "111")
    top = "import helper\nK = 111, Path('data.txt').read_text()\ntime.sleep(0.02)\nos.undo()"
    monkeypatch.setattr(os, "undo", lambda: None, raising=False)
    registered = description(itcq.study(top=top))
    original = (itcq.folder / name).read_text()

    def vet_then_edit(study):  # An earlier edit would be refused before anything is loaded.
        vet(study)
        itcq.write(name, original.replace("111", "222"))

    def undo():  # As an editor does it, unseen by this process.
        subprocess.run(["tee", name], input=original, text=True, stdout=subprocess.DEVNULL, check=True)

    monkeypatch.setattr("itcq.runtime.loading.vet", vet_then_edit)
    monkeypatch.setattr(os, "undo", undo)
    with pytest.raises(CodeUnavailable, match=name):
        run_a_task(registered)
    assert registered.code.is_in(itcq.folder)


def test_modules_that_a_computed_name_may_mean_are_registered_and_held_to_their_text(itcq):
    for name in ("methods/m1.py", "methods/m2.py", "other.py"):
        itcq.write(name, "X = 1")
    body = "return {'x': importlib.import_module(f\"methods.m{cell['n']}\").X}"
    registered = description(itcq.study(body, top="import importlib"))
    assert set(registered.code.files) == {"toy.py", "methods/m1.py", "methods/m2.py"}
    assert run_a_task(registered).metrics == {"x": 1}
    with pytest.raises(Blocked, match=r"m1\.py changed"):
        run_a_task(registered, lambda: itcq.write("methods/m1.py", "X = 2"))


def test_an_unregistered_module_is_refused_even_if_the_task_catches_the_error(itcq):
    itcq.write("m1.py", "from m2 import X")
    itcq.write("m2.py", "X = 1")
    body = """
        try: return {"x": __import__("m" + str(cell["n"])).X}
        except Exception: return {"x": 0}
    """
    with pytest.raises(Blocked, match=r"files=\['m1.py'\]"):
        run_a_task(description(itcq.study(body)))
    assert run_a_task(description(itcq.study(body, files=["m1.py"]))).metrics == {"x": 1}
