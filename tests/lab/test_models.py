import pytest
import torch
from torch import nn

from teachsafe.lab.models import mlp, seeded


@pytest.mark.parametrize("relu, activation", [(True, nn.ReLU), (False, nn.Identity)])
def test_a_seeded_mlp_is_the_network_that_a_chapter_writes_out(relu, activation):
    with seeded(3):
        model = mlp(4, 5, 1, relu=relu)
    torch.manual_seed(3)
    written_out = nn.Sequential(nn.Linear(4, 5), activation(), nn.Linear(5, 1))
    X = torch.randn(8, 4)
    assert torch.equal(model(X), written_out(X))


def test_seeding_leaves_the_learners_random_numbers_alone():
    before = torch.get_rng_state()
    with seeded(3):
        torch.rand(1)
    assert torch.equal(torch.get_rng_state(), before)
