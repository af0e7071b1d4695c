"""What is shared, or the host's, says so and is not priced as the job's."""
import itertools
import os
import re
import time
from pathlib import Path

import pytest
from pytest import approx

import pages
from harness import (HOLD, counts, notes, processes, release, samples_of_each, wait_for)
from sysfs_trees import counting, write

PRICE = ["--price", 3.6e6]  # a joule costs 1


def prose(result):
    return " ".join(result.stdout.split())


def in_job(report):
    return [gpu["index"] for gpu in report["gpus"] if gpu["in_job"]]


def test_a_socket_is_the_hosts(gpuwhy):
    zone = gpuwhy.folder / "sys/class/powercap/intel-rapl:0"
    write(zone, {"name": "package-0"})
    gpuwhy.env["CUDA_VISIBLE_DEVICES"] = "0"
    with counting({zone / "energy_uj": (100e6, 1 << 62)}):
        gpuwhy.run("true", until=lambda report: report["energy"]["cpu_j"] > 0)
        process = gpuwhy.start("monitor", "-o", "m.gpuwhy")
        gpuwhy.reaches("m.gpuwhy", lambda report: report["energy"]["cpu_j"] > 0)
        process.terminate()
        process.wait()
    energy = gpuwhy.analyze("r.gpuwhy", *PRICE)["energy"]
    assert (energy["scope"], energy["cost"], energy["shared_cost"]) == (
        "job", approx(energy["gpu_j"]), approx(energy["cpu_j"]))
    assert "the whole host's, not the job's alone" in prose(gpuwhy("analyze", "r.gpuwhy"))
    energy = gpuwhy.analyze("m.gpuwhy", *PRICE)["energy"]
    assert (energy["scope"], energy["cost"]) == ("host", approx(energy["total_j"]))


@pytest.mark.parametrize("load", [82, 30])
def test_another_load_than_the_jobs_own_is_not_judged(gpuwhy, load):
    gpuwhy.double("follow")
    gpuwhy.env["CUDA_VISIBLE_DEVICES"] = "0,1"
    Path("jobs").write_text(f"{os.getpid()} 1 500 {load}\n")
    report = gpuwhy.run("echo $$ 0 500 90 >> jobs",
                        until=lambda report: processes(2)(report) and report["duration_s"] > 6)
    assert [finding for finding in report["findings"] if 1 in finding["gpus"]] == []


def test_a_gpu_that_another_process_loads(gpuwhy):
    gpuwhy.double("follow")
    gpuwhy.env["CUDA_VISIBLE_DEVICES"] = "0,1"
    Path("jobs").write_text(f"{os.getpid()} 1 500 82\n")
    gpuwhy.run("echo $$ 0 500 90 >> jobs",
               until=processes(2))
    report = gpuwhy.analyze("r.gpuwhy", *PRICE)
    own, shared = (gpu["energy_j"] for gpu in report["gpus"])
    assert [report["energy"][key] for key in ("cost", "gpu_shared_j")] == approx([own, shared])
    text = prose(gpuwhy("analyze", "r.gpuwhy", "-o", "r.html"))
    answer = pages.data_of(Path("r.html").read_text())["answer"]
    assert answer["all_clear"] is False and "Could not judge" in answer["caveats"]
    for shown in text, Path("r.html").read_text():
        assert re.search(r"\(shared(, leaves out [^)]+)?\)", shown)
        assert "of it shared with other work" in shown


@pytest.mark.parametrize("gpus, expected, shared", [((0, 0), [0], True), ((0, 1), [1], False)])
def test_one_rank_of_several_that_were_all_given_every_gpu(gpuwhy, gpus, expected, shared):
    Path("jobs").touch()
    ranks = []
    for rank, gpu in enumerate(gpus):
        gpuwhy.env.update(PMI_RANK=str(rank), PMI_SIZE="2", GPUWHY_JOB="j",
                          CUDA_VISIBLE_DEVICES="0,1")
        ranks.append(gpuwhy.start("run", "-o", "%r.gpuwhy", "sh", "-c",
                                  f"echo $$ {gpu} 500 40 >> jobs; {HOLD}"))
        gpuwhy.reaches(f"{rank}.gpuwhy", processes(rank + 1))
    release(*ranks)
    report = gpuwhy.analyze(".", "--rank", 1, *PRICE)
    assert in_job(report) == expected and report["gpus"][gpus[1]]["shared"] == shared
    assert ("cost" not in report["energy"]) == shared == ("gpu-shared" in notes(report))
    assert "shared_j" not in gpuwhy.analyze(".")["energy"]


def test_ranks_that_were_given_one_gpu_share_it_though_no_process_is_listed(gpuwhy):
    ranks = []
    for rank in "01":
        gpuwhy.env.update(PMI_RANK=rank, PMI_SIZE="2", GPUWHY_JOB="j", CUDA_VISIBLE_DEVICES="0")
        ranks.append(gpuwhy.start("run", "-o", "%r.gpuwhy", "sh", "-c", HOLD))
        gpuwhy.reaches(f"{rank}.gpuwhy", lambda report: counts(report)[0] > 2)
    release(*ranks)
    assert "shared with other work" in prose(gpuwhy("analyze", ".", "--rank", 0))


