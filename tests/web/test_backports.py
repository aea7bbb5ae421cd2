"""Backports through the API and the command line."""

import csv
import io

import pytest

from tests.support.families import original, track_releases
from tests.support.reuse import set_up_once

URL = "/api/v1/backports"


@pytest.fixture
@set_up_once
def parent(world):
    track_releases(world, failing=("4.1", "4.3"))
    world.sync()
    return original(world)


def test_the_api_and_the_command_line_list_the_same_gaps(world, parent, client):
    for filters, releases in [
        ({}, ["4.1", "4.3"]),
        ({"release": "4.1"}, ["4.1"]),
        ({"operator": "widget", "assignee": "Dev@example.com"}, ["4.1", "4.3"]),
        ({"operator": "dns"}, []),
        ({"assignee": "qa@example.com"}, []),
        ({"state": "contradicted"}, []),
    ]:
        options = [f"--{name}={value}" for name, value in filters.items()]
        listed = client.get(URL, query_string=filters).json

        assert [gap["release"] for gap in listed["gaps"]] == releases
        assert world.run("backports", *options, "--format", "json").json == listed


def test_gaps_and_families_come_in_pages(world, parent, client):
    world.person.clone(parent, target="4.5.0")
    other = original(world)
    world.sync()

    def pages(url, name):
        query, found = {"limit": 1}, []
        while query.get("after", "") is not None:
            page = client.get(url, query_string=query).json
            found += [(each["bug"], each.get("release")) for each in page[name]]
            query["after"] = page["next"]
        return found

    assert pages(URL, "gaps") == [(b, line) for b in (parent, other) for line in ("4.1", "4.3")]
    assert pages(f"{URL}/families", "families") == [(other, None), (parent, None)]
    assert client.get(f"{URL}?after={'9' * 30}").status_code == 422


def test_csv_holds_no_formula(world, parent, client):
    world.person.retitle(parent, '=HYPERLINK("x");=1+1, né')
    world.sync()

    text = client.get(f"{URL}?format=csv").data.decode("utf-8-sig")

    row = next(csv.DictReader(io.StringIO(text)))
    assert (row["summary"], row["release"]) == ('\'=HYPERLINK("x");=1+1, né', "openshift/4.1")
    assert world.run("backports", "--format", "csv").stdout.splitlines() == text.splitlines()
    assert "\"'=HYPERLINK" in world.run("backports", parent, "--format", "csv").stdout


def test_declining_needs_the_qe_role_and_can_be_taken_back(world, parent, client, client_for):
    url, body = f"{URL}/{parent}/decline", {"release": "4.1", "reason": "Too risky."}

    assert client_for("viewer").post(url, json=body).status_code == 403
    assert client.post(url, json=body).json["releases"]["4.1"]["state"] == "wont_fix"
    assert client.delete(f"{url}?release=4.1").json["releases"]["4.1"]["state"] == "missing"

    declined = world.run("backport", "decline", parent, "--release", "4.3", "--reason", "Gone.")
    assert "4.3  wont_fix" in declined.stdout
    assert "4.3  missing" in world.run("backport", "reconsider", parent, "--release", "4.3").stdout


def test_a_family_is_read_afresh_or_says_that_it_was_not(world, parent, client):
    clone, unrelated = world.person.clone(parent, target="4.1.z"), world.person.file("Other")

    assert "4.1  in_progress" in world.run("backports", clone).stdout
    assert world.run("backports", unrelated).status == 0
    assert client.get(f"{URL}/{unrelated}").status_code == 404

    world.proxy.answer(401, "Who?")
    answer = world.run("backports", parent)
    assert (answer.status, "4.1  in_progress" in answer.stdout) == (2, True)
    assert "could not be asked" in client.get(f"{URL}/{parent}").json["note"]


def test_the_next_step_of_a_gap_closes_it_once(world, parent):
    def in_4_1():
        return world.run("backports", parent, "--format", "json").json["releases"]["4.1"]

    command = in_4_1()["next_step"].split()[1:]

    assert [world.run(*command).status for _ in range(2)] == [0, 2]
    assert (in_4_1()["state"], len(world.person.bugs())) == ("in_progress", 2)
