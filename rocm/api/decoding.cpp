#include "rocm/api/decoding.h"

#include <algorithm>

namespace hsareplay::inline rocm {
namespace {

constexpr Word kCooperativeQueueType = 2;  // HSA_QUEUE_TYPE_COOPERATIVE

// A pitched pointer is a base, a row pitch and a slice pitch.
AddressRange rangeOfRectangle(const ApiCall& copy, Usage pitched, Usage offset) {
  const auto end = [&](std::size_t axis) {
    return copy.value(offset, axis) + copy.value(Usage::Extent, axis);
  };
  const auto last = [&](std::size_t axis) { return std::max<Word>(end(axis), 1) - 1; };
  const Word endInSlice = saturatingMultiplyAdd(last(1), copy.value(pitched, 1), end(0));
  return {copy.value(pitched), saturatingMultiplyAdd(last(2), copy.value(pitched, 2), endInSlice)};
}

// The number of elements that the parameter points to.
Word elementCount(const Function& function, const Param& param, std::span<const Word> args) {
  // The length of an allocation is that of the new memory, and its output is one address.
  if (param.lengthParam == Param::kNone || param.usage == Usage::Created) return param.multiplier;
  const Word length = narrowed(function.storage[param.lengthParam].type, args[param.lengthParam]);
  return length / param.divisor * param.multiplier;
}

}  // namespace

ApiCall ApiCall::live(const Function& function, std::span<const Word> args, std::size_t groupSize) {
  ApiCall call{function, args};
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (!isOneOf<Form::Input, Form::Output>(param.form) || args[i] == 0) continue;
    const Word count = param.perGroupMember ? groupSize : elementCount(function, param, args);
    call.pointees[i] = {toPointer<const std::uint8_t>(args[i]), count * sizeOf(param.type)};
  }
  return call;
}

std::size_t ApiCall::count(Usage usage) const {
  if (!function.has(usage)) return 0;
  const Param& param = function.storage[function.indexOf(usage)];
  return param.form == Form::Value ? 1 : pointee(usage).size() / sizeOf(param.type);
}

Word ApiCall::value(Usage usage, std::size_t index) const {
  if (!function.has(usage)) return 0;
  const Param& param = function.storage[function.indexOf(usage)];
  if (param.form != Form::Value) return elementOf(pointee(usage), param.type, index);
  return index == 0 ? function.argument(args, usage) : 0;
}

std::vector<Word> ApiCall::values(Usage usage) const {
  std::vector<Word> all(count(usage));
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = value(usage, i);
  return all;
}

std::vector<AwaitedSignal> awaitedSignals(const ApiCall& call, std::span<const Word> groupMembers) {
  const bool isGroup = call.function.waitsForGroup();
  std::vector<AwaitedSignal> awaited(std::min({isGroup ? groupMembers.size() : call.count(Usage::Awaited),
                                               call.count(Usage::Condition), call.count(Usage::Operand)}));
  for (std::size_t i = 0; i < awaited.size(); ++i)
    awaited[i] = {isGroup ? groupMembers[i] : call.value(Usage::Awaited, i),
                  asCondition(call.value(Usage::Condition, i)), asSigned(call.value(Usage::Operand, i))};
  return awaited;
}

bool waitWasSatisfied(const Function& wait, std::span<const Word> args, Word result) {
  switch (wait.resultUsage) {
    case Usage::SeenValue:
      return holds(asCondition(wait.argument(args, Usage::Condition)), asSigned(result),
                   asSigned(wait.argument(args, Usage::Operand)));
    case Usage::SatisfyingIndex:
      return result < elementCount(wait, wait.storage[wait.indexOf(Usage::Awaited)], args);
    default: return result == 0;
  }
}

std::vector<SeenSignal> seenSignals(const ApiCall& wait, Word result, std::span<const Word> groupMembers) {
  const Function& function = wait.function;
  const std::vector<AwaitedSignal> awaited = awaitedSignals(wait, groupMembers);
  if (function.resultUsage == Usage::SeenValue) return {{0, awaited.front(), asSigned(result)}};
  std::vector<SeenSignal> seen;
  if (!isWait(function.role) || !waitWasSatisfied(function, wait.args, result)) return seen;
  const auto add = [&](std::size_t index) {
    const std::size_t reported = seen.size();
    seen.push_back({index, awaited[index], std::nullopt});
    if (reported < wait.count(Usage::SeenValue))
      seen.back().value = asSigned(wait.value(Usage::SeenValue, reported));
  };
  if (function.role == Role::WaitAll) {
    for (std::size_t i = 0; i < awaited.size(); ++i) add(i);
    return seen;
  }
  const auto named = std::ranges::find(awaited, wait.value(Usage::SatisfyingSignal), &AwaitedSignal::signal);
  const Word index =
      function.resultUsage == Usage::SatisfyingIndex ? result : asWord(named - awaited.begin());
  if (index < awaited.size()) add(index);
  return seen;
}

Word saturatingMultiplyAdd(Word a, Word b, Word c) {
  Word result = 0;
  const bool overflows = __builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result);
  return overflows ? ~Word{0} : result;
}

std::size_t copyCount(const ApiCall& call) {
  return call.function.copiesList() ? call.count(Usage::Sizes) : std::size_t{call.function.movesBytes()};
}

CopiedMemory copiedMemory(const ApiCall& call, std::size_t index) {
  const Function& function = call.function;
  if (index >= copyCount(call)) return {};
  if (function.copiesRectangle()) {
    const Word area = call.value(Usage::Extent, 0) * call.value(Usage::Extent, 1);
    return {rangeOfRectangle(call, Usage::Destination, Usage::DestinationOffset),
            rangeOfRectangle(call, Usage::Source, Usage::SourceOffset),
            saturatingMultiplyAdd(area, call.value(Usage::Extent, 2), 0)};
  }
  const Word bytes = function.copiesList()
                         ? call.value(Usage::Sizes, index)
                         : function.storage[function.indexOf(Usage::Source)].length(call.args);
  return {{call.value(Usage::Destination, index), bytes}, {call.value(Usage::Source, index), bytes}, bytes};
}

Word createdBytes(const ApiCall& call) {
  const Param& created = call.function.storage[call.function.indexOf(Usage::Created)];
  const bool isReported =
      created.lengthParam != Param::kNone && call.function.storage[created.lengthParam].isOutput();
  return isReported ? elementOf(call.pointees[created.lengthParam], Type::U64) : created.length(call.args);
}

CreatedQueue createdQueue(const ApiCall& call) {
  if (call.function.queueKind == QueueKind::None) return {};
  return {call.function.queueKind, call.value(Usage::Created), call.value(Usage::Agent),
          call.value(Usage::QueueSize), call.value(Usage::QueueType) == kCooperativeQueueType};
}

}  // namespace hsareplay::inline rocm
