"""The time and memory that analysis takes."""
from __future__ import annotations

import json
import os
import subprocess
import time
from typing import Callable

from measure import GPUWHY, ROOT, analyze, best_time, fastest, has_samples, measured

# In GPUWHY_SAMPLES.
TRACES = "traces/h100_qwen.json.gz", "traces/nsys_2gpu_before.sqlite"
TRAINING_TRACE = "pytorch/h100_owlv2.json.gz"  # has steps, shapes and Python frames


def day() -> None:
    """A day of 8 GPUs and 64 cores at the default interval."""
    subprocess.run([ROOT / "build/libexec/make-recording", "day.gpuwhy", "8", "1d"], check=True)
    ours = best_time([GPUWHY, "analyze", "day.gpuwhy"])
    drawn = best_time([GPUWHY, "analyze", "day.gpuwhy", "--force-overwrite", "-o", "day.png"])
    floor = best_time(["zstd", "-tq", "day.gpuwhy"])
    print(f"{os.path.getsize('day.gpuwhy') / 1e6:.0f} MB: analysed in {ours:.2f} s, "
          f"{ours / floor:.1f}x `zstd -t` ({floor:.2f} s); with a PNG, {drawn:.2f} s")


def repeat_trace(name: str, events: int, *words: str) -> int:
    path = ROOT / os.environ["GPUWHY_SAMPLES"] / name
    return int(subprocess.check_output([ROOT / "build/libexec/repeat-trace", path, str(events),
                                        "t.gpuwhy", *words]))


def events() -> None:
    """Bytes an event in real traces, and 100 million events made by repeating each."""
    if not has_samples():
        return
    for name in *TRACES, TRAINING_TRACE:
        count = repeat_trace(name, 0, "--no-names")
        print(f"{name}: {os.path.getsize('t.gpuwhy') / count:.2f} bytes an event, names aside")
        count = repeat_trace(name, 100_000_000)
        _, cpu, megabytes = measured([GPUWHY, "analyze", "t.gpuwhy"])
        print(f"  {count / cpu / 1e6:.1f} million events a CPU second, in {megabytes:.0f} MB; "
              f"{cpu / measured(['zstd', '-tq', 't.gpuwhy'])[1]:.1f}x `zstd -t`", flush=True)


def pytorch() -> None:
    """A gzipped PyTorch trace of 54 MB, with operators, shapes and Python frames."""
    if not has_samples():
        return
    for name in "compiled_ddp.json.gz", "h100_owlv2.json.gz":
        path = ROOT / os.environ["GPUWHY_SAMPLES"] / "pytorch" / name
        _, cpu, megabytes = fastest([GPUWHY, "analyze", path], 9)
        print(f"{name}: {cpu:.2f} CPU seconds, in {megabytes:.0f} MB; "
              f"{cpu / fastest(['zcat', path], 9)[1]:.1f}x zcat")


def span() -> None:
    """0.1 s from the middle of a recording of 10 million events, and all of it."""
    if not has_samples():
        return
    for name in TRACES:
        repeat_trace(name, 10_000_000)
        middle = analyze("t.gpuwhy")["duration_s"] / 2
        whole = fastest([GPUWHY, "analyze", "t.gpuwhy"])[0]
        part = fastest([GPUWHY, "analyze", f"--from={middle:.3f}", f"--to={middle + 0.1:.3f}",
                        "t.gpuwhy"])[0]
        print(f"{name}: {part * 1e3:.0f} ms, against {whole:.2f} s: {whole / part:.0f}x sooner")


def ranks() -> None:
    """1,024 files of 100,000 events."""
    os.mkdir("ranks")
    subprocess.run([ROOT / "build/libexec/make-ranks", "ranks", "1024", "100000"], check=True)
    wall, _, megabytes = measured([GPUWHY, "analyze", "ranks"])
    floor = measured(["zstd", "-tqr", "ranks"])[0]
    print(f"summarised in {wall:.1f} s and {megabytes:.0f} MB; {wall / floor:.1f}x `zstd -t`")


