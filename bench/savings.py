"""Holds the savings that gpuwhy predicts for the examples against what their mends really save."""
from __future__ import annotations

import re
import shutil
import statistics
import subprocess
from typing import NamedTuple

from measure import GPUWHY, ROOT, analyze
from tracing import ISOLATED

REPEATS = 9


class Mend(NamedTuple):
    """An example's switches before and after one mend, and the finding that should advise it."""
    program: str
    finding: str
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ("--mended",)
    launcher: tuple[str, ...] = ()


MENDS = [Mend("serial-input", "gpu-gaps"), Mend("tiny-launches", "launch-bound"),
         Mend("needless-sync", "host-sync"), Mend("blocking-copy", "host-sync"),
         Mend("two-faults", "transfer-bound"),
         Mend("two-faults", "gpu-gaps", ("--mended",), ("--mended-twice",)),
         Mend("uneven-ranks", "straggler",
              launcher=(*ISOLATED, "mpirun.openmpi", "--allow-run-as-root", "-n", "2"))]


def command(mend: Mend, switches: tuple[str, ...]) -> list[str]:
    return [str(ROOT / "build/examples" / mend.program), *switches]


def loop_seconds(words: list[str]) -> float:
    return float(re.findall(r"steps in ([\d.]+) s", subprocess.check_output(words, text=True))[0])


def measured_pct(mend: Mend) -> float:
    """By the program's own clock, with no gpuwhy."""
    before = loop_seconds([*mend.launcher, *command(mend, mend.before)])
    return 100 * (1 - loop_seconds([*mend.launcher, *command(mend, mend.after)]) / before)


def predicted_pct(mend: Mend) -> float | None:
    """None if the first finding is not the one that the mend is for."""
    shutil.rmtree("e", ignore_errors=True)
    subprocess.run([*mend.launcher, str(GPUWHY), "profile", "--stats=false", "-o", "e/%r.gpuwhy",
                    *command(mend, mend.before)], check=True, capture_output=True)
    findings = analyze("e")["findings"]
    if not findings or findings[0]["id"] != mend.finding:
        return None
    return float(findings[0]["evidence"]["saving_pct"])


def spread(percents: list[float]) -> str:
    return f"{statistics.median(percents):.1f}% ({min(percents):.0f} to {max(percents):.0f})"


def savings() -> None:
    """Each example's predicted saving, beside the measured one: the median and range of 9 turns."""
    for mend in MENDS:
        label = " ".join([mend.program, *mend.after])
        measured_pct(mend)  # PoCL compiles a kernel at its first launch, and caches it
        turns = [(predicted_pct(mend), measured_pct(mend)) for _ in range(REPEATS)]
        predicted = [percent for percent, _ in turns if percent is not None]
        measured = [percent for _, percent in turns]
        print(f"{label}: {mend.finding} came first in {len(predicted)} of {REPEATS}", end="")
        if predicted:
            print(f"; predicted {spread(predicted)}, measured {spread(measured)}: "
                  f"{statistics.median(predicted) / statistics.median(measured):.2f}x", end="")
        print(flush=True)
