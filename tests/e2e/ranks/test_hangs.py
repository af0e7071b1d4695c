"""Jobs that hang, under real launchers: while they do, and after they were killed."""
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from cluster import ISOLATED, LAUNCHERS, PROFILE
from harness import (BUILD, PATIENCE, PYTHON, ROOT, eventually, findings, state, tally, wait_for)
from live import Server

pytestmark = [pytest.mark.heavy, pytest.mark.slow]

# With these, a launcher lets the job go on after a rank has left it.
TOLERANT = {"ompi-c": ["--mca", "orte_allowed_exit_without_sync", "1"],
            "mpich": ["-disable-auto-cleanup"]}
# Each scene's kind of hang, culprits, and the call that the message names.
SCENES = {"late": ("late", [2], "MPI_Allreduce"), "died": ("died", [1], "MPI_Barrier"),
          "mismatch": ("mismatch", [3], "MPI_Allreduce"), "cycle": ("cycle", [1, 2, 3], "MPI_Recv"),
          "halo": ("late", [3], "MPI_Waitall"), "skipped": ("mismatch", [1], "MPI_Reduce"),
          "polling": ("late", [3], "barrier"), "stopped": ("late", [1], "MPI_Barrier"),
          "listener": ("late", [2], "MPI_Barrier"), "half_received": ("late", [2], "MPI_Waitall"),
          "napping": ("cycle", [2, 3], "tag 6")}
KINDS = list(SCENES)[:4]


def marked_line(scene):
    lines = (ROOT / "tests/programs/hangs.c").read_text().splitlines()
    (number,) = (index + 1 for index, line in enumerate(lines) if f"at: {scene} " in line)
    return number


def program(mpi):
    return BUILD / f"libexec/hangs-{mpi}"


def start(gpuwhy, mpi, *job, folder=".", profile=PROFILE):
    Path(folder).mkdir(exist_ok=True)
    words = [*ISOLATED, *LAUNCHERS[mpi], *TOLERANT[mpi], "-n", 4, *profile, *job]
    process = subprocess.Popen(list(map(str, words)), env=gpuwhy.env, cwd=folder,
                               stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                               stderr=subprocess.DEVNULL, start_new_session=True)
    gpuwhy.started.append(process)
    return process


def descendants(pid):
    listing = subprocess.check_output(["ps", "-eo", "pid=,ppid="], text=True).splitlines()
    pairs, found = [tuple(map(int, line.split())) for line in listing], [pid]
    for parent in found:
        found += [child for child, its_parent in pairs if its_parent == parent]
    return found


def kill_everything(launcher):
    """The recorders too. None of them may see another end first."""
    pids = descendants(launcher.pid)
    for sent in signal.SIGSTOP, signal.SIGKILL:
        for pid in pids:
            try:
                os.kill(pid, sent)
            except ProcessLookupError:
                pass
    launcher.wait()
    wait_for(lambda: all(state(pid) == "Z" for pid in pids))


def cancel(launcher):
    """Waits only for what it started. Open MPI 4.1's mpirun can deadlock in PMIx as it exits."""
    pids = descendants(launcher.pid)[1:]
    launcher.terminate()
    wait_for(lambda: all(state(pid) == "Z" for pid in pids))


@pytest.fixture(autouse=True)
def no_rank_is_left_spinning(gpuwhy):
    yield
    for process in gpuwhy.started:
        if process.poll() is None:
            kill_everything(process)


def has_hang(report):
    return "hang" in findings(report)


def check(report, scene):
    kind, ranks, call = SCENES[scene]
    hang = report["findings"][0]
    assert (hang["id"], hang["severity"], hang["kind"]) == ("hang", "error", kind)
    assert hang["ranks"] == ranks and call.lower() in hang["message"].lower()
    assert hang["evidence"]["waited_s"] >= 5 and "hung" in report["verdict"]
    assert hang["where"][0]["file"].endswith("hangs.c")
    assert hang["where"][0]["line"] == marked_line(scene)
    assert sorted(rank for group in hang["stacks"] for rank in group["ranks"]) == [0, 1, 2, 3]


def reaches_hang(gpuwhy, folder, scene):
    """Ranks pass the threshold one by one, so the first verdict may not list them all."""
    return gpuwhy.reaches(folder, lambda report: check(report, scene))


@pytest.mark.parametrize("mpi", LAUNCHERS)
@pytest.mark.parametrize("scenes", [KINDS, list(SCENES)[4:8], list(SCENES)[8:]],
                         ids=["kinds", "others", "misleading"])
def test_each_hang_is_named_live_and_after_kill_9(gpuwhy, mpi, scenes):
    jobs = {scene: start(gpuwhy, mpi, program(mpi), scene, folder=scene) for scene in scenes}
    for scene, job in jobs.items():
        reaches_hang(gpuwhy, scene, scene)
        kill_everything(job)
        check(gpuwhy.analyze(scene), scene)


@pytest.mark.parametrize("scene", KINDS)
def test_each_hang_is_named_under_slurm_and_after_its_time_limit(gpuwhy, slurm, scene):
    wait_for(slurm.is_idle)
    job = slurm.start(gpuwhy.env, "srun", "--mpi=pmi2", "-t", 9, "-N", 2, "-n", 4, *PROFILE,
                      program("mpich"), scene)
    try:
        reaches_hang(gpuwhy, ".", scene)
        number = slurm.run(gpuwhy.env, "squeue", "-h", "-o", "%A")[0].strip()
        slurm.run(gpuwhy.env, *(["scontrol", "update", "EndTime=now+1", f"JobId={number}"]
                                if scene == "late" else ["scancel", number]))
        errors = job.communicate(timeout=PATIENCE)[1]
    finally:
        slurm.run(gpuwhy.env, "scancel", "--partition=p")
    assert ("DUE TO TIME LIMIT" in errors) == (scene == "late")
    check(gpuwhy.analyze("."), scene)


