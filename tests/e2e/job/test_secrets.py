"""No key, token or password is written or served, and nothing of other people's processes."""
import gzip
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import (HOLD, ROOT, notes_but_of_stalls, processes, release, samples_of_each, tally,
                     wait_for)
from live import Server
from logs import event

WORDS = ["--api-key=sk-MADEUP123", "--db", "postgres://bob:MADEUP@db/x", "--max_tokens", "512"]
SHOWN = "--api-key=*** --db postgres://bob:***@db/x --max_tokens 512"


def everything_written_from(gpuwhy, path):
    """The text, the JSON, each export and report, and what is served."""
    texts = [gpuwhy(*words).stdout for words in (["analyze", path], ["analyze", "--json", path],
                                                 ["diff", path, path])]
    for name in "t.json", "t.csv", "t.sqlite", "t.gpuwhy", "t.html":
        gpuwhy("analyze" if name == "t.html" else "export", path, "-o", name)
        texts.append(unpacked(name))
    server = Server(gpuwhy, path)
    return "".join([*texts, json.dumps(server.snapshot()), server.get("/metrics")])


def unpacked(path):
    content = Path(path).read_bytes()
    if path.endswith(".gpuwhy"):
        content = subprocess.check_output(["zstd", "-dc"], input=content)
    return content.decode(errors="replace")


@pytest.mark.parametrize("command, name", [("run", "r.gpuwhy"), ("profile", "r.csv"),
                                           ("power", "r.gpuwhy")])
def test_a_commands_secrets_are_never_written(gpuwhy, command, name):
    result = gpuwhy(command, "-o", name, "echo", *WORDS)
    assert result.stdout.split() == WORDS and "MADEUP" not in result.stderr + unpacked(name)
    assert gpuwhy.analyze(name)["ranks"][0]["command"] == f"echo {SHOWN}"


@pytest.mark.parametrize("kind", ["gpuwhy", "csv"])
def test_an_older_recording_is_masked_when_it_is_read(gpuwhy, kind):
    old = shutil.copy(ROOT / f"tests/fixtures/format-1-secrets.{kind}", f"old.{kind}")
    assert "MADEUP" in unpacked(old)
    assert "MADEUP" not in everything_written_from(gpuwhy, old)
    assert gpuwhy.analyze(old)["ranks"][0]["command"] == f"true {SHOWN}"


def test_an_older_recording_is_masked_while_it_grows(gpuwhy):
    whole = (ROOT / "tests/fixtures/format-1-secrets.gpuwhy").read_bytes()
    Path("old.gpuwhy").write_bytes(whole[:-20])
    server = Server(gpuwhy, "old.gpuwhy")
    wait_for(lambda: "--api-key=***" in server.status()["subject"])
    assert server.status()["state"] == "following" and "MADEUP" not in json.dumps(server.snapshot())


def test_names_in_a_trace(gpuwhy):
    names = ["get https://bob:MADEUP@host/x", "login hf_MADEUPaaaaaaaaaaaaaaaaaaaa", "token=17"]
    Path("in.gz").write_bytes(gzip.compress(json.dumps(
        [event("user_annotation", name, 10 * i, 3) for i, name in enumerate(names)]).encode()))
    assert "MADEUP" not in everything_written_from(gpuwhy, "in.gz")
    assert set(tally(gpuwhy.analyze("in.gz"), "ranges")) == {"get https://bob:***@host/x",
                                                             "login ***", "token=17"}


def test_operators_arguments_and_python_frames_in_a_trace(gpuwhy):
    plain = ["[[32,128],[128]]", "site-packages/huggingface_hub/hf_api.py", "get_secret"]
    Path("in.json").write_text(json.dumps([
        *(event("cpu_op", "load https://bob:MADEUP@db/x", i, 1, **{"Concrete Inputs": [
            f"hf_MADEUP{i}aaaaaaaaaaaaaaaaaaaa", "postgres://bob:MADEUP@db/y"]}) for i in (1, 3)),
        event("cpu_op", "aten::mm", 5, 1, **{"Input Dims": [[32, 128], [128]]}),
        event("python_function", "https://bob:MADEUP@db/x.py(3): f", 10, 1),
        event("python_function", "a.py(3): hf_MADEUPaaaaaaaaaaaaaaaaaaaa", 12, 1),
        event("python_function", f"{plain[1]}(7): {plain[2]}", 14, 1),
        event("kernel", "k", 20, 1)], separators=(",", ":")))
    assert "MADEUP" not in everything_written_from(gpuwhy, "in.json")
    for name in "t.json", "t.gpuwhy":
        assert all(text in unpacked(name) for text in [*plain, "postgres://bob:***@db/y"])
    [product] = [each for each in json.loads(unpacked("t.json"))["traceEvents"]
                 if each["name"] == "aten::mm"]
    assert "32" in str(product["args"]["Input Dims"])


def start_on_gpu(gpuwhy, gpu, user=None):
    gpuwhy.started.append(subprocess.Popen(["sh", "-c", "sleep 600; true", *WORDS], user=user,
                                           cwd="/", start_new_session=True))
    with open("jobs", "a") as jobs:
        print(gpuwhy.started[-1].pid, gpu, 500, 90, file=jobs)
    return gpuwhy.started[-1].pid


def test_live_views_mask_our_own_commands(gpuwhy):
    start_on_gpu(gpuwhy, 0)
    [process] = gpuwhy.json("check", "--json")["gpus"][0]["processes"]
    assert process["command"] == f"sh -c 'sleep 600; true' {SHOWN}"
    assert Server(gpuwhy).status()["processes"][0]["command"] == process["command"]


@pytest.mark.heavy
def test_live_views_give_only_the_name_of_another_users_process(gpuwhy):
    start_on_gpu(gpuwhy, 0, user="nobody")
    [process] = gpuwhy.json("check", "--json")["gpus"][0]["processes"]
    assert (process["name"], process["user"], process.get("command")) == ("sh", "nobody", None)
    assert Server(gpuwhy).status()["processes"][0]["command"] == "sh"
    assert "sleep" not in gpuwhy("check").stdout


def test_another_users_process_is_recorded_only_once_its_gpu_is_the_jobs(gpuwhy):
    gpuwhy.double("gpus=3,follow")
    elsewhere, sharing = start_on_gpu(gpuwhy, 0), start_on_gpu(gpuwhy, 2)
    job = gpuwhy.start("run", "-o", "r.gpuwhy", "sh", "-c",
                       f"read line; echo $$ 2 500 5 >> jobs; {HOLD}", stdin=subprocess.PIPE)
    early = gpuwhy.reaches("r.gpuwhy", samples_of_each(8))
    assert [gpu["processes"] for gpu in early["gpus"]] == [[]] * 3
    print(file=job.stdin, flush=True)
    gpuwhy.reaches("r.gpuwhy", processes(2))
    release(job)
    report, content = gpuwhy.analyze("r.gpuwhy"), unpacked("r.gpuwhy")
    assert f" pid={elsewhere} " not in content and f" pid={sharing} " in content
    assert [gpu["in_job"] for gpu in report["gpus"]] == [False, False, True]
    assert notes_but_of_stalls(report) == {"gpu-shared"}
