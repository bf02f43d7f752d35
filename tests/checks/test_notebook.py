import pytest
import torch
from safe_ops_answers import RIGHT, WRONG, namespace

from teachsafe import check


def test_check_finds_the_answer_and_returns_a_builtin_float(capsys):
    masked_mean = namespace(*RIGHT["masked prints and warns"])["masked_mean"]  # noqa: F841
    before = torch.get_rng_state()
    points = check("safe_ops")
    assert (type(points), points) == (float, 10.0)
    assert torch.equal(torch.get_rng_state(), before)
    out, err = capsys.readouterr()
    assert "masked_mean: correct (10 of 10" in out and "normalize: not attempted" in out
    assert err == ""


@pytest.mark.parametrize("call", [("safe",), ("safe_ops", "mean"), (len,)])
def test_an_unknown_name_lists_the_choices(call):
    with pytest.raises(ValueError, match="choose from .*(safe_ops|masked_mean)"):
        check(*call)


def test_inputs_are_fresh_unless_a_seed_is_given(capsys):
    masked_mean = namespace(*WRONG["masked sum"][0])["masked_mean"]  # noqa: F841
    reports = []
    for seed in (None, None, 1, 1):
        check("safe_ops", "masked_mean", seed=seed)
        reports.append(capsys.readouterr().out)
    assert reports[0] != reports[1] and reports[2] == reports[3]
