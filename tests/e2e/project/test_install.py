"""Each way to install, used from outside the checkout by a user other than root."""
import json
import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from cluster import ISOLATED, LAUNCHERS, calls, client
from harness import BINARY, BUILD, PYTHON, ROOT

pytestmark = pytest.mark.heavy
MEASURE = """
import json, os, pathlib, time, gpuwhy
pathlib.Path("jobs").write_text(f"{os.getpid()} 1 500 50")
for _ in range(100):  # A crowded machine may take no reading in the block.
    with gpuwhy.measure() as m:
        time.sleep(0.3)
    if "gpu_power_w" in m.metrics:
        break
print(json.dumps([gpuwhy.__file__, m.metrics, gpuwhy.load("p.gpuwhy")["ranges"]]))
"""


@pytest.fixture
def home():
    with tempfile.TemporaryDirectory(prefix="gpuwhy home ") as folder:
        shutil.copytree(BUILD / "doubles/nvml", f"{folder}/driver")
        shutil.copy(BUILD / "libexec/nvtx-client", folder)
        shutil.chown(folder, "nobody")
        yield Path(folder)


def as_nobody(home, *words):
    return subprocess.run(list(map(str, words)), cwd=home, user="nobody", group="nogroup",
                          extra_groups=[], text=True, check=True, stdout=subprocess.PIPE,
                          env={"PATH": "/usr/bin:/bin", "LD_LIBRARY_PATH": f"{home}/driver",
                               "CUDA_VISIBLE_DEVICES": "1"}).stdout


def do_the_main_job(home, tree):
    (home / "gpuwhy").symlink_to(tree / "bin/gpuwhy")
    as_nobody(home, "./gpuwhy", "profile", "-o", "p.gpuwhy", "sh", "-c",
              "./nvtx-client threads 100; sleep 0.3")
    report = json.loads(as_nobody(home, "./gpuwhy", "analyze", "p.gpuwhy", "--json", "-o", "p.png"))
    assert report["ranges"] and report["energy_j"] > 50 and Image.open(home / "p.png").width > 1500
    as_nobody(home, "./gpuwhy", "export", "p.gpuwhy", "-o", "p.sqlite")
    assert "NUMA node 0" in as_nobody(home, "./gpuwhy", "topo")
    assert re.search("^ok +Probe", as_nobody(home, "./gpuwhy", "doctor"), re.M)


def use_the_module(home, tree, *python):
    """After do_the_main_job(). The tree's bin folder is not on PATH."""
    file, metrics, ranges = json.loads(as_nobody(home, "env", "SIM_NVML=jobs=jobs", *python, "-c",
                                                 MEASURE))
    assert Path(file).is_relative_to(tree) and Path(file).with_name("py.typed").exists()
    assert ranges and metrics["gpu_power_w"] == pytest.approx(210.5)


def test_the_bundle(home, bundle):
    assert (bundle.parent / "b.tar.gz").stat().st_size < 10_000_000
    tree = shutil.copytree(bundle, home / "moved")
    do_the_main_job(home, tree)
    use_the_module(home, tree, f"PYTHONPATH={tree}/share/gpuwhy/python", PYTHON)
    listing = subprocess.check_output(["ldd", tree / "bin/gpuwhy"], text=True)
    outside = {line.split()[0].split(".")[0] for line in listing.splitlines()
               if "=>" in line and str(tree) not in line}
    assert outside <= {"libc", "libm", "libdl", "libpthread", "librt"}
    index = (tree / "share/doc/gpuwhy/licences/INDEX").read_text()
    assert list(tree.rglob("FTL.TXT")) and list(tree.rglob("RUNTIME.LIBRARY.EXCEPTION"))
    assert all(path.name.split(".so")[0] in index for path in (tree / "lib/gpuwhy").glob("*.so.*"))


def test_the_bundle_loads_with_glibc_2_28_itself(bundle):
    libraries = next((ROOT / ".deps/conda").glob("*-conda-linux-gnu/sysroot/lib64"))
    old = [next(libraries.glob("ld-2.28.so")), "--library-path", libraries]
    out = subprocess.check_output([*old, bundle / "bin/gpuwhy", "topo"], text=True,
                                  env={"LD_BIND_NOW": "1"})
    assert "NUMA node 0" in out


@pytest.fixture(scope="module")
def wheel(bundle, tmp_path_factory):
    made = subprocess.check_output([ROOT / "scripts/wheel", tmp_path_factory.mktemp("wheel"),
                                    bundle.parent / "b.tar.gz"], text=True)
    return Path(made.splitlines()[-1])


def test_the_wheels_name_and_size(wheel):
    version = subprocess.check_output([BINARY, "--version"], text=True).split()[1]
    tag = f"py3-none-manylinux_2_28_{os.uname().machine}"
    assert wheel.name == f"gpuwhy-{version}-{tag}.whl" and wheel.stat().st_size < 10_000_000
    assert f"Tag: {tag}" in zipfile.Path(wheel, f"gpuwhy-{version}.dist-info/WHEEL").read_text()
    assert f'version: "{version}"' in (ROOT / "conda/recipe.yaml").read_text()


