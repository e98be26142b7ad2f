// The wrappers of RCCL's functions, which say in which communicator a call was made, and which of its calls
// it is.
#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <new>
#include <span>

#include "capture/spans/communicators.h"
#include "capture/spans/real_functions.h"
#include "capture/spans/thread_spans.h"
#include "os/process/system_calls.h"

namespace hsareplay::capture {
namespace {

constexpr std::size_t kRegisterWords = 6;
constexpr std::size_t kUniqueIdBytes = 128;
using RcclWords = std::array<Word, kRegisterWords + kUniqueIdBytes / sizeof(Word)>;

constexpr Word kSystemError = 2;
constexpr Word kInvalidArgument = 4;
constexpr Word kInProgress = 7;

constexpr std::size_t kCommCount = 0;
constexpr std::size_t kCommUserRank = 1;
// Each wrapper takes the next number for its symbol.
constexpr std::size_t kFirstOfRccl = __COUNTER__;

struct RcclSymbol {
  std::size_t number;
  const char* name;
  std::uint16_t id;
  std::string_view parameters;  // As in rocm/hip/spans.def.
};

// Inside a group, RCCL may store a new communicator only when the group ends.
struct Promised {
  const Word* handle = nullptr;
  Communicator communicator;
};

struct ThreadGroup {
  Word depth = 0;
  Word firstCall = 0;
  Promised* promised = nullptr;
  std::size_t promisedCount = 0;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadGroup tGroup;
constinit RealFunctions gRccl;
constinit std::atomic<Communicators*> gCommunicators = nullptr;

// Most processes never call RCCL, and do not pay for the tables. Null without memory.
Communicators* communicators() {
  Communicators* known = gCommunicators;
  void* memory = known == nullptr ? std::calloc(1, sizeof(Communicators)) : nullptr;
  if (memory == nullptr) return known;
  // A fork's calls are its own, and its parent's communicators are of no use to it.
  static constinit std::atomic<bool> isForkWatched = false;
  if (!isForkWatched.exchange(true)) ::pthread_atfork(nullptr, nullptr, [] { gCommunicators = nullptr; });
  if (!gCommunicators.compare_exchange_strong(known, new (memory) Communicators)) std::free(memory);
  return gCommunicators;
}

class RcclCall {
 public:
  RcclCall(Communicators& all, const RcclSymbol& symbol, const RcclWords& words, Word caller)
      : all_(all), symbol_(symbol), words_(words), call_{{caller, 0, Span::kNoStream, symbol.id}} {
    if (has('s')) call_.span.stream = numberOfStream(word('s'));
    if (has('C') || has('N')) describe();
    if (call_.span.is(SpanRole::GroupEnd) && tGroup.depth == 1) call_.span.detail = tGroup.firstCall;
  }

  Word make(void* real, ThreadSpans& thread) {
    const Word handleBefore = word('N') != 0 ? *newHandles() : 0;
    thread.call = call_.span;
    thread.ownArguments = call_.arguments;
    thread.arguments = has('C') || has('N') ? &thread.ownArguments : nullptr;
    // Another thread may get the handle as soon as it is free.
    if (call_.span.is(SpanRole::Leave) && std::string_view(symbol_.name) != "ncclCommFinalize")
      all_.remove(word('C'));
    thread.beginCall();
    Communicators::OpenCall* open = all_.open(kernel::threadId(), call_.span);
    const Word status = static_cast<std::uint32_t>(forward(real, words_));
    if (open != nullptr) open->tid = 0;
    const bool isAccepted = status == 0 || status == kInProgress;
    // RCCL has not counted a call whose arguments it refused.
    if (status == kInvalidArgument && counted_ != nullptr) *counted_ = countedBefore_;
    if (isAccepted && word('N') != 0) addCommunicators(handleBefore);
    if (call_.span.is(SpanRole::GroupStart)) ++tGroup.depth;
    if (call_.span.is(SpanRole::GroupEnd) && tGroup.depth > 0) endGroup(isAccepted);
    thread.endCall(status);
    return status;
  }

 private:
  bool has(char parameter) const { return symbol_.parameters.find(parameter) != std::string_view::npos; }
  Word word(char parameter) const {
    const std::size_t place = symbol_.parameters.find(parameter);
    return place < words_.size() ? words_[place] : 0;
  }
  std::int64_t integer(char parameter) const {
    return has(parameter) ? static_cast<std::int32_t>(word(parameter)) : CollectiveArguments::kNone;
  }
  const Word* newHandles() const { return reinterpret_cast<const Word*>(word('N')); }

  void describe() {
    call_.span.detail = all_.nextCallNumber();
    if (tGroup.depth > 0 && tGroup.firstCall == 0) tGroup.firstCall = call_.span.detail;
    call_.arguments = {.count = word('n'),
                       .type = integer('t'),
                       .reduction = integer('o'),
                       .peer = integer('p'),
                       .group = tGroup.depth > 0 ? tGroup.firstCall : call_.span.detail};
    if (has('C')) {
      countIn(all_.find(word('C')));
    } else {
      describeJoin();
    }
    all_.keep(call_);
  }

  void describeJoin() {
    const auto* uniqueId = has('I')   ? reinterpret_cast<const char*>(&words_[kRegisterWords])
                           : has('i') ? reinterpret_cast<const char*>(word('i'))
                                      : nullptr;
    CollectiveArguments& arguments = call_.arguments;
    arguments.rank = integer('r');
    arguments.size = integer('z');
    arguments.communicator =
        uniqueId != nullptr ? all_.idFor({uniqueId, kUniqueIdBytes}, arguments.rank) : all_.newLocalId();
    made_ = {arguments.communicator, arguments.rank, arguments.size, 0, has('r') ? call_ : CollectiveCall()};
  }

