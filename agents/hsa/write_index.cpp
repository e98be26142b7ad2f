#include "agents/hsa/write_index.h"

#include <thread>
#include <utility>

#include "rocm/api/decoding.h"

namespace hsareplay::agents {

Word WriteIndex::access(const Function& function, const Args& args) {
  const auto after = [&](Word before) {
    if (!writesIndex(function.role)) return before;
    if (before >= kTakingHold) return kNotHeld;
    return valueAfterWrite(function.role, before, operandOfWrite(function, args), expectedByWrite(args));
  };
  ++accesses_;
  Word before = held_;
  while (!held_.compare_exchange_weak(before, after(before))) {
  }
  if (before >= kTakingHold) before = api_.call(function, args);
  --accesses_;
  return before;
}

std::optional<Word> WriteIndex::held() const {
  const Word index = held_;
  return index < kTakingHold ? std::optional(index) : std::nullopt;
}

void WriteIndex::showAtLeast(Word index) {
  const Word shown = api_.call<FunctionId::hsa_queue_load_write_index_scacquire>(queue_);
  if (shown < index && held() >= index)
    api_.call<FunctionId::hsa_queue_cas_write_index_scacq_screl>(queue_, shown, index);
}

void WriteIndex::hold() {
  while (!held()) {
    Word expected = held_ = kTakingHold;
    // A handler on another thread may be about to change the runtime's index.
    while (accesses_ != 0) std::this_thread::yield();
    shown_ = api_.call<FunctionId::hsa_queue_load_write_index_scacquire>(queue_);
    if (held_.compare_exchange_strong(expected, shown_)) return;
  }
}

void WriteIndex::show(Word index) {
  if (std::exchange(shown_, index) != index)
    api_.call<FunctionId::hsa_queue_store_write_index_screlease>(queue_, index);
}

void WriteIndex::letGo() {
  for (Word index = held_; index < kTakingHold;) {
    show(index);
    if (held_.compare_exchange_strong(index, kNotHeld)) return;
  }
}

}  // namespace hsareplay::agents
