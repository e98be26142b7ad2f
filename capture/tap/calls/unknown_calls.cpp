#include "capture/tap/calls/unknown_calls.h"

#include "capture/tap/calls/call_scope.h"
#include "rocm/api/thunks.h"

namespace hsareplay::capture {
namespace {

struct UnknownSlot {
  TapContext* context = nullptr;
  Table table = Table::None;
  Word slot = 0;
  Entry next = nullptr;
};
std::array<UnknownSlot, kMostUnknownSlots> gUnknownSlots;

// Whatever the function's parameters are, they lie in these registers and stack words. Those that it does not
// have hold rubbish, which it does not read.
constexpr std::size_t kIntegerRegisters = 6;
constexpr std::size_t kStackWords = 16;
constexpr std::size_t kFloatRegisters = 8;
using Integers = std::array<Word, kIntegerRegisters + kStackWords>;
using Floats = std::array<double, kFloatRegisters>;

template <std::size_t>
using FloatFor = double;

template <class = std::make_index_sequence<std::tuple_size_v<Integers>>,
          class = std::make_index_sequence<kFloatRegisters>>
struct AnyFunction;

template <std::size_t... I, std::size_t... F>
struct AnyFunction<std::index_sequence<I...>, std::index_sequence<F...>> {
  [[gnu::noinline]] static Word forward(const UnknownSlot& slot, Word caller, const Integers& integers,
                                        const Floats& floats) {
    return recordUnknownCall(*slot.context, slot.table, slot.slot, caller,
                             [&] { return callEntry(slot.next, integers[I]..., floats[F]...); });
  }

  template <std::size_t Slot>
  static Word wrapper(WordFor<I>... integers, FloatFor<F>... floats) {
    return forward(gUnknownSlots[Slot], toWord(__builtin_return_address(0)), {integers...}, {floats...});
  }
};

void warnOnce(const ThreadLog& log, Table table, Word slot) {
  constexpr std::size_t kSlotsOfTable = 256;
  static std::array<std::atomic<bool>, kTappedTables.size() * kSlotsOfTable> hasWarned;
  if (!log.isRecording() ||
      hasWarned.at(static_cast<std::size_t>(table) * kSlotsOfTable + slot % kSlotsOfTable).exchange(true))
    return;
  log.guard([&] {
    warn("the program makes a call that this hsareplay does not know, through ",
         slotText(static_cast<Word>(table), slot), "; the trace counts such calls, but lacks what they do");
  });
}

}  // namespace

void wrapUnknownSlots(TapContext& context, const RootTable& table) {
  static const auto kWrappers = []<std::size_t... Slot>(std::index_sequence<Slot...>) {
    return std::array{toEntry(AnyFunction<>::wrapper<Slot>)...};
  }(std::make_index_sequence<kMostUnknownSlots>{});
  std::size_t used = 0;
  for (const Table which : kTappedTables) {
    for (const std::size_t slot : undescribedSlots(table, which)) {
      Entry& entry = table.find(which)->slots()[slot];
      if (used == kMostUnknownSlots) return;
      // A runtime that starts again may keep the wrappers of its last start.
      if (entry != kWrappers.at(used)) gUnknownSlots.at(used) = {nullptr, which, slot, entry};
      gUnknownSlots.at(used).context = &context;
      entry = kWrappers.at(used++);
    }
  }
}

Word recordUnknownCall(TapContext& context, Table table, Word slot, Word caller, Word (*invoke)(void*),
                       void* callable) {
  ThreadLog& log = context.logs.current();
  if (context.origins.interrupts(log, caller)) {
    const ThreadLogs::InSignalHandler inHandler(context.logs, log);
    return recordUnknownCall(context, table, slot, caller, invoke, callable);
  }
  if (context.logs.abandoned() || log.probing) return invoke(callable);
  log.guard([&] { context.upperQueues.suspendAdopted(); });
  warnOnce(log, table, slot);
  CallScope scope(log, Kind::Enter, context.origins.of(log, caller), trace::Tap::Upper,
                  describe(FunctionId::unknown_function), std::array{static_cast<Word>(table), slot});
  const Word result = invoke(callable);
  // Every HSA function that has been added in years returns 32 bits, and the rest of the register is
  // undefined.
  scope.end(narrowed(Type::U32, result));
  return result;
}

}  // namespace hsareplay::capture
