"""What tracing adds to a job's calls, beside what nsys adds."""
from __future__ import annotations

import os
import statistics
import time

from measure import GPUWHY, ROOT, Words, analyze, start

ISOLATED = ["unshare", "-rn", "sh", "-c", 'ip link set lo up; HOME=$PWD exec "$@"', "sh"]


def under_nsys(*words: object) -> Words:
    """nsys sends telemetry, so it gets no network and a home of its own."""
    nsys = next(ROOT.glob(".deps/nsys/*/host/*/nsys"))
    return [*ISOLATED, nsys, "profile", "-s", "none", "--cpuctxsw=none", "-f", "true", "-o", "nsys",
            *words]


def timed_loop(words: Words) -> tuple[float, float, float]:
    """What a benchmark program measured, and how long after its end the profiler ended."""
    output = start(words).communicate()[0]
    cost, floor, ended = map(float, output.split("pairs ")[1].split()[:3])
    return cost, floor, time.time() - ended


def nvtx() -> None:
    """2 million NVTX pairs, beside nsys."""
    job = [ROOT / "build/libexec/nvtx-pairs", 2_000_000]
    runs = [timed_loop([GPUWHY, "profile", "--force-overwrite", "-o", "n.gpuwhy", *job])
            for _ in range(9)]
    cost, floor, wait = (statistics.median(run[column] for run in runs) for column in range(3))
    report = analyze("n.gpuwhy")
    print(f"{cost:.1f} ns a pair, {cost / floor:.2f}x two reads of the cycle counter ({floor:.1f} "
          f"ns); {report['ranges'][0]['count']} kept and {report['lost']['events']} lost; "
          f"{os.path.getsize('n.gpuwhy') / 2e6:.2f} bytes a pair; tables after {wait * 1e3:.0f} ms",
          flush=True)
    their_cost, _, their_wait = timed_loop(under_nsys("-t", "nvtx", "--stats=true", *job))
    print(f"nsys: {their_cost:.0f} ns a pair ({their_cost / cost:.1f}x); tables after "
          f"{their_wait:.1f} s ({their_wait / wait:.0f}x)")


def names() -> None:
    """NVTX pairs whose names are written into one buffer."""
    for count in 16, 300, 2_000_000:
        runs = [timed_loop([GPUWHY, "profile", "--force-overwrite", "-o", "n.gpuwhy",
                            ROOT / "build/libexec/nvtx-pairs", 2_000_000, count]) for _ in range(9)]
        cost, floor = (statistics.median(run[column] for run in runs) for column in range(2))
        print(f"{count} names in turn: {cost:.1f} ns a pair, {cost / floor:.2f}x two reads of the "
              "cycle counter", flush=True)


def mpi() -> None:
    """The cost that tracing adds to an MPI call, beside nsys's."""
    job = [ROOT / "build/libexec/mpi-calls", 3_000_000]

    def cost(words: Words) -> float:
        return float(start(words).communicate()[0].split("calls ")[1].split()[0])
    forms = ([*ISOLATED, *job],
             [*ISOLATED, GPUWHY, "profile", "-t", "mpi", "--force-overwrite", "-o", "m.gpuwhy",
              *job],
             under_nsys("-t", "mpi", "--mpi-impl=openmpi", *job))
    turns = [[cost(form) for form in forms] for _ in range(5)]
    bare, *traced = (statistics.median(turn[i] for turn in turns) for i in range(len(forms)))
    ours, theirs = (each - bare for each in traced)
    print(f"a call takes {bare:.0f} ns; gpuwhy adds {ours:.0f} ns and loses "
          f"{analyze('m.gpuwhy')['lost']['events']} events; nsys adds {theirs:.0f} ns "
          f"({theirs / ours:.1f}x)")
