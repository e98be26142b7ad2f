#include "capture/tap/calls/call_recorder.h"

#include <hsa/hsa_ext_amd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <memory>
#include <optional>

#include "capture/tap/calls/call_scope.h"
#include "os/process/system_calls.h"
#include "rocm/api/attributes.h"
#include "trace/format/share_name.h"

namespace hsareplay::capture {
namespace {

using namespace trace;

struct Registration {
  TapContext* context = nullptr;
  const Function* function = nullptr;
  Origin origin = Origin::Program;  // A callback's calls belong to whoever registered it.
  trace::Tap tap = trace::Tap::Upper;
  Word number = 0;
  Entry callback = nullptr;
  Word data = 0;
};

std::atomic<Word> gNextNumber{kIteration + 1};

template <class... Words>
Word runCallback(const Registration& registration, Word data, Words... arguments) {
  const CallbackKind kind = registration.function->callback()->callback;
  const CallbackSignature signature = signatureOf(kind);
  std::array<Word, 1 + sizeof...(Words)> words{registration.number, arguments...};
  Bytes pointee;
  if (kind == CallbackKind::SystemEvent)
    pointee = {toPointer<const std::uint8_t>(words.back()), sizeof(hsa_amd_event_t)};
  for (std::size_t i = 1; i < words.size(); ++i) {
    const Type type = signature.params[i - 1];
    words[i] = type == Type::Opaque ? Word{words[i] != 0} : narrowed(type, words[i]);
  }
  ThreadLog& log = registration.context->logs.current();
  if (isOneOf<CallbackKind::SignalHandler, CallbackKind::AsyncFunction>(kind) &&
      registration.origin == Origin::Program && registration.tap == trace::Tap::Upper &&
      !registration.context->logs.abandoned()) {
    const Probing probing(log);
    log.guard([&] { registration.context->contents.beforeCallback(log); });
  }
  if (iteratesOverSymbols(*registration.function)) ++log.symbolCallbacks;
  CallScope scope(log, Kind::CallbackEnter, registration.origin, registration.tap, *registration.function,
                  words, pointee);
  const Word result = narrowed(signature.result, callEntry(registration.callback, arguments..., data));
  scope.end(result);
  return result;
}

template <class... Words>
Word trampoline(Words... arguments, Registration* registration) {
  const Word data = std::atomic_ref(registration->data).load(std::memory_order_acquire);
  const Word result = runCallback(*registration, data, arguments...);
  const CallbackKind kind = registration->function->callback()->callback;
  if (kind == CallbackKind::AsyncFunction || (kind == CallbackKind::SignalHandler && result == 0))
    delete registration;
  return result;
}

Entry trampolineFor(CallbackKind kind) {
  switch (signatureOf(kind).arity) {
    case 0: return toEntry<Word(Registration*)>(trampoline<>);
    case 1: return toEntry<Word(Word, Registration*)>(trampoline<Word>);
    case 2: return toEntry<Word(Word, Word, Registration*)>(trampoline<Word, Word>);
    default: return toEntry<Word(Word, Word, Word, Registration*)>(trampoline<Word, Word, Word>);
  }
}

// A deallocation callback is deregistered by its address, so each needs a trampoline of its own. Programs
// have one or two; any beyond these run unrecorded.
constexpr std::size_t kDeallocationSlots = 16;
std::mutex gDeallocationMutex;
std::array<Registration, kDeallocationSlots> gDeallocations;

template <std::size_t Slot>
void deallocationTrampoline(Word address, Word data) {
  runCallback(gDeallocations[Slot], data, address);
}

Word wrapDeallocation(Registration wanted, Word& callback) {
  static const auto kTrampolines = []<std::size_t... Slot>(std::index_sequence<Slot...>) {
    return std::array{toEntry(deallocationTrampoline<Slot>)...};
  }(std::make_index_sequence<kDeallocationSlots>{});
  const std::lock_guard lock(gDeallocationMutex);
  for (std::size_t slot = 0; slot < kDeallocationSlots; ++slot) {
    Registration& registration = gDeallocations[slot];
    if (registration.callback == nullptr) {
      registration = wanted;
      registration.function = &describe(FunctionId::hsa_amd_register_deallocation_callback);
      registration.number = gNextNumber++;
    }
    if (registration.callback != wanted.callback) continue;
    callback = toWord(kTrampolines[slot]);
    return registration.number;
  }
  return gNextNumber++;
}

// Puts a recording trampoline between the runtime and a callback of the program's. It lives for the duration
// of the call that takes the callback.
class CallbackWrap {
 public:
  // Replaces the callback and its data in `args`, if `function` has one and it is not null. If it throws,
  // `args` is unchanged.
  CallbackWrap(TapContext& context, const Function& function, Origin origin, trace::Tap tap, Args& args) {
    if (function.callback() == nullptr || args[function.callbackParam] == 0) return;
    Word& callback = args[function.callbackParam];
    Word& data = args.at(function.callbackParam + 1);
    const CallbackKind kind = function.callback()->callback;
    iteration_ = {&context, &function, origin, tap, kIteration, std::bit_cast<Entry>(callback), data};
    if (kind == CallbackKind::Deallocation) {
      // The upper tap's trampoline must reach the runtime as it is, to be found again.
      if (tap == trace::Tap::Lower && origin != Origin::Tool) return;
      number_ = wrapDeallocation(iteration_, callback);
      return;
    }
    Registration* registration = &iteration_;
    if (!isIterator(kind)) {
      registered_ = std::make_unique<Registration>(iteration_);
      registered_->number = gNextNumber++;
      registration = registered_.get();
    }
    number_ = registration->number;
    // Publishes the registration to the trampoline's thread. ROCr 6 orders the two with a spin lock, which
    // ThreadSanitizer cannot see.
    std::atomic_ref(registration->data).store(data, std::memory_order_release);
    callback = toWord(trampolineFor(kind));
    data = toWord(registration);
  }

