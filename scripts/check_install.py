"""Install baobian in new environments outside the checkout, and run its commands there. Needs uv on PATH.

`wheel` and `git` install the latest dependencies and no extras; `git` installs the last commit. `lowest`
installs exactly the lower bounds in pyproject.toml, and then those of each extra in turn.
"""

import argparse
import csv
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import urllib.request
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
ROUTES = ["wheel", "git", "lowest"]

CORE_COMMANDS = [
    "--help",
    "info",
    "predict reviews.csv -o bundled.csv --aspects product",
    "report reviews.csv -o report.html",
    "train reviews.csv -o shop.baobian --plot loss.png",
    "predict reviews.csv -m shop.baobian -o labelled.xlsx",
    "evaluate labelled.xlsx -m shop.baobian",
    "explain -m shop.baobian -t 噪音太大",
    "audit reviews.csv",
    "embed reviews.csv --features tfidf --set components=5 -o vectors.npy",
    "tune reviews.csv -o tuned.baobian --trials 4",
]
COMMAND_BY_EXTRA = {
    "parquet": "predict reviews.csv -o labelled.parquet",
    "serve": "serve --port 0",
    "torch": "train reviews.csv -o gru.baobian --method gru --set epochs=1",
    "encoder": "train reviews.csv -o encoder.baobian --method encoder --set model=tiny --set epochs=1",
    "ray": "predict inputs -o labelled --ray local",
}


def _run_uv(*args: str | Path) -> None:
    subprocess.run(["uv", "--quiet", *args], cwd=ROOT, check=True)


def _require(condition: object, message: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {message}")


class _Environment:
    """A new virtual environment, in a directory with the example reviews."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        _run_uv("venv", directory / "venv")
        self.bin_directory = directory / "venv" / ("Scripts" if os.name == "nt" else "bin")
        (directory / "inputs").mkdir()
        for destination in (directory, directory / "inputs"):
            shutil.copy(ROOT / "examples" / "reviews.csv", destination)

    def install_packages(self, *requirements: str) -> None:
        print("  uv pip install", *requirements, flush=True)
        _run_uv("pip", "install", "--python", self.directory / "venv", *requirements)

    def start_command(self, command: str) -> subprocess.Popen[str]:
        print("  baobian", command, flush=True)
        return subprocess.Popen(
            [self.bin_directory / "baobian", *command.split()],
            cwd=self.directory,
            env=os.environ | {"PYTHONPATH": "", "PYTHONIOENCODING": "utf-8"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )

    def run_command(self, command: str, expected_status: int = 0) -> str:
        process = self.start_command(command)
        output, _ = process.communicate()
        _require(process.returncode == expected_status and not re.search("Traceback|Warning:", output), output)
        return output


def _build_wheel(directory: Path) -> Path:
    _run_uv("build", "--wheel", "--out-dir", directory)
    [wheel_path] = directory.glob("*.whl")
    source_directory = ROOT / "src"
    expected_names = {
        path.relative_to(source_directory).as_posix()
        for path in source_directory.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel_path) as archive:
        missing_names = expected_names - set(archive.namelist())
    _require(not missing_names, f"The wheel lacks {sorted(missing_names)}.")
    print(f"{wheel_path.name} has all {len(expected_names)} files of src: {wheel_path.stat().st_size / 1e6:.1f} MB.")
    return wheel_path


def _check_without_extras(environment: _Environment) -> None:
    for command in CORE_COMMANDS:
        environment.run_command(command)
    with (environment.directory / "bundled.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    for stars, expected_sentiment in (("1", "negative"), ("5", "positive")):
        matches = [row["sentiment"] == expected_sentiment for row in rows if row["评分"] == stars]
        _require(sum(matches) > len(matches) / 2, f"Most {stars}-star reviews should be {expected_sentiment}.")
    for extra in PROJECT["optional-dependencies"]:
        output = environment.run_command(COMMAND_BY_EXTRA[extra], expected_status=1)
        _require(f'pip install ".[{extra}]"' in output, output)


def _check_extra(environment: _Environment, extra: str) -> None:
    if extra == "encoder":
        code = "import shutil, sys; from tiny_encoder import get_tiny_encoder_settings as get_settings; "
        code += "shutil.copytree(get_settings()['model'], sys.argv[1])"
        command = [environment.bin_directory / "python", "-c", code, environment.directory / "tiny"]
        subprocess.run(command, cwd=ROOT / "tests", check=True)
    if extra == "serve":
        _check_server(environment)
    else:
        environment.run_command(COMMAND_BY_EXTRA[extra])


def _check_server(environment: _Environment) -> None:
    open_url = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with environment.start_command(COMMAND_BY_EXTRA["serve"]) as server:
        try:
            first_line = server.stdout.readline()
            if not (url := re.search(r"http://[\d.:]+", first_line)):
                server.terminate()
                sys.exit(f"FAILED: {first_line}{server.stdout.read()}")
            response = json.load(open_url(f"{url[0]}/predict", b'{"texts": ["Awful, I hate it"]}'))
            _require(response["results"][0]["sentiment"] == "negative", str(response))
            _require(b"<html" in open_url(url[0]).read(), "The server has no page.")
        finally:
            server.terminate()


def _pin_lower_bounds(requirements: list[str]) -> list[str]:
    return [requirement.replace(">=", "==") for requirement in requirements]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("routes", nargs="*", choices=ROUTES)
    routes = parser.parse_args().routes or ROUTES
    with tempfile.TemporaryDirectory() as directory:
        wheel_url = _build_wheel(Path(directory)).as_uri()
        requirements_by_route = {
            "wheel": [wheel_url],
            "git": [f"git+{ROOT.as_uri()}"],
            "lowest": [wheel_url, *_pin_lower_bounds(PROJECT["dependencies"])],
        }
        for route in routes:
            print(f"{route}:")
            environment = _Environment(Path(directory, route))
            environment.install_packages(*requirements_by_route[route])
            _check_without_extras(environment)
            if route == "lowest":
                for extra, requirements in PROJECT["optional-dependencies"].items():
                    environment.install_packages(f"baobian[{extra}] @ {wheel_url}", *_pin_lower_bounds(requirements))
                    _check_extra(environment, extra)
    print("Every check passed.")


if __name__ == "__main__":
    main()
