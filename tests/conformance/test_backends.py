"""What the control cycle and the journal assume of every backend."""

import copy

import msgspec
import pytest

from controlplane.contracts.backend import Operation, Proof, Reply
from controlplane.contracts.entities import Kind
from tests.conformance.rigs import RIGS, Rig
from tests.gateway.support import operation_for
from tests.support.programs import wait_for

DATABASE = pytest.mark.django_db(transaction=True)


@pytest.fixture(params=[pytest.param(name, marks=[DATABASE] * ("gateway" in name)) for name in RIGS])
def rig(request):
    source, write = RIGS[request.param]
    with source(request) as backend:
        yield Rig(backend, write(backend.observe()))


def prepare(rig):
    """As it comes back from the journal after a restart."""
    operation = operation_for(rig.backend.observe(), rig.action)
    return msgspec.json.decode(msgspec.json.encode(operation), type=Operation)


def contents(snapshot):
    return {entity.key: entity for table in snapshot.tables.values() for entity in table.values()}


def test_a_write_lands_once_and_is_proved_and_shown(rig):
    backend, write, rival = rig.backend, prepare(rig), prepare(rig)
    earlier, before = backend.observe(), backend.observe()
    assert (before.revision > earlier.revision) == any(before.changed.values())
    assert (before.digest == earlier.digest) == (contents(before) == contents(earlier))
    kept = copy.deepcopy(contents(before))
    assert set(before.tables) == set(Kind) and before.blind is None and not rig.is_done(before)
    assert backend.verify(write).proof is Proof.UNDECIDED

    assert backend.apply(write).reply is Reply.ACCEPTED
    assert backend.verify(write).proof is Proof.APPLIED

    # The very next observation shows it, names all that differs, and leaves the earlier one as it was.
    after = backend.observe()
    now, named = contents(after), {kind.key(name) for kind, names in after.changed.items() for name in names}
    assert rig.is_done(after)
    assert after.revision > before.revision and after.digest != before.digest and after.at >= before.at
    assert {key for key in kept | now if kept.get(key) != now.get(key)} <= named
    assert contents(before) == kept

    # The same change under another id has lost its precondition, and is not mistaken for the first.
    assert backend.apply(rival).reply is Reply.REFUSED
    assert backend.verify(rival).proof is Proof.NEVER

    # A repeat or a fence that comes too late undoes nothing.
    backend.apply(write)
    backend.fence(write)
    assert backend.verify(write).proof is Proof.APPLIED
    assert rig.is_done(backend.observe())


def test_a_fenced_write_can_never_land_and_a_new_one_can(rig):
    backend, lost = rig.backend, prepare(rig)
    assert backend.fence(lost).reply is Reply.ACCEPTED
    assert backend.verify(lost).proof is Proof.NEVER
    assert backend.apply(lost).reply is Reply.REFUSED
    assert backend.verify(lost).proof is Proof.NEVER
    assert not rig.is_done(backend.observe())

    def lands():  # a cluster's own controllers may answer the fence with a write of their own
        again = prepare(rig)
        return backend.apply(again).reply is Reply.ACCEPTED and backend.verify(again).proof is Proof.APPLIED

    wait_for(lands, timeout=30)
    assert rig.is_done(backend.observe())
    assert backend.verify(lost).proof is Proof.NEVER