def hang() -> None:
    """1,024 ranks that hang for a minute after 1,000 events, and are sampled throughout."""
    os.mkdir("hang")
    subprocess.run([ROOT / "build/libexec/make-ranks", "hang", "1024", "1000", "700"], check=True)
    wall, _, megabytes = fastest([GPUWHY, "analyze", "hang"])
    floor = measured(["zstd", "-tqr", "hang"])[0]
    finding = analyze("hang")["findings"][0]
    print(f"{finding['id']} of ranks {finding['ranks']}, in {len(finding['stacks'])} stacks, found "
          f"in {wall:.2f} s and {megabytes:.0f} MB; {wall / floor:.1f}x `zstd -t`")


def threads() -> None:
    """128 files of 400,000 events, on one thread and on all the cores."""
    os.mkdir("ranks128")
    subprocess.run([ROOT / "build/libexec/make-ranks", "ranks128", "128", "400000"], check=True)
    alone = fastest([GPUWHY, "analyze", "-j", "1", "ranks128"])[0]
    wall, cpu, megabytes = fastest([GPUWHY, "analyze", "ranks128"])
    print(f"{wall:.2f} s and {megabytes:.0f} MB, using {cpu / wall:.2f} of "
          f"{len(os.sched_getaffinity(0))} cores; {alone / wall:.2f}x as fast as one thread")


def scale() -> None:
    """Each kind of input at a usual size, and at ten times that."""
    def make(program: str, *words: object) -> None:
        subprocess.run([ROOT / "build/libexec" / program, *map(str, words)], check=True)

    def samples(times: int) -> None:
        make("make-recording", "input", 8, f"{2 * times}h")

    def log(times: int) -> None:
        with open("input", "w") as out:
            out.write("timestamp, index, utilization.gpu [%], power.draw [W]\n")
            for row in range(700_000 * times):
                at = time.strftime("%Y/%m/%d %H:%M:%S.000", time.gmtime(1.7e9 + row // 8))
                out.write(f"{at}, {row % 8}, {row % 101} %, {100 + row % 251}.25 W\n")

    def gpus(times: int) -> None:
        with open("input", "w") as out:
            out.write("timestamp, index, utilization.gpu [%], power.draw [W]\n")
            for row in range(40_000 * times):
                second, gpu = divmod(row, 400 * times)
                at = time.strftime("%Y/%m/%d %H:%M:%S.000", time.gmtime(1.7e9 + second))
                out.write(f"{at}, {gpu}, {row % 101} %, {100 + row % 251}.25 W\n")

    def trace(times: int, order: Callable[[range], list[int]] = list) -> None:
        with open("input", "w") as out:
            out.write("[")
            for link in order(range(400_000 * times)):
                out.write(json.dumps({
                    "ph": "X", "cat": "kernel" if link % 2 else "cuda_runtime", "pid": 0, "tid": 7,
                    "name": f"k{link % 200}", "ts": 10 * link, "dur": 1 + link % 8,
                    "args": {"correlation": link // 2}}) + ",\n")

    def trace_by_category(times: int) -> None:
        trace(times, lambda links: [*links[::2], *links[1::2]])

    def events(times: int) -> None:
        os.mkdir("input")
        make("make-ranks", "input", 2, 3_000_000 * times)

    def ranks(times: int) -> None:
        os.mkdir("input")
        make("make-ranks", "input", 512 * times, 10_000)

    kinds: list[Callable[[int], None]] = [samples, log, gpus, trace, trace_by_category, events,
                                          ranks]
    for kind in kinds:
        results = []
        for times in 1, 10:
            subprocess.run(["rm", "-rf", "input"], check=True)
            kind(times)
            results.append(min(measured([GPUWHY, "analyze", "input"])[1:] for _ in range(2)))
        (seconds, megabytes), (more_seconds, more_megabytes) = results
        print(f"{kind.__name__}: {seconds:.2f} s and {megabytes:.0f} MB, then "
              f"{more_seconds / seconds:.1f}x the time and {more_megabytes:.0f} MB", flush=True)