def test_gpus_that_are_only_guessed_are_the_hosts(gpuwhy):
    assert gpuwhy.run("true", until=samples_of_each(3))["energy"]["scope"] == "host"
    assert "per kWh, for the host's GPUs" in prose(gpuwhy("analyze", "r.gpuwhy", *PRICE))


def test_processes_are_listed_as_soon_as_use_jumps(gpuwhy):
    """Past the start, there is a listing every 2 s, and two more every 30 s. The rest are jumps."""
    gpuwhy.double("gpus=1,follow,calls=calls")
    job = gpuwhy.start("run", "-o", "r.gpuwhy", "sh", "-c", HOLD)
    gpuwhy.reaches("r.gpuwhy", lambda report: report["duration_s"] > 4.1)
    began, sizes = time.monotonic(), itertools.count(100, 40)
    Path("calls").write_text("")

    def jump():
        Path("jobs").write_text(f"{os.getpid()} 0 {next(sizes)} 0\n")
        return Path("calls").read_text().count("RunningProcesses") > 10 + time.monotonic() - began

    wait_for(jump)
    release(job)


@pytest.mark.parametrize("given, shared", [("MIG-0001abcd", True), ("0", False),
                                           ("MIG-0001abcd,MIG-0002abcd", False)])
def test_part_of_a_gpu_is_not_charged_for_the_whole(gpuwhy, given, shared):
    gpuwhy.double("gpus=1,mig")
    gpuwhy.env["CUDA_VISIBLE_DEVICES"] = given
    report = gpuwhy.run("true", until=samples_of_each(3))
    assert ("gpu_shared_j" in report["energy"]) == shared == ("gpu-shared" in notes(report))


def test_a_process_that_is_left_on_its_gpu(gpuwhy):
    report = gpuwhy.run("sleep 600 >/dev/null 2>&1 & echo $! 1 500 90 > jobs", until=processes(1))
    pid = report["gpus"][1]["processes"][0]["pid"]
    os.kill(pid, 9)
    assert f"Process {pid} (sleep) was still on GPU 1" in notes(report)["process-left"]


def power_files():
    return {path.name: path.read_text().splitlines()[1] for path in Path().glob("power*")}


@pytest.mark.parametrize("given, used, expected", [
    ("1", "", {"power.csv": 1}), ("2,1", "", {"power.gpu1.csv": 1, "power.gpu2.csv": 2}),
    (None, "2", {"power.csv": 2}), (None, "0", {"power.csv": 0}), (None, "", {"power.csv": 0}),
    (None, "0 2", {"power.gpu0.csv": 0, "power.gpu2.csv": 2})])
def test_power_traces_the_commands_gpus(gpuwhy, given, used, expected):
    gpuwhy.double("gpus=3,follow")
    gpuwhy.env.update({"CUDA_VISIBLE_DEVICES": given} if given else {})
    job = gpuwhy.start("power", "-r", 20, "--", "sh", "-c",
                       f"for gpu in {used}; do echo $$ $gpu 500 90 >> jobs; done; {HOLD}")
    for gpu in used.split():
        path = Path("power.csv" if gpu == "0" else f"power.gpu{gpu}.csv")
        wait_for(lambda: path.exists() and sum(
            int(row.split()[1]) > 200 for row in path.read_text().split("\n")[5:-1]) > 25)
    release(job)
    assert power_files() == {name: f"device_id {gpu}" for name, gpu in expected.items()}


def test_a_power_trace_on_a_pipe_says_when_its_gpu_is_a_guess(gpuwhy):
    gpuwhy.double("gpus=3,follow")
    result = gpuwhy("power", "-o", "/dev/stdout", "--", "sh", "-c", "echo $$ 2 500 90 > jobs")
    assert "device_id 0" in result.stdout and "GPU 0 is taken" in " ".join(result.stderr.split())


@pytest.mark.parametrize("watts, joules, note", [(130, 1430, "readings-sparse"),
                                                 (500, 660, "counter-disagrees")])
def test_sparse_readings_overrule_only_a_counter_above_the_limit(gpuwhy, watts, joules, note):
    gpuwhy.double("gpus=1")
    gpuwhy("monitor", "--duration", 0.1, "-o", "real.csv")
    header, *lines = Path("real.csv").read_text().splitlines()
    made = [line for line in lines if ",device," in line]
    for second in range(12):
        row = {"time": f"2030-01-01T00:00:{second:02}Z", "record": "sample", "device": "gpu0",
               "util_pct": 5, "power_w": 60, "power_limit_w": 400,
               "energy_counter_j": 1000 + watts * second}
        made.append(",".join(str(row.get(column, "")) for column in header.split(",")))
    report = gpuwhy.analyze_text("\n".join([header, *made, ""]))
    assert report["energy_j"] == approx(joules) and note in notes(report)
    assert (report["findings"] == []) == (note == "readings-sparse")
