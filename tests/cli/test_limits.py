"""Settings past a limit are refused before they are built."""

import subprocess
import sys
from pathlib import Path

import pytest


def aliases(levels, width, merge=False):
    lines = ["a0: &a0 {x: 1}"]
    for level in range(1, levels):
        items = f"[{','.join([f'*a{level - 1}'] * width)}]"
        lines.append(f"a{level}: &a{level} " + (f"{{<<: {items}}}" if merge else items))
    return "model:\n  estimator:\n" + "".join(f"    {line}\n" for line in lines)


STUDIES = {
    "aliases": (aliases(10, 9), "too large"),
    "merged": (aliases(10, 9, merge=True), "too large"),
    "long text": (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 20_000}]", "too large"),
    "many values": (f"k_grid: [{'1,' * 500_000}]", "too large"),
    "many bytes": ("#" * 3_000_000, "too large"),
    "deep": (f"seed: {'[' * 100_000}", "nest"),
    "deep lists": (f"seed:\n{'- ' * 100_000}1", "nest"),
    "deep by aliases": (aliases(2000, 1), "nested more than"),
    "deep text": (f"model.estimator.a: {'(' * 5000}{')' * 5000}", "nested more than"),
    "deep key": (f"model.estimator{'.a' * 400}: 1", "nested more than"),
    "itself": ("model: &m {estimator: {a: *m}}", "refers to itself"),
    "models": (f"model: [{'all,' * 5000}]", "too many models"),
}
LINES = {
    "-m seed=range(0,5,0)": "never ends",
    "-m split.test=range(0.1,0.5,0.0)": "never ends",
    "-m seed=range(0,inf)": "never ends",
    "k_grid=range(1,5,0)": "never ends",
    "-m seed=shuffle(range(0,10000000000))": "too many values",
    "-m seed=range(1e40,1.00001e40,1)": "too many values",
    f"-m seed={'sort(' * 100}1{')' * 100}": "nested more than",
    "--config-dir bombs model=big": "too large",
    "--config-dir loops model=loop": "lists itself",
}

# One process for all cases, in which a limit that fails cannot take the machine's memory.
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
from runner.cli import execute
for line in sys.stdin:
    print(execute(line.split()), file=sys.stderr)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_each_is_refused_in_one_line_under_a_gigabyte():
    cases = dict(LINES)
    for name, (text, message) in STUDIES.items():
        Path(file := f"{name.replace(' ', '_')}.yaml").write_text(text)
        cases[file] = message
    for file, text in {
        "bombs/model/big.yaml": aliases(10, 9),
        "loops/model/loop.yaml": "members: [knn, loop]",
    }.items():
        Path(file).parent.mkdir(parents=True)
        Path(file).write_text(text)
    done = subprocess.run(
        [sys.executable, "-c", CAPPED],
        input="\n".join(cases),
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    lines = done.stderr.splitlines()
    assert lines[1::2] == ["2"] * len(cases), done.stderr[-3000:]
    for (case, message), line in zip(cases.items(), lines[::2], strict=True):
        assert message in line, case
