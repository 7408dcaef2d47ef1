"""Prints the CPU seconds that it takes to compile functions of 500 and of 5,000 lines, in several shapes."""

import time

import numpy as np

from oxjit import config, njit

# Each stanza is repeated, with its number as `i` and the one before as `h`.
SHAPES = {
    "Straight-line arithmetic": "x = x * 0.5 + a[{i} % 7] * {i}",
    "Branches": "if x > {i}:\n    a[{i} % 7] = x\nelse:\n    x += a[{i} % 5]",
    "Early returns": "if a[{i} % 7] > {i}:\n    return a[1] + {i}",
    "Loops": "for k in range(len(a)):\n    a[k] += {i}\nx += a[{i} % 5]",
    "Array expressions": "t = np.zeros(3)\nt[{i} % 3] = x\nb = a * t[0] + {i}\na[0] = x\nx += b.sum()",
    "Variables, all live at once": "v{i} = v{h} + {i}\nif v{i} > 3:\n    a[{i} % 7] = v{i}",
}


def seconds(stanza: str, lines: int) -> float:
    has_variables = "v{i}" in stanza  # each takes one more line, which uses it at the end
    numbers = range(1, 1 + lines // (len(stanza.split("\n")) + has_variables))
    body = ["x = v0 = a[0]", *(stanza.format(i=i, h=i - 1) for i in numbers)]
    body += [f"x += v{i}" for i in numbers if has_variables]
    names = {"np": np}
    exec("def f(a):\n    " + "\n".join([*body, "return x"]).replace("\n", "\n    "), names)
    start = time.process_time()
    njit(names["f"])(np.ones(8))
    return time.process_time() - start


if __name__ == "__main__":
    config.DISABLE_CACHE = 1
    print("| Shape | 500 lines | 5,000 lines | Ratio |\n|---|---|---|---|")
    for shape, stanza in SHAPES.items():
        _, short, long = (seconds(stanza, lines) for lines in (10, 500, 5000))
        print(f"| {shape} | {short:.2f} s | {long:.1f} s | {long / short:.0f} |", flush=True)
