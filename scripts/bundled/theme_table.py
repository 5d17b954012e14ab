"""Build the term table of `baobian.insight.themes` from entry vectors, the corpus and a dictionary."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import orthogonal_procrustes
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from baobian.features.vocabulary import Vocabulary, compute_word_ids
from baobian.insight.themes.terms import TermClass
from baobian.text.tokens import tokenize_texts
from scripts.bundled.theme_glosses import compute_translations, load_glosses
from scripts.bundled.theme_statistics import (
    compute_associations,
    count_terms,
    estimate_span_rates,
)
from scripts.bundled.theme_terms import CUES, classify_terms, is_chinese

_MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_INTERMEDIATE_DIMENSIONS, _DIMENSIONS = 192, 128
_MAX_CODE = 7  # Four bits per component, which compress to about three.
_MIN_COUNT, _MIN_FREQUENT_COUNT = 4, 60
_CHARACTER_WEIGHT, _SPELLING_WEIGHT = 0.7, 0.4
_TRANSLATION_WEIGHT, _CHARACTER_TRANSLATION_WEIGHT, _SHARED_GLOSS_WEIGHT = 1.3, 0.4, 0.5
_UNLISTED_WORD_FACTOR = 0.7  # For a word that the dictionary lacks, whose characters are translated.
_ENGLISH_ENCODER_WEIGHT = 1.2
# By `is_chinese`. The encoders know less colloquial Chinese than English.
_CONTEXT_WEIGHTS, _ASSOCIATION_WEIGHTS = {True: 0.7, False: 0.35}, {True: 0.8, False: 0.6}


def write_term_table(
    corpus: pd.DataFrame, entries: list[str], encode_entries: Callable[[str, list[str]], np.ndarray], path: Path
) -> None:
    """Write the file that `load_term_table` reads.

    Args:
        corpus: The texts of both languages, with the columns `text` and `opinions`.
        entries: The bundled model's vocabulary, most frequent first.
        encode_entries: Takes the name of a sentence encoder and entries, and returns a vector of each.
        path: The output file.
    """
    texts = corpus.text.tolist()
    terms = _select_terms(entries, texts)
    vocabulary = Vocabulary(terms.id.to_numpy().copy())

    def encode_terms(model_name: str, mask: pd.Series) -> np.ndarray:
        encoded = encode_entries(model_name, terms.text[mask].tolist())
        results = np.zeros((len(terms), encoded.shape[1]), np.float16)
        results[mask] = encoded
        return results

    associations = compute_associations(texts, vocabulary, terms.has_vector.to_numpy())
    vectors = _compute_vectors(
        terms,
        encode_terms(_MULTILINGUAL_ENCODER, terms.has_vector),
        encode_terms(_ENGLISH_ENCODER, terms.has_vector & ~terms.is_chinese),
        associations,
    )
    vectors = _blend_translations(terms, vectors, associations)
    inverse_frequencies = np.log(terms.frequency.sum() / 20 / (terms.frequency + 100)).clip(lower=0).to_numpy()
    weights = inverse_frequencies * (estimate_span_rates(corpus, vocabulary, vectors) + 0.05) ** 0.5
    weights *= terms.has_vector.to_numpy()
    weights /= np.average(weights, weights=terms.frequency * terms.has_vector)
    codes = (vectors * _MAX_CODE / np.abs(vectors).max(axis=1, keepdims=True).clip(1e-9)).round()
    arrays = {
        "codes": codes.astype(np.int8),
        "scales": (1 / np.linalg.norm(codes, axis=1).clip(1)).astype(np.float16),
        "classes": terms.term_class.to_numpy(np.int8),
        "weights": weights.astype(np.float16),
        **{f"is_{kind}_cue": terms.text.isin(cues).to_numpy() for kind, cues in CUES.items()},
    }
    np.savez_compressed(
        path,
        texts=np.frombuffer("\n".join(terms.text).encode(), np.uint8),
        ids=vocabulary.ids,
        **{name: np.concatenate([array, np.zeros_like(array[:1])]) for name, array in arrays.items()},
    )


def _select_terms(entries: list[str], texts: list[str]) -> pd.DataFrame:
    classes = classify_terms(entries, set(load_glosses().word))
    terms = pd.DataFrame({"text": list(classes), "term_class": list(map(int, classes.values()))})
    terms["id"] = compute_word_ids(tokenize_texts(list(classes)))
    terms = terms.drop_duplicates("id")
    terms["frequency"] = count_terms(texts, Vocabulary(terms.id.to_numpy().copy()))
    terms["is_chinese"] = terms.text.map(is_chinese)
    terms["has_vector"] = (terms.term_class >= TermClass.WEAK) & terms.text.isin(entries)
    # A rare character can be part of a word that the vocabulary lacks.
    is_kept = (terms.frequency >= _MIN_COUNT) | (terms.text.str.len() == 1) | ~terms.has_vector
    return terms[is_kept].reset_index(drop=True)


def _normalize_rows(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)).astype(np.float32)


def _compute_vectors(
    terms: pd.DataFrame, multilingual: np.ndarray, english: np.ndarray, associations: sparse.csr_array
) -> np.ndarray:
    """Combine each term's encoder vectors with its characters and contexts. Each language has its own axes."""
    has_vector, frequencies = terms.has_vector.to_numpy(), terms.frequency.to_numpy(np.float32)
    is_chinese_term = terms.is_chinese.to_numpy()
    is_frequent = has_vector & (frequencies >= _MIN_FREQUENT_COUNT)
    languages = {True: has_vector & is_chinese_term, False: has_vector & ~is_chinese_term}

    def center(vectors: np.ndarray) -> np.ndarray:
        vectors = _normalize_rows(vectors.astype(np.float32) * has_vector[:, None])
        is_nonzero = vectors.any(axis=1)
        for in_language in languages.values():
            vectors[in_language & is_nonzero] -= vectors[in_language & is_frequent].mean(axis=0)
        return vectors

    shared = _project_vectors(center(multilingual), is_frequent, _INTERMEDIATE_DIMENSIONS)
    characters = _get_character_matrix(terms)
    vectors = _normalize_rows(shared + _normalize_rows((characters.T * np.log1p(frequencies)) @ shared))
    vectors = _normalize_rows(vectors + _CHARACTER_WEIGHT * _normalize_rows(characters @ vectors))
    context_weights = terms.is_chinese.map(_CONTEXT_WEIGHTS).to_numpy() * frequencies / (frequencies + 15)
    vectors = center(vectors + context_weights[:, None] * _normalize_rows(center(associations @ vectors)))
    results, english = np.zeros((len(terms), _DIMENSIONS), np.float32), center(english)
    for in_chinese, rows in languages.items():
        factors = _factorize_associations(associations[rows][:, rows & is_frequent], is_frequent[rows])
        weights = _ASSOCIATION_WEIGHTS[in_chinese] * frequencies[rows] / (frequencies[rows] + 30)
        blocks = [_normalize_rows(vectors[rows]), factors * weights[:, None]]
        if not in_chinese:
            components = _project_vectors(english[rows], is_frequent[rows], _INTERMEDIATE_DIMENSIONS)
            blocks.append(_ENGLISH_ENCODER_WEIGHT * components)
        results[rows] = _project_vectors(np.hstack(blocks), is_frequent[rows], _DIMENSIONS, whitening=0.15)
    return results


