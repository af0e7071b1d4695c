"""Each rule, with a case that fires it and a near miss. test_check.py has those of placement."""
import json
from pathlib import Path

import pytest
from pytest import approx

from cluster import PROFILE, client, launch
from harness import ROOT, findings
from logs import event, launched, stamp

FIELDS = {"use": ("utilization.gpu [%]", 95), "memory": ("memory.used [MiB]", 1000),
          "size": ("memory.total [MiB]", 10000), "power": ("power.draw [W]", 100),
          "clock": ("clocks.current.sm [MHz]", 1500),
          "reasons": ("clocks_event_reasons.active", "0x0"),
          "errors": ("ecc.errors.uncorrected.volatile.total", 0)}


def log(*gpus, seconds=101):
    """Each GPU is what differs from a healthy one: values, or functions of the second."""
    def cells(gpu, second):
        values = (gpu.get(key, usual) for key, (_, usual) in FIELDS.items())
        return ", ".join(str(value(second) if callable(value) else value) for value in values)

    return f"timestamp, index, {', '.join(name for name, _ in FIELDS.values())}\n" + "".join(
        f"{stamp(second)}, {index}, {cells(gpu, second)}\n"
        for second in range(seconds) for index, gpu in enumerate(gpus))


def first(seconds, then, later):
    return lambda second: then if second < seconds else later


@pytest.mark.parametrize("gpus, expected", [
    ([{}, {}], []),
    ([{"use": 45}], ["low-utilization"]), ([{"use": 55}], []),
    ([{"use": 7}], ["low-utilization"]), ([{"use": first(90, 7, 12)}], ["low-utilization"]),
    ([{}, {"use": 7}], ["imbalance"]), ([{"use": 3}], []),
    ([{"use": 0}], []), ([{"use": 0, "memory": 8000}], ["low-utilization"]),
    ([{"use": first(30, 0, 95)}], ["slow-start"]), ([{"use": first(15, 0, 95)}], []),
    ([{"use": first(70, 0, 95)}], ["slow-start"]), ([{"use": first(30, 95, 0)}], ["stalled"]),
    ([{"use": first(30, 95, 0), "memory": first(30, 1000, 0)}], []),
    ([{}, {"use": 30}], ["imbalance"]), ([{}, {"use": 75}], []),
    ([{"use": 45}, {"use": 15}], ["low-utilization"]),
    ([{}, {"use": 0}], ["idle-gpu"]),
    ([{"reasons": first(10, "0x20", "0x0")}], ["throttled"]),
    ([{"reasons": first(3, "0x20", "0x0")}], []),
    ([{"reasons": first(60, "0x4", "0x0"), "clock": first(60, 1000, 1500)}], ["throttled"]),
    ([{"reasons": first(60, "0x4", "0x0"), "clock": first(60, 1400, 1500)}], []),
    ([{"memory": first(5, 9700, 1000)}], ["memory-pressure"]), ([{"memory": 9300}], []),
    ([{"errors": first(50, 0, 2)}], ["hardware-error"]),
])
def test_rules_on_a_log(gpuwhy, gpus, expected):
    assert list(findings(gpuwhy.analyze_text(log(*gpus)))) == expected


def test_time_that_was_not_watched_is_no_slow_start(gpuwhy):
    assert gpuwhy.analyze_text(log({"use": first(50, "[N/A]", 95)}))["findings"] == []
    lines = log({"use": first(50, 0, 95)}).splitlines(keepends=True)
    assert gpuwhy.analyze_text("".join(lines[:3] + lines[51:]))["findings"] == []
    Path("late.txt").write_text("".join(lines[:1] + lines[51:]))
    assert gpuwhy.analyze_text(log({}), "late.txt")["findings"] == []


def test_each_cause_of_throttling_has_its_own_finding(gpuwhy):
    capped = {"reasons": first(60, "0x4", "0x0"), "clock": first(60, 1000, 1500)}
    report = gpuwhy.analyze_text(log(capped, {"reasons": first(10, "0x20", "0x0")}, capped))
    assert [finding["message"].split(" for ")[0] for finding in report["findings"]] == [
        "GPUs 0 and 2 were slowed by the power limit", "GPU 1 was slowed by heat"]


def test_a_short_log_is_not_judged(gpuwhy):
    assert gpuwhy.analyze_text(log({"use": 20}, seconds=9))["findings"] == []


