"""What one job is: runs, a batch job's steps and attempts, and files that are not one job."""
import getpass
import os
import shutil
import time
from datetime import timezone
from pathlib import Path

import pytest
from pytest import approx

from cluster import LAUNCHERS, launch
from harness import (BINARY, HOLD, PATIENCE, ROOT, findings, notes, processes, release,
                     samples_of_each, tally)
from logs import HEADER, START, query, stamp

BATCH = {"SLURM_JOB_ID": "6", "SLURM_JOB_NAME": "train it", "SLURM_JOB_ACCOUNT": "physics",
         "SLURM_JOB_PARTITION": "gpu"}


@pytest.fixture(autouse=True)
def one_gpu_is_given(gpuwhy):
    gpuwhy.env["CUDA_VISIBLE_DEVICES"] = "0"


def record(gpuwhy, path, script="", status=0, **variables):
    """The job lasts until it has some energy, however late the sensor starts."""
    usual = gpuwhy.env
    gpuwhy.env = {**usual, **{name: str(value) for name, value in variables.items()}}
    process = gpuwhy.start("run", "-o", path, "sh", "-c",
                           f"{script}\nuntil rm .measured; do sleep 0.05; done 2>&-; exit {status}")
    gpuwhy.env = usual
    gpuwhy.reaches(path, lambda report: not report["complete"] and "energy_j" in report)
    Path(".measured").touch()
    errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == status, errors
    return gpuwhy.analyze(path)


def step(number, **more):
    return {**BATCH, "SLURM_STEP_ID": number, "SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 1,
            "SLURM_LOCALID": 0, **more}


def joules(*reports):
    return approx(sum(report["energy_j"] for report in reports))


@pytest.mark.parametrize("variables", [{}, BATCH, step(0)], ids=["alone", "script", "pty"])
def test_two_runs_on_one_host_are_two_jobs(gpuwhy, variables):
    first, second = (record(gpuwhy, f"{name}.gpuwhy", **variables) for name in "ab")
    for command in "analyze", "export":
        errors = gpuwhy(command, "a.gpuwhy", "b.gpuwhy", *["-o", "x.csv"] * (command == "export"),
                        status=1).stderr
        assert all(word in errors for word in ("2 jobs", first["job"], second["job"], "--job"))
    chosen = gpuwhy.analyze("a.gpuwhy", "b.gpuwhy", "--job", first["job"])
    assert chosen["energy_j"] == joules(first)
    assert gpuwhy.analyze(".")["job"] == second["job"]
    assert "no job 'x'" in gpuwhy("analyze", "a.gpuwhy", "--job", "x", status=1).stderr


@pytest.mark.heavy
@pytest.mark.parametrize("mpi", LAUNCHERS)
def test_two_mpi_runs_within_one_slurm_step_are_two_jobs(gpuwhy, mpi):
    """The step's variables are set inside the launcher, which would otherwise call srun."""
    inherited = [f"{name}={value}" for name, value in step(0).items()]
    for folder in "ab":
        launch(gpuwhy, mpi, "env", *inherited, BINARY, "run", "-o", f"{folder}/%r.gpuwhy", "true",
               ranks=2)
        assert len(gpuwhy.analyze(folder)["ranks"]) == 2
    assert "2 jobs" in gpuwhy("analyze", "a", "b", status=1).stderr


def test_hosts_that_ran_at_the_same_time_are_one_job(gpuwhy):
    jobs = []
    for host in 1, 2:
        gpuwhy.double(f"host={host}")
        gpuwhy.env.update(SLURMD_NODENAME=f"n{host}", SLURM_STEP_ID="0")
        jobs.append(gpuwhy.start("run", "-o", f"{host}.gpuwhy", "sh", "-c", HOLD))
        gpuwhy.reaches(f"{host}.gpuwhy", samples_of_each(3))
    release(*jobs)
    assert gpuwhy.analyze("1.gpuwhy", "2.gpuwhy")["energy_j"] == joules(
        gpuwhy.analyze("1.gpuwhy"), gpuwhy.analyze("2.gpuwhy"))
    record(gpuwhy, "later.gpuwhy")
    assert "2 jobs" in gpuwhy("analyze", "1.gpuwhy", "later.gpuwhy", status=1).stderr


