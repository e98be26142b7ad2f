// What every part of the mock shares, and how a part refuses a call.
#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <xxhash.h>

#include <optional>
#include <string>

#include "mock_hsa/scheduler/scheduler.h"
#include "trace/event.h"

namespace hsareplay::mock {

using trace::toPointer;
using trace::toWord;
using trace::Word;

// Thrown from anywhere below an API function, whose result it becomes.
struct Refusal {
  hsa_status_t status;
};

inline constexpr auto kInvalidPool = static_cast<hsa_status_t>(HSA_STATUS_ERROR_INVALID_MEMORY_POOL);

inline void require(bool condition, hsa_status_t otherwise = HSA_STATUS_ERROR_INVALID_ARGUMENT) {
  if (!condition) throw Refusal{otherwise};
}

// What went into the digest. Objects go in by their serial numbers, never by their addresses.
enum class Happening : std::uint8_t {
  Call,
  SignalWrite,
  Doorbell,
  Launch,
  Completion,
  ReadIndex,
  Copy,
  Handler
};

// Outlives hsa_shut_down.
class Context {
 public:
  explicit Context(Scheduler& scheduler) : scheduler_(&scheduler) {}

  Scheduler& scheduler() const { return *scheduler_; }

  void note(Happening what, Word a, Word b = 0, Word c = 0) {
    const std::array<Word, 4> words{static_cast<Word>(what), a, b, c};
    digest_ = XXH3_64bits_withSeed(words.data(), sizeof words, digest_);
  }
  Word digest() const { return digest_; }

  Word nextSerial() { return serials_++; }

  void countDispatch() { ++dispatches_; }
  Word dispatches() const { return dispatches_; }

  // The system's timestamp, at 1 GHz. It does not start at 0, which programs take for "not set".
  Word timestamp() const { return kFirstTimestamp + scheduler_->now(); }

  void reportViolation(std::string what) {
    if (!violation_) violation_ = std::move(what);
    interrupt();
  }
  const std::optional<std::string>& violation() const { return violation_; }

  void awaitStall() {
    supervisor_ = &scheduler_->currentThread();
    if (!interrupted_) scheduler_->awaitStall();
    supervisor_ = nullptr;
    interrupted_ = false;
  }
  void interrupt() {
    interrupted_ = true;
    if (supervisor_ != nullptr) scheduler_->wake(*supervisor_);
  }

 private:
  // As CLOCK_BOOTTIME shows under the controlled scheduler.
  static constexpr Word kFirstTimestamp = 1'000'000'000'000;

  Scheduler* scheduler_;
  Word digest_ = 0;
  Word serials_ = 0;
  Word dispatches_ = 0;
  std::optional<std::string> violation_;
  Task* supervisor_ = nullptr;
  bool interrupted_ = false;
};

}  // namespace hsareplay::mock
