"""Which files are a study's code."""

import os
import py_compile

import pytest

from itcq.errors import StudyError
from itcq.runtime.loading import describe, load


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
