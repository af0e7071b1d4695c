"""Programs that nobody annotated have their functions and lines named."""
import json
import os
import subprocess
from pathlib import Path

import pytest

from cluster import LAUNCHERS, PROFILE, isolated
from harness import PYTHON, ROOT, findings, notes, rows
from stack_programs import PROGRAMS, WITHOUT_PERF, folded, line_of, total

pytestmark = pytest.mark.heavy


def profile(gpuwhy, *words, under=()):
    """What the program printed, and the report."""
    gpuwhy.no_nvidia()
    gpuwhy.env["PYTHONDONTWRITEBYTECODE"] = "1"
    return gpuwhy("profile", "-o", "p.gpuwhy", *words, under=under).stdout, gpuwhy.analyze(
        "p.gpuwhy")


def gaps(name, *flags):
    if name == "gaps.py":
        return PYTHON, PROGRAMS / name
    subprocess.run(["gcc", *(flags or ["-g", "-O2"]), PROGRAMS / name, "-o", "gaps", "-lOpenCL"],
                   check=True)
    return ("./gaps",)


# Samples place each end of a function's time to about 2 ms. Over this many steps, a tenth of the
# time is some seven standard deviations.
@pytest.mark.alone
@pytest.mark.parametrize("name", ["gaps.py", "gaps.c"])
def test_the_function_that_leaves_the_device_idle_comes_first(gpuwhy, pocl, name):
    output, report = profile(gpuwhy, *gaps(name), 200)
    spent, where = json.loads(output), findings(report)["gpu-gaps"]["where"]
    states = {"prepare": "computing", "rest": "sleep"}
    assert [(place["function"], place["state"]) for place in where[:2]] == [
        (function, states[function]) for function in sorted(spent, key=spent.get, reverse=True)]
    for function, seconds in spent.items():
        assert total(report, "idle_ns", function=function) == pytest.approx(seconds, rel=0.1)
    asleep = {"line": line_of(name, "the sleeping line"), "waits_for": "sleep"}
    assert total(report, "wait_ns", **asleep) == pytest.approx(spent["rest"], rel=0.1)
    assert total(report, "cpu_ns", function="prepare") == pytest.approx(spent["prepare"], rel=0.1)


@pytest.mark.alone
def test_a_job_that_keeps_the_sampler_from_its_core_does_not_seem_asleep(gpuwhy, pocl):
    """The sampler can run only while this job is blocked."""
    real_time = ["chrt", "--fifo", "1"]
    if subprocess.run([*real_time, "true"], capture_output=True).returncode:
        pytest.skip("needs the right to run in real time")
    output, report = profile(gpuwhy, *real_time, *gaps("gaps.c"),
                             under=["taskset", "-c", str(max(os.sched_getaffinity(0)))])
    spent, where = json.loads(output), findings(report)["gpu-gaps"]["where"]
    assert total(report, "idle_ns", function="rest") == pytest.approx(spent["rest"], rel=0.1)
    between = next(place for place in where if place.get("between_calls"))
    assert between["pct"] == pytest.approx(100 * spent["prepare"] / sum(spent.values()), abs=10)


@pytest.mark.parametrize("name, flags", [("gaps.py", []), ("gaps.c", ["-g", "-O0"])])
def test_each_kernels_time_goes_to_the_line_that_launched_it(gpuwhy, pocl, name, flags):
    report = profile(gpuwhy, *gaps(name, *flags))[1]
    launched = {row["line"]: row["gpu_ns"] for row in report["lines"] if row["gpu_ns"]}
    assert launched == {line_of(name, f"launches {kernel}"): row["total_ns"]
                        for kernel, row in rows(report, "kernels").items()}
    work = {stack: time for stack, time in folded(gpuwhy, "p.gpuwhy").items()
            if stack[0] == "GPU work"}
    assert sum(work.values()) == pytest.approx(sum(launched.values()) / 1e9, abs=1e-5)
    for copy in "p.json", "p.csv", "p.otf2":
        gpuwhy("export", "p.gpuwhy", "-o", copy)
        again = gpuwhy.analyze(copy)
        assert (again["lines"], again["findings"]) == (report["lines"], report["findings"])


