"""The cache of compiled kernels."""

import subprocess
import sys

KERNEL = """
from surefoot.engine.compiled import kernel
from surefoot_constants import ANSWER

@kernel
def answer():
    return ANSWER
"""


def test_a_kernel_is_compiled_again_when_a_constant_that_it_imports_changes(tmp_path):
    (tmp_path / "cached.py").write_text(KERNEL)
    command = [sys.executable, "-B", "-c", "import cached; print(cached.answer())"]
    for value in ("1", "2"):
        (tmp_path / "surefoot_constants.py").write_text(f"ANSWER = {value}")
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert done.stdout.strip() == value
