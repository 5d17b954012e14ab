"""Device selection, out-of-memory errors and PyTorch's global state. GPUs are simulated."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from reviews import make_reviews
from typer.testing import CliRunner

import baobian
from baobian import BaobianError
from baobian.cli.app import app
from baobian.methods import torch_trainer
from baobian.methods.language_model import LanguageModel
from baobian.methods.recurrent_models import ClassLanguageModels
from baobian.tuning.search import tune
from baobian.utils.devices import use_device

DATASET, SETTINGS = make_reviews(60), {"epochs": 1, "hidden_size": 4, "ngram_weight": 0}


@pytest.fixture(autouse=True)
def limit_to_one_thread(monkeypatch):
    monkeypatch.setenv("BAOBIAN_THREADS", "1")


@pytest.fixture
def model_path(tmp_path):
    baobian.train(*DATASET, "gru", device="cpu", **SETTINGS).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def simulate_two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)


@pytest.mark.parametrize(
    ("variable", "device", "expected_name"),
    [
        ("", None, "cuda"),
        ("cpu", None, "cpu"),
        ("cpu", "auto", "cuda"),
        ("cpu", torch.device("cuda", 1), "cuda:1"),
    ],
)
def test_select_device_prefers_argument_to_environment(simulate_two_gpus, monkeypatch, variable, device, expected_name):
    monkeypatch.setenv("BAOBIAN_DEVICE", variable)
    with use_device(device), use_device(None):
        assert str(torch_trainer.select_device()) == expected_name


def test_cpu_device_overrides_environment_in_training_and_loading(model_path, monkeypatch):
    monkeypatch.setenv("BAOBIAN_DEVICE", "cuda:99")
    models = [
        baobian.load(model_path, device="cpu"),
        baobian.SentimentClassifier("gru", device="cpu", **SETTINGS).fit(*DATASET).model_,
    ]
    assert [next(model.method.models.parameters()).device.type for model in models] == ["cpu", "cpu"]
    assert "device" not in models[1].settings
    with pytest.raises(BaobianError, match="no cuda:99 device"):
        baobian.load(model_path)


@pytest.mark.parametrize(("device", "expected_message"), [("gpu", "must be auto, cpu"), ("cuda:99", "no cuda:99")])
def test_invalid_device_is_rejected_by_python_and_commands(model_path, device, expected_message):
    for function in (baobian.train, tune):
        with pytest.raises(BaobianError, match=expected_message):
            function(*DATASET, "gru", device=device, **SETTINGS)
    result = CliRunner().invoke(app, ["predict", "-t", "很好", "-m", str(model_path), "--device", device])
    assert expected_message in str(result.exception)
    assert result.exception.parameter_name == "device"


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("Tried to allocate 2.00 GiB"),
        RuntimeError("MPS backend out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_gpu_out_of_memory_names_remedy_in_training_prediction_and_loading(model_path, monkeypatch, error):
    def raise_error(*_):
        raise error

    model, expected_message = baobian.load(model_path), r"^The GPU is out of memory.*`device` to cpu"
    monkeypatch.setattr(ClassLanguageModels, "is_on_cpu", False)
    monkeypatch.setattr(LanguageModel, "forward", raise_error)
    with pytest.raises(BaobianError, match=expected_message):
        baobian.train(*DATASET, "gru", **SETTINGS)
    with pytest.raises(BaobianError, match=expected_message):
        model.predict("很好")
    monkeypatch.setattr(torch.nn.Module, "to", raise_error)
    with pytest.raises(BaobianError, match=expected_message):
        baobian.load(model_path)


def test_translate_memory_errors_converts_only_allocation_failures():
    with pytest.raises(MemoryError), torch_trainer.translate_memory_errors():
        torch.empty(2**60, dtype=torch.uint8)
    with pytest.raises(RuntimeError, match="size"), torch_trainer.translate_memory_errors():
        torch.ones(2) + torch.ones(3)


def get_initial_thread_count():
    """Return the PyTorch thread count of a new thread."""
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(torch.get_num_threads).result()


def test_overlapping_thread_limits_leave_other_threads_unchanged():
    second_entered, first_exited = threading.Event(), threading.Event()

    def run_second_block():
        with torch_trainer.limit_threads():
            second_entered.set()
            first_exited.wait(120)
            inner_count = torch.get_num_threads()
        return inner_count, torch.get_num_threads()

    original_count = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with ThreadPoolExecutor(1) as executor:
            with torch_trainer.limit_threads():
                future = executor.submit(run_second_block)
                second_entered.wait(120)
                counts = torch.get_num_threads(), get_initial_thread_count()
            first_exited.set()
            assert (counts, future.result()) == ((1, 3), (1, 3))
        assert (torch.get_num_threads(), get_initial_thread_count()) == (3, 3)
    finally:
        torch.set_num_threads(original_count)
