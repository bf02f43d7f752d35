"""Times `teachsafe grade`. docs/grading-speed.md has the method and the figures.

python benchmarks/grading.py compare [--students 100]   against stock nbgrader
python benchmarks/grading.py scale [--students 1000]    against a tenth of that class
python benchmarks/grading.py each [--students 20]       every assignment, against safe_ops
"""

import argparse
import contextlib
import os
import platform
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from teachsafe.checks.engine import assignment_names

sys.path.append(str(Path(__file__).parents[1] / "tests" / "grading"))

import classroom  # noqa: E402


def make_class(size):
    """No two students have the same three answers. About half of the answers are right."""
    rng = random.Random(0)
    # Stock nbgrader draws its own inputs, so take the mistakes whose cost no seed changes.
    wrong = [answer for answer, _, cost in classroom.WRONG.values() if cost]
    pools = {
        name: [[a for a in kind if a[0] == name] for kind in (classroom.RIGHT.values(), wrong)]
        for name in classroom.QUESTIONS
    }
    combinations = {}
    while len(combinations) < size:
        combinations[tuple(rng.choice(rng.choice(pools[name])) for name in pools)] = None
    return {
        f"student{number:04}": classroom.solved(**{a[0]: classroom.source(*a) for a in answers})
        for number, answers in enumerate(combinations)
    }


def grade(folder, out, *options, assignment="safe_ops", watch_memory=False):
    """Seconds, and the most memory that all of its processes held together (Linux's PSS)."""
    command = classroom.grade_command(assignment, folder, "--out", out, *options)
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, env=classroom.ENVIRONMENT, stdout=subprocess.DEVNULL)
    while watch_memory and process.poll() is None:
        total = 0
        with contextlib.suppress(psutil.Error):
            for each in [process, *process.children(recursive=True)]:
                with contextlib.suppress(psutil.Error):
                    total += each.memory_full_info().pss
        peak = max(peak, total)
        time.sleep(0.2)
    if process.wait():
        sys.exit("teachsafe grade failed")
    return time.perf_counter() - start, peak


def points(out):
    rows = classroom.read_csv(out / "grades.csv").items()
    return {name: {q: float(row[q]) for q in classroom.QUESTIONS} for name, row in rows}


def compare(work, size):
    course = classroom.stock_course(work / "stock", make_class(size))
    start = time.perf_counter()
    classroom.nbgrader(course, "autograde", "safe_ops")
    classroom.nbgrader(course, "generate_feedback", "safe_ops")
    stock = time.perf_counter() - start
    print(f"{'nbgrader autograde and generate_feedback':44}{stock:8.1f} s")
    expected = classroom.gradebook_points(course)
    for label, out, options in [
        ("teachsafe grade", "all", []),
        ("teachsafe grade --jobs 1", "one", ["--jobs", 1]),
        ("teachsafe grade again, nothing changed", "all", []),
    ]:
        seconds, _ = grade(course / "submitted", work / out, *options)
        print(f"{label:44}{seconds:8.1f} s{stock / seconds:7.1f} times as fast")
        if (found := points(work / out)) != expected:
            differing = [name for name in expected if found.get(name) != expected[name]]
            sys.exit(f"The scores differ for {differing}.")
    totals = sorted(sum(each.values()) for each in expected.values())
    print(f"Equal points on each question for all {size}; totals {totals[0]:g} to {totals[-1]:g}.")


def scale(work, size):
    for count in (max(size // 10, 1), size):
        files = {f"{name}.ipynb": notebook for name, notebook in make_class(count).items()}
        download = classroom.write_zip(work / f"{count}.zip", files)
        seconds, peak = grade(download, work / str(count), watch_memory=True)
        if len(points(work / str(count))) != count:
            sys.exit("Some students have no score.")
        each = f"{seconds / count:.3f} s each"
        print(f"{count:5} submissions {seconds:7.1f} s, {each}, peak {peak / 2**20:.0f} MB")


def each_assignment(work, size):
    """Everybody hands in the solution, which makes the checks run every case to its end."""
    peer = None
    for name in sorted(assignment_names(), key=lambda name: name != "safe_ops"):
        solution = classroom.handed_out(name, "solutions")
        files = {f"student{number}.ipynb": solution for number in range(size)}
        folder, out = classroom.write_files(work / name, files), work / f"graded-{name}"
        seconds, _ = grade(folder, out, assignment=name)
        rows = classroom.read_csv(out / "grades.csv").values()
        if [row["score"] == row["max_score"] for row in rows] != [True] * size:
            sys.exit(f"A solution of {name} did not get full marks.")
        peer = peer or seconds
        print(f"{name:14}{seconds / size:6.2f} s each, {seconds / peer:.1f} times safe_ops")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    modes = {"compare": (compare, 100), "scale": (scale, 1000), "each": (each_assignment, 20)}
    parser.add_argument("mode", choices=modes)
    parser.add_argument("--students", type=int, choices=range(1, 2001), metavar="1..2000")
    arguments = parser.parse_args()
    run, size = modes[arguments.mode]
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as work:
        run(Path(work), arguments.students or size)


if __name__ == "__main__":
    main()
