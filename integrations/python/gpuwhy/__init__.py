"""Records a block of a Python program, and reads recordings, by running the gpuwhy program."""
from __future__ import annotations

import contextlib
import json
import logging
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

__all__ = ["Error", "Measurement", "load", "measure"]

_START_LIMIT_S = 30.0
_STOP_LIMIT_S = 30.0
_ANALYSIS_LIMIT_S = 300.0
# An energy counter rises in steps of 0.1 s, which is over 1% of a shorter block.
_SHORTEST_FOR_COUNTER_S = 10.0
# Notes which say that the figures are missing, or are not this process's alone.
_NOTES_TO_LOG = {"sensor-failed", "no-gpu-used", "gpu-shared", "owner-unknown"}
_RANK_VARIABLE = re.compile(r"(\w+_)?(RANK|RANKID|PROCID)")

_log = logging.getLogger(__name__)


class Error(Exception):
    """The gpuwhy program failed, or was not found. The text is the program's own message."""


def _program() -> str:
    """The one that was installed with this module, in PREFIX/lib/pythonX.Y/site-packages or in
    PREFIX/share/gpuwhy/python. It need not be on PATH."""
    here = Path(__file__).resolve()
    is_installed = here.parts[-5:-4] in [("lib",), ("lib64",), ("share",)]
    for name in [f"{here.parents[4]}/bin/gpuwhy", "gpuwhy"] if is_installed else ["gpuwhy"]:
        if found := shutil.which(name):
            return found
    raise Error("the gpuwhy program is neither installed with this module nor on PATH")


def _run(words: Sequence[str], **options: Any) -> str:
    """Returns the standard output of gpuwhy. Its own session keeps it from the user's Ctrl-C."""
    try:
        done = subprocess.run([_program(), *words], stdin=subprocess.DEVNULL, capture_output=True,
                              start_new_session=True, encoding="utf-8", errors="replace", **options)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Error(str(error)) from error
    # Where SIGCHLD is ignored, every status seems to be 0.
    if done.returncode != 0 or not done.stdout:
        raise Error(re.sub(r"(?m)^gpuwhy: ", "", done.stderr).strip()
                    or f"gpuwhy {words[0]} ended with status {done.returncode}")
    return str(done.stdout)


def _analyze(path: str | os.PathLike[str], *options: str, **how: Any) -> dict[str, Any]:
    words = ["analyze", "--json", *options, "--", os.fspath(path)]
    result: dict[str, Any] = json.loads(_run(words, **how))
    return result


def load(path: str | os.PathLike[str], *options: str) -> dict[str, Any]:
    """What `gpuwhy analyze --json OPTIONS PATH` prints, for a recording, a trace, a log or a
    folder. Raises Error if it cannot be read."""
    return _analyze(path, *options)


def _reserve(wanted: Path) -> Path:
    """Creates the first of NAME.gpuwhy, NAME-2.gpuwhy and so on that does not exist."""
    path, number = wanted, 1
    while True:
        with contextlib.suppress(FileExistsError):
            path.touch(exist_ok=False)
            return path
        number += 1
        path = wanted.with_stem(f"{wanted.stem}-{number}")


def _running_since(pid: int) -> bytes | None:
    """A process's start time, which tells it from a later one with its pid. None once it ends."""
    with contextlib.suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        if fields and fields[0] not in (b"Z", b"X"):
            return fields[19]
    return None


class _Recorder:
    """`gpuwhy monitor` of this process. It is detached, so that it does not count as one of the
    process's children, and it ends by itself if the process is killed."""

    def __init__(self, path: Path, options: Sequence[str]) -> None:
        # Recorders that know themselves as ranks of one job leave the sampling to one of them.
        env = {key: text for key, text in os.environ.items() if not _RANK_VARIABLE.fullmatch(key)}
        self._pid = int(_run(["monitor", "--pid", str(os.getpid()), "--detach", *options,
                              "-o", str(path).replace("%", "%%")], env=env, timeout=_START_LIMIT_S))
        self._since = _running_since(self._pid)

    def _is_running(self) -> bool:
        return self._since is not None and _running_since(self._pid) == self._since

    def stop(self) -> None:
        for number in signal.SIGTERM, signal.SIGKILL:
            deadline = time.monotonic() + _STOP_LIMIT_S
            with contextlib.suppress(ProcessLookupError):
                if self._is_running():
                    os.kill(self._pid, number)
            while self._is_running() and time.monotonic() < deadline:
                time.sleep(0.002)
        # A container's first process inherits every orphan.
        if os.getpid() == 1:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(self._pid, os.WNOHANG)


def _analyze_span(path: Path, start_unix_s: float, duration_s: float) -> dict[str, Any]:
    """--from counts from the run's start, so that is asked first."""
    began = _analyze(path, "--to", "1ms", timeout=_ANALYSIS_LIMIT_S)["runs"][0]["start_unix_s"]
    start = max(start_unix_s - began, 0)
    return _analyze(path, "--from", f"{start:.6f}", "--to", f"{start + duration_s + 1e-6:.6f}",
                    timeout=_ANALYSIS_LIMIT_S)


