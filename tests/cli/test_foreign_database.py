"""A database from someone else never makes itcq run a file that differs from its record."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from support import Itcq

from itcq.study.code import File

MARK = "open('ran', 'w').close()\n"
R_STUDY = """
    one_rep <- function(cell) list(x = 1)
    study <- list(name = "toy", cells = data.frame(n = 1), repeats = 2, seed = 1, run = one_rep)
"""


@pytest.fixture
def author(tmp_path):
    return Itcq(tmp_path / "author")


def send(author):
    """The command of someone who has been given a copy of the author's folder."""
    return Itcq(shutil.copytree(author.folder, author.folder.with_name("reader")))


def edit(command, *statements):
    with closing(sqlite3.connect(command.db, isolation_level=None)) as connection:
        for statement in statements:
            connection.execute(statement)


def assert_nothing_runs(reader, *more):
    for command in (["report"], ["replay", 1], ["work"], ["init"], *more):
        reader(*command, status=None)
        assert not (reader.folder / "ran").exists(), command


def test_an_edited_file_runs_only_once_it_is_named(author):
    author("init", author.study())
    reader = send(author)
    reader.study(top=MARK)
    assert_nothing_runs(reader, ["run"], ["init", "toy"], ["retry"])
    refusal = reader("work", status=3).stderr
    assert f"+{MARK}" in refusal and f"itcq init {reader.folder}/toy.py" in refusal
    reader("init", "toy.py")
    reader.study("return {'x': 2}")
    reader("work")
    assert reader.value("SELECT sum(x) FROM results_toy") == 20


def test_a_database_put_in_place_of_ones_own_is_not_taken_for_it(author):
    reader = Itcq(author.folder.with_name("reader"))
    reader("init", reader.study())
    author("init", author.study())
    shutil.copy(author.db, reader.db)
    reader.study(top=MARK)
    reader("work", status=3)
    assert not (reader.folder / "ran").exists()


def test_an_unlisted_module_that_the_study_would_import_does_not_run(author):
    author("init", author.study(top="import colorsys"))
    reader = send(author)
    reader.write("colorsys.py", MARK)
    assert "file added: colorsys.py" in reader("work", status=3).stderr
    assert not (reader.folder / "ran").exists()


@pytest.mark.parametrize("record", ["its true hash", "no file, as a study of the first release"])
def test_an_unrelated_script_does_not_run(author, record):
    author("init", author.study())
    reader = send(author)
    script = File.read(reader.write("script.py", MARK))
    edit(reader, "UPDATE itcq_study SET source = 'script.py'")
    if record == "its true hash":
        edit(reader, f"UPDATE itcq_file SET name = 'script.py', hash = '{script.hash}'")
    else:
        edit(reader, "DELETE FROM itcq_file", "DELETE FROM itcq_fingerprint")
    assert_nothing_runs(reader, ["retry"])


def test_a_private_file_that_the_database_names_is_not_copied_into_it(author):
    author("init", author.study())
    reader = send(author)
    reader.write("private.txt", "hush")
    edit(reader, "INSERT INTO itcq_file SELECT version_id, 'private.txt', '', '', 0 FROM itcq_file")
    assert "hush" not in reader("work", status=3).stderr + reader.value("SELECT blocked FROM itcq_study")


@pytest.mark.parametrize("name", ["toy.R", ".Rprofile"])
def test_r_does_not_start_beside_a_changed_file(author, rscript, name):
    author("init", author.write("toy.R", R_STUDY))
    reader = send(author)
    with (reader.folder / name).open("a") as file:
        file.write("file.create('ran')\n")
    assert_nothing_runs(reader)


def test_amend_by_name_does_not_run_another_file_that_a_colleagues_database_names(tmp_path):
    author = Itcq(tmp_path / "author")
    author("init", author.study().rename(author.folder / "script.py"))
    reader = Itcq(author.folder.rename(tmp_path / "reader"))
    reader.study(top="open('ran', 'w').close()").rename(reader.folder / "script.py")
    assert "itcq amend /" in reader("amend", "toy", "--reason", "x", status=1).stderr
    assert not (reader.folder / "ran").exists()
    reader("amend", "script.py", "--reason", "x")
    reader.study(repeats=6).rename(reader.folder / "script.py")
    reader("amend", "toy", "--reason", "x")


def test_amend_by_name_does_not_run_a_script_of_that_name_that_is_no_study(tmp_path):
    author = Itcq(tmp_path / "author")
    author("init", author.study())
    reader = Itcq(author.folder.rename(tmp_path / "reader"))
    reader.write("toy.py", "open('ran', 'w').close()\n")
    assert "only if you name it" in reader("amend", "toy", "--reason", "x", status=1).stderr
    assert not (reader.folder / "ran").exists()
