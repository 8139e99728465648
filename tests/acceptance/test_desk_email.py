"""Email to the desk, with real processes."""

import subprocess

import pytest

from tests.support.email import write
from tests.support.site import Site
from tests.support.waiting import until


def subjects(manager):
    return sorted(each["subject"] for each in manager.items("/desk/queries"))


@pytest.mark.parametrize("backend", ["postgresql"])
def test_two_workers_and_a_kill_take_each_email_once(cluster, dovecot):
    mailbox, names = dovecot.new_mailbox(), [f"{n:02}" for n in range(60)]
    mailbox.deliver(*(write(subject=name, sender=f"c{name}@example.com") for name in names))
    cluster.env["ROTA_IMAP_URL"] = mailbox.url()
    manager = cluster.person("manager", "manager")
    cluster.start("web")
    first, _ = (cluster.start("worker", "--only", "chores") for _ in range(2))
    until(lambda: mailbox.count("SEEN"), 60)
    first.kill()
    cluster.wait_for()
    until(lambda: len(subjects(manager)) >= len(names))
    assert [each["subject"] for each in manager.items("/desk/queries")] == names[::-1]


def pipe(site, raw):
    done = subprocess.run(
        [site.program, "desk", "receive"], env=site.env, input=raw, capture_output=True
    )
    return done.returncode, (done.stderr if done.returncode else done.stdout).decode()


def test_the_pipe_tells_the_mail_server_when_to_try_again(tmp_path):
    site, raw = Site(tmp_path), write()
    for _ in range(2):  # the first call must not make a database that the second would use
        status, said = pipe(site, raw)
        assert (status, "This database is empty" in said) == (75, True)
    site.command("migrate")
    assert pipe(site, raw) == (0, "The email is on ticket 1.\n")
    assert pipe(site, raw) == (0, "This email has been received before.\n")
    assert pipe(site, b"\n") == (2, "rota: There is no email on standard input.\n")
