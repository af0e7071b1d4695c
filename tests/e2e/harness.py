"""Runs the real binary against the doubles."""
import json
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUWHY_BUILD", ROOT / "build"))
BINARY = str(BUILD / "bin" / "gpuwhy")
VENDOR = ROOT / ".deps" / "nvidia"
NVTX_HEADERS = ROOT / ".deps/nvtx/targets/x86_64-linux/include"
PYTHON = sys.executable
MIB = 1 << 20


class Gpuwhy:
    def __init__(self, folder):
        self.folder = folder
        self.started = []
        self.env = {
            "PATH": os.environ["PATH"],
            "TZ": "UTC",
            "GPUWHY_SYSFS": str(folder / "sys"),
            # The recorder has no stderr, so a sanitizer's report goes to a file.
            **{name: f"log_path={folder}/.sanitizer"
               for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")},
        }
        self.double()

    def double(self, settings="", driver="nvml"):
        self.env["LD_LIBRARY_PATH"] = str(BUILD / "doubles" / driver)
        self.env["SIM_NVML"] = f"jobs={self.folder}/jobs,{settings}".rstrip(",")

    def no_nvidia(self):
        self.double("gpus=0")

    def __call__(self, *words, status=0, **options):
        result = subprocess.run([BINARY, *map(str, words)], env=self.env, capture_output=True,
                                text=True, timeout=60, **options)
        assert result.returncode == status, result.stderr
        return result

    def start(self, *words, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        process = subprocess.Popen([BINARY, *map(str, words)], env=self.env, text=True,
                                   start_new_session=True, **options)
        self.started.append(process)
        return process

    def json(self, *words):
        return json.loads(self(*words).stdout)

    def analyze(self, *words):
        return self.json("analyze", "--json", *words)

    def analyze_text(self, text, *words):
        path = self.folder / "log.txt"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.analyze(path, *words)

    def monitor(self, seconds=0.4, *words):
        self("monitor", "--duration", seconds, "-o", "m.gpuwhy", *words)
        return self.analyze("m.gpuwhy")

    def run(self, script):
        self("run", "-o", "r.gpuwhy", "bash", "-c", script)
        return self.analyze("r.gpuwhy")

    def profile(self, *words):
        self("profile", "-o", "p.gpuwhy", *words)
        return self.analyze("p.gpuwhy")

    def recorded_so_far(self, path):
        """How many samples of the first GPU a growing file holds."""
        result = subprocess.run([BINARY, "analyze", "--json", path], env=self.env,
                                capture_output=True)
        gpus = json.loads(result.stdout)["gpus"] if result.returncode == 0 else []
        return gpus[0]["samples"] if gpus else 0

    def finish(self):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, 9)
            process.wait()
        assert [path.read_text() for path in self.folder.glob(".sanitizer*")] == []


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def children(pid):
    """The children of a process, by name."""
    listing = subprocess.run(["ps", "-o", "pid=,comm=", "--ppid", str(pid)], capture_output=True,
                             text=True).stdout
    return {line.split()[1]: int(line.split()[0]) for line in listing.splitlines()}


def peak(device, metric):
    return device["metrics"].get(metric, {}).get("max")


def peaks(report, metric):
    return [peak(gpu, metric) for gpu in report["gpus"]]


def counts(report):
    return [gpu["samples"] for gpu in report["gpus"]]


def notes(report):
    return {note["code"]: note["message"] for note in report["notes"]}


def findings(report):
    return {finding["id"]: finding for finding in report["findings"]}


def rows(report, table):
    return {row["name"]: row for row in report[table]}


def tally(report, table):
    return {row["name"]: row["count"] for row in report[table]}


def figures(table):
    return {row["name"]: (row["count"], row["total_ns"], row["min_ns"], row["max_ns"])
            for row in table}
