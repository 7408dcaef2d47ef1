import runpy
from pathlib import Path

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "supported.py"))


def test_the_page_of_supported_functions_is_current():
    assert TOOL["main"](["--check"]) == 0


def test_the_lists_tell_what_is_registered_from_what_is_not():
    assert {"corrcoef", "abs"} <= set(TOOL["supported"]("numpy")) and "savetxt" not in TOOL["supported"]("numpy")
    assert {"std", "shape"} <= set(TOOL["supported"]("numpy.ndarray")) and "dump" not in TOOL["supported"](
        "numpy.ndarray"
    )