  void countIn(Communicator* communicator) {
    if (communicator == nullptr) return;
    // A communicator that does not block answers only once it is ready, as it must be by its first use.
    if (communicator->size == 0 && !call_.span.is(SpanRole::Leave)) {
      communicator->rank = ask(kCommUserRank, "ncclCommUserRank");
      communicator->size = std::max<std::int64_t>(ask(kCommCount, "ncclCommCount"), 0);
    }
    call_.arguments.communicator = communicator->id;
    call_.arguments.rank = communicator->rank;
    call_.arguments.size = communicator->size;
    if (has('c')) made_.id = Communicators::idOfSplit(*communicator, integer('c'));
    counted_ = communicator->lastLike(call_);
    if (counted_ == nullptr) return;
    call_.arguments.sequence = counted_->arguments.sequence + 1;
    countedBefore_ = std::exchange(*counted_, call_);
  }

  std::int64_t ask(std::size_t symbol, const char* name) const {
    void* real = gRccl.find(symbol, name, call_.span.site);
    int answer = 0;
    const bool hasAnswer =
        real != nullptr && reinterpret_cast<int (*)(Word, int*)>(real)(word('C'), &answer) == 0;
    return hasAnswer ? answer : CollectiveArguments::kNone;
  }

  void addCommunicators(Word handleBefore) {
    constexpr std::size_t kMostPromised = 256;
    if (made_.id == 0) return;
    const bool makesAll = call_.span.is(SpanRole::Join) && !has('r');
    for (std::int64_t rank = 0; rank < (makesAll ? made_.size : 1); ++rank) {
      if (makesAll) made_.rank = rank;
      const Word* handle = newHandles() + rank;
      if (*handle != 0 && (tGroup.depth == 0 || *newHandles() != handleBefore)) {
        all_.add(*handle, made_);
      } else if (tGroup.depth > 0 && tGroup.promisedCount < kMostPromised) {
        if (tGroup.promised == nullptr)
          tGroup.promised = static_cast<Promised*>(std::calloc(kMostPromised, sizeof(Promised)));
        if (tGroup.promised != nullptr) tGroup.promised[tGroup.promisedCount++] = {handle, made_};
      }
    }
  }

  void endGroup(bool isAccepted) {
    if (--tGroup.depth > 0) return;
    for (const auto& [handle, communicator] : std::span(tGroup.promised, tGroup.promisedCount)) {
      if (isAccepted && *handle != 0 && all_.find(*handle) == nullptr) all_.add(*handle, communicator);
    }
    std::free(tGroup.promised);
    tGroup = {};
  }

  Communicators& all_;
  const RcclSymbol& symbol_;
  const RcclWords& words_;
  CollectiveCall call_;
  Communicator made_;
  CollectiveCall* counted_ = nullptr;
  CollectiveCall countedBefore_;
};

[[gnu::noinline]] Word callRccl(const RcclSymbol& symbol, const RcclWords& words, Word caller) {
  void* real = gRccl.find(symbol.number, symbol.name, caller);
  if (real == nullptr) return kSystemError;
  ThreadSpans& thread = tSpans;
  const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  Communicators* all = thread.isInsideCall(frame) ? nullptr : communicators();
  if (all == nullptr) return forward(real, words);
  thread.frame = frame;
  return RcclCall(*all, symbol, words, caller).make(real, thread);
}

}  // namespace

void noteStreamInGroup(ThreadSpans& thread, std::int32_t stream) {
  const Communicators* all = gCommunicators;
  if (all == nullptr || tGroup.depth != 1 || tGroup.firstCall == 0 || stream == thread.call.stream) return;
  const Word last = all->lastCallNumber();
  for (Word number = std::max(tGroup.firstCall, last - std::min(last, kKeptCollectives)); number <= last;
       ++number) {
    const CollectiveCall* call = all->callNumbered(number);
    if (call == nullptr || call->arguments.group != tGroup.firstCall || call->span.stream != stream) continue;
    const Span span{thread.call.site, number, stream, thread.call.id};
    thread.endCall(0);
    thread.call = span;
    return thread.beginCall();
  }
}

#define HSAREPLAY_ROW(X) \
  X a, X b, X c, X d, X e, X f, X g, X h, X i, X j, X k, X l, X m, X n, X o, X p, X q, X r, X s, X t, X u, X v

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses): these have RCCL's names.
#pragma GCC visibility push(default)
extern "C" {

#define HIP(...)
#define ALIAS(...)
#define ROCTX(...)
#define RCCL(id, name, role, parameters)                                                           \
  Word wrap_##name(HSAREPLAY_ROW(Word)) {                                                          \
    static constexpr RcclSymbol kSymbol{kCommUserRank + 1 + __COUNTER__ - kFirstOfRccl, #name, id, \
                                        parameters};                                               \
    return callRccl(kSymbol, {HSAREPLAY_ROW()}, HSAREPLAY_CALLER);                                 \
  }                                                                                                \
  asm(".symver wrap_" #name ", " #name "@HSAREPLAY_SPANS");
#include "rocm/hip/spans.def"
#undef RCCL
#undef ROCTX
#undef ALIAS
#undef HIP
static_assert(kCommUserRank + __COUNTER__ - kFirstOfRccl < RealFunctions::kMostSymbols);

void hsareplay_spans_collectives(void (*visit)(const CollectiveCall& call, void* context), void* context) {
  if (const Communicators* all = gCommunicators) all->visitCalls(visit, context);
}

const Span* hsareplay_spans_rccl_call_of(std::int32_t tid) {
  const Communicators* all = gCommunicators;
  return all != nullptr ? all->openCallOf(tid) : nullptr;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)

}  // namespace hsareplay::capture
