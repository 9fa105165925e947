import re

import pytest
from serving import Served, block

from wattwho.live import MAX_UPLOAD_BYTES
from wattwho.server.app import MAX_BODY_BYTES

UPLOAD = "/api/meters/flat-1/samples?sequence=0"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("site")) as site:
        yield site


def routes(served):
    for path, methods in served.app.openapi()["paths"].items():
        for method in methods:
            yield method, re.sub(r"{\w+_id}", "1", path).replace("{meter}", "flat-1")


@pytest.mark.parametrize("who", ["nobody", "a guesser", "a meter"])
def test_every_route_but_the_health_check_needs_the_owners_token(served, who):
    token = {"nobody": None, "a guesser": "0" * 40, "a meter": served.tokens.of_meter("flat-2")}[who]
    client = served.client(token)

    answers = {path: client.request(method, path).status_code for method, path in routes(served)}

    assert len(answers) > 20
    assert {path for path, status in answers.items() if status != 401} == {"/health"}


def test_a_token_counts_only_in_its_header(served):
    token = served.tokens.owner

    answer = served.client().get(f"/api/site?token={token}", headers={"Cookie": f"token={token}"})

    assert answer.status_code == 401


def test_only_a_meters_own_token_uploads_for_it(served):
    assert served.owner.post(UPLOAD, content=block(0)).status_code == 401
    assert served.client(served.tokens.of_meter("flat-1")).post(UPLOAD, content=block(0)).status_code == 200


def test_what_needs_no_token_tells_nothing_of_the_site(served):
    assert served.client().get("/health").json() == {"ok": True}
    for path in ("/", "/openapi.json"):
        text = served.client().get(path).raise_for_status().text
        assert not any(private in text for private in ("Elm Court", "flat-1", served.tokens.owner))


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.org"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_page_is_refused_even_with_the_token(served, headers):
    for method in ("POST", "OPTIONS"):
        answer = served.owner.request(method, "/api/meters/flat-1/teaching", json={"name": "x"}, headers=headers)
        assert answer.status_code == 403
        assert "access-control-allow-origin" not in answer.headers
    assert served.get("")["teaching"] is None


def test_the_dashboard_may_be_linked_to_and_proxied_but_not_framed(served):
    page = served.client().get("/", headers={"Sec-Fetch-Site": "cross-site"})
    proxied = {"Origin": "https://example.org", "Sec-Fetch-Site": "same-origin"}

    assert (page.status_code, page.headers["content-security-policy"]) == (200, "frame-ancestors 'none'")
    assert served.owner.get("/api/site", headers=proxied).status_code == 200
    assert served.owner.get("/api/site", headers={"Origin": served.address}).status_code == 200


def test_there_are_no_pages_that_load_from_a_cdn(served):
    assert [served.owner.get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]


@pytest.mark.parametrize("declared", [True, False])
def test_bodies_are_limited_whether_or_not_their_length_is_declared(served, declared):
    def body(size):
        return bytes(size) if declared else iter([bytes(size)])

    assert served.upload(1, body(MAX_UPLOAD_BYTES + 4)).status_code == 413
    assert served.owner.post("/api/meters/flat-1/teaching", content=body(MAX_BODY_BYTES + 1)).status_code == 413
