"""What only PostgreSQL has: a server that can be away, other machines, passwords and a planner."""

import os
import re
import secrets
import signal
import subprocess
import sys
from contextlib import closing, suppress
from urllib.parse import quote

import psutil
import psycopg
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from postgres_server import Server, free_port
from support import Itcq, wait_for

from itcq.errors import StorageError
from itcq.store import Database, tables
from itcq.store.engine.postgres import PostgreSQL
from itcq.store.queue import NEXT_PENDING

GATED = """
with open("started", "a") as file:
    file.write("x")
while not Path("go").exists():
    time.sleep(0.05)
return {"x": rng.random()}
"""


def started(itcq):
    path = itcq.folder / "started"
    return len(path.read_text()) if path.exists() else 0


@pytest.fixture
def itcq(tmp_path, postgres_url):
    with closing(Itcq(tmp_path, postgres_url)) as command:
        yield command


def test_every_command_works_and_none_shows_the_password(itcq, postgres):
    user, password = f"user_{secrets.token_hex(4)}", "hush@hush/ ?%#:'\"é&=hush"
    postgres.execute(f"CREATE USER {user} PASSWORD $${password}$$")
    name = postgres.new_database(f"OWNER {user}").rpartition("/")[2]
    url = f"postgresql://{user}:{quote(password, safe='')}@127.0.0.1:{postgres.port}/{name}"
    itcq.db, said = "unused.db", []

    def run(*arguments, status=0):
        ran = itcq(*arguments, "--db", url, status=status)
        said.append(ran.stdout + ran.stderr)
        return said[-1]

    study = itcq.study(GATED, repeats=1)
    run("init", study)
    work = itcq.start("work", f"--db={url}")
    wait_for(lambda: started(itcq))
    for process in (psutil.Process(work.pid), *psutil.Process(work.pid).children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            said += process.cmdline()
    assert '"running": 1' in run("status", "--json")
    itcq.write("go", "")
    assert work.wait() == 0
    assert "0 failed tasks" in run("retry")
    assert "It matches" in run("replay", 1)
    itcq.study(GATED, repeats=2)
    assert "2 tasks newly queued" in run("amend", "toy", "--reason", "https://example.org/@more")
    assert '"status": "final"' in run("run", "toy.py", "-j", 1, "--format", "json")
    assert "count\n4\n" in run("sql", "SELECT count(*) FROM results_toy", "--csv")
    exported = run("export", "toy")
    run("backup", "copy.db")
    assert itcq("export", "toy", "--db", "copy.db").stdout == exported
    run("drop", "toy", "--yes")
    run("export", "toy", status=1)
    run("status", "--no-such-option", status=2)
    said.append(itcq("status", url, status=1).stderr)
    assert "hush" not in "".join([*said, work.said()])
    assert b"hush" not in (itcq.folder / "copy.db").read_bytes()
    assert not (itcq.folder / "unused.db").exists()


@given(
    st.text("@/?%#:&=, []\\'\"\né\udcff0a", max_size=5), st.sampled_from(["u:{}@h:1/d", "h/d?password={}"])
)
@example("%ff", "u:{}@h/d")
@example("", "u:{}/d")
def test_a_url_is_refused_or_read_without_any_of_its_password(middle, form):
    try:
        shown = PostgreSQL("postgresql://" + form.format(f"hush{middle}hush")).label
    except StorageError as error:
        shown = str(error)
    assert "hush" not in shown


def test_mistakes_in_connecting_say_what_to_do(postgres, postgres_url):
    latin = postgres.new_database("ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    with psycopg.connect(taken := postgres.new_database()) as connection:
        connection.execute("CREATE TABLE tasks (id INTEGER)")
    for url, advice in {
        postgres_url.replace(postgres.password, "hush"): "Check the user and the password",
        postgres.url("missing"): "Create it first",
        postgres_url.replace(f":{postgres.port}/", f":{free_port()}/"): "Is the server running",
        latin: "Use one in UTF8",
        taken: "a database or schema of its own",
    }.items():
        with pytest.raises(StorageError, match=advice) as refusal:
            Database(url, create=True)
        assert "hush" not in str(refusal.value) and postgres.password not in str(refusal.value)


def test_a_command_waits_for_a_free_connection(itcq, postgres):
    user = f"user_{secrets.token_hex(4)}"
    postgres.execute(f"CREATE USER {user} PASSWORD '{postgres.password}' CONNECTION LIMIT 0")
    itcq.db = postgres.new_database(f"OWNER {user}").replace("//itcq:", f"//{user}:")
    init = itcq.start("init", itcq.study())
    wait_for(lambda: "no free connection" in init.said())
    postgres.execute(f"ALTER USER {user} CONNECTION LIMIT 1")
    assert init.wait() == 0
    itcq("work", "-j", 2)
    postgres.execute(f"ALTER USER {user} CONNECTION LIMIT -1")
    assert itcq.progress() == (0, 0, 10, 0)


def test_a_query_cannot_write(itcq):
    itcq.study()
    itcq("init", "toy.py")
    for query in (
        "DELETE FROM itcq_task",
        "COMMIT; DELETE FROM itcq_task",
        "SELECT 1; COMMIT; DELETE FROM itcq_task",
    ):
        with pytest.raises(StorageError):
            itcq.rows(query)
    assert itcq.rows("") == []
    assert itcq.rows("SELECT count(*), '100%' FROM tasks;") == [(10, "100%")]


def test_results_wait_for_the_server_and_a_second_ctrl_c_gives_up(tmp_path):
    with closing(Server()) as server, closing(Itcq(tmp_path, server.new_database())) as itcq:
        itcq.study(GATED, repeats=1)
        itcq("init", "toy.py")
        patient, hasty = workers = [itcq.start("work"), itcq.start("work")]
        wait_for(lambda: started(itcq) == 2)
        server.stop("immediate")
        wait_for(lambda: all("does not answer" in worker.said() for worker in workers))
        hasty.send_signal(signal.SIGINT)
        wait_for(lambda: "Ctrl-C again" in hasty.said())
        hasty.send_signal(signal.SIGINT)
        assert hasty.wait() == 130
        itcq.write("go", "")
        server.start()
        assert patient.wait() == 0
        assert itcq.progress() == (0, 0, 2, 0)
        # Only the task that was given up ran twice, before the replay check ran both again.
        assert itcq.rows("SELECT attempts FROM tasks ORDER BY 1") == [(1,), (2,)]
        assert started(itcq) == 3 + 2


def test_a_lease_runs_on_the_servers_clock(itcq):
    def machine(name, skew):
        clock = f"import time; now = time.time; time.time = lambda: now() + {skew}"
        folder = str(itcq.write(f"{name}/sitecustomize.py", clock).parent)
        return itcq.start("work", "--lease", 3, env={"ITCQ_CACHE": folder, "PYTHONPATH": folder})

    itcq.study(GATED, cells="grid(n=[1])", repeats=1)
    itcq("init", "toy.py")
    behind = machine("behind", -86400)
    wait_for(lambda: started(itcq))
    ahead = machine("ahead", 86400)
    age = "SELECT max(heartbeat_at - started_at) FROM itcq_worker WHERE id = 2"
    wait_for(lambda: (itcq.value(age) or 0) > 4)
    assert itcq.rows("SELECT worker, attempts FROM tasks") == [(1, 1)]

    with Database(itcq.db) as db:
        db.write(lambda _: behind.send_signal(signal.SIGSTOP))
    wait_for(lambda: started(itcq) == 2)
    behind.send_signal(signal.SIGCONT)
    itcq.write("go", "")
    assert behind.wait() == ahead.wait() == 0
    assert "has been silent" in ahead.said()
    assert itcq.value("SELECT count(*) FROM results_toy") == 1


def test_a_writer_frozen_in_a_statement_loses_its_locks_and_then_gets_through(postgres_url, monkeypatch):
    monkeypatch.setattr("itcq.store.engine.postgres._HOLD", 1.0)
    with Database(postgres_url, create=True) as db, psycopg.connect(postgres_url, autocommit=True) as other:
        attempts = []

        def rows():
            yield (1,)
            attempts.append(None)
            if len(attempts) == 1:  # This returns once the writer has lost its lock.
                other.execute("BEGIN; SET LOCAL lock_timeout = '60s'; LOCK itcq_cell; COMMIT")

        def write(tx):
            tx.insert(tables.cell, ["id", "study_id", "cell"], [(1, 1, "{}")])
            tx.connection.connection.cursor().executemany("UPDATE itcq_cell SET tasks = %s", rows())

        db.write(write, exclusive=False)
        assert len(attempts) > 1
        assert other.execute("SELECT count(*) FROM itcq_cell").fetchall() == [(1,)]


# Forked, since 64 interpreters would take a minute to start. scripts/benchmarks/postgres.py does start them.
CLAIMERS = """
import multiprocessing, os, uuid
import itcq.store.engine.postgres
from itcq.store import Database
from itcq.store.queue import ClaimRequest, UsualSeconds, exchange
from itcq.study.parts import Part
from itcq.study.rows import Result
from itcq.store.recording import Outcome
from itcq.store.workers import join

fork = multiprocessing.get_context("fork")
together = fork.Barrier(64)

def work(_):
    with Database(os.environ["ITCQ_DB"]) as db:
        worker = db.write(lambda tx: join(tx, uuid.uuid4().hex, "host", "processor"))
        together.wait()
        claimed, outcomes, part = [], [], Part([Result(None, None, None, {})])
        request = ClaimRequest(10, 1, lambda _: UsualSeconds(0, 0))
        while jobs := exchange(db, worker, outcomes, request=request).jobs:
            claimed += [job.id for job in jobs]
            outcomes = [Outcome(job.id, job.attempt, [part], 0, 0) for job in jobs]
        return claimed

with fork.Pool(64) as pool:
    print(*sorted(sum(pool.map(work, range(64), chunksize=1), [])))
"""


def test_64_workers_claim_no_task_twice(itcq):
    itcq.study(repeats=1000)
    itcq("init", "toy.py")
    claimed = subprocess.check_output([sys.executable, "-c", CLAIMERS], env=os.environ | {"ITCQ_DB": itcq.db})
    assert list(map(int, claimed.split())) == list(range(1, 2001))
    assert itcq.progress() == (0, 0, 2000, 0)


@pytest.mark.parametrize("statistics", ["none", "fresh", "stale"])
def test_a_claim_reads_only_its_own_rows_whatever_the_statistics(itcq, statistics):
    itcq.study(repeats=10_000)
    itcq("init", "toy.py")
    with Database(itcq.db) as db:
        steps = {
            "none": [],
            "fresh": ["UPDATE itcq_task SET state = 'done' WHERE id < 10000", "ANALYZE"],
            "stale": [
                "UPDATE itcq_task SET state = 'done'",
                "ANALYZE",
                "UPDATE itcq_task SET state = 'pending'",
            ],
        }
        db.write(lambda tx: [tx.define(step) for step in steps[statistics]])

        def explain(tx):
            query = tx.sql(NEXT_PENDING.params(study=1, most=500))
            return "\n".join(tx.connection.exec_driver_sql(f"EXPLAIN ANALYZE {query}").scalars())

        plan = db.write(explain, exclusive=False)
    assert re.search(r"Index Scan using itcq_task_pending .* rows=500(\.00)? loops=1\)", plan), plan