def test_the_costliest_comes_first_and_at_the_top(gpuwhy):
    for idle, order in (30, ["low-utilization", "slow-start"]), (60, ["slow-start",
                                                                      "low-utilization"]):
        found = findings(gpuwhy.analyze_text(log({"use": first(idle, 0, 20), "memory": 9900})))
        assert list(found) == [*order, "memory-pressure"]
        start = found["slow-start"]
        assert [start[key] for key in ("lost_gpu_s", "lost_j", "from_s", "to_s")] == [
            idle, 100 * idle, 0, idle]
        assert found["low-utilization"]["lost_gpu_s"] == approx(0.8 * (100 - idle))
    assert gpuwhy("analyze", "log.txt").stdout.splitlines()[4].startswith("1. Warning slow-st")


def test_a_gate_for_ci(gpuwhy):
    Path("low").write_text(log({"use": 20}))
    Path("idle").write_text(log({}, {"use": 0}))
    result = gpuwhy("analyze", "low", "--fail-on", "warning", "--json", status=1)
    assert "low-utilization" in result.stderr and json.loads(result.stdout)["findings"]
    gpuwhy("analyze", "low", "--fail-on=error")
    gpuwhy("analyze", "idle", "--fail-on=warning")
    gpuwhy("analyze", "idle", "--fail-on=info", status=1)
    gpuwhy("analyze", "idle", "--fail-on=always", status=2)


@pytest.mark.parametrize("settings, advice", [("xid=79", "administrator"), ("xid=31", "sanitizer"),
                                              ("lose=:1@0.3", "administrator")])
def test_faults_that_the_driver_reports(gpuwhy, settings, advice):
    gpuwhy.double(settings)
    finding, = gpuwhy.monitor(1)["findings"]
    assert (finding["id"], finding["severity"]) == ("hardware-error", "error")
    assert advice in finding["fix"]


@pytest.mark.parametrize("name", ["format-1-xid.gpuwhy", "format-1-xid.csv"])
def test_release_1_has_the_xid_only_in_the_text_of_a_note(gpuwhy, name):
    finding, = gpuwhy.analyze(ROOT / "tests/fixtures" / name)["findings"]
    assert finding["message"] == "GPU 0 reported Xid 31." and "sanitizer" in finding["fix"]


def test_an_xid_is_recorded_as_a_number(gpuwhy):
    gpuwhy.double("xid=31")
    gpuwhy("monitor", "--duration", 1, "-o", "r.csv")
    text = Path("r.csv").read_text().replace("reported Xid 31", "had a fault")
    finding, = gpuwhy.analyze_text(text)["findings"]
    assert finding["message"] == "GPU 0 had a fault." and "sanitizer" in finding["fix"]


@pytest.mark.parametrize("metrics, expected", [
    ({"job_cpu_cores": 0.98}, "cpu-bound"), ({"job_cpu_cores": 0.7}, "low-utilization"),
    ({"cpu_pct": 97}, "cpu-bound"), ({"cpu_pct": 60}, "low-utilization"),
    ({"cpu_pct": 97, "job_cpu_cores": 0.1}, "low-utilization"),
    ({"pcie_rx_bytes_per_s": 10e9, "job_cpu_cores": 1}, "transfer-bound"),
    ({"pcie_rx_bytes_per_s": 5e9}, "low-utilization")])
def test_low_use_is_named_by_its_cause(gpuwhy, metrics, expected):
    gpuwhy.double("gpus=1")
    gpuwhy.env["CUDA_VISIBLE_DEVICES"] = "0"
    gpuwhy("run", "-o", "real.csv", "true")
    header, *lines = Path("real.csv").read_text().splitlines()
    columns = header.split(",")
    values = {"util_pct": 20, "pcie_gen": 4, "pcie_width": 8, **metrics}
    made = [line for line in lines if ",device," in line]
    for second in range(20):
        for name, value in values.items():
            device = {"job_cpu_cores": "job", "cpu_pct": "host"}.get(name, "gpu0")
            row = {"time": f"2030-01-01T00:00:{second:02}Z", "record": "sample", "device": device,
                   name: value}
            made.append(",".join(str(row.get(column, "")) for column in columns))
    assert list(findings(gpuwhy.analyze_text("\n".join([header, *made, ""])))) == [expected]


def steps(*parts, count=40, **args):
    """A trace of steps, each a list of (what, microseconds)."""
    events, now = [], 0
    for _ in range(count):
        for what, duration in parts:
            if what.startswith("host "):
                events.append(event("user_annotation", what[5:], now, duration))
            elif what:
                events += launched(what, now, duration, **args)
            now += duration
    return events


PINNED, PAGEABLE = "Memcpy HtoD (Pinned -> Device)", "Memcpy HtoD (Pageable -> Device)"


