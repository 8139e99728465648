"""An advisor's tools: saved replies, files, notes and search."""

import io
from datetime import timedelta

import pytest

from portal.clock import utcnow
from portal.desk import saved_replies
from portal.desk.dispatch.offers import dispatch
from tests.support import make
from tests.support.client import text_of
from tests.support.desk import answer, holders, start, text_after


@pytest.fixture
def held(app):
    make.advisor("a", utcnow())
    query = make.query(utcnow(), name="Sample <Customer>", subject="Rent")
    holders(utcnow())
    return query, *start(query, utcnow())


def files(*sizes):
    return [(io.BytesIO(bytes(size)), f"f{index}.pdf") for index, size in enumerate(sizes)]


def test_saved_replies_are_shared_or_personal_and_are_filled_in(held, api, api_as, browse_as):
    query, advisor, assignment = held
    mine, other = api_as(advisor), api_as(make.person("other", "advisor"))
    body = {"title": "Hello", "text": "Dear {{ First name }} ({{name}}), {{ticket}}. {{advisor}}"}
    mine("POST", "/desk/saved-replies", body | {"shared": True}, 403)
    shared = api("POST", "/desk/saved-replies", body | {"shared": True})
    own = mine("POST", "/desk/saved-replies", body)
    mine("POST", "/desk/saved-replies", body | {"title": "HELLO"}, 409)
    assert mine("GET", "/desk/saved-replies")["items"] == [own, shared]
    assert other("GET", "/desk/saved-replies")["items"] == [shared]
    for caller, reply, status in ((api, own, 404), (other, own, 404), (mine, shared, 403)):
        caller("PUT", f"/desk/saved-replies/{reply['id']}", body, status)
        caller("DELETE", f"/desk/saved-replies/{reply['id']}", status=status)

    filled = f"Dear Sample (Sample <Customer>), {query.number}. a"
    path = f"/desk/queries/{query.number}/saved-replies/{shared['id']}"
    assert mine("GET", path)["text"] == filled
    other("GET", path, status=403)
    form = {"text": "Typed", "saved_reply": own["id"]}
    assert f"Typed {filled}" in text_of(
        browse_as(advisor).submit(f"/work/{assignment.id}/insert", form)
    )
    assert query.public_messages == []


@pytest.mark.parametrize(
    ("text", "said"), [("{{nmae}}", "cannot fill in"), ("{name}", "double braces")]
)
@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_placeholder_that_would_reach_a_customer_is_refused(api, text, said):
    assert said in api("POST", "/desk/saved-replies", {"title": "T", "text": text}, 422)["message"]


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("Given Family", "Given"),
        ("Family, Given", "Given"),
        ("Dr. Given Family", "Given"),
        ("Ms Family", "Ms Family"),
        ("Given Family, Ph.D.", "Given"),
        ("Acme, Inc.", "Acme, Inc."),
        ("Herr Family", "Herr Family"),
        ("Given,", "Given,"),
    ],
)
def test_first_names(name, first):
    assert saved_replies.first_name(name) == first


def test_the_ask_form_takes_several_files_or_none_of_them(client, api_as):
    form = {"name": "C", "email": "c@example.com", "subject": "S", "body": "Typed words"}
    for sizes, said in (
        ((1, 0), "f1.pdf is empty"),
        ((1,) * 11, "at most 10 files"),
        ((4 * 2**20,) * 4, "at most 15 MB"),
    ):
        refused = client.submit("/ask", form | {"file": files(*sizes)})
        assert (refused.status_code, said in refused.text, "Typed words" in refused.text) == (
            422,
            True,
            True,
        )
    key = client.submit("/ask", form | {"file": files(1, 2)}).location.rpartition("/")[2]
    ticket = api_as()("GET", f"/queries/{key}")
    assert ticket["position"] == 1
    sent = [client.get(f"/ticket/{key}/files/{each['id']}").data for each in ticket["messages"]]
    assert sent == [bytes(1), bytes(2)]
    assert client.get(f"/ticket/{key}").text.count('class="entry entry-') == 1


def test_an_answer_has_files_and_links(held, browse_as, client, api_as):
    query, advisor, assignment = held
    text = "See https://example.com/a?b=1&c=2. <b>"
    text_after(
        browse_as(advisor), f"/work/{assignment.id}/resolve", {"text": text, "file": files(1, 1)}
    )
    page = client.get(f"/ticket/{query.key}").text
    assert '<a href="https://example.com/a?b=1&amp;c=2"' in page
    assert "</a>. &lt;b&gt;" in page
    assert page.count("Download f") == 2
    assert api_as()("GET", f"/queries/{query.key}")["answer"] == text


def test_a_note_can_be_added_at_any_time_and_never_reaches_the_customer(
    held, manager, browse_as, client, smtp, api_as
):
    query, advisor, assignment = held
    note = {"private_note": "Secret"}
    assert browse_as(advisor).submit(f"/work/{assignment.id}/reply", note).status_code == 422
    answer(query, utcnow())
    path = f"/desk/queries/{query.number}/notes"
    for user in (advisor, manager):
        text_after(browse_as(user), path, note | {"file": files(1)})
    api_as(make.person("other", "advisor"))("POST", path, {"text": "No"}, 403)
    notes = [each for each in query.messages if each.kind == "note"]
    assert ([each.author for each in notes], query.state) == (["a", "admin"], "resolved")
    assert "Secret" not in client.get(f"/ticket/{query.key}").text
    assert client.get(f"/ticket/{query.key}/files/{notes[0].id}").status_code == 404
    assert len(smtp.flush()) == 1


def test_an_advisor_searches_only_what_they_may_read(held, api_as, api):
    query, advisor, _ = held
    others = make.query(utcnow(), subject="Rent again")

    def found(caller):
        return [each["number"] for each in caller("GET", "/desk/queries?q=rent")["items"]]

    assert (found(api_as(advisor)), found(api)) == ([query.number], [others.number, query.number])
    api("POST", f"/desk/queries/{others.number}/reassign", {"advisor_id": advisor.id})
    assert found(api_as(advisor)) == found(api)


def test_the_notice_of_a_lapsed_offer_goes_when_the_advisor_is_back(app, browse_as):
    earlier = utcnow() - timedelta(minutes=10)
    advisor = make.advisor("a", earlier)
    make.query(earlier)
    dispatch(earlier)
    dispatch(utcnow())
    browser = browse_as(advisor)
    assert "was not started in time" in browser.get("/work").text
    for presence in ("on", "away"):
        assert "not started in time" not in text_after(
            browser, "/work/presence", {"presence": presence}
        )
