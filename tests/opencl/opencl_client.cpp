// An OpenCL program that plays the scenario named by its argument, and prints what it sees.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <utility>

#include "tests/opencl/opencl_headers.h"

namespace {

cl_device_id gDevice;
cl_context gContext;
cl_command_queue gQueue;
cl_mem gBuffer;

void check(cl_int status) {
  if (status == CL_SUCCESS) return;
  std::printf("failed with %d\n", status);
  std::exit(1);
}

void fill(std::size_t bytes, cl_command_queue queue = gQueue, const cl_event* after = nullptr,
          cl_event* event = nullptr) {
  const cl_int seven = 7;
  check(clEnqueueFillBuffer(queue, gBuffer, &seven, sizeof seven, 0, bytes, after != nullptr ? 1 : 0, after,
                            event));
}

// It ends without waiting for the last one.
void kernels() {
  const char* source =
      "kernel void twice(global int* a) { a[get_global_id(0)] *= 2; }\n"
      "kernel void bump(global int* a) { a[0] += 1; }\n";
  cl_program program = clCreateProgramWithSource(gContext, 1, &source, nullptr, nullptr);
  check(clBuildProgram(program, 1, &gDevice, nullptr, nullptr, nullptr));
  cl_kernel twice = clCreateKernel(program, "twice", nullptr);
  cl_kernel bump = clCreateKernel(program, "bump", nullptr);
  for (cl_kernel kernel : {twice, bump})
    check(clSetKernelArg(kernel, 0, sizeof(cl_mem), static_cast<void*>(&gBuffer)));
  fill(64);
  const std::size_t global[] = {16, 1};
  const std::size_t local[] = {4, 1};
  for (int i = 0; i < 3; ++i)
    check(clEnqueueNDRangeKernel(gQueue, twice, 2, nullptr, global, local, 0, nullptr, nullptr));
  std::printf("%d\n", clEnqueueNDRangeKernel(gQueue, twice, 0, nullptr, global, local, 0, nullptr, nullptr));
  check(clEnqueueTask(gQueue, bump, 0, nullptr, nullptr));
  cl_int first = 0;
  check(clEnqueueReadBuffer(gQueue, gBuffer, CL_TRUE, 0, sizeof first, &first, 0, nullptr, nullptr));
  std::printf("%d\n", first);
  check(clEnqueueTask(gQueue, bump, 0, nullptr, nullptr));
}

void arguments() {
  const cl_image_format format{CL_RGBA, CL_FLOAT};
  cl_image_desc shape{};
  shape.image_type = CL_MEM_OBJECT_IMAGE2D;
  shape.image_width = 4;
  shape.image_height = 2;
  cl_int status = 0;
  cl_mem image =
      clCreateImage(gContext, CL_MEM_READ_ONLY | CL_MEM_ALLOC_HOST_PTR, &format, &shape, nullptr, &status);
  const std::size_t origin[] = {0, 0, 0};
  const std::size_t region[] = {4, 2, 1};
  cl_event event = nullptr;
  check(clEnqueueCopyBufferToImage(gQueue, gBuffer, image, 0, origin, region, 0, nullptr, &event));
  cl_event next = nullptr;
  fill(8, gQueue, &event, &next);
  check(clWaitForEvents(1, &next));
  char name[256];
  check(clGetDeviceInfo(gDevice, CL_DEVICE_PROFILE, sizeof name, name, nullptr));
  clGetExtensionFunctionAddress("a;b\n=====\"c");
  std::printf("%d\n", clCreateBuffer(gContext, 0, 0, nullptr, nullptr) == nullptr);
  std::printf("%d\n", clEnqueueMarker(gQueue, nullptr));
  std::printf("%d\n", clGetPlatformIDs(0, nullptr, nullptr));
}

void profiling() {
  const cl_queue_properties none[] = {0};
  const cl_queue_properties unordered[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
  const cl_queue_properties timed[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
  const auto with = [](const cl_queue_properties* list) {
    return clCreateCommandQueueWithProperties(gContext, gDevice, list, nullptr);
  };
  for (cl_command_queue queue : {gQueue, with(nullptr), with(none), with(unordered), with(timed)}) {
    cl_event event = nullptr;
    fill(4, queue, nullptr, &event);
    check(clFinish(queue));
    cl_ulong flags = 0;
    cl_ulong list[5] = {};
    std::size_t bytes = 0;
    cl_ulong time = 0;
    check(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, nullptr));
    check(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &bytes));
    std::printf("flags %lu, list of %zu: %lu %lu, times %d\n", flags, bytes, list[0], list[1],
                clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, nullptr));
  }
}

