"""Fit BERTopic on the texts of a JSON list, and print its times as JSON. Argument: INPUT.

Imports, loading the encoder and compiling UMAP's kernels are not timed.
"""

import json
import sys
import time
from pathlib import Path

from bertopic import BERTopic
from sentence_transformers import SentenceTransformer

texts = json.loads(Path(sys.argv[1]).read_text("utf-8"))
is_english = sum(map(str.isascii, texts)) > len(texts) / 4
encoder = SentenceTransformer("all-MiniLM-L6-v2" if is_english else "paraphrase-multilingual-MiniLM-L12-v2")
language = "english" if is_english else "multilingual"
BERTopic(language, embedding_model=encoder).fit(texts[:100])
start, cpu_start = time.perf_counter(), time.process_time()
BERTopic(language, embedding_model=encoder).fit(texts)
print(json.dumps({"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}))
