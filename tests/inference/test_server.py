"""A real server and a real client on loopback, around a model that the test controls."""

import concurrent.futures
import contextlib
import http.client
import http.server
import json
import logging
import queue
import re
import socket
import threading

import pytest

from debias_jax import Client, Entity, InputError, PersonalDB
from debias_jax.config.serve import ServeOptions
from debias_jax.inference import server as serving
from debias_jax.inference import server_connection
from debias_jax.inference.server_worker import ModelError, Worker
from debias_jax.personal.request import Request


class Parrot:
    """Believes every placeholder, knows Oslo, and fails on "boom" by quoting the text."""

    types = ("LOC", "PER")
    placeholder_types = ("PER",)

    def __init__(self):
        self.batches = []
        self.busy, self.go = threading.Event(), threading.Event()
        self.go.set()

    def answer(self, requests):
        self.batches.append([request.text for request in requests])
        self.busy.set()
        assert self.go.wait(20)
        for request in requests:
            if "boom" in request.text:
                raise RuntimeError(request.text)
            entities = [Entity(p.start, p.end, "PER", score=0.5) for p in request.placeholders]
            entities += [Entity(*m.span(), "LOC") for m in re.finditer("Oslo", request.text)]
            yield tuple(sorted(entities, key=lambda entity: entity.start))


@pytest.fixture(autouse=True)
def no_token_from_outside(monkeypatch):
    monkeypatch.delenv("DEBIAS_JAX_TOKEN", raising=False)


@pytest.fixture
def logs(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("debias_jax"), "propagate", True)
    caplog.set_level(logging.DEBUG)
    return caplog


@contextlib.contextmanager
def running(model=None, **options):
    options = ServeOptions(port=0, **options)
    server = serving.build_server(model or Parrot(), options)
    with serving.bind(options) as listener:
        listener.listen()
        thread = threading.Thread(target=server.run, args=([listener],))
        url = serving.url_of(listener)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def call(url, body=None, path="/v1/tag", headers=None):
    if isinstance(body, dict | list):
        body = json.dumps(body)
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=20)
    with contextlib.closing(connection):
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def listing(*names):
    db = PersonalDB()
    for name in names:
        db.add(name, "PER")
    return db


def test_plain_masked_and_listed_requests():
    plain = {"text": "😀 Oslo"}
    masked = {"version": 1, "parts": [{"text": "call "}, {"types": ["PER"]}]}
    oslo = {"version": 1, "entities": [{"start": 2, "end": 6, "type": "LOC", "text": "Oslo"}]}
    person = {"start": 5, "end": 6, "type": "PER", "text": "\ufffc", "score": 0.5}
    with running() as url:
        assert call(url, plain) == (200, oslo)
        assert call(url, [masked, plain]) == (200, [{"version": 1, "entities": [person]}, oslo])
        assert call(url, []) == (200, [])
        assert call(url, path="/health")[1]["placeholder_types"] == ["PER"]
        operation = call(url, path="/openapi.json")[1]["paths"]["/v1/tag"]["post"]
        assert {"200", "401", "413", "422", "429"} <= operation["responses"].keys()
        for example in operation["requestBody"]["content"]["application/json"]["examples"].values():
            assert call(url, example["value"])[0] == 200


def test_bad_bodies_and_failures_echo_and_log_no_text(logs):
    bodies = [
        b"secret",
        b"",
        b'{"text": "secret \xff"}',
        b"[" * 100_000,
        {"secret": "secret"},
        {"text": ["secret"]},
        {"version": "secret", "parts": []},
        [{"text": "fine"}, "secret"],
        {"version": 1, "parts": [{"types": ["secret"]}]},
        {"version": 1, "parts": [{"types": ["PER"], "case": "secret"}]},
    ]
    with running() as url:
        replies = [call(url, body) for body in bodies]
        replies.append(call(url, {"text": "secret boom"}, "/v1/tag?text=secret"))
        assert call(url, {"text": "still up"})[0] == 200
    assert [status for status, _ in replies] == [422] * len(bodies) + [500]
    assert "RuntimeError" in logs.text
    assert "secret" not in json.dumps(replies) + logs.text


