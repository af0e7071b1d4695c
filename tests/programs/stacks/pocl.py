"""OpenCL for any Python, through ctypes. What it returns are built-in callables, so a launch's
innermost frame is its caller's."""
import ctypes
import functools
from ctypes import byref, c_char_p, c_size_t, c_uint, c_uint64, c_void_p

SOURCE = b"""
#define SPIN(name) kernel void name(global float *out, int rounds) \\
    { float x = *out; for (int i = 0; i < rounds; i++) x = x * 0.5f + 1; *out = x; }
SPIN(small) SPIN(large)"""

cl = ctypes.CDLL("libOpenCL.so.1")


def create(what, *arguments):
    function = getattr(cl, f"clCreate{what}")
    function.restype = c_void_p
    return c_void_p(function(*arguments, None))


platform, device = c_void_p(), c_void_p()
cl.clGetPlatformIDs(1, byref(platform), None)
cl.clGetDeviceIDs(platform, c_uint64(0xffffffff), 1, byref(device), None)
context = create("Context", None, 1, byref(device), None, None)
queue = create("CommandQueue", context, device, c_uint64(0))
program = create("ProgramWithSource", context, 1, byref(c_char_p(SOURCE)), None)
cl.clBuildProgram(program, 0, None, None, None, None)
memory = create("Buffer", context, c_uint64(1), c_size_t(4), None)
finish = functools.partial(cl.clFinish, queue)


def launcher(name, rounds):
    kernel = create("Kernel", program, name.encode())
    cl.clSetKernelArg(kernel, 0, c_size_t(8), byref(memory))
    cl.clSetKernelArg(kernel, 1, c_size_t(4), byref(c_uint(rounds)))
    return functools.partial(cl.clEnqueueNDRangeKernel, queue, kernel, 1, None, byref(c_size_t(1)),
                             None, 0, None, None)
