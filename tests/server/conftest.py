import asyncio
import pickle
import re
from pathlib import Path

import pytest
from reviews import make_reviews
from serving import start_test_server

import baobian
from baobian.server import worker
from baobian.server.limits import Limits
from baobian.server.multipart import UploadedFile
from baobian.server.uploads import Upload, UploadJob, UploadProcessor


@pytest.fixture(scope="package")
def model():
    return baobian.train(*make_reviews(600), method="linear")


@pytest.fixture(scope="module")
def client(model):
    with start_test_server(model) as client:
        yield client


@pytest.fixture
def run_job(model, tmp_path):
    """A function that runs a job in this process, avoiding the start-up time of a subprocess."""

    def run_job(query, content, **limits):
        upload = Upload(query, [UploadedFile(query.name, bytearray(content))])
        return worker.run_job(UploadJob(upload, model.get_state(), Limits(**limits)), tmp_path)

    return run_job


@pytest.fixture
def threaded_worker(monkeypatch):
    """Make servers run each job in a thread, avoiding the start-up time of a subprocess."""

    async def run_worker(processor, request, pickled_job, directory):
        return pickle.dumps(await asyncio.to_thread(worker.run_job, pickle.loads(pickled_job), Path(directory)))

    monkeypatch.setattr(UploadProcessor, "_run_worker", run_worker)


@pytest.fixture
def open_page(page, threaded_worker):
    """A function that opens a URL. Teardown asserts no cross-origin request and no console error."""
    page.set_default_timeout(60_000)
    yield page.goto
    assert all(url.removeprefix("blob:").startswith(page.url) for url in page.urls)
    assert [problem for problem in page.problems if not re.search("status of 4(01|13|22)", problem)] == []
