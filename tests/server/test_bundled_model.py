from serving import start_test_server

import baobian


def test_server_returns_the_library_ratings_and_opinions():
    texts = ["😀 The room was spotless", "太难用了", None]
    with start_test_server(baobian.load()) as client:
        predictions, opinions = (
            client.post(path, json={"texts": texts}).json()["results"] for path in ("/predict", "/opinions")
        )
    assert [result["predicted_rating"] for result in predictions] == [
        *baobian.load().predict_rating(texts[:2]),
        None,
    ]
    assert opinions == [[opinion._asdict() for opinion in own] for own in baobian.extract_opinions(texts)]
    assert opinions[0][0]["aspect_start"] == 6
