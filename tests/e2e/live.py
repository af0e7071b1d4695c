"""A running `gpuwhy serve`, and a client for it."""
import http.client
import json
import re
import socket
from urllib.parse import parse_qs, urlsplit

from harness import PATIENCE, wait_for


class Server:
    def __init__(self, gpuwhy, *words, ready=True):
        self.process = gpuwhy.start("serve", "--port", 0, *words)
        self.url = urlsplit(self.process.stdout.readline().strip())
        assert self.url.port, self.process.stderr.read()
        self.token = parse_qs(self.url.query).get("token", [""])[0]
        if ready and self.url.path == "/Report":
            wait_for(lambda: self.progress()["state"] != "reading")

    def progress(self):
        return json.loads(self.get("/progress"))

    def connect(self):
        return socket.create_connection((self.url.hostname, self.url.port), timeout=PATIENCE)

    def request(self, path, headers=None, method="GET"):
        connection = http.client.HTTPConnection(self.url.hostname, self.url.port, timeout=PATIENCE)
        connection.request(method, path, headers={"Authorization": f"Bearer {self.token}"}
                           if headers is None else headers)
        return connection.getresponse()

    def get(self, path):
        response = self.request(path)
        assert response.status == 200
        return response.read().decode()

    def events(self, query=""):
        lines = (line.decode() for line in self.request(f"/stream?{query}"))
        for line in lines:
            if line.startswith("event: "):
                yield line.split()[1], json.loads(next(lines)[len("data: "):])

    def snapshot(self, query=""):
        return dict(self.events(f"once=1&{query}"))

    def status(self):
        return self.snapshot()["status"]

    def metric(self, name):
        """A family's values, by their labels."""
        return {labels: float(value) for labels, value in
                re.findall(rf"^gpuwhy_{name}(\{{.*\}})? (\S+)$", self.get("/metrics"), re.M)}

    def values(self, name):
        return list(self.metric(name).values())

    def stop(self):
        self.process.terminate()
        assert self.process.wait(timeout=PATIENCE) == 0


def start_rank(gpuwhy, rank, host, job=7, gpus=2):
    """A recording that grows, as one node's of a Slurm job."""
    saved = dict(gpuwhy.env)
    gpuwhy.double(f"host={host},gpus={gpus}")
    gpuwhy.env.update(SLURMD_NODENAME=f"n{host}", SLURM_JOB_ID=str(job), SLURM_STEP_ID="0",
                      SLURM_PROCID=str(rank), SLURM_STEP_NUM_TASKS="3")
    process = gpuwhy.start("monitor")
    gpuwhy.env = saved
    return process
