import os
import shutil

import pytest
from hypothesis import HealthCheck, settings
from support import Itcq

from itcq import conda_environment

pytest_plugins = ["postgres_server"]

settings.register_profile(
    "itcq", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("itcq")


@pytest.fixture
def itcq(tmp_path):
    """The command, in an empty folder, on SQLite."""
    command = Itcq(tmp_path)
    yield command
    command.close()


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """A place for a new database, of each kind in turn."""
    return str(tmp_path / "itcq.db") if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture
def either(tmp_path, location):
    """The command, on each kind of database in turn."""
    command = Itcq(tmp_path, location)
    yield command
    command.close()


@pytest.fixture(scope="session")
def rscript():
    """Puts a real Rscript on the PATH, from conda-forge if the machine has none."""
    with pytest.MonkeyPatch.context() as patch:
        if not shutil.which("Rscript"):
            patch.setenv(
                "PATH", f"{os.environ['PATH']}{os.pathsep}{conda_environment('r', ['r-base']) / 'bin'}"
            )
        yield shutil.which("Rscript")
