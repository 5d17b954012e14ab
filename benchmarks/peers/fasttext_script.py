"""A typical fastText script that labels a CSV file. Arguments: MODEL INPUT OUTPUT."""

import sys

import fasttext
import pandas as pd

from benchmarks.peers.tokenization import join_tokens

model = fasttext.load_model(sys.argv[1])
frame = pd.read_csv(sys.argv[2], dtype=str, keep_default_na=False)
labels, probabilities = model.predict(join_tokens(frame["text"].tolist()))
frame["sentiment"] = [top_labels[0].removeprefix("__label__") for top_labels in labels]
frame["confidence"] = [top_probabilities[0] for top_probabilities in probabilities]
frame.to_csv(sys.argv[3], index=False)
