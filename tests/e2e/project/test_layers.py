"""Each folder of src includes only what docs/architecture.md allows it."""
import re
from fnmatch import fnmatch

from harness import ROOT

MAY_USE = {
    "base": [], "model": ["base"], "store": ["model"], "sensors": ["model"],
    "cpython": ["base"], "probe": ["model", "cpython"], "place": ["model"],
    "stacks": ["model", "cpython"],
    "record": ["stacks", "sensors", "probe", "place", "store", "export"],
    "import": ["store"], "source": ["store", "import"],
    "timeline": ["model"], "analysis": ["timeline"],
    "report": ["analysis"], "export": ["store"], "live": ["report"],
    "doctor": ["record", "report"],
    "cli": ["doctor", "record", "source", "live", "export"],
}
LIBRARIES = {
    "zstd.h": ["store"], "zlib.h": ["import", "export"], "json.h": ["report", "export"],
    "cairo*.h": ["report"], "curses.h": ["live"], "event2/*": ["live"], "hwloc.h": ["place"],
    "sqlite3.h": ["import", "export"], "otf2/*": ["import", "export"], "CL/*": ["probe"],
    "yajl/*": ["import"], "expat.h": ["import"], "gelf.h": ["stacks"],
    "dwarf.h": ["stacks"], "elfutils/*": ["stacks"], "linux/perf_event.h": ["stacks"],
    "unwind.h": ["probe"]}
LIBC = """arpa/inet ctype dirent dlfcn errno execinfo fcntl fnmatch ftw getopt glob gnu/libc-version
    iconv inttypes langinfo libgen limits link locale math netdb poll pthread pwd sched semaphore
    signal spawn stdarg stdatomic stdbool stddef stdint stdio stdlib string sys/* time unistd
    wchar wordexp"""


def may_include(folder, header):
    return any(fnmatch(header, f"{name}.h") for name in LIBC.split()) or any(
        fnmatch(header, pattern) and folder in users for pattern, users in LIBRARIES.items())


def reachable(folder):
    return {folder}.union(*map(reachable, MAY_USE[folder]))


def test_includes_point_one_way():
    assert {folder.name for folder in (ROOT / "src").iterdir()} == set(MAY_USE)
    for path in (ROOT / "src").rglob("*.[ch]"):
        folder, text = path.relative_to(ROOT / "src").parts[0], path.read_text()
        for include in re.findall(r'#include "(.*)"', text):
            assert include.split("/")[0] in reachable(folder), f"{path} includes {include}"
        for include in re.findall(r"#include <(.*)>", text):
            assert may_include(folder, include), f"{path} includes {include}"


PASS_FOLDERS = ["telemetry", "events", "ranks", "energy", "operators", "collectives", "trends",
                "hangs", "wall_energy", "concurrency"]
SHARED_BY_PASSES = ["analysis/result/*", "analysis/stats/*"]
PUBLIC = [*SHARED_BY_PASSES, "analysis/views/*", "analysis/analysis.h", "analysis/diff/*",
          "analysis/jobs/*", "analysis/causality.h", "analysis/job_history.h"]


def analysis_includes(path):
    return re.findall(r'#include "((?:analysis|timeline)/.*)"', path.read_text())


def assert_includes_only(folder, patterns):
    paths = list((ROOT / "src" / folder).rglob("*.[ch]"))
    assert paths
    for path in paths:
        for include in analysis_includes(path):
            assert any(fnmatch(include, each) for each in patterns), f"{path} includes {include}"


def test_no_pass_includes_another():
    users = {}
    for folder in PASS_FOLDERS:
        assert_includes_only(f"analysis/{folder}",
                             [*SHARED_BY_PASSES, "analysis/pass.h", "analysis/job_history.h",
                              "analysis/source_line.h", "analysis/*_log.h", "analysis/time_merge.h",
                              "analysis/overlap.h", f"analysis/{folder}/*"])
        for path in (ROOT / "src/analysis" / folder).glob("*.c"):
            if re.search(r"^const struct pass ", path.read_text(), re.M):
                assert not path.with_suffix(".h").exists(), f"the pass {path} has a header"
                for include in analysis_includes(path):
                    if include.startswith(f"analysis/{folder}/"):
                        assert users.setdefault(include, path) == path, f"passes share {include}"
    assert users


def test_rules_and_reports_see_only_the_result():
    assert_includes_only("analysis/result", [*SHARED_BY_PASSES, "timeline/event_names.h"])
    assert_includes_only("analysis/stats", ["analysis/stats/*"])
    assert_includes_only("analysis/views", ["analysis/stats/*", "analysis/views/*"])
    assert_includes_only("analysis/rules", [*SHARED_BY_PASSES, "analysis/rules/*"])
    for folder in "report", "live", "doctor", "cli":
        assert_includes_only(folder, PUBLIC)
