"""One request, against receivers that misbehave."""

import logging
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from crdtrack.model.errors import Refused, Unreachable
from crdtrack.outbox.webhooks import Busy, send_webhook, slack_message


def send(receiver, seconds=30):
    send_webhook(receiver.url, [b"k" * 32], "msg_1", {}, timedelta(seconds=seconds))


@pytest.mark.parametrize("start", [b"", b"HTTP/1.1 200 OK\r\nX-Slow: "], ids=["status", "header"])
def test_a_receiver_that_drips_its_answer_is_cut_off(receiver, start):
    receiver.drips(start)

    with pytest.raises(Unreachable, match=r"no answer within 0\.3 s"):
        send(receiver, 0.3)


def test_an_endless_body_is_not_waited_for(receiver):
    receiver.drips(b"HTTP/1.1 200 OK\r\n\r\n")

    send(receiver)

    assert len(receiver.requests) == 1


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_neither_followed_nor_read(receiver, status):
    receiver.drips(f"HTTP/1.1 {status} Moved\r\nLocation: {receiver.url}/new\r\n\r\n".encode())

    with pytest.raises(Unreachable, match="redirects are not followed"):
        send(receiver)
    assert len(receiver.requests) == 1


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("120", 120), ("9" * 400, 6 * 3600), ("0", None), ("-5", None), ("soon", None), ("²", None)],
    ids=lambda value: str(value)[:8],
)
def test_retry_after_is_taken_within_reason(receiver, header, seconds):
    receiver.answers(429, f"Retry-After: {header}")

    with pytest.raises(Busy) as raised:
        send(receiver)
    assert raised.value.pause == (seconds and timedelta(seconds=seconds))


def test_retry_after_can_be_a_date(receiver):
    date = format_datetime(datetime.now(UTC) + timedelta(hours=2), usegmt=True)
    receiver.answers(503, f"Retry-After: {date}")

    with pytest.raises(Busy) as raised:
        send(receiver)
    assert round(raised.value.pause / timedelta(hours=1)) == 2


@pytest.mark.parametrize(
    ("body", "told"),
    [
        (b"invalid_payload", " (invalid_payload)"),
        (b'{"ok":false,"error":"no_service"}', " (no_service)"),
        (b"Cannot POST /T0KEN", ""),
        (b"", ""),
    ],
)
def test_slacks_error_code_is_told_and_no_other_body(receiver, body, told):
    receiver.answer = lambda stream: stream.write(b"HTTP/1.0 400 No\r\n\r\n" + body)

    with pytest.raises(Refused) as raised:
        send(receiver)
    assert str(raised.value) == f"the receiver answered HTTP 400{told}"


def test_an_errors_endless_body_is_not_waited_for(receiver):
    receiver.drips(b"HTTP/1.1 400 No\r\n\r\n")

    with pytest.raises(Refused, match="HTTP 400"):
        send(receiver)


def test_the_url_reaches_no_log_even_after_a_malformed_reply(receiver, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.answers(400, "no header")

    with pytest.raises(Refused) as raised:
        send(receiver)
    assert "T0KEN" not in f"{caplog.text} {raised.value}"


def test_text_for_slack_can_neither_mention_nor_link_nor_start_a_line():
    message = slack_message("<!channel> & co", ["<https://example.com|a>\n• Bug 1 is verified"])

    assert message["mrkdwn"] is False
    assert message["text"].split("\n") == [
        "&lt;!channel&gt; &amp; co",
        "• &lt;https://example.com|a&gt; • Bug 1 is verified",
    ]


def test_a_slack_message_keeps_within_slacks_limit():
    text = slack_message("&" * 9000, ["&" * 9000] * 100)["text"]

    assert len(text) < 40_000
    assert text.endswith("&amp;…\nand 85 more lines")
