"""The durable journal: what must hold across writers, restarts and people."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import OperationalError, connection

from controlplane.contracts.actions import Admit
from controlplane.contracts.errors import InputError
from controlplane.contracts.journal import Entry, JournalClosedError, Step, WriteState
from controlplane.execution.controller import Controller
from controlplane.execution.journal import QUIET_BEFORE_FENCE
from controlplane.models import JournalEntry, WriterLease
from controlplane.policy.roles import specialists
from controlplane.records.journal import DurableStore, resolve
from controlplane.records.pauses import pause_writes, resume_writes
from controlplane.records.times import from_now
from tests.gateway.support import backend_at, operation_for


class Site:
    """One request behind a wire, a clock, and as many controllers as a test wants."""

    def __init__(self, app, wire, backend):
        self.app, self.wire, self.backend, self.now = app, wire, backend, 2e9

    def controller(self, may_write=True):
        store = DurableStore("scope", lease=600)
        return Controller(self.backend, specialists(), may_write=may_write, store=store)

    def intent(self):
        return Entry(operation_for(self.backend.observe(), Admit("r")), [Step(self.now, WriteState.PENDING)])

    @property
    def admitted(self):
        return self.app.read("request/r")["entity"].get("state") == "admitted"


@pytest.fixture
def site(app, wire):
    app.offer("request/r", tenant="shop", cpu=1)
    with backend_at(wire.url, clock=lambda: made.now) as backend:
        made = Site(app, wire, backend)
        yield made


def lapse():
    WriterLease.objects.update(expires_at=from_now(-1))


def histories():
    return [[step["state"] for step in row.steps] for row in JournalEntry.objects.order_by("id")]


def lose(request):
    return None


def test_the_intent_is_committed_before_the_call_and_acceptance_is_its_own_step(site):
    seen = []

    def look(request):  # from another connection, which sees only what is committed
        seen.extend(histories())
        connection.close()
        return site.wire.send(request)

    site.wire.on_write = look
    site.controller().tick()
    assert seen == [["pending"]]
    assert histories() == [["pending", "submitted", "verified"]]


def test_nothing_is_sent_when_the_intent_cannot_be_saved(site):
    def refuse(execute, sql, *rest):
        if sql.startswith('INSERT INTO "controlplane_journalentry"'):
            raise OperationalError("the disk is full")
        return execute(sql, *rest)

    with connection.execute_wrapper(refuse), pytest.raises(OperationalError):
        site.controller().tick()
    assert not site.wire.keys


def test_of_writers_that_ask_together_one_gets_the_lease(transactional_db):
    together = threading.Barrier(6)

    def ask(_):
        together.wait()
        hindrance = DurableStore("scope", lease=600).hindrance()
        connection.close()
        return hindrance

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ask, range(6))).count(None) == 1
    assert DurableStore("another scope").hindrance() is None


def test_a_deposed_writer_cannot_begin_a_write_though_it_believes_that_it_leads(site):
    old, new = DurableStore("scope", lease=600), DurableStore("scope", lease=600)
    assert old.hindrance() is None and new.hindrance()
    lapse()
    assert new.hindrance() is None and new.fence > old.fence
    with pytest.raises(JournalClosedError):
        old.save(site.intent())
    assert old.hindrance()
    new.save(site.intent())
    assert JournalEntry.objects.get().fence == new.fence


def test_the_database_itself_refuses_a_second_open_write_to_a_resource(site):
    store = DurableStore("scope", lease=600)
    store.hindrance()
    store.save(site.intent())
    with pytest.raises(JournalClosedError, match="unresolved"):
        store.save(site.intent())


@pytest.mark.parametrize("state", [WriteState.PENDING, WriteState.SUBMITTED, WriteState.UNKNOWN])
def test_an_open_entry_blocks_its_resource_across_a_restart_and_time_alone_does_not_clear_it(site, state):
    store, entry = DurableStore("scope", lease=600), site.intent()
    store.hindrance()
    store.save(entry)
    if state is not WriteState.PENDING:
        entry.steps.append(Step(site.now, state))
        store.save(entry)
    store.release()
    site.wire.on_other = lambda request: None if request.command == "POST" else site.wire.send(request)
    successor = site.controller()
    for _ in range(3):
        successor.tick()
        site.now += 86_400
    assert successor.journal.blocked == {"request/r": entry.operation.id}
    assert not site.wire.keys


def test_a_lost_write_is_fenced_even_if_the_first_fence_is_lost_too(site):
    controller, wire = site.controller(), site.wire
    wire.on_write = lose
    controller.tick()
    wire.on_write, wire.on_other = (
        wire.send,
        lambda request: None if "fence" in request.path else wire.send(request),
    )
    site.now += QUIET_BEFORE_FENCE
    controller.tick()
    assert len(wire.keys) == 1
    wire.on_other = wire.send
    site.now += 2 * QUIET_BEFORE_FENCE
    controller.tick()
    assert [history[-1] for history in histories()] == ["not-applied", "verified"]
    assert site.admitted


def test_a_named_person_unblocks_a_resource_and_is_on_record(site):
    controller = site.controller()
    site.wire.on_write = lose
    controller.tick()
    site.wire.on_write = site.wire.send
    row = JournalEntry.objects.get()
    with pytest.raises(InputError, match="your name"):
        resolve(row, " ", "looked")
    resolve(row, "operator", "it is still waiting")
    with pytest.raises(InputError, match="has just changed"):
        resolve(row, "another", "so it is")
    controller.tick()
    row.refresh_from_db()
    assert (row.state, row.resolved_by, site.admitted) == ("resolved", "operator", True)


def test_a_writer_never_overwrites_a_step_that_someone_else_has_added(site):
    def resolve_meanwhile(request):
        resolve(JournalEntry.objects.get(), "operator", "it hangs")
        connection.close()
        return site.wire.send(request)

    site.wire.on_write = resolve_meanwhile
    site.controller().tick()
    assert histories() == [["pending", "resolved"]]
    assert len(site.wire.keys) == 1


def test_a_pause_stops_writes_until_it_ends(site):
    controller = site.controller()
    pause_writes("operator", "an incident")
    controller.tick()
    assert not histories()
    resume_writes("operator")
    controller.tick()
    assert site.admitted


def test_an_adviser_does_not_take_the_writers_lease(site):
    site.controller(may_write=False).tick()
    assert not site.admitted
    site.controller().tick()
    assert site.admitted


@pytest.mark.parametrize(
    ("left_in", "seen_from", "blocks"),
    [
        ("https://one/shop", "https://one/*", True),
        ("https://one/*", "https://one/shop", True),
        ("https://one/*", "https://one/blog", False),
        ("https://one/shop", "https://two/*", False),
    ],
)
def test_an_open_write_is_inherited_by_a_run_with_an_overlapping_scope(site, left_in, seen_from, blocks):
    first, second = DurableStore(left_in), DurableStore(seen_from)
    assert first.hindrance() is None
    first.save(site.intent())
    assert second.unresolved() == []  # its own writer is still there
    lapse()
    assert bool(second.unresolved()) is blocks
    renamed = "cluster:uid/" + seen_from.rpartition("/")[2]
    assert bool(DurableStore(renamed, alias=seen_from).unresolved()) is blocks
    assert not DurableStore(renamed).unresolved()
