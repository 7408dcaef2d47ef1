"""`pytest --oxjit` runs a suite with oxjit in Numba's place."""

from typing import Any

from oxjit._numba.switch import replace_numba


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--oxjit", action="store_true", help="have oxjit answer to `import numba`")


def pytest_load_initial_conftests(early_config: Any) -> None:
    if early_config.known_args_namespace.oxjit:
        replace_numba()
