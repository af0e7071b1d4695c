"""Each signal reaches the job exactly once, however it was sent."""
import fcntl
import os
import pty
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from harness import BINARY, PATIENCE, PYTHON, children, eventually, state, wait_for

# It takes signals one at a time, so that two cannot merge into one call of a handler. gpuwhy passes
# signals on in order, so any second copy comes before the test's closing SIGRTMAX.
COUNTER = """
import os, signal, sys
if sys.argv[1:]:
    os.setpgid(0, 0)
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP, signal.SIGRTMAX}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGRTMAX:
    print(int(number), flush=True)
"""


def start_counter(gpuwhy, *words, **options):
    process = gpuwhy.start("run", "-o", "r.gpuwhy", PYTHON, "-c", COUNTER, *words, **options)
    assert process.stdout.readline() == "ready\n"
    return process


def assert_got_once(gpuwhy, process, number):
    assert process.stdout.readline() == f"{number:d}\n"
    process.send_signal(signal.SIGRTMAX)
    assert process.stdout.read() == "" and process.wait() == 0
    assert gpuwhy.analyze("r.gpuwhy")["complete"]


def to_each_process(pid, number):
    for target in [pid, *subprocess.check_output(["pgrep", "-P", str(pid)]).split()]:
        os.kill(int(target), number)


@pytest.mark.parametrize("group", [[], ["its own"]])
@pytest.mark.parametrize("send", [os.kill, os.killpg, to_each_process])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_sent_by_a_process(gpuwhy, send, number, group):
    process = start_counter(gpuwhy, *group)
    send(process.pid, number)
    assert_got_once(gpuwhy, process, number)


def start_process_tree(gpuwhy, *words):
    """Returns the supervisor, the job and the job's child."""
    process = gpuwhy.start("run", *words, "sh", "-c", "sleep 600 & echo $$ $!; wait")
    return process, *map(int, process.stdout.readline().split())


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGKILL])
def test_a_group_that_the_job_made_stands_for_ours(gpuwhy, number):
    process, job, child = start_process_tree(
        gpuwhy, PYTHON, "-c",
        "import os, sys; os.setpgid(0, 0); os.execvp(sys.argv[1], sys.argv[1:])")
    os.killpg(process.pid, number)
    wait_for(lambda: state(job) == state(child) == "Z")


@pytest.mark.parametrize("words", [[], ["setpriv", "--pdeathsig", "clear"]])
def test_kill_9_of_gpuwhy_kills_the_job_and_no_more(gpuwhy, words):
    process, job, child = start_process_tree(gpuwhy, *words)
    helpers = subprocess.check_output(["pgrep", "-P", str(process.pid)]).split()
    process.kill()
    wait_for(lambda: {state(int(pid)) for pid in helpers} == {"Z"})
    assert state(job) == "Z" and state(child) != "Z"
    os.kill(child, signal.SIGKILL)


def test_a_job_that_is_stopped_and_continued_by_its_own_pid(gpuwhy):
    process, job, child = start_process_tree(gpuwhy)
    os.kill(job, signal.SIGSTOP)
    wait_for(lambda: state(process.pid) == "T")
    os.kill(job, signal.SIGCONT)
    os.kill(child, signal.SIGKILL)
    assert process.wait(PATIENCE) == 0


def test_ctrl_c_at_a_terminal(gpuwhy):
    keyboard, terminal = pty.openpty()
    process = start_counter(gpuwhy, stdin=terminal,
                            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    os.write(keyboard, b"\x03")
    assert_got_once(gpuwhy, process, signal.SIGINT)


class Shell:
    """An interactive bash, on a terminal."""

    def __init__(self, gpuwhy):
        self.keyboard, terminal = pty.openpty()
        gpuwhy.started.append(subprocess.Popen(
            ["bash", "--norc", "-i"], env=gpuwhy.env, stdin=terminal, stdout=terminal,
            stderr=terminal, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)))
        self.pid = gpuwhy.started[-1].pid

    def type(self, text):
        os.write(self.keyboard, text.encode())

    def start(self, words, name):
        """Returns the supervisor and the job."""
        self.type(f"'{BINARY}' run {words} 2> errors\n")
        supervisor = eventually(lambda: children(self.pid)["gpuwhy"], 0.02)
        return supervisor, eventually(lambda: children(supervisor)[name], 0.02)

    def gives_terminal_to(self, pid):
        wait_for(lambda: os.tcgetpgrp(self.keyboard) == os.getpgid(pid) and state(pid) == "S")


