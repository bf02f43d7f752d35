"""From a finished run to production: early stopping, and a preprocessor saved with its model."""

from teachsafe.checks.assignments.ship_it import stopping, table_cases, table_judge, table_observe
from teachsafe.checks.assignments.ship_it.mistakes import CONSTANTS, COPY
from teachsafe.checks.model import Question

SLOW_IMPORTS = ("pandas",)

QUESTIONS = (
    Question(
        id="early_stopping",
        points={
            "best weights": 3.0,
            "buffers": 1.0,
            "patience": 3.0,
            "best epoch": 1.0,
            "NaN and Inf": 2.0,
        },
        cases=stopping.cases,
        observe=stopping.observe,
        judge=stopping.judge,
        hints=(
            "Take the losses 5, 4, 6, 3, 7, 8 with a patience of 2 through your loop by hand. "
            "What must you remember from one epoch to the next?",
            "An epoch either sets a new best or uses up patience. Ask whether the loss is lower, "
            "not whether it is higher: NaN is neither. The loop can end in two ways, and both "
            "must restore the model.",
            "Look up `copy.deepcopy`, `load_state_dict` and `math.inf`. If you have put nothing "
            "aside when the loop ends, no loss was finite.",
        ),
        section=COPY,
    ),
    Question(
        id="Preprocessor",
        points={
            "scaling": 2.0,
            "columns by name": 2.0,
            "constant column": 2.0,
            "categories": 2.0,
            "saved with the model": 2.0,
        },
        cases=table_cases.cases,
        observe=table_observe.observe,
        judge=table_judge.judge,
        hints=(
            "`fit` learns and `transform` only applies. Write down what `transform` needs to know "
            "about each column to encode a single row, without the training table.",
            "Loop over the names that `fit` saw, never over those of the new table. Comparing a "
            "column with one known category gives one output column, and an unseen value then "
            "needs no special case.",
            "Look up `pd.api.types.is_numeric_dtype`, `unique` and `np.column_stack`. Pass each "
            "statistic through `float()`, so that what you learn is plain Python and can go into "
            "one dictionary with the state dict.",
        ),
        section=CONSTANTS,
    ),
)
