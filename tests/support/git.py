"""Scratch git repositories."""

import os
import shutil
import subprocess

import pytest

from tests.support.targets import write


def seal_git(monkeypatch, top):
    """Keep git from the user's config, from the network, and from repositories above `top`."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(top.parent))


def git(*arguments):
    identity = ["-c", "user.name=Author", "-c", "user.email=author@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], text=True).strip()


def new_repository(folder):
    git("init", "-q", "--initial-branch=main", folder)
    return folder


def commit(files):
    for name, data in files.items():
        write(name, data)
    git("add", "--all")
    git("commit", "-qm", "Change")
