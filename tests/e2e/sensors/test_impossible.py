"""Readings and times that cannot be true are dropped and counted, whatever their source."""
import json
import sqlite3
from pathlib import Path

import pytest
from pytest import approx

from harness import HOLD, counts, figures, findings, notes, peak, release, samples_of_each
from logs import event, make_export, stamp
from sysfs_trees import counting, write

EPOCH = 1_700_000_000_000_000  # microseconds


def log(columns, rows):
    return f"timestamp, {columns}\n" + "".join(f"{stamp(i)}, {row}\n" for i, row in enumerate(rows))


@pytest.mark.parametrize("column, metric, usual, wild", [
    ("utilization.gpu [%]", "util_pct", 20, 3000), ("utilization.gpu [%]", "util_pct", 20, -1),
    ("utilization.memory [%]", "mem_util_pct", 20, 255), ("temperature.gpu", "temp_c", 60, 511),
    ("power.draw [W]", "power_w", 100, 65535), ("power.draw [W]", "power_w", 100, -5),
    ("clocks.sm [MHz]", "sm_clock_mhz", 1410, 65535),
    ("fan.speed [%]", "fan_pct", 104, 4294967295)])
def test_a_reading_outside_its_metrics_range(gpuwhy, column, metric, usual, wild):
    report = gpuwhy.analyze_text(log(column, [usual] * 7 + [wild] + [usual] * 8))
    assert report["gpus"][0]["metrics"][metric] == {"mean": usual, "min": usual, "max": usual}
    assert report["lost"]["samples"] == 1 and metric in notes(report)["impossible-reading"]


@pytest.mark.parametrize("watts, joules", [(600, 100), (120, 210)])
def test_power_may_pass_its_limit_somewhat(gpuwhy, watts, joules):
    report = gpuwhy.analyze_text(log("power.draw [W], power.limit [W]",
                                     [f"{each}, 80" for each in [10] * 5 + [watts] + [10] * 5]))
    assert report["energy_j"] == joules
    assert ("impossible-reading" in notes(report)) == (watts == 600)


def test_more_memory_than_there_is(gpuwhy):
    report = gpuwhy.analyze_text(log("memory.used [MiB], memory.total [MiB]",
                                     ["100, 8000", "9000, 8000", "100, 8000"]))
    assert peak(report["gpus"][0], "mem_used_bytes") == 100 << 20 and report["findings"] == []


def test_a_drivers_wild_reading_is_never_recorded(gpuwhy):
    Path("replay").write_text("0 200 60 50 1410\n0.2 200 60 700000000 1410\n0.6 200 60 50 1410\n"
                              "0.9 200 60 50 1410\n")
    gpuwhy.double("gpus=1,replay=replay")
    job = gpuwhy.start("run", "-o", "r.csv", "sh", "-c", HOLD)
    gpuwhy.reaches("r.csv", lambda report: "impossible-reading" in notes(report)
                   and "util_pct" in report["gpus"][0]["metrics"])
    release(job)
    report = gpuwhy.analyze("r.csv")
    assert report["gpus"][0]["metrics"]["util_pct"]["mean"] == 50 and report["lost"]["samples"] > 0
    assert ",700000000," not in Path("r.csv").read_text()


def test_an_energy_counter_that_runs_wild_gives_no_figure(gpuwhy):
    zone = gpuwhy.folder / "sys/class/powercap/intel-rapl:0"
    write(zone, {"name": "package-0"})
    with counting({zone / "energy_uj": (1e12, 1 << 62)}):
        report = gpuwhy.watch(lambda report: "rapl-cpu0" in notes(report)["impossible-counter"])
    assert "cpu_j" not in report["energy"] and "energy_j" not in report["meters"][0]


def test_a_log_with_no_times_has_no_joules_anywhere(gpuwhy):
    Path("log").write_text("# gpu pwr gtemp sm mem\n# Idx W C % %\n" + "0 50 40 10 0\n" * 21)
    assert "low-utilization" in findings(gpuwhy.analyze("log"))
    assert '_j"' not in gpuwhy("analyze", "log", "--json").stdout
    assert " J" not in gpuwhy("analyze", "log").stdout


@pytest.mark.parametrize("clock, fires", [(600, True), (1410, False), (2900, False)])
def test_a_busy_gpu_far_below_its_best_clock(gpuwhy, clock, fires):
    report = gpuwhy.analyze_text(log("utilization.gpu [%], clocks.sm [MHz], clocks.max.sm [MHz]",
                                     [f"96, {clock}, 3000"] * 30))
    assert list(findings(report)) == ["throttled"] * fires
    assert not fires or report["findings"][0]["evidence"]["clock_pct"] == 20


