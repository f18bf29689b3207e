"""Starts Slurm on this machine's loopback address, and runs the manual's two recipes for a cluster on it.

In each, one job is cancelled and another reaches its time limit. No task may fail or be lost, and the export
must equal a local run's. It takes about five minutes, most of it waiting for those limits.

Needs the extra `dev`, dask-jobqueue, and Debian's slurmctld, slurmd, slurm-client and munge. Their services
need not run: this starts its own, in a temporary folder, and stops them.
"""

import getpass
import ipaddress
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from postgres_server import Server, free_port
from support import ROOT, Itcq, wait_for

PATIENCE = 240  # seconds
TASKS = 4000

# While the file `slow` is there the work outlasts the jobs, on a machine of any speed.
TASK = """
time.sleep(0.5 if Path("slow").exists() else 0)
return {"x": rng.normal(size=cell["n"]).mean()}
"""

CONFIGURATION = """
ClusterName=itcq
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName={host} NodeAddr={address} CPUs=4 RealMemory=64000
PartitionName=compute Nodes={host} State=UP
"""


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def start_slurm(folder, stack):
    host = socket.gethostname()
    address = socket.gethostbyname(host)
    if not ipaddress.ip_address(address).is_loopback:
        sys.exit(f"Slurm listens on the address of this machine's name, and {address} is not a loopback one.")
    ports = [free_port(), free_port()]
    settings = {"host": host.partition(".")[0], "address": address, "user": getpass.getuser()}
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, ports=ports, **settings))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")

    def start(*command):
        log = stack.enter_context((folder / f"{command[0]}.log").open("w"))
        daemon = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log, process_group=0))
        stack.callback(daemon.terminate)

    output("mungekey", f"--keyfile={folder}/munge.key")
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
    wait_for((folder / "munge.socket").exists)
    start("slurmctld", "-D")
    start("slurmd", "-D")
    wait_for(lambda: output("sinfo", "--noheader", "--format=%t").strip() == "idle")
    stack.callback(cancel_all)


def jobs(states="all"):
    return output("squeue", "--noheader", "--array", "--format=%i", f"--states={states}").split()


def wait_for_jobs():
    wait_for(lambda: not jobs("PENDING,RUNNING,COMPLETING"), PATIENCE)


def cancel_all():
    output("scancel", "--partition=compute")
    wait_for_jobs()


def check_listeners():
    """Nothing that this script or its jobs started may be reached from another machine."""
    of_jobs = map(int, re.findall(r"^\d+", output("scontrol", "listpids"), re.MULTILINE))
    for pid in (*of_jobs, *(child.pid for child in psutil.Process().children(recursive=True))):
        with suppress(psutil.NoSuchProcess):
            for link in psutil.Process(pid).net_connections("tcp"):
                assert ipaddress.ip_address(link.laddr.ip).is_loopback, (pid, link)


def recipe(page, containing, changes):
    """The block of the manual that has this text, with our sizes in place of a site's."""
    blocks = re.findall(r"^```\w+\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)
    [text] = [block for block in blocks if containing in block]
    for old, new in changes.items():
        assert old in text, old
        text = text.replace(old, new)
    return text


def new_study(folder, stack, db=None):
    itcq = stack.enter_context(closing(Itcq(folder, db)))
    itcq("init", itcq.study(TASK, repeats=TASKS // 2))
    os.environ["ITCQ_DB"] = itcq.db
    return itcq


def interrupt_jobs(itcq):
    """Once all four workers have results, cancel one job and wait for the other to reach its limit."""
    with_results = "SELECT count(DISTINCT worker) FROM tasks WHERE state = 'done'"
    wait_for(lambda: itcq.value(with_results) == 4, PATIENCE)
    check_listeners()
    cancelled, other = jobs("RUNNING")
    output("scancel", cancelled)
    wait_for_jobs()
    assert cancelled in jobs("CANCELLED") and other in jobs("TIMEOUT")
    wait_for(lambda: itcq.progress()[1] == 0, PATIENCE)
    done = itcq.progress()[2]
    assert 0 < done < TASKS
    print(f"  One job was cancelled and one reached its time limit, with {done} of {TASKS} tasks done.")


def job_array(itcq):
    changes = {"1-8": "1-2", "task=16": "task=2", "04:00:00": "00:01:00", "module load R": ":"}
    itcq.write("work.sh", recipe("postgresql.md", "#SBATCH", changes))
    slow = itcq.write("slow", "")
    output("sbatch", "work.sh", cwd=itcq.folder)
    interrupt_jobs(itcq)
    slow.unlink()
    output("sbatch", "--wait", "work.sh", cwd=itcq.folder)


def dask(itcq):
    home = {"cwd": itcq.folder, "env": os.environ | {"HOME": str(itcq.folder)}}
    output("sh", "-ec", recipe("dask.md", "openssl", {}), stderr=subprocess.DEVNULL, **home)
    changes = {"jobs=8": "jobs=2", "cores=16": "cores=2", "04:00:00": "00:01:00", "module load R": ":"}
    itcq.write("submit.py", recipe("dask.md", "SLURMCluster", changes | {"ib0": "lo"}))
    slow = itcq.write("slow", "")
    with (itcq.folder / "submit.log").open("w") as log:
        submit = [sys.executable, "submit.py"]
        with subprocess.Popen(submit, stderr=log, process_group=0, **home) as first:
            try:
                interrupt_jobs(itcq)
            finally:
                os.killpg(first.pid, signal.SIGINT)
        slow.unlink()
        output(*submit, stderr=log, timeout=PATIENCE, **home)
    wait_for_jobs()


def main():
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])
    if missing := [name for name in ("munged", "slurmctld", "slurmd", "sbatch") if not shutil.which(name)]:
        sys.exit(f"Not installed: {', '.join(missing)}. apt-get install slurmctld slurmd slurm-client munge")
    folder = Path(tempfile.mkdtemp(prefix="itcq-slurm-"))
    folder.chmod(0o711)  # munged requires that anyone can reach its socket.
    print(f"The logs are in {folder}, which stays if this fails.")
    with ExitStack() as stack:
        local = new_study(folder / "local", stack)
        local("work", "-j", 2)
        server = stack.enter_context(closing(Server()))
        start_slurm(folder, stack)
        for route, db in ((job_array, server.new_database()), (dask, None)):
            print(f"{route.__name__}:")
            itcq = new_study(folder / route.__name__, stack, db)
            route(itcq)
            assert itcq.progress() == (0, 0, TASKS, 0)
            assert itcq.rows("SELECT error FROM failures") == []
            assert itcq.export() == local.export()
            print("  The next jobs finished it. No attempt failed, and the export equals the local run's.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
