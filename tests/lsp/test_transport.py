"""Messages that the server cannot use, and the ways for the server to end."""

import json
import signal
import subprocess

import pytest

from tests.lsp.editor import PATIENCE, SERVER


def frame(message):
    body = message if isinstance(message, bytes) else json.dumps({"jsonrpc": "2.0", **message}).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def send(server, data):
    server.stdin.write(data)
    server.stdin.flush()


def next_response(server):
    while True:
        headers = list(iter(lambda: server.stdout.readline().strip(), b""))
        message = json.loads(server.stdout.read(int(headers[0].split()[1])))
        if "method" not in message:
            return message


@pytest.fixture
def server(environment, tmp_path):
    with (tmp_path / "log").open("wb") as log:
        traced = environment | {"PYTHONPROFILEIMPORTTIME": "1"}
        with subprocess.Popen(SERVER, env=traced, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log) as process:
            send(process, frame({"id": 0, "method": "initialize", "params": {"processId": None, "capabilities": {}}}))
            assert "result" in next_response(process)
            send(process, frame({"method": "initialized", "params": {}}))
            yield process
            process.kill()


def test_messages_that_it_cannot_use_are_survived(server):
    unopened = {"textDocument": {"uri": "file:///unopened.py", "version": 2}, "contentChanges": [{"text": ""}]}
    rows = [
        (frame(b"{not json"), []),
        (frame({"id": 2, "method": "no/such", "params": {}}), [(2, -32601)]),
        (frame({"id": 4, "method": "workspace/executeCommand", "params": {"command": "no.such"}}), [(4, -32602)]),
        (frame({"method": "textDocument/didOpen", "params": None}), []),
        (frame({"method": "textDocument/didChange", "params": unopened}), []),
        (frame({"id": "never asked", "result": None}), []),
    ]
    probe = {"id": "probe", "method": "textDocument/codeLens", "params": {"textDocument": {"uri": "file:///a.py"}}}
    for data, expected in rows:
        send(server, data)
        errors = [next_response(server) for _ in expected]
        assert [(error["id"], error["error"]["code"]) for error in errors] == expected, data[:80]
        send(server, frame(probe))
        assert next_response(server) == {"jsonrpc": "2.0", "id": "probe", "result": []}, data[:80]


def test_a_request_outside_the_life_cycle_gets_the_protocols_error(environment):
    lenses = {"method": "textDocument/codeLens", "params": {"textDocument": {"uri": "file:///a.py"}}}
    start = {"method": "initialize", "params": {"processId": None, "capabilities": {}}}
    rows = [
        (lenses, -32002),
        (start, None),
        (start, -32600),
        (lenses, None),
        ({"method": "shutdown"}, None),
        (lenses, -32600),
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(SERVER, env=environment, **pipes) as server:
        send(server, frame({"method": "textDocument/didClose", "params": lenses["params"]}))
        for number, (request, code) in enumerate(rows):
            send(server, frame({"id": number, **request}))
            response = next_response(server)
            assert (response["id"], response.get("error", {}).get("code")) == (number, code)
        send(server, frame({"method": "exit"}))
        assert (server.wait(PATIENCE), server.stderr.read()) == (0, b"")


def test_it_starts_without_the_engine_and_ends_with_its_input(server, tmp_path):
    send(server, frame({"id": 1, "method": "shutdown"})[:-5])
    server.stdin.close()
    assert server.wait(PATIENCE) == 0
    imported = {line.rpartition("|")[2].strip() for line in (tmp_path / "log").read_text().splitlines()}
    assert "pygls" in imported
    assert not imported & {"torch", "libcst", "rich", "autofix.engine"}


def test_a_signal_ends_it_while_it_waits_for_input(server):
    server.terminate()
    assert server.wait(PATIENCE) == 128 + signal.SIGTERM
