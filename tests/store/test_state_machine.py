"""Claim, finish, expire and retry in any order, against a model, on both databases."""

from collections import Counter
from functools import partial

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from store_support import claim, description, join, outcome, register, rows

from itcq.store import Database, amending, registry, workers
from itcq.store.queue import exchange
from itcq.store.recording import TRIES

anyone = st.integers(0, 2)


class Queue(RuleBasedStateMachine):
    def __init__(self, db, worker_ids):
        super().__init__()
        self.db, self.ids = db, worker_ids
        register(db, description(repeats=4))
        self.state = {task: "pending" for (task,) in rows(db, "SELECT id FROM tasks ORDER BY position")}
        self.owner, self.author, self.crashes, self.failures = {}, {}, Counter(), 0
        self.hands = [[], [], []]  # what each believes it holds, even after losing it

    def teardown(self):
        self.db.write(partial(registry.drop, name="toy"))

    def release(self, who):
        for task in [task for task, owner in self.owner.items() if owner == who]:
            del self.owner[task]
            self.state[task] = "pending"

    @rule(who=anyone, most=st.integers(1, 4))
    def hand_back_and_claim(self, who, most):
        self.release(who)
        expected = [task for task, state in self.state.items() if state == "pending"][:most]
        self.hands[who] = claim(self.db, self.ids[who], most)
        assert [job.id for job in self.hands[who]] == expected
        self.state |= dict.fromkeys(expected, "running")
        self.owner |= dict.fromkeys(expected, who)

    @rule(who=anyone, kind=st.sampled_from([None, None, "error", *TRIES]), times=st.integers(1, 2))
    def finish_one(self, who, kind, times):
        if not self.hands[who]:
            return
        job, *self.hands[who] = self.hands[who]
        keep = [job.id for job in self.hands[who]]
        for _ in range(times):  # as after a link is cut during the commit
            reply = exchange(self.db, self.ids[who], [outcome(job, kind, author=who)], keep)
            assert reply.kept == all(self.owner.get(task) == who for task in keep)
        if self.owner.get(job.id) != who:
            return
        del self.owner[job.id]
        self.failures += kind is not None
        self.crashes[job.id] += kind is not None
        if kind and self.crashes[job.id] < TRIES.get(kind, 1):
            self.state[job.id] = "pending"
        else:
            self.state[job.id], self.author[job.id] = "failed" if kind else "done", who

    @rule(who=anyone, stale=st.booleans())
    def expire(self, who, stale):
        for peer in self.db.read(workers.peers):
            if peer.id == self.ids[who]:
                seen = peer._replace(heartbeat_at=peer.heartbeat_at - stale)
                self.db.write(partial(workers.expire, peer=seen), exclusive=False)
                if not stale:
                    self.release(who)

    @rule()
    def retry(self):
        failed = [task for task, state in self.state.items() if state == "failed"]
        assert self.db.write(partial(amending.retry, name="toy")) == len(failed)
        for task in failed:
            self.state[task] = "pending"
            del self.author[task], self.crashes[task]

    @invariant()
    def agrees_with_the_model(self):
        assert dict(rows(self.db, "SELECT id, state FROM tasks")) == self.state
        counts = Counter(self.state.values())
        expected = tuple(counts[state] for state in ("pending", "running", "done", "failed"))
        assert rows(self.db, "SELECT pending, running, done, failed FROM progress") == [expected]
        assert rows(self.db, "SELECT count(*) FROM failures") == [(self.failures,)]
        done = {task: who for task, who in self.author.items() if self.state[task] == "done"}
        assert sorted(rows(self.db, "SELECT task_id FROM results_toy")) == [
            (task,) for task in sorted(self.author)
        ]
        if done:
            assert dict(rows(self.db, "SELECT task_id, author FROM results_toy WHERE error IS NULL")) == done


def test_the_queue_follows_its_model(location):
    with Database(location, create=True) as db:
        machine = partial(Queue, db, [join(db) for _ in range(3)])
        run_state_machine_as_test(
            lambda: machine(), settings=settings(max_examples=25, stateful_step_count=40)
        )
