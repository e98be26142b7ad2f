// Finds the function that a wrapped call would have reached without the span library.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace hsareplay::capture {

class RealFunctions {
 public:
  static constexpr std::size_t kMostSymbols = 160;

  // `symbol` is a number for the name. Null if no loaded library has the function.
  void* find(std::size_t symbol, const char* name, std::uintptr_t caller) {
    void* function = global_[symbol].load(std::memory_order_relaxed);
    return function != nullptr ? function : findFor(symbol, name, caller);
  }

 private:
  using Table = std::array<std::atomic<void*>, kMostSymbols>;

  // A library that was opened with RTLD_LOCAL, as Python's extensions are, keeps its HIP to itself. Two such
  // libraries may have different ones.
  struct Caller {
    std::uintptr_t start = 0;
    std::atomic<std::uintptr_t> size = 0;  // Written last.
    Table functions{};
  };

  void* findFor(std::size_t symbol, const char* name, std::uintptr_t caller);

  Table global_{};
  std::array<Caller, 64> callers_{};
  std::atomic<std::size_t> callerCount_ = 0;
};

}  // namespace hsareplay::capture
