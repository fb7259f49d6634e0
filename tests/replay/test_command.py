import polars as pl
import pytest

from tests.support.traffic import write_traffic

HEADER = "timestamp,requests\n"
HOUR = HEADER + "".join(f"2026-01-05T00:{minute:02}:00Z,600\n" for minute in range(60))


def test_a_saved_replay_equals_an_unsaved_one_and_keeps_every_decision(product, tmp_path):
    trace = write_traffic(tmp_path / "shop.csv", days=0.5)
    unsaved = product.json("replay", trace, "--no-save", "--timeline", tmp_path / "unsaved.csv")
    assert not product.tables()
    saved = product.json("replay", trace, "--timeline", tmp_path / "saved.csv")
    assert saved == unsaved | {"run": 1}
    assert (tmp_path / "saved.csv").read_text() == (tmp_path / "unsaved.csv").read_text()

    ours = pl.read_csv(tmp_path / "saved.csv").filter(policy="coordinated")
    assert len(ours) == 9 * 240
    assert ours["served"].sum() / ours["offered"].sum() == pytest.approx(saved["outcomes"][0]["served_share"])
    [(selected, cycles)] = product.query(
        "SELECT count(*) FILTER (WHERE code = 'selected'), sum(cycles) FROM controlplane_decision"
    )
    # A change at the very first tick is not counted.
    assert selected - saved["outcomes"][0]["changes"] in (0, 1)
    assert cycles == len(ours) + selected
    assert product.query("SELECT state FROM controlplane_journalentry") == [("verified",)] * selected


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", [], "empty"),
        ("name,age\nada,31\nbob,42\n", [], "column"),
        (HOUR.replace("10:00Z,600", "10:00Z,-4"), [], "negative"),
        (HOUR, ["--min-replicas", 50, "--max-replicas", 10], "above max-replicas"),
        (HOUR, ["--policy", "hap"], "no policy called"),
    ],
)
def test_bad_input_gets_one_line_and_saves_nothing(product, tmp_path, content, options, cause):
    (tmp_path / "trace.csv").write_text(content)
    assert cause in product.refusal("replay", tmp_path / "trace.csv", *options)
    if product.tables():
        assert (
            product.query("SELECT id FROM controlplane_run UNION SELECT id FROM controlplane_artifact") == []
        )
