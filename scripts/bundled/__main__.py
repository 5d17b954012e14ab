"""Rebuild the bundled model, the opinion tagger and the theme terms, and write them into the package."""

import argparse
import logging
from pathlib import Path

import torch

import baobian
from scripts.bundled.export import export_networks
from scripts.bundled.student import STEP_COUNT, run_student
from scripts.bundled.teaching import TEACHERS, run_teacher
from scripts.bundled.theme_vectors import run_theme_vectors

parser = argparse.ArgumentParser("python -m scripts.bundled", description=__doc__)
parser.add_argument("corpus", type=Path, help="the directory with LANGUAGE_texts.parquet and LANGUAGE_entries.txt")
parser.add_argument("work", type=Path, help="a directory for intermediate files, from which a rerun resumes")
parser.add_argument("--steps", type=int, default=STEP_COUNT, help="the student's number of training steps")
arguments = parser.parse_args()
logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
logging.getLogger("httpx").setLevel(logging.WARNING)
arguments.work.mkdir(parents=True, exist_ok=True)
torch.set_float32_matmul_precision("high")
torch.backends.cuda.enable_cudnn_sdp(False)  # It compiles a plan for every new batch shape.
for language, model_names in TEACHERS.items():
    for model_name in model_names:
        run_teacher(arguments.corpus, arguments.work, language, model_name)
run_student(arguments.corpus, arguments.work, arguments.steps)
export_networks(arguments.corpus, arguments.work, Path(baobian.__file__).with_name("model"))
run_theme_vectors(arguments.corpus, arguments.work)