def test_a_large_body_gets_413_whether_or_not_it_declares_its_length():
    fits = b'{"text": "' + b"a" * 88 + b'"}'
    with running(max_body_bytes=100) as url:
        assert call(url, fits)[0] == call(url, iter([fits[:50], fits[50:]]))[0] == 200
        assert call(url, fits + b" ")[0] == 413
        # The refusal comes while the body is still open.
        with connect(url) as connection:
            head = b"POST /v1/tag HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n"
            connection.sendall(head + b"65\r\n" + fits + b" \r\n")
            assert connection.recv(100).startswith(b"HTTP/1.1 413")
        with pytest.raises(InputError, match=r"413.*--max_body_bytes"):
            Client(url).tag("long " * 1_000_000)


def test_a_body_that_stalls_gets_408(monkeypatch):
    monkeypatch.setattr(serving, "_BODY_SECONDS", 0.05)
    with running() as url:
        assert call(url, b"{", headers={"Content-Length": "2"})[0] == 408


def connect(url):
    return socket.create_connection(("127.0.0.1", int(url.rsplit(":")[-1])), 10)


HEALTH = b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n"


@pytest.mark.parametrize(
    ("first", "then"),
    [
        (b"", b""),
        (b"", HEALTH[:-2]),
        (HEALTH, HEALTH[:9]),
        (b"POST /v1/tag HTTP/1.1\r\nHost: x\r\nContent-Length: 999999999\r\n\r\n", b"{"),
    ],
    ids=["silent", "half the headers", "half a second request", "half a refused body"],
)
def test_a_connection_that_keeps_the_server_waiting_is_closed(first, then, monkeypatch):
    monkeypatch.setattr(server_connection, "PATIENCE_SECONDS", 0.3)
    with running() as url, connect(url) as connection, contextlib.suppress(ConnectionError):
        if first:
            connection.sendall(first)
            response = http.client.HTTPResponse(connection)
            response.begin()
            response.read()
        connection.sendall(then)
        assert connection.recv(1) == b""


def test_a_client_that_waits_for_the_model_is_not_cut_off(monkeypatch):
    monkeypatch.setattr(server_connection, "PATIENCE_SECONDS", 0.3)
    model = Parrot()
    model.go.clear()
    with running(model) as url, concurrent.futures.ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(call, url, {"text": "Oslo"})
        assert model.busy.wait(20)
        with connect(url) as idle:
            assert idle.recv(1) == b""
        model.go.set()
        assert waiting.result()[0] == 200


def test_a_full_queue_gives_429_and_loses_nothing_that_it_took():
    model = Parrot()
    model.go.clear()
    with running(model, max_queue=2) as url, concurrent.futures.ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(call, url, {"text": "first"})]
        assert model.busy.wait(20)
        calls += [pool.submit(call, url, {"text": "later"}) for _ in range(3)]
        assert next(concurrent.futures.as_completed(calls)).result()[0] == 429
        assert call(url, path="/health")[0] == 200
        model.go.set()
        assert sorted(future.result()[0] for future in calls) == [200, 200, 200, 429]
    assert model.batches == [["first"], ["later", "later"]]


def test_a_failure_or_a_cancelled_request_leaves_its_batch_answered():
    worker = Worker(Parrot().answer, max_queue=4)
    futures = [worker.submit([Request(text)]) for text in ("Oslo", "boom", "gone", "to Oslo")]
    futures[2].cancel()
    with pytest.raises(queue.Full):
        worker.submit([Request("one too many")])
    with worker:
        assert futures[0].result(20) == [(Entity(0, 4, "LOC"),)]
        assert isinstance(futures[1].exception(20), ModelError)
        assert futures[3].result(20) == [(Entity(3, 7, "LOC"),)]


