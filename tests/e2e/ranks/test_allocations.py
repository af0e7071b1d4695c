"""monitor --slurm-job, the prolog and the epilog, given what Slurm would give them. They run as
root, in a mount namespace. test_slurm_prolog.py has them under a real Slurm."""
import os
import pwd
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from cluster import EPILOG, PROLOG, RECORDINGS, SLURM_CONF, as_a_node, as_user, write_script
from harness import BINARY, PATIENCE, findings, notes, processes, wait_for
from sysfs_trees import amd_gpu, partitioned_amd_gpus, write

pytestmark = pytest.mark.vendor
USER, OTHER_USER = "daemon", "bin"
JOB = 67_000_007  # above the ids of the tests' real clusters


class Node:
    def __init__(self, gpuwhy):
        self.gpuwhy = gpuwhy
        for name in "bin", "default", "kept":
            Path(name).mkdir(0o755)
        Path("bin/gpuwhy").symlink_to(BINARY)
        write_script(Path("bin/logger"), f"exec cat >>'{gpuwhy.folder}/syslog'")
        write_script(Path("bin/squeue"), "exit 1")
        gpuwhy.env.update(SLURM_JOB_ID=str(JOB), SLURM_JOB_UID=str(pwd.getpwnam(USER).pw_uid),
                          SLURM_JOB_GPUS="1", SLURMD_NODENAME="n1",
                          SLURM_CONF=str(gpuwhy.folder / "slurm.conf"),
                          PATH="/usr/local/bin:" + gpuwhy.env["PATH"])
        script = as_a_node("bin", "default", "kept") + " && echo && exec cat"
        self.holder = subprocess.Popen(["unshare", "-m", "sh", "-c", script],
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline() == b"\n"
        self.inside = ["nsenter", "-t", str(self.holder.pid), "-m", f"--wd={gpuwhy.folder}"]

    def run(self, *words):
        return subprocess.run([*self.inside, *words], env=self.gpuwhy.env, capture_output=True,
                              text=True, timeout=PATIENCE)

    def shell(self, script):
        result = self.run("sh", "-c", script)
        assert result.returncode == 0, result.stderr

    def record(self, *words, status=0, **variables):
        self.gpuwhy.env.update(variables)
        return self.gpuwhy("monitor", "--slurm-job", self.gpuwhy.env["SLURM_JOB_ID"], "--duration",
                           0.2, *words, under=self.inside, status=status)

    def start(self, job=JOB):
        self.gpuwhy.env["SLURM_JOB_ID"] = str(job)
        return self.gpuwhy.start("monitor", "--slurm-job", job, "-i", 0.1, under=self.inside)

    def as_slurmd(self, script):
        """Like slurmd, this waits for the end of the output, and then kills the process group."""
        process = subprocess.Popen([*self.inside, script], start_new_session=True,
                                   env={**self.gpuwhy.env, "PATH": "/usr/bin"},
                                   stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert process.stdout.read() == b""
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        os.killpg(process.pid, signal.SIGKILL)
        assert process.wait() == 0

    def others(self):
        """The pids of what runs in the namespace, besides its holder."""
        ours = os.readlink(f"/proc/{self.holder.pid}/ns/mnt")
        found = subprocess.run(["ps", "-e", "-o", "pid=,mntns="], capture_output=True, text=True)
        return [int(pid) for pid, number in map(str.split, found.stdout.splitlines())
                if f"mnt:[{number}]" == ours and int(pid) != self.holder.pid]


@pytest.fixture
def node(gpuwhy):
    node = Node(gpuwhy)
    yield node
    subprocess.run(["kill", "-KILL", *map(str, node.others())], capture_output=True)
    node.holder.communicate()


def logged(text):
    return lambda: Path("syslog").exists() and text in Path("syslog").read_text()


def content(path):
    return subprocess.run(["zstd", "-dc", path], capture_output=True).stdout


def test_what_the_prolog_is_told_is_kept(gpuwhy, node):
    name = "../$(x) 'a\n\x1b[2J"
    node.record(SLURM_JOB_NAME=name, SLURM_JOB_ACCOUNT="physics", SLURM_JOB_PARTITION="big",
                SLURM_JOB_RESTART_COUNT="2")
    assert os.listdir("kept") == [f"{JOB}.3.n1.gpuwhy"]
    report = gpuwhy.analyze("kept", "--job", JOB)
    assert [report[key] for key in ("job", "batch_job", "user", "account", "partition", "name")
            ] == [str(JOB), str(JOB), USER, "physics", "big", name]
    assert [run["attempt"] for run in report["runs"]] == [3] and report["complete"]


def test_nothing_of_other_jobs_is_kept(gpuwhy, node):
    """One stranger shares the GPU, and claims to be the job's. Another has the other GPU."""
    shutil.copy("/bin/sleep", "bin/slurmstepd")
    shutil.copy("/bin/sleep", "bin/stranger")
    commands = [[*as_user(USER), "sleep"], [*as_user(OTHER_USER), "stranger"],
                [*as_user(OTHER_USER), "bash", "-c",
                 f'exec -a "slurmstepd: [{JOB}.0]" slurmstepd "$0"']]
    pids = [subprocess.Popen([*node.inside, *words, str(PATIENCE)], env=gpuwhy.env).pid
            for words in commands]
    wait_for(lambda: [Path(f"/proc/{pid}/comm").read_text() for pid in pids] == [
        "sleep\n", "stranger\n", "slurmstepd\n"])
    Path("jobs").write_text(f"{pids[0]} 1 100 9\n{pids[1]} 0 100 9\n{pids[2]} 1 100 9\n")
    write(gpuwhy.folder / "sys/class/powercap/intel-rapl:0", {"name": "package-0", "energy_uj": 1})
    process = node.start()
    gpuwhy.reaches("kept", processes(1))
    process.terminate()
    assert process.wait() == 0
    report = gpuwhy.analyze("kept")
    assert [(gpu["index"], gpu["shared"], [each["pid"] for each in gpu["processes"]])
            for gpu in report["gpus"]] == [(1, True, pids[:1])]
    assert "gpu-shared" in notes(report) and report["hosts"] == report["meters"] == []
    kept = content(next(Path("kept").iterdir()))
    assert f"pid={pids[0]} ".encode() in kept and b"GPU-0100abcd" in kept
    for secret in "stranger", "slurmstepd", f"pid={pids[1]}", f"pid={pids[2]}", "uid=2", "GPU-0000":
        assert secret.encode() not in kept


def test_a_cgroup_that_a_user_named_is_not_believed(gpuwhy, node):
    """systemd lets each user make cgroups below user@UID.service."""
    cgroups = [f"0::/system.slice/slurmstepd.scope/job_{JOB}/step_0",
               f"0::/user.slice/user-2.slice/user@2.service/job_{JOB}"]
    pids = [subprocess.Popen([*node.inside, "sleep", str(PATIENCE)]).pid for _ in cgroups]
    for pid, cgroup in zip(pids, cgroups):
        Path(f"cgroup-{pid}").write_text(cgroup + "\n")
        node.shell(f"mount --bind cgroup-{pid} /proc/{pid}/cgroup")
    Path("jobs").write_text("".join(f"{pid} 1 100 9\n" for pid in pids))
    process = node.start()
    gpuwhy.reaches("kept", lambda report: report["gpus"][0]["processes"])
    process.terminate()
    assert process.wait() == 0
    assert [each["pid"] for each in gpuwhy.analyze("kept")["gpus"][0]["processes"]] == pids[:1]


@pytest.mark.parametrize("has_access_lists", [True, False])
def test_only_its_user_can_read_it(node, has_access_lists):
    if not has_access_lists:
        node.shell(f"mount -t ramfs -o mode=755 none {RECORDINGS}")
    node.record()
    path = f"{RECORDINGS}/{JOB}.1.n1.gpuwhy"
    in_its_groups = ["setpriv", f"--reuid={OTHER_USER}", f"--regid={USER}", "--groups=0"]
    assert [node.run(*user, "sh", "-c", f"cat {path} >/dev/null").returncode == 0
            for user in (as_user(USER), as_user(OTHER_USER), in_its_groups)] == [True, False, False]
    for change in f"echo >>{path}", f"rm -f {path}", f"mv {path} {RECORDINGS}/x":
        assert node.run(*as_user(USER), "sh", "-c", change).returncode != 0
    assert (node.run(*as_user(USER), "chmod", "666", path).returncode != 0) == has_access_lists


def test_a_folder_that_others_can_change_is_refused(node):
    node.shell(f"""cd {RECORDINGS} && mkdir -p safe users/x open/x group && chown {USER} users &&
                   chmod 1777 open && chmod 775 group && ln -s safe link""")
    for folder, reason in [("users/x", "users is not root's"), ("open/x", "can write to"),
                           ("group", "can write to"), ("link", "link is a link"),
                           ("missing", "No such file")]:
        assert reason in node.record("--detach", "-o", f"{RECORDINGS}/{folder}", status=1).stderr
    assert "must begin with /" in node.record("-o", "kept", status=1).stderr
    assert not list(Path("kept").rglob("*.gpuwhy")) and not Path("kept/missing").exists()


def test_it_is_only_for_a_prolog(gpuwhy, node):
    assert "no GPU on this node" in node.record(SLURM_JOB_GPUS="", status=2).stderr
    assert "prolog of job 8" in gpuwhy("monitor", "--slurm-job", 8, status=2).stderr
    assert os.listdir("kept") == []


@pytest.mark.unsanitized
def test_nodes_are_one_run_however_late_one_starts(gpuwhy, node):
    """A node that comes again is another run: an old Slurm does not tell of a requeue."""
    node.record()
    gpuwhy.double("host=2")
    node.record(LD_PRELOAD=str(next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"))),
                FAKETIME="+5m", FAKETIME_DONT_FAKE_MONOTONIC="1", FAKETIME_FORCE_MONOTONIC_FIX="0",
                SLURMD_NODENAME="n2")
    report = gpuwhy.analyze("kept")
    assert [gpu["host"] for gpu in report["gpus"]] == ["n1", "n2"] and len(report["runs"]) == 1
    assert report["duration_s"] > 300 and "silent-host" not in findings(report)
    node.record()
    assert len(os.listdir("kept")) == 3 and len(gpuwhy.analyze("kept", "--job", JOB)["runs"]) == 2


def given(gpuwhy, node, **variables):
    node.record(**variables)
    report = gpuwhy.analyze("kept")
    next(Path("kept").iterdir()).unlink()
    assert all(gpu["in_job"] for gpu in report["gpus"])
    return [(gpu["index"], gpu["shared"], [each["uuid"][:8] for each in gpu["mig"]])
            for gpu in report["gpus"]]


def test_slurms_names_for_nvidias_gpus(gpuwhy, node):
    """With MIG, the first GPU is two instances, which Slurm numbers 0 and 1."""
    def uuid(start):
        return f"{start}abcd-0000-4000-8000-000000000000"
    gpuwhy.double("gpus=4")
    assert given(gpuwhy, node, SLURM_JOB_GPUS="1,3") == [(1, False, []), (3, False, [])]
    gpuwhy.double("gpus=4,mig")
    assert given(gpuwhy, node, SLURM_JOB_GPUS="2") == [(1, False, [])]
    assert given(gpuwhy, node, CUDA_VISIBLE_DEVICES=uuid("GPU-0300")) == [(3, False, [])]
    assert given(gpuwhy, node, CUDA_VISIBLE_DEVICES=uuid("MIG-0002")) == [(0, True, ["MIG-0002"])]
    assert "GPU 9, which was not found" in node.record(CUDA_VISIBLE_DEVICES="9",
                                                       SLURM_JOB_GPUS="9").stderr


def configure(gpuwhy, gres, *lines, constrain="yes"):
    """Writes what a real slurmd reads. `lines` are of gres.conf, with files in this folder."""
    settings = SLURM_CONF.format(host="localhost", folder=gpuwhy.folder)
    Path("slurm.conf").write_text(settings.replace("gpu:2", gres).replace(
        "TaskPlugin=task/affinity", "#TaskPlugin=task/none\nInclude tasks.conf"))
    Path("tasks.conf").write_text("taskplugin = task/affinity,task/cgroup\n")
    Path("cgroup.conf").write_text(f"ConstrainCores=yes\nConstrainDevices={constrain}\n")
    Path("gres.conf").write_text("".join(
        f"Name=gpu {line}\n".replace("./", f"{gpuwhy.folder}/") for line in lines))
    if not Path("spool-n1").exists():
        Path("spool-n1").mkdir()
        Path("bin/slurmd").symlink_to("/usr/sbin/slurmd")
        for n in range(4):
            os.mknod(f"nvidia{n}", 0o20600, os.makedev(195, n))
            os.mknod(f"renderD{128 + n}", 0o20600, os.makedev(226, 128 + n))


def indices(gpuwhy, node, numbers, **variables):
    return [gpu[0] for gpu in given(gpuwhy, node, SLURM_JOB_GPUS=numbers, **variables)]


@pytest.mark.heavy
def test_a_confined_job_has_the_files_that_slurmd_lists(gpuwhy, node):
    """Slurm orders them by the types in slurm.conf, and then as gres.conf does."""
    gpuwhy.double("gpus=4,minors=2301")
    configure(gpuwhy, "gpu:4", "File=./nvidia[0-3]")
    assert indices(gpuwhy, node, "0,3") == [1, 2]
    gpuwhy.double("gpus=4")
    configure(gpuwhy, "gpu:b:2,gpu:a:1", "Type=a File=./nvidia1", "Type=b File=./nvidia3",
              "Type=b File=./nvidia2")
    assert [indices(gpuwhy, node, number) for number in "02"] == [[3], [1]]
    assert os.listdir("spool-n1") == []


def test_other_forms_of_slurmds_list(gpuwhy, node):
    configure(gpuwhy, "gpu:4")
    Path("bin/slurmd").unlink()
    write_script(Path("bin/slurmd"), """cat >&2 <<END
        gpu/nvml: 4 GPU system device(s) detected
        Gres Name=shard Type=(null) Count=8 Index=0 ID=1 File=nvidia0
        Gres Name=gpu Type=(null) Count=3 Index=0 ID=2 File=nvidia[3,0-1] Links=(null)
        Gres Name=gpu Type=3g Count=1 Index=9 ID=2 File=nvidia2,/dev/nvidia-caps/nvidia-cap9
        Gres Name=gpu Type=3g Count=1 Index=8 ID=2 File=nvidia2,/dev/nvidia-caps/nvidia-cap8
END""")
    gpuwhy.double("gpus=4,minors=2301,mig")
    assert indices(gpuwhy, node, "0,2") == [1, 3]
    assert given(gpuwhy, node, SLURM_JOB_GPUS="4") == [(0, True, [])]


def test_a_job_that_is_not_confined_has_what_cuda_counts(gpuwhy, node):
    gpuwhy.double("gpus=4,minors=2301")
    configure(gpuwhy, "gpu:4", "File=./nvidia[0-3]", constrain="no")
    assert indices(gpuwhy, node, "0") == [0]
    gpuwhy.double("gpus=4,mixed")
    assert "several models" in node.record().stderr
    assert gpuwhy.analyze("kept")["gpus"] == []
    next(Path("kept").iterdir()).unlink()
    assert indices(gpuwhy, node, "1", CUDA_DEVICE_ORDER="PCI_BUS_ID") == [1]


@pytest.mark.parametrize("harm, reason", [
    ("rm tasks.conf", "tasks.conf: No such file"),
    ("echo 'echo fatal: no such node' >>bin/slurmd", "lists no GPU: fatal: no such node"),
    ("echo 'echo Gres Name=gpu Count=1 File=/dev/null' >>bin/slurmd", "no GPU's device file")])
def test_numbers_in_doubt_select_no_gpu(gpuwhy, node, harm, reason):
    """GPU 1 is /dev/nvidia1, but that proves nothing where the others are out of order."""
    configure(gpuwhy, "gpu:3")
    Path("bin/slurmd").unlink()
    write_script(Path("bin/slurmd"), "")
    node.shell(harm)
    gpuwhy.double("gpus=3,minors=210")
    assert indices(gpuwhy, node, "0,1,2") == [0, 1, 2]
    gpuwhy.env["SLURM_JOB_GPUS"] = "1"
    node.as_slurmd(PROLOG)
    wait_for(logged(reason))
    node.as_slurmd(EPILOG)
    wait_for(lambda: not node.others())
    report = gpuwhy.analyze("kept")
    assert report["gpus"] == [] and reason in notes(report)["sensor-failed"]


def test_a_broken_gpu_does_not_hide_why_the_jobs_is_not_recorded(gpuwhy, node):
    gpuwhy.double("gpus=3,minors=210,lose=:0")
    errors = node.record("--detach").stderr
    assert "GPU 0 cannot be opened" in errors and "cannot be told" in errors


@pytest.mark.heavy
def test_amds_gpus_are_found_by_their_files_or_as_rocm_counts(gpuwhy, node):
    gpuwhy.no_nvidia()
    for card, bus, kfd_node in (1, 0xc1, 3), (2, 0xc6, 1), (0, 0xd1, 2):
        amd_gpu(gpuwhy.folder / "sys", card, bus, node=kfd_node)
    for constrain, index in ("yes", 2), ("no", 1):
        configure(gpuwhy, "gpu:3", "File=./renderD[128-130]", constrain=constrain)
        assert indices(gpuwhy, node, "0") == [index]


def test_slurms_numbers_for_amds_partitions(gpuwhy, node):
    partitioned_amd_gpus(gpuwhy.folder / "sys", packages=2, partitions=3)
    assert given(gpuwhy, node, ROCR_VISIBLE_DEVICES="1") == [(0, True, [])]
    assert given(gpuwhy, node, SLURM_JOB_GPUS="3,4,5") == [(1, False, [])]


def test_the_power_of_a_second_die_is_shared(gpuwhy, node):
    gpuwhy.no_nvidia()
    amd_gpu(gpuwhy.folder / "sys", 0, 0xc1, 0x7408, 1)
    amd_gpu(gpuwhy.folder / "sys", 1, 0xc6, 0x7408, 2, power1_average=0)
    assert given(gpuwhy, node, SLURM_JOB_GPUS="0") == [(0, True, [])]
    assert given(gpuwhy, node, SLURM_JOB_GPUS="0,1") == [(0, False, []), (1, False, [])]


def test_with_no_step_only_slurms_word_ends_it(gpuwhy, node):
    answers = {"echo JOBID STATE; echo 1 PENDING; echo $id RUNNING": False,
               "echo JOBID STATE; echo $id SUSPENDED": False,
               "echo Unable to contact slurm controller >&2": False,
               f"exec sleep {PATIENCE}": False,
               "echo JOBID STATE; echo ${id}1 RUNNING": True,
               "echo JOBID STATE; echo $id COMPLETING": True,
               "echo slurm_load_jobs error: Invalid job id specified >&2": True}
    jobs = range(JOB + 1, JOB + 1 + len(answers))
    write_script(Path("bin/squeue"), "id=$SLURM_JOB_ID; touch asked-$id; case $id in\n" + "".join(
        f"{job}) {answer};;\n" for job, answer in zip(jobs, answers)) + "esac")
    started = [node.start(job) for job in jobs]
    wait_for(lambda: len(list(Path().glob("asked-*"))) == len(answers))
    for process, ends in zip(started, answers.values()):
        assert not ends or process.wait(PATIENCE) == 0
    path = f"kept/{jobs[0]}.1.n1.gpuwhy"
    samples = gpuwhy.recorded_so_far(path)
    wait_for(lambda: gpuwhy.recorded_so_far(path) > samples + 5)
    assert [process.poll() is not None for process in started] == list(answers.values())


def test_the_epilog_ends_only_its_own_recording(gpuwhy, node):
    """So does the prolog of the job's next attempt."""
    def begin(job, attempt):
        gpuwhy.env.update(SLURM_JOB_ID=str(job), SLURM_JOB_RESTART_COUNT=str(attempt - 1))
        node.as_slurmd(PROLOG)
        gpuwhy.reaches(path := f"kept/{job}.{attempt}.n1.gpuwhy", lambda report: report["gpus"][0])
        return path
    other, first, second = begin(JOB + 1, 1), begin(JOB, 1), begin(JOB, 2)
    gpuwhy.reaches(first, lambda report: report["complete"])
    assert not gpuwhy.analyze(second)["complete"]
    node.as_slurmd(EPILOG)
    gpuwhy.reaches(second, lambda report: report["complete"])
    assert not gpuwhy.analyze(other)["complete"]
    gpuwhy.env["SLURM_JOB_ID"] = str(JOB + 1)
    node.as_slurmd(EPILOG)
    wait_for(lambda: not node.others())


@pytest.mark.parametrize("harm, message", [
    ("rm bin/gpuwhy", "gpuwhy: command not found"),
    ("mount -t tmpfs -o mode=755 none /var/log", f"{RECORDINGS}: No such file"),
    ("mount -o remount,ro /run", "there is no such file"),
    ("echo 'options=(--nonsense)' >default/gpuwhy", "--nonsense")])
def test_the_scripts_succeed_and_log_what_went_wrong(node, harm, message):
    node.shell(harm)
    node.as_slurmd(PROLOG)
    wait_for(logged(message))
    node.as_slurmd(EPILOG)
    wait_for(lambda: not node.others())


def test_the_scripts_do_not_wait_for_a_hung_driver(gpuwhy, node):
    gpuwhy.double("hang=Init")
    node.as_slurmd(PROLOG)
    wait_for(lambda: os.listdir("kept"))
    node.as_slurmd(EPILOG)
    wait_for(lambda: not node.others())
    report = gpuwhy.analyze("kept")
    assert report["complete"] and "energy_j" not in report and "call-hung" in notes(report)


def test_the_scripts_do_not_wait_for_a_hung_folder(node):
    """Nobody serves this file system, so each use of it waits until the device is closed."""
    with open("/dev/fuse", "r+b", buffering=0) as device:
        subprocess.run([*node.inside, "mount", "-i", "-t", "fuse", "-o",
                        "fd=0,rootmode=40755,user_id=0,group_id=0", "none", RECORDINGS],
                       stdin=device, check=True)
        node.as_slurmd(PROLOG)
        wait_for(lambda: any("recorder" in name for name in names(node.others())))
        node.as_slurmd(EPILOG)
    wait_for(lambda: not node.others())
    assert logged(RECORDINGS)()


def names(pids):
    return subprocess.run(["ps", "-o", "comm=", "-p", ",".join(map(str, pids))],
                          capture_output=True, text=True).stdout.split()
