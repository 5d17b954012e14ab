"""`baobian embed`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from baobian.cli import options
from baobian.cli.output import print_stderr, show_progress
from baobian.tables.options import ReadOptions
from baobian.utils.errors import BaobianError
from baobian.utils.outputs import check_outputs


@options.add_read_options
def embed(
    file: options.InputFile,
    output: Annotated[Path, Option("--output", "-o", help="A .npy, .npz (sparse), .csv or .parquet file.")],
    features: Annotated[str | None, Option(help="tfidf or doc2vec.")] = None,
    model_path: Annotated[
        Path | None,
        Option(
            "--model",
            "-m",
            help="Reuse the feature extractor of a tfidf or doc2vec model, or one from --save.",
        ),
    ] = None,
    save: Annotated[Path | None, Option(help="Save the feature extractor to this file, for -m.")] = None,
    setting_pairs: options.SettingPairs = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Write a vector for every row, in order."""
    from baobian.model import extractors
    from baobian.model.scoring import score_polarities
    from baobian.model.serialization import EXTRACTOR_OUTPUT
    from baobian.tables.datasets import read_texts
    from baobian.tables.writers.vectors import VECTORS_OUTPUT, check_vector_format, write_vectors
    from baobian.text.batch import TextBatch

    check_vector_format(output)
    check_outputs([(output, VECTORS_OUTPUT), (save, EXTRACTOR_OUTPUT)], [file, model_path], overwrite)
    if model_path and setting_pairs:
        raise BaobianError("A saved feature extractor has fixed settings. Omit either --set or -m.")
    if not model_path and not features:
        raise BaobianError("Choose --features tfidf or --features doc2vec, or load a feature extractor with -m.")
    texts = TextBatch(read_texts([file], read_options, score_polarities))
    if model_path:
        extractor = extractors.load_extractor(model_path, features)
        vectors = extractor.transform(texts)
    else:
        with show_progress() as progress:
            extractor, vectors = extractors.fit_extractor(
                str(features), texts, options.parse_pairs(setting_pairs), seed, progress
            )
    if save:
        extractors.save_extractor(extractor, save)
    write_vectors(vectors, output)
    print_stderr(f"Wrote {output}: {len(texts):,} vectors of {extractor.feature_count:,} dimensions.")