@pytest.mark.parametrize("clock, causes", [(585, []), (300, ["the power limit"])])
def test_a_card_of_low_power_at_its_limit_is_not_stuck(gpuwhy, clock, causes):
    report = gpuwhy.analyze_text(log(
        "utilization.gpu [%], clocks.sm, clocks.max.sm, power.draw [W], power.limit [W]",
        [f"99, {clock}, 1590, 69.8, 70"] * 30))
    assert [finding["message"].split(" by ")[1].split(" for ")[0]
            for finding in report["findings"]] == causes


def test_a_gpu_whose_rows_stop_before_the_others(gpuwhy):
    report = gpuwhy.analyze_text("timestamp, index, power.draw [W]\n" + "".join(
        f"{stamp(second)}, {gpu}, 100\n" for second in range(60) for gpu in (0, 1)
        if gpu == 0 or second < 10))
    assert findings(report)["hardware-error"]["gpus"] == [1] and report["energy"]["gaps_s"] == 50


def test_the_same_from_the_driver(gpuwhy):
    Path("replay").write_text("0 100 60 96 300\n9 100 60 96 300\n")
    gpuwhy.double("gpus=1,replay=replay")
    gpuwhy.watch(lambda report: "21% of the maximum" in findings(report)["throttled"]["message"])


def test_an_idle_gpu_may_have_a_low_clock(gpuwhy):
    assert "throttled" not in findings(gpuwhy.analyze_text(log(
        "utilization.gpu [%], clocks.sm [MHz], clocks.max.sm [MHz]", ["3, 210, 3000"] * 30)))


@pytest.mark.parametrize("fault", ["hang", "fail"])
def test_a_gpu_that_stops_answering_is_one_finding(gpuwhy, fault):
    gpuwhy.double(f"{fault}=:1,while=fault")
    job = gpuwhy.start("run", "-o", "r.gpuwhy", "sh", "-c", HOLD)
    gpuwhy.reaches("r.gpuwhy", samples_of_each(3))
    Path("fault").touch()
    gpuwhy.reaches("r.gpuwhy", lambda report: "hardware-error" in findings(report))
    release(job)
    report = gpuwhy.analyze("r.gpuwhy")
    finding = report["findings"][0]
    assert (finding["id"], finding["severity"], finding["gpus"]) == ("hardware-error", "error", [1])
    assert finding["message"].startswith("GPU 1 stopped answering")
    assert [note for note in report["notes"] if note.get("device") == "gpu1"] == []


@pytest.mark.parametrize("silent, severity", [(range(10, 30), "error"), (range(10, 20), "warning"),
                                              (range(10, 12), None), ([29], None)])
def test_a_gpu_that_stops_answering_in_a_log(gpuwhy, silent, severity):
    report = gpuwhy.analyze_text(log("utilization.gpu [%]", [
        "[Unknown Error]" if second in silent else "90" for second in range(30)]))
    assert [finding["severity"] for finding in report["findings"]] == [severity] * bool(severity)


def test_a_gpu_that_is_lost_from_the_start(gpuwhy):
    gpuwhy.double("gpus=3,lose=:1@0")
    text = gpuwhy("check").stdout
    assert "hardware-error: GPU 1 was lost" in text and "Nothing looks wrong" not in text
    for given, faults in ("1", [[1]]), ("2", []):
        gpuwhy.env["CUDA_VISIBLE_DEVICES"] = given
        report = gpuwhy.run("true", until=lambda report: counts(report)[2] > 2)
        assert [gpu["index"] for gpu in report["gpus"] if gpu["in_job"]] == [int(given)]
        assert [finding["gpus"] for finding in report["findings"]
                if finding["id"] == "hardware-error"] == faults
        assert ("energy_j" in report) == (given == "2")


@pytest.mark.parametrize("settings", ["gpus=0", "init=9"])
def test_check_gives_no_all_clear_when_it_read_nothing(gpuwhy, settings):
    gpuwhy.double(settings)
    text = gpuwhy("check").stdout
    assert "nothing was measured" in text and "nothing is ruled out" in text


def kernels(start, *more):
    return [event("kernel", "scale", start + 1000 * i, 900, device=0, stream=7)
            for i in range(3)] + list(more)


