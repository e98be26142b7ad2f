// One launch of a kernel, as the host function that stands in for it sees it.
#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "rocm/aql.h"
#include "rocm/code/kernel_metadata.h"
#include "rocm/code/kernel_name.h"
#include "rocm/host_kernels/abi.h"

namespace hsareplay::inline rocm {

// What a launch needs of the device that it runs on. Calls come from any thread, one at a time.
class HostKernelDevice {
 public:
  struct Variable {
    std::string_view symbol;
    Word address = 0;
    Word bytes = 0;
  };

  // From the address to the end of what holds it. Empty if the GPU cannot reach the address.
  virtual std::span<std::uint8_t> memoryAt(Word address) = 0;
  // 0 if the GPU cannot reach that memory.
  virtual Word deviceAddressOf(const void* pointer) = 0;
  // Those of the kernel's code object.
  virtual std::vector<Variable> variablesBeside(Word kernelObject) = 0;
  // Ends the process, because the function has asked for what the kernel does not have.
  [[noreturn]] virtual void reject(const std::string& message) = 0;

 protected:
  ~HostKernelDevice() = default;
};

class HostLaunch {
 public:
  struct Kernel {
    std::string symbol;
    std::string demangled;
    std::shared_ptr<const KernelMetadata> metadata;  // Null if there is none.
    Word kernargBytes = 0;
    bool takesWords = false;  // Each argument has 8 bytes, and may be read as a narrower type.
  };

  struct Outcome {
    enum Kind : std::uint8_t { Done, Again, Endless, Fault };

    Kind kind = Done;
    Word address = 0;  // Of a fault.
  };

  // `function` is the name that errors give. The arguments are read now.
  HostLaunch(HostKernelDevice& device, std::string function, Kernel kernel, const AqlPacket& dispatch,
             Word number, std::uint32_t gpu);
  HostLaunch(const HostLaunch&) = delete;
  HostLaunch& operator=(const HostLaunch&) = delete;

  Outcome call(const std::function<void(hsareplay_launch*)>& function);

  const std::string& function() const { return function_; }
  const std::string& symbol() const { return kernel_.symbol; }
  const void* state() const { return launch_.state; }
  // "the host kernel scale (for scale(float*), launch 3)"
  std::string description() const;

 private:
  // The table's functions find the launch through `device`, so they also work on a copy of hsareplay_launch.
  struct Table : hsareplay_device {
    HostLaunch* owner;
  };

  static HostLaunch& of(hsareplay_launch* launch) {
    return *static_cast<const Table*>(launch->device)->owner;
  }
  void readArguments();
  const hsareplay_argument* argument(std::uint32_t index, std::size_t size);
  void* hostPointer(Word address, std::size_t* bytes);
  Word deviceAddress(const void* pointer);
  void* variable(std::string_view name, std::size_t* bytes);
  void end(const Outcome& outcome);

  HostKernelDevice& device_;
  const std::string function_;
  const Kernel kernel_;
  const AqlPacket dispatch_;
  Table table_{};
  hsareplay_launch launch_{};
  // Arguments have their own alignment within it, which is at most that of a vector of 16 doubles.
  struct alignas(128) Line {
    std::array<std::uint8_t, 128> bytes;
  };
  std::vector<Line> kernarg_;
  std::optional<Word> missingKernarg_;
  std::vector<hsareplay_argument> arguments_;
  std::mutex mutex_;  // A function may have threads.
  Outcome outcome_;
};

}  // namespace hsareplay::inline rocm
