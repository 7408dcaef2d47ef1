"""Python runs this as each process starts. The `sitecustomize` that it hides still runs."""

import os

from _oxjit_shim import claim_numba, give_way

claim_numba()
give_way(__name__, os.path.dirname(__file__))
