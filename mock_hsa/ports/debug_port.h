// What the mock dbgapi needs of the mock runtime, as the real one needs the driver: which kernels are
// running, and a way to keep them from completing. The mock dbgapi makes up the waves itself.
#pragma once

#include <set>
#include <vector>

#include "protocol/script.h"
#include "rocm/aql.h"
#include "rocm/code/kernel_resources.h"
#include "rocm/rocr_versions.h"

namespace hsareplay::mock {

struct RunningKernel {
  Word id = 0;  // Never reused.
  Word queue = 0;
  Word index = 0;
  Word packetAddress = 0;
  AqlPacket packet{};
  std::string processor{};
  Word waveSlots = 0;  // Of its GPU.
  Buffer descriptor{};
  KernelResources resources{};
  Word entry = 0;
  Word codeEnd = 0;
  protocol::WaveScript waves{};
  Word stopReasons = 0;         // 0 unless it has had an exception.
  bool awaitsDebugger = false;  // The exception has not been passed to the runtime yet.
};

struct DebuggedCode {
  Word loadBias = 0;
  std::string uri;

  auto operator<=>(const DebuggedCode&) const = default;
};

struct DebuggerStops {
  bool stopsProgress = false;
  bool stopsLaunches = false;
  std::set<Word> kernels{};  // Those with a stopped wave.

  bool operator==(const DebuggerStops&) const = default;
};

class DebugPort {
 public:
  virtual const RocrVersion& toolAbi() = 0;
  // A debugger is loaded, so a hung process should stay alive to be inspected.
  virtual void announceDebugger() = 0;

  // From now on exceptions wait for the debugger, and each writes a byte to the descriptor. False if the
  // runtime is not loaded.
  virtual bool attach(int notifier) = 0;
  // Lets the device run again, and passes pending exceptions to the runtime.
  virtual void detach() = 0;

  virtual std::vector<RunningKernel> runningKernels() = 0;
  virtual std::vector<DebuggedCode> loadedCode() = 0;
  virtual void applyStops(const DebuggerStops& stops) = 0;
  // Unless it is `delivered`, the kernel goes on as if it had not had its exception.
  virtual void releaseException(Word kernel, bool delivered) = 0;

 protected:
  ~DebugPort() = default;
};

// The mock exports a function of this name and type.
inline constexpr const char* kDebugPortSymbol = "hsareplay_mock_debug_port";
using DebugPortFunction = DebugPort*();

}  // namespace hsareplay::mock
