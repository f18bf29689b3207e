"""No result counts if one of the study's files was written while its task could have read it."""

EDIT_AND_UNDO = """
settings, marker = Path("k.txt"), Path("edited")
if cell["n"] == 2 and not marker.exists():
    marker.touch()
    time.sleep(0.5)  # The earlier tasks' answers are read meanwhile, so this task is not cut short.
    settings.write_text("2")
k = int(settings.read_text())
if k == 2:
    settings.write_text("1")
return {"k": k}
"""


def test_a_task_that_read_an_edit_which_was_undone_runs_again(itcq):
    itcq.write("k.txt", "1")
    itcq("run", itcq.study(EDIT_AND_UNDO, files="['k.txt']"), "-j", 1)
    assert (itcq.folder / "edited").exists()
    assert itcq.rows("SELECT k, count(*) FROM results_toy GROUP BY k") == [(1, 10)]


def test_a_study_whose_tasks_all_write_one_of_its_files_is_blocked(itcq):
    itcq.write("k.txt", "1")
    itcq("init", itcq.study("Path('k.txt').write_text('1'); return {'k': 1}", files="['k.txt']"))
    assert "written again and again" in itcq("work", status=3).stderr
    assert itcq.progress() == (10, 0, 0, 0)
