"""Which GPUs count as the job's."""
import os
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from harness import (BINARY, HOLD, notes, notes_but_of_stalls, peak, processes, samples_of_each,
                     wait_for)


def in_job(report):
    return [gpu["index"] for gpu in report["gpus"] if gpu["in_job"]]


@pytest.fixture(autouse=True)
def four_idle_gpus(gpuwhy):
    gpuwhy.double("gpus=4,follow")


@pytest.mark.threads
@pytest.mark.parametrize("script", [
    "echo $$ 2 500 90 > jobs",
    f"bash -c 'echo $$ 2 500 90 > jobs; {HOLD}'; true",
    f"(setsid bash -c 'echo $$ 2 500 90 > jobs; {HOLD}' &); {HOLD}",
], ids=["itself", "child", "orphan"])
def test_the_gpu_that_it_used(gpuwhy, script):
    report = gpuwhy.run(script, until=processes(1))
    # The orphan ends at about the same moment as the command.
    assert notes_but_of_stalls(report) <= ({"process-left"} if "&" in script else set())
    assert in_job(report) == [2]
    assert report["energy_j"] == report["gpus"][2]["energy_j"]


def test_a_job_that_used_none(gpuwhy):
    Path("jobs").write_text(f"{os.getpid()} 1 500 90\n")
    report = gpuwhy.run("true", until=samples_of_each(3))
    assert in_job(report) == [] and "energy_j" not in report and "no-gpu-used" in notes(report)


def test_a_child_that_came_through_exec_is_not_the_jobs(gpuwhy):
    subprocess.run(["bash", "-c", 'sleep 600 & echo $! 1 500 90 > jobs; '
                    'exec "$0" run -o r.gpuwhy sleep 0.3', BINARY], env=gpuwhy.env, check=True)
    os.kill(int(Path("jobs").read_text().split()[0]), 9)
    assert in_job(gpuwhy.analyze("r.gpuwhy")) == []


@pytest.mark.parametrize("settings, variables, expected", [
    ("", {"CUDA_VISIBLE_DEVICES": "3,1"}, [1, 3]),
    ("", {"CUDA_VISIBLE_DEVICES": "GPU-0200"}, [2]),
    ("", {"CUDA_VISIBLE_DEVICES": "1,9,2"}, [1]),
    ("", {"CUDA_VISIBLE_DEVICES": "1,1"}, []),
    ("", {"CUDA_VISIBLE_DEVICES": "", "SLURM_JOB_GPUS": "1"}, []),
    ("", {"SLURM_JOB_GPUS": "0,1", "SLURM_STEP_GPUS": "1"}, [1]),
    ("denied=0", {"CUDA_VISIBLE_DEVICES": "0"}, [1]),
    ("mig", {"CUDA_VISIBLE_DEVICES": "MIG-0002abcd"}, [0]),
    ("mixed", {"CUDA_VISIBLE_DEVICES": "1"}, []),
    ("mixed", {"CUDA_VISIBLE_DEVICES": "1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, [1]),
])
def test_gpus_that_it_was_given(gpuwhy, settings, variables, expected):
    gpuwhy.double(f"gpus=4,follow,{settings}")
    gpuwhy.env.update(variables)
    assert in_job(gpuwhy.run("true")) == expected


@pytest.mark.parametrize("kind, shared", [("C", True), ("G", False)])
def test_sharing_with_a_stranger_but_not_with_a_display(gpuwhy, kind, shared):
    Path("jobs").write_text(f"{os.getpid()} 2 500 10 {kind}\n")
    report = gpuwhy.run("echo $$ 2 500 80 >> jobs", until=processes(2))
    assert report["gpus"][2]["shared"] == shared == ("gpu-shared" in notes(report))


@pytest.mark.parametrize("settings, jobs", [("follow", "5000000 1 500 90\n"), ("", ""),
                                            ("follow,unsupported=RunningProcesses", "")],
                         ids=["foreign pid", "busy with no process", "no list"])
def test_ownership_that_cannot_be_told(gpuwhy, settings, jobs):
    gpuwhy.double(f"gpus=4,{settings}")
    Path("jobs").write_text(jobs)
    report = gpuwhy.run("true", until=samples_of_each(3))
    assert in_job(report) == [0, 1, 2, 3] and "could not be told" in notes(report)["owner-unknown"]


def run_through(gpuwhy, launcher, variables):
    """The launcher only waits; its worker is started from here, outside the job's tree."""
    Path(launcher).write_text("#!/bin/sh\necho > started; read line")
    Path(launcher).chmod(0o755)
    process = gpuwhy.start("run", "-o", "r.gpuwhy", f"./{launcher}", stdin=subprocess.PIPE)
    wait_for(Path("started").exists)
    worker = subprocess.Popen(["sleep", "600"], env={**gpuwhy.env, **variables})
    Path("jobs").write_text(f"{worker.pid} 3 500 90\n")
    gpuwhy.reaches("r.gpuwhy", processes(1))
    process.communicate("\n")
    worker.kill()
    worker.wait()
    return gpuwhy.analyze("r.gpuwhy")


def test_a_worker_is_matched_by_its_slurm_job(gpuwhy):
    gpuwhy.env["SLURM_JOB_ID"] = "4711"
    assert in_job(run_through(gpuwhy, "srun", {})) == [3]


@pytest.mark.parametrize("launcher, advice", [("srun", "srun [its options] gpuwhy run"),
                                              ("docker", "docker run --pid=host")])
def test_unmatched_workers_give_the_whole_host_and_advice(gpuwhy, launcher, advice):
    report = run_through(gpuwhy, launcher, {})
    assert in_job(report) == [0, 1, 2, 3] and advice in notes(report)["work-unseen"]


def test_the_worker_of_a_launcher_that_has_just_started_is_no_stranger(gpuwhy):
    Path("ssh").write_text("#!/bin/sh\necho; read line")
    Path("ssh").chmod(0o755)
    process = gpuwhy.start("run", "-o", "r.gpuwhy", "sh", "-c", "read line; ./ssh; true",
                           stdin=subprocess.PIPE)
    # By now the job's processes are read only once a second.
    gpuwhy.reaches("r.gpuwhy", lambda report: report["duration_s"] > 2.5)
    print(file=process.stdin, flush=True)
    process.stdout.readline()
    gpuwhy.started.append(worker := subprocess.Popen(["sleep", "600"], start_new_session=True))
    Path("jobs").write_text(f"{worker.pid} 3 500 90\n")
    gpuwhy.reaches("r.gpuwhy", processes(1))
    process.communicate("\n")
    found = notes(gpuwhy.analyze("r.gpuwhy"))
    assert "work-unseen" in found and "gpu-shared" not in found


def test_the_jobs_own_cpu_and_memory(gpuwhy):
    report = gpuwhy.run("began=$EPOCHREALTIME; x=$(head -c 50000000 /dev/zero | tr '\\0' x);"
                        "SECONDS=0; while ((SECONDS < 3)); do :; done;"
                        "echo $began $EPOCHREALTIME > times")
    began, ended = map(float, Path("times").read_text().split())
    [rank], [host] = report["ranks"], report["hosts"]
    assert rank["metrics"]["job_cpu_cores"]["mean"] == approx(
        rank["cpu_s"] / (ended - began), abs=0.25)
    assert peak(rank, "job_ram_bytes") > 50e6
    assert len(host["cores"]) == os.sysconf("SC_NPROCESSORS_CONF")
    assert peak(host, "cpu_pct") > 50 / len(host["cores"])
