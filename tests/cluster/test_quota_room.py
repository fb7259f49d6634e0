import msgspec
import pytest

from controlplane.adapters.kubernetes.limits import Claim, allowances
from controlplane.adapters.kubernetes.objects import Quota


@pytest.mark.parametrize(
    ("used", "unborn", "scopes", "taken"),
    [
        pytest.param(5, 0, [], 5, id="other pods count too"),
        pytest.param(4, 1, [], 5, id="a pod that is asked for is as good as made"),
        pytest.param(2, 0, [], 3, id="the quota has not yet counted a replaced pod"),
        pytest.param(2, 0, ["NotBestEffort"], 2, id="a scope leaves a pod out"),
    ],
)
def test_what_is_taken_of_a_quota_by_three_pods(used, unborn, scopes, taken):
    spec, status = {"hard": {"pods": "9"}, "scopes": scopes}, {"used": {"pods": str(used)}}
    quota = msgspec.convert({"metadata": {"name": "quota"}, "spec": spec, "status": status}, Quota)
    assert allowances([quota], [Claim(3, unborn, {"pods": 1.0})]) == {"pods": (9, taken)}
