"""Real MPI launchers and a real Slurm, in network namespaces that have only loopback."""
import os
import socket
import subprocess
from pathlib import Path

from harness import BINARY, BUILD, PATIENCE, ROOT

ISOLATED = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
LAUNCHERS = {
    "ompi-c": ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca",
               "mpi_yield_when_idle", "1"],
    "mpich": ["mpiexec.mpich", "-hosts", "127.0.0.1"],
}
PROFILE = [BINARY, "profile"]
# Each node gets GPUs of its own from the double.
ON_ITS_NODE = ["sh", "-c", 'SIM_NVML=gpus=2,host=$SLURM_NODEID exec "$@"', "sh"]
PROLOG, EPILOG = ROOT / "integrations/slurm/prolog.sh", ROOT / "integrations/slurm/epilog.sh"
RECORDINGS = "/var/log/gpuwhy"


def client(mpi):
    return BUILD / f"libexec/mpi-client-{mpi}"


def isolated(gpuwhy, *words, status=0):
    result = subprocess.run([*ISOLATED, *map(str, words)], env=gpuwhy.env, capture_output=True,
                            text=True, timeout=PATIENCE, stdin=subprocess.DEVNULL)
    assert status is None or result.returncode == status, result.stderr
    return result


def launch(gpuwhy, mpi, *words, ranks=4):
    return isolated(gpuwhy, *LAUNCHERS[mpi], "-n", ranks, *words)


def traced(gpuwhy, mpi, *job):
    """The report of a job that printed the same as it does untraced."""
    plain = launch(gpuwhy, mpi, *job).stdout
    assert sorted(launch(gpuwhy, mpi, *PROFILE, *job).stdout.split()) == sorted(plain.split())
    report = gpuwhy.analyze(".")
    assert [rank["rank"] for rank in report["ranks"]] == [0, 1, 2, 3] and report["complete"]
    return report


def calls(report):
    return {row["name"][4:]: (row["count"], row.get("bytes")) for row in report["mpi"]}


def routes(report):
    return {(each["from"], each["to"]): (each["count"], each["bytes"])
            for each in report["messages"]}


SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
ReturnToService=2
MailProg=/bin/true
GresTypes=gpu
NodeName=DEFAULT CPUs=2 Sockets=2 CoresPerSocket=1 ThreadsPerCore=1 Gres=gpu:2
NodeName=n1 NodeAddr=127.0.0.1 NodeHostname={host} Port=17001
NodeName=n2 NodeAddr=127.0.0.1 NodeHostname={host} Port=17002
PartitionName=p Nodes=ALL Default=YES State=UP
"""


def as_a_node(programs, settings, recordings):
    """Shell code for a mount namespace, which puts these folders where the prolog expects them."""
    return ("mount -t tmpfs -o mode=755 none /run && mount -t tmpfs -o mode=755 none /var/log && "
            f"mkdir -m 755 {RECORDINGS} && mount --bind '{recordings}' {RECORDINGS} && "
            f"mount --bind '{programs}' /usr/local/bin && mount --bind '{settings}' /etc/default")


def as_user(name):
    return ["setpriv", f"--reuid={name}", f"--regid={name}", "--clear-groups"]


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


class Slurm:
    """Two nodes of two sockets, each with a core and a GPU. `settings` are more lines of
    slurm.conf, and `mounts` is shell code that is run in the cluster's mount namespace."""

    def __init__(self, folder, settings="", mounts="true"):
        host = socket.gethostname().split(".")[0]
        self.conf = {"SLURM_CONF": str(folder / "slurm.conf")}
        (folder / "slurm.conf").write_text(SLURM_CONF.format(host=host, folder=folder) + settings)
        (folder / "gres.conf").write_text("".join(
            f"NodeName=n[1-2] Name=gpu File={folder}/gpu{n} Cores={n}\n" for n in (0, 1)))
        (folder / "hosts").write_text(f"127.0.0.1 localhost {host} {socket.gethostname()}\n")
        for n in 0, 1:
            os.mknod(folder / f"gpu{n}", 0o20666, os.makedev(1, 3))
        holder = subprocess.Popen(
            ["unshare", "-nm", "sh", "-c", "ip link set lo up && ip addr add 127.0.0.2/8 dev lo && "
             f"mount --bind '{folder}/hosts' /etc/hosts && {mounts} && "
             "echo && exec sleep infinity"],
            stdout=subprocess.PIPE)
        assert holder.stdout.readline() == b"\n"
        self.holder, self.daemons = holder, []
        log = open(folder / "log", "w")
        for words in ["slurmctld"], ["slurmd", "-N", "n1"], ["slurmd", "-N", "n2"]:
            self.daemons.append(self.start({"PATH": os.environ["PATH"] + ":/usr/sbin"}, *words,
                                           "-D", stdout=log, stderr=log))

    def start(self, env, *words, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen(
            ["nsenter", "-t", str(self.holder.pid), "-n", "-m", f"--wd={Path.cwd()}",
             *map(str, words)],
            env={**env, **self.conf}, text=True, stdin=subprocess.DEVNULL, **options)

    def run(self, env, *words):
        process = self.start(env, *words)
        out, errors = process.communicate(timeout=PATIENCE)
        assert process.returncode == 0, errors
        return out, errors

    def is_idle(self):
        return self.start(os.environ, "sinfo", "-h", "-o", "%t %D").communicate()[0] == "idle 2\n"

    def stop(self):
        self.start(os.environ, "scancel", "--partition=p").communicate()
        for process in [*reversed(self.daemons), self.holder]:
            process.terminate()
            process.wait()
