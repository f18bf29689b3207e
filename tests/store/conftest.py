import pytest

from itcq.store import Database


@pytest.fixture
def db(location):
    with Database(location, create=True) as database:
        yield database
