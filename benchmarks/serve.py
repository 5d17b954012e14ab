"""`baobian serve` compared with fastText behind FastAPI, under a soak test, and during an upload. Needs wrk."""

import argparse
import json
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import httpx

import baobian
from benchmarks.datasets import read_split, read_splits, split_into_batches
from benchmarks.measurement import Metrics, run_in_peer_environment, time_call
from benchmarks.peers.fasttext_peer import save_fasttext_model
from benchmarks.reporting import DATA_HELP, Row, parse_arguments, print_table
from benchmarks.servers import AUTHORIZATION, start_baobian_server, start_fasttext_server
from benchmarks.soak import CLIENT_COUNT, run_soak_test

LOADS = [(1, 64), (1, 1), (256, 8)]  # Texts per request, and connections.
UPLOAD_BYTES = 49_000_000  # Just under the server's default limit.


def run_wrk(url: str, bodies_path: Path, connection_count: int, seconds: int) -> Metrics:
    """Post the lines of `bodies_path` to `url`, and return the request `rate` and the `p50` and `p99` latency."""
    command = [
        "wrk",
        "-t1",
        f"-c{connection_count}",
        f"-d{seconds}",
        "-s",
        Path(__file__).with_suffix(".lua"),
        url,
    ]
    stdout = subprocess.check_output([*command, "-H", f"Authorization: {AUTHORIZATION}", "--", bodies_path])
    metrics = json.loads(stdout.splitlines()[-1])
    assert not metrics["errors"], f"{metrics['errors']} requests to {url} failed"
    return metrics


def _measure_throughput(
    dataset: Path, model_path: Path | None, work_directory: Path, run_count: int, seconds: int
) -> Iterator[Row]:
    train, test = read_splits(dataset)
    linear_path, fasttext_path, bodies_path = (work_directory / name for name in ("linear", "fasttext", "bodies"))
    baobian.train(*train, method="linear").save(linear_path)
    run_in_peer_environment(save_fasttext_model, train, fasttext_path)
    with (
        start_fasttext_server(fasttext_path) as peer_server,
        start_baobian_server(linear_path) as linear_server,
        start_baobian_server(model_path) as model_server,
    ):
        peer_urls = {
            "fastText, `async def`": f"{peer_server.url}/predict",
            "fastText, `def`": f"{peer_server.url}/thread/predict",
        }
        urls = peer_urls | {
            "`linear`": f"{linear_server.url}/predict",
            model_path.name if model_path else "bundled": f"{model_server.url}/predict",
        }
        for batch_size, connection_count in LOADS:
            bodies = (
                json.dumps({"texts": batch}, ensure_ascii=False) for batch in split_into_batches(test.texts, batch_size)
            )
            bodies_path.write_text("\n".join(bodies), "utf-8")
            rounds = [
                {name: run_wrk(url, bodies_path, connection_count, seconds) for name, url in urls.items()}
                for _ in range(run_count)
            ]
            for name in urls:
                rate, p50, p99 = (
                    statistics.median(runs[name][key] for runs in rounds) for key in ("rate", "p50", "p99")
                )
                speedup = statistics.median(
                    runs[name]["rate"] / max(runs[peer]["rate"] for peer in peer_urls) for runs in rounds
                )
                cells = [f"{rate * batch_size:,.0f}", f"{p50:.2f}", f"{p99:.2f}", f"{speedup:.2f}×"]
                yield [batch_size, connection_count, name, *cells]


def _measure_uploads(texts: list[str], model_path: Path | None) -> Iterator[Row]:
    """Upload a large CSV file while another client polls /health."""
    lines = "".join('"' + text.replace('"', '""') + '"\n' for text in texts).encode()
    content = b"text\n" + lines * (UPLOAD_BYTES // len(lines))
    client = httpx.Client(headers={"authorization": AUTHORIZATION}, timeout=600)
    with start_baobian_server(model_path) as server, client, ThreadPoolExecutor(1) as pool:
        for path in ("/table/columns", "/table/labelled", "/table/report"):
            upload = pool.submit(time_call, client.post, server.url + path, content=content)
            latencies_ms = []
            while wait([upload], 0.01).not_done:
                latencies_ms.append(1e3 * time_call(client.get, f"{server.url}/health")[1])
            response, seconds = upload.result()
            response.raise_for_status()
            yield [
                f"`{path}`",
                len(content) / 1e6,
                seconds,
                statistics.median(latencies_ms),
                max(latencies_ms),
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--set", default="jd_balanced")
    parser.add_argument("--only", choices=["throughput", "soak", "uploads"])
    parser.add_argument("--model", type=Path, help="a model to use instead of the bundled one")
    parser.add_argument("--runs", type=int, default=3, help="number of runs for each median")
    parser.add_argument("--seconds", type=int, default=1, help="duration of one throughput run")
    parser.add_argument("--requests", type=int, default=100_000, help="number of requests in the soak test")
    arguments = parse_arguments(parser)
    dataset = arguments.data / arguments.set
    texts = read_split(dataset, "test").texts
    if arguments.only in (None, "throughput"):
        header = [
            "Texts per request",
            "Connections",
            "Server",
            "Texts/s",
            "p50 ms",
            "p99 ms",
            "To the faster peer",
        ]
        with tempfile.TemporaryDirectory() as directory:
            rows = list(
                _measure_throughput(dataset, arguments.model, Path(directory), arguments.runs, arguments.seconds)
            )
        print_table(f"Serving {dataset.name}", header, rows, "serve-throughput")
    if arguments.only in (None, "soak"):
        rows = list(run_soak_test(texts, arguments.model, arguments.requests))
        print_table(f"{arguments.requests:,} requests from {CLIENT_COUNT} clients", ["Metric", "Value"], rows)
    if arguments.only in (None, "uploads"):
        header = ["Path", "MB", "Seconds", "`/health` p50 ms", "`/health` worst ms"]
        print_table("A large upload", header, list(_measure_uploads(texts, arguments.model)), "serve-upload")


if __name__ == "__main__":
    main()