def test_the_token_comes_from_the_environment_and_guards_tagging(monkeypatch):
    monkeypatch.setenv("DEBIAS_JAX_TOKEN", "open-sesame")
    with running() as url:
        assert Client(url, token="open-sesame").tag("Oslo").entities
        for token in (None, "open-sesam", "open-sesame2"):
            with pytest.raises(InputError, match="401"):
                Client(url, token=token).tag("Oslo")
        assert call(url, {"text": ""}, headers={"Authorization": "Bearer é"})[0] == 401
        assert call(url, path="/health")[0] == 200


def test_only_loopback_needs_no_token():
    for host in ("127.0.0.1", "::1", "localhost"):
        assert ServeOptions(host=host).token is None
    for host in ("0.0.0.0", "::", "", "localhost.example"):
        with pytest.raises(InputError, match="needs a token"):
            ServeOptions(host=host)
        with pytest.raises(InputError, match="token is empty"):
            ServeOptions(host=host, token="")
        assert ServeOptions(host=host, token="t").host == host


def test_a_busy_port_is_reported_before_the_model_loads():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--port"):
        serving.serve(pytest.fail, ServeOptions(port=taken.getsockname()[1]), pytest.fail)


def test_it_is_ready_only_after_warming_up():
    model, events = Parrot(), []
    model.warm_up = lambda: events.append("warm")

    def ready(url):
        events.append(url)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        serving.serve(lambda: model, ServeOptions(port=0), ready)
    assert re.fullmatch(r"warm http://127\.0\.0\.1:[1-9]\d+", " ".join(events))


def test_a_shared_client_gives_each_thread_its_own_answer():
    names = [f"Name{number}" for number in range(40)]
    with running() as url, concurrent.futures.ThreadPoolExecutor(8) as pool:
        client = Client(url, listing(*names))
        texts = ["\ud800 " * index + f"{name} in Oslo" for index, name in enumerate(names)]
        records = list(pool.map(client.tag, texts))
        assert list(client.tag_all(texts[:2])) == records[:2]
    assert [[e.text for e in r.entities] for r in records] == [[name, "Oslo"] for name in names]


def test_the_client_refuses_an_unknown_type_before_sending_text():
    model, db = Parrot(), listing("Oona")
    with running(model) as url:
        client = Client(url, db)
        client.tag("first")
        db.add("Rainbow", "DEVICE")
        with pytest.raises(InputError, match="--db_type_map=DEVICE="):
            client.tag("second")
        with pytest.raises(ConnectionError, match="without /v1/tag"):
            Client(f"{url}/v1/tag").tag("third")
    assert model.batches == [["first"]]


def test_the_client_times_out_and_reports_a_closed_port():
    with serving.bind(ServeOptions(port=0)) as silent:
        client = Client(serving.url_of(silent), timeout=0.1)
        with pytest.raises(ConnectionError, match="cannot reach"):
            client.tag("hello")
        silent.listen()
        with pytest.raises(TimeoutError, match=r"0\.1 seconds"):
            client.tag("hello")


@pytest.mark.parametrize(
    ("status", "content", "cause"),
    [
        (307, b"", "never followed"),
        (502, b"<html>", "502"),
        (200, b"<html>", "reply is not"),
        (200, b'{"entities": [{"start": 0, "end": 99, "type": "PER"}]}', "reply is not"),
    ],
)
def test_the_client_names_a_strange_reply_and_follows_no_redirect(status, content, cause):
    paths = []

    class Stranger(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            paths.append(self.path)
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(content)

    with http.server.HTTPServer(("127.0.0.1", 0), Stranger) as server:
        threading.Thread(target=server.handle_request).start()
        with pytest.raises(ConnectionError, match=cause):
            Client(f"http://127.0.0.1:{server.server_port}/ner/", token="t").tag("hello")
    assert paths == ["/ner/v1/tag"]


@pytest.mark.parametrize(
    "url", ["127.0.0.1:8000", "ftp://127.0.0.1", "http://127.0.0.1:x", "http://me:pw@127.0.0.1"]
)
def test_the_client_refuses_a_bad_url(url):
    with pytest.raises(InputError, match="no server's address"):
        Client(url)