  // What the trace holds in the callback's place; 0 if there is none.
  Word number() const { return number_; }

  // The call succeeded, so the runtime may call back at any time from now on.
  void keep() { static_cast<void>(registered_.release()); }

 private:
  Word number_ = 0;
  Registration iteration_;
  std::unique_ptr<Registration> registered_;
};

Bytes pointeeAt(Word address, Type type, Word count) {
  if (address == 0) return {};
  return {toPointer<const std::uint8_t>(address),
          std::min(count, kMaxPointeeBytes / sizeOf(type)) * sizeOf(type)};
}

void appendInputs(LiveSignals& signals, Buffer& data, const Function& function, const Args& args) {
  data.clear();
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (!param.isInput()) continue;
    Word count = param.length(args);
    if (param.perGroupMember) count = signals.membersOf(function.argument(args, Usage::Awaited));
    if (param.form == Form::Text && args[i] != 0)
      count = strnlen(toPointer<const char>(args[i]), kMaxPointeeBytes);
    // The runtime refuses a negative count before it reads the array.
    if (count > std::numeric_limits<std::int32_t>::max()) count = 0;
    appendPointee(data, pointeeAt(args[i], param.type, count));
  }
}

Bytes attributeWritten(const ApiEntries& runtime, const Function& function, std::size_t param,
                       const Args& args) {
  const std::size_t selector = function.storage[param].lengthParam;
  const AttributeInfo* info = findAttribute(function.storage[param].domain, args[selector]);
  // A code object's URI is a path, and not one that replay could use.
  if (info == nullptr || (info->lengthAttribute && info->check == Check::Timing)) return {};
  Word length = 0;
  if (info->lengthAttribute) {
    Args query = args;
    query[selector] = *info->lengthAttribute;
    query[param] = toWord(&length);
    runtime.call(function, query);
  }
  return attributeAt(*info, toPointer<const void>(args[param]), std::min(length, kMaxPointeeBytes));
}

// A real dmabuf has no position, and asking for it changes nothing. The calls are direct, to leave errno
// alone.
void appendShareName(Buffer& data, const Function& function, const Args& args) {
  const Word given = function.argument(args, Usage::ShareName);
  if (!function.sharesByDescriptor())
    return appendPointee(data, pointeeAt(given, Type::U8, sizeof(ShareName)));
  const long descriptor = function.exports() ? *toPointer<const int>(given) : static_cast<int>(given);
  struct stat status{};
  if (kernel::call(SYS_fstat, descriptor, reinterpret_cast<long>(&status)) != 0) return;
  const ShareName name{status.st_ino, asWord(std::max(kernel::call(SYS_lseek, descriptor, 0, SEEK_CUR), 0L))};
  appendPointee(data, bytesOf<Word>(name));
}

void appendOutputs(const ApiEntries& runtime, Buffer& data, const Function& function, const Args& args) {
  Bytes attribute;
  if (function.arity > 0 && function.params().back().form == Form::Attribute && args[function.arity - 1] != 0)
    attribute = attributeWritten(runtime, function, function.arity - 1, args);
  data.clear();
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (param.form == Form::Attribute) appendPointee(data, attribute);
    if (param.form != Form::Output) continue;
    const Word count = param.type == Type::Opaque      ? 0
                       : param.usage == Usage::Created ? 1
                                                       : param.length(args);
    appendPointee(data, pointeeAt(args[i], param.type, count));
  }
  if (function.shares()) appendShareName(data, function, args);
}