def test_a_hang_shows_in_every_view(gpuwhy):
    Path("job").mkdir()
    server = Server(gpuwhy, "job")
    job = start(gpuwhy, "ompi-c", program("ompi-c"), "late", folder="job")

    def served():
        status = server.status()
        assert status["findings"][0]["stacks"][1]["ranks"] == [0, 1, 3]
        return status
    status = eventually(served)
    assert status["tone"] == "error" and re.match("The job has hung .*rank 2", status["verdict"])
    assert "Nothing was traced" not in str(status["notes"])
    assert re.search(r'^gpuwhy_finding\{.*id="hang"', server.get("/metrics"), re.M)
    server.stop()

    reaches_hang(gpuwhy, "job", "late")
    cancel(job)
    report = gpuwhy.reaches("job", lambda report: "hung for its last" in report["verdict"])
    check(report, "late")
    assert tally(report, "mpi")["MPI_Allreduce"] == 4 * 2 + 3
    text = gpuwhy("analyze", "job", "--fail-on", "error", status=1).stdout
    assert re.search(rf"rank 2 +asleep +sleep < late \(hangs.c:{marked_line('late')}\) <", text)
    assert re.search(r"ranks 0, 1 and 3 +in MPI_Allreduce", text)
    assert not has_hang(gpuwhy.analyze("job", "--to", 3))
    assert has_hang(gpuwhy.analyze("job", "--from", 0.1))
    for name in "x.json", "x.csv", "x.gpuwhy":
        gpuwhy("export", "job", "-o", name)
        check(gpuwhy.analyze(name), "late")


def test_a_live_view_follows_a_file_that_it_saw_before_its_first_block(gpuwhy):
    job = start(gpuwhy, "ompi-c", program("ompi-c"), "late", folder="job")
    reaches_hang(gpuwhy, "job", "late")
    kill_everything(job)
    files, copies = sorted(Path("job").glob("*.gpuwhy")), Path("copies")
    copies.mkdir()
    (copies / files[0].name).write_bytes(files[0].read_bytes()[:16])
    server = Server(gpuwhy, copies)
    for file in files:
        with open(copies / file.name, "ab") as copy:
            copy.write(file.read_bytes()[copy.tell():])
    wait_for(lambda: "rank 2 never came" in server.status()["verdict"])
    server.stop()


def test_one_recording_of_the_launcher_serves_too(gpuwhy):
    job = gpuwhy.start("profile", "-o", "all.gpuwhy", *LAUNCHERS["ompi-c"], *TOLERANT["ompi-c"],
                       "-n", 4, program("ompi-c"), "died", under=ISOLATED)
    reaches_hang(gpuwhy, "all.gpuwhy", "died")
    kill_everything(job)


def test_without_stacks_a_late_rank_is_known_by_its_use_of_cpus(gpuwhy):
    start(gpuwhy, "ompi-c", program("ompi-c"), "late", profile=[*PROFILE, "--no-stacks"])
    hang = findings(gpuwhy.reaches(".", has_hang))["hang"]
    assert (hang["kind"], hang["ranks"], hang["where"]) == ("late", [2], [])


LOCKED = """
import threading
from mpi4py import MPI
def load(lock):
    lock.acquire()
lock = threading.Lock()
load(lock)
if MPI.COMM_WORLD.rank == 0:
    load(lock)
MPI.COMM_WORLD.recv(source=0, tag=4)
"""


def test_a_python_rank_that_is_interrupted_was_still_late(gpuwhy):
    Path("locked.py").write_text(LOCKED)
    job = start(gpuwhy, "ompi-c", PYTHON, "locked.py")

    def names_the_lock(report):
        hang = findings(report)["hang"]
        assert (hang["kind"], hang["ranks"], hang["where"][0]["line"]) == ("late", [0], 5)
        assert re.search("Ranks 1-3 .* MPI_Mprobe .* tag 4.* waiting for a lock", hang["message"])
    report = gpuwhy.reaches(".", names_the_lock)
    os.kill(findings(report)["hang"]["pids"][0], signal.SIGINT)
    cancel(job)
    gpuwhy.reaches(".", lambda report: "hung for its last" in report["verdict"])
    names_the_lock(gpuwhy.analyze("."))


def test_work_is_no_hang_however_long_the_others_wait(gpuwhy):
    jobs = {scene: start(gpuwhy, "ompi-c", program("ompi-c"), scene, folder=scene)
            for scene in ("working", "working_between_polls", "working_in_child", "long_call")}

    def has_waited_for_long(report):
        if has_hang(report):
            pytest.fail(report["findings"][0]["message"])
        return "whether ranks hung" in report.get("unjudged", "") and report["duration_s"] > 8
    for scene in jobs:
        gpuwhy.reaches(scene, has_waited_for_long)
    late = gpuwhy.reaches("working", lambda report: findings(report)["straggler"]["ranks"] == [1])
    assert findings(late)["straggler"]["where"][0]["function"] == "work_until_released"
    for scene, job in jobs.items():
        Path(scene, ".released").touch()
        assert job.wait(PATIENCE) == 0
        report = gpuwhy.analyze(scene)
        assert not has_hang(report) and "hung" not in report.get("unjudged", "")
