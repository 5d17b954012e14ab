import json
import logging
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reviews import make_reviews
from serving import (
    create_blocking_model,
    get_metric_value,
    get_status_and_error_code,
    send_partial_request,
    start_test_server,
    wait_until,
)

import baobian
from baobian.server import schemas

ACTIVE_REQUESTS_SERIES = 'baobian_waiting_requests{lane="texts"}'


def post_predict(client, texts):
    return client.post("/predict", json={"texts": texts})


def test_predict_matches_library_exactly(client, model):
    texts, _ = make_reviews(1500, seed=1)
    results = schemas.Results.model_validate_json(post_predict(client, texts).content).results
    assert [result.sentiment for result in results] == model.predict(texts).tolist()
    assert [list(result.probabilities.values()) for result in results] == model.predict_proba(texts).tolist()
    assert all(result.confidence == result.probabilities[result.sentiment] for result in results)


def test_predict_returns_null_fields_only_for_empty_and_placeholder_texts(client):
    *blank_results, out_of_domain_result = post_predict(client, ["", None, "此用户没有填写评价", "Привет мир"]).json()[
        "results"
    ]
    null_fields = dict.fromkeys(["sentiment", "confidence", "probabilities"])
    assert blank_results == [null_fields | {"status": status} for status in ("empty", "empty", "placeholder")]
    assert out_of_domain_result["status"] == "unsure"
    assert out_of_domain_result["sentiment"]
    assert post_predict(client, []).json() == {"results": []}


@pytest.mark.parametrize("names", [(0, 1), (False, True), ('100% "bad"\\', "好评 %s")])
def test_predict_preserves_label_types_and_special_characters(names):
    texts, labels = make_reviews(200, classes=("negative", "positive"))
    model = baobian.train(texts, [names[label == "positive"] for label in labels], method="linear")
    with start_test_server(model) as client:
        positive_result, negative_result, _ = post_predict(client, ["很好 great", "太差 awful", ""]).json()["results"]
    assert repr((negative_result["sentiment"], positive_result["sentiment"])) == repr(names)
    assert list(positive_result["probabilities"]) == model.class_names


@pytest.mark.parametrize(
    ("body", "expected_status", "expected_detail"),
    [
        (b"", 400, "empty"),
        (b'{"texts": ["a"', 400, "column 15"),
        (b'{"texts": [NaN]}', 400, "column 12"),
        (b'{"texts": [1e999]}', 400, "infinity"),
        (b'{"texts": ["\\ud83d"]}', 400, "surrogate"),
        ('{"texts": ["很好"]}'.encode("gbk"), 400, "not in UTF-8"),
        pytest.param(b"[" * 100_000 + b"]" * 100_000, 400, "not valid JSON", id="deep"),
        (b'["a"]', 422, "object with: texts"),
        (b"{}", 422, "texts: Field required"),
        (b'{"text": "a"}', 422, "Unknown field 'text'. Use: texts"),
        (b'{"texts": "one string"}', 422, "valid list"),
        (b'{"texts": ["a", ["b"]]}', 422, "texts[1]"),
        pytest.param(json.dumps({"texts": [""] * 10_001}).encode(), 413, "at most 10,000", id="many"),
        pytest.param(b" " * 4_000_001, 413, "4,000,000 bytes", id="large"),
    ],
)
def test_predict_with_invalid_body_returns_status_and_cause(client, body, expected_status, expected_detail):
    response = client.post("/predict", content=body)
    assert response.status_code == expected_status
    assert expected_detail in response.json()["detail"]


def test_predict_accepts_byte_order_mark_and_chunked_body(client):
    response = client.post("/predict", content=iter([b"\xef\xbb\xbf", b'{"texts":', b'["great"]}']))
    assert response.json()["results"][0]["sentiment"] == "positive"


_JSON_VALUES = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(st.characters(exclude_categories=[])),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["texts", "text", "aspects"]), inner),
    max_leaves=4,
)


@settings(max_examples=60)
@given(_JSON_VALUES)
def test_arbitrary_json_never_causes_internal_error(client, value):
    for path, body in [("/predict", value), ("/predict", {"texts": [value]}), ("/explain", {"text": value})]:
        assert client.post(path, content=json.dumps(body)).status_code in (200, 400, 422)


def test_oversized_body_is_rejected_by_content_length_or_while_streaming(model):
    with start_test_server(model, body_bytes=1000) as client:
        with send_partial_request(client.base_url, "/predict", 10**12) as connection:
            assert connection.recv(12) == b"HTTP/1.1 413"
        assert get_status_and_error_code(client.post("/predict", content=iter([b" " * 400] * 9))) == (
            413,
            "too_large",
        )
        assert post_predict(client, ["great"]).status_code == 200


def test_request_slot_is_released_after_timeout_or_disconnect(model):
    with start_test_server(model, body_seconds=0.3, waiting_requests=1) as client:
        with send_partial_request(client.base_url, "/predict", 100, b"{") as connection:
            assert connection.recv(12) == b"HTTP/1.1 408"
        send_partial_request(client.base_url, "/predict", 100, b"{").close()
        wait_until(lambda: get_metric_value(client, 'baobian_requests_total{code="499"') == 1)
        assert post_predict(client, ["great"]).status_code == 200


def test_request_is_rejected_when_buffered_bytes_exceed_limit(model):
    with (
        start_test_server(model, body_bytes=1000, waiting_bodies=1) as client,
        send_partial_request(client.base_url, "/predict", 1000, b" " * 900),
    ):
        wait_until(lambda: get_metric_value(client, ACTIVE_REQUESTS_SERIES) == 1)
        assert get_status_and_error_code(post_predict(client, ["great " * 30])) == (503, "busy")


