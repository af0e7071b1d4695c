"""The job's input, output, descriptors, environment and exit status are as without gpuwhy."""
import os
import select
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BINARY, PATIENCE, children, recorder_of, wait_for


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 37", 37), ("kill -9 $$", 137)])
def test_exit_status(gpuwhy, script, status):
    gpuwhy("run", "-o", "r.gpuwhy", "sh", "-c", script, status=status)
    assert gpuwhy.analyze("r.gpuwhy")["ranks"][0]["exit_code"] == status


def test_exit_status_with_sigchld_ignored(gpuwhy):
    gpuwhy("run", "sh", "-c", "exit 3", status=3,
           preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))


def test_commands_that_cannot_run(gpuwhy):
    Path("plain").write_text("echo no")
    assert "command not found" in gpuwhy("run", "no-such-program", status=127).stderr
    assert "Permission denied" in gpuwhy("run", "./plain", status=126).stderr


def test_stdin_and_stdout(gpuwhy):
    text = "line\n" * 100000
    result = gpuwhy("run", "cat", input=text)
    assert result.stdout == text
    assert "Simulated" in result.stderr


@pytest.mark.parametrize("probe", [["env"], ["ls", "/proc/self/fd"],
                                   ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]])
def test_what_the_job_inherits(gpuwhy, probe):
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        os.close(0)

    alone = subprocess.run(probe, env=gpuwhy.env, capture_output=True, text=True,
                           preexec_fn=prepare)
    assert gpuwhy("run", *probe, preexec_fn=prepare).stdout == alone.stdout


def test_the_recorder_keeps_none_of_the_launchers_descriptors(gpuwhy):
    process = gpuwhy.start("run", "-o", "r.gpuwhy", "cat", stdin=subprocess.PIPE)
    wait_for(lambda: "cat" in children(process.pid) and gpuwhy.recorded_so_far("r.gpuwhy"))
    held = Path(f"/proc/{recorder_of(process)}/fd")
    assert not [fd for fd in held.iterdir() if "pipe:" in os.path.realpath(fd)]
    process.communicate("")


def test_a_closed_stderr_does_not_change_the_status(gpuwhy):
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run([BINARY, "run", "sh", "-c", "exit 5"], env=gpuwhy.env,
                          stderr=writer).returncode == 5


def test_a_pipe_that_the_job_closes_is_closed(gpuwhy):
    reader, writer = os.pipe()
    process = gpuwhy.start("run", "bash", "-c", f"exec {writer}>&-; read", pass_fds=[writer],
                           stdin=subprocess.PIPE)
    os.close(writer)
    assert select.select([reader], [], [], PATIENCE)[0] and os.read(reader, 1) == b""
    assert process.poll() is None


@pytest.mark.parametrize("script", [
    "", "# uses $1\necho '$1' \\$2 $0 ${#list[@]} ${!list[@]}", "ls | awk '{print $1}'",
    'log() {\n  echo "$1"\n}\nfunction two { echo $2; }\nlog a', "source ./functions",
    "cat <<'END'\nit's $1\nEND\n", "for n in 1 2; do echo $((n << 1)); done", "ls ."])
def test_gpu_monitors_command_line(gpuwhy, script):
    Path("functions").write_text('leave () {\n  if [ ! "${1:-}" ]; then :; fi\n}\n')
    Path("train.sh").write_text(f'[[ $BASH ]] && cat /proc/$$/cmdline > words\n{script}')
    gpuwhy("run", "train.sh", "-o", "log.txt", "-i", "0.5")
    assert Path("words").read_text() == "bash\0./train.sh\0"
    assert "interval=500000000" in Path("log.txt").read_text()


@pytest.mark.parametrize("script", [
    '[ "$1" = -o ] && out=$2', 'exec app "$@"', "echo ${2:-x}", "while getopts o: x; do :; done",
    "for word; do :; done", "echo $#", 'f() { :; }\necho "it\'s $*"', ". ./options",
    'source "$(dirname "$0")/options"', "cat <<END\nit's $1, isn't it\nEND\n", "echo ${!n}",
    "#!/usr/bin/env python3\nimport sys", 'eval "echo \\$1"', "trap 'cp out $2' EXIT",
    "X=1 source ./options", "until ! getopts o: x; do :; done", "cd sub; . ./res.txt"])
def test_options_that_could_be_the_scripts_start_nothing(gpuwhy, script):
    Path("options").write_text("out=$2\n")
    Path("res.txt").write_text("mine")
    Path("train.sh").write_text(f"{script}\ntouch ran\n")
    errors = gpuwhy("run", "train.sh", "-o", "res.txt", status=2).stderr
    assert "'gpuwhy run -- train.sh -o res.txt'" in errors
    assert "'gpuwhy run -o res.txt train.sh'" in errors
    assert Path("res.txt").read_text() == "mine" and not Path("ran").exists()


@pytest.mark.parametrize("before, after", [(["--"], ["-o", "x"]), ([], ["-o", "x", "more"]),
                                           ([], ["-i", "input.txt"]), ([], ["--help"]),
                                           (["-o", "r.gpuwhy"], ["-o", "x"])])
def test_other_words_belong_to_the_command(gpuwhy, before, after):
    Path("train.sh").write_text('echo "$*"')
    assert gpuwhy("run", *before, "train.sh", *after).stdout == " ".join(after) + "\n"
    assert not Path("x").exists()
