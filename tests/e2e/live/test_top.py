"""`top`, in a real tmux."""
import re
import subprocess
from pathlib import Path

import pytest

from harness import BINARY, eventually, wait_for
from live import start_rank


class Terminal:
    def __init__(self, gpuwhy):
        self.gpuwhy = gpuwhy

    def tmux(self, *words):
        return subprocess.run(["tmux", "-f", "/dev/null", "-S", "tmux", "-u", *map(str, words)],
                              env={"LANG": "C.UTF-8", **self.gpuwhy.env}, capture_output=True,
                              text=True).stdout

    def start(self, *words, columns=120):
        self.tmux("new-session", "-d", "-x", columns, "-y", 24, "sh", "-c",
                  'trap : INT; echo before; stty -g > before; "$@"; echo "status $?"; '
                  'stty -g > after; cat',
                  "sh", BINARY, "top", *words)

    def shows(self, pattern):
        def look():
            screen = self.tmux("capture-pane", "-p")
            assert re.search(pattern, screen, re.M), screen
            return screen
        return eventually(look, pause=0.05)


@pytest.fixture
def terminal(gpuwhy):
    terminal = Terminal(gpuwhy)
    yield terminal
    # A hang-up sends SIGCONT, which makes LeakSanitizer spin for ever if it comes during its check.
    try:
        terminal.tmux("send-keys", "q")
        terminal.shows("status 0")
    finally:
        terminal.tmux("kill-server")


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_it_shows_updates_resizes_and_restores(gpuwhy, terminal, key):
    gpuwhy.double("follow")
    job = subprocess.Popen(["sh", "-c", "sleep 600; true", "\x1b[31m\x15red"],
                           start_new_session=True)
    gpuwhy.started.append(job)
    terminal.start()
    terminal.shows(r"No GPU is in use(.*\n)+1 .*▁▁$")
    Path("jobs").write_text(f"{job.pid} 0 72 0\n{job.pid} 1 8192 96\n")
    terminal.shows(r"^1 +Simulated +9\d% +8\.0/80 +GiB +3\d\d W +\d+ C .*▁.*█$")
    terminal.shows(r"stray-context(.*\n)+.*true' '\?\[31m\?red'")

    terminal.tmux("resize-window", "-x", 60, "-y", 12)
    terminal.shows(r"^1 +9\d% +8\.0/80")
    terminal.tmux("resize-window", "-x", 5, "-y", 2)
    terminal.tmux("resize-window", "-x", 120, "-y", 24)
    terminal.shows("^1 +Simulated")
    terminal.tmux("send-keys", "Space")
    terminal.shows("PAUSED")
    terminal.tmux("send-keys", key)
    assert terminal.shows("status 0").split() == ["before", "status", "0"]
    wait_for(lambda: Path("after").exists() and Path("after").read_text())
    assert Path("before").read_text() == Path("after").read_text()


def test_a_folder_of_many_gpus_has_a_line_for_each_host(gpuwhy, terminal):
    for host in range(3):
        start_rank(gpuwhy, host, host, gpus=8)
    terminal.start(".")
    terminal.shows(r"^n2 +▅{8} +54% .* 1884 W")
    terminal.tmux("send-keys", "a")
    terminal.shows("^n1:7 +Simulated +57%")


def test_with_no_unicode_and_unknown_readings(gpuwhy, terminal):
    gpuwhy.env["LANG"] = "C"
    gpuwhy.double("unsupported=Temperature")
    terminal.start()
    assert terminal.shows(r"^0 +Simulated +50% .* \? C +=+$").isascii()


def test_a_gpu_whose_use_is_unknown_is_not_called_unused(gpuwhy, terminal):
    gpuwhy.double("idle,unsupported=Utilization:1")
    terminal.start()
    terminal.shows(r"No GPU is known to be in use(.*\n)+0 +Simulated +0% .*\n1 +Simulated +\?%")


def test_it_needs_a_terminal(gpuwhy):
    assert "needs a terminal" in gpuwhy("top", status=1).stderr
