"""A host is sampled for as long as any of its ranks lives, and no joule is counted twice."""
import os
import random
import signal
import time
from pathlib import Path

import pytest
from pytest import approx

from cluster import launch
from harness import BINARY, HOLD, counts, recorder_of, release, state, wait_for

WATTS = [200.5, 210.5, 220.5]  # of the double's three steady GPUs
COUNTER_STEP = 0.1


class Rank:
    """A rank of a Slurm step, which waits until it is ended."""

    def __init__(self, gpuwhy, host, step, number, ranks, gpu):
        self.host, self.step, self.gpu = host, step, gpu
        self.name = f"{step}.{number}"
        gpuwhy.double(f"gpus=3,host={host}")
        gpuwhy.env.update(SLURM_JOB_ID="6", SLURM_STEP_ID=str(step), SLURM_PROCID=str(number),
                          SLURM_STEP_NUM_TASKS=str(ranks), SLURMD_NODENAME=f"n{host}",
                          CUDA_VISIBLE_DEVICES=str(gpu))
        self.path = f"out/{self.name}.gpuwhy"
        self.spawned = time.time()
        self.process = gpuwhy.start("run", "-o", f"out/{step}.%r.gpuwhy", "sh", "-c",
                                    f"touch {self.name}.began; until [ -e {self.name}.end ]; "
                                    "do sleep 0.05; done")
        wait_for(Path(f"{self.name}.began").exists)
        gpuwhy.reaches(self.path, lambda report: counts(report)[gpu] > 0)
        self.began = self.last_seen = time.time()
        self.recorder = recorder_of(self.process)

    def end(self, how):
        if how == "exits":
            self.last_seen = time.time()
            Path(f"{self.name}.end").touch()
        if how == "all is killed":
            os.kill(self.recorder, signal.SIGKILL)
        if how != "exits":
            os.kill(self.process.pid, signal.SIGKILL)
        self.process.wait()
        wait_for(lambda: state(self.recorder) == "Z")
        self.gone = time.time()


def see_sampled(gpuwhy, ranks, alive):
    """Waits until each living step has sampled every GPU of its hosts after this moment."""
    now = time.time()
    for place in {(rank.host, rank.step) for rank in alive}:
        paths = [rank.path for rank in ranks if (rank.host, rank.step) == place]
        origin = gpuwhy.analyze(*paths)["runs"][0]["start_unix_s"]
        wait_for(lambda: gpuwhy.analyze(*paths)["duration_s"] > now - origin)
        wait_for(lambda: min(counts(gpuwhy.analyze(*paths, "--from", f"{now - origin:.6f}"))) > 1)
    for rank in alive:
        rank.last_seen = now


def union(spans):
    total = reached = 0
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("GPUWHY_SEEDS", 3))))
def test_ranks_that_start_end_and_are_killed_at_random(gpuwhy, seed):
    dice = random.Random(seed)
    waiting = [(dice.randrange(2), step, number, size)
               for step in range(dice.randint(2, 3)) for size in [dice.randint(2, 4)]
               for number in dice.sample(range(size), size)]
    ranks, alive = [], []
    while waiting or alive:
        if waiting and (not alive or dice.random() < 0.55):
            ranks.append(Rank(gpuwhy, *waiting.pop(0), dice.randrange(3)))
            alive.append(ranks[-1])
        else:
            alive.pop(dice.randrange(len(alive))).end(
                dice.choice(["exits", "gpuwhy is killed", "all is killed"]))
            see_sampled(gpuwhy, ranks, alive)
        time.sleep(dice.random() * 0.3)

    report = gpuwhy.analyze("out", "--job", 6)
    assert len(report["runs"]) == len({rank.step for rank in ranks})
    total = 0
    for gpu in report["gpus"]:
        index, here = gpu["index"], [rank for rank in ranks if f"n{rank.host}" == gpu["host"]]
        assert gpu["in_job"] == any(rank.gpu == index for rank in here)
        if not gpu["in_job"]:
            continue
        # It counts while any rank of a step that was given it lives on its host.
        steps = {rank.step for rank in here if rank.gpu == index}
        least = union((rank.began, rank.last_seen) for rank in here if rank.step in steps)
        most = union((rank.spawned, rank.gone) for rank in here if rank.step in steps)
        energy = gpu.get("energy", {"covered_s": 0, "gaps_s": 0})
        assert least <= energy["covered_s"] + energy["gaps_s"] <= most
        # The error that docs/energy.md states, for each file.
        joules = WATTS[index] * energy["covered_s"]
        assert gpu.get("energy_j", 0) == approx(
            joules, abs=0.05 * joules + len(here) * COUNTER_STEP * WATTS[index])
        total += gpu.get("energy_j", 0)
    assert report["energy_j"] == approx(total)


