"""Spares each test the work that a running service does once, or only against a power cut.

Every test opens its own database and makes its own application, and the libraries would compile
SQL, templates and URL rules anew for each. What tests share through this is code, never data.
"""

import os
import sqlite3
import sys
from functools import partial

import pytest
from flask import Flask
from jinja2 import BytecodeCache
from sqlalchemy import Pool, event
from werkzeug.routing import Rule

from crdtrack.db import database

IS_THOROUGH = bool(os.environ.get("CRDTRACK_THOROUGH"))


def how_many(full):
    """How many cases a seeded test tries: a quarter, unless CRDTRACK_THOROUGH is set, as in CI."""
    return full if IS_THOROUGH else max(full // 4, 2)


def variants(usual, *others):
    """Parameters of one test: `usual` always runs, and the others only with CRDTRACK_THOROUGH."""
    return [usual, *(pytest.param(each, marks=pytest.mark.thorough) for each in others)]


class _Statements(dict):
    """SQLAlchemy's keys start with the engine's own dialect object. Here its class will do."""

    def get(self, key):
        return super().get((type(key[0]), *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((type(key[0]), *key[1:]), compiled)


class _Templates(BytecodeCache):
    def __init__(self):
        self._code = {}

    def load_bytecode(self, bucket):
        bucket.code = self._code.get((bucket.key, bucket.checksum))

    def dump_bytecode(self, bucket):
        self._code[bucket.key, bucket.checksum] = bucket.code


_compiled_rules = {}


class _SharedRule(Rule):
    """Every application has the same routes, so only the first one compiles each."""

    def compile(self):
        key = (self.rule, self.endpoint, frozenset(self.methods), repr(self.defaults))
        if key not in _compiled_rules:
            super().compile()
            _compiled_rules[key] = dict(vars(self))
        vars(self).update(_compiled_rules[key], map=self.map)


def _skip_fsync(connection, _record):
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = OFF")


def cut_set_up_costs():
    # Containers often turn bytecode off, and each process that a test starts would compile it all.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False

    options = {"compiled_cache": _Statements()}
    database.create_engine = partial(database.create_engine, execution_options=options)
    event.listen(Pool, "connect", _skip_fsync)
    Flask.jinja_options = {"bytecode_cache": _Templates()}
    Flask.url_rule_class = _SharedRule
