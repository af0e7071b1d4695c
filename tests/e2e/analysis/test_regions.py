"""A region's joules, and the joules of each unit of work."""
import csv
import io
import json
from pathlib import Path

import pytest
from pytest import approx

from databases import make_nsys, nsys_range
from harness import notes, rows
from logs import event
from recordings import record, steady, stepping


def stalling(gpu, time):
    """300 W, but 60 W from 4 s to 8 s."""
    return (0, 60) if 4 <= time < 8 else (100, 300)


def wall_joules(gpuwhy, *words):
    return {name: row.get("wall_energy_j")
            for name, row in rows(gpuwhy.analyze(*words), "ranges").items()}


def test_a_stall_counts_and_overlapping_ranges_count_once(gpuwhy):
    record("a.csv", gpus=2, load=stalling, ranges=[
        ("train", 2, 9), ("twice", 1, 3, 2), ("twice", 2, 3.5, 3), ("twice", 2.2, 2.4, 3),
        ("twice", 5, 6, 2), ("brief", 1.01, 1.0101, 4)])
    assert wall_joules(gpuwhy, "a.csv") == approx(
        {"train": 2 * (3 * 300 + 4 * 60), "twice": 2 * (2.5 * 300 + 60), "brief": 0.06}, rel=0.005)
    assert "While open" in gpuwhy("analyze", "a.csv").stdout


def test_ranks_that_overlap_count_once_and_all_their_gpus_count(gpuwhy):
    for rank in 0, 1:
        record(f"job/{rank}.csv", id="j", rank=rank, ranks=2, host=f"n{rank}",
               ranges=[("solve", 1 + rank, 4 + rank)])
    assert wall_joules(gpuwhy, "job") == approx({"solve": 2 * 4 * 100})
    assert wall_joules(gpuwhy, "job", "--rank", 1) == approx({"solve": 3 * 100})
    assert gpuwhy.analyze("job", "--range", "solve")["energy_j"] == approx(800)
    assert gpuwhy.analyze("job", "--range", "solve", "--rank", 1)["energy_j"] == approx(300)


def test_a_range_without_readings_has_no_energy(gpuwhy):
    record("a.csv", load=lambda gpu, time: None if 3 < time < 7 else (50, 100),
           ranges=[("seen", 1, 2), ("unseen", 4, 6), ("half", 1, 5, 2)])
    assert wall_joules(gpuwhy, "a.csv") == {"seen": approx(100), "unseen": None, "half": None}


@pytest.mark.parametrize("counter", [False, True])
def test_only_while_a_range_is_open(gpuwhy, counter):
    """It opens often, and for less than the sampling interval."""
    forward = [("forward", start / 4, start / 4 + 0.02) for start in range(1, 13)]
    record("a.csv", load=stalling, counter=counter, ranges=[
        *forward, ("rest", 5, 7), ("backward", 0.3, 0.4), ("epoch", 0.1, 9, 2)])
    report = gpuwhy.analyze("a.csv", "--range", "forward")
    assert report["duration_s"] == approx(0.24) and "range-spliced" in notes(report)
    assert report["energy_j"] == approx(0.24 * 300, rel=0.02) and report["util_pct"] == 100
    assert {name: row["total_ns"] for name, row in rows(report, "ranges").items()} == {
        "forward": 240e6, "epoch": 240e6}
    report = gpuwhy.analyze("a.csv", "--range", "rest")
    assert (report["duration_s"], report["energy_j"]) == approx((2, 120), rel=0.01)
    assert "range-spliced" not in notes(report)


def shares(account):
    return {part["cause"]: part["pct"] for part in account if part["pct"] > 0.5}


def test_a_gap_is_explained_by_work_and_launches_outside_the_range(gpuwhy):
    """The GPU runs behind: what `submit` launches runs in `wait`, and nothing runs in `head`."""
    events = []
    for step in range(5):
        start, link = 30_000 * step, {"correlation": step + 1}
        events += [event("user_annotation", "DataLoader", start, 19_000),
                   event("user_annotation", "head", start, 19_500),
                   event("user_annotation", "submit", start + 19_900, 50),
                   event("cuda_runtime", "cudaLaunchKernel", start + 19_940, 5, **link),
                   event("user_annotation", "wait", start + 19_955, 10_045),
                   event("kernel", "k", start + 19_960, 10_040, **link)]
    Path("t.json").write_text(json.dumps(events))
    head, submit, wait = (gpuwhy.analyze("t.json", "--range", name, "--events")
                          for name in ("head", "submit", "wait"))
    assert shares(head["time"]) == approx({"input": 97.4, "host-code": 2.6}, abs=0.1)
    assert head["kernels"] == head["api"] == [] and head["gpus"][0]["busy_ns"] == 0
    assert {each["kind"] for each in head["events"]} == {"range"}
    assert set(notes(submit)) == set(notes(wait)) == {"range-spliced"}
    assert shares(wait["time"]) == approx({"compute": 100}, abs=0.1)
    assert wait["api"] == [] and wait["ranges"][0]["gpu_ns"] == 0


def test_a_real_steps_range_has_that_steps_account(gpuwhy, samples):
    path = samples / "traces/two_ranks"
    step = gpuwhy.analyze(path)["steps"]["list"][1]
    assert shares(gpuwhy.analyze(path, "--range", "ProfilerStep#552")["time"]) == approx(
        shares(step["time"]), abs=0.5)


