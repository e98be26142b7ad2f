// OpenCL client: builds a kernel from source, and launches it on two queues that wait for each other's
// events. Kernels compute nothing without a GPU, so it checks only the data that no kernel touches.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OK(call) require((call) == CL_SUCCESS, #call)

enum { kCount = 1 << 18, kLaunches = 20 };

static void require(int condition, const char* text) {
  if (condition) return;
  fprintf(stderr, "FAIL: %s\n", text);
  exit(1);
}

static cl_kernel buildSaxpy(cl_context context, cl_device_id device) {
  const char* source =
      "kernel void saxpy(global float* y, global const float* x, float a) {\n"
      "  y[get_global_id(0)] += a * x[get_global_id(0)];\n"
      "}\n";
  cl_int status;
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
  OK(status);
  OK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
  cl_kernel kernel = clCreateKernel(program, "saxpy", &status);
  OK(status);
  OK(clReleaseProgram(program));
  return kernel;
}

int main(void) {
  static float in[kCount], out[kCount];
  cl_platform_id platform;
  cl_device_id device;
  cl_int status;
  char name[64];
  OK(clGetPlatformIDs(1, &platform, NULL));
  OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL));
  OK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
  printf("device %.*s\n", (int)strcspn(name, ":"), name);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  OK(status);

  const cl_queue_properties timed[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
  cl_command_queue queues[2];
  cl_mem buffers[2];
  for (int i = 0; i < 2; ++i) {
    queues[i] = clCreateCommandQueueWithProperties(context, device, timed, &status);
    OK(status);
    buffers[i] = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof in, NULL, &status);
    OK(status);
  }

  const float factor = 2;
  cl_kernel saxpy = buildSaxpy(context, device);
  OK(clSetKernelArg(saxpy, 0, sizeof(cl_mem), &buffers[0]));
  OK(clSetKernelArg(saxpy, 1, sizeof(cl_mem), &buffers[1]));
  OK(clSetKernelArg(saxpy, 2, sizeof factor, &factor));

  cl_event last;
  for (int i = 0; i < kCount; ++i) in[i] = (float)i;
  OK(clEnqueueWriteBuffer(queues[1], buffers[1], CL_FALSE, 0, sizeof in, in, 0, NULL, &last));
  for (int i = 0; i < kLaunches; ++i) {
    const size_t items = kCount;
    cl_event next;
    OK(clEnqueueNDRangeKernel(queues[i % 2], saxpy, 1, NULL, &items, NULL, 1, &last, &next));
    OK(clReleaseEvent(last));
    last = next;
  }
  OK(clEnqueueReadBuffer(queues[0], buffers[1], CL_TRUE, 0, sizeof out, out, 1, &last, NULL));
  require(memcmp(in, out, sizeof in) == 0, "the input comes back unchanged");

  cl_ulong start, end;
  OK(clGetEventProfilingInfo(last, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
  OK(clGetEventProfilingInfo(last, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
  require(start != 0 && start <= end, "the last kernel has times");

  OK(clReleaseEvent(last));
  OK(clReleaseKernel(saxpy));
  for (int i = 0; i < 2; ++i) {
    OK(clFinish(queues[i]));
    OK(clReleaseMemObject(buffers[i]));
    OK(clReleaseCommandQueue(queues[i]));
  }
  OK(clReleaseContext(context));
  printf("%d launches, PASS\n", kLaunches);
}
