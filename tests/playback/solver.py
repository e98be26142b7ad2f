"""A solver that calls HIP through ctypes, and loops until the residual is small.

Usage: solver.py HIP_LIBRARY CODE_OBJECT
"""
import ctypes
import sys
import zlib
from ctypes import byref, c_double, c_size_t, c_uint, c_void_p

COUNT = 1000
TO_DEVICE, TO_HOST = 1, 2
hip = ctypes.CDLL(sys.argv[1])


def call(name, *arguments):
    status = getattr(hip, name)(*arguments)
    if status != 0:
        sys.exit(f"{name} failed with status {status}")


def create(name, *arguments):
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle


def launch(kernel, *arguments):
    addresses = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
    call("hipModuleLaunchKernel", kernel, 4, 1, 1, 256, 1, 1, 0, stream, addresses, None)


module = create("hipModuleLoad", sys.argv[2].encode())
relax = create("hipModuleGetFunction", module, b"_ZN8playback5relaxEPdPKdj")
residual = create("hipModuleGetFunction", module, b"_ZN8playback8residualEPdPKdS2_j")
stream = create("hipStreamCreate")

field = (c_double * COUNT)(*(i % 13 for i in range(COUNT)))
size = c_size_t(ctypes.sizeof(field))
now, following, result = (create("hipMalloc", size) for _ in range(3))
call("hipMemcpy", now, field, size, TO_DEVICE)

left, steps = c_double(1), 0
while left.value > 1e-12 and steps < 1000:
    launch(relax, following, now, c_uint(COUNT))
    launch(residual, result, following, now, c_uint(COUNT))
    call("hipMemcpyAsync", byref(left), result, c_size_t(8), TO_HOST, stream)
    call("hipStreamSynchronize", stream)
    now, following, steps = following, now, steps + 1
call("hipMemcpy", field, now, size, TO_HOST)
print(f"python: steps={steps} residual={left.value.hex()} field={zlib.crc32(field):x}")