// The trace gets one callback for the whole iteration. Calls other than queries of symbols are recorded in
// it.
Word recordFolded(ThreadLog& log, trace::Tap tap, Origin origin, const Function& function, Args words,
                  const auto& invoke) {
  words[function.callbackParam] = kFoldedIteration;
  CallScope call(log, Kind::Enter, origin, tap, function, std::span(words).first(function.arity));
  // The callback's arguments are the call's first ones, and then the symbol, which is left null.
  Args callbackWords{kFoldedIteration};
  std::copy_n(words.begin(), function.callbackParam, callbackWords.begin() + 1);
  CallScope callback(log, Kind::CallbackEnter, origin, tap, function,
                     std::span(callbackWords).first(function.callbackParam + 2U));
  FoldedIteration folded{tap};
  const Scoped<FoldedIteration*> folding(log.folded, &folded);
  const Word result = invoke();
  fb::FoldedQueriesT queries;
  queries.count = folded.queries;
  log.writeDetail(origin, queries, tap);
  callback.end(result);
  call.end(result);
  return result;
}

}  // namespace

void logUnseenInit(ThreadLog& log) {
  CallScope(log, Kind::Enter, Origin::Program, trace::Tap::Upper, describe(FunctionId::hsa_init), {})
      .end(HSA_STATUS_SUCCESS);
}

Word recordCall(TapContext& context, trace::Tap tap, ThreadLog& log, Origin origin, const Function& function,
                Args& args, Word (*invoke)(void*, const Args&), void* callable) {
  Args words{};
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (param.keepsValue()) args[i] = narrowed(param.type, args[i]);
    words[i] = param.keepsValue() ? args[i] : Word{args[i] != 0};
  }
  if (log.symbolCallbacks >= kMostSymbolCallbacks && iteratesOverSymbols(function)) {
    const auto iterate = [&] { return invoke(callable, args); };
    return log.folded != nullptr ? iterate() : recordFolded(log, tap, origin, function, words, iterate);
  }
  std::optional<CallbackWrap> callback;
  log.setWriting(true);  // The scratch buffer is in use until the entry is written.
  log.guard([&] {
    if (const Word number = callback.emplace(context, function, origin, tap, args).number())
      words[function.callbackParam] = number;
    appendInputs(context.signals, log.scratch, function, args);
  });
  CallScope scope(log, Kind::Enter, origin, tap, function, std::span(words).first(function.arity),
                  log.scratch);
  // In the child of a fork, the sampler may have held the signals' lock.
  const bool keepsTrack = !context.logs.abandoned();
  if (keepsTrack) context.signals.beforeCall(function, args);
  const Word result = invoke(callable, args);
  scope.countUpdate(words, result);
  if (!function.succeeded(result)) {
    scope.end(result);
    return result;
  }
  if (callback) callback->keep();
  log.setWriting(true);
  log.guard([&] { appendOutputs(context.runtime, log.scratch, function, args); });
  scope.end(result, log.scratch);
  // ROCr has ways round the table, and so has a tool that no tap lies beneath: their signals may go unseen.
  if (keepsTrack && origin != Origin::Runtime && (origin == Origin::Program || tap == trace::Tap::Lower))
    log.guard([&] { context.signals.afterSuccess(function, args); });
  return result;
}

}  // namespace hsareplay::capture
