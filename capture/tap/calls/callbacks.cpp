#include "capture/tap/calls/callbacks.h"

#include <hsa/hsa_ext_amd.h>

#include "capture/tap/calls/call_scope.h"

namespace hsareplay::capture {
namespace {

using namespace trace;

// Every iteration is number 1, as its callbacks are nested in it and need no other link.
constexpr Word kIteration = 1;
std::atomic<Word> gNextNumber{kIteration + 1};

template <class... Words>
Word invoke(const Registration& registration, Word data, Words... arguments) {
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
  CallScope scope(registration.logs->current(), Kind::CallbackEnter, registration.origin, registration.tap,
                  *registration.function, words, pointee);
  const Word result = narrowed(signature.result, callEntry(registration.callback, arguments..., data));
  scope.end(result);
  return result;
}

template <class... Words>
Word trampoline(Words... arguments, Registration* registration) {
  const Word data = std::atomic_ref(registration->data).load(std::memory_order_acquire);
  const Word result = invoke(*registration, data, arguments...);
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
  invoke(gDeallocations[Slot], data, address);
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

}  // namespace

CallbackWrap::CallbackWrap(ThreadLogs& logs, const Function& function, Origin origin, trace::Tap tap,
                           Args& args) {
  if (function.callback() == nullptr || args[function.callbackParam] == 0) return;
  Word& callback = args[function.callbackParam];
  Word& data = args.at(function.callbackParam + 1);
  const CallbackKind kind = function.callback()->callback;
  iteration_ = {&logs, &function, origin, tap, kIteration, std::bit_cast<Entry>(callback), data};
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

}  // namespace hsareplay::capture
