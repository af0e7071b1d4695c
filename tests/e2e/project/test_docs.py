"""The commands that the manual shows, its links and its flags."""
import gzip
import json
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from cluster import ISOLATED
from harness import BUILD, PATIENCE, ROOT, wait_for
from logs import event, make_export, query

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNS = re.compile(
    r"mkdir \w+$|python \w+\.py$|((srun|mpirun)( -\w+ \d+)+ |CUDA\w+=\S+ )?gpuwhy [a-z]")


def commands(page):
    """Those in blocks, and in the second column of a table. A synopsis has capitals or brackets,
    test_pytorch runs those with torchrun, and test_examples runs the tutorial's."""
    text = "" if page.name == "tutorial.md" else page.read_text()
    found = re.findall(r"^    (?:\$ )?(\S.*?)(?: +#.*)?$|^\|[^|]*\| `(gpuwhy .*?)` \|", text, re.M)
    return [line for line in map("".join, found)
            if RUNS.match(line) and not re.search(r"\[|\b(PATH|BEFORE|torchrun)\b", line)]


@pytest.fixture
def stage(gpuwhy):
    """The programs and files that the examples name."""
    for name in "app", "exe", "benchmark", "train.sh":
        Path(name).write_text("#!/bin/sh\nsleep 0.2\n")
        Path(name).chmod(0o755)
    Path("train.py").write_text("print('trained')\n")
    recipes = (ROOT / "docs/recipes.md").read_text()
    for script, name in re.findall(r"^```python\n(# (\S+)\n.*?)^```", recipes, re.M | re.S):
        Path(name).write_text(script)
    Path("python").symlink_to(ROOT / ".deps/python/bin/python")
    trace = json.dumps([event("kernel", "k", 0, 5)])
    Path("trace.json").write_text(trace)
    Path("trace.json.gz").write_bytes(gzip.compress(trace.encode()))
    Path("smi.csv").write_text(query())
    make_export("report.sqlite")
    gpuwhy.env.update(PATH=f"{BUILD / 'bin'}:{gpuwhy.folder}:{os.environ['PATH']}",
                      OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
                      OMPI_MCA_rmaps_base_oversubscribe="1", TERM="xterm",
                      PYTHONPATH=str(BUILD / "share/gpuwhy/python"), PYTHONDONTWRITEBYTECODE="1")


def awaits_ctrl_c(pid):
    status = dict(re.findall(r"^(\w+):\t(.*)$", Path(f"/proc/{pid}/status").read_text(), re.M))
    handled = int(status["SigCgt"], 16) | int(status["SigBlk"], 16)
    return (status["Name"], status["State"][0], handled >> signal.SIGINT - 1 & 1) == (
        "gpuwhy", "S", 1)


def run_until_stopped(gpuwhy, line):
    screen, terminal = os.openpty()
    process = subprocess.Popen([*ISOLATED, *shlex.split(line.rstrip("&"))], env=gpuwhy.env,
                               stdin=terminal, stdout=terminal, stderr=subprocess.PIPE, text=True)
    wait_for(lambda: process.poll() is not None or awaits_ctrl_c(process.pid))
    process.send_signal(signal.SIGINT)
    errors = process.communicate(timeout=PATIENCE)[1]
    os.close(screen)
    os.close(terminal)
    assert process.returncode == 0, f"{line}\n{errors}"


def is_judged_slower(result):
    """A crowded machine may really slow a job's steps. The gate must still have both figures."""
    return result.returncode == 1 and re.fullmatch(r"(gpuwhy: step\..*, then .*\n)+", result.stderr)


@pytest.mark.heavy
@pytest.mark.parametrize("page", filter(commands, PAGES), ids=lambda page: page.name)
def test_the_examples_run(gpuwhy, stage, slurm, page):
    for name in "before.gpuwhy", "after.gpuwhy", "runs/0.gpuwhy", "job/0.gpuwhy":
        if f"mkdir {Path(name).parent}" not in commands(page):
            Path(name).parent.mkdir(exist_ok=True)
            gpuwhy("run", "-o", name, "true")
    if "regions.gpuwhy" in page.read_text():
        gpuwhy("profile", "-o", "regions.gpuwhy", "python", "steps.py")
    for line in commands(page):
        if line.startswith("srun"):
            wait_for(slurm.is_idle)
            slurm.run(gpuwhy.env, "sh", "-c", line)
        elif re.match(r"gpuwhy (serve|top|monitor|power(?!.* -- ))", line):
            run_until_stopped(gpuwhy, line)
        else:
            result = subprocess.run([*ISOLATED, "sh", "-c", line], env=gpuwhy.env, text=True,
                                    capture_output=True, stdin=subprocess.DEVNULL)
            assert result.returncode == 0 or is_judged_slower(result), f"{line}\n{result.stderr}"


def test_each_synopsis_has_only_real_flags(gpuwhy):
    text = (ROOT / "docs/commands.md").read_text()
    synopses = re.findall(r"^    gpuwhy (\w+)(.*)$", text, re.M)
    assert {name for name, _ in synopses} == set(re.findall(r"^  (\w+) ", gpuwhy("--help").stdout,
                                                            re.M))
    for name, rest in synopses:
        flags = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", rest))
        assert flags <= set(re.findall(r"--?[a-z][a-z-]*", gpuwhy(name, "--help").stdout)), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        headings = re.findall(r"^#+ (.*)$", target.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                                        for heading in headings], anchor


def test_the_findings_are_those_that_are_documented():
    table = (ROOT / "src/analysis/rules/table.h").read_text()
    ids = set(re.findall(r'^ +X\(\w+, +"(.*?)",', table, re.M))
    documented = set(re.findall(r"^\| `(.*?)` \|", (ROOT / "docs/findings.md").read_text(), re.M))
    assert ids == documented