def test_blocked_model_keeps_health_available_and_batches_queued_requests(model):
    blocking_model = create_blocking_model(model)
    with start_test_server(blocking_model, waiting_requests=5) as client, ThreadPoolExecutor(5) as pool:
        blocking_model.method.unblocked.clear()
        request_texts = [["great"], ["awful", "", "okay"], [], ["太差"], ["很好", "退货"]]
        futures = [pool.submit(post_predict, client, texts) for texts in request_texts]
        wait_until(lambda: get_metric_value(client, ACTIVE_REQUESTS_SERIES) == 5)
        assert client.get("/health").json() == {"status": "ok"}
        busy_response = post_predict(client, ["one too many"])
        assert (*get_status_and_error_code(busy_response), busy_response.headers["retry-after"]) == (
            503,
            "busy",
            "1",
        )
        blocking_model.method.unblocked.set()
        for texts, response in zip(request_texts, futures, strict=True):
            predictions = [result["sentiment"] for result in response.result().json()["results"]]
            assert predictions == model.assess(texts).sentiments.tolist()
        assert get_metric_value(client, "baobian_batches_total") <= 2
        assert get_metric_value(client, ACTIVE_REQUESTS_SERIES) == 0


def test_concurrent_requests_receive_their_own_results(client, model):
    texts, _ = make_reviews(300, seed=2)

    def check_request(seed):
        request_texts = random.Random(seed).sample(texts, seed % 90)
        if seed % 7 == 0:
            return post_predict(client, [*request_texts, 1]).status_code == 422
        predictions = [
            list(result["probabilities"].values()) for result in post_predict(client, request_texts).json()["results"]
        ]
        return predictions == model.predict_proba(request_texts).tolist()

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(check_request, range(200)))


def test_log_omits_review_text_after_internal_error(model, capfd, caplog):
    caplog.set_level(logging.INFO, "baobian")
    secret = "".join(["my", "secret"])
    with start_test_server(create_blocking_model(model)) as client:
        assert get_status_and_error_code(post_predict(client, [f"crash {secret}"])) == (500, "fault")
        assert post_predict(client, [secret]).status_code == 200
        assert post_predict(client, [[secret]]).status_code == 422
        assert client.get(f"/{secret}?text={secret}").status_code == 404
        assert secret not in client.get("/metrics").text
    logged = "".join(capfd.readouterr()) + caplog.text
    assert "/predict failed with KeyError" in logged
    assert secret not in logged


def test_metrics_count_requests_and_texts(model):
    with start_test_server(model) as client:
        post_predict(client, ["great love", "excellent 很好", ""])
        client.post("/predict", content=b"{")
        assert get_metric_value(client, 'baobian_texts_total{sentiment="positive",status="ok"}') == 2
        assert get_metric_value(client, 'baobian_texts_total{sentiment="",status="empty"}') == 1
        assert get_metric_value(client, 'baobian_requests_total{code="400",path="/predict"}') == 1
        assert get_metric_value(client, 'baobian_request_seconds_count{path="/predict"}') == 2


def test_explain_returns_parts_and_aspects_with_code_point_offsets(client, model):
    text = "😀物流很好，满意，客服太差，退货"
    explanation = schemas.Explained.model_validate_json(client.post("/explain", json={"text": text}).content)
    assert [tuple(dict(part).values()) for part in explanation.parts] == model.explain(text).parts
    assert {name: mention.sentiment for name, mention in explanation.aspects.items()} == model.aspects([text])[0]
    assert "客服太差" in text[explanation.aspects["service"].start : explanation.aspects["service"].end]
    assert client.post("/explain", json={"text": " "}).json()["parts"] == []
    assert get_status_and_error_code(client.post("/explain", json={"text": "好" * 10_001})) == (
        413,
        "too_large",
    )


def test_aspects_parameter_accepts_pack_name_and_rejects_path(model, tmp_path):
    pack = tmp_path / "phones.toml"
    pack.write_text('battery = ["battery"]')
    with start_test_server(model, aspects=str(pack)) as client:
        assert list(client.get("/model").json()["aspects"]) == ["phones", "product", "restaurant", "hotel"]
        assert list(client.post("/explain", json={"text": "great battery"}).json()["aspects"]) == ["battery"]
        assert client.post("/explain", json={"text": "a", "aspects": str(pack)}).status_code == 422
        assert client.post("/table/report", params={"aspects": str(pack)}, content=b"a").status_code == 422


def test_openapi_schema_describes_endpoints_and_resolves_references(client):
    response = client.get("/openapi.json")
    schema = response.json()
    body = schema["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert schema["components"]["schemas"][body["$ref"].rpartition("/")[2]]["required"] == ["texts"]
    for reference in response.text.split('"#/components/schemas/')[1:]:
        assert reference.partition('"')[0] in schema["components"]["schemas"]
    assert "by" in [parameter["name"] for parameter in schema["paths"]["/table/report"]["post"]["parameters"]]
    assert schemas.About.model_validate(client.get("/model").json()).polarities[0] == "negative"


def test_unknown_path_wrong_method_and_compressed_body_are_rejected(client):
    assert (
        get_status_and_error_code(client.get("/docs"))
        == get_status_and_error_code(client.get("/page/..%2fapp.py"))
        == (404, "not_found")
    )
    assert get_status_and_error_code(client.get("/predict")) == (405, "wrong_method")
    assert client.post("/predict", content=b"", headers={"content-encoding": "gzip"}).status_code == 415
    assert client.head("/health").status_code == 200
