"""A real GPU must give every known answer the points that the simulated one gives it."""

import pytest
import torch

pytest.importorskip("numpy", reason="not run: the checks need numpy")

from cuda_calls import ALLOWED, REFUSED, run  # noqa: E402
from safe_ops_answers import RIGHT, WRONG, namespace  # noqa: E402

from teachsafe.checks import engine  # noqa: E402


@pytest.mark.skipif(not torch.cuda.is_available(), reason="not run: no cuda device")
def test_the_simulation_agrees_with_cuda():
    questions = {question.id: question for question in engine.questions_of("safe_ops")}
    answers = RIGHT | {name: answer for name, (answer, *_) in WRONG.items()}
    for name, (question, body) in answers.items():
        real, simulated = (
            engine.evaluate(questions[question], namespace(question, body), 0, gpus)
            for gpus in (["cuda"], [])
        )
        assert real.devices == ["cpu", "cuda"]
        assert real.points == simulated.points, (name, real.mistakes, simulated.mistakes)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="not run: no cuda device")
def test_cuda_refuses_the_calls_that_the_simulation_refuses():
    for call in ALLOWED:
        run(call, torch.Tensor.cuda)
    for call in REFUSED:
        with pytest.raises(RuntimeError):
            run(call, torch.Tensor.cuda)
