import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from baobian.features.vocabulary import UNKNOWN_INDEX, Vocabulary


@given(st.lists(st.integers(0, 20) | st.integers(0, 2**64 - 1)), st.lists(st.integers(0, 40)))
def test_vocabulary_matches_dict_sorted_by_descending_count(training_ids, query_ids):
    vocabulary, counts = Vocabulary.from_ids(np.array(training_ids, np.uint64))
    indices = {key: index for index, key in enumerate(vocabulary.ids.tolist())}
    assert counts.tolist() == [training_ids.count(key) for key in indices] == sorted(counts, reverse=True)
    assert vocabulary.get_indices(np.array(query_ids + training_ids, np.uint64)).tolist() == [
        indices.get(key, UNKNOWN_INDEX) for key in query_ids + training_ids
    ]
