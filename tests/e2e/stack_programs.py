"""The programs in tests/programs/stacks, and the Pythons that run them."""
import subprocess
from pathlib import Path

from harness import BUILD, ROOT

PROGRAMS = ROOT / "tests/programs/stacks"
PYTHONS = {f"3.{minor}": ROOT / f".deps/python{'' if minor == 11 else f'3.{minor}'}/bin/python"
           for minor in range(9, 15)}
WITHOUT_PERF = BUILD / "libexec/without-perf"


def line_of(path, remark):
    """The number of the line that has this comment."""
    lines = (PROGRAMS / path).read_text().splitlines()
    (number,) = (index + 1 for index, line in enumerate(lines) if remark in line)
    return number


def compile_c(name, source, *flags):
    Path(f"{name}.c").write_text(source)
    subprocess.run(["gcc", "-g", "-O2", f"{name}.c", "-o", name, *flags], check=True)
    return f"./{name}"


def total(report, key, **wanted):
    """The seconds in a column of the lines that have these values."""
    return sum(row.get(key, 0) for row in report["lines"] if wanted.items() <= row.items()) / 1e9


def functions(report):
    return {row["function"] for row in report["lines"]}


def folded(gpuwhy, path):
    """Each stack's seconds, by its root and frames."""
    gpuwhy("export", "--force-overwrite", path, "-o", "s.folded")
    stacks = {}
    for line in Path("s.folded").read_text().splitlines():
        frames, microseconds = line.rsplit(" ", 1)
        key = tuple(frames.split(";"))
        stacks[key] = stacks.get(key, 0) + int(microseconds) / 1e6
    return stacks
