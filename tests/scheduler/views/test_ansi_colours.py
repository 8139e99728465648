from hypothesis import given
from hypothesis import strategies as st

from portal.executor.masking import Masker
from portal.scheduler.runs.attempts.ready_queue import Entry, Lane, ReadyQueue
from portal.scheduler.views.ansi_colours import to_html


@given(
    st.lists(st.text("ab", min_size=1, max_size=5), min_size=1, max_size=3),
    st.lists(st.text("abc", max_size=6), max_size=8),
)
def test_masking_is_the_same_however_output_is_divided(secrets, reads):
    masker = Masker(secrets)
    shown = b"".join(masker.feed(read.encode()) for read in reads) + masker.flush()
    assert shown.decode() == Masker(secrets).text("".join(reads))
    assert not any(secret.encode() in shown for secret in secrets)


def test_colours_become_classes_and_all_else_stays_text():
    html = to_html(b"\x1b[1;31m<b>\x1b[0m\r\n\x1b]8;;javascript:x\x07link\x1b[2K \xff\0 [red]")
    assert html == '<span class="ansi-fg1 ansi-bold">&lt;b&gt;</span>\nlink \ufffd\ufffd [red]'


def test_due_runs_come_in_order_within_a_team_and_in_turn_across_teams():
    turns = ReadyQueue()
    for run_id, team, due in [(3, 1, 3), (1, 1, 1), (2, 1, 2), (1, 1, 1), (9, 2, 5), (8, 2, 99)]:
        turns.add(Entry(due, run_id, Lane("pool", team)))
    assert [turn.run_id for turn in turns.take(10, now=10)] == [1, 9, 2, 3]
    assert turns.next_at() == 99
