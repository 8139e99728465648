from portal.scheduler.worker.ready_queue import Entry, Lane, ReadyQueue


def test_due_runs_come_in_order_within_a_team_and_in_turn_across_teams():
    queue = ReadyQueue()
    for run_id, team, due in [(3, 1, 3), (1, 1, 1), (2, 1, 2), (1, 1, 1), (9, 2, 5), (8, 2, 99)]:
        queue.add(Entry(due, run_id, Lane("pool", team)))
    assert [entry.run_id for entry in queue.take(10, now=10)] == [1, 9, 2, 3]
    assert queue.next_at() == 99
