"""Every job of a real Slurm, recorded by the prolog alone. test_allocations.py needs no Slurm."""
import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from pytest import approx

from cluster import EPILOG, PROLOG, RECORDINGS, Slurm, as_a_node, as_user, write_script
from harness import (BINARY, BUILD, PATIENCE, children, eventually, findings, notes, processes,
                     wait_for)

pytestmark = [pytest.mark.heavy, pytest.mark.xdist_group("prolog")]
# The users are two that every Debian has. The powers are the double's.
FIRST_USER, SECOND_USER = "daemon", "bin"
IDLE_WATTS, BUSY_WATTS, STEADY_WATTS = 60, 368, 200.5


class Site:
    """A cluster whose users can reach its folder, which pytest's own are not."""

    def __init__(self):
        self.folder = folder = Path(tempfile.mkdtemp(dir="/tmp"))
        self.recordings, self.work = folder / "recordings", folder / "work"
        folder.chmod(0o755)
        for name in "bin", "default", "recordings", "work":
            (folder / name).mkdir()
            (folder / name).chmod(0o1777 if name == "work" else 0o755)
        shutil.copy(BINARY, folder / "bin")
        write_script(folder / "bin/logger", f"exec cat >>{self.work}/syslog")
        write_script(folder / "bin/squeue",
                     f'{shutil.which("squeue")} "$@" && echo "$@" >>{folder}/questions')
        write_script(folder / "epilog", f"[ -e {folder}/no-epilog ] || exec '{EPILOG}'")
        # Another test's cluster has step daemons on this host too.
        settings = (f"Prolog={PROLOG}\nEpilog={folder}/epilog\nPrologFlags=Contain\n"
                    f"FirstJobId={100 * os.getpid() % 60_000_000 + 1000}\n")
        self.slurm = Slurm(folder, settings,
                           as_a_node(folder / "bin", folder / "default", self.recordings))

    def configure(self, double="", options="--interval 0.1"):
        (self.folder / "default/gpuwhy").write_text(
            f"export LD_LIBRARY_PATH='{BUILD}/doubles/nvml' GPUWHY_SYSFS={self.folder}/sys\n"
            f"export SIM_NVML=jobs={self.work}/jobs,host=${{SLURMD_NODENAME#n}},{double}\n"
            f"options=({options})\n")

    def run(self, *words, user="root"):
        return self.slurm.run({"PATH": os.environ["PATH"]}, *as_user(user), "env", "-C", self.work,
                              *words)[0].strip()

    def submit(self, user, script, *options):
        return self.run("sbatch", "--parsable", *options, "--wrap", script, user=user)

    def allocate(self, user, *options):
        self.run("salloc", "--no-shell", *options, user=user)
        return max(self.run("squeue", "--noheader", "--format=%A").split(), key=int)

    def questions(self):
        """The words of each squeue command that has been answered."""
        return (self.folder / "questions").read_text().split()

    def files(self, job):
        return sorted(path.name for path in self.recordings.glob(f"{job}.*"))

    def report(self, gpuwhy, job, check=lambda report: report["complete"]):
        """The job's first report that passes `check`."""
        def attempt():
            report = gpuwhy.analyze(self.recordings, "--job", job)
            assert check(report)
            return report
        return eventually(attempt)


@pytest.fixture(scope="module")
def cluster():
    site = Site()
    try:
        wait_for(site.slurm.is_idle)
        yield site
    finally:
        site.slurm.stop()
        shutil.rmtree(site.folder)


@pytest.fixture
def site(cluster):
    """With no jobs, and no recordings."""
    for path in *cluster.recordings.iterdir(), *cluster.work.iterdir():
        path.unlink()
    yield cluster
    (cluster.folder / "no-epilog").unlink(missing_ok=True)
    cluster.run("scancel", "--partition=p")
    wait_for(cluster.slurm.is_idle)


def until(name):
    return f"until [ -e {name} ]; do sleep 0.05; done"


def lasts(seconds):
    return lambda report: min(gpu["energy"]["covered_s"] for gpu in report["gpus"]) >= seconds


def assert_draws(report, gpus, watts):
    assert [(gpu["host"], gpu["index"], gpu["in_job"], gpu["shared"])
            for gpu in report["gpus"]] == [(*gpu, True, False) for gpu in gpus]
    covered = [gpu["energy"]["covered_s"] for gpu in report["gpus"]]
    # The counter moves every 0.1 s, and is used if it is within 5% of the power readings.
    assert report["energy_j"] == approx(watts * sum(covered),
                                        abs=watts * (0.06 * sum(covered) + 0.2 * len(gpus)))
    assert report["energy"]["scope"] == "job" and report["energy"]["own_j"] == report["energy_j"]


