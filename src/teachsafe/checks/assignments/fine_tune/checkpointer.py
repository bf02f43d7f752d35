"""Question 4: a class that saves a run, and resumes it in new objects, exact to the bit."""

import random

from teachsafe.checks.assignments.fine_tune.resumed_runs import DESIGNS, STEPS_BEFORE, observe
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict

MODEL, OPTIMIZER, SCHEDULER, POSITION = "model", "optimizer", "scheduler", "position"
GENERATORS, COPY, FILE = "generators", "a true copy", "a safe file"

# What becomes of the checkpoint between `save` and `resume`, as a report says it.
ROUTES = {
    "copied": "resumed in new objects",
    "kept": "kept in memory while the run trained on, then resumed in new objects",
    "reused": "resumed in new objects, which trained on, then resumed once more",
    "file": "written by torch.save, read by torch.load(weights_only=True), and resumed",
}

# For each aspect, the parts of a run that it answers for, and the name for losing each.
PARTS = {
    MODEL: {"parameters": NamedMistake("parameters_lost"), "buffers": NamedMistake("buffers_lost")},
    OPTIMIZER: {
        "averages": NamedMistake("averages_lost"),
        "settings": NamedMistake("settings_lost"),
    },
    GENERATORS: {
        "PyTorch": NamedMistake("torch_generator_lost"),
        "Python": NamedMistake("python_generator_lost"),
        "NumPy": NamedMistake("numpy_generator_lost"),
    },
}
ALL_PARTS = [part for parts in PARTS.values() for part in parts]


def cases(seed: int) -> list[Case]:
    rng = random.Random(f"Checkpointer {seed}")
    mlp, cnn, rnn = DESIGNS

    def case(aspect: str, design: str, route: str = "copied", at_start: bool = False) -> Case:
        position = 0 if at_start else rng.randrange(100, 10_000)
        inputs = {
            "design": design,
            "seed": rng.randrange(2**31),
            "position": position,
            "route": route,
            # The learning rate lives in the optimizer, whose loss must not cost "scheduler" too.
            "repair_optimizer": aspect == SCHEDULER,
        }
        shown = f"{design}\nsaved after {STEPS_BEFORE} updates, at position {position}"
        return Case(aspect, inputs, f"{shown}\n{ROUTES[route]}")

    return [
        case(MODEL, cnn),
        case(OPTIMIZER, mlp),
        case(OPTIMIZER, rnn),
        case(SCHEDULER, cnn),
        case(SCHEDULER, rnn),
        case(POSITION, mlp),
        case(POSITION, mlp, at_start=True),
        case(GENERATORS, mlp),
        case(COPY, cnn, "kept"),
        case(COPY, mlp, "reused"),
        case(FILE, mlp, "file"),
    ]


def judge(case: Case, seen: Plain) -> Verdict:
    reference, resumed = seen["reference"], seen["resumed"]
    if case.aspect in (COPY, FILE):
        return _judge_route(case, seen)
    if case.aspect == POSITION:
        if resumed["position"] == case.inputs["position"]:
            return None
        return NamedMistake("position_lost", str(resumed["position"]), str(case.inputs["position"]))
    same_schedule = resumed["learning_rates"] == reference["learning_rates"]
    if case.aspect == SCHEDULER:
        if same_schedule:
            return None
        return NamedMistake("scheduler_lost", _show_schedule(resumed), _show_schedule(reference))
    lost = [part for part in ALL_PARTS if resumed[part] != reference[part]]
    for part, mistake in PARTS[case.aspect].items():
        if part in lost:
            return mistake
    # A lost part changes the final weights too, but it is paid for under its own aspect.
    if case.aspect == MODEL and not lost and same_schedule and resumed["end"] != reference["end"]:
        return NamedMistake("drifts_apart")
    return None


def _show_schedule(run: Plain) -> str:
    return "the next learning rates are " + ", ".join(f"{x:.6g}" for x in run["learning_rates"])


def _judge_route(case: Case, seen: Plain) -> Verdict:
    """Compares two resumes by the same answer, so a part that it always loses does not count."""
    route = case.inputs["route"]
    if not seen["resumed"]["loaded"]:
        return NamedMistake("parameters_lost")
    if route == "file":
        if "refused" in seen:
            return NamedMistake("unsafe_file", yours=str(seen["refused"]))
        if seen["file_bytes"] < seen["weight_bytes"] or seen["again"] != seen["resumed"]:
            return NamedMistake("not_in_the_file")
        return None
    if any(seen["before_save"][part] != seen["reference"][part] for part in ALL_PARTS):
        return NamedMistake("save_changes_run")
    if seen["again"] == seen["resumed"]:
        return None
    return NamedMistake("save_aliases") if route == "kept" else NamedMistake("resume_aliases")


def explain_error(case: Case, error: str) -> Verdict:
    if case.inputs["route"] == "reused" and error.startswith(("KeyError", "EOFError")):
        return NamedMistake("resume_aliases", yours=error)
    return None


QUESTION = Question(
    id="Checkpointer",
    points={
        MODEL: 1.0,
        OPTIMIZER: 2.0,
        SCHEDULER: 1.0,
        POSITION: 1.0,
        GENERATORS: 2.0,
        COPY: 2.0,
        FILE: 1.0,
    },
    cases=cases,
    observe=observe,
    judge=judge,
    explain_error=explain_error,
)
