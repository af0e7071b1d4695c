"""Comparing jobs, and listing many."""
import json
import os
import subprocess
from collections import Counter
from pathlib import Path
from statistics import median

from measure import GPUWHY, ROOT, measured, start

PAIRS, STEPS, JOBS = 20, 500, 500


def train(batches: int, *wrapper: object) -> float:
    """Returns the median step, by the script's own clock."""
    process = start([*wrapper, ROOT / ".deps/torch/bin/python", ROOT / "bench/training_steps.py",
                     batches, STEPS])
    return float(process.communicate()[0])


def gate() -> None:
    """diff --fail-if 'step.time>5%' on pairs of real PyTorch runs, alike and 10% slower"""
    outcomes: dict[int, list[tuple[str, float]]] = {10: [], 11: []}
    bare = []
    profile = GPUWHY, "profile", "--force-overwrite", "-o"
    for _ in range(PAIRS):
        bare.append(100 * abs(train(10) / train(10) - 1))
        for batches, found in outcomes.items():
            train(10, *profile, "before.gpuwhy")
            train(batches, *profile, "after.gpuwhy")
            check, = json.loads(subprocess.run(
                [GPUWHY, "diff", "--json", "--fail-if", "step.time>5%", "before.gpuwhy",
                 "after.gpuwhy"], capture_output=True).stdout)["gate"]["checks"]
            found.append((check["outcome"], check["change_pct"]))
    for name, found in zip(("identical", "10% slower"), outcomes.values()):
        counts, changes = Counter(each[0] for each in found), [each[1] for each in found]
        print(f"{name}: of {PAIRS} pairs, {counts['pass']} pass, {counts['inconclusive']} are "
              f"inconclusive and {counts['fail']} fail; changes from {min(changes):+.1f}% to "
              f"{max(changes):+.1f}%, median {median(changes):+.1f}%")
    print(f"with no gpuwhy, identical runs differ by {median(bare):.1f}% in the median and "
          f"{max(bare):.1f}% at most; {sum(each > 5 for each in bare)} pairs by over 5%")


def jobs() -> None:
    """jobs on 500 recordings of 4 GPUs for an hour, against analyze on each"""
    subprocess.run([ROOT / "build/libexec/make-recording", "hour.gpuwhy", "4", "1h"], check=True)
    for folder, count in ("few", JOBS // 10), ("many", JOBS):
        Path(folder).mkdir()
        for number in range(count):
            os.link("hour.gpuwhy", f"{folder}/{number}.gpuwhy")
    assert len(json.loads(subprocess.check_output([GPUWHY, "jobs", "--json", "few"]))["jobs"]) == 50
    each = [measured([GPUWHY, "analyze", "--json", path]) for path in Path("many").iterdir()]
    wall, cpu, peak = measured([GPUWHY, "jobs", "--json", "many"])
    separately = sum(one[1] for one in each)
    print(f"jobs: {wall:.1f} s on {cpu / wall:.2f} cores; {cpu:.1f} s of CPU, which is "
          f"{cpu / separately:.2f} times the {separately:.1f} s of analysing each")
    print(f"memory: {peak:.0f} MB, against {measured([GPUWHY, 'jobs', 'few'])[2]:.0f} MB for a "
          f"tenth as many jobs, and {each[0][2]:.0f} MB for analysing one")
