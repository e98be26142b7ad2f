"""A Python stream callback needs the interpreter lock, while the main thread waits for the stream.

Usage: interpreter_lock_callback.py buggy | fixed
The buggy form calls HIP through PyDLL, which keeps the lock. The fixed form uses CDLL, which drops it.
"""
import ctypes
import sys

sys.setswitchinterval(1.0)  # Keeps the callback from slipping in between the last two calls.
hip = (ctypes.CDLL if sys.argv[1] == "fixed" else ctypes.PyDLL)("libamdhip64.so.5")
stream, data = ctypes.c_void_p(), ctypes.c_void_p()
assert hip.hipStreamCreate(ctypes.byref(stream)) == 0
assert hip.hipMalloc(ctypes.byref(data), ctypes.c_size_t(4096)) == 0
assert hip.hipMemsetAsync(data, 0, ctypes.c_size_t(4096), stream) == 0
callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(lambda *_: None)
assert hip.hipStreamAddCallback(stream, callback, None, 0) == 0
assert hip.hipDeviceSynchronize() == 0
