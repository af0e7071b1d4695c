"""Each folder of src includes only what docs/architecture.md allows it."""
import re
from fnmatch import fnmatch

from harness import ROOT

MAY_USE = {
    "base": [], "model": ["base"], "store": ["model"], "sensors": ["model"],
    "probe": ["model"], "place": ["model"],
    "stacks": ["base"],
    "record": ["stacks", "sensors", "probe", "place", "store", "export"],
    "import": ["model"], "source": ["store", "import"], "analysis": ["model"],
    "report": ["analysis"], "export": ["model"], "live": ["report"],
    "doctor": ["record", "report"],
    "cli": ["doctor", "record", "source", "live", "export"],
}
LIBRARIES = {
    "zstd.h": ["store"], "zlib.h": ["import", "export"], "json.h": ["import", "report", "export"],
    "cairo*.h": ["report"], "curses.h": ["live"], "event2/*": ["live"], "hwloc.h": ["place"],
    "sqlite3.h": ["import", "export"], "otf2/*": ["export"], "CL/*": ["probe"],
    "gelf.h": ["stacks"]}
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