@pytest.mark.parametrize("events, expected", [
    (steps(("k", 100), ("", 5)), []),
    (steps(("k", 100), (PINNED, 40)), ["transfer-bound"]), (steps(("k", 100), (PINNED, 25)), []),
    (steps(("k", 100), (PAGEABLE, 80)), ["pageable-copies"]),
    (steps(("k", 100), (PAGEABLE, 8)), []),
    (steps(("k", 5), ("", 20)), ["launch-bound"]), (steps(("k", 60), ("", 20)), []),
    (steps(("k", 5), ("", 20), count=10), []),
    (steps(("k", 9000), ("", 4000)), ["gpu-gaps"]), (steps(("k", 9000), ("", 2000)), []),
    (steps(("k", 3000), ("", 900), ("k", 100), ("", 1300)), ["gpu-gaps"]),
    (steps(("k", 100)) + steps(("k", 40), ("", 60), device=1), ["imbalance"]),
    (steps(("k", 100)) + steps(("k", 85), ("", 15), device=1), []),
])
def test_rules_on_a_trace(gpuwhy, events, expected):
    assert list(findings(gpuwhy.analyze_text(json.dumps(events)))) == expected


@pytest.mark.parametrize("copy, advice", [(PINNED, "Keep data on the GPU"),
                                          ("Memcpy DtoD (Device -> Device)", "Work in place")])
def test_the_advice_fits_the_direction_of_the_copies(gpuwhy, copy, advice):
    finding, = gpuwhy.analyze_text(json.dumps(steps(("k", 100), (copy, 40))))["findings"]
    assert finding["fix"].startswith(advice)


def test_gaps_say_what_the_host_was_doing(gpuwhy):
    events = steps(("k", 5000), ("host update", 8000), ("other", 1000), ("host log", 2000))
    finding, = gpuwhy.analyze_text(json.dumps(events))["findings"]
    assert "was in update (80%); log (20%)." in finding["message"]
    assert [(place["name"], place["pct"]) for place in finding["where"]] == [("update", 80),
                                                                             ("log", 20)]
    assert finding["to_s"] - finding["from_s"] == approx(0.008)


@pytest.mark.parametrize("extra, expected", [(400, ["straggler"]), (50, [])])
def test_a_straggler_in_nccl(gpuwhy, extra, expected):
    for rank in range(4):
        late = extra * (rank == 2)
        Path(f"{rank}.json").write_text(json.dumps({
            "distributedInfo": {"rank": rank, "world_size": 4},
            "traceEvents": steps(("k", 1000 + late), ("ncclKernel_AllReduce", 100 + extra - late),
                                 device=rank)}))
    found = findings(gpuwhy.analyze("."))
    assert list(found) == expected and all(found[name]["evidence"]["rank"] == 2 for name in found)
    assert all(found[name]["ranks"] == [2] for name in found)


@pytest.mark.heavy
@pytest.mark.parametrize("mpi", ["ompi-c", "mpich"])
def test_a_real_mpi_program_with_one_late_rank(gpuwhy, mpi):
    launch(gpuwhy, mpi, *PROFILE, client(mpi), "straggles")
    finding, *others = gpuwhy.analyze(".")["findings"]
    assert finding["id"] == "straggler" and "wait for rank 2" in finding["message"]
    # The four ranks may have fewer than four cores.
    assert [other["id"] for other in others] in ([], ["cpu-starved"])


def test_ranks_that_take_turns_to_be_late_are_no_stragglers(gpuwhy):
    for rank in range(4):
        turns = [[("k", 1000 + 400 * (rank == late)), ("ncclKernel", 500 - 400 * (rank == late))]
                 for late in range(4)]
        Path(f"{rank}.json").write_text(json.dumps({
            "distributedInfo": {"rank": rank, "world_size": 4},
            "traceEvents": steps(*sum(turns, []), device=rank)}))
    assert gpuwhy.analyze(".")["findings"] == []


def test_real_logs(gpuwhy, samples):
    paths = [*samples.glob("logs/*"), *samples.glob("meter/*/nvidia-smi.csv")]
    found = {path.name: list(findings(gpuwhy.analyze(path))) for path in paths}
    assert {name: ids for name, ids in found.items() if ids} == dict.fromkeys(
        ["gpu_monitor_a40.txt", "query_v100_7ms.csv", "query_v100s.csv", "table_loop_a40.log"],
        ["low-utilization"])


@pytest.mark.parametrize("settings, status", [("gpus=0", 1), ("follow", 1), ("", 0)],
                         ids=["no GPU", "none used", "measured"])
def test_fail_on_does_not_pass_what_was_not_measured(gpuwhy, settings, status):
    gpuwhy.double(settings)
    gpuwhy("run", "-o", "r.gpuwhy", "true")
    errors = gpuwhy("analyze", "r.gpuwhy", "--fail-on", "error", status=status).stderr
    assert ("nothing was measured" in errors) == (status == 1)
