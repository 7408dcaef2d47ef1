# The names that `__init__.py` loads on first use.

import typing

from oxjit import config as config
from oxjit import cuda as cuda
from oxjit import errors as errors
from oxjit import experimental as experimental
from oxjit import extending as extending
from oxjit import gradients as gradients
from oxjit import machine as machine
from oxjit import nn as nn
from oxjit import typed as typed
from oxjit import types as types
from oxjit._dispatch.decorators import jit as jit
from oxjit._dispatch.decorators import jit_module as jit_module
from oxjit._dispatch.decorators import njit as njit
from oxjit._dispatch.literally import literally as literally
from oxjit._frontend.contexts import get_parallel_chunksize as get_parallel_chunksize
from oxjit._frontend.contexts import objmode as objmode
from oxjit._frontend.contexts import parallel_chunksize as parallel_chunksize
from oxjit._frontend.contexts import set_parallel_chunksize as set_parallel_chunksize
from oxjit._frontend.loops import literal_unroll as literal_unroll
from oxjit._frontend.loops import pndindex as pndindex
from oxjit._frontend.loops import prange as prange
from oxjit._frontend.threads import get_num_threads as get_num_threads
from oxjit._frontend.threads import get_thread_id as get_thread_id
from oxjit._frontend.threads import set_num_threads as set_num_threads
from oxjit._frontend.threads import threading_layer as threading_layer
from oxjit._interop.cfunc import cfunc as cfunc
from oxjit._interop.pointers import carray as carray
from oxjit._interop.pointers import farray as farray
from oxjit._ufuncs.gufunc import guvectorize as guvectorize
from oxjit._ufuncs.stencil import stencil as stencil
from oxjit._ufuncs.ufunc import vectorize as vectorize
from oxjit.errors import *  # noqa: F403
from oxjit.exporting import export as export
from oxjit.gradients import custom_vjp as custom_vjp
from oxjit.gradients import grad as grad
from oxjit.gradients import hessian as hessian
from oxjit.gradients import jacfwd as jacfwd
from oxjit.gradients import jacobian as jacobian
from oxjit.gradients import jvp as jvp
from oxjit.gradients import stop_gradient as stop_gradient
from oxjit.gradients import value_and_grad as value_and_grad
from oxjit.gradients import vjp as vjp
from oxjit.profiling import profile as profile
from oxjit.types import *  # noqa: F403
from oxjit.types._classes import deferred_type as deferred_type
from oxjit.types._typeof import from_dtype as from_dtype
from oxjit.types._typeof import typeof as typeof

__version__: str
_HOOKS: dict[str, str]

def __getattr__(name: str) -> typing.Any: ...
