"""Using several cores must never change an answer, or lose one."""

import subprocess
import sys
from textwrap import dedent

import pytest

from tests.support.crds import as_yaml, field, root, v1

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux uses several cores")

SET_UP = """
import os, sys
from crdtrack.offline import parallel
os.sched_getaffinity = lambda process: range(int(sys.argv[1]))
parallel.BYTES_FOR_A_PROCESS = 1
parent = os.getpid()
"""


def run(cores, program, *arguments):
    """In a process of its own, since one that has threads never forks."""
    command = [sys.executable, "-c", SET_UP + dedent(program), str(cores), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    return done.returncode, done.stdout, done.stderr


def write_crds(folder, most):
    folder.mkdir()
    for number in range(12):
        rules = [{"rule": f"self <= {most + number}"}]
        size = field("integer", x_kubernetes_validations=rules)
        crd = v1(root({"size": size, "mode": field(None if number == most else "string")}))
        crd["spec"]["group"] = f"g{number % 6}.example.com"
        crd["metadata"] = {
            "name": f"widgets.g{number % 6}.example.com",
            "annotations": {"release.openshift.io/feature-set": ("Default", "OKD")[number // 6]},
        }
        (folder / f"{number:02}.yaml").write_bytes(as_yaml(crd))
    (folder / "05-broken.yaml").write_text("kind: CustomResourceDefinition\nspec: [")
    return folder


@pytest.mark.parametrize("command", ["check NEW --against OLD --only-new", "diff OLD NEW"])
def test_a_command_prints_the_same_on_one_core_and_on_three(tmp_path, command):
    folders = {"OLD": write_crds(tmp_path / "old", 50), "NEW": write_crds(tmp_path / "new", 3)}
    arguments = [folders.get(word, word) for word in f"{command} --format json".split()]
    program = "from crdtrack.cli.main import main; main(sys.argv[2:])"

    status, printed, _ = alone = run(1, program, *arguments)

    assert (status, printed.count('"size": 4')) == (1, 1)
    assert run(3, program, *arguments) == alone


@pytest.mark.parametrize(
    ("in_another_process", "has_others"),
    [("pass", True), ("os.kill(os.getpid(), 9)", False), ("return lambda: 0", False)],
    ids=["answers", "is killed", "cannot send its answer"],
)
def test_every_item_is_answered_in_order_whatever_another_process_does(
    in_another_process, has_others
):
    program = f"""
        begun, has_begun = os.pipe()
        first = iter([True])
        def work(number):
            if os.getpid() != parent:
                os.write(has_begun, b".")
                {in_another_process}
            elif next(first, False):
                os.read(begun, 1)
            return number, os.getpid()
        numbers, processes = zip(*parallel.map_on_all_cores(work, range(1000), 1000))
        print(numbers == tuple(range(1000)), set(processes) != {{parent}})
    """

    assert run(3, program) == (0, f"True {has_others}\n", "")


def test_an_error_is_raised_once_and_leaves_no_process():
    program = """
        try:
            parallel.map_on_all_cores(lambda number: 1 / (number - 7), range(9), 9)
        except ZeroDivisionError:
            print("raised")
        try:
            os.wait()
        except ChildProcessError:
            print("alone")
    """

    assert run(3, program) == (0, "raised\nalone\n", "")


def test_the_others_take_no_more_work_once_their_parent_is_killed():
    program = """
        import time
        def work(number):
            if os.getpid() == parent:
                os.kill(parent, 9)
            while os.getppid() == parent:
                time.sleep(0.01)
            print(number, flush=True)
        parallel.map_on_all_cores(work, range(100), 100)
    """

    status, printed, _ = run(2, program)

    assert (status, len(printed.split()) <= 1) == (-9, True)
