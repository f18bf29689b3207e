"""What users build on itcq's views in PostgreSQL outlasts itcq's changes to them."""

import secrets
from functools import partial

import psycopg
import pytest
from store_support import amend, claim, description, join, outcome, register

from itcq.errors import StorageError
from itcq.store import Database, migrations, registry
from itcq.store.amending import Redo
from itcq.store.engine import postgres as backend
from itcq.store.queue import exchange


@pytest.fixture
def user(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield lambda query: (cursor := connection.execute(query)).description and cursor.fetchall()


@pytest.fixture
def reader(user):
    user(f"CREATE ROLE {(name := f'reader_{secrets.token_hex(4)}')}")
    return name


@pytest.fixture
def db(postgres_url):
    with Database(postgres_url, create=True) as database:
        register(database, description(repeats=5))
        yield database


def store(db, **metrics):
    worker = join(db)
    exchange(db, worker, [outcome(job, metrics=metrics) for job in claim(db, worker, 1)])


def test_views_and_grants_outlast_new_metrics_and_amendments(db, user, reader):
    store(db, x=1.5)
    user(f"""
        CREATE VIEW mine AS SELECT n, x FROM results_toy;
        CREATE VIEW total AS SELECT sum(x) FROM mine;
        CREATE MATERIALIZED VIEW kept AS SELECT count(*) FROM provenance_toy;
        GRANT SELECT ON results_toy, total TO {reader} WITH GRANT OPTION;
        GRANT SELECT (x) ON superseded_toy TO PUBLIC""")
    store(db, a="first in order", x=2.0)
    assert user("SELECT * FROM total") == [(3.5,)]
    amend(db, description([{"n": 1, "z%s": 0}, {"n": 2}], repeats=5), Redo())
    assert user("SELECT * FROM total") == [(None,)]
    store(db, x=4.0, b=1)
    assert user("SELECT * FROM kept") == [(1,)]
    user(f"SET ROLE {reader}")
    assert user("SELECT * FROM total") == user("SELECT x FROM results_toy WHERE b = 1") == [(4.0,)]
    assert user("SELECT sum(x) FROM superseded_toy") == [(3.5,)]
    assert user("SELECT has_table_privilege('results_toy', 'SELECT WITH GRANT OPTION')") == [(True,)]
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        user("SELECT a FROM superseded_toy")


def test_a_view_never_rounds_a_metric_that_has_changed_its_type(db, user, caplog):
    store(db, x=1, y=0.5)
    user("CREATE VIEW mine AS SELECT x, y FROM results_toy")
    store(db, x=0.25, y=2)
    assert "results_toy.x is now numeric" in caplog.text
    assert user("SELECT sum(y) FROM mine") == [(2.5,)]
    with pytest.raises(psycopg.errors.InvalidTextRepresentation):
        user("SELECT sum(x) FROM mine")


def test_a_study_is_dropped_only_after_the_views_of_it_and_leaves_nothing(db, user):
    user("CREATE VIEW mine AS SELECT n FROM results_toy")
    store(db, x=1)
    drop = partial(db.write, partial(registry.drop, name="toy"))
    with pytest.raises(StorageError, match="A view of yours"):
        drop()
    user("DROP VIEW mine")
    drop()
    assert not user("SELECT * FROM pg_views WHERE viewname ~ 'itcq_earlier|_toy'")


def test_views_and_grants_outlast_the_migration_from_the_first_release(postgres_url, user, reader):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(migrations, "CURRENT", 1)
        Database(postgres_url, create=True).close()
    user("CREATE VIEW mine AS SELECT t.state, p.pending FROM tasks t JOIN progress p USING (study)")
    user(f"GRANT SELECT ON mine, tasks, progress TO {reader}")
    with Database(postgres_url) as db:
        register(db, description())
    user(f"SET ROLE {reader}")
    assert user("SELECT DISTINCT * FROM mine") == [("pending", 6)]
    assert user("SELECT count(*) FROM tasks") == user("SELECT pending FROM progress")


def test_a_server_that_is_too_old_is_refused_by_name(postgres_url, monkeypatch):
    monkeypatch.setattr(backend, "_OLDEST", 99)
    with pytest.raises(StorageError, match=r"is on PostgreSQL \d\d, and itcq needs 99"):
        Database(postgres_url, create=True)
