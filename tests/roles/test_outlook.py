"""The CPU of a pod that cannot be replicated, after weeks of use."""

import pytest

from controlplane.contracts.durations import DAY
from controlplane.contracts.entities import Usage
from controlplane.policy.roles.rightsizing import CPU_MARGIN, WINDOW, UsageHistory
from tests.roles.desk import service

WEEK = [4, 4, 4, 4, 4, 1, 1]


def sized_for(days, then=1, hours=2):
    """The cores for which it is sized, some hours into the day after those. `None` is a day not measured."""
    pod, history = service(replicas=1, max_replicas=1, cpu=8.0), UsageHistory()
    for at in range(0, int((len(days) + hours / 24) * DAY), int(WINDOW)):
        if cores := [*days, then][int(at // DAY)]:
            history.add(pod, Usage(at=at, demand=0.0, cpu=cores))
    return history.cpu_target(pod) / CPU_MARGIN


@pytest.mark.parametrize(
    ("days", "cores"),
    [
        pytest.param([4] * 9 + [1, 1], 1, id="a fall of two days is followed"),
        pytest.param([4] * 9 + [1], 4, id="one quiet day is no fall"),
        pytest.param([4] * 9 + [None, None], 4, id="nor are days without data"),
        pytest.param(WEEK, 4, id="nor is a first weekend"),
        pytest.param(WEEK * 2, 4, id="nor is a second"),
        pytest.param([*WEEK * 2, 1], 4, id="nor is a long one"),
        pytest.param(WEEK + WEEK[:5], 4, id="one quiet Saturday is no habit"),
        pytest.param(WEEK * 2 + WEEK[:5], 1, id="two are"),
    ],
)
def test_a_fall_is_told_from_a_pause(days, cores):
    assert sized_for(days) == pytest.approx(cores)


def test_the_size_is_back_before_monday():
    until_sunday = WEEK * 2 + WEEK[:6]
    assert [sized_for(until_sunday, hours=hours) for hours in (22, 23.5)] == pytest.approx([1, 4])


def test_a_busy_saturday_ends_the_saving_at_once():
    assert sized_for(WEEK * 2 + WEEK[:5], then=2, hours=0.5) == pytest.approx(4)
