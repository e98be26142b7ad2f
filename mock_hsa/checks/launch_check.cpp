#include "mock_hsa/checks/launch_check.h"

namespace hsareplay::mock {
namespace {

// A larger structure tends to hold arrays that are only partly filled, with old pointers in the rest.
constexpr Word kLargestCheckedStructure = 256;

std::string argumentText(const ArgumentWord& word, const Operation& launch) {
  const std::string argument = fmt::format("argument {} of {}", word.argument, launch.name);
  return word.argumentBytes > sizeof(Word) ? fmt::format("the word at byte {} of {}", word.offset, argument)
                                           : argument;
}

std::optional<MemoryAccess> declaredAccess(const ArgumentWord& word, const protocol::KernelRule* rule) {
  using enum MemoryAccess::Kind;
  using enum MemoryAccess::Source;
  if (rule != nullptr && (!rule->reads.empty() || !rule->writes.empty())) {
    if (std::ranges::count(rule->writes, word.argument) > 0) return MemoryAccess{Write, Scenario};
    if (std::ranges::count(rule->reads, word.argument) > 0) return MemoryAccess{Read, Scenario};
  }
  if (word.access.empty()) return std::nullopt;
  return MemoryAccess{word.access == "read_only" ? Read : Write, Metadata};
}

}  // namespace

LaunchCheck::LaunchCheck(Runtime& runtime, CheckedBuffers& buffers, Findings& findings)
    : runtime_(runtime), buffers_(buffers), findings_(findings) {
  constexpr Word kXnackEnabled = 0x206;
  const Part& system = runtime.topology.system();
  const char* xnack = std::getenv("HSA_XNACK");
  reachesPageableMemory_ =
      system.number(Domain::System, HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT) != 0 ||
      system.number(Domain::System, kXnackEnabled) != 0 ||
      (xnack != nullptr && std::string_view(xnack) == "1");
  for (const Word handle : runtime.topology.agents()) {
    const Part& agent = runtime.topology.agent(handle);
    if (agent.isGpu() && agent.number(Domain::Agent, HSA_AGENT_INFO_PROFILE) == HSA_PROFILE_FULL)
      reachesPageableMemory_ = true;
  }
}

const protocol::KernelRule* LaunchCheck::ruleOfNextLaunch(const std::string& symbol) {
  const Word launch = ++launches_[symbol];
  for (const protocol::KernelRule* rule : runtime_.device.outcomes.kernelNamed(symbol).rules) {
    if (rule->launch == 0 || rule->launch == launch) return rule;
  }
  return nullptr;
}

// A wrong number would otherwise pass for the absence of a race.
void LaunchCheck::noteUselessDeclarations(const protocol::KernelRule& rule, const Operation& launch,
                                          const std::set<std::size_t>& candidates) {
  for (const std::vector<std::uint32_t>* declared : {&rule.reads, &rule.writes}) {
    for (const std::uint32_t argument : *declared) {
      if (!candidates.contains(argument))
        findings_.addNote(fmt::format("{}: {} has no pointer as argument {}; arguments count from 0",
                                      rule.source, launch.name, argument));
    }
  }
}

// Memory that the mock could not hold back may have become the program's heap since.
bool LaunchCheck::isStillFreed(const CheckedBuffer& buffer, Word address, Pools pools) const {
  const bool isRuntimes =
      runtime_.memory.findAllocation(address) || runtime_.virtualMemory.reservationOf(address, 1) != nullptr;
  if (!buffer.isReleased && isRuntimes) return pools == Pools::AreSeen;
  if (pools == Pools::AreUnseen && buffer.created.span.stream != Span::kNoStream) return false;
  return buffer.isQuarantined || isRuntimes || !isMapped(address);
}

bool LaunchCheck::isPageable(Word address) const {
  if (reachesPageableMemory_) return false;
  const std::shared_ptr<Allocation> known = runtime_.memory.find(address);
  if (known && !(known->locked && locksForCopies.contains(known->start))) return false;
  const auto isManaged = [&](const SvmSetting& setting) { return address - setting.address <= setting.size; };
  const auto isQueue = [&](Word handle) {
    const hsa_queue_t& queue = runtime_.queues.get(handle).abi().hsa_queue;
    return address - handle < sizeof(amd_queue_t) ||
           address - toWord(queue.base_address) < queue.size * sizeof(AqlPacket);
  };
  const bool isSignal = runtime_.signals.memoryOf(address) != nullptr ||
                        runtime_.signals.memoryOf(address - valueAddressOf(0)) != nullptr;
  return !isSignal && !runtime_.memory.findByPage(address) && runtime_.loader.codeAt(address) == nullptr &&
         runtime_.virtualMemory.reservationOf(address, 1) == nullptr &&
         runtime_.images.find(address) == nullptr && runtime_.samplers.find(address) == nullptr &&
         std::ranges::none_of(runtime_.svmSettings, isManaged) &&
         std::ranges::none_of(runtime_.queues.handles(), isQueue) && isMapped(address);
}

void LaunchCheck::checkPointer(const ArgumentWord& word, const CheckedBuffer* buffer, const Operation& launch,
                               Pools pools) {
  // A structure may hold a pointer for the host's own use, as a view with a reference count does.
  const bool mayBeFollowed =
      word.isPointer || (buffer != nullptr && word.argumentBytes <= kLargestCheckedStructure);
  if (!mayBeFollowed || buffers_.isNextToLive(word.value)) return;
  const std::string argument = argumentText(word, launch);
  if (buffer != nullptr && buffer->freed && isStillFreed(*buffer, word.value, pools)) {
    findings_.add({rule::kFreedPointer,
                   fmt::format("{} points to offset {} of a buffer of {} bytes that has been freed", argument,
                               word.value - buffer->start, buffer->size),
                   {{"allocated", buffer->created}, {"freed", *buffer->freed}, {"launched", launch.site}}},
                  argument);
  } else if (word.isPointer && (buffer == nullptr || !buffer->isQuarantined) && isPageable(word.value)) {
    findings_.add(
        {rule::kPageablePointer,
         argument + " points to pageable host memory, which a GPU reaches only with XNACK. Allocate it "
                    "on the GPU, or as pinned or managed memory, or register it",
         {{"launched", launch.site}}},
        argument);
  }
}

CheckedWork LaunchCheck::check(const Symbol& kernel, const AqlPacket& dispatch, const CallSite& site,
                               Pools pools) {
  const std::string& symbol = kernel.code.name;
  CheckedWork work{{"kernel " + runtime_.device.outcomes.kernelNamed(symbol).name.demangled(), site}};
  const protocol::KernelRule* rule = ruleOfNextLaunch(symbol);
  std::set<std::size_t> candidates;
  forEachArgumentWord(kernel, dispatch, runtime_.memory, [&](const ArgumentWord& word) {
    if (word.argumentBytes >= sizeof(Word)) candidates.insert(word.argument);
    const Word address = word.mayBeAddress() ? runtime_.memory.toHost(word.value) : 0;
    const CheckedBuffers::Pointer buffer = buffers_.find(address);
    if (!word.isPointer && !buffer) work.operation.values.push_back(word.value);
    if (!buffer || buffer->freed) {
      // A GPU's own address for locked memory is no buffer's.
      if (checks_.pointers && address != 0 && address == word.value)
        checkPointer(word, buffer.get(), work.operation, pools);
      return;
    }
    if (checks_.pointers && word.argumentBytes <= kLargestCheckedStructure)
      work.uses.push_back({buffer, {.kind = MemoryAccess::Kind::Passed, .rows = {address}}});
    if (std::optional<MemoryAccess> access = checks_.races ? declaredAccess(word, rule) : std::nullopt) {
      access->rows.address = address;
      work.uses.push_back({buffer, *access});
    }
  });
  std::vector<Word>& values = work.operation.values;
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  if (rule != nullptr && checks_.races && examinedRules_.insert(rule).second)
    noteUselessDeclarations(*rule, work.operation, candidates);
  return work;
}

}  // namespace hsareplay::mock