def test_a_later_rank_samples_only_its_own_gpu_until_the_first_has_ended(gpuwhy):
    first, second = (Rank(gpuwhy, 0, 0, number, 2, number) for number in (0, 1))
    before = counts(gpuwhy.reaches(second.path, lambda report: counts(report)[1] >= 15))
    after = counts(gpuwhy.reaches(second.path, lambda report: counts(report)[1] >= before[1] + 10))
    assert after[::2] == before[::2]
    first.end("all is killed")
    gpuwhy.reaches(second.path, lambda report: min(counts(report)) >= before[0] + 10)
    second.end("exits")


@pytest.mark.heavy
def test_the_energy_of_mpi_ranks_that_outlive_the_first(gpuwhy):
    """No variable gives them a GPU, so each is known only by its process."""
    script = "echo $$ $PMI_RANK 5000 90 >> jobs; sleep $((1 + 3 * PMI_RANK))"
    launch(gpuwhy, "mpich", BINARY, "run", "-o", "m/%r.gpuwhy", "sh", "-c", script, ranks=2)
    report = gpuwhy.analyze("m")
    for gpu, watts in zip(report["gpus"], WATTS):
        energy = gpu["energy"]
        assert energy["covered_s"] + energy["gaps_s"] >= 4 and energy["covered_s"] > 2
        assert gpu["energy_j"] == approx(watts * energy["covered_s"], rel=0.15)


def test_time_that_is_left_out_is_stated_beside_the_figure(gpuwhy):
    gpuwhy.double("fail=:1,while=fault")
    gpuwhy.env["CUDA_VISIBLE_DEVICES"] = "0,1"
    job = gpuwhy.start("run", "-o", "r.gpuwhy", "sh", "-c", HOLD)
    gpuwhy.reaches("r.gpuwhy", lambda report: min(counts(report)) >= 5)
    Path("fault").touch()
    gpuwhy.reaches("r.gpuwhy", lambda report: counts(report)[0] >= counts(report)[1] + 10)
    lines = release(job)[1].splitlines()
    report = gpuwhy.analyze("r.gpuwhy")
    assert report["energy"]["gaps_s"] == report["gpus"][1]["energy"]["gaps_s"] > 0.9
    assert "(leaves out " in next(line for line in lines if line.startswith("1 "))
    assert "; leaves out " in next(line for line in lines if line.startswith("Energy"))


def test_one_rank_is_shown_for_its_own_time(gpuwhy):
    first = Rank(gpuwhy, 0, 0, 0, 2, 0)
    second = Rank(gpuwhy, 0, 0, 1, 2, 1)
    see_sampled(gpuwhy, [first, second], [first, second])
    second.end("exits")
    see_sampled(gpuwhy, [first, second], [first])
    first.end("exits")
    report = gpuwhy.analyze("out", "--rank", 1)
    assert report["duration_s"] <= second.gone - second.spawned
    assert report["gpus"][1]["energy"]["covered_s"] <= report["duration_s"]
    assert "0.1.began" in report["runs"][0]["command"]


def test_a_rank_does_not_rely_on_another_job_that_has_the_same_id(gpuwhy):
    first = Rank(gpuwhy, 0, 0, 0, 2, 0)
    gpuwhy.env["SLURM_PROCID"] = "1"
    other = gpuwhy.start("run", "-o", "elsewhere/%r.gpuwhy", "sh", "-c", HOLD)
    gpuwhy.reaches("elsewhere/1.gpuwhy", lambda report: min(counts(report)) >= 25)
    release(other)
    first.end("exits")
