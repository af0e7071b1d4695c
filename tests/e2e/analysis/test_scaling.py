"""diff says why a job did not scale."""
import json
from pathlib import Path

from pytest import approx

from harness import findings
from logs import event
from recordings import record


def parts(report):
    return {part["part"]: part["lost_ns"] for part in report["scaling"]["parts"]}


def ranks(folder, computes, host=1000, exchange=0):
    """Each rank's step is host code, a kernel, and an all-reduce that waits for the slowest."""
    Path(folder).mkdir()
    length = host + max(computes) + exchange
    for rank, compute in enumerate(computes):
        events = []
        for step in range(12):
            start = step * length
            work = [("gemm", start + host, compute)]
            work += [("ncclDevKernel_AllReduce_Sum", start + host + compute,
                      length - host - compute)] * (len(computes) > 1)
            events.append(event("user_annotation", f"ProfilerStep#{step}", start, length))
            for i, (name, time, duration) in enumerate(work):
                link = {"correlation": 1 + 2 * step + i}
                events += [event("cuda_runtime", "cudaLaunchKernel", time - 4, 3, **link),
                           event("kernel", name, time, duration, device=rank, **link)]
        Path(folder, f"rank{rank}.json").write_text(json.dumps(
            {"distributedInfo": {"rank": rank, "world_size": len(computes)},
             "traceEvents": events}))
    return folder


def test_a_step_on_two_ranks_is_compared_for_one_rank(gpuwhy):
    files = ranks("one", [100_000]), ranks("two", [48_000, 52_000], exchange=9000)
    report = gpuwhy.json("diff", "--json", *files)
    scaling = report["scaling"]
    assert [scaling[key] for key in ("gpus_before", "gpus_after", "speedup", "efficiency")] == [
        1, 2, approx(101 / 62), approx(101 / 124)]
    assert scaling["no_gpu_busy_pct"] == approx(100 / 62, rel=0.01)
    assert parts(report) == approx(
        {"communication": 9e6, "imbalance": 2e6, "no-gpu-busy": 0.5e6, "work": 0}, abs=1e4)
    assert report["verdict"] == (
        "On 2 GPUs the median step takes 62.0 ms, against 101 ms on 1: a speed-up of 1.63, and an "
        "efficiency of 81%. The rest goes mostly to communication.")
    assert report["ranges"][0]["change_ns"] == 12 * -39e6
    assert {row["name"]: row["change_ns"] for row in report["kernels"]}["gemm"] == 12 * -50e6
    assert "like with like" not in gpuwhy("diff", *files).stdout

    backwards = gpuwhy.json("diff", "--json", *reversed(files))
    assert parts(backwards) == parts(report)
    assert backwards["scaling"]["speedup"] == approx(62 / 101)
    assert "larger job has a speed-up of 1.63, and an efficiency of 81%" in backwards["verdict"]


def test_a_job_that_kept_each_gpus_batch_is_not_called_wasteful(gpuwhy):
    files = ranks("one", [100_000]), ranks("four", [100_000] * 4, exchange=5000)
    report = gpuwhy.json("diff", "--json", *files)
    assert report["scaling"]["weak_efficiency"] == approx(101 / 106)
    assert "kept its batch, so that more gets done, the efficiency is 95%" in report["verdict"]


def stages(busy, idle):
    return lambda gpu, time: (100, 300) if time % (busy(gpu) + idle(gpu)) < busy(gpu) else (0, 60)


def test_samples_show_time_in_which_no_gpu_worked(gpuwhy):
    record("one.csv", 60, load=stages(lambda gpu: 6, lambda gpu: 14))
    record("three.csv", 48, gpus=3, load=stages(lambda gpu: 2, lambda gpu: 14))
    report = gpuwhy.json("diff", "--json", "one.csv", "three.csv")
    assert report["scaling"]["no_gpu_busy_pct"] == approx(87.5, abs=0.5)
    assert parts(report) == approx({"no-gpu-busy": 28e9, "work": 0}, abs=0.3e9)
    assert "No GPU worked for 8" in report["verdict"] and "driver" not in report["verdict"]

    Path("one.json").write_text(gpuwhy("analyze", "--json", "one.csv").stdout)
    saved = gpuwhy.json("diff", "--json", "one.json", "three.csv")
    assert saved["verdict"] == report["verdict"] and saved["scaling"]["parts"] == []


def test_samples_show_imbalance_and_a_gap_is_not_idleness(gpuwhy):
    record("one.csv", 30, load=lambda gpu, time: (100, 300))
    record("two.csv", 25, gpus=2, load=lambda gpu, time: None if 5 < time < 10 else (
        (100, 300) if gpu == 0 else (20, 100)))
    report = gpuwhy.json("diff", "--json", "one.csv", "two.csv")
    assert report["scaling"]["no_gpu_busy_pct"] == 0
    assert parts(report) == approx({"imbalance": 10e9, "work": 0}, abs=1e7)


def test_idleness_that_shrank_too_is_not_called_serial(gpuwhy):
    record("one.csv", 40, load=stages(lambda gpu: 4, lambda gpu: 6))
    record("two.csv", 20, gpus=2, load=stages(lambda gpu: 2, lambda gpu: 3))
    assert "cannot shorten" not in gpuwhy.json("diff", "--json", "one.csv", "two.csv")["verdict"]


def test_missing_ranks_are_not_fewer_gpus(gpuwhy):
    files = ranks("all", [9000] * 2), ranks("some", [9000] * 2)
    Path("some/rank1.json").unlink()
    assert "scaling" not in gpuwhy.json("diff", "--json", *files)


def application(folder, driver_cores, executor_cores):
    load = stages(lambda gpu: 2, lambda gpu: 8)
    record(f"{folder}/driver.csv", 40, gpus=0, id="d", driver="d", cores=lambda time: driver_cores)
    record(f"{folder}/0.csv", 40, load=load, id="app-1", driver="d", rank=0, host="n2",
           exit_code=143, cores=lambda time: executor_cores)
    return folder


def test_only_a_driver_that_works_is_blamed(gpuwhy):
    busy = gpuwhy.analyze(application("busy", 1, 0.1))
    assert findings(busy)["cpu-bound"]["evidence"]["driver_s"] == approx(32, abs=0.5)
    assert (busy["job"], busy["exit_code"], len(busy["ranks"])) == ("app-1", 0, 1)
    for folder in application("idle", 0.05, 0.05), application("executors", 0.6, 1):
        assert "driver" not in gpuwhy("analyze", folder).stdout


def test_executors_do_not_speak_for_a_driver_whose_end_is_unknown(gpuwhy):
    record(Path(application("watched", 1, 0.1), "driver.csv"), gpus=0, id="d", driver="d",
           mode="monitor", exit_code=None)
    assert "exit_code" not in gpuwhy.analyze("watched")