void polls() {
  cl_event gate = clCreateUserEvent(gContext, nullptr);
  const auto poll = [&](int times) {
    cl_int status = 0;
    for (int i = 0; i < times; ++i)
      clGetEventInfo(gate, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  };
  poll(50);
  std::thread([&] { check(clSetUserEventStatus(gate, CL_COMPLETE)); }).join();
  poll(3);
  check(clReleaseEvent(gate));
}

// The second command overtakes the first, which never runs.
void stuck() {
  cl_command_queue queue =
      clCreateCommandQueue(gContext, gDevice, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, nullptr);
  cl_event gate = clCreateUserEvent(gContext, nullptr);
  check(clEnqueueMarkerWithWaitList(queue, 1, &gate, nullptr));
  cl_event event = nullptr;
  fill(8, queue, nullptr, &event);
  check(clWaitForEvents(1, &event));
}

// Each thread's callback enqueues one command more.
void threads() {
  static std::atomic<int> callbacks;
  std::thread all[4];
  for (std::thread& thread : all) {
    thread = std::thread([] {
      cl_command_queue queue = clCreateCommandQueue(gContext, gDevice, 0, nullptr);
      cl_event gate = clCreateUserEvent(gContext, nullptr);
      cl_event event = nullptr;
      check(clEnqueueMarkerWithWaitList(queue, 1, &gate, &event));
      const auto callback = [](cl_event done, cl_int /*status*/, void* /*argument*/) {
        cl_ulong time = 0;
        check(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, sizeof time, &time, nullptr) -
              CL_PROFILING_INFO_NOT_AVAILABLE);
        check(clEnqueueMarkerWithWaitList(gQueue, 0, nullptr, nullptr));
        check(clFlush(gQueue));
        ++callbacks;
      };
      check(clSetEventCallback(event, CL_COMPLETE, callback, nullptr));
      check(clSetUserEventStatus(gate, CL_COMPLETE));
      for (int i = 0; i < 600; ++i) check(clEnqueueMarkerWithWaitList(queue, 0, nullptr, nullptr));
      check(clFinish(queue));
    });
  }
  for (std::thread& thread : all) thread.join();
  while (callbacks < 4) std::this_thread::yield();
}

void switches() {
  const auto tell = [](const char* name) { reinterpret_cast<void (*)()>(::dlsym(RTLD_DEFAULT, name))(); };
  fill(4);
  tell("amdtCodeXLStopProfiling");
  fill(8);
  tell("hsareplay_resume_profiling");
  fill(12);
}

void forks() {
  fill(4);
  check(clFinish(gQueue));
  if (::fork() == 0) std::exit(clRetainDevice(gDevice));
  int status = 0;
  ::wait(&status);
  check(status);
  fill(8);
}

void idles() {
  fill(4);
  std::puts("idle");
  check(std::fflush(stdout));
  ::pause();
}

}  // namespace

int main(int count, char** words) {
  cl_platform_id platform = nullptr;
  check(clGetPlatformIDs(1, &platform, nullptr));
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &gDevice, nullptr));
  gContext = clCreateContext(nullptr, 1, &gDevice, nullptr, nullptr, nullptr);
  gQueue = clCreateCommandQueue(gContext, gDevice, 0, nullptr);
  gBuffer = clCreateBuffer(gContext, CL_MEM_READ_WRITE, 4096, nullptr, nullptr);
  const std::pair<const char*, void (*)()> scenarios[] = {
      {"kernels", kernels},   {"arguments", arguments}, {"profiling", profiling},
      {"polls", polls},       {"stuck", stuck},         {"threads", threads},
      {"switches", switches}, {"forks", forks},         {"idles", idles}};
  for (const auto& [name, play] : scenarios) {
    if (count != 2 || std::strcmp(words[1], name) != 0) continue;
    play();
    return 0;
  }
  return 2;
}
