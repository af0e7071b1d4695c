"""pytorch_check.py GPUWHY PYTHON SECONDS: the part of gpu-check that needs PyTorch with CUDA.

It works in the current folder, takes at most SECONDS, and ends each verdict with ok or FAIL."""
from __future__ import annotations

import contextlib
import ctypes
import functools
import json
import math
import os
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path
from typing import Any, Callable, Dict

GPUWHY, PYTHON = sys.argv[1:3]
DEADLINE = time.monotonic() + float(sys.argv[3])
TRAINING = PYTHON, str(Path(__file__).with_name("training.py"))
FAULTY = PYTHON, str(Path(__file__).with_name("faults.py"))
SCENES = ["eager", "graph", "compiled"]
# Each planted fault, and the finding that should come first.
FAULTS = {"loader": "gpu-gaps", "launches": "launch-bound", "item": "host-sync"}

Facts = Dict[str, Any]


def verdict(good: bool, text: str) -> None:
    print(f"{text}  {'ok' if good else 'FAIL'}", flush=True)


def patience(most: float) -> float:
    return max(min(most, DEADLINE - time.monotonic()), 0)


def start(name: str, *words: str) -> subprocess.Popen[bytes]:
    with open(f"{name}.out", "w") as out, open(f"{name}.log", "w") as log:
        return subprocess.Popen(words, stdout=out, stderr=log, start_new_session=True)


def lines_of(name: str) -> list[Facts]:
    return [json.loads(line) for line in Path(f"{name}.out").read_text().splitlines()
            if line.startswith("{") and line.endswith("}")]


@functools.lru_cache(maxsize=None)
def run(name: str, command: str, *words: str,
        job: tuple[str, str] = TRAINING) -> dict[str, Facts]:
    """What each scene said. `command` is gpuwhy's, or empty for a bare job."""
    wrapper = [GPUWHY, command, "-o", f"{name}.gpuwhy"] if command else []
    process = start(name, *wrapper, *job, *words)
    try:
        status = process.wait(patience(90))
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        status = process.wait()
    said = {line["scene"]: line for line in lines_of(name)}
    if status or not said:
        print(f"{name}: status {status}\n{Path(f'{name}.log').read_text()[-1500:]}")
    return said


def analyze(name: str) -> Facts:
    report: Facts = json.loads(subprocess.check_output(
        [GPUWHY, "analyze", "--json", f"{name}.gpuwhy"], timeout=30))
    return report


def range_of(report: Facts, name: str) -> Facts:
    return next((row for row in report["ranges"] if row["name"] == name), {})


def read_counters() -> dict[str, float]:
    """Each GPU's joules, by UUID, straight from NVML."""
    nvml, counters = ctypes.CDLL("libnvidia-ml.so.1"), {}
    count, gpu, millijoules = ctypes.c_uint(), ctypes.c_void_p(), ctypes.c_ulonglong()
    uuid = ctypes.create_string_buffer(96)
    nvml.nvmlInit_v2()
    nvml.nvmlDeviceGetCount_v2(ctypes.byref(count))
    for index in range(count.value):
        if not (nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(gpu))
                or nvml.nvmlDeviceGetUUID(gpu, uuid, len(uuid))
                or nvml.nvmlDeviceGetTotalEnergyConsumption(gpu, ctypes.byref(millijoules))):
            counters[uuid.value.decode()] = millijoules.value / 1000
    return counters


def check_energy() -> None:
    began, before = time.monotonic(), read_counters()
    run("run", "run", "eager")
    after, seconds = read_counters(), time.monotonic() - began
    gpus = [gpu for gpu in analyze("run")["gpus"] if gpu["in_job"]]
    verdict(bool(gpus), f"GPUs counted as the job's: {len(gpus)}")
    for gpu in gpus:
        if gpu["uuid"] not in before:
            print(f"WARNING: GPU {gpu['index']} has no energy counter.")
            continue
        theirs = after[gpu["uuid"]] - before[gpu["uuid"]]
        # The counter was read outside the recording, and moves in steps of 0.1 s.
        outside = (seconds - gpu["energy"]["covered_s"] + 0.2) * gpu["metrics"]["power_w"]["max"]
        verdict(-0.03 * theirs - 0.2 * gpu["metrics"]["power_w"]["max"]
                <= theirs - gpu["energy_j"] <= 0.03 * theirs + outside,
                f"GPU {gpu['index']}: {gpu['energy_j']:.0f} J by gpuwhy ({gpu['energy']['source']})"
                f", {theirs:.0f} J by the card's counter")


def check_slowdown() -> None:
    bare = run("bare", "", "eager")["eager"]["step_s"]
    print(f"A step takes {1000 * bare:.3f} ms bare.")
    for command, scenes in ("run", ["eager"]), ("profile", SCENES):
        step = run(command, command, *scenes)["eager"]["step_s"]
        print(f"Slowdown under {command}: {100 * (step / bare - 1):+.1f}%")


def check_scene(scene: str) -> None:
    theirs = run("profiler", "", *SCENES, "--profiler")[scene]
    run("profile", "profile", *SCENES)
    ours = range_of(analyze("profile"), scene)
    count, nanoseconds = ours.get("gpu_count", 0), ours.get("gpu_ns", 0)
    verdict(count == theirs["gpu_count"] > 0,
            f"{scene}: {count} kernels and copies, {theirs['gpu_count']} by torch.profiler")
    verdict(abs(nanoseconds - theirs["gpu_ns"]) <= 0.1 * theirs["gpu_ns"],
            f"{scene}: {nanoseconds / 1e6:.1f} ms on the GPU, {theirs['gpu_ns'] / 1e6:.1f} ms by "
            "torch.profiler")


