"""Records a block of a Python program, and reads recordings, by running the gpuwhy program."""
from __future__ import annotations

import contextlib
import itertools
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
from typing import IO, Any

__all__ = ["Error", "Measurement", "load", "measure"]

_START_LIMIT_S = 30.0
_STOP_LIMIT_S = 30.0
_ANALYSIS_LIMIT_S = 300.0
# Notes which say that the figures are missing, or are not this process's alone.
_NOTES_TO_LOG = {"sensor-failed", "no-gpu-used", "gpu-shared", "owner-unknown"}
_RANK_VARIABLE = re.compile(r"(\w+_)?(RANK|RANKID|PROCID)")

_log = logging.getLogger(__name__)


class Error(Exception):
    """The gpuwhy program failed, or was not found. The text is the program's own message."""


def _program() -> str:
    """The one that was installed with this module, in PREFIX/lib/pythonX.Y/site-packages or in
    PREFIX/share/gpuwhy/python. It need not be on PATH."""
    prefixes = list(Path(__file__).resolve().parents)[4:5]
    for name in [*(prefix / "bin/gpuwhy" for prefix in prefixes), "gpuwhy"]:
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


def _analyze(path: str, options: Sequence[str], **how: Any) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(_run(["analyze", "--json", *options, "--", path], **how))
    return result


def load(path: str | os.PathLike[str], *options: str) -> dict[str, Any]:
    """What `gpuwhy analyze --json OPTIONS PATH` prints, for a recording, a trace, a log or a
    folder. Raises Error if it cannot be read."""
    return _analyze(os.fspath(path), options)


def _create(path: Path) -> IO[bytes]:
    """Takes the first free name of NAME.gpuwhy, NAME-2.gpuwhy and so on."""
    path.parent.mkdir(parents=True, exist_ok=True)
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    while True:
        with contextlib.suppress(FileExistsError):
            return open(path, "x+b", buffering=0)
        path = next(numbered)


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

    def __init__(self, file: IO[bytes], options: Sequence[str]) -> None:
        self._descriptor = file.fileno()
        self._path = f"/dev/fd/{self._descriptor}"
        # Recorders that know themselves as ranks of one job leave the sampling to one of them.
        env = {name: text for name, text in os.environ.items() if not _RANK_VARIABLE.fullmatch(name)}
        self._pid = int(_run(["monitor", "--pid", str(os.getpid()), "--detach", "-o", self._path,
                              *options], env=env, pass_fds=[self._descriptor],
                             timeout=_START_LIMIT_S))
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

    def analyze(self, start_unix_s: float, duration_s: float) -> dict[str, Any]:
        """Of that span alone. --from counts from the recording's start, which is asked first."""
        how = {"pass_fds": [self._descriptor], "timeout": _ANALYSIS_LIMIT_S}
        began = _analyze(self._path, ["--to", "1"], **how)["start_unix_s"]
        start = max(start_unix_s - began, 0)
        return _analyze(self._path, ["--from", f"{start:.6f}",
                                     "--to", f"{start + duration_s + 1e-6:.6f}"], **how)


def _of_each(devices: Sequence[Any], metric: str, statistic: str) -> list[float]:
    """Empty unless it is known of them all, since a total of some would pass for the whole."""
    values = [device["metrics"].get(metric, {}).get(statistic) for device in devices]
    return [] if None in values else values


def _mean_watts(gpu: Mapping[str, Any], duration_s: float) -> float | None:
    """None unless the readings cover the block, but for its edges or the odd gap."""
    covered_s = gpu.get("energy", {}).get("covered_s", 0)
    if covered_s > 0 and duration_s - covered_s <= max(1, duration_s / 100):
        return float(gpu["energy_j"] / covered_s)
    return None


def _figures(result: Mapping[str, Any], duration_s: float) -> Iterator[tuple[str, float]]:
    gpus = [gpu for gpu in result["gpus"] if gpu["in_job"]]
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
        for note in result["notes"]:
            if note["code"] in _NOTES_TO_LOG:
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
    measurement, owner, recorder = Measurement(), os.getpid(), None
    with contextlib.ExitStack() as files:
        with _harmless():
            file = files.enter_context(tempfile.TemporaryFile(buffering=0) if output is None
                                       else _create(Path(output).absolute()))
            measurement.path = None if output is None else Path(file.name)
            recorder = _Recorder(file, options)
        start_unix_s, start = time.time(), time.monotonic()
        try:
            yield measurement
        finally:
            duration_s = measurement.metrics["duration_s"] = time.monotonic() - start
            # A forked child may leave the block too, while its parent is still in it.
            if recorder and os.getpid() == owner:
                with _harmless():
                    recorder.stop()
                    measurement._take(recorder.analyze(start_unix_s, duration_s))
