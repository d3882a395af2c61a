import json

import numpy as np
import pytest

import crosstally as ct
from tests.naive import HAIR_EYE


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def test_hair_and_eye_colour_on_one_screen(cli, examples):
    code, out, _ = cli("analyze", examples / "hair_eye.csv", "--seed", 1)
    assert code == 0
    for part in ("X2 = 138.29 on 9 df", "exactly 1225914276768514", "68*", "no error rate"):
        assert part in out
    assert len(out.splitlines()) <= 50
    assert max(map(len, out.splitlines())) <= 88


def test_hair_and_eye_colour_as_json(cli, examples):
    answers = strict_json(cli("analyze", examples / "hair_eye.csv", "--json", "--seed", 1)[1])
    assert answers["table"]["counts"] == HAIR_EYE
    assert answers["test"]["statistic"] == pytest.approx(138.29, abs=0.005)
    assert answers["count"]["value"] == "1225914276768514"
    volume = answers["volume"]
    assert volume["pvalue"] == pytest.approx(0.154, abs=3 * volume["stderr"] + 0.001)
    assert answers["omitted"] == {}


def test_the_seed_replays_the_whole_analysis():
    first = ct.analyze(HAIR_EYE)
    assert ct.analyze(HAIR_EYE, rng=first.seed, workers=1) == first


def test_reversal_cells_are_no_finding_without_an_association():
    tables = np.random.default_rng(1).poisson(20, (30, 7, 8))
    noise = next(
        table
        for table in tables
        if ct.find_outliers(table, method="reversal").cells
        and ct.independence_test(table).pvalue > 0.1
    )
    analysis = ct.analyze(noise, rng=1)
    assert analysis.reversal.cells
    assert "no evidence" in analysis.finding
    assert "no finding" in str(analysis)
    assert "?" not in str(analysis)


def test_rates_are_refused_and_then_get_the_methods_that_can_run(cli, examples):
    code, _, errors = cli("analyze", examples / "hearing.csv")
    assert code == 2
    assert "--fractional" in errors
    code, out, _ = cli("analyze", examples / "hearing.csv", "--fractional", "--json")
    answers = strict_json(out)
    flagged = np.argwhere(answers["reversal"]["mask"]) + 1
    assert flagged.tolist() == [[1, 5], [2, 5], [3, 2], [7, 5]]
    assert answers["outliers"]["method"] != "robust"
    assert answers["omitted"].keys() == {"count", "volume"}
    assert "whole counts" in answers["omitted"]["count"]


def test_a_costly_part_is_left_out_and_the_rest_prints():
    analysis = ct.analyze(np.random.default_rng(2).binomial(40, 0.3, (60, 60)), rng=1)
    assert analysis.reversal is None
    assert "Left out" in str(analysis)
    assert analysis.count.log10 > 1000
    assert analysis.test.df == 59 * 59


@pytest.mark.parametrize(
    "table",
    [
        [[0, 0], [0, 0]],
        [[7]],
        [[3, 9, 7]],
        [[10, 0, 5], [0, 0, 0], [3, 0, 12]],
        [[8, 2], [1, 5]],
        [[4 * 10**11, 10**11], [10**11, 4 * 10**11]],
        ct.Table([[0, 5, 9], [4, 0, 2], [3, 8, 0]], structural_zeros=np.eye(3)),
    ],
)
def test_unusual_tables_get_every_part_or_a_reason(table):
    analysis = ct.analyze(table, rng=1)
    parts = ("outliers", "reversal", "count", "volume")
    assert {part for part in parts if getattr(analysis, part) is None} == analysis.omitted.keys()
    assert analysis.count.guarantee == "exact"
    assert "nan" not in str(analysis).split()
    assert strict_json(json.dumps(analysis.to_dict()))["finding"] == analysis.finding


def test_the_input_is_never_written_over(cli, examples, tmp_path):
    copy = tmp_path / "table.csv"
    copy.write_bytes((examples / "hair_eye.csv").read_bytes())
    code, _, errors = cli("analyze", copy, "--output", tmp_path / "." / "table.csv")
    assert (code, "is the input" in errors) == (2, True)
    assert copy.read_bytes() == (examples / "hair_eye.csv").read_bytes()


def test_two_row_tables_are_explained_by_columns():
    assert "2 columns stand out" in ct.analyze([[10, 10, 0], [10, 0, 10]], rng=1).finding
    assert "none can be singled out" in ct.analyze([[30, 10], [10, 30]], rng=1).finding