def test_without_perf_events_the_calls_round_a_gap_are_named(gpuwhy, pocl):
    report = profile(gpuwhy, *gaps("gaps.c"), under=[WITHOUT_PERF])[1]
    where = findings(report)["gpu-gaps"]["where"]
    between = next(place for place in where if place.get("between_calls"))
    assert (f"main (gaps.c, between the calls on lines {line_of('gaps.c', 'before the gap')} and "
            f"{line_of('gaps.c', 'launches large')})") in between["description"]
    assert "rest" in [place["function"] for place in where]
    assert "perf events are forbidden" in notes(report)["stacks-no-perf"]


def test_without_debug_information_functions_are_named(gpuwhy, pocl):
    report = profile(gpuwhy, *gaps("gaps.c", "-O2"))[1]
    resting = next(row for row in report["lines"] if row["function"] == "rest")
    assert (resting["file"], resting["waits_for"]) == (str(Path("gaps").resolve()), "sleep")
    assert "line" not in resting and total(report, "gpu_ns", function="main") > 0


def test_frames_that_change_size_keep_their_callers(gpuwhy, pocl):
    profile(gpuwhy, *gaps("arrays.c", "-g", "-O0"))
    callers = {(stack[-3], stack[-2].split()[0]) for stack in folded(gpuwhy, "p.gpuwhy")
               if stack[0] == "GPU work"}
    assert callers == {(f"main (arrays.c:{line_of('arrays.c', f'/* {call} */')})", function)
                       for call, function in [("first", "left"), ("second", "right"),
                                              ("third", "left")]}


def test_no_stacks_takes_none(gpuwhy, pocl):
    report = profile(gpuwhy, "--no-stacks", *gaps("gaps.py"))[1]
    assert report["kernels"] and not report["lines"]
    gpuwhy("export", "p.gpuwhy", "-o", "p.csv")
    assert ",frame," not in Path("p.csv").read_text() and ",stack," not in Path("p.csv").read_text()
    assert "has no call stacks" in gpuwhy("export", "p.gpuwhy", "-o", "p.folded", status=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("workers, fix", [(0, "num_workers=4"), (2, "cannot keep up")])
def test_a_slow_data_set_gets_its_line(gpuwhy, pocl, workers, fix):
    gpuwhy.env["OCL_ICD_VENDORS"] = "/etc/OpenCL/vendors"
    report = profile(gpuwhy, ROOT / ".deps/torch/bin/python", PROGRAMS / "loader.py", workers)[1]
    finding = next(each for each in report["findings"] if each.get("cause") == "input")
    first = finding["where"][0]
    assert (first["function"], first["line"], first["state"]) == (
        "__getitem__", line_of("loader.py", "the slow line"), "sleep")
    assert finding["id"] == "gpu-gaps" and fix in finding["fix"]


@pytest.mark.alone
@pytest.mark.parametrize("under, function, lines", [
    ([], "solver::refine", range(15, 24)), ([WITHOUT_PERF], "straggler", [38])])
def test_a_fortran_straggler_gets_its_routine(gpuwhy, under, function, lines):
    subprocess.run(["mpif90.openmpi", "-g", "-O2", PROGRAMS / "straggler.f90", "-o", "app"],
                   check=True)
    Path("job").mkdir()
    isolated(gpuwhy, *under, *LAUNCHERS["ompi-c"], "-n", 2, *PROFILE, "-o", "job/r.gpuwhy", "./app")
    Path("app").unlink()
    finding = findings(gpuwhy.analyze("job"))["straggler"]
    assert finding["ranks"] == [1] and finding["where"][0]["pct"] > 50
    assert finding["where"][0]["function"] == function and finding["where"][0]["line"] in lines
