"""A desk with a query in every state, to be carried through an upgrade."""

import re

from tests.support.site import Client
from tests.support.waiting import until

# In the order of their tickets.
STATES = {
    "answered": "resolved",
    "asked": "awaiting_customer",
    "started": "in_progress",
    "offered": "offered",
    "first": "waiting",
    "second": "waiting",
    "third": "waiting",
}


class Desk:
    def __init__(self, site, manager, smtp):
        self.site, self.manager, self.smtp = site, manager, smtp
        self.customer, self.tickets = Client(site.url), {}
        self.ann, self.bob = site.person("ann", "advisor"), site.person("bob", "advisor")
        self._set_presence(self.ann, "on")
        self._post("answered")
        self._act(self.ann, "answered", "start")
        self._act(self.ann, "answered", "resolve", answer="Done")
        self.customer.call("PUT", self._path("answered", "/rating"), {"rating": 5})
        self._post("asked")
        self._act(self.ann, "asked", "start")
        self._act(self.ann, "asked", "wait-for-customer", text="Which one?")
        self._post("started")
        self._act(self.ann, "started", "start")
        self._act(self.ann, "started", "note", text="A private note")
        for name in ("offered", "first", "second", "third"):
            self._post(name)
        files = {"file": ("a.txt", b"attached")}
        assert self.customer.request("POST", self._path("first", "/files"), files=files).ok

    def _post(self, name):
        body = {"name": name, "email": f"{name}@example.com", "subject": name, "body": "Please"}
        self.tickets[name] = self.customer.post("/queries", body)

    def _path(self, name, rest=""):
        return f"/queries/{self.tickets[name]['key']}{rest}"

    def _set_presence(self, advisor, presence):
        advisor.call("PUT", "/me/presence", {"presence": presence})

    def _act(self, advisor, name, verb, **body):
        [held] = until(lambda: advisor.items("/me/assignments"))
        expected = self.tickets[name]["number"]
        assert held["query_number"] == expected, f"{held} came before ticket {expected}"
        advisor.post(f"/assignments/{held['id']}/{verb}", body or None)

    def _read(self):
        kept = ("number", "state", "position", "subject", "posted_at", "answer", "rating")
        tickets = {name: self.customer.get(self._path(name)) for name in STATES}
        return {
            name: {field: ticket[field] for field in kept}
            | {"messages": [each["text"] for each in ticket["messages"]]}
            for name, ticket in tickets.items()
        }

    def _emails_to(self, name):
        emails = [each for each in self.smtp.messages if f"{name}@example.com" in each["To"]]
        return [each.get_body(("plain",)).get_content() for each in emails]

    def get_ready(self):
        """An offer lapses, so it is made last."""
        self._set_presence(self.bob, "on")
        until(lambda: {name: each["state"] for name, each in self._read().items()} == STATES)
        self.before = self._read()
        until(lambda: all(map(self._emails_to, STATES)))
        self.links = {
            name: re.search(r"http://\S+/ticket/\S+", self._emails_to(name)[0])[0]
            for name in STATES
        }

    def use_the_old_web_process(self):
        self._post("between")

    def changes_found(self):
        found = [
            f"the ticket {name} was {self.before[name]}, and is {ticket}"
            for name, ticket in self._read().items()
            if ticket != self.before[name]
        ]
        for name, link in self.links.items():
            page = self.customer.session.get(link, timeout=60)
            if page.status_code != 200 or name not in page.text:
                found.append(f"the emailed link to the ticket {name} is {page.status_code}")
        [message] = self.customer.get(self._path("first"))["messages"]
        file = self.customer.request("GET", self._path("first", f"/files/{message['id']}"))
        return found + ["an attachment has changed"] * (file.content != b"attached")

    def finish(self):
        """One advisor takes the whole line, which must come in the order of its tickets."""
        self._post("after")
        self._act(self.bob, "offered", "start")
        self._set_presence(self.bob, "away")
        self._act(self.bob, "offered", "resolve", answer="Answer to offered")
        self.customer.post(self._path("asked", "/messages"), {"text": "That one"})
        self._act(self.ann, "started", "resolve", answer="Answer to started")
        for name in self.tickets:
            if name not in ("answered", "started", "offered"):
                self._act(self.ann, name, "start")
                self._act(self.ann, name, "resolve", answer=f"Answer to {name}")
        until(lambda: all(self._answers_mailed().values()), 60)

    def _answers_mailed(self):
        return {
            name: sum(f"Answer to {name}" in text for text in self._emails_to(name))
            for name in self.tickets.keys() - {"answered"}
        }

    def faults_found(self):
        found = [
            f"the answer to {name} was mailed {count} times"
            for name, count in self._answers_mailed().items()
            if count != 1
        ]
        return found + [
            f"query {query['number']} is {query['state']}"
            for query in self.manager.items("/desk/queries")
            if query["state"] != "resolved"
        ]

    def summary(self):
        return f"{len(self.tickets)} queries answered in order"
