#include "mock_hsa/host_kernels/host_kernels.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "mock_hsa/host_kernels/kernel_thread.h"
#include "mock_hsa/scheduler/stalls/host_kernel_threads.h"
#include "os/error.h"
#include "os/text/printable.h"

namespace hsareplay::mock {
namespace {

// A waiting kernel is called 200 times a second, and its flags and counters lie at or near its pointers.
constexpr std::size_t kWatchedPointers = 64;
constexpr std::size_t kWatchedBytesOfEach = 16384;

// exit() destroys a library's static objects before HIP waits for the kernels that are still queued.
std::atomic<bool> gAreLibrariesClosed{false};
std::atomic<bool> gIsInLibrary{false};

// Exit handlers run in reverse order, so this one comes before the destructors of all objects made so far.
void closeLibrariesAtExit() {
  constexpr Nanoseconds kPause = 1'000'000;
  const auto close = [] {
    gAreLibrariesClosed = true;
    while (gIsInLibrary && !callerRunsHostKernels()) kernel::sleep(kPause);
  };
  static_cast<void>(std::atexit(close));
}

void noteSkippedAtExit(const std::string& subject) {
  static bool isSaid = false;
  if (!std::exchange(isSaid, true))
    sayOfHostKernel(subject + " and later ones are not called, because the program is exiting");
}

template <std::size_t Size>
void storeText(std::array<char, Size>& to, std::string_view text) {
  to.at(text.copy(to.data(), Size - 1)) = 0;
}

}  // namespace

HostKernels::HostKernels(Context& context, const Loader& loader, const Memory& memory,
                         ReachableMemory reachable)
    : context_(context), loader_(loader), memory_(memory), reachable_(std::move(reachable)) {
  try {
    if (context.script().hasKernelArguments) load();
  } catch (const Error& error) {
    refuseHostKernel(error.what());
  }
}

// Under the runtime lock, so that no scheduler takes over the threads that a library starts as it loads. The
// caller may be in a constructor, and hold the loader's lock, so another thread could not do this.
void HostKernels::load() {
  const protocol::Script& script = context_.script();
  isScripted_ = !script.hostKernels.empty() || std::ranges::any_of(script.kernels, [](const auto& rule) {
    return !rule.hostFunction.empty();
  });
  if (!isScripted_) return;
  const NamedAsKernelThread named;
  for (const std::string& library : script.hostKernels) libraries_.load(library);
  for (const protocol::KernelRule& rule : script.kernels) {
    if (!rule.hostFunction.empty()) byRule_.emplace(rule.source + rule.hostFunction, functionOf(rule));
  }
  closeLibrariesAtExit();
}

HostFunction HostKernels::functionOf(const protocol::KernelRule& rule) const {
  HostKernelLibraries own;
  if (!rule.hostLibrary.empty()) own.load(rule.hostLibrary);
  const HostKernelLibraries& libraries = rule.hostLibrary.empty() ? libraries_ : own;
  if (const HostFunction* function = libraries.named(rule.hostFunction)) return *function;
  std::vector<std::string> names;
  for (const HostFunction& function : libraries.functions()) names.push_back(printable(function.name));
  if (names.empty())
    throw Error(rule.source + ": host_function needs host_library, or a library from --host-kernels");
  throw Error(fmt::format("{}: there is no host kernel named {}; the choices are {}", rule.source,
                          inQuotes(rule.hostFunction), fmt::join(names, ", ")));
}

HostKernels::KnownKernel& HostKernels::kernelNamed(const std::string& symbol) {
  if (const auto found = kernels_.find(symbol); found != kernels_.end()) return found->second;
  const KernelName name(symbol);
  return kernels_.emplace(symbol, KnownKernel{name, libraries_.servingKernel(name)}).first->second;
}

HostLaunch::Kernel HostKernels::codeOf(const Symbol& symbol, const KernelName& name) const {
  const CodeSymbol& code = symbol.code;
  // The metadata of a kernel that the test kit makes up says nothing of its arguments.
  const bool isDescribed = code.metadata && (code.metadata->kernargSize != 0 || code.kernargSize == 0);
  return {.symbol = std::string(kernelNameOf(code.name)),
          .demangled = name.demangled(),
          .metadata = isDescribed ? code.metadata : nullptr,
          .kernargBytes = code.kernargSize,
          .takesWords = !isDescribed && context_.test().isWatched()};
}

std::uint32_t HostKernels::numberOfGpu(Word agent) const {
  const Topology& topology = loader_.topology();
  std::uint32_t number = 0;
  for (const Word other : topology.agents()) {
    if (other == agent) break;
    if (topology.agent(other).number(Domain::Agent, HSA_AGENT_INFO_DEVICE) == HSA_DEVICE_TYPE_GPU) ++number;
  }
  return number;
}

std::unique_ptr<HostKernels::Launch> HostKernels::start(const AqlPacket& dispatch, Word agent,
                                                        const protocol::KernelRule* rule) {
  const Symbol* symbol = loader_.kernelOf(dispatch);
  if (symbol == nullptr || !context_.script().hasKernelArguments) return nullptr;
  KnownKernel& kernel = kernelNamed(symbol->code.name);
  ++kernel.launches;
  const auto launch = [&](const std::string& name, Launch::Body body) {
    return std::make_unique<Launch>(*this, name, std::move(body), codeOf(*symbol, kernel.name), dispatch,
                                    kernel.launches, numberOfGpu(agent));
  };
  const std::vector<TestKernel>& tests = context_.test().kernels;
  const auto test = std::find_if(tests.rbegin(), tests.rend(), [&](const TestKernel& one) {
    return choosesKernel(one.pattern, kernel.name);
  });
  if (test != tests.rend()) return launch(fmt::format("of onKernel(\"{}\")", test->pattern), test->body);

  const HostFunction* function = kernel.function;
  if (rule != nullptr && !rule->hostFunction.empty() && choosesKernel(rule->name, kernel.name))
    function = &byRule_.at(rule->source + rule->hostFunction);
  if (function == nullptr) {
    if (kernel.launches == 1) noteLack(kernel.name);
    return nullptr;
  }
  noteUse(*function);
  return launch(function->name, function->function);
}

void HostKernels::noteUse(const HostFunction& function) {
  const protocol::Script& script = context_.script();
  std::size_t flag = script.faults.size() + script.kernels.size();
  for (const std::string& library : script.hostKernels) {
    if (library == function.library && flag < protocol::RunCounters::kFlags)
      context_.counters().used.at(flag) = true;
    ++flag;
  }
}

void HostKernels::noteLack(const KernelName& name) {
  if (name.bare().starts_with(kHipKernelPrefix)) return;
  auto& names = context_.counters().withoutHostKernel;
  const std::string before = names.data();
  if (before.ends_with("...") || (", " + before + ", ").find(", " + name.bare() + ", ") != std::string::npos)
    return;
  const std::string all = (before.empty() ? "" : before + ", ") + printable(name.bare());
  const std::size_t room = names.size() - sizeof "...";
  storeText(names, all.size() <= room ? all : all.substr(0, room) + "...");
}

std::span<std::uint8_t> HostKernels::memoryAt(Word address) {
  const std::span memory = reachable_.from(address);
  if (given_.size() < kWatchedPointers)
    given_.emplace(address, memory.first(std::min(memory.size(), kWatchedBytesOfEach)));
  return memory;
}

Word HostKernels::deviceAddressOf(const void* pointer) {
  const Word address = toWord(pointer);
  if (const std::shared_ptr<Allocation> found = memory_.find(address);
      found && found->locked && found->contains(address))
    return found->agentStart + (address - found->start);
  return reachable_.from(address).empty() ? 0 : address;
}

std::vector<HostKernelDevice::Variable> HostKernels::variablesBeside(Word kernelObject) {
  const LoadedCode* code = loader_.codeAt(kernelObject);
  const Executable* executable = code != nullptr ? loader_.executables.find(code->executable) : nullptr;
  if (executable == nullptr) return {};
  std::vector<Variable> variables;
  for (const Word handle : executable->symbols) {
    const Symbol& symbol = loader_.symbols.get(handle);
    if (!symbol.code.kernel && loader_.codeAt(symbol.address) == code)
      variables.push_back({symbol.code.name, symbol.address, symbol.code.size});
  }
  return variables;
}

void HostKernels::reject(const std::string& message) { refuseHostKernel(message); }

Word HostKernels::fingerprintOfGivenMemory(Word seed) const {
  for (const auto& [address, bytes] : given_) seed = XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
  return seed;
}

HostLaunch::Outcome HostKernels::Launch::run() {
  hasAdvanced_ = false;
  if (outcome_ && outcome_->kind != HostLaunch::Outcome::Again) return *outcome_;
  const std::string subject = launch_.description();
  gIsInLibrary = true;
  if (gAreLibrariesClosed) {
    gIsInLibrary = false;
    noteSkippedAtExit(subject);
    return outcome_.emplace();
  }
  auto& running = owner_.context_.counters().runningHostKernel;
  storeText(running, subject);
  owner_.given_.clear();
  HostLaunch::Outcome outcome;
  KernelThread::get().run([&] { outcome = launch_.call(body_); }, subject);
  gIsInLibrary = false;
  running.front() = 0;
  // A function makes its static variables when it is first called.
  if (owner_.isScripted_ && owner_.called_.insert(launch_.function() + ' ' + launch_.symbol()).second)
    closeLibrariesAtExit();
  outcome_ = outcome;
  if (outcome.kind == HostLaunch::Outcome::Again || outcome.kind == HostLaunch::Outcome::Endless) {
    const Word fingerprint = owner_.fingerprintOfGivenMemory(toWord(launch_.state()));
    hasAdvanced_ = std::exchange(fingerprint_, fingerprint) != fingerprint;
  }
  return outcome;
}

std::string HostKernels::Launch::whyUnfinished() const {
  if (outcome_ && outcome_->kind == HostLaunch::Outcome::Again)
    return fmt::format("the host kernel {} keeps asking to be called again", printable(launch_.function()));
  if (outcome_ && outcome_->kind == HostLaunch::Outcome::Endless)
    return fmt::format("the host kernel {} says that it never finishes", printable(launch_.function()));
  return {};
}

}  // namespace hsareplay::mock
