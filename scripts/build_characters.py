"""Build the tokenizer's character table from the output of classify_characters.py.

The table is committed, so that a model's tokens do not depend on the Unicode version of the Python that
loads it. Changing it changes every saved model's tokens, so it needs a new model format version.

    uv run --no-project --python 3.11 --with opencc-python-reimplemented==0.1.7 scripts/classify_characters.py |
        python scripts/build_characters.py src/baobian/text/characters.safetensors
"""

import html.entities
import json
import sys
from itertools import groupby

import numpy as np
import safetensors.numpy

from baobian.text import scanner


def main(output_path: str) -> None:
    # XOR with the code point makes most entries zero, so the table has long runs.
    changes = [
        (normalized | getattr(scanner, token_type) << 24) ^ code_point
        for code_point, (normalized, token_type) in enumerate(json.load(sys.stdin))
    ]
    entities = sorted(
        (scanner.compute_entity_key(name[:-1]), ord(text))
        for name, text in html.entities.html5.items()
        if name.endswith(";") and len(text) == 1
    )
    values, lengths = np.array([(value, len(list(run))) for value, run in groupby(changes)], np.int32).T.copy()
    tables = {"run_values": values.view(np.uint32), "run_lengths": lengths, "entities": np.array(entities, np.int64)}
    safetensors.numpy.save_file(tables, output_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
