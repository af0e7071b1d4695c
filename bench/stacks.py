"""What call stacks cost a job, and how well its samples agree with py-spy's."""
from __future__ import annotations

import collections
import json
import statistics
import subprocess
from pathlib import Path

from measure import GPUWHY, ROOT, Words, analyze, start

PROGRAMS = ROOT / "tests/programs/stacks"
PYTHONS = {f"3.{minor}": ROOT / f".deps/python{'' if minor == 11 else f'3.{minor}'}/bin/python"
           for minor in range(9, 15)}
PY_SPY = ROOT / ".deps/py-spy/bin/py-spy"

# Each level is a function of its own, in a file of its own. It runs work() 40 frames deep.
DEEP = """
call = work
for level in range(38):
    names = {"inner": call}
    exec(compile(f"def level_{level}(): return inner()", f"/model/layers/part_{level}.py", "exec"), names)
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

# The machine's speed drifts by more than the slowdown, so the job counts the time that it loses: the
# part of each round that is beyond the usual round, as an interruption or a stop makes it.
BUSY = f"""
import statistics, time
def work():
    ends, until = [time.perf_counter()], time.perf_counter() + 3
    while ends[-1] < until:
        for number in range(100): number * number
        ends.append(time.perf_counter())
    rounds = [end - start for start, end in zip(ends, ends[1:])]
    limit = 3 * statistics.median(rounds)
    print("busy", len(rounds), sum(each for each in rounds if each > limit) / 3)
{DEEP}"""


def calls() -> None:
    """What a Python stack of 40 frames adds to a traced call."""
    for version, python in PYTHONS.items():
        def cost(*options: str) -> float:
            return min(float(start([GPUWHY, "profile", *options, "-o", "/dev/null", python, "-Bc",
                                    CALLS]).communicate()[0]) for _ in range(3))
        without = cost("--no-stacks")
        print(f"Python {version}: {cost() - without:.0f} ns, on top of {without:.0f} ns", flush=True)


def slowdown() -> None:
    """A busy Python job, 40 frames deep, under `run` and under py-spy; both take 100 samples a second."""
    job: Words = [PYTHONS["3.12"], "-c", BUSY]
    spy: Words = [PY_SPY, "record", "-r", 100, "-f", "raw", "-o", "spy"]
    ways: dict[str, Words] = {
        "bare": job, "gpuwhy run --no-stacks": [GPUWHY, "run", "--no-stacks", "-o", "/dev/null", *job],
        "gpuwhy run": [GPUWHY, "run", "--force-overwrite", "-o", "b.gpuwhy", *job],
        "py-spy": [*spy, "--", *job], "py-spy --nonblocking": [*spy, "--nonblocking", "--", *job]}
    runs = collections.defaultdict(list)
    for _ in range(15):
        for name, words in ways.items():
            output = start(words).communicate()[0]
            runs[name].append([float(word) for word in output.split("busy ")[1].split()[:2]])
    for name, each in runs.items():
        ratios = [bare[0] / own[0] - 1 for bare, own in zip(runs["bare"], each)]
        lost = statistics.median(own[1] - bare[1] for bare, own in zip(runs["bare"], each))
        low, middle, high = (100 * cut for cut in statistics.quantiles(ratios))
        if name != "bare":
            print(f"{name}: {100 * lost:+.2f}% of its time lost to interruptions; {middle:+.1f}% "
                  f"slower (quartiles {low:+.1f}% and {high:+.1f}%)")
    report = analyze("b.gpuwhy")
    print(f"the recorder took {100 * report['recorder_cpu_s'] / report['duration_s']:.1f}% of a core")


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