def test_the_wheel_in_a_new_virtual_environment(home, wheel, tmp_path):
    venv = home / "venv"
    as_nobody(home, PYTHON, "-m", "venv", venv)
    pip = [venv / "bin/python", "-m", "pip", "--isolated", "--no-cache-dir"]
    as_nobody(home, *pip, "install", "--no-index", shutil.copy(wheel, home))
    do_the_main_job(home, venv)
    use_the_module(home, venv, venv / "bin/python")

    show = ["sh", "-c", "grep -E '^Sig(Blk|Ign)' /proc/self/status; env | sort"]
    assert as_nobody(home, venv / "bin/gpuwhy", "run", *show) == as_nobody(home, *show)
    assert json.loads(as_nobody(home, venv / "share/gpuwhy/spark/discover-gpus"))["addresses"]

    # The MPI probe's folders for each platform hold links, which a wheel cannot.
    recording = tmp_path / "mpi.gpuwhy"
    home.chmod(0o755)  # for root in a user namespace
    subprocess.run([*ISOLATED, venv / "bin/gpuwhy", "profile", "-o", recording, "--",
                    *LAUNCHERS["mpich"], "-n", "4", client("mpich"), "everything"],
                   cwd=tmp_path, check=True, stdin=subprocess.DEVNULL)
    report = subprocess.check_output([BINARY, "analyze", "--json", recording])
    assert calls(json.loads(report))["Allreduce"] == (8, 256)

    as_nobody(home, *pip, "uninstall", "--yes", "gpuwhy")
    assert not [path for path in venv.rglob("*") if path.is_file()
                and "gpuwhy" in str(path.relative_to(venv))]


def test_pip_builds_from_a_git_url(home, bundle):
    """The bundle's environment has the build backend. The repository is of the files as they are,
    committed or not."""
    git = ["git", f"--git-dir={home}/gpuwhy.git", "-c", "user.name=test", "-c", "user.email="]
    subprocess.run([*git, "init", "--quiet", "--bare"], check=True)
    for words in ["add", "--all"], ["commit", "--quiet", "--message=All"]:
        subprocess.run([*git, f"--work-tree={ROOT}", *words], cwd=ROOT, check=True)
    tree = home / "prefix"
    subprocess.run([ROOT / ".deps/bundle/bin/python", "-m", "pip", "install", "--no-index",
                    "--no-build-isolation", "--no-cache-dir", "--prefix", tree,
                    "-C", "cmake.build-type=Debug", "-C", "cmake.define.CMAKE_C_FLAGS_DEBUG=-O0",
                    f"git+{(home / 'gpuwhy.git').as_uri()}"], check=True)
    do_the_main_job(home, tree)
    use_the_module(home, tree, f"PYTHONPATH={next(tree.glob('lib/*/site-packages'))}", PYTHON)
    as_nobody(home, "./gpuwhy", "analyze", "p.gpuwhy", "-o", "p.html")
    assert "uPlot" in (home / "p.html").read_text()


def test_the_deb(home):
    subprocess.run(["cpack", "-B", home / "made"], cwd=BUILD, check=True, capture_output=True)
    deb, = home.glob("made/gpuwhy_*.deb")
    assert "libhwloc" in subprocess.check_output(["dpkg-deb", "-f", deb, "Depends"], text=True)
    subprocess.run(["dpkg-deb", "-x", deb, home / "root"], check=True)
    assert sorted(os.listdir(home / "root/usr")) == ["bin", "lib", "share"]
    do_the_main_job(home, home / "root/usr")


def test_an_installed_tree_that_was_moved(home):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", home / "first"], check=True,
                   capture_output=True)
    tree = (home / "first").rename(home / "second")
    do_the_main_job(home, tree)
    pages = sorted((tree / "share/man/man1").iterdir())
    shown = [subprocess.run(["man", "--warnings", page], capture_output=True, text=True)
             for page in pages]
    assert len(pages) == 15 and {result.stderr for result in shown} == {""}
    assert "--fail-on SEVERITY" in shown[0].stdout


@pytest.mark.parametrize("words, expected", [
    (["di"], "diff"), (["analyze", "--fa"], "--fail-on"), (["analyze", "--t"], "--top --to"),
    (["analyze", "--fail-on", "w"], "warning"), (["run", "unam"], "uname"),
    (["analyze", "fi"], "")])
def test_completion(words, expected):
    script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _gpuwhy "$1"; '
              'echo "${COMPREPLY[@]}"')
    out = subprocess.check_output(["bash", "-c", script, ROOT / "integrations/bash/gpuwhy", BINARY,
                                   *words], text=True)
    assert set(out.split()) == set(expected.split())


def test_the_probe_cross_compiles_for_aarch64(tmp_path):
    subprocess.run([ROOT / "scripts/build", tmp_path, "-DGPUWHY_PROBE_ONLY=ON",
                    "-DGPUWHY_WERROR=ON", "-DCMAKE_SYSTEM_NAME=Linux",
                    "-DCMAKE_SYSTEM_PROCESSOR=aarch64", "-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc"],
                   check=True)
    kinds = subprocess.check_output(["file", "-b", *tmp_path.glob("lib/**/*.so")], text=True)
    assert kinds.count("shared object, ARM aarch64") == 2
