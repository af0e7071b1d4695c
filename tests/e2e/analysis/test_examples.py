"""The examples with a planted fault, on PoCL, and the tutorial that mends one of them."""
import os
import re
import subprocess
import textwrap
from pathlib import Path

import pytest

from cluster import ISOLATED, PROFILE
from harness import BUILD, CORES, PATIENCE, ROOT, UNDISTURBED, findings

pytestmark = pytest.mark.heavy

EXAMPLES = {name: [[], ["--mended"]] for name in (
    "serial-input", "tiny-launches", "needless-sync", "blocking-copy", "two-faults")}
EXAMPLES["two-faults"].append(["--mended-twice"])
needs_two_cores = pytest.mark.skipif(len(CORES) < 2, reason="the host and PoCL need a core each")


def output(gpuwhy, *words):
    result = subprocess.run(list(map(str, words)), env=gpuwhy.env, text=True, timeout=PATIENCE,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert result.returncode == 0, result.stdout
    return result.stdout


def profile(gpuwhy, name, *switches):
    gpuwhy.no_nvidia()
    gpuwhy("profile", "--stats=false", "-o", "p.gpuwhy", BUILD / "examples" / name, *switches,
           under=UNDISTURBED)
    return gpuwhy.analyze("p.gpuwhy")


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_mend_keeps_the_checksum_even_on_one_core(gpuwhy, pocl, name):
    checksums = {re.fullmatch(r"\d+ steps in [\d.]+ s, checksum (\w{8})\n", output(
        gpuwhy, "taskset", "-c", CORES[-1], BUILD / "examples" / name, *switches))[1]
        for switches in EXAMPLES[name]}
    assert len(checksums) == 1 and checksums != {"00000000"}


def test_an_unknown_switch_is_refused():
    result = subprocess.run([BUILD / "examples/serial-input", "--mended-twice"], text=True,
                            capture_output=True)
    assert (result.returncode, result.stderr) == (2, "Usage: serial-input [--mended]\n")


@pytest.mark.alone
@needs_two_cores
@pytest.mark.parametrize("command, id, cause, place", [
    ("serial-input", "gpu-gaps", "input", "load batch"),
    ("tiny-launches", "launch-bound", "launch", None),
    ("needless-sync", "host-sync", None, "clFinish"),
    ("blocking-copy", "host-sync", None, "clEnqueueReadBuffer"),
    ("two-faults", "transfer-bound", None, None),
    ("two-faults --mended", "gpu-gaps", "host-code", "checksum")])
def test_the_fault_is_the_first_finding(gpuwhy, pocl, command, id, cause, place):
    report = profile(gpuwhy, *command.split())
    first = report["findings"][0]
    assert first["id"] == id and first["saving_s"] > 0
    assert not cause or first["cause"] == cause
    assert not place or place in first["message"]
    assert report["steps"]["source"] == ("detected" if command == "needless-sync" else "annotation")


@pytest.mark.alone
@needs_two_cores
@pytest.mark.parametrize("name", EXAMPLES)
def test_the_mended_form_has_no_finding(gpuwhy, pocl, name):
    assert profile(gpuwhy, name, *EXAMPLES[name][-1])["findings"] == []


@pytest.mark.alone
@needs_two_cores
def test_the_uneven_rank_is_named_with_its_routine_and_the_saving(gpuwhy):
    """Rank 1 has three quarters of the pairs, so even shares save a third."""
    def run(folder, *switches):
        printed = output(gpuwhy, *UNDISTURBED, *ISOLATED, "mpirun.openmpi", "--allow-run-as-root",
                         "-n", 2, *PROFILE, "-o", f"{folder}/%r.gpuwhy",
                         BUILD / "examples/uneven-ranks", *switches)
        return re.search(r"checksum \w{8}", printed)[0], gpuwhy.analyze(folder)
    gpuwhy.no_nvidia()
    (checksum, uneven), (mended_checksum, mended) = run("uneven"), run("mended", "--mended")
    first = uneven["findings"][0]
    assert (first["id"], first["ranks"]) == ("straggler", [1])
    assert first["where"][0]["function"] == "count_pairs"
    steps = uneven["steps"]["count"] * uneven["steps"]["median_ns"] / 1e9
    assert first["saving_s"] == pytest.approx(steps / 3, rel=0.35)
    assert uneven["efficiency"]["load_balance"] == pytest.approx(2 / 3, abs=0.12)
    assert checksum == mended_checksum and mended["efficiency"]["load_balance"] > 0.8
    assert findings(mended).get("straggler", {}).get("saving_s", 0) < first["saving_s"] / 2


def landmarks(text):
    """What of a command's output is the same in every run: checksums, and which findings it has."""
    return re.findall(r"checksum \w{8}$|^(?:1\. Warning|Gone|New) +[\w-]+:", text, re.M)


@pytest.mark.alone
@needs_two_cores
def test_the_tutorial_shows_what_its_commands_print(gpuwhy, pocl):
    Path("build").symlink_to(BUILD)
    gpuwhy.no_nvidia()
    gpuwhy.env["PATH"] = f"{BUILD / 'bin'}:{os.environ['PATH']}"
    blocks = re.findall(r"^    \$ (.*)\n((?:    (?!\$ ).*\n|\n)*)",
                        (ROOT / "docs/tutorial.md").read_text(), re.M)
    assert len(blocks) >= 5
    for command, shown in blocks:
        printed = output(gpuwhy, *UNDISTURBED, "sh", "-c", command)
        if shown.strip():
            assert landmarks(printed) == landmarks(textwrap.dedent(shown)), printed