def _blend_translations(terms: pd.DataFrame, vectors: np.ndarray, associations: sparse.csr_array) -> np.ndarray:
    """Combine the vector of each Chinese term with that of its English translation, on the English axes."""
    rows, characters = (terms.has_vector & terms.is_chinese).to_numpy(), _get_character_matrix(terms)
    translations = compute_translations(terms, load_glosses(), vectors, associations)
    is_listed, is_frequent = translations.sum(axis=1) > 0, terms.frequency.to_numpy() >= _MIN_FREQUENT_COUNT
    english, is_anchor = _normalize_rows(translations @ vectors), is_listed & is_frequent
    english[is_listed] -= english[is_anchor].mean(axis=0)
    english = _normalize_rows(english + _CHARACTER_TRANSLATION_WEIGHT * _normalize_rows(characters @ english))
    weights = _TRANSLATION_WEIGHT * np.where(is_listed, 1, _UNLISTED_WORD_FACTOR)[:, None]
    blended = _project_vectors(np.hstack([vectors, weights * english])[rows], is_frequent[rows], _DIMENSIONS, 0.1)
    results = vectors.copy()
    results[rows] = blended @ orthogonal_procrustes(blended[is_anchor[rows]], english[is_anchor])[0]
    # Related words occur in the same contexts, so they look like synonyms. A random vector per character and per
    # word of a gloss separates those that share neither, such as 呕吐 and 腹泻, but not 腹泻 and 拉稀.
    identities = np.random.default_rng(0).standard_normal(results.shape, np.float32)
    is_character = rows & (terms.text.str.len() == 1).to_numpy()
    results += _SPELLING_WEIGHT * _normalize_rows(characters @ identities + identities * is_character[:, None])
    return _normalize_rows(results + _SHARED_GLOSS_WEIGHT * _normalize_rows(translations @ identities))


def _project_vectors(
    vectors: np.ndarray, is_frequent: np.ndarray, dimensions: int, whitening: float = 0.25
) -> np.ndarray:
    """Return the components along the frequent rows' principal axes, divided by variance ** `whitening`."""
    variances, axes = np.linalg.eigh(vectors[is_frequent].T @ vectors[is_frequent])
    return _normalize_rows(vectors @ (axes[:, -dimensions:] / variances[-dimensions:] ** whitening))


def _factorize_associations(associations: sparse.csr_array, is_frequent: np.ndarray) -> np.ndarray:
    """Return unit vectors that are similar for terms with similar associations."""
    matrix = normalize(associations.sqrt())
    _, singular_values, axes = randomized_svd(matrix[is_frequent], _DIMENSIONS + 1, n_iter=2, random_state=0)
    return _normalize_rows((matrix @ axes.T / singular_values**0.7)[:, 1:])  # The first reflects frequency.


def _get_character_matrix(terms: pd.DataFrame) -> sparse.csr_array:
    """Return a matrix with a 1 at (word, character) for the characters of each Chinese word."""
    chinese = terms.text[terms.has_vector & terms.is_chinese]
    indices = {text: index for index, text in chinese.items()}
    pairs = [
        (index, indices[character])
        for index, text in chinese.items()
        for character in text
        if character != text and character in indices
    ]
    return sparse.csr_array((np.ones(len(pairs), np.float32), tuple(np.array(pairs).T)), (len(terms), len(terms)))
