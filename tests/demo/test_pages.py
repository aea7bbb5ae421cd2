import pytest
import requests


@pytest.fixture
def visit(standin):
    return lambda path: requests.get(standin.url + path, timeout=10)


@pytest.mark.parametrize("path", ["/", "/show_bug.cgi?id=1", "/show_bug.cgi?id=2"])
def test_every_page_says_that_it_is_a_stand_in_and_loads_nothing(visit, human, path):
    human.file("Broken")
    page = visit(path)
    assert "Not a real Bugzilla" in page.text
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]


def test_the_front_page_leads_to_a_bugs_status_and_comments(visit, human):
    bug = human.file("Broken")
    human.update(bug, status="VERIFIED", comment="It passes now.")

    page = visit(f"/show_bug.cgi?id={bug}").text

    assert f'href="/show_bug.cgi?id={bug}"' in visit("/").text
    assert ">VERIFIED<" in page
    assert "It passes now." in page


@pytest.mark.parametrize("path", ["/", "/show_bug.cgi?id=1", "/show_bug.cgi?id=<script>"])
def test_what_people_typed_is_escaped(visit, human, path):
    human.file("<script>", whiteboard="<script>")
    page = visit(path).text
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


def test_private_bugs_and_comments_are_not_shown(visit, human):
    private, public = human.file("Secret", groups=["embargoed"]), human.file("Broken")
    human.update(public, comment={"body": "Secret", "is_private": True})

    pages = [visit("/"), *(visit(f"/show_bug.cgi?id={bug}") for bug in (private, public, 99))]

    assert [page.status_code for page in pages] == [200, 403, 200, 404]
    assert not any("Secret" in page.text for page in pages)
