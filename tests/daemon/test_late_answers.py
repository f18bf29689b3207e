"""A runtime may run ahead of its answers, as R does."""

LATE = """
    from itcq.runtime.python.runtime import PythonRuntime
    run_batch = PythonRuntime.run_batch
    def answer_late(self, tasks, cell_data, deadline):
        parts = list(run_batch(self, tasks, cell_data, deadline))
        time.sleep(1 if len(tasks) > 20 and not Path("late").exists() and not Path("late").touch() else 0)
        yield from parts
    PythonRuntime.run_batch = answer_late
"""


def test_answers_for_jobs_that_were_handed_back_are_stored_under_no_other(itcq):
    itcq("init", itcq.study("return {'echo': cell['n']}", top=LATE, cells="grid(n=range(100))", repeats=1))
    itcq("work")
    assert (itcq.folder / "late").exists()
    assert itcq.value("SELECT count(*) FROM results_toy WHERE echo = n") == 100
