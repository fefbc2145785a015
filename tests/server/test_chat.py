"""The official client against a real server with the real weights."""

from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from serving import asking, image_part

COUNT = "How many ships are there?"


@pytest.fixture
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0) as client:
        yield client


@pytest.fixture
def chat(client):
    return lambda *messages, model="overfly-sar", **more: client.chat.completions.create(
        model=model, messages=messages, **more
    )


def test_models(client):
    names = [model.id for model in client.models.list()]
    assert names[0] == client.models.retrieve("overfly").id == "overfly"
    assert "overfly-sar" in names
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("other")


def test_a_geotiff_is_answered_with_boxes_and_usage(chat, chips, found):
    unknown = {"tools": [], "temperature": 0.7, "extra_body": {"chat_id": "7"}}
    reply = chat({"role": "developer", "content": "Be brief."}, asking(COUNT, chips[0]), **unknown)
    assert f"{len(found[0])} ships" in reply.choices[0].message.content
    assert reply.choices[0].finish_reason == "stop"
    assert reply.overfly["detections"] == found[0]
    usage = reply.usage
    assert (
        0 < usage.prompt_tokens == usage.total_tokens - usage.completion_tokens < usage.total_tokens
    )


def test_a_stream_adds_up_to_the_same_reply(chat, chips):
    message = asking("Describe it in detail.", chips[0])
    whole = chat(message)
    *chunks, last = chat(message, stream=True, stream_options={"include_usage": True})
    pieces = [chunk.choices[0].delta.content for chunk in chunks]
    assert len(list(filter(None, pieces))) > 1
    assert "".join(filter(None, pieces)) == whole.choices[0].message.content
    assert whole.overfly["answer"] == whole.choices[0].message.content
    assert [chunk.choices[0].finish_reason for chunk in chunks[-2:]] == [None, "stop"]
    assert {chunk.id for chunk in chunks} == {last.id}
    assert (chunks[-1].overfly, last.choices, last.usage) == (whole.overfly, [], whole.usage)


def test_later_turns_build_on_earlier_ones_remembered_or_not(chat, chips, found, gate):
    gate.open()
    messages = [asking(COUNT, chips[1])]
    messages += [chat(*messages).choices[0].message, asking("Which of them is the longest?")]
    windows = gate.windows
    remembered = chat(*messages)
    assert gate.windows == windows
    assert remembered.overfly["detections"] == [max(found[1], key=lambda row: row["length_m"])]
    replayed = chat(*messages)
    assert gate.windows > windows
    assert replayed.overfly == remembered.overfly


def test_a_new_image_becomes_the_subject_and_an_old_one_can_return(chat, chips, found):
    messages = []
    for index in (0, 1, 0):
        messages.append(asking(COUNT, chips[index]))
        reply = chat(*messages)
        assert (reply.overfly["image"], reply.overfly["count"]) == (
            f"image {index + 1}",
            len(found[index]),
        )
        messages.append({"role": "assistant", "content": reply.choices[0].message.content})


def test_waypoints_come_in_the_extra_field(chat, chips, found):
    lon, lat = found[0][0]["lonlat"]
    reply = chat(asking(f"Fly to the nearest ship from {lat + 0.002:.5f}, {lon:.5f}", chips[0]))
    assert reply.overfly["waypoints"][-1]["lonlat"] == pytest.approx([lon, lat], abs=1e-5)


def test_clients_at_once_get_their_own_answers(chat, chips, found):
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda turn: chat(asking(COUNT, chips[turn % 2])), range(8))
    assert [reply.overfly["detections"] for reply in replies] == found * 4


@pytest.mark.parametrize("limit", ["max_tokens", "max_completion_tokens"])
def test_a_token_limit_cuts_the_words(chat, chips, limit):
    reply = chat(asking(COUNT, chips[0]), **{limit: 2})
    words = reply.choices[0].message.content
    assert (reply.choices[0].finish_reason, reply.usage.completion_tokens) == ("length", 2)
    assert reply.overfly["answer"].startswith(words) and words != reply.overfly["answer"]


def test_a_request_for_a_title_runs_no_model(chat):
    reply = chat({"role": "user", "content": "### Task:\nGenerate a title. " * 500}, model="any")
    assert "Attach" in reply.choices[0].message.content
    assert reply.usage.total_tokens == 0


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([{"type": "image_url", "image_url": {"url": "data:image/png;base64,aGVsbG8="}}], "not an"),
        ([{"type": "image_url", "image_url": "data:image/png;base64,A"}], "base64"),
        ([{"type": "input_audio", "input_audio": {}}], "input_audio"),
        (7, "messages.0.content"),
    ],
)
def test_bad_input_is_a_400_that_names_the_cause(server, chat, content, cause, stream):
    before = server.stored()
    with pytest.raises(openai.BadRequestError, match=cause) as refusal:
        chat({"role": "user", "content": content}, stream=stream)
    assert refusal.value.type == "invalid_request_error"
    assert server.stored() <= before


def test_no_url_or_path_is_followed(chat, chips, bait):
    for url in (bait, str(chips[0]), chips[0].as_uri()):
        with pytest.raises(openai.BadRequestError, match="fetches no URL"):
            chat({"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]})


@pytest.mark.parametrize("body", [b"{", b"[]", b"\xff", b'{"messages": []}', b'{"n": 2}'])
def test_a_malformed_body_is_a_400(server, body):
    headers = {"content-type": "application/json"}
    response = server.http.post("/v1/chat/completions", content=body, headers=headers)
    assert response.status_code == 400
    assert set(response.json()["error"]) == {"message", "type", "param", "code"}


def test_an_image_without_words_is_described(chat, chips):
    assert chat({"role": "user", "content": [image_part(chips[1])]}).overfly["task"] == "caption"
