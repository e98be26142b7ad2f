// A mock ROCr with one GPU, or more, and helpers that do what a program would. This part of the test kit
// knows nothing of GoogleTest; tests include <hsareplay/testkit.h>.
//
// Misuse, and a helper whose HSA call fails, throw std::runtime_error.
#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

struct hsareplay_launch;  // NOLINT(readability-identifier-naming): <hsareplay/host_kernels.h> defines it.

#pragma GCC visibility push(default)

namespace hsareplay::kit {

// A packet or a copy that the device has completed, as the device saw it: beneath any tool.
struct Work {
  enum class Kind : std::uint8_t { Dispatch, BarrierAnd, BarrierOr, Vendor, Copy };
  enum class Origin : std::uint8_t { Program, Tool, Runtime };

  Kind kind = Kind::Dispatch;
  Origin origin = Origin::Program;
  std::string kernel;  // Its symbol, without ".kd".
  const hsa_queue_t* queue = nullptr;
  std::uint64_t index = 0;  // Of the program's packet that it stands for.
  std::array<std::uint32_t, 3> grid{};
  std::array<std::uint32_t, 3> workgroup{};
  std::vector<std::uint64_t> dependencies;  // Of a barrier: signals' handles.
  std::uint64_t completion = 0;
  std::uint64_t bytes = 0;  // Of a copy.
  // As hsa_amd_profiling_get_dispatch_time gives them, in nanoseconds.
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::array<std::uint64_t, 8> packet{};
};

// What a profiler has to say of a kernel.
struct KernelRecord {
  std::string name;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

// A signal, a queue or memory that has been made and not released.
struct LiveObject {
  enum class Kind : std::uint8_t { Signal, Queue, Memory };

  Kind kind = Kind::Signal;
  Work::Origin origin = Work::Origin::Program;  // The test counts as the program.
  std::uint64_t handle = 0;                     // Of a queue or of memory, its address.
  std::uint64_t bytes = 0;                      // Of memory.
  std::string createdBy;                        // The HSA function.
};

bool operator==(const KernelRecord& one, const KernelRecord& other);
std::ostream& operator<<(std::ostream& out, const KernelRecord& record);
std::ostream& operator<<(std::ostream& out, const Work& work);
std::ostream& operator<<(std::ostream& out, const LiveObject& object);

struct Launch {
  hsa_signal_t completion{};
  std::array<std::uint32_t, 3> grid{1, 1, 1};
  std::array<std::uint16_t, 3> workgroup{1, 1, 1};
  bool barrier = true;  // The packet's barrier bit.
  std::vector<std::uint64_t> arguments{};
};

enum class Verdict : std::uint8_t { Ok, Diverged, Hang, Violation, Crash, Failed };

class Rig {
 public:
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;

  // ---- Before the runtime starts, which the first helper call or a replay does.

  // The last tool is outermost. A library that the test links is the one that is loaded. It may be a
  // client of rocprofiler-sdk.
  void loadTool(const std::string& library);
  // For a tool that is compiled into the test. These lie above the libraries.
  template <class Table>
  void loadTool(bool (*onLoad)(Table*, std::uint64_t, std::uint64_t, const char* const*),
                void (*onUnload)() = nullptr) {
    addTool(reinterpret_cast<void (*)()>(onLoad), onUnload);
  }
  // "trace", "counters" or "rgp". Its other settings are variables of the environment.
  void loadAgent(const std::string& name, const std::string& outputFolder);
  void useDevice(const std::string& name, unsigned gpus = 1);
  // As `run --from`: the test's own code gets the machine and the results of a trace that was recorded with
  // them. If the code departs from the recording, the test ends with Verdict::Diverged.
  void playBack(const std::string& trace);
  // "5.2" or "6.3": the layout of the API table. The default is that of the test's own HSA headers.
  void useAbi(const std::string& version);
  void useScenario(const std::string& path);
  // As --host-kernels takes it. It may be called for several libraries.
  void useHostKernels(const std::string& library);
  // As --check takes them: "pointers,leaks,races". A finding fails the test, with the verdict Violation.
  void useChecks(const std::string& list);
  // Kernels are named by shell patterns.
  void kernelsTake(const std::string& pattern, std::chrono::nanoseconds duration);

  // ---- At any time.