def test_warm_up_within_a_range_is_still_warm_up(gpuwhy):
    steps = [("step", 1, 3), *(("step", 3 + i / 2, 3.5 + i / 2) for i in range(8))]
    record("a.csv", ranges=[("train", 0.5, 9), *steps])
    assert gpuwhy.analyze("a.csv", "--range", "train")["steps"]["warm_up_count"] == 1


def test_part_of_the_energy_is_not_divided_by_all_of_the_work(gpuwhy):
    record("gap.csv", load=lambda gpu, time: None if 3 < time < 7 else (50, 100))
    record("one.csv", gpus=2, load=lambda gpu, time: None if gpu else (50, 100),
           ranges=[("train", 1, 2)])
    for path in "gap.csv", "one.csv":
        assert gpuwhy.analyze(path, "--per", "s=10")["per"] == [
            {"name": "s", "count": 10, "per_s": 1}]
    assert wall_joules(gpuwhy, "one.csv") == {"train": None}


def test_a_range_that_a_kill_left_open_lasts_to_the_end(gpuwhy):
    record("a.csv", whole=False, ranges=[("train", 4, None), ("other", 1, 2)])
    assert gpuwhy.analyze("a.csv", "--range", "train")["energy_j"] == approx(600)


def test_joules_for_each_unit(gpuwhy):
    record("a.csv", ranges=[("batch", 1, 2, 1, 1000), ("batch", 3, 4, 1, 500.0), ("plain", 5, 6)])
    words = "a.csv", "--per", "token=batch", "--per", "sample=2e2"
    report = gpuwhy.analyze(*words)
    assert report["per"] == [
        {"name": "token", "count": 1500, "per_s": approx(150), "energy_j": approx(1000 / 1500)},
        {"name": "sample", "count": 200, "per_s": approx(20), "energy_j": approx(5)}]
    assert [row.get("payload_sum") for row in report["ranges"]] == [1500, None]
    assert gpuwhy.analyze(*words, "--range", "batch")["per"][0]["energy_j"] == approx(200 / 1500)
    assert "sample: 200 in all, 20.0 a second, 5.00 J of GPU" in gpuwhy("analyze", *words).stdout


@pytest.mark.parametrize("words, status, message", [
    (["--per", "token=plain"], 1, "'plain' is not a number, nor a range that has payloads"),
    (["--per", "token=0"], 2, "above 0"), (["--per", "token=nan"], 2, "above 0"),
    (["--per", "100"], 2, "NAME=COUNT"), (["--range", "absent"], 1, "no range called 'absent'"),
    (["--range", "plain", "--from", 1], 2, "cannot be given with"),
    (["--csv", "kernel"], 2, "kernels, transfers"), (["--csv", "ranges", "--json"], 2, "--json")])
def test_what_cannot_be_answered_is_refused(gpuwhy, words, status, message):
    record("a.csv", ranges=[("plain", 5, 6)])
    assert message in gpuwhy("analyze", "a.csv", *words, status=status).stderr


@pytest.mark.parametrize("name", ["e.gpuwhy", "e.json", "e.csv"])
def test_payloads_of_nsys_and_of_exports(gpuwhy, name):
    make_nsys("a.sqlite", {"NVTX_EVENTS": [
        nsys_range(10, 20, "batch", uint64Value=7), nsys_range(30, 40, "batch", int32Value=-2),
        nsys_range(50, 60, "batch", doubleValue=0.5), nsys_range(70, 80, "batch")]})
    gpuwhy("export", "a.sqlite", "-o", name)
    assert [gpuwhy.analyze(path)["ranges"][0]["payload_sum"] for path in ("a.sqlite", name)] == [
        5.5, 5.5]


def table(gpuwhy, path, name):
    return list(csv.DictReader(io.StringIO(gpuwhy("analyze", path, "--csv", name).stdout)))


def test_tables_as_csv(gpuwhy):
    names = ["=1+1", "a;b", "plain"]
    record("a.csv", ranges=[(name.replace("=", "%3D"), 1, 4 - i) for i, name in enumerate(names)])
    assert [(row["name"], row["total_ns"]) for row in table(gpuwhy, "a.csv", "ranges")] == [
        ("'=1+1", "3000000000"), ("a;b", "2000000000"), ("plain", "1000000000")]
    assert float(table(gpuwhy, "a.csv", "gpus")[0]["metrics.power_w.mean"]) == 100
    assert table(gpuwhy, "a.csv", "steps") == table(gpuwhy, "a.csv", "kernels") == []
    stepping("b.csv", [0.5] * 4, load=steady(watts=200))
    assert [float(row["energy_j"]) for row in table(gpuwhy, "b.csv", "steps")] == approx([100] * 4)


def test_csv_of_a_real_trace_is_its_json(gpuwhy, samples):
    path = Path(samples, "pytorch/recommender_a100.json.gz")
    report = gpuwhy.analyze(path)
    assert [(row["name"], int(row["total_ns"])) for row in table(gpuwhy, path, "kernels")] == [
        (row["name"], row["total_ns"]) for row in report["kernels"]]
    step, cause = table(gpuwhy, path, "steps")[0], report["steps"]["list"][0]["time"][0]
    assert int(step[f"time.{cause['cause']}.ns"]) == cause["ns"]
