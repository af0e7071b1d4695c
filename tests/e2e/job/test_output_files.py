"""The files that gpuwhy writes never cost the user another file, or the job its disk."""
import os
import re
import resource
import subprocess
from pathlib import Path

import pytest

from harness import BINARY, BUILD, HOLD, counts, release, samples_of_each, wait_for

OUTPUTS = [("export", name) for name in ("t.json", "t.json.gz", "t.csv", "t.gpuwhy", "t.sqlite")
           ] + [("analyze", "t.html"), ("analyze", "t.png"),
                pytest.param("export", "t.otf2", marks=pytest.mark.vendor)]


def named_last(errors):
    return re.search(r"gpuwhy analyze '?(.*?)'? -o report", errors.splitlines()[-1])[1]


def modes():
    return {path.name: path.stat().st_mode & 0o777 for path in Path().iterdir()}


def test_the_folder_is_made(gpuwhy):
    gpuwhy.env.update(SLURM_JOB_ID="7")
    gpuwhy("profile", "-o", "job%q{SLURM_JOB_ID}/deeper/%r.gpuwhy", "true")
    assert gpuwhy.analyze("job7/deeper/0.gpuwhy")["complete"]


@pytest.mark.parametrize("words, name", [(["run"], "r.gpuwhy"), (["run"], "r.csv"),
                                         (["power"], "p.csv")])
@pytest.mark.parametrize("remade", [True, False])
def test_a_recording_that_the_job_deletes_is_written_again(gpuwhy, words, name, remade):
    job = gpuwhy.start(*words, "-o", f"out/{name}", "sh", "-c", "read line; rm -rf out; echo; "
                       f"read line; mkdir out || exit; {HOLD}", stdin=subprocess.PIPE)
    before = counts(gpuwhy.reaches(f"out/{name}", samples_of_each(8)))[0]
    print(file=job.stdin, flush=True)
    job.stdout.readline()
    if remade:
        print(file=job.stdin, flush=True)
        gpuwhy.reaches(f"out/{name}", samples_of_each(before + 1))
    else:
        job.terminate()
    assert named_last(release(job)[1]) == f"out/{name}"
    report = gpuwhy.analyze(f"out/{name}")
    assert report["complete"] and counts(report)[0] > before and report["lost"]["blocks"] == 0


def test_a_recording_that_the_job_moves_is_followed(gpuwhy):
    job = gpuwhy.start("run", "-o", "out/r.gpuwhy", "sh", "-c", f"{HOLD}; mv out old; mkdir out")
    wait_for(Path("out/r.gpuwhy").exists)
    assert named_last(release(job)[1]) == "old/r.gpuwhy" and not os.listdir("out")


@pytest.mark.parametrize("output, words", [
    ("train.py", ["sh", "train.py"]), ("./train.py", ["sh", "-c", "sh train.py; true"]),
    ("link", ["env", "A=train.py", "sh", "train.py"]), ("train.py", ["train.py"]),
    ("train.py", ["--force-overwrite", "sh", "train.py"]),
    ("result.csv", ["sh", "-c", "./train.py || echo failed >>result.csv"]),
    ("result.csv", ["sh", "train.py", "--save=result.csv"])])
def test_a_file_of_the_commands_is_left_alone(gpuwhy, output, words):
    script = "#!/bin/sh\necho trained; test ! -e result.csv"
    Path("train.py").write_text(script)
    Path("train.py").chmod(0o755)
    Path("link").symlink_to("train.py")
    gpuwhy.env["PATH"] += f":{gpuwhy.folder}"
    result = gpuwhy("run", "-o", output, *words)
    assert result.stdout == "trained\n" and Path("train.py").read_text() == script
    assert "is one of the job's files" in result.stderr and not list(Path().glob("*~"))
    assert gpuwhy.analyze(named_last(result.stderr))["complete"]


def test_the_file_that_the_job_prints_to_is_left_alone(gpuwhy):
    with open("log.txt", "w") as log:
        assert gpuwhy.start("run", "-o", "log.txt", "echo", "mine", stdout=log).wait() == 0
    assert Path("log.txt").read_text() == "mine\n"