def test_a_log_goes_with_a_recording_of_its_time_but_no_gpu_counts_twice(gpuwhy):
    alone = record(gpuwhy, "r.gpuwhy")
    since = alone["start_unix_s"] - START.replace(tzinfo=timezone.utc).timestamp()
    Path("now.csv").write_text(HEADER + "".join(f"{stamp(since + i)}, 50 %, 1 MiB, 200 W\n"
                                                for i in range(-2, 3)))
    report = gpuwhy.analyze("r.gpuwhy", "now.csv")
    assert report["energy_j"] == joules(alone) and "log-unmatched" in notes(report)
    Path("old.csv").write_text(query())
    assert "2 jobs" in gpuwhy("analyze", "r.gpuwhy", "old.csv", status=1).stderr


def test_two_jobs_on_the_same_two_hosts_at_once(gpuwhy):
    jobs = []
    for name, hosts in ("a", "12"), ("b", "21"):
        for rank, host in enumerate(hosts):
            gpuwhy.double(f"host={host}")
            gpuwhy.env.update(PMIX_NAMESPACE=name, PMIX_RANK=str(rank), SLURM_STEP_ID="0",
                              SLURMD_NODENAME=f"n{host}")
            jobs.append(gpuwhy.start("run", "-o", f"{name}/%r.gpuwhy", "sh", "-c", HOLD))
            gpuwhy.reaches(f"{name}/{rank}.gpuwhy", samples_of_each(1))
    release(*jobs)
    assert "2 jobs" in gpuwhy("analyze", "a", "b", status=1).stderr


def test_a_gpu_counts_only_during_the_steps_that_had_it(gpuwhy):
    """A long step has GPU 0. GPU 1 is a short step's, and is then loaded by somebody else."""
    gpuwhy.double("follow")
    Path("jobs").touch()
    gpuwhy.env.update({name: str(value) for name, value in step(0).items()})
    long = gpuwhy.start("run", "-o", "0.gpuwhy", "sh", "-c", f"echo $$ 0 500 90 >> jobs; {HOLD}")
    gpuwhy.reaches("0.gpuwhy", processes(1))
    short = record(gpuwhy, "1.gpuwhy", CUDA_VISIBLE_DEVICES=1, **step(1))
    with open("jobs", "a") as jobs:
        jobs.write(f"{os.getpid()} 1 500 40\n")
    gpuwhy.reaches("0.gpuwhy", lambda report: report["duration_s"] > 6)
    release(long)
    report = gpuwhy.analyze(".", "--job", 6)
    for key in "energy_j", "metrics":
        assert report["gpus"][1][key] == short["gpus"][1][key]
    assert not {"imbalance", "low-utilization", "slow-start"} & set(findings(report))


def test_a_copy_counts_once(gpuwhy):
    shutil.copytree(ROOT / "tests/fixtures/format-1-ranks", "old")
    shutil.copy("old/0.gpuwhy", "copy.gpuwhy")
    assert tally(gpuwhy.analyze("old", "copy.gpuwhy"), "mpi") == tally(gpuwhy.analyze("old"), "mpi")


@pytest.mark.parametrize("words, variables", [
    (["run", "true"], step(0)), (["run", "true"], BATCH), (["monitor", "--duration", 0.1], BATCH),
    (["run", "true"], {"PBS_JOBID": "6.server", "PBS_JOBNAME": "train it", "PBS_QUEUE": "gpu",
                       "PBS_ACCOUNT": "physics"}),
    (["run", "true"], {"LSB_JOBID": "6", "LSB_JOBNAME": "train it", "LSB_QUEUE": "gpu",
                       "LSB_PROJECT_NAME": "physics"})])
@pytest.mark.parametrize("name", ["r.gpuwhy", "r.csv"])
def test_the_batch_job_is_kept(gpuwhy, words, variables, name):
    gpuwhy.env.update({key: str(value) for key, value in variables.items()})
    gpuwhy(words[0], "-o", name, *words[1:])
    report = gpuwhy.analyze(".", "--job", 6)
    assert [report[key] for key in ("user", "name", "account", "partition")] == [
        getpass.getuser(), "train it", "physics", "gpu"]


