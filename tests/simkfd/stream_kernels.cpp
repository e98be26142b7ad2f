// HIP's kernels behind hipStreamWriteValue and hipStreamWaitValue.
#include "simkfd.h"

namespace simkfd {
namespace {

template <class T>
const T* mappedAt(uint64_t address) {
  return static_cast<const T*>(tryTranslate(address, sizeof(T)));
}

struct StreamArguments {
  uint64_t narrow;  // The address of 32 bits, or 0.
  uint64_t wide;
  uint64_t value;
};

struct WaitArguments : StreamArguments {
  uint64_t comparison;
  uint64_t mask;
};

// A replay's stand-in kernels have the same names, and arguments that point nowhere.
template <class T>
T* placeAt(uint64_t address) {
  return address % sizeof(T) == 0 ? static_cast<T*>(tryTranslate(address, sizeof(T))) : nullptr;
}

template <class T>
bool isThere(uint64_t address, const WaitArguments& wait) {
  const T* place = placeAt<T>(address);
  if (place == nullptr) return true;
  const T found = __atomic_load_n(place, __ATOMIC_ACQUIRE);
  const T value = wait.value;
  const T mask = wait.mask;
  switch (wait.comparison) {
    case 0: return (found & mask) >= value;
    case 1: return (found & mask) == value;
    case 2: return (found & mask & value) != 0;
    case 3: return (~(found | value) & mask) != 0;
    default: return true;
  }
}

}  // namespace

void writeStreamValue(uint64_t kernarg) {
  const auto* write = mappedAt<StreamArguments>(kernarg);
  if (write == nullptr) return;
  if (auto* narrow = placeAt<uint32_t>(write->narrow)) {
    __atomic_store_n(narrow, write->value, __ATOMIC_RELEASE);
  } else if (auto* wide = placeAt<uint64_t>(write->wide)) {
    __atomic_store_n(wide, write->value, __ATOMIC_RELEASE);
  }
}

bool hasStreamValue(uint64_t kernarg) {
  const auto* wait = mappedAt<WaitArguments>(kernarg);
  if (wait == nullptr) return true;
  return wait->narrow != 0 ? isThere<uint32_t>(wait->narrow, *wait) : isThere<uint64_t>(wait->wide, *wait);
}

}  // namespace simkfd