def test_each_job_gets_its_own_joules(gpuwhy, site):
    """Two jobs share a node, and one of them is idle. Then a third has three steps on two nodes.
    This Slurm does not confine jobs, so the GPUs' minor numbers do not matter."""
    site.configure("follow,minors=10")
    # The load is there from the first reading, so that the power is known throughout.
    (site.work / "jobs").write_text(f"{os.getpid()} 0 0 100 G\n")
    (site.work / "jobs").chmod(0o666)
    busy = site.submit(FIRST_USER, f"echo $$ $CUDA_VISIBLE_DEVICES 900 0 >>jobs; {until('ended')}",
                       "--gpus=1", "--nodelist=n1")
    site.report(gpuwhy, busy, processes(1))
    idle = site.allocate(SECOND_USER, "--gpus=1", "--nodelist=n1")
    site.report(gpuwhy, idle, lasts(2.5))

    def read(user, job):
        words = "/usr/local/bin/gpuwhy", "analyze", "--json", RECORDINGS, "--job", job
        process = site.slurm.start({"PATH": os.environ["PATH"]}, *as_user(user), *words)
        out = process.communicate(timeout=PATIENCE)[0]
        return json.loads(out)["user"] if out else None
    assert [read(user, job) for user in (FIRST_USER, SECOND_USER) for job in (busy, idle)] == [
        FIRST_USER, None, None, SECOND_USER]
    (site.work / "ended").touch()
    site.run("scancel", idle)
    reports = {job: site.report(gpuwhy, job) for job in (busy, idle)}

    site.configure()
    (site.work / "jobs").unlink()
    no_gpus = site.run("srun", "printenv", "SLURM_JOB_ID", user=SECOND_USER)
    wait_for(site.slurm.is_idle)
    steps = site.submit(FIRST_USER, f"srun true; srun sh -c '{until('go')}'; srun touch done",
                        "--nodes=2", "--gpus-per-node=1")
    site.report(gpuwhy, steps, lambda report: len(report["gpus"]) == 2 and lasts(1.5)(report))
    (site.work / "go").touch()
    reports[steps] = site.report(gpuwhy, steps)

    assert_draws(reports[busy], [("n1", 0)], BUSY_WATTS)
    assert_draws(reports[idle], [("n1", 1)], IDLE_WATTS)
    assert_draws(reports[steps], [("n1", 0), ("n2", 0)], STEADY_WATTS)
    for job, user in (busy, FIRST_USER), (idle, SECOND_USER), (steps, FIRST_USER):
        assert [reports[job][key] for key in ("job", "user", "partition")] == [job, user, "p"]
        assert len(reports[job]["runs"]) == 1
    assert ["idle-gpu" in findings(reports[job]) for job in (busy, idle, steps)] == [
        False, True, False]
    assert [[process["owner"] for process in reports[job]["gpus"][0]["processes"]]
            for job in (busy, idle)] == [["job"], []]
    totals = gpuwhy.json("jobs", "--json", "--by", "user", site.recordings)
    assert [job["job"] for job in totals["jobs"]] == [busy, idle, steps]
    assert {group["name"]: (group["jobs"], group["energy_j"]) for group in totals["groups"]} == {
        FIRST_USER: (2, approx(reports[busy]["energy_j"] + reports[steps]["energy_j"])),
        SECOND_USER: (1, approx(reports[idle]["energy_j"]))}
    assert totals["jobs"][1]["idle_gpu_s"] == totals["jobs"][1]["gpu_s"] > 0
    assert "resident at peak" in gpuwhy("analyze", site.recordings, "--job", busy).stdout
    assert (site.work / "done").exists() and site.files(no_gpus) == []
    assert site.files(steps) == [f"{steps}.1.n1.gpuwhy", f"{steps}.1.n2.gpuwhy"]
    assert (site.work / "syslog").read_text() == ""


def test_a_requeued_job_has_two_attempts(gpuwhy, site):
    site.configure(options="")
    job = site.submit(FIRST_USER, until("ended"), "--gpus=1", "--requeue")
    site.report(gpuwhy, job, lambda report: report["gpus"])
    site.run("scontrol", "requeue", job)
    wait_for(lambda: "JobState=PENDING" in site.run("scontrol", "show", "job", job))
    # Slurm would hold it for two minutes. It refuses a start in the second of the requeue.
    site.run("scontrol", "update", f"JobId={job}", "StartTime=now+3")
    site.report(gpuwhy, job, lambda report: len(report["runs"]) > 1)
    (site.work / "ended").touch()
    report = site.report(gpuwhy, job)
    assert [run["attempt"] for run in report["runs"]] == [1, 2] and report["between_runs_s"] > 0
    assert "requeued" in notes(report)["several-runs"]
    assert "cut short" not in notes(report)["several-runs"]


def test_without_an_epilog_it_ends_with_the_allocation_and_no_sooner(gpuwhy, site):
    """Three allocations run nothing. One is cancelled, and one loses its extern step."""
    site.configure()
    (site.folder / "no-epilog").touch()
    quiet, cancelled, stepless = (site.allocate(FIRST_USER, "--gpus=1") for _ in range(3))
    site.report(gpuwhy, stepless, lasts(3.5))
    (site.folder / "questions").write_text("")
    daemon = site.run("pgrep", "--full", rf"^slurmstepd: \[{stepless}\.extern")
    os.kill(children(daemon)["sleep"], signal.SIGKILL)
    site.run("scancel", cancelled)
    site.report(gpuwhy, cancelled)
    wait_for(lambda: f"--jobs={stepless}" in site.questions())
    so_far = site.report(gpuwhy, stepless, lasts(0))["duration_s"]
    assert not site.report(gpuwhy, stepless, lasts(so_far + 0.5))["complete"]
    assert not site.report(gpuwhy, quiet, lasts(0))["complete"]
    assert f"--jobs={quiet}" not in site.questions()