  // As --fault takes it. It counts its occasions from now on.
  void injectFault(const std::string& spec);
  // Runs when such a kernel ends, before its signal is counted down. It must not call HSA, or block.
  void onKernel(const std::string& pattern, std::function<void(const hsa_kernel_dispatch_packet_t&)> body);
  // A host kernel, which takes an hsareplay_launch*, for the launches from now on. The last that matches
  // stands in for a kernel, in place of any from a library.
  template <class Body, class = std::enable_if_t<std::conjunction_v<
                            std::negation<std::is_invocable<Body&, const hsa_kernel_dispatch_packet_t&>>,
                            std::is_invocable<Body&, hsareplay_launch*>>>>
  void onKernel(const std::string& pattern, Body body) {
    addKernel(pattern, std::move(body));
  }
  // The test passes only if it ends so, with that in its report. Any but Ok ends it at once.
  void expectVerdict(Verdict verdict, const std::string& words = {});

  // ---- Helpers that act as the program. Any thread may call them.

  void start();
  hsa_agent_t cpu();
  hsa_agent_t gpu(unsigned index = 0);
  hsa_queue_t* createQueue(std::uint32_t size = 64, unsigned gpuIndex = 0);
  hsa_signal_t createSignal(hsa_signal_value_t value = 1);
  // Every agent may reach these, and so may the test.
  void* allocateOnHost(std::size_t bytes);
  void* allocateOnGpu(std::size_t bytes, unsigned gpuIndex = 0);
  // The kernel object. The first use of a name loads a code object with such a kernel.
  std::uint64_t kernel(const std::string& name, unsigned gpuIndex = 0);

  // These return the packet's index, and wait if the ring is full.
  std::uint64_t dispatch(hsa_queue_t* queue, const std::string& name, const Launch& launch = {});
  std::uint64_t barrier(hsa_queue_t* queue, const std::vector<hsa_signal_t>& dependencies,
                        hsa_signal_t completion = {});
  std::uint64_t submit(hsa_queue_t* queue, const void* packet);
  void copy(void* to, const void* from, std::size_t bytes, hsa_signal_t completion,
            const std::vector<hsa_signal_t>& dependencies = {});

  void wait(hsa_signal_t signal, hsa_signal_value_t value = 0);
  // Submits a barrier, and waits for it.
  void synchronize(hsa_queue_t* queue);

  // Replays a trace in place of the helpers above. Any verdict but Ok ends the test.
  void replay(const std::string& trace);

  // Releases what is held and shuts the runtime down, which unloads the tools. The end of a test does it too.
  void shutDown();

  // ---- Time, the device and the handler thread.

  // Virtual time, in which everything else runs.
  void advance(std::chrono::nanoseconds time);
  // Long enough for all that can happen without a long kernel or a timer: a millisecond, or more.
  void settle();
  // A device that is held starts work, but completes none.
  void holdDevice();
  // Holds the device, has it complete one packet or copy, and settles. False if none could complete.
  bool stepDevice();
  void releaseDevice();
  void holdHandlers();
  void releaseHandlers();

  // ---- What really ran, in the order of completion.

  std::vector<Work> ran() const;
  std::vector<KernelRecord> kernelsThatRan() const;

  // After shutDown(), those that were left once the tools had been unloaded.
  std::vector<LiveObject> liveObjects() const;

 protected:
  using Words = std::array<std::uint64_t, 10>;
  using Call = std::function<std::uint64_t(const Words&)>;

  explicit Rig(const char* abi);
  // With the ABI of the ROCr whose headers have this HSA_AMD_INTERFACE_VERSION_MINOR.
  explicit Rig(unsigned amdExtension);
  ~Rig();

  // The hook is given the arguments and the runtime's own function. An empty one removes it.
  void setHook(const std::string& function, std::function<std::uint64_t(const Words&, const Call&)> hook);

 private:
  struct State;

  void addKernel(const std::string& pattern, std::function<void(hsareplay_launch*)> body);
  void addTool(void (*onLoad)(), void (*onUnload)());

  std::unique_ptr<State> state_;
};

namespace detail {

struct Finding {
  bool isSkip = false;
  std::string file;  // Empty if it has no place.
  int line = 0;
  std::string message;
};

// Runs `body` in a fresh process under each schedule, until one has findings, which it returns.
std::vector<Finding> runSchedules(const std::string& test, std::uint64_t schedules,
                                  const std::function<void()>& body);
// Passes a finding from the test's own process to runSchedules.
void report(const Finding& finding);

}  // namespace detail
}  // namespace hsareplay::kit

// The scheduler library defines this. Calling it from the test's own code keeps that library ahead of the C
// library.
extern "C" void hsareplay_take_control();

#pragma GCC visibility pop
