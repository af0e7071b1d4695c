"""What call stacks cost a job, and how well its samples agree with py-spy's."""
from __future__ import annotations

import collections
import json
import subprocess
from pathlib import Path

from measure import GPUWHY, ROOT, Words, analyze, start

PROGRAMS = ROOT / "tests/programs/stacks"
PYTHONS = {f"3.{minor}": ROOT / f".deps/python{'' if minor == 11 else f'3.{minor}'}/bin/python"
           for minor in range(9, 15)}
PY_SPY = ROOT / ".deps/py-spy/bin/py-spy"

# Each level is a function of its own, in a file of its own. It runs work() 40 frames deep.
DEEP = """
FOLDER = "/home/someone/project/.venv/lib/python3/site-packages/package/models/layers/"
call = work
for level in range(38):
    names = {"inner": call}
    source = f"def level_{level}(): return inner()"
    exec(compile(source, FOLDER + f"part_{level}.py", "exec"), names)
    call = names[f"level_{level}"]
call()
"""

CALLS = f"""
import ctypes, sys
sys.path.insert(0, {str(PROGRAMS)!r})
import pocl
time_calls = ctypes.CDLL({str(ROOT / "build/libexec/libopencl-calls.so")!r}).time_calls
time_calls.restype = ctypes.c_double
def work(): print(min(time_calls(pocl.queue, 20000) for _ in range(20)))
{DEEP}"""

# The machine's speed drifts by far more than the slowdown. So the job stops its profiler for every
# other tenth of a second, and compares the work that it gets done in each pair of tenths.
BUSY = f"""
import os, statistics, subprocess, time
def rounds():
    count, until = 0, time.perf_counter() + 0.1
    while time.perf_counter() < until:
        for number in range(100): number * number
        count += 1
    return count
def work():
    parent = os.getppid()
    found = subprocess.run(["pgrep", "-P", str(parent), "gpuwhy-recorder"], capture_output=True)
    profiler, pairs = int(found.stdout or parent), []
    # Another process lets it go on, since py-spy may be stopped while it holds this one.
    script = "while read p; do kill -STOP $p; echo; sleep 0.11; kill -CONT $p; echo; done"
    pause = subprocess.Popen(script, shell=True, bufsize=0, stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE)
    for _ in range(300):
        watched = rounds()
        pause.stdin.write(b"%d\\n" % profiler)
        pause.stdout.readline()
        pairs.append((watched, rounds()))
        pause.stdout.readline()
    ratios = [100 * (free / watched - 1) for watched, free in pairs]
    low, median, high = statistics.quantiles(ratios)
    print("slowdown", median, 1.58 * (high - low) / len(ratios) ** 0.5)  # its 95% interval
{DEEP}"""


def calls() -> None:
    """What a Python stack of 40 frames adds to a traced call."""
    def cost(python: Path, *options: str) -> float:
        words: Words = [GPUWHY, "profile", *options, "-o", "/dev/null", python, "-Bc", CALLS]
        return float(start(words).communicate()[0])
    # The versions take turns, so that a slow spell of the machine's does not fall on one of them.
    turns = [{version: (cost(python), cost(python, "--no-stacks"))
              for version, python in PYTHONS.items()} for _ in range(5)]
    for version in PYTHONS:
        with_stacks, without = (min(turn[version][side] for turn in turns) for side in range(2))
        print(f"Python {version}: {with_stacks - without:.0f} ns, on top of {without:.0f} ns")


def slowdown() -> None:
    """A busy Python job, 40 frames deep, under `run` and py-spy, each at 100 samples a second."""
    job: Words = [PYTHONS["3.12"], "-c", BUSY]
    spy: Words = [PY_SPY, "record", "-r", 100, "-f", "raw", "-o", "spy"]
    run: Words = [GPUWHY, "run", "-o"]
    for name, words in (("gpuwhy run --no-stacks", [*run, "n.gpuwhy", "--no-stacks"]),
                        ("gpuwhy run", [*run, "b.gpuwhy"]),
                        ("py-spy", [*spy, "--"]),
                        ("py-spy --nonblocking", [*spy, "--nonblocking", "--"])):
        output = start([*words, *job]).communicate()[0]
        percent, error = map(float, output.split("slowdown ")[1].split()[:2])
        print(f"{name}: {percent:+.1f}% +- {error:.1f}", flush=True)
    more = analyze("b.gpuwhy")["recorder_cpu_s"] - analyze("n.gpuwhy")["recorder_cpu_s"]
    print(f"stacks took the recorder {100 * more / 30:.1f}% of a core more")


def shares(path: str) -> dict[str, float]:
    """Of a folded file: the percentage of known.py's time in which each function was innermost."""
    counts: collections.Counter[str] = collections.Counter()
    for line in Path(path).read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        if "known.py" in stack:
            counts[stack.rsplit(";", 1)[-1].split(" (")[0]] += int(count)
    return {name: 100 * count / sum(counts.values()) for name, count in counts.items()}


def agreement() -> None:
    """The largest difference from py-spy in any function's share of one run."""
    for version, python in PYTHONS.items():
        job: Words = [python, PROGRAMS / "known.py", 600]
        output = start([GPUWHY, "run", "--force-overwrite", "-o", "k.gpuwhy", PY_SPY, "record",
                        "--idle", "-r", 97, "-f", "raw", "-o", "spy", "--", *job]).communicate()[0]
        subprocess.run([GPUWHY, "export", "--force-overwrite", "k.gpuwhy", "-o", "k.folded"],
                       check=True)
        ours, theirs = shares("k.folded"), shares("spy")
        off, name = max((abs(ours.get(name, 0) - theirs.get(name, 0)), name)
                        for name in {*ours, *theirs})
        seconds = sum(json.loads(output[output.index("{"):output.index("}") + 1]).values())
        print(f"Python {version}: {off:.1f} points, in {name}, over {seconds:.0f} s", flush=True)
