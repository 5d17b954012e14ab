"""Tests on real Ray, restricted to loopback. A named pipe as input blocks a worker partway through a file."""

import contextlib
import csv
import io
import ipaddress
import json
import os
import socket
import subprocess
import sys
import time

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reviews import make_reviews

from baobian.cluster.broadcast import MAX_RETRIES
from baobian.cluster.folders import FileLabeller, label_folder
from baobian.cluster.labelling import label_with_retry_limit
from baobian.cluster.session import LOCAL_NODE_OPTIONS, connect, restrict_to_loopback
from baobian.model.annotation import Annotator
from baobian.model.packs import load_pack
from baobian.tables.directories import FilePair
from baobian.tuning.search import tune
from baobian.utils.errors import BaobianError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs named pipes and Ray's test cluster")


def create_csv(name, count):
    texts, labels = make_reviews(count, seed=len(name), noise=0.3)
    stream = io.StringIO()
    rows = ([f"{name}-{row}", *pair] for row, pair in enumerate(zip(texts, labels, strict=True)))
    csv.writer(stream).writerows([["id", "text", "label"], *rows])
    return stream.getvalue()


@pytest.fixture
def input_directory(tmp_path, monkeypatch, model):
    """A directory with a Chinese name and reviews in three formats. Also saves m.baobian."""
    monkeypatch.chdir(tmp_path)
    model.save("m.baobian")
    input_directory = tmp_path / "评论 导出"
    (input_directory / "day=2").mkdir(parents=True)
    texts, _ = make_reviews(3000)
    pq.write_table(pa.table({"id": range(3000), "text": texts}), input_directory / "day=2" / "a.parquet")
    (input_directory / "gbk.csv").write_bytes(create_csv("gbk", 2000).encode("gbk"))
    (input_directory / "c.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts[:500]))
    return input_directory


@contextlib.contextmanager
def start_command(*arguments):
    command = [sys.executable, "-m", "baobian", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_for_success(process):
    stderr = process.communicate(timeout=600)[1]
    assert process.returncode == 0, stderr
    return stderr


def wait_until(condition, process):
    deadline = time.monotonic() + 600
    while not (result := condition()):
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def write_first_half(pipe, content, process):
    """Write half of `content` to the worker that reads `pipe`, then replace `pipe` with the complete file."""

    def open_pipe():
        with contextlib.suppress(OSError):  # Opening fails until there is a reader.
            return os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)

    descriptor = wait_until(open_pipe, process)
    os.set_blocking(descriptor, True)
    stream = os.fdopen(descriptor, "wb")
    stream.write(content[: len(content) // 2])
    stream.flush()
    pipe.unlink()
    pipe.write_bytes(content)
    return stream


def find_writing_worker(process):
    """Return the descendant of `process` that has written part of an output file, or None."""
    for child in psutil.Process(process.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if any(file.path.endswith(".partial") and file.position > 1000 for file in child.open_files()):
                return child
    return None


def read_files(input_directory):
    return {
        path.relative_to(input_directory): path.read_bytes() for path in input_directory.rglob("*") if path.is_file()
    }


@pytest.fixture(scope="module")
def cluster():
    with restrict_to_loopback():
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        try:
            # Ray would take 20 seconds to notice a dead node.
            cluster.add_node(**LOCAL_NODE_OPTIONS, _system_config={"health_check_period_ms": 300})
            cluster.add_node(**LOCAL_NODE_OPTIONS)
            yield cluster
        finally:
            cluster.shutdown()


def test_local_ray_uses_only_loopback_and_stops_on_exit(input_directory, model, tmp_path):
    content = create_csv("held", 30_000).encode()
    os.mkfifo(input_directory / "held.csv")
    with start_command(
        "predict", input_directory, "-m", "m.baobian", "-o", "out", "--aspects=product", "--ray=local"
    ) as process:
        with write_first_half(input_directory / "held.csv", content, process) as pipe_stream:
            processes = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
            addresses, commands = set(), ""
            for member in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    commands += " ".join(member.cmdline())
                    addresses |= {
                        endpoint.ip
                        for connection in member.net_connections()
                        for endpoint in (connection.laddr, connection.raddr)
                        if endpoint
                    }
            pipe_stream.write(content[len(content) // 2 :])
        stderr = wait_for_success(process)
    assert addresses
    assert all(ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback for address in addresses)
    assert "gcs_server" in commands
    assert "dashboard.py" not in commands  # The process that queries cloud metadata.
    assert not [member for member in psutil.wait_procs(processes[1:], 60)[1] if member.status() != "zombie"]
    assert "Reading gbk.csv as GB18030" in stderr
    assert "Warning" not in stderr
    label_folder(FileLabeller(Annotator(model, aspects=load_pack("product"))), input_directory, "alone")
    assert read_files(tmp_path / "out") == read_files(tmp_path / "alone")


def test_tuning_on_two_nodes_matches_single_process(cluster, tmp_path):
    source, study = tmp_path / "train.csv", tmp_path / "study.json"
    source.write_text(create_csv("t", 400), "utf-8")
    search = ["--method", "linear", "--search", "random", "--trials", 5, "--study", study]
    with start_command("tune", source, "-o", tmp_path / "ray.baobian", *search, "--ray", cluster.address) as process:
        assert "2 CPUs on 2 nodes" in wait_for_success(process)
    local_result = tune(*make_reviews(400, seed=1, noise=0.3), "linear", search="random", trials=5)
    result = [(trial["settings"], trial["score"]) for trial in json.loads(study.read_text())["trials"]]
    assert result == [(trial.settings, trial.score) for trial in local_result.trials]
    local_result.model.save(tmp_path / "alone.baobian")
    assert (tmp_path / "ray.baobian").read_bytes() == (tmp_path / "alone.baobian").read_bytes()


def test_labelling_matches_single_process_after_worker_and_node_failures(cluster, input_directory, model, tmp_path):
    pipes = {input_directory / f"{name}.csv": create_csv(name, 40_000).encode() for name in ("held", "held too")}
    for pipe in pipes:
        os.mkfifo(pipe)
    [worker_node] = cluster.worker_nodes
    with start_command("predict", input_directory, "-m", "m.baobian", "-o", "out", "--ray", cluster.address) as process:
        with contextlib.ExitStack() as stack:
            for pipe, content in pipes.items():
                stack.enter_context(write_first_half(pipe, content, process))
            raylets = [node.all_processes["raylet"][0].process for node in (cluster.head_node, worker_node)]
            workers = [wait_until(lambda raylet=raylet: find_writing_worker(raylet), process) for raylet in raylets]
            assert not (tmp_path / "out" / "_SUCCESS").exists()
            assert not list((tmp_path / "out").glob("held*"))
            for worker in workers:
                worker.kill()
            cluster.remove_node(worker_node, allow_graceful=False)
        assert "85,500 rows" in wait_for_success(process)
    label_folder(FileLabeller(Annotator(model)), input_directory, "alone")
    assert read_files(tmp_path / "out") == read_files(tmp_path / "alone")
    with (tmp_path / "out" / "held.csv").open(encoding="utf-8-sig") as stream:
        assert [row["id"] for row in csv.DictReader(stream)] == [f"held-{row}" for row in range(40_000)]


def test_file_that_kills_every_worker_fails_after_retry_limit(tmp_path):
    pair = FilePair(tmp_path / "in.csv", tmp_path / "out.csv")
    for _ in range(MAX_RETRIES + 1):
        with pytest.raises(SystemExit):
            label_with_retry_limit(sys.exit, pair, b"run")
    assert "4 workers died" in label_with_retry_limit(sys.exit, pair, b"run").error
    assert not list(tmp_path.iterdir())


def test_connect_rejects_malformed_or_unreachable_address():
    with socket.socket() as unconnected_socket:
        unconnected_socket.bind(("127.0.0.1", 0))
        port = unconnected_socket.getsockname()[1]
        cases = {
            f"127.0.0.1:{port}": "Cannot connect to Ray",
            f"ray://127.0.0.1:{port}": "not a Ray",
            "x": "not a Ray",
        }
        for address, message in cases.items():
            with pytest.raises(BaobianError, match=message), connect(address):
                pass
