"""What a type checker, and so an editor, knows of decorated functions."""

import re
import subprocess
import sys
from pathlib import Path

# A line with a comment must get a message that has the comment's text, and no other line may get one.
PROGRAM = """
from oxjit import cuda, float64, guvectorize, njit, jit, stencil, vectorize
from oxjit.extending import register_jitable

def plain(x: float, times: int = 2) -> float:
    return x * times

reveal_type(njit(plain)(1.0, times=3))  # float"
njit(plain)(1.0, tims=3)  # Unexpected keyword argument "tims"
njit(parallel=True)(plain)("one")  # incompatible type "str"
jit("float64(float64, int64)")(plain)()  # Missing positional argument "x"
jit([float64(float64, float64)])(plain)()  # Missing positional argument "x"
jit(float64(float64, float64))(plain)()  # Missing positional argument "x"
register_jitable(plain)()  # Missing positional argument "x"
cuda.jit(plain)[1, 32]()  # Too few arguments
reveal_type(cuda.jit(device=True)(plain)(1.0))  # float"
njit(plain).signatures
njit(plain).signature_list  # has no attribute
reveal_type(vectorize(plain))  # Ufunc
reveal_type(vectorize(["f8(f8, i8)"])(plain))  # Ufunc
reveal_type(guvectorize("()->()")(plain))  # GUFunc
reveal_type(stencil(cval=1)(plain))  # StencilFunc

class Spring:
    @njit
    def force(self, x: float) -> float:
        return -x

Spring().force(1.0)
Spring().force("far")  # incompatible type "str"
"""


def test_decorators_keep_the_parameters():
    command = [sys.executable, "-m", "mypy", "--config-file=", "--follow-imports=silent", "-c", PROGRAM]
    report = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2]).stdout
    messages = dict(reversed(re.findall(r"<string>:(\d+): (?:error|note(?=: Revealed)): (.*)", report)))
    wanted = {str(at): line.split("# ")[1] for at, line in enumerate(PROGRAM.split("\n"), 1) if "# " in line}
    assert messages.keys() == wanted.keys(), report
    assert [messages[line] for line, text in wanted.items() if text not in messages[line]] == []
