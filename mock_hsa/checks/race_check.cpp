#include "mock_hsa/checks/race_check.h"

namespace hsareplay::mock {
namespace {

// "a copy on stream 2 reads 64 bytes at offset 0"
std::string clauseOf(const MemoryAccess& access, const CheckedBuffer& buffer) {
  const Operation& operation = *access.operation;
  const std::int32_t stream = operation.site.span.stream;
  const std::string subject =
      stream >= 0 ? fmt::format("{} on stream {}", operation.name, stream) : operation.name;
  const char* verb = access.kind == MemoryAccess::Kind::Read ? "reads" : "writes";
  const Word offset = access.rows.address - buffer.start;
  if (access.kind == MemoryAccess::Kind::Free) return subject + " frees the buffer";
  if (access.source == MemoryAccess::Source::Exact)
    return fmt::format("{} {} {} bytes at offset {}", subject, verb, access.extent.bytes(), offset);
  return fmt::format("{} {} at offset {}, as {} declares", subject, verb, offset,
                     access.source == MemoryAccess::Source::Scenario ? "the scenario" : "its metadata");
}

protocol::Violation::Step stepOf(const MemoryAccess& access) {
  constexpr const char* kWords[] = {"read", "written", "launched", "freed"};
  return {kWords[static_cast<int>(access.kind)], access.operation->site};
}

}  // namespace

void RaceCheck::report(const CheckedBuffer& buffer, const MemoryAccess& earlier, const MemoryAccess& later) {
  using enum MemoryAccess::Kind;
  // The device may start work in another order than the program submitted it in.
  const bool isSwapped =
      later.operation->site.call != 0 && later.operation->site.call < earlier.operation->site.call;
  const MemoryAccess& first = isSwapped ? later : earlier;
  const MemoryAccess& second = isSwapped ? earlier : later;
  std::vector steps{protocol::Violation::Step{"allocated", buffer.created}, stepOf(first), stepOf(second)};
  const MemoryAccess& user = first.kind == Free ? second : first;
  if (user.kind == Passed) {
    findings_.add(
        {rule::kFreedPointer,
         fmt::format("{} has a pointer into a buffer of {} bytes, which is freed although nothing has "
                     "waited for the kernel to end",
                     user.operation->name, buffer.size),
         std::move(steps)},
        user.operation->name);
    return;
  }
  // The kernel's pointer has the finding above.
  const bool isKernelAndFree =
      user.source != MemoryAccess::Source::Exact && (first.kind == Free || second.kind == Free);
  if (!checks_.races || (checks_.pointers && isKernelAndFree)) return;
  findings_.add(
      {rule::kRace,
       fmt::format("in a buffer of {} bytes, {}, and {}{}", buffer.size, clauseOf(first, buffer),
                   clauseOf(second, buffer), first.kind == Free ? " after that" : ". Nothing orders the two"),
       std::move(steps)},
      std::max(first.operation->name, second.operation->name));
}

void RaceCheck::start(CheckedWork work, WorkOrder& order) {
  // This bounds the time for a buffer of which very many parts are in use, with no wait between them.
  constexpr std::size_t kMostAccesses = 1024;
  if (work.uses.empty() || !order.gates.empty()) return;
  work.operation.step = relation_.addStep(order);
  const auto operation = std::make_shared<const Operation>(std::move(work.operation));
  for (auto& [buffer, access] : work.uses) {
    access.operation = operation;
    for (const MemoryAccess& earlier : buffer->accesses) {
      const bool isFree = earlier.kind == MemoryAccess::Kind::Free;
      if (isFree ? access.kind != earlier.kind
                 : !relation_.precedes(earlier.operation->step, order) &&
                       access.conflictsWith(earlier, buffer->end()))
        report(*buffer, earlier, access);
    }
    const MemoryAccess& later = access;
    std::erase_if(buffer->accesses, [&](const MemoryAccess& earlier) {
      const WorkStep& step = earlier.operation->step;
      return earlier.kind != MemoryAccess::Kind::Free &&
             (relation_.precedesAllToCome(step) ||
              (later.standsFor(earlier) && relation_.precedes(step, order)));
    });
    if (buffer->accesses.size() == kMostAccesses) buffer->accesses.pop_front();
    buffer->accesses.push_back(std::move(access));
  }
}

}  // namespace hsareplay::mock
