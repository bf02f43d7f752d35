"""What to tell a learner about each mistake, and where the book explains it."""

from teachsafe.checks.model import Mistake
from teachsafe.core.links import Section

EMPTY = Section(3, "Clamp the count")
EPS = Section(3, "Put eps inside the root")
SELECT = Section(3, "Select, then compute")
NEIGHBOURS = Section(3, "Three denominators that the data decides")
PRECISION = Section(3, "Add up in a wider type")
TESTING = Section(3, "Test with a degenerate batch")

# A section of None stands for the question's own.
MISTAKES: dict[str, tuple[Section | None, str]] = {
    "not_a_tensor": (
        TESTING,
        "The result is not a tensor. Is a `return` missing, or does one branch return a plain "
        "number?",
    ),
    "shape": (
        None,
        "The result has the wrong shape. Check which dimensions you reduce, keep or squeeze, also"
        " for `dim=0`.",
    ),
    "dtype": (
        PRECISION,
        "The input's dtype is not kept. Give new tensors a dtype, and convert the result back as "
        "the last step.",
    ),
    "in_place": (
        TESTING,
        "Your code changes a tensor in place that the caller or the backward pass still needs.",
    ),
    "device": (
        TESTING,
        "This fails on a GPU: a tensor or layer is made on the CPU, moved there or handed to "
        "NumPy. Take the device from the input.",
    ),
    "hard_coded_gpu": (
        TESTING,
        "Your code names a GPU, as `.cuda()` does, so it fails for input on the CPU. Take the "
        "device from the input.",
    ),
    "wrong_values": (
        None,
        "The numbers are not the expected ones. Work this case through by hand.",
    ),
    "all_zeros": (
        None,
        "The result is all zeros. That is finite, but it is not the answer for this input.",
    ),
    "imprecise": (
        PRECISION,
        "The result is close, but less exact than its dtype allows. Does a step use a narrower "
        "dtype, or add a constant?",
    ),
    "float64_narrowed": (
        PRECISION,
        "Your float64 result has only float32's digits. `.float()` widens half precision, but it "
        "narrows float64.",
    ),
    "overflow": (
        PRECISION,
        "A sum, count or square passed 65504, the largest float16, although the result fits. "
        "Widen before you compute.",
    ),
    "half_rounding": (
        PRECISION,
        "A sum, count or mean is held in half precision, where it loses too many digits. Widen "
        "before you compute.",
    ),
    "cancellation": (
        PRECISION,
        "A large offset ruins your result. Squaring before you subtract the mean leaves no digits"
        " for the variance.",
    ),
    "eps_underflows": (
        PRECISION,
        "This works in float32 but not in float16, where a tiny constant rounds to 0 and guards "
        "nothing.",
    ),
    "nan_hidden": (
        SELECT,
        "A NaN in an entry that counts has vanished. It is a bug upstream, and must come through "
        "to be seen.",
    ),
    "nan_spread": (
        SELECT,
        "One NaN has spread beyond its own slice or group. Once it is in a total, neither a factor"
        " of 0 nor a subtraction gets it out.",
    ),
    "padding_leaks": (
        SELECT,
        "NaN or Inf in an unselected entry reached the result: 0 * NaN is NaN. Select, do not "
        "multiply.",
    ),
    "zero_count": (
        EMPTY,
        "With nothing to average you compute 0/0, which is NaN. The result there should be 0.",
    ),
    "empty_not_zero": (
        EMPTY,
        "Where there is nothing to average the result should be exactly 0, and the rest unchanged.",
    ),
    "eps_in_count": (
        EMPTY,
        "Every mean is slightly too small. Did you add an epsilon to the count? Only a count of 0"
        " needs help.",
    ),
    "count_off_by_one": (
        EMPTY,
        "Every count is one too large. Only a count of 0 needs help, and a starting zero is not a"
        " member.",
    ),
    "mask_ignored": (EMPTY, "This is the mean of all entries: the mask has no effect."),
    "mask_inverted": (
        EMPTY,
        "You add up the unselected entries. True, or 1, means that an entry counts.",
    ),
    "divides_by_length": (
        EMPTY,
        "You divide by the number of all entries, not by the number of selected ones.",
    ),
    "no_division": (
        EMPTY,
        "This is the sum. The division is missing, or every count comes out as 1.",
    ),
    "zeros_not_counted": (
        EMPTY,
        "A selected entry that happens to be 0 still counts. Count the mask, not the values.",
    ),
    "count_over_everything": (
        EMPTY,
        "You divide by one overall count. Each slice or group has its own.",
    ),
    "count_not_broadcast": (
        EMPTY,
        "You count the mask before it is broadcast, so the count is not that of the selected "
        "entries.",
    ),
    "mask_not_broadcast": (
        EMPTY,
        "Your code fails when the mask is smaller than the values and has to be broadcast.",
    ),
    "mask_dtype": (SELECT, "Your code fails on a mask of zeros and ones that is not bool."),
    "groups_missing": (
        NEIGHBOURS,
        "A group without rows breaks your code or drops out. There are always `size` groups, "
        "whatever `index` holds.",
    ),
    "rows_overwritten": (
        NEIGHBOURS,
        "Rows of one group overwrite each other. Assigning through an index keeps only one of the"
        " repeats.",
    ),
    "first_column_only": (
        NEIGHBOURS,
        "Only the first column is filled. A scatter needs an index shaped like the values.",
    ),
    "eps_missing": (
        EPS,
        "Here you divide by the bare standard deviation, which is 0 for a constant slice. The "
        "formula always adds eps to the variance.",
    ),
    "eps_outside_root": (
        EPS,
        "You add eps after the square root. That is another formula, and the root's slope at 0 is"
        " still infinite.",
    ),
    "eps_as_floor": (EPS, "You use eps as a lower bound. The formula adds it to the variance."),
    "eps_squared": (EPS, "You add the square of eps to the variance. The formula adds eps itself."),
    "divides_by_norm": (
        EPS,
        "You divide by the norm, the root of the sum of squares. The variance is their mean.",
    ),
    "eps_ignored": (EPS, "Your code uses 1e-5 whatever `eps` the caller passes."),
    "unbiased_variance": (
        EPS,
        "Your variance divides by n - 1, PyTorch's default, which is 0/0 for one element. Use the"
        " population variance.",
    ),
    "no_root": (EPS, "You divide by the variance, not by its square root."),
    "not_centered": (EPS, "The mean is not subtracted."),
    "wrong_dim": (EPS, "Your statistics are not taken along `dim`."),
    "detached": (
        TESTING,
        "The result is cut off from the graph. Look for a fresh constant, `.item()`, `.detach()` "
        "or a detour through NumPy.",
    ),
    "gradient_nan": (
        SELECT,
        "Your forward pass is finite but the gradient is NaN. Do you divide by zero first and "
        "replace the result afterwards?",
    ),
    "gradient_nan_root": (
        EPS,
        "Your forward pass is finite but the gradient is NaN: where is eps? The slope of a square"
        " root at 0 is infinite.",
    ),
    "wrong_gradient": (
        TESTING,
        "On this input the values are right but the gradient is not. Mend wrong values elsewhere "
        "first. Then look for a detached part, or a special case replaced by a constant.",
    ),
}


def mistake(kind: str, yours: str = "", expected: str = "") -> Mistake:
    section, message = MISTAKES[kind]
    return Mistake(kind, message, section, yours, expected)
