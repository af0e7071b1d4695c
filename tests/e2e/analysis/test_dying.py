"""Dead and dying jobs, in logs of two days and in real processes. tests/unit has many more."""
import signal
from pathlib import Path

import pytest

from harness import HOLD, findings, release
from logs import long_log

DYING = {"stalled", "periodic-stall", "memory-growth", "silent-host", "job-failed"}
HOUR = 3600


def working(hour, gpu):
    return "working"


def only(report, name):
    assert [finding["id"] for finding in report["findings"]] == [name]
    return report["findings"][0]


def test_a_job_that_died_half_way_is_the_first_thing_said(gpuwhy):
    report = gpuwhy.analyze_text(long_log(
        1, lambda hour, gpu: "working" if hour < 24 else "held" if gpu == 2 else "spinning", 4))
    stalled = only(report, "stalled")
    assert (stalled["severity"], stalled["gpus"]) == ("warning", [0, 1, 2, 3])
    assert (stalled["from_s"], stalled["to_s"]) == pytest.approx((24 * HOUR, 48 * HOUR), abs=61)
    assert stalled["lost_gpu_s"] == pytest.approx(4 * 24 * HOUR, rel=0.01)
    assert stalled["lost_j"] == pytest.approx((3 * 95 + 68) * 24 * HOUR, rel=0.01)
    assert "process on GPU 2," in stalled["fix"]
    assert gpuwhy("analyze", "log.txt").stdout.splitlines()[2].startswith("The job stalled after")
    gpuwhy("analyze", "log.txt", "--fail-on", "warning", status=1)
    gpuwhy("analyze", "log.txt", "--fail-on", "warning", "--to", "20h")


def test_a_job_that_finished_has_no_finding(gpuwhy):
    assert gpuwhy.analyze_text(long_log(
        2, lambda hour, gpu: "working" if hour < 24 else "held" if hour < 24.1 else "free", 2)
    )["findings"] == []


def test_checkpoints(gpuwhy):
    periodic = only(gpuwhy.analyze_text(long_log(
        3, lambda hour, gpu: "held" if hour % 0.5 > 0.44 else "working", 2)), "periodic-stall")
    assert periodic["evidence"]["period_s"] == pytest.approx(1800, rel=0.01)
    assert periodic["lost_gpu_s"] == pytest.approx(2 * 96 * 180, rel=0.02)


def test_a_leak(gpuwhy):
    growth = only(gpuwhy.analyze_text(long_log(
        4, working, mebibytes=lambda hour: 9920 + 1000 * hour)), "memory-growth")
    assert growth["evidence"]["full_in_s"] == pytest.approx(24 * HOUR, rel=0.02)


def test_a_leak_in_a_log_of_percentages(gpuwhy):
    growth = only(gpuwhy.analyze_text("time,gpu,util,mem_used_pct\n" + "".join(
        f"{1700000000 + 60 * minute},0,95,{20 + minute / 60:.2f}\n" for minute in range(1800))),
        "memory-growth")
    assert growth["evidence"]["full_in_s"] == pytest.approx(50 * HOUR, rel=0.02)
    assert "by 1.00% an hour" in growth["message"]


def test_a_host_whose_rows_stop(gpuwhy):
    def logs(*hosts):
        return [long_log(5, working, 2, host=hosts[0]),
                long_log(6, lambda hour, gpu: "working" if hour < 30 else None, 2, host=hosts[1])]

    lines = "".join(logs("node1", "node2")).splitlines(keepends=True)
    report = gpuwhy.analyze_text("".join(sorted(lines, key=lambda line: (
        "timestamp" not in line, line.split(": ")[1][:23]))))
    silent = only(report, "silent-host")
    assert silent["hosts"] == ["node2"] * 2
    assert silent["from_s"] == pytest.approx(30 * HOUR, abs=61)
    for name, text in zip(("a.csv", "b.csv"), logs(None, None)):
        Path(name).write_text(text)
    assert "host of b.csv" in only(gpuwhy.analyze("a.csv", "b.csv"), "silent-host")["message"]


def test_gpus_that_wait_for_a_silent_host_point_at_it(gpuwhy):
    for name, then in ("a.csv", "spinning"), ("b.csv", None):
        Path(name).write_text(long_log(7, lambda hour, gpu: "working" if hour < 30 else then))
    report = gpuwhy.analyze("a.csv", "b.csv")
    assert set(findings(report)) == {"stalled", "silent-host"}
    assert "the host that fell silent" in findings(report)["stalled"]["fix"]
    assert report["verdict"].startswith("The job stalled")


def start_rank(gpuwhy, rank, script, *words):
    gpuwhy.env.update(GPUWHY_JOB="job", GPUWHY_RANK=str(rank))
    return gpuwhy.start("run", "-o", "%r.gpuwhy", "sh", "-c", script, *words)


def test_the_rank_that_crashed_is_named_in_the_heading_and_the_finding(gpuwhy):
    victim = start_rank(gpuwhy, 0, f"{HOLD}; kill $$")
    assert start_rank(gpuwhy, 1, "kill -SEGV $$").wait() == -signal.SIGSEGV
    release(victim)
    failed = findings(gpuwhy.analyze("."))["job-failed"]
    assert (failed["severity"], failed["ranks"]) == ("error", [1])
    assert failed["evidence"] == {"exit_code": 139, "signal": 11}
    heading, _, verdict = gpuwhy("analyze", ".", "--fail-on", "error", status=1).stdout.split(
        "\n")[:3]
    assert "(rank 1 failed first)" in heading and verdict.startswith("Rank 1 died of SIGSEGV")


def test_an_executor_that_gets_sigterm_has_not_failed(gpuwhy):
    for executor in 1, 2:
        start_rank(gpuwhy, executor, "exit 143", "java", "--executor-id", executor).communicate()
    assert "job-failed" not in findings(gpuwhy.analyze("."))
    assert "failed" not in gpuwhy("analyze", ".").stdout


def test_no_real_log_is_of_a_dying_job(gpuwhy, samples):
    paths = [*(samples / "logs").iterdir(), *(samples / "foreign").glob("smi_*"),
             *(samples / "meter").glob("*/*.csv")]
    reports = [gpuwhy.analyze(path) for path in paths]
    assert len(reports) > 10
    assert not DYING & {name for report in reports for name in findings(report)}