def test_a_batch_jobs_name_keeps_no_secret(gpuwhy):
    report = record(gpuwhy, "r.gpuwhy", LSB_JOBID=6, LSB_JOBNAME="train --api-key=sk-MADEUP123")
    assert report["name"] == "train --api-key=***"


@pytest.mark.parametrize("names", ["abc", "aaa"], ids=["a name each", "one name"])
def test_a_batch_job_is_all_its_steps_and_nothing_between(gpuwhy, names):
    steps = []
    for number, name in enumerate(names):
        steps.append(record(gpuwhy, f"out/{name}.gpuwhy", **step(number)))
        time.sleep(0.3)
    gpuwhy("export", "out", "-o", "out/export.gpuwhy")
    record(gpuwhy, "out/other.gpuwhy", **step(0, SLURM_JOB_ID=61))

    report = gpuwhy.analyze("out", "--job", 6)
    assert report["job"] == "6" and [run["step"] for run in report["runs"]] == [0, 1, 2]
    assert report["energy_j"] == joules(*steps) and report["gpus"][0]["energy"]["gaps_s"] == approx(
        sum(each["gpus"][0]["energy"]["gaps_s"] for each in steps), abs=1e-6)
    assert report["between_runs_s"] >= 0.6
    assert "between runs" in " ".join(gpuwhy("analyze", "out", "--job", 6).stdout.split())
    assert gpuwhy.analyze("out", "--job", "6.1")["energy_j"] == joules(steps[1])
    gpuwhy("export", "out", "--job", 6, "-o", "all.gpuwhy")
    assert gpuwhy.analyze("all.gpuwhy")["energy_j"] == joules(*steps)


def test_steps_are_one_job_but_a_folder_gives_its_newest_and_says_so(gpuwhy):
    steps = [record(gpuwhy, f"{number}.gpuwhy", **step(number)) for number in (0, 1)]
    assert gpuwhy.analyze("0.gpuwhy", "1.gpuwhy")["energy_j"] == joules(*steps)
    newest = gpuwhy.analyze(".")
    assert newest["energy_j"] == joules(steps[1])
    assert "--job 6 adds up all 2 runs" in notes(newest)["other-jobs"]


@pytest.mark.parametrize("variables", [BATCH, step(0)], ids=["script", "step"])
def test_both_attempts_of_a_requeued_job_count_each_with_its_own_gpu(gpuwhy, variables):
    first = record(gpuwhy, "out/r.gpuwhy", status=9, **variables)
    second = record(gpuwhy, "out/r.gpuwhy", SLURM_RESTART_COUNT=1, CUDA_VISIBLE_DEVICES=1,
                    **variables)
    for words in [], ["--job", 6]:
        report = gpuwhy.analyze("out", *words)
        assert [(run["attempt"], run["exit_code"]) for run in report["runs"]] == [(1, 9), (2, 0)]
        assert report["energy_j"] == joules(first, second)
        assert all(f"attempt {number}" in notes(report)["several-runs"] for number in (1, 2))
    assert "2 attempts, exit status 0" in gpuwhy("analyze", "out").stdout.splitlines()[0]


def test_the_steps_cores_are_not_added_up(gpuwhy):
    busy = "end=$(($(date +%s) + 2)); while [ $(date +%s) -lt $end ]; do :; done"
    for number in range(2):
        record(gpuwhy, f"{number}.gpuwhy", busy, **step(number))
    # The last is over before its processes are read a second time.
    gpuwhy.env.update({name: str(value) for name, value in step(2).items()})
    gpuwhy("run", "-i", "60s", "-o", "2.gpuwhy", "sh", "-c", busy)

    def cores(*words):
        return float(gpuwhy("analyze", *words).stdout.split("\nJob")[1].split()[0])

    each = [cores(f"{number}.gpuwhy") for number in range(3)]
    assert min(each) - 0.01 <= cores(".", "--job", 6) <= max(each) + 0.01
