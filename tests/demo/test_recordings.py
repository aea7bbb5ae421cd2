"""The stand-in against exchanges recorded with a real Bugzilla 5.2."""

import json
import re
from datetime import datetime
from xml.parsers.expat import ExpatError
from xmlrpc import client as xmlrpc

import pytest
import requests

LEFT_OUT = {
    ("xmlrpc", "search_changed_since_garbage"): (
        "the real one drops a date that it cannot read; the stand-in refuses it, as over REST"
    ),
}
REST_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"
XMLRPC_TIME = r"\d{8}T\d\d:\d\d:\d\d"
# The stand-in's error messages are its own, and clients branch on the codes.
FREE_TEXT = ("message", "faultString", "update_token")


@pytest.fixture
def recordings(shared):
    with (shared / "bugzilla" / "exchanges.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def test_every_recording_replays_with_the_real_status_and_body(recordings, standin, clock):
    recorded, replayed = {}, {}
    last_change = ""
    for exchange in recordings:
        key = (exchange["protocol"], exchange["name"])
        if key in LEFT_OUT:
            continue
        clock.tick()  # The recordings are a second or more apart.
        reply = send(standin.url, exchange, last_change)
        if exchange["name"] == "get_last_change":
            last_change = re.search(f"{REST_TIME}|{XMLRPC_TIME}", reply.text).group()
        body = reply.json() if exchange["protocol"] == "rest" else reply.content.decode()
        replayed[key] = comparable(reply.status_code, reply.headers["Content-Type"], body)
        recorded[key] = comparable(**exchange["response"])

    assert replayed == recorded
    assert sum(protocol == "rest" for protocol, _ in replayed) == 119
    assert len(replayed) + len(LEFT_OUT) == len(recordings)


def send(url, exchange, last_change):
    api_key = (exchange["account"] or "").removesuffix("@example.com")
    text = json.dumps(exchange["request"])
    text = text.replace("API_KEY", api_key).replace("X_TIMES_65536", "x" * 65536)
    if "changed_since" in exchange["name"]:
        text = re.sub(f"{REST_TIME}|{XMLRPC_TIME}", last_change, text)
    request = json.loads(text)
    body = request["body"]
    return requests.request(
        request["method"],
        url + request["path"],
        params=request["query"],
        headers=request["headers"],
        data=body and (body if isinstance(body, str) else json.dumps(body)).encode(),
        timeout=10,
    )


def comparable(status, content_type, body):
    return status, content_type, steady(parse_xmlrpc(body) if isinstance(body, str) else body)


def parse_xmlrpc(document):
    try:
        return xmlrpc.loads(document, use_builtin_types=True)[0][0]
    except xmlrpc.Fault as fault:
        return {"fault": fault.faultCode}
    except ExpatError:
        return "not XML"


def steady(value, name=""):
    """The value, less what differs from run to run."""
    if isinstance(value, dict):
        return {key: steady(each, key) for key, each in value.items()}
    if isinstance(value, list):
        items = [steady(each) for each in value]
        return sorted(items, key=lambda c: c["field_name"]) if name == "changes" else items
    if name in FREE_TEXT or isinstance(value, datetime):
        return type(value)
    if isinstance(value, str):
        return re.sub(REST_TIME, "TIME", value)
    return type(value), value  # Or 1 would pass for true.
