"""The Array API standard on the CPU, CUDA and WebGPU, with operations fused behind the scenes."""

from math import e, inf, nan, pi

from numpy import (
    bool,
    complex64,
    complex128,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)

from . import emath, errors, exceptions, fft, lib, linalg, random, runtime, special, testing, typing
from ._array import Array, _unpickle, ndarray
from ._core.devices import Device, _unpickle_device
from ._extensions.custom_gradients import checkpoint, custom_vjp, stop_gradient
from ._extensions.dot_general import DotGeneralConfig, dot_general
from ._extensions.einsum import einsum
from ._extensions.gradients import grad, hessian, jacobian, jvp, value_and_grad, vjp
from ._extensions.profiling import Profile, profile
from ._extensions.sessions import Session, session, synchronize
from ._interop import libraries as _libraries
from ._interop import numpy_protocols as _numpy_protocols
from ._numpy import left_out as _left_out
from ._numpy import methods as _methods
from ._numpy.bits import *
from ._numpy.calculus import *
from ._numpy.convolution import *
from ._numpy.creation import *
from ._numpy.data_types import *
from ._numpy.editing import *
from ._numpy.elementwise import *
from ._numpy.error_state import *
from ._numpy.flat import *
from ._numpy.functional import *
from ._numpy.grids import *
from ._numpy.histograms import *
from ._numpy.indexing import *
from ._numpy.input_output import *
from ._numpy.iteration import *
from ._numpy.joining import *
from ._numpy.logic import *
from ._numpy.manipulation import *
from ._numpy.mathematical import *
from ._numpy.padding import *
from ._numpy.polynomials import *
from ._numpy.products import *
from ._numpy.quantiles import *
from ._numpy.reductions import *
from ._numpy.sets import *
from ._numpy.sharing import *
from ._numpy.sorting import *
from ._numpy.statistics import *
from ._numpy.windows import *
from ._standard.creation import *
from ._standard.data_types import *
from ._standard.elementwise import *
from ._standard.indexing import *
from ._standard.inspection import __array_namespace_info__
from ._standard.linear_algebra import *
from ._standard.manipulation import *
from ._standard.searching import *
from ._standard.sets import *
from ._standard.sorting import *
from ._standard.statistics import *
from ._standard.ufuncs import *
from ._standard.utility import *

__version__ = "0.1.0"
__array_api_version__ = "2025.12"
newaxis = None
vars()["__getattr__"] = _left_out.refuse  # unseen, or type checkers would accept any name
_numpy_protocols.install()
_libraries.install()

__all__ = [name for name in dir() if not name.startswith("_")]
__all__ += ["__array_api_version__", "__array_namespace_info__", "__version__"]
