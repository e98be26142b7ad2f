// What the mock offers the test kit, beyond Control.
#pragma once

#include <functional>
#include <optional>

#include "protocol/script.h"
#include "rocm/api/table_layout.h"
#include "rocm/aql.h"

struct hsareplay_launch;  // NOLINT(readability-identifier-naming): it is the C header's.

namespace hsareplay::mock {

// A packet or a copy, just before its signal is counted down.
struct Completion {
  std::optional<AqlPacket> packet{};  // Nothing for a copy.
  std::string kernel{};               // Its symbol.
  Word queue = 0;
  Word index = 0;
  trace::Origin origin = trace::Origin::Program;
  Word signal = 0;
  Word bytes = 0;
  Word start = 0;  // Timestamps.
  Word end = 0;
};

// A function of the test's that stands in for kernels.
struct TestKernel {
  std::string pattern;
  std::function<void(hsareplay_launch*)> body;
};

// A signal, a queue or memory that has not been released.
struct LiveObject {
  enum class Kind : std::uint8_t { Signal, Queue, Memory };

  Kind kind = Kind::Signal;
  trace::Origin origin = trace::Origin::Program;
  Word handle = 0;
  Word bytes = 0;
  FunctionId createdBy = FunctionId::None;
};

class TestPort {
 public:
  using OnLoad = bool(RootTable*, std::uint64_t, std::uint64_t, const char* const*);
  // Takes a call as it reaches the runtime. It may pass it on, with any arguments.
  using Hook = std::function<Word(const Args&, const std::function<Word(const Args&)>&)>;

  // For the next hsa_init: a tool that is part of the program. It lies above those that are libraries.
  virtual void addTool(OnLoad* onLoad, void (*onUnload)()) = 0;
  virtual void setHook(FunctionId function, Hook hook) = 0;
  virtual void addFault(const protocol::Fault& fault) = 0;
  // The function is called with the runtime lock held, so it must make no HSA call.
  virtual void onCompletion(std::function<void(const Completion&)> function) = 0;
  // For the launches from now on. The last that matches a kernel stands in for it.
  virtual void addKernel(TestKernel kernel) = 0;

  // A device that is held starts work, but completes none.
  virtual void holdDevice(bool holds) = 0;
  // Lets the held device complete one packet or copy, and waits for that. False if nothing can complete.
  virtual bool stepDevice() = 0;
  virtual void holdHandlers(bool holds) = 0;
  // Sleeps until a millisecond has passed in which the schedule held no thread back.
  virtual void settle() = 0;
  virtual bool isInitialized() = 0;
  // After hsa_shut_down, those that were left when it had unloaded the tools.
  virtual std::vector<LiveObject> liveObjects() = 0;

 protected:
  ~TestPort() = default;
};

// The mock exports a function of this name and type.
inline constexpr const char* kTestPortSymbol = "hsareplay_mock_test_port";
using TestPortFunction = TestPort*();

}  // namespace hsareplay::mock
