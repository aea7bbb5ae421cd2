"""Tokens, sessions, sent forms, and which bugs are restricted. Of a secret, only a hash is kept."""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Row, delete, insert, select

from crdtrack.db.database import Transaction
from crdtrack.db.statements import (
    row_with,
    rows_with,
)
from crdtrack.db.tables.bugs import bugs
from crdtrack.db.tables.service import sessions, signing_keys, submissions, tokens
from crdtrack.db.values import BUG, Codec, insert_row, upsert
from crdtrack.model.bugs import Bug, BugId
from crdtrack.model.people import Actor, Role

FORMS_KEPT_FOR = timedelta(days=1)
MOST_FORMS_KEPT = 20
"""Of one sender."""
_COOKIES = "cookies"


@dataclass(frozen=True)
class Token:
    """What is known of an API token. The token itself is not kept."""

    id: int
    owner: Actor
    created_at: datetime
    created_by: str
    expires_at: datetime | None

    def has_expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now


def add_token(
    tx: Transaction, owner: Actor, now: datetime, created_by: str, expires_at: datetime | None
) -> str:
    secret = f"crdtrack_{secrets.token_urlsafe(32)}"
    insert_row(
        tx,
        tokens,
        hash=hash_secret(secret),
        created_at=now,
        created_by=created_by,
        expires_at=expires_at,
        **actor_columns(owner),
    )
    return secret


def remove_token(tx: Transaction, name: str) -> None:
    """The sessions that were started with it go too."""
    tx.execute(delete(tokens).where(tokens.c.name == name))


def token_named(tx: Transaction, name: str) -> Token | None:
    row = row_with(tx, tokens.c.name, name)
    return _token(row) if row else None


def token_with_secret(tx: Transaction, secret: str) -> Token | None:
    row = row_with(tx, tokens.c.hash, hash_secret(secret))
    return _token(row) if row else None


def list_tokens(tx: Transaction, *, after: int, limit: int | None) -> list[Token]:
    query = select(tokens).where(tokens.c.id > after).order_by(tokens.c.id).limit(limit)
    return [_token(row) for row in tx.execute(query)]


def hash_secret(secret: str) -> str:
    # 256 random bits need neither salt nor a slow hash.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def actor_columns(actor: Actor) -> dict[str, Any]:
    return {"name": actor.name, "role": actor.role, "sees_restricted": actor.sees_restricted}


def actor_of(row: Row[Any]) -> Actor:
    return Actor(row.name, Role(row.role), row.sees_restricted)


def _token(row: Row[Any]) -> Token:
    return Token(row.id, actor_of(row), row.created_at, row.created_by, row.expires_at)


def add_session(tx: Transaction, actor: Actor, expires_at: datetime, token: int | None) -> str:
    secret = secrets.token_urlsafe(32)
    row = {"hash": hash_secret(secret), "token": token, "expires_at": expires_at}
    tx.execute(insert(sessions).values(row | actor_columns(actor)))
    return secret


def session_owner(tx: Transaction, secret: str, now: datetime) -> Actor | None:
    row = row_with(tx, sessions.c.hash, hash_secret(secret))
    return actor_of(row) if row and row.expires_at > now else None


def remove_session(tx: Transaction, secret: str) -> None:
    tx.execute(delete(sessions).where(sessions.c.hash == hash_secret(secret)))


def remove_expired(tx: Transaction, now: datetime) -> None:
    tx.execute(delete(submissions).where(submissions.c.sent_at < now - FORMS_KEPT_FOR))
    tx.execute(delete(sessions).where(sessions.c.expires_at <= now))


@dataclass(frozen=True)
class Outcome:
    """How a form ended: done, with a message and a page to go to, or else in one of three ways."""

    message: str = ""
    goes_to: str | None = None
    refusal: str | None = None
    question: dict[str, Any] | None = None
    found: dict[str, Any] | None = None


@dataclass(frozen=True)
class Submission:
    key: str
    sender: str
    action: str
    fields: dict[str, list[str]]
    sent_at: datetime
    outcome: Outcome | None = None
    """None while it is being worked on."""


_SUBMISSION = Codec[Submission](Submission)


def find_submission(tx: Transaction, key: str) -> Submission | None:
    row = row_with(tx, submissions.c.key, key)
    return _SUBMISSION.load(row.body) if row else None


def save_submission(tx: Transaction, submission: Submission) -> None:
    body = _SUBMISSION.dump(submission)
    upsert(tx, submissions, {"key": submission.key}, sent_at=submission.sent_at, body=body)


def make_room_for(tx: Transaction, new: Submission) -> None:
    """Its sender's forms that succeeded go, so that sending one again is no double click."""
    remove_expired(tx, new.sent_at)
    theirs = submissions.c.body["sender"].as_string() == new.sender
    succeeded = submissions.c.body[("outcome", "goes_to")].as_string().is_not(None)
    newest = select(submissions.c.key).where(theirs).order_by(submissions.c.sent_at.desc())
    surplus = submissions.c.key.not_in(newest.limit(MOST_FORMS_KEPT - 1))
    tx.execute(delete(submissions).where(theirs, succeeded | surplus))


def cookie_key(tx: Transaction) -> str | None:
    row = row_with(tx, signing_keys.c.purpose, _COOKIES)
    return row.secret if row else None


def add_cookie_key(tx: Transaction) -> str:
    secret = secrets.token_urlsafe(32)
    tx.execute(insert(signing_keys).values(purpose=_COOKIES, secret=secret))
    return secret


def hidden_from(tx: Transaction, reader: Actor, bug_ids: Iterable[BugId | None]) -> set[BugId]:
    mirrored = [] if reader.sees_restricted else mirrored_among(tx, set(filter(None, bug_ids)))
    return {bug.id for bug in mirrored if not reader.may_see(bug)}


def mirrored_among(tx: Transaction, bug_ids: Iterable[BugId]) -> list[Bug]:
    return [BUG.load(row.fields) for row in rows_with(tx, bugs.c.id, bug_ids)]
