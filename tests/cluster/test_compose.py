"""The Compose files as Compose reads them, and their commands as plain processes. No container is run."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT, Itcq, wait_for

from itcq import conda_environment

BOTH = ["docker-compose.yml", "docker-compose.postgres.yml"]
NOBODY = 65534


def config(files, **variables):
    folder = conda_environment("compose", ["docker-compose"])
    command = [next(path for path in folder.rglob("docker-compose") if path.is_file())]
    command += ["--env-file", os.devnull, *(f"--file={name}" for name in files), "config", "--format=json"]
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


def services(files, **variables):
    ran = config(files, **variables)
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)["services"]


def test_by_default_sqlite_and_the_cache_are_in_named_volumes():
    found = services(BOTH[:1])
    assert {name: each["command"] for name, each in found.items()} == {
        "init": ["init"],
        "worker": ["work"],
        "report": ["run", "-j", "1"],
    }
    for service in found.values():
        assert {each["target"] for each in service["volumes"] if each["type"] == "volume"} == {
            "/data",
            "/cache",
        }
    assert "USER 1000\nENV ITCQ_DB=/data/itcq.db ITCQ_CACHE=/cache\n" in (ROOT / "Dockerfile").read_text()


def test_postgresql_has_no_default_password_and_no_published_port():
    assert "choose a password" in config(BOTH).stderr
    found = services(BOTH, POSTGRES_PASSWORD="p@ss/ word")
    assert not any("ports" in service for service in found.values())
    server = found.pop("postgres")
    assert server["user"] == "postgres" and server["volumes"][0]["type"] == "volume"
    for service in found.values():
        assert service["depends_on"]["postgres"]["condition"] == "service_healthy"
        assert (
            service["environment"]["PGPASSWORD"] == server["environment"]["POSTGRES_PASSWORD"] == "p@ss/ word"
        )
    assert found["worker"]["depends_on"]["init"]["condition"] == "service_completed_successfully"


def test_the_report_is_made_even_if_every_worker_crashes(itcq):
    found = services(BOTH[:1], ITCQ_STUDIES="toy.py")
    assert list(found["report"]["depends_on"]) == ["init"]
    itcq.study("while not Path('go').exists(): time.sleep(0.02)\nreturn {'x': 1}")
    itcq(*found["init"]["command"])
    worker = itcq.start(*found["worker"]["command"])
    wait_for(lambda: itcq.progress()[1])
    worker.kill()
    itcq.write("go", "")
    assert "final" in itcq(*found["report"]["command"]).stdout.lower()
    assert itcq.progress() == (0, 0, 10, 0)


@pytest.mark.parametrize("files", [BOTH[:1], BOTH], ids=["sqlite", "postgres"])
def test_the_commands_run_without_root_beside_a_read_only_study(tmp_path, postgres, files):
    found = services(files, ITCQ_STUDIES="toy.py", POSTGRES_PASSWORD=postgres.password)
    study = Itcq(tmp_path / "study").study().parent
    study.chmod(0o555)
    user = []
    for name in ("data", "cache"):
        (tmp_path / name).mkdir()
        if os.geteuid() == 0:
            shutil.chown(tmp_path / name, NOBODY)
            # It may still read anything, since this Python may be in root's home.
            user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
            user += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    image = {
        "ITCQ_DB": f"{tmp_path}/data/itcq.db",
        "ITCQ_CACHE": f"{tmp_path}/cache",
        "PATH": os.environ["PATH"],
    }
    server = postgres.new_database().partition("@")[2]

    def start(name):
        env = image | found[name].get("environment", {})
        env["ITCQ_DB"] = env["ITCQ_DB"].replace("postgres/itcq", server)
        command = [*user, sys.executable, "-P", "-m", "itcq", *found[name]["command"]]
        return subprocess.Popen(command, cwd=study, env=env, stdout=subprocess.PIPE, text=True)

    for step in (["init"], ["worker", "worker", "report"]):
        for process in list(map(start, step)):
            printed = process.communicate()[0]
            assert process.returncode == 0
    assert "toy" in printed and "final" in printed.lower()
    assert (tmp_path / "data/itcq.db").exists() == (files != BOTH)