def _of_each(devices: Sequence[Any], metric: str, statistic: str) -> list[float]:
    """Empty unless it is known of them all, since a total of some would pass for the whole."""
    values = [device["metrics"].get(metric, {}).get(statistic) for device in devices]
    return [] if None in values else values


def _mean_watts(gpu: Mapping[str, Any], duration_s: float) -> float | None:
    """None unless the readings cover the block, but for its edges or the odd gap."""
    covered_s = gpu.get("energy", {}).get("covered_s", 0)
    if covered_s <= 0 or duration_s - covered_s > max(1, duration_s / 100):
        return None
    readings = _of_each([gpu], "power_w", "mean")
    if readings and duration_s < _SHORTEST_FOR_COUNTER_S:
        return readings[0]
    return float(gpu["energy_j"] / covered_s)


def _counted_gpus(result: Mapping[str, Any]) -> list[Any]:
    """Ranks are often all given every GPU, and each takes one. So those that this process was seen
    on count, if there are any."""
    given = [gpu for gpu in result["gpus"] if gpu["in_job"]]
    return [gpu for gpu in given
            if any(process["owner"] == "job" for process in gpu["processes"])] or given


def _figures(result: Mapping[str, Any], duration_s: float) -> Iterator[tuple[str, float]]:
    gpus = _counted_gpus(result)
    watts = [mean for gpu in gpus if (mean := _mean_watts(gpu, duration_s)) is not None]
    if gpus:
        yield "gpu_count", len(gpus)
    if len(watts) < len(gpus):
        _log.warning("gpuwhy: the power readings do not cover the block, so it has no energy")
    elif watts:
        yield "gpu_power_w", sum(watts)
        yield "gpu_energy_j", sum(watts) * duration_s
    if values := _of_each(gpus, "util_pct", "mean"):
        yield "gpu_util_pct", sum(values) / len(values)
    if values := _of_each(gpus, "mem_used_bytes", "max"):
        yield "gpu_mem_peak_bytes", max(values)
    if values := _of_each(result["ranks"], "job_cpu_cores", "mean"):
        yield "cpu_cores", sum(values)
    if values := _of_each(result["ranks"], "job_ram_bytes", "max"):
        yield "ram_peak_bytes", max(values)


class Measurement:
    """What was measured of a block. `metrics` and `result` are empty until the block ends."""

    def __init__(self) -> None:
        self.metrics: dict[str, float] = {}
        """Flat and finite, for an experiment tracker. What is unknown is absent."""
        self.result: dict[str, Any] = {}
        """The whole analysis of the block, as load() gives it."""
        self.path: Path | None = None
        """The recording, if it is kept."""

    def _take(self, result: dict[str, Any]) -> None:
        self.result = result
        may_be_shared = any(gpu.get("shared", True) for gpu in _counted_gpus(result))
        for note in result["notes"]:
            if note["code"] in _NOTES_TO_LOG and (may_be_shared or note["code"] != "gpu-shared"):
                _log.warning("gpuwhy: %s", note["message"])
        if not result["complete"]:
            raise Error("the recording was cut short")
        self.metrics.update((name, float(value))
                            for name, value in _figures(result, self.metrics["duration_s"]))


@contextlib.contextmanager
def _harmless() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _log.warning("gpuwhy: only the block's duration is known: %s", error)


@contextlib.contextmanager
def measure(output: str | os.PathLike[str] | None = None, *,
            labels: Mapping[str, object] | None = None, interval: float = 0.01,
            stacks: bool = True) -> Iterator[Measurement]:
    """Records this process and its descendants while the block runs.

    `output` keeps the recording, with `labels`; a number is added to a name that is taken.
    `interval` is the seconds between power readings. If recording fails, the block still runs, and
    a warning is logged.
    """
    options = ["--interval", str(interval), *([] if stacks else ["--no-stacks"]),
               *(f"--label={key}={value}" for key, value in (labels or {}).items())]
    kept = None if output is None else Path(output).absolute()
    measurement, owner = Measurement(), os.getpid()
    folder = recorder = None
    try:
        with _harmless():
            if kept:
                kept.parent.mkdir(parents=True, exist_ok=True)
            folder = tempfile.mkdtemp(prefix="gpuwhy-", dir=kept.parent if kept else None)
            path = Path(folder, "block.gpuwhy").absolute()
            recorder = _Recorder(path, options)
            # The recorder follows its file, and so several processes may ask for one name at once.
            if kept:
                path = measurement.path = path.replace(_reserve(kept))
                os.rmdir(folder)
        start_unix_s, start = time.time(), time.monotonic()
        try:
            yield measurement
        finally:
            duration_s = measurement.metrics["duration_s"] = time.monotonic() - start
            # A forked child may leave the block too, while its parent is still in it.
            if recorder and os.getpid() == owner:
                with _harmless():
                    recorder.stop()
                    measurement._take(_analyze_span(path, start_unix_s, duration_s))
    finally:
        if folder and os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)
