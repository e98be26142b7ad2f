// Every function of the API table that waits, copies or creates a queue, called as the HSA headers declare
// it. The arguments are written by position, so a wrong usage in the table gives a wrong answer.
#include "rocm/api/decoding.h"

#include <gtest/gtest.h>

#include <set>

#include "rocm/api/entries.h"
#include "trace/format/recorded_call.h"

namespace hsareplay::trace {
namespace {

using enum FunctionId;

// Checks a call in both forms: in progress, and as a trace stores it.
template <class... Arguments>
void decode(FunctionId id, const auto& check, Arguments... arguments) {
  const Function& function = describe(id);
  SCOPED_TRACE(function.name);
  ASSERT_EQ(sizeof...(arguments), function.arity);
  const Args args{toArgument(arguments)...};
  const ApiCall live = ApiCall::live(function, args, 2);
  check(live);
  Buffer inputs;
  Buffer outputs;
  for (std::size_t i = 0; i < function.arity; ++i) {
    if (function.storage[i].isInput()) appendPointee(inputs, live.pointees[i]);
    if (function.storage[i].isOutput()) appendPointee(outputs, live.pointees[i]);
  }
  check(recordedCall(function, args, inputs, outputs));
}

constexpr std::array<Word, 2> kTwoSignals{0x100, 0x200};
constexpr std::array<std::uint32_t, 2> kTwoConditions{0, 2};
constexpr std::array<Word, 2> kTwoOperands{7, 9};
const std::vector<AwaitedSignal> kBothAwaited{{0x100, Condition::Equal, 7}, {0x200, Condition::Less, 9}};

// Calls any waiting function by its parameters' types, in the order that all of HSA's waits share: signals,
// conditions, operands, a timeout, a wait state, outputs. A new row of the table is therefore tested at once.
struct WaitArguments {
  explicit WaitArguments(const Function& function) {
    const bool isSingle = function.role == Role::Wait;
    for (std::size_t i = 0; i < function.arity; ++i) {
      const Param& param = function.storage[i];
      const bool isOutput = param.isOutput();
      switch (param.type) {
        case Type::Signal:
          args[i] = isSingle ? kTwoSignals[1] : toWord(&kTwoSignals[isOutput ? 1 : 0]);
          break;
        case Type::Condition: args[i] = isSingle ? kTwoConditions[1] : toWord(kTwoConditions.data()); break;
        case Type::I64:
          args[i] = isSingle ? kTwoOperands[1] : toWord(isOutput ? seen.data() : kTwoOperands.data());
          break;
        case Type::U64: args[i] = timeout = 5000; break;
        default: args[i] = i == 0 ? 2 : 1;
      }
    }
  }