STOPS_ITSELF = "sh -c 'read line; kill -{} $$; exec head -n 1'"


@pytest.mark.parametrize("words, name, keys", [
    ("head -n 1", "head", "\x1a"), (STOPS_ITSELF.format("TSTP"), "sh", "\n"),
    (STOPS_ITSELF.format("STOP"), "sh", "\n")], ids=["Ctrl-Z", "as node does", "as vim does"])
def test_a_job_that_stops_gives_a_prompt_and_fg_resumes_it(gpuwhy, words, name, keys):
    shell = Shell(gpuwhy)
    supervisor, job = shell.start(f"{words} > typed", name)
    shell.type(keys)
    wait_for(lambda: state(supervisor) == state(job) == "T")
    shell.gives_terminal_to(shell.pid)
    shell.type("fg\n")
    shell.gives_terminal_to(job)
    shell.type("hello\n")
    wait_for(lambda: not children(shell.pid))
    assert Path("typed").read_text() == "hello\n"


@pytest.mark.parametrize("pipeline", ["", " | cat"])
def test_suspend_in_a_shell_that_is_the_job(gpuwhy, pipeline):
    shell = Shell(gpuwhy)
    supervisor, job = shell.start("sh -c 'exec bash --norc -i >&2'" + pipeline, "bash")
    wait_for(lambda: os.getpgid(job) == job)
    shell.gives_terminal_to(job)
    shell.type("suspend\n")
    wait_for(lambda: state(supervisor) == "T")
    shell.gives_terminal_to(shell.pid)
    shell.type("fg\n")
    shell.gives_terminal_to(job)
    shell.type("echo $$ > typed; exit\n")
    wait_for(lambda: not children(shell.pid))
    assert Path("typed").read_text() == f"{job}\n"


def test_a_job_in_a_group_of_its_own_can_read_the_terminal(gpuwhy):
    shell = Shell(gpuwhy)
    _, job = shell.start(f"{PYTHON} -c 'import os; os.setpgid(0, 0); "
                         """os.execlp("head", "head", "-n1")' > typed""", "head")
    shell.gives_terminal_to(job)
    shell.type("hello\n")
    wait_for(lambda: not children(shell.pid))
    assert Path("typed").read_text() == "hello\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_monitor_ends_in_good_order(gpuwhy, number):
    process = gpuwhy.start("monitor", "-o", "gpu_log.txt",
                           preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))
    wait_for(lambda: gpuwhy.recorded_so_far("gpu_log.txt"))
    process.send_signal(number)
    assert process.wait(PATIENCE) == 0
    assert gpuwhy.analyze("gpu_log.txt")["complete"]


def test_ctrl_c_ends_a_loop_around_it(gpuwhy):
    keyboard, terminal = pty.openpty()
    loop = subprocess.Popen(
        ["bash", "-c", 'for i in 1 2; do "$0" run sh -c "echo $i; exec sleep 600"; done', BINARY],
        env=gpuwhy.env, stdin=terminal, stdout=subprocess.PIPE, text=True, start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    assert loop.stdout.readline() == "1\n"
    wait_for(lambda: "sleep" in children(children(loop.pid)["gpuwhy"]))
    os.write(keyboard, b"\x03")
    assert loop.communicate(timeout=PATIENCE)[0] == ""


def test_a_signal_to_the_jobs_parent_does_not_come_back(gpuwhy):
    process = gpuwhy.start("run", PYTHON, "-c", COUNTER.replace(
        'print("ready"', 'os.kill(os.getppid(), signal.SIGUSR1); print("ready"'))
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGRTMAX)
    assert process.stdout.read() == ""
