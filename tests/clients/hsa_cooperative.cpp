// Two users share the GPU's cooperative queue. After both have destroyed it, the next request makes a new
// one.
#include <array>

#include "hsa_client.h"

int main() {
  using namespace client;
  start();
  const hsa_signal_t done = createSignal(0);
  for (int round = 0; round < 2; ++round) {
    std::array<hsa_queue_t*, 2> users{};
    for (hsa_queue_t*& queue : users)
      OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_COOPERATIVE, nullptr, nullptr, 0, 0, &queue));
    for (hsa_queue_t* queue : users) {
      hsa_signal_store_relaxed(done, 1);
      submit(queue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, done));
      await(done);
      OK(hsa_queue_destroy(queue));
    }
  }
  OK(hsa_signal_destroy(done));
  OK(hsa_shut_down());
}
