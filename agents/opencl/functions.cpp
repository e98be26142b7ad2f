#include "agents/opencl/functions.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace hsareplay::agents::opencl {
namespace {

std::array<const Function*, kSlots> gFunctionInSlot{};

template <class Entry>
struct Signature;

template <class Result, class... Parameters>
struct Signature<Result (*)(Parameters...)> {
  template <std::size_t Slot>
  static Result wrapper(Parameters... arguments) {
    return as<Result>(intercept(*gFunctionInSlot[Slot], {toArgument(arguments)...}));
  }

  template <std::size_t... Index>
  static Word spread(void* entry, [[maybe_unused]] const Args& args, std::index_sequence<Index...> /*all*/) {
    const auto typed = reinterpret_cast<Result (*)(Parameters...)>(entry);
    if constexpr (std::is_void_v<Result>) {
      typed(as<Parameters>(args[Index])...);
      return 0;
    } else {
      return toArgument(typed(as<Parameters>(args[Index])...));
    }
  }

  static Word invoke(void* entry, const Args& args) {
    return spread(entry, args, std::index_sequence_for<Parameters...>());
  }

  // It does not compile unless the kinds fit the header's types.
  static consteval Function describe(std::string_view name, std::size_t slot,
                                     std::array<Kind, kMostParameters> kinds) {
    constexpr std::array<bool, kMostParameters> kIsPointer{std::is_pointer_v<Parameters>...};
    for (std::size_t i = 0; i < kMostParameters; ++i) {
      const bool isNumber = kinds[i] == Kind::None || (kinds[i] >= Kind::Number && kinds[i] < Kind::Text);
      if ((kinds[i] != Kind::None) != (i < sizeof...(Parameters)) || isNumber == kIsPointer[i])
        throw std::logic_error("the kinds do not fit the types");
    }
    const Kind result = std::is_void_v<Result>          ? Kind::None
                        : std::is_same_v<Result, void*> ? Kind::Pointer
                        : std::is_pointer_v<Result>     ? Kind::Handle
                                                        : Kind::Status;
    return {name, slot, result, kinds, invoke};
  }
};

using enum Kind;

#define INFO Number, InfoOut, SizeOut
#define EVENTS Number, Handles, EventOut
#define CALLBACK Pointer, Pointer
#define PITCHES Number, Number, Number, Number

// clang-format off
#define FUNCTIONS(X) \
  X(clGetPlatformIDs, Number, HandlesOut, CountOut) \
  X(clGetPlatformInfo, Handle, Name, INFO) \
  X(clGetDeviceIDs, Handle, DeviceType, Number, HandlesOut, CountOut) \
  X(clGetDeviceInfo, Handle, Name, INFO) \
  X(clCreateSubDevices, Handle, Partition, Number, HandlesOut, CountOut) \
  X(clCreateSubDevicesEXT, Handle, Partition, Number, HandlesOut, CountOut) \
  X(clRetainDevice, Handle) \
  X(clRetainDeviceEXT, Handle) \
  X(clReleaseDevice, Handle) \
  X(clReleaseDeviceEXT, Handle) \
  X(clGetDeviceAndHostTimer, Handle, SizeOut, SizeOut) \
  X(clGetHostTimer, Handle, SizeOut) \
  X(clGetExtensionFunctionAddress, Text) \
  X(clGetExtensionFunctionAddressForPlatform, Handle, Text) \
  X(clCreateContext, Properties, Number, Handles, CALLBACK, StatusOut) \
  X(clCreateContextFromType, Properties, DeviceType, CALLBACK, StatusOut) \
  X(clRetainContext, Handle) \
  X(clReleaseContext, Handle) \
  X(clGetContextInfo, Handle, Name, INFO) \
  X(clSetContextDestructorCallback, Handle, CALLBACK) \
  X(clCreateCommandQueue, Handle, Handle, QueueFlags, StatusOut) \
  X(clCreateCommandQueueWithProperties, Handle, Handle, Properties, StatusOut) \
  X(clRetainCommandQueue, Handle) \
  X(clReleaseCommandQueue, Handle) \
  X(clGetCommandQueueInfo, Handle, Name, INFO) \
  X(clSetCommandQueueProperty, Handle, QueueFlags, Bool, SizeOut) \
  X(clSetDefaultDeviceCommandQueue, Handle, Handle, Handle) \
  X(clFlush, Handle) \
  X(clFinish, Handle) \
  X(clCreateBuffer, Handle, MemFlags, Number, Pointer, StatusOut) \
  X(clCreateBufferWithProperties, Handle, Properties, MemFlags, Number, Pointer, StatusOut) \
  X(clCreateSubBuffer, Handle, MemFlags, Name, BufferRegion, StatusOut) \
  X(clCreateImage, Handle, MemFlags, ImageFormat, ImageShape, Pointer, StatusOut) \
  X(clCreateImageWithProperties, Handle, Properties, MemFlags, ImageFormat, ImageShape, Pointer, StatusOut) \
  X(clCreateImage2D, Handle, MemFlags, ImageFormat, Number, Number, Number, Pointer, StatusOut) \
  X(clCreateImage3D, Handle, MemFlags, ImageFormat, Number, Number, Number, Number, Number, Pointer, StatusOut) \
  X(clCreatePipe, Handle, MemFlags, Number, Number, Properties, StatusOut) \
  X(clRetainMemObject, Handle) \
  X(clReleaseMemObject, Handle) \
  X(clGetSupportedImageFormats, Handle, MemFlags, Name, Number, Pointer, CountOut) \
  X(clGetMemObjectInfo, Handle, Name, INFO) \
  X(clGetImageInfo, Handle, Name, INFO) \
  X(clGetPipeInfo, Handle, Name, INFO) \
  X(clSetMemObjectDestructorCallback, Handle, CALLBACK) \
  X(clSVMAlloc, Handle, MemFlags, Number, Number) \
  X(clSVMFree, Handle, Pointer) \
  X(clCreateSampler, Handle, Bool, Name, Name, StatusOut) \
  X(clCreateSamplerWithProperties, Handle, Properties, StatusOut) \
  X(clRetainSampler, Handle) \
  X(clReleaseSampler, Handle) \
  X(clGetSamplerInfo, Handle, Name, INFO) \
  X(clCreateProgramWithSource, Handle, Number, Pointer, Pointer, StatusOut) \
  X(clCreateProgramWithBinary, Handle, Number, Handles, Pointer, Pointer, Pointer, StatusOut) \
  X(clCreateProgramWithBuiltInKernels, Handle, Number, Handles, Text, StatusOut) \
  X(clCreateProgramWithIL, Handle, Pointer, Number, StatusOut) \
  X(clRetainProgram, Handle) \
  X(clReleaseProgram, Handle) \
  X(clBuildProgram, Handle, Number, Handles, Text, CALLBACK) \
  X(clCompileProgram, Handle, Number, Handles, Text, Number, Handles, Pointer, CALLBACK) \
  X(clLinkProgram, Handle, Number, Handles, Text, Number, Handles, CALLBACK, StatusOut) \
  X(clSetProgramSpecializationConstant, Handle, Number, Number, Value) \
  X(clSetProgramReleaseCallback, Handle, CALLBACK) \
  X(clUnloadCompiler, None) \
  X(clUnloadPlatformCompiler, Handle) \
  X(clGetProgramInfo, Handle, Name, INFO) \
  X(clGetProgramBuildInfo, Handle, Handle, Name, INFO) \
  X(clCreateKernel, Handle, Text, StatusOut) \
  X(clCreateKernelsInProgram, Handle, Number, HandlesOut, CountOut) \
  X(clCloneKernel, Handle, StatusOut) \
  X(clRetainKernel, Handle) \
  X(clReleaseKernel, Handle) \
  X(clSetKernelArg, Handle, Number, Number, Value) \
  X(clSetKernelArgSVMPointer, Handle, Number, Pointer) \
  X(clSetKernelExecInfo, Handle, Name, Number, Value) \
  X(clGetKernelInfo, Handle, Name, INFO) \
  X(clGetKernelArgInfo, Handle, Number, Name, INFO) \
  X(clGetKernelWorkGroupInfo, Handle, Handle, Name, INFO) \
  X(clGetKernelSubGroupInfo, Handle, Handle, Name, Number, Value, INFO) \
  X(clGetKernelSubGroupInfoKHR, Handle, Handle, Name, Number, Value, INFO) \
  X(clCreateUserEvent, Handle, StatusOut) \
  X(clSetUserEventStatus, Handle, EventStatus) \
  X(clSetEventCallback, Handle, EventStatus, CALLBACK) \
  X(clRetainEvent, Handle) \
  X(clReleaseEvent, Handle) \
  X(clWaitForEvents, Number, Handles) \
  X(clGetEventInfo, Handle, Name, INFO) \
  X(clGetEventProfilingInfo, Handle, Name, INFO) \
  X(clEnqueueReadBuffer, Handle, Handle, Bool, Number, ByteCount, Pointer, EVENTS) \
  X(clEnqueueWriteBuffer, Handle, Handle, Bool, Number, ByteCount, Pointer, EVENTS) \
  X(clEnqueueCopyBuffer, Handle, Handle, Handle, Number, Number, ByteCount, EVENTS) \
  X(clEnqueueFillBuffer, Handle, Handle, Pattern, Number, Number, ByteCount, EVENTS) \
  X(clEnqueueReadBufferRect, Handle, Handle, Bool, Origin, Origin, Extent, PITCHES, Pointer, EVENTS) \
  X(clEnqueueWriteBufferRect, Handle, Handle, Bool, Origin, Origin, Extent, PITCHES, Pointer, EVENTS) \
  X(clEnqueueCopyBufferRect, Handle, Handle, Handle, Origin, Origin, Extent, PITCHES, EVENTS) \
  X(clEnqueueReadImage, Handle, Image, Bool, Origin, Extent, Number, Number, Pointer, EVENTS) \
  X(clEnqueueWriteImage, Handle, Image, Bool, Origin, Extent, Number, Number, Pointer, EVENTS) \
  X(clEnqueueFillImage, Handle, Image, Pointer, Origin, Extent, EVENTS) \
  X(clEnqueueCopyImage, Handle, Image, Image, Origin, Origin, Extent, EVENTS) \
  X(clEnqueueCopyImageToBuffer, Handle, Image, Handle, Origin, Extent, Number, EVENTS) \
  X(clEnqueueCopyBufferToImage, Handle, Handle, Image, Number, Origin, Extent, EVENTS) \
  X(clEnqueueMapBuffer, Handle, Handle, Bool, MapFlags, Number, ByteCount, EVENTS, StatusOut) \
  X(clEnqueueMapImage, Handle, Image, Bool, MapFlags, Origin, Extent, SizeOut, SizeOut, EVENTS, StatusOut) \
  X(clEnqueueUnmapMemObject, Handle, Handle, Pointer, EVENTS) \
  X(clEnqueueMigrateMemObjects, Handle, Number, Handles, MigrationFlags, EVENTS) \
  X(clEnqueueNDRangeKernel, Handle, Handle, Number, WorkSizes, WorkSizes, WorkSizes, EVENTS) \
  X(clEnqueueTask, Handle, Handle, EVENTS) \
  X(clEnqueueNativeKernel, Handle, Pointer, Pointer, Number, Number, Handles, Pointer, EVENTS) \
  X(clEnqueueMarker, Handle, EventOut) \
  X(clEnqueueMarkerWithWaitList, Handle, EVENTS) \
  X(clEnqueueBarrier, Handle) \
  X(clEnqueueBarrierWithWaitList, Handle, EVENTS) \
  X(clEnqueueWaitForEvents, Handle, Number, Handles) \
  X(clEnqueueSVMFree, Handle, Number, Pointer, CALLBACK, EVENTS) \
  X(clEnqueueSVMMemcpy, Handle, Bool, Pointer, Pointer, ByteCount, EVENTS) \
  X(clEnqueueSVMMemFill, Handle, Pointer, Pattern, Number, ByteCount, EVENTS) \
  X(clEnqueueSVMMap, Handle, Bool, MapFlags, Pointer, ByteCount, EVENTS) \
  X(clEnqueueSVMUnmap, Handle, Pointer, EVENTS) \
  X(clEnqueueSVMMigrateMem, Handle, Number, Handles, Pointer, MigrationFlags, EVENTS) \
  X(clCreateFromGLBuffer, Handle, MemFlags, Number, StatusOut) \
  X(clCreateFromGLRenderbuffer, Handle, MemFlags, Number, StatusOut) \
  X(clCreateFromGLTexture, Handle, MemFlags, Number, Number, Number, StatusOut) \
  X(clCreateFromGLTexture2D, Handle, MemFlags, Number, Number, Number, StatusOut) \
  X(clCreateFromGLTexture3D, Handle, MemFlags, Number, Number, Number, StatusOut) \
  X(clCreateEventFromGLsyncKHR, Handle, Pointer, StatusOut) \
  X(clGetGLObjectInfo, Handle, CountOut, CountOut) \
  X(clGetGLTextureInfo, Handle, Name, INFO) \
  X(clGetGLContextInfoKHR, Properties, Name, INFO) \
  X(clEnqueueAcquireGLObjects, Handle, Number, Handles, EVENTS) \
  X(clEnqueueReleaseGLObjects, Handle, Number, Handles, EVENTS) \
  X(clCreateFromEGLImageKHR, Handle, Pointer, Pointer, MemFlags, Properties, StatusOut) \
  X(clCreateEventFromEGLSyncKHR, Handle, Pointer, Pointer, StatusOut) \
  X(clEnqueueAcquireEGLObjectsKHR, Handle, Number, Handles, EVENTS) \
  X(clEnqueueReleaseEGLObjectsKHR, Handle, Number, Handles, EVENTS)
// clang-format on

#define DESCRIBE(name, ...) \
  Signature<decltype(cl_icd_dispatch::name)>::describe(#name, HSAREPLAY_CL_SLOT(name), {__VA_ARGS__}),
#define WRAPPER(name, ...) \
  reinterpret_cast<void*>(&Signature<decltype(cl_icd_dispatch::name)>::wrapper<HSAREPLAY_CL_SLOT(name)>),

constexpr Function kAllFunctions[] = {FUNCTIONS(DESCRIBE)};

}  // namespace

std::size_t Function::indexOf(Kind kind) const { return std::ranges::find(kinds, kind) - kinds.begin(); }

std::span<const Function> allFunctions() { return kAllFunctions; }

Table wrap(const Table& next) {
  void* const wrappers[] = {FUNCTIONS(WRAPPER)};
  Table table = next;
  for (std::size_t i = 0; i < std::size(kAllFunctions); ++i) {
    const std::size_t slot = kAllFunctions[i].slot;
    gFunctionInSlot[slot] = &kAllFunctions[i];
    if (next[slot] != nullptr) table[slot] = wrappers[i];
  }
  return table;
}

#undef INFO
#undef EVENTS
#undef CALLBACK
#undef PITCHES
#undef FUNCTIONS
#undef DESCRIBE
#undef WRAPPER

}  // namespace hsareplay::agents::opencl