def check_losses() -> None:
    report = analyze("profile")
    for note in report["notes"]:
        print(f"note {note['code']}: {note['message']}")
    verdict(report["complete"] and report["lost"]["events"] == 0,
            f"events lost: {report['lost']['events']}")


def check_lines() -> None:
    """The backward pass counts too, though its thread has no Python frames."""
    report = analyze("profile")
    total = sum(row["total_ns"] for row in report["kernels"] + report["transfers"])
    share = sum(line.get("gpu_ns", 0) for line in report["lines"]
                if line["file"].endswith(".py")) / total
    verdict(share >= 0.98, f"GPU time that has a Python line: {100 * share:.0f}%")


def check_workers() -> None:
    expected = run("workers", "profile", "workers")["workers"]["gpu_count"]
    count = range_of(analyze("workers"), "workers").get("gpu_count", 0)
    verdict(count == expected, f"forked workers: {count} kernels of {expected}")


def check_own_profiler() -> None:
    bare = run("profiler", "", *SCENES, "--profiler")["eager"]["gpu_count"]
    count = run("both", "profile", "eager", "--profiler")["eager"]["gpu_count"]
    verdict(count == bare, f"torch.profiler under gpuwhy: {count} kernels and copies, {bare} bare")
    report = analyze("both")
    codes = [note["code"] for note in report["notes"]]
    verdict("cupti-gave-way" in codes and bool(report["kernels"]),
            f"gpuwhy kept what came before, and its notes are {codes}")


def wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + patience(seconds)
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def is_running(pid: int) -> bool:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def recorder_of(parent: int) -> int:
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            fields = path.read_text().split()
            if fields[1] == "(gpuwhy-recorder)" and int(fields[3]) == parent:
                return int(fields[0])
    raise LookupError("there is no recorder")


def check_kill() -> None:
    process = start("killed", GPUWHY, "profile", "-o", "killed.gpuwhy", *TRAINING, "endless")
    try:
        wait_for(lambda: len(lines_of("killed")) > 250 or process.poll() is not None, 60)
        killed_at = time.time()
        os.kill(recorder_of(process.pid), signal.SIGKILL)
        process.kill()
        steps = lines_of("killed")
        verdict(wait_for(lambda: not is_running(steps[0]["pid"]), 10),
                "kill -9 of gpuwhy ends the job")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    report = analyze("killed")
    row, eager = range_of(report, "endless"), range_of(analyze("profile"), "eager")
    per_step = eager["gpu_count"] / int(os.environ.get("GPU_CHECK_STEPS", 500))
    kept = min(row.get("count", 0), int(row.get("gpu_count", 0) / per_step))
    lost = killed_at - steps[min(kept, len(steps) - 1)]["time"]
    verdict(kept > 0 and lost <= 1,
            f"kill -9 of everything: the last {lost:.2f} s of steps were lost")


def check_saving(fault: str) -> None:
    """The answer, the fix and the diff; then the predicted saving beside the measured one."""
    if patience(60) < 60:
        print(f"WARNING: there was no time left for '{fault}', a planted fault.")
        return
    mended = f"{fault}-mended"
    bare = run("faults", "", *FAULTS, *(f"{each}-mended" for each in FAULTS), job=FAULTY)
    measured = 100 * (1 - bare[mended]["step_s"] / bare[fault]["step_s"])
    for scene in fault, mended:
        run(scene, "profile", scene, job=FAULTY)
    report = analyze(fault)
    first: Facts = next(iter(report["findings"]), {})
    print(f"\n{fault}: {report['verdict']}\n{first.get('message')}\nFix: {first.get('fix')}",
          flush=True)
    subprocess.run([GPUWHY, "diff", f"{fault}.gpuwhy", f"{mended}.gpuwhy"], timeout=30, check=True)
    verdict(first.get("id") == FAULTS[fault], f"{fault}: the first finding is {first.get('id')}")
    if fault == "loader":
        functions = [place.get("function") for place in first.get("where", [])]
        verdict(functions[:1] == ["work_on_the_host"],
                f"{fault}: the first finding names {functions}")
    predicted = first.get("evidence", {}).get("saving_pct", math.nan)
    verdict(abs(predicted - measured) <= 0.2 * measured,
            f"{fault}: the fix saves {predicted:.1f}% by gpuwhy, {measured:.1f}% by the clock")


def main() -> None:
    if "eager" not in run("bare", "", "eager"):
        print(f"WARNING: {PYTHON} has no PyTorch with CUDA. GPU_CHECK_PYTHON names another.")
        return
    checks: dict[str, Callable[[], None]] = {
        "energy": check_energy, "slowdown": check_slowdown, "workers": check_workers,
        "kill -9": check_kill,
        **{scene: functools.partial(check_scene, scene) for scene in SCENES},
        "losses": check_losses, "lines": check_lines,
        "the job's own profiler": check_own_profiler,
        **{fault: functools.partial(check_saving, fault) for fault in FAULTS}}
    for name, check in checks.items():
        try:
            check()
        except Exception:
            verdict(False, f"{name}: {traceback.format_exc(limit=-1)}")


main()
