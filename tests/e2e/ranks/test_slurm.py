"""A real Slurm of two nodes."""
from pathlib import Path

import pytest

from cluster import ON_ITS_NODE, PROFILE, client
from harness import BINARY, BUILD, PATIENCE, notes, tally, wait_for

pytestmark = pytest.mark.heavy


def test_the_command_line_of_nsys_users(gpuwhy, slurm):
    Path("exe").write_text(f"#!/bin/sh\nsleep 2.2\nexec '{client('mpich')}' ring\n")
    Path("exe").chmod(0o755)
    gpuwhy("monitor", "--duration", 0.1)
    out, errors = slurm.run(
        gpuwhy.env, "srun", "--mpi=pmi2", "-N", 2, "-n", 2, *PROFILE, "-o",
        "%h.%q{SLURM_NODEID}.%q{SLURM_PROCID}", "--trace=cuda,mpi,nvtx", "--mpi-impl=mpich",
        "--stats=true", "--delay=2", "./exe")
    assert "rank 1 of 2" in out and errors.count("MPI calls") == 1
    assert Path("n1.0.0").exists() and Path("n2.1.1").exists()
    report = gpuwhy.analyze(".")
    assert [(rank["rank"], rank["host"]) for rank in report["ranks"]] == [(0, "n1"), (1, "n2")]
    assert tally(report, "mpi")["MPI_Sendrecv"] == 60 and "other-jobs" in notes(report)


def test_no_joule_is_counted_twice(gpuwhy, slurm):
    slurm.run(gpuwhy.env, "srun", "-N", 2, "-n", 4, "--gpus-per-task=1", *ON_ITS_NODE, *PROFILE,
              "sleep", 2)
    report = gpuwhy.analyze(".")
    assert [(gpu["host"], gpu["index"], gpu["in_job"]) for gpu in report["gpus"]] == [
        (host, index, True) for host in ("n1", "n2") for index in (0, 1)]
    covered = [gpu["energy"]["covered_s"] for gpu in report["gpus"]]
    assert 2 * 411 * (min(covered) - 0.2) <= report["energy_j"] <= 2 * 411 * (max(covered) + 0.2)
    assert 1 < min(covered) and max(covered) <= report["duration_s"]
    assert len(report["hosts"]) == 2 and "gpu-shared" not in notes(report)
    gpus = gpuwhy.analyze(".", "--rank", 3)["gpus"]
    assert [(gpu["host"], gpu["index"]) for gpu in gpus if gpu["in_job"]] == [("n2", 1)]


@pytest.mark.parametrize("ending", [["scancel"], ["scontrol", "update", "EndTime=now+2", "JobId="]])
def test_a_job_that_is_ended_leaves_every_ranks_data(gpuwhy, slurm, ending):
    wait_for(slurm.is_idle)
    job = slurm.start(gpuwhy.env, "srun", "--mpi=pmi2", "-t", 5, "-N", 2, "-n", 2, *PROFILE,
                      client("mpich"), "endless")
    assert job.stdout.readline() == job.stdout.readline() == "running\n"
    number = slurm.run(gpuwhy.env, "squeue", "-h", "-o", "%A")[0].strip()
    slurm.run(gpuwhy.env, *ending[:-1], *([ending[-1] + number] if "=" in ending[-1]
                                          else [ending[-1], number]))
    errors = job.communicate(timeout=PATIENCE)[1]
    assert ("DUE TO TIME LIMIT" in errors) == (ending[0] == "scontrol")
    report = gpuwhy.analyze(".")
    assert len(report["ranks"]) == 2 and tally(report, "mpi")["MPI_Sendrecv"] == 60


def test_the_example_under_open_mpi(gpuwhy, slurm, pocl):
    wait_for(slurm.is_idle)
    out, _ = slurm.run(gpuwhy.env, "srun", "--mpi=pmix", "-n", 2, *PROFILE, BUILD / "examples/join",
                       10_000, 3)
    report = gpuwhy.analyze(".")
    assert out == "join: 3 rounds of 20000 rows, 0 wrong\n" and tally(report, "kernels") == {
        "join": 12}
    assert {row["name"]: row["gpu_count"] for row in report["ranges"]} == {
        "set up": 2, "join": 36, "search": 24, "pass on": 0, "collect": 6}


def test_a_batch_jobs_steps_and_attempts(gpuwhy, slurm):
    """Each attempt has two steps under the same names. The first requeues itself."""
    wait_for(slurm.is_idle)
    Path("job").write_text(f"""#!/bin/sh
        srun -N 1 -n 1 '{BINARY}' run -o out/one.gpuwhy sleep 0.3
        srun -N 2 -n 2 '{BINARY}' profile -o out/%r.gpuwhy true
        [ -n "$SLURM_RESTART_COUNT" ] && exec touch done
        scontrol requeue $SLURM_JOB_ID; sleep {PATIENCE}""")
    number = slurm.run(gpuwhy.env, "sbatch", "--parsable", "--requeue", "-N", 2, "-J", "twice",
                       "job")[0].strip()
    wait_for(lambda: {"JobState=PENDING", "Restarts=1"} <= set(
        slurm.run(gpuwhy.env, "scontrol", "show", "job", number)[0].split()))
    # Slurm would hold it for two minutes. It refuses a start in the second of the requeue.
    slurm.run(gpuwhy.env, "scontrol", "update", f"JobId={number}", "StartTime=now+3")
    wait_for(Path("done").exists)
    for words in [], ["--job", number]:
        report = gpuwhy.analyze("out", *words)
        assert [run["attempt"] for run in report["runs"]] == [1, 1, 2, 2]
        assert [report[key] for key in ("job", "name", "partition")] == [number, "twice", "p"]