@pytest.mark.parametrize("start, base, ts, dur", [
    (EPOCH, 0, 0, 0), (EPOCH, 0, 0, 900), (EPOCH, 0, 0, EPOCH), (EPOCH, 0, 81_234_567_890, 900),
    (EPOCH, 0, EPOCH + 10**13, 900), (EPOCH, 0, EPOCH + 500, 10**13),
    (5 * 10**9, EPOCH * 1000, 0, 900), (5 * 10**9, 0, EPOCH, 900), (10**7, 0, 0, 0),
    (2 * 10**9, 0, 0, 900)])
def test_a_kernel_with_no_time_or_another_clocks(gpuwhy, start, base, ts, dur):
    report = gpuwhy.analyze_text(json.dumps({"baseTimeNanoseconds": base, "traceEvents": kernels(
        start, event("kernel", "shift", ts, dur, device=0, stream=8))}))
    assert figures(report["kernels"]) == {"scale": (3, 2_700_000, 900_000, 900_000)}
    assert report["duration_s"] == approx(0.0029) and report["lost"]["events"] == 1
    assert report["notes"]


@pytest.mark.parametrize("first, start", [("user_annotation", 600), ("kernel", 30)])
def test_a_trace_may_begin_at_0_and_be_silent_for_a_while(gpuwhy, first, start):
    report = gpuwhy.analyze_text(json.dumps(kernels(start * 10**6, event(first, "set up", 0, 5))))
    assert report["lost"]["events"] == 0 and report["duration_s"] == approx(start + 0.0029)


@pytest.mark.parametrize("start, end", [(0, 0), (-10**18, 80), (60, 10**18), (10**18, 10**18 + 5)])
def test_the_same_in_an_nsys_export(gpuwhy, start, end):
    make_export("r.sqlite")
    before = gpuwhy.analyze("r.sqlite")
    with sqlite3.connect("r.sqlite") as database:
        database.execute("INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (?, ?, 0, 0, 10, 1)",
                         (start, end))
    after = gpuwhy.analyze("r.sqlite")
    assert after["kernels"] == before["kernels"] and after["duration_s"] == before["duration_s"]
    assert after["lost"]["events"] == 1


def test_an_export_with_no_stated_start_may_have_dates(gpuwhy):
    make_export("r.sqlite")
    before = gpuwhy.analyze("r.sqlite")
    with sqlite3.connect("r.sqlite") as database:
        for table in "CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_RUNTIME", "NVTX_EVENTS":
            database.execute(f"UPDATE {table} SET start = start + ?1, end = end + ?1",
                             (EPOCH * 1000,))
    after = gpuwhy.analyze("r.sqlite")
    assert after["kernels"] == before["kernels"] and after["lost"]["events"] == 0


def test_the_same_in_our_own_csv(gpuwhy):
    Path("t.json").write_text(json.dumps(kernels(EPOCH, event("kernel", "shift", EPOCH + 3000, 5))))
    gpuwhy("export", "t.json", "-o", "t.csv")
    report = gpuwhy.analyze_text("".join(
        line.replace("2023-11-14", "1970-01-01") if "shift" in line else line
        for line in open("t.csv")))
    assert report["duration_s"] == approx(0.0029) and report["lost"]["events"] == 1


def stream(lengths, streams=(7,) * 6, launches=range(1, 7)):
    return json.dumps([event("kernel", ["attention", "norm"][i % 2], EPOCH + 1000 * i, length,
                             device=0, stream=streams[i], correlation=launches[i])
                       for i, length in enumerate(lengths)])


OVERRUN = [1000, 1000, 900_000, 1000, 1000, 1000]


@pytest.mark.parametrize("lengths", [OVERRUN, [1000, 900_000, 900_000, 1000, 1000, 1000],
                                     [900_000, 1000, 900_000, 1000, 1000, 1000]])
def test_a_kernel_that_runs_on_through_its_stream_is_cut(gpuwhy, lengths):
    report = gpuwhy.analyze_text(stream(lengths))
    assert report["gpus"][0]["busy_ns"] == 6_000_000 and "event-overrun" in notes(report)


@pytest.mark.parametrize("trace", [
    stream(OVERRUN, streams=[7, 7, 8, 7, 7, 7]), stream(OVERRUN, launches=[1] * 6),
    stream([1500] * 6)], ids=["another stream", "one graph", "dependent launch"])
def test_kernels_that_do_overlap_are_left_alone(gpuwhy, trace):
    report = gpuwhy.analyze_text(trace)
    assert sum(row["total_ns"] for row in report["kernels"]) == 1000 * sum(
        each["dur"] for each in json.loads(trace))
    assert report["notes"] == []