  Args args{};
  Word timeout = 0;
  std::array<Word, 2> seen{7, 4};
};

void checkWait(const Function& function) {
  SCOPED_TRACE(function.name);
  const WaitArguments given(function);
  const ApiCall call = ApiCall::live(function, given.args, 2);
  const bool isSingle = function.role == Role::Wait;
  EXPECT_EQ(awaitedSignals(call, kTwoSignals), isSingle ? std::vector{kBothAwaited[1]} : kBothAwaited);
  EXPECT_EQ(call.value(Usage::Timeout), given.timeout);
  EXPECT_EQ(call.value(Usage::WaitState), 1);

  const Word ended = isSingle ? 7 : function.resultUsage == Usage::SatisfyingIndex ? 1 : 0;
  const Word timedOut = isSingle ? 9 : 0xffffffff;
  EXPECT_TRUE(waitWasSatisfied(function, given.args, ended));
  EXPECT_FALSE(waitWasSatisfied(function, given.args, timedOut));
  EXPECT_EQ(seenSignals(call, timedOut, kTwoSignals).size(), isSingle ? 1 : 0);
  const std::vector<SeenSignal> seen = seenSignals(call, ended, kTwoSignals);
  ASSERT_EQ(seen.size(), function.role == Role::WaitAll ? 2 : 1);
  EXPECT_EQ(seen.back().awaited, kBothAwaited[1]);
  EXPECT_EQ(seen.back().value, function.role == Role::WaitAll ? 4 : 7);
}

TEST(Decoding, ReadsEveryWaitOfTheTable) {
  for (const Function& function : kFunctions) {
    const auto isNamed = [&](std::string_view part) {
      return function.name.find(part) != std::string_view::npos;
    };
    EXPECT_EQ(isWait(function.role), isNamed("_signal_") && isNamed("_wait_")) << function.name;
    if (isWait(function.role)) checkWait(function);
  }
}

TEST(Decoding, ReadsAHandlersSignal) {
  const auto check = [](const ApiCall& call) {
    EXPECT_EQ(awaitedSignals(call), std::vector{kBothAwaited[1]});
    EXPECT_TRUE(call.function.registersHandler());
  };
  decode(hsa_amd_signal_async_handler, check, 0x200, 2, 9, 1, 1);
}

std::set<FunctionId> functionsWhere(const auto& isSelected) {
  std::set<FunctionId> ids;
  for (const Function& function : kFunctions) {
    if (isSelected(function)) ids.insert(function.id);
  }
  return ids;
}

TEST(Decoding, ReadsEveryCopyOfTheTable) {
  std::set<FunctionId> tested;
  const auto copies = [&](AddressRange to, AddressRange from, Word bytes) {
    return [=, &tested](const ApiCall& call) {
      tested.insert(call.function.id);
      const CopiedMemory memory = copiedMemory(call);
      EXPECT_EQ(memory.destination, to);
      EXPECT_EQ(memory.source, from);
      EXPECT_EQ(memory.bytes, bytes);
      if (call.function.role != Role::Copy) return;
      EXPECT_EQ(call.values(Usage::Dependencies), (std::vector<Word>{0x100, 0x200}));
      EXPECT_EQ(call.value(Usage::Completion), 0x300);
    };
  };
  const auto linear = copies({0x1000, 64}, {0x2000, 64}, 64);
  const Word* dependencies = kTwoSignals.data();
  decode(hsa_memory_copy, linear, 0x1000, 0x2000, 64);
  decode(hsa_amd_memory_async_copy, linear, 0x1000, 5, 0x2000, 6, 64, 2, dependencies, 0x300);
  decode(hsa_amd_memory_async_copy_on_engine, linear, 0x1000, 5, 0x2000, 6, 64, 2, dependencies, 0x300, 1, 0);
  decode(hsa_amd_svm_prefetch_async, copies({}, {}, 0), 0x1000, 64, 5, 2, dependencies, 0x300);
  const std::array<Word, 2> destinations{0x1000, 0x5000};
  const std::array<Word, 2> sources{0x2000, 0x6000};
  const std::array<Word, 2> agents{5, 5};
  const std::array<Word, 2> sizes{64, 8};
  const auto listed = [&](const ApiCall& call) {
    linear(call);
    EXPECT_EQ(copyCount(call), 2);
    EXPECT_EQ(copiedMemory(call, 1).destination, (AddressRange{0x5000, 8}));
    EXPECT_EQ(copiedMemory(call, 1).source, (AddressRange{0x6000, 8}));
  };
  decode(hsa_amd_memory_async_batch_copy, listed, 0, &destinations, &agents, &sources, 6, &sizes, 2, 2,
         dependencies, 0x300);
  decode(hsa_amd_svm_discard_batch_async, copies({}, {}, 0), &sources, &sizes, 2, 2, dependencies, 0x300);
  decode(hsa_amd_svm_discard_and_prefetch_batch_async, copies({}, {}, 0), &sources, &sizes, 2, &agents, 2, 2,
         dependencies, 0x300);

  const std::array<Word, 3> to{0x1000, 100, 1000};
  const std::array<Word, 3> from{0x2000, 10, 40};
  const std::array<std::uint32_t, 3> toOffset{1, 2, 3};
  const std::array<std::uint32_t, 3> fromOffset{};
  const std::array<std::uint32_t, 3> extent{8, 4, 2};
  decode(hsa_amd_memory_async_copy_rect, copies({0x1000, 4509}, {0x2000, 78}, 64), &to, &toOffset, &from,
         &fromOffset, &extent, 5, 1, 2, dependencies, 0x300);
  EXPECT_EQ(tested, functionsWhere([](const Function& f) { return f.role == Role::Copy || f.movesBytes(); }));
}

TEST(Decoding, ReadsEveryQueueCreationOfTheTable) {
  std::set<FunctionId> tested;
  const auto creates = [&](QueueKind kind, Word agent, bool isCooperative) {
    return [=, &tested](const ApiCall& call) {
      tested.insert(call.function.id);
      const CreatedQueue queue = createdQueue(call);
      EXPECT_EQ(std::tuple(queue.kind, queue.handle, queue.agent, queue.size, queue.isCooperative),
                std::tuple(kind, 0x7000, agent, 64, isCooperative));
    };
  };
  const Word queue = 0x7000;
  decode(hsa_queue_create, creates(QueueKind::Hardware, 5, true), 5, 64, 2, 0, 0, 0, 0, &queue);
  decode(hsa_amd_queue_intercept_create, creates(QueueKind::Intercept, 5, false), 5, 64, 0, 0, 0, 0, 0,
         &queue);
  decode(hsa_amd_queue_create, creates(QueueKind::Hardware, 5, false), 5, 64, 0, 0, 0, 0, 0, 0, 0, &queue);
  decode(hsa_soft_queue_create, creates(QueueKind::Soft, 0, false), 5, 64, 0, 2, 0x100, &queue);
  EXPECT_EQ(tested, functionsWhere([](const Function& f) { return f.creates(Type::Queue); }));
}

}  // namespace
}  // namespace hsareplay::trace
