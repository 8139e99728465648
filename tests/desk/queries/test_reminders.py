from portal.db import transaction
from portal.desk import transitions
from portal.desk.queries import advisor_actions, emails, reminders
from tests.support import make
from tests.support.desk import holders, start
from tests.support.make import advisor, at


def test_a_silent_customer_is_reminded_once_and_then_closed(app):
    advisor("a")
    query = make.query()
    holders(at(0))
    advisor_actions.wait_for_customer(
        *start(query, at(0)), advisor_actions.MessageText(text="Which?"), at(0)
    )
    seen = []
    for day in (2, 3, 6, 7):
        reminders.follow_up_silent_customers(at(days=day))
        seen.append((query.state, sum("reminder" in each.text for each in query.messages)))
    assert seen == [("awaiting_customer", 0), *[("awaiting_customer", 1)] * 2, ("resolved", 1)]
    assert transitions.open_assignment_of(query) is None


def test_a_reminder_that_fails_holds_up_no_other(app, monkeypatch, caplog):
    make.advisor("a")
    queries = [make.query(), make.query()]
    for query in queries:
        holders(at(0))
        advisor_actions.wait_for_customer(
            *start(query, at(0)), advisor_actions.MessageText(text="Which?"), at(0)
        )
    send, broken = emails.send_reminder, queries[0].number

    def reminder(query, now):
        if query.number == broken:
            raise ValueError("a bad row")
        send(query, now)

    monkeypatch.setattr(emails, "send_reminder", reminder)
    reminders.follow_up_silent_customers(at(days=3))
    with transaction():
        assert [query.reminded for query in queries] == [False, True]
    assert f"ticket {broken}" in caplog.text