@pytest.mark.parametrize("words", [[], ["--force-overwrite"]])
def test_two_jobs_with_one_output_each_name_their_own(gpuwhy, words):
    jobs = []
    for name in "first", "second":
        jobs.append(gpuwhy.start("run", *words, "-o", "same.gpuwhy", "sh", "-c", HOLD, name))
        gpuwhy.reaches("same.gpuwhy", lambda report: report["ranks"][0]["command"].endswith(name))
    Path(".released").touch()
    errors = [job.communicate()[1] for job in jobs]
    reports = [gpuwhy.analyze(named_last(each)) for each in errors]
    assert [report["ranks"][0]["command"].split()[-1] for report in reports] == ["first", "second"]
    assert all(report["complete"] for report in reports)
    assert ("the earlier same.gpuwhy is now same.gpuwhy.~1~" in errors[1]) == (not words)


@pytest.mark.parametrize("words", [[], ["--force-overwrite"]])
@pytest.mark.parametrize("command, name", [("run", "r.gpuwhy"), ("power", "p.csv")])
def test_a_recording_that_is_replaced_keeps_its_mode(gpuwhy, command, name, words):
    Path(name).touch(0o600)
    gpuwhy(command, *words, "-o", name, "true", umask=0o022)
    assert set(modes().values()) == {0o600} and Path(name).stat().st_size


@pytest.mark.parametrize("command, name", OUTPUTS)
def test_an_output_is_no_more_readable_than_its_input_or_what_it_replaces(gpuwhy, command, name):
    def written():
        gpuwhy(command, "--force-overwrite", "in", "-o", name, umask=0o022)
        return {mode & 0o077 for path, mode in modes().items() if path != "in"}

    gpuwhy("run", "-o", "in", "true", umask=0o022)
    assert written() <= {0o044, 0o055}
    os.chmod("in", 0o600)
    assert written() == {0}
    os.chmod("in", 0o644)
    assert written() == {0}


@pytest.mark.unsanitized
@pytest.mark.parametrize("command, name", OUTPUTS)
def test_an_output_that_does_not_fit_leaves_no_file_and_moves_none(gpuwhy, command, name):
    subprocess.run([BUILD / "libexec/make-ranks", ".", "2", "5000"], check=True)
    Path(name).write_text("earlier")
    before = modes()
    result = gpuwhy(command, "rank0.gpuwhy", "rank1.gpuwhy", "-o", name, status=1,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert "cannot write" in result.stderr and "partial" not in result.stderr
    assert modes() == before and Path(name).read_text() == "earlier"


def test_an_export_that_is_interrupted_leaves_no_file(gpuwhy):
    process = gpuwhy.start("export", "-", "-o", "t.json", stdin=subprocess.PIPE)
    wait_for(lambda: list(Path().glob("*/t.json")))
    process.terminate()
    assert process.wait() == -15 and modes() == {}


def on_a_small_disk(gpuwhy, script, *words):
    Path("small").mkdir()
    return subprocess.run(
        ["unshare", "-rm", "sh", "-c", f"mount -t tmpfs -o size=1m none small && {script}", BINARY,
         *words], env=gpuwhy.env, capture_output=True, text=True)


@pytest.mark.heavy
def test_the_job_gets_the_last_of_the_disk(gpuwhy):
    result = on_a_small_disk(
        gpuwhy, '"$0" profile -o small/p.csv sh -c "$1" 2> errors; status=$?; cp small/p.csv .; '
        "exit $status", "until [ -s small/* ]; do sleep 0.05; done; "
        f"'{BUILD}/libexec/nvtx-client' threads 10000; "
        "until grep -q 'nearly full' errors; do sleep 0.05; done; head -c 900k /dev/zero > small/x")
    assert result.returncode == 0, Path("errors").read_text()
    assert not gpuwhy.analyze("p.csv")["complete"]


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["t.json", "t.sqlite", "t.otf2"])
def test_an_export_to_a_full_disk(gpuwhy, name):
    subprocess.run([BUILD / "libexec/make-ranks", ".", "2", "50000"], check=True)
    result = on_a_small_disk(gpuwhy, '"$0" export . -o small/$1; echo $? $(ls -A small)', name)
    assert result.stdout == "1\n" and f"cannot write small/{name}" in result.stderr
