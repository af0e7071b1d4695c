"""Knowing ranks from each launcher's variables, and picking one job out of a folder."""
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, HOLD, notes, processes, release, tally


@pytest.mark.parametrize("variables", [
    "RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2",
    "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=1 RANK=0",
    "PMI_RANK=5 PMI_SIZE=8 MPI_LOCALRANKID=1", "PALS_RANKID=5 PALS_LOCAL_RANKID=1",
    "PMI_RANK=5 PMI_SIZE=8 FLUX_TASK_RANK=5 FLUX_JOB_SIZE=8 FLUX_TASK_LOCAL_ID=1",
    "SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=1"])
def test_a_later_local_rank_is_quiet_and_samples_the_host_if_no_other_does(gpuwhy, variables):
    gpuwhy.env.update((each.split("=") for each in variables.split()), CUDA_VISIBLE_DEVICES="1")
    assert gpuwhy("run", "-o", "a.gpuwhy", "sleep", 0.2).stderr == ""
    report = gpuwhy.analyze("a.5.gpuwhy")
    assert [rank["rank"] for rank in report["ranks"]] == [5] and len(report["hosts"]) == 1
    assert [("power_w" in gpu["metrics"], gpu["in_job"]) for gpu in report["gpus"]] == [
        (True, False), (True, True)]


def run_rank(gpuwhy, rank, step, script="true"):
    gpuwhy.env.update(SLURM_JOB_ID="7", SLURM_STEP_ID=str(step), SLURM_PROCID=str(rank),
                      SLURM_STEP_NUM_TASKS="6", SLURM_LOCALID=str(rank))
    return gpuwhy.start("run", "sh", "-c", script)


def test_missing_ranks_are_named_and_not_taken_from_an_older_step(gpuwhy):
    for step, ranks in (0, range(6)), (1, [0, 2]):
        for process in [run_rank(gpuwhy, rank, step) for rank in ranks]:
            process.communicate()
    report = gpuwhy.analyze(".")
    assert "4 of 6 ranks are missing (1, 3-5)" in notes(report)["ranks-missing"]
    assert len(gpuwhy.analyze(".", "--job", "7.0")["ranks"]) == 6
    assert "no rank 4" in gpuwhy("analyze", ".", "--rank", 4, status=1).stderr


def test_another_rank_is_no_stranger(gpuwhy):
    Path("jobs").touch()
    ranks = [run_rank(gpuwhy, rank, 0, f"echo $$ {rank} 500 50 >> jobs; {HOLD}") for rank in (0, 1)]
    for rank in 0, 1:
        gpuwhy.reaches(f"run-7.{rank}.gpuwhy", processes(1))
    release(*ranks)
    report = gpuwhy.analyze(".")
    assert [(gpu["in_job"], gpu["shared"]) for gpu in report["gpus"]] == [(True, False)] * 2


def test_the_rank_that_failed_first_is_named(gpuwhy):
    waiting = run_rank(gpuwhy, 0, 0, f"{HOLD}; kill $$")
    assert run_rank(gpuwhy, 1, 0, "kill -SEGV $$").wait() == -signal.SIGSEGV
    assert run_rank(gpuwhy, 2, 0).wait() == 0
    release(waiting)
    assert "exit status 139 (rank 1 failed first)" in gpuwhy("analyze", ".").stdout.splitlines()[0]
    assert [(rank["exit_code"], rank.get("failed_first")) for rank in gpuwhy.analyze(".")["ranks"]
            ] == [(143, None), (139, True), (0, None)]


def test_the_recorder_keeps_off_a_bound_ranks_core(gpuwhy):
    cores = sorted(os.sched_getaffinity(0))
    gpuwhy.env.update(PMI_RANK="0", PMI_SIZE="2")
    script = "taskset -cp $$; taskset -cp $(pgrep -P $PPID gpuwhy-recorder)"
    job, recorder = gpuwhy("run", "sh", "-c", script, preexec_fn=lambda: os.sched_setaffinity(
        0, cores[:1])).stdout.splitlines()
    assert job.endswith(f": {cores[0]}") and f": {cores[min(1, len(cores) - 1)]}" in recorder


def test_many_ranks_are_summarised(gpuwhy):
    subprocess.run([BUILD / "libexec/make-ranks", ".", "40", "1000"], check=True)
    report = gpuwhy.analyze(".")
    assert tally(report, "mpi") == {"MPI_Send": 8000, "MPI_Recv": 8000, "MPI_Allreduce": 4000}
    assert len(report["messages"]) == 80 and len(report["gpus"]) == 40 and report["notes"] == []
    text = gpuwhy("analyze", ".").stdout
    assert "on 5 hosts, 40 ranks" in text and "Who sent the most" in text


def test_pytorch_ranks_in_a_folder(gpuwhy, samples):
    report = gpuwhy.analyze(samples / "traces/two_ranks")
    assert [rank["rank"] for rank in report["ranks"]] == [0, 1]
    assert "126 of 128 ranks are missing (2-127)" in notes(report)["ranks-missing"]
