import asyncio
import re

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from controlplane.contracts.errors import InputError
from evaluation.environments.server import application
from evaluation.environments.vitascale.inference import run_baseline

SETTINGS = ("API_BASE_URL", "MODEL_NAME", "HF_TOKEN", "ENV_URL")
STEP = re.compile(r"\[STEP\] step=\d+ action=[a-z_]+\(\d+\) reward=-?\d\.\d\d done=(true|false) error=null")


def lines_of(settings, timeout=30.0, lines=None, tasks=("easy_bench",)):
    lines = [] if lines is None else lines
    asyncio.run(run_baseline(settings, tasks, None, timeout, "hybrid", lines.append))
    return lines


def says(content):
    return JSONResponse({"choices": [{"message": {"content": content}}]})


def model_server(reply, asked):
    async def complete(request):
        asked.append((request.headers.get("authorization"), await request.json()))
        return reply(len(asked))

    return Starlette(routes=[Route("/v1/chat/completions", complete, methods=["POST"])])


def test_with_nothing_configured_the_rule_plays_the_three_tracks(product):
    product.env = {name: value for name, value in product.env.items() if name not in SETTINGS}
    lines = product.run("inference").stdout.splitlines()
    blocks = [lines[first : first + 722] for first in range(0, len(lines), 722)]
    ends = [("easy", "0.7481"), ("medium", "0.5468"), ("hard", "0.6492")]
    for (start, *steps, end), (level, score) in zip(blocks, ends, strict=True):
        assert start == f"[START] task={level}_bench env=vitascale model=rule"
        assert [STEP.fullmatch(step)[1] for step in steps] == ["false"] * 719 + ["true"]
        rewards = ",".join(re.search(r"reward=(\S+)", step)[1] for step in steps)
        assert end == f"[END] success=true steps=720 score={score} rewards={rewards}"


def test_the_model_chooses_every_fifth_step(serving):
    asked, fenced = [], '```json\n{"action_type": "migrate_load", "num_instances": 99}\n```'
    with serving(model_server(lambda _: says(fenced), asked)) as url:
        lines = lines_of({"API_BASE_URL": f"{url}/v1", "HF_TOKEN": "secret"})
    assert lines[0].endswith("model=gpt-4o-mini")
    assert [n for n, line in enumerate(lines) if "migrate_load(20)" in line] == list(range(1, 720, 5))
    token, request = asked[0]
    assert (token, request["temperature"], request["max_tokens"]) == ("Bearer secret", 0, 60)


def test_the_rule_stands_in_for_slow_and_malformed_replies(serving, capsys):
    async def trickle():
        while True:
            yield b" "
            await asyncio.sleep(0.02)

    bad = [
        says("Scale up, I think"),
        says(None),
        says("[]"),
        says('{"action_type": "explode"}'),
        says('{"action_type": "scale_up", "num_instances": "many"}'),
        JSONResponse({"choices": []}),
        Response("<html>"),
        Response(status_code=500),
    ]
    with serving(model_server(lambda n: StreamingResponse(trickle()) if n == 1 else bad[n % 8], [])) as url:
        lines = lines_of({"API_BASE_URL": f"{url}/v1", "MODEL_NAME": "flaky"}, timeout=0.5)
    assert lines[1:] == lines_of({})[1:]
    assert re.search(r"144 model calls \(too slow: \d+, .*not an action", capsys.readouterr().err)


def test_it_plays_a_server_as_it_plays_in_process(serving):
    with serving(application) as url:
        assert lines_of({"ENV_URL": f"{url}/env/vitascale"}) == lines_of({})


def test_a_failed_step_ends_its_track_and_the_next_is_played(serving):
    steps = []

    async def failing(scope, receive, send):
        steps.extend(["step"] * scope["path"].endswith("/step"))
        await (Response(status_code=503) if len(steps) > 2 else application)(scope, receive, send)

    lines = []
    with serving(failing) as url, pytest.raises(InputError, match="503"):
        lines_of({"ENV_URL": f"{url}/env/vitascale"}, lines=lines, tasks=("easy_bench", "hard_bench"))
    assert re.fullmatch(r"\[STEP\] step=3 \S+ reward=0.00 done=true error=ENV_URL .* 503", lines[3])
    assert lines[4:] == [
        "[END] success=false steps=3 score=0.0010 rewards=0.24,0.29",
        "[START] task=hard_bench env=vitascale model=rule",
        "[END] success=false steps=0 score=0.0010 rewards=",
    ]


@pytest.mark.parametrize("name", ["API_BASE_URL", "ENV_URL"])
def test_it_names_a_setting_that_is_no_address(name):
    with pytest.raises(InputError, match=name):
        lines_of({name: "not an address"})
