// The second process of a job's cases. It is forked before hsa_init, so it has a runtime of its own and the
// same code. Its notes go under the current case.
//
//     const auto handle = inPeer([] { return exportSomething(); });
//     inPeer([handle] { NOTE(attach(handle)); });
//
// What a body captures and returns is copied as bytes, so it must not refer to the other process's memory.
#pragma once

#include <array>

#include "tests/parity/case.h"

namespace parity {

struct PeerRequest {
  using Bytes = std::array<char, 256>;

  void (*run)(Bytes&) = nullptr;
  Bytes bytes{};  // The body, and then its result.
};

// Both processes have called hsa_init when this returns. It returns in the first only.
void startWithPeer();
// Lets the peer exit, without tidying up.
void endPeer();

void sendToPeer(const PeerRequest& request, int descriptor);
PeerRequest::Bytes awaitPeer();
// In a body: the peer's copy of the descriptor that came with it.
int passedDescriptor();

// Does not wait. Call awaitPeer() later.
template <class Body>
void startInPeer(Body body, int descriptor = -1) {
  using Raw = std::array<char, sizeof(Body)>;
  static_assert(std::is_trivially_copyable_v<Body> && sizeof(Body) <= sizeof(PeerRequest::Bytes));
  PeerRequest request{[](PeerRequest::Bytes& bytes) {
    alignas(Body) Raw raw{};
    std::memcpy(raw.data(), bytes.data(), raw.size());
    const Body& copy = *reinterpret_cast<const Body*>(raw.data());
    if constexpr (std::is_void_v<decltype(copy())>) {
      copy();
    } else {
      const auto result = copy();
      static_assert(sizeof result <= sizeof bytes);
      std::memcpy(bytes.data(), static_cast<const void*>(&result), sizeof result);
    }
  }};
  std::memcpy(request.bytes.data(), &body, sizeof body);
  sendToPeer(request, descriptor);
}

template <class Body>
auto inPeer(Body body, int descriptor = -1) {
  startInPeer(body, descriptor);
  [[maybe_unused]] const PeerRequest::Bytes bytes = awaitPeer();
  if constexpr (!std::is_void_v<decltype(body())>) {
    decltype(body()) result{};
    std::memcpy(static_cast<void*>(&result), bytes.data(), sizeof result);
    return result;
  }
}

}  // namespace parity
