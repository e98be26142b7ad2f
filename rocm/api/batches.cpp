#include "rocm/api/batches.h"

#include <algorithm>
#include <optional>

#include "rocm/aql.h"

namespace hsareplay::inline rocm {
namespace {

using std::uint16_t;
using std::uint32_t;

constexpr uint16_t kDescriptorVersion = 1;
constexpr Word kPacketBytes = kPacketWords * sizeof(Word);

// Each descriptor's unnamed bytes are reserved, or belong to a feature that is not described here.
struct QueueDescriptor {
  uint16_t version = kDescriptorVersion;
  uint16_t flags = 0;
  uint32_t engine = 0;  // One byte, of which 0 is a compute queue.
  uint32_t ringBytes = 0;
  uint32_t priority = 0;
  Word callback = 0;
  Word data = 0;
  Word created = 0;
  Word cuMask = 0;
  uint32_t type = 0;
  uint32_t privateSegmentSize = 0;
  uint32_t cuMaskBits = 0;
  std::array<uint32_t, 9> unnamed{};
};
static_assert(sizeof(QueueDescriptor) == 96);

struct SignalDescriptor {
  uint16_t version = kDescriptorVersion;
  uint16_t flags = 0;
  uint32_t unnamedAfterFlags = 0;
  Word value = 0;
  Word attributes = 0;
  uint32_t consumerCount = 0;
  uint32_t unnamedAfterCount = 0;
  Word consumers = 0;
  Word created = 0;
  std::array<Word, 2> unnamed{};
};
static_assert(sizeof(SignalDescriptor) == 64);

// With entries, the addresses, the destination's agent and the size point to arrays. A broadcast has one
// source and one size all the same.
struct CopyDescriptor {
  uint16_t version = kDescriptorVersion;
  uint16_t type = 0;
  uint16_t entries = 0;
  uint16_t unnamedAfterEntries = 0;
  Word completion = 0;
  Word source = 0;
  Word sourceAgent = 0;
  Word destinationAgent = 0;
  Word destination = 0;
  Word size = 0;
  Word destinationSize = 0;  // Of a swap without entries.
  std::array<Word, 8> unnamed{};
};
static_assert(sizeof(CopyDescriptor) == 128);

template <class Array>
bool isZero(const Array& array) {
  return array == Array{};
}

std::optional<Unsplit> obstacleIn(const QueueDescriptor& queue) {
  if (queue.version == 0 || queue.ringBytes % kPacketBytes != 0) return Unsplit::Invalid;
  if (queue.version != kDescriptorVersion || queue.engine != 0 || !isZero(queue.unnamed))
    return Unsplit::Unknown;
  return std::nullopt;
}

std::optional<Unsplit> obstacleIn(const SignalDescriptor& signal) {
  if (signal.version == 0) return Unsplit::Invalid;
  if (signal.version != kDescriptorVersion || signal.unnamedAfterFlags != 0 ||
      signal.unnamedAfterCount != 0 || !isZero(signal.unnamed))
    return Unsplit::Unknown;
  return std::nullopt;
}

// ROCr checks every copy of a batch before it starts any, so whatever can be checked here is.
std::optional<Unsplit> obstacleIn(const CopyDescriptor& copy) {
  if (copy.version == 0) return Unsplit::Invalid;
  const bool isPlainSwap = copy.type == kSwapCopy && copy.entries == 0;
  if (copy.version != kDescriptorVersion || copy.type > kSwapCopy || copy.unnamedAfterEntries != 0 ||
      !isZero(copy.unnamed) || copy.destinationSize != (isPlainSwap ? copy.size : 0))
    return Unsplit::Unknown;
  const auto hasZero = [&](Word list) {
    return list == 0 || std::ranges::count(std::span(toPointer<const Word>(list), copy.entries), 0U) > 0;
  };
  const bool isBroadcast = copy.type == kBroadcastCopy;
  const bool isValid = copy.source != 0 && copy.sourceAgent != 0 && !hasZero(copy.destination) &&
                       !hasZero(copy.destinationAgent) &&
                       (copy.entries == 0 ? !isBroadcast && (!isPlainSwap || copy.size != 0)
                                          : isBroadcast || (!hasZero(copy.source) && !hasZero(copy.size)));
  return isValid ? std::nullopt : std::optional(Unsplit::Invalid);
}

// ROCr goes on after a descriptor has failed, and returns the first failure.
template <class Descriptor, class Create>
Word createEach(const Args& arguments, std::size_t arrayParam, BatchReceiver& receiver, Create create) {
  const Word count = narrowed(Type::U32, arguments[arrayParam + 1]);
  if (arguments[arrayParam] == 0 || count == 0) return receiver.unsplit(arguments, Unsplit::Invalid);
  const std::span descriptors(toPointer<Descriptor>(arguments[arrayParam]), count);
  // Another version may have another size.
  if (descriptors.front().version > kDescriptorVersion) return receiver.unsplit(arguments, Unsplit::Unknown);
  Word firstFailure = 0;
  for (Descriptor& descriptor : descriptors) {
    Args alone = arguments;
    alone.at(arrayParam) = toWord(&descriptor);
    alone.at(arrayParam + 1) = 1;
    const std::optional<Unsplit> obstacle = obstacleIn(descriptor);
    const Word status = obstacle ? receiver.unsplit(alone, *obstacle) : create(descriptor);
    if (firstFailure == 0) firstFailure = status;
  }
  return firstFailure;
}

Word splitQueues(const Args& arguments, BatchReceiver& receiver) {
  return createEach<QueueDescriptor>(arguments, 1, receiver, [&](QueueDescriptor& queue) {
    const std::array<uint32_t, 2> options{queue.flags, queue.priority};
    queue.created = 0;
    return receiver.element({arguments[0], queue.ringBytes / kPacketBytes, queue.type, queue.callback,
                             queue.data, queue.privateSegmentSize, toWord(&options), queue.cuMaskBits,
                             queue.cuMask, toWord(&queue.created)});
  });
}

Word createQueue(Entry entry, const Args& args) {
  const auto [agent, size, type, callback, data, privateSize, options, maskBits, mask, created] = args;
  const auto option = [given = toPointer<const uint32_t>(options)](std::size_t i) {
    return given != nullptr ? given[i] : 0;
  };
  QueueDescriptor queue{.flags = static_cast<uint16_t>(option(0)),
                        .ringBytes = static_cast<uint32_t>(size * kPacketBytes),
                        .priority = option(1),
                        .callback = callback,
                        .data = data,
                        .cuMask = mask,
                        .type = static_cast<uint32_t>(type),
                        .privateSegmentSize = static_cast<uint32_t>(privateSize),
                        .cuMaskBits = static_cast<uint32_t>(maskBits)};
  const Word status = callUnsplit(entry, {agent, toWord(&queue), 1});
  if (created != 0) *toPointer<Word>(created) = queue.created;
  return status;
}

Word splitSignals(const Args& arguments, BatchReceiver& receiver) {
  return createEach<SignalDescriptor>(arguments, 0, receiver, [&](SignalDescriptor& signal) {
    signal.created = 0;
    return receiver.element({signal.value, signal.consumerCount, signal.consumers, signal.attributes,
                             signal.flags, toWord(&signal.created)});
  });
}

Word createSignal(Entry entry, const Args& args) {
  SignalDescriptor signal{.flags = static_cast<uint16_t>(args[4]),
                          .value = args[0],
                          .attributes = args[3],
                          .consumerCount = static_cast<uint32_t>(args[1]),
                          .consumers = args[2]};
  const Word status = callUnsplit(entry, {toWord(&signal), 1});
  if (args[5] != 0) *toPointer<Word>(args[5]) = signal.created;
  return status;
}

Word splitCopies(const Args& arguments, BatchReceiver& receiver) {
  const Word count = narrowed(Type::U32, arguments[1]);
  const Word dependencyCount = narrowed(Type::U32, arguments[2]);
  if (arguments[0] == 0 || count == 0 || (dependencyCount == 0) != (arguments[3] == 0))
    return receiver.unsplit(arguments, Unsplit::Invalid);
  const std::span copies(toPointer<const CopyDescriptor>(arguments[0]), count);
  std::size_t widest = 0;
  for (const CopyDescriptor& copy : copies) {
    if (const std::optional<Unsplit> obstacle = obstacleIn(copy))
      return receiver.unsplit(arguments, *obstacle);
    if (copy.type == kBroadcastCopy) widest = std::max<std::size_t>(widest, copy.entries);
  }
  // A broadcast's source and size are repeated for each destination.
  std::vector<Word> repeated;
  try {
    repeated.resize(2 * widest);
  } catch (const std::bad_alloc&) {
    return receiver.unsplit(arguments, Unsplit::Unknown);
  }
  for (const CopyDescriptor& copy : copies) {
    const auto list = [&](const Word& field) { return copy.entries > 0 ? field : toWord(&field); };
    Word sources = list(copy.source);
    Word sizes = list(copy.size);
    if (copy.type == kBroadcastCopy) {
      std::fill_n(repeated.data(), widest, copy.source);
      std::fill_n(repeated.data() + widest, widest, copy.size);
      sources = toWord(repeated.data());
      sizes = toWord(repeated.data() + widest);
    }
    const Word operation = copy.type | (copy.entries > 0 ? Word{kListed} : 0);
    if (const Word status = receiver.element(
            {operation, list(copy.destination), list(copy.destinationAgent), sources, copy.sourceAgent, sizes,
             std::max<Word>(copy.entries, 1), dependencyCount, arguments[3], copy.completion}))
      return status;
  }
  return 0;
}

Word startCopy(Entry entry, const Args& args) {
  const auto [operation, to, toAgents, from, fromAgent, sizes, count, dependencyCount, dependencies,
              completion] = args;
  const auto type = static_cast<uint16_t>(operation);
  const bool isListed = (operation & kListed) != 0 && count > 0;
  const auto field = [](Word list, bool staysList) {
    return staysList || list == 0 ? list : *toPointer<const Word>(list);
  };
  CopyDescriptor copy{.type = type,
                      .entries = static_cast<uint16_t>(isListed ? count : 0),
                      .completion = completion,
                      .source = field(from, isListed && type != kBroadcastCopy),
                      .sourceAgent = fromAgent,
                      .destinationAgent = field(toAgents, isListed),
                      .destination = field(to, isListed),
                      .size = field(sizes, isListed && type != kBroadcastCopy)};
  if (type == kSwapCopy && !isListed) copy.destinationSize = copy.size;
  return callUnsplit(entry, {toWord(&copy), 1, dependencyCount, dependencies});
}

}  // namespace

Word splitBatch(const Function& function, const Args& arguments, BatchReceiver& receiver) {
  if (function.creates(Type::Queue)) return splitQueues(arguments, receiver);
  return function.creates(Type::Signal) ? splitSignals(arguments, receiver)
                                        : splitCopies(arguments, receiver);
}

Word callAsBatch(const Function& function, Entry entry, const Args& element) {
  if (function.creates(Type::Queue)) return createQueue(entry, element);
  return function.creates(Type::Signal) ? createSignal(entry, element) : startCopy(entry, element);
}

}  // namespace hsareplay::inline rocm
