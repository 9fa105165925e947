import json
import shutil
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import numpy as np
import pytest
import soundfile
from distributed import Client
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.servers import FTPServer

from wattwho.simulation import demo_home, simulate_home

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def save(path, waveform, part=slice(None)):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.c_[waveform.volts / 500, waveform.amps / 100][part], round(waveform.rate))


@pytest.fixture(scope="session")
def _archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    home = demo_home().waveform()
    half = 180 * round(home.rate)
    save(folder / "flat 7/2026-03-01T120000Z.flac", home, slice(half))
    save(folder / "flat 7/march/2026-03-01T120300Z.flac", home, slice(half, None))
    save(folder / "_Küche [2]/a.wav", simulate_home(seed=1, duration_s=40, rate=1600).waveform())
    save(folder / "quiet/a.flac", simulate_home(seed=2, duration_s=5, rate=1600).waveform())
    return folder


@pytest.fixture
def archive(_archive, tmp_path):
    """A home with a charge, in two dated files; one with no dates and an awkward name; and one with no events."""
    return shutil.copytree(_archive, tmp_path / "archive")


class Cluster:
    """A scheduler and workers as `dask` starts them: separate processes, on loopback."""

    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack
        file = folder / "scheduler.json"
        self._start("scheduler", "--port", "0", "--scheduler-file", file)
        deadline = time.monotonic() + 60
        while not (file.exists() and file.read_text().strip().endswith("}")):
            assert time.monotonic() < deadline, "the scheduler did not start"
            time.sleep(0.1)
        self.address = json.loads(file.read_text())["address"]
        self.client = stack.enter_context(Client(self.address, set_as_default=False))

    def add_worker(self, *flags):
        count = len(self.client.nthreads())
        worker = self._start("worker", self.address, "--no-nanny", "--nthreads", "1", *flags)
        self.client.wait_for_workers(count + 1, timeout=60)
        return worker

    def _start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        process = self._stack.enter_context(subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL))
        self._stack.callback(process.kill)
        return process


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        cluster = Cluster(tmp_path_factory.mktemp("cluster"), stack)
        cluster.add_worker()
        yield cluster


@pytest.fixture
def ftp_url(tmp_path):
    """`tmp_path`, as another machine would see it."""

    class Handler(FTPHandler):
        authorizer = DummyAuthorizer()
        authorizer.add_user("utility", "s3cret", str(tmp_path), perm="elradfmwMT")

    server = FTPServer(("127.0.0.1", 0), Handler)
    stop = threading.Event()

    def serve():
        while not stop.is_set():
            server.serve_forever(timeout=0.05, blocking=False, handle_exit=False)
        server.close_all()

    thread = threading.Thread(target=serve)
    thread.start()
    yield f"ftp://utility:s3cret@127.0.0.1:{server.address[1]}"
    stop.set()
    thread.join()
