// A correct HSA program that is made from a seed. It prints a digest of what it observed, which depends on no
// timing, so it must print the same under every tool.
// Usage: generated_program CODE_OBJECT SEED
//
// It cannot deadlock, because:
// - work on a shared queue or a copy engine waits only for earlier work, or for a gate that its thread opens
//   without waiting for anything first;
// - what goes behind a gate fits into an idle queue of the thread's own;
// - a handler that blocks waits only for work that needs no handler.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cinttypes>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tests/generated/dice.h"
#include "tests/generated/newer_hsa.h"

namespace client {
namespace {

using Slot = std::array<uint64_t, 8>;

constexpr size_t kChunkBytes = 256;
constexpr unsigned kMostChunks = 12;

struct Shared {
  Code code;
  bool hasNewerFunctions = false;
  std::vector<hsa_queue_t*> queues;
  std::mutex queueCreation{};
  std::atomic<unsigned> kernels{0};
  std::atomic<unsigned> copies{0};
};

// One thread at a time does this. ROCr 6.3 adds each new queue to a list without a lock, and corrupts its
// heap when two threads meet there.
hsa_queue_t* makeQueue(Shared& shared, Dice& dice) {
  const std::lock_guard lock(shared.queueCreation);
  const uint32_t size = dice.oneIn(4) ? 128 : 64;
  if (dice.oneIn(2) || !shared.hasNewerFunctions) return createQueue(size);
  newer::QueueDescriptor descriptor{.ringBytes = size * 64, .priority = dice.between(0, 2)};
  OK(newer::createQueues(&descriptor, 1));
  return descriptor.queue;
}

template <class Packet>
Slot slotOf(hsa_packet_type_t type, bool hasBarrierBit, const Packet& packet) {
  auto slot = std::bit_cast<Slot>(packet);
  slot[0] |= headerOf(type, hasBarrierBit);
  return slot;
}

// Runs `body` on the runtime's handler thread when the signal is 0, and then decrements `returned`.
void whenZero(hsa_signal_t signal, hsa_signal_t returned, std::function<void()> body) {
  struct Handler {
    std::function<void()> body;
    hsa_signal_t returned;
  };
  const auto run = [](hsa_signal_value_t /*value*/, void* data) {
    const Handler handler = *static_cast<Handler*>(data);
    delete static_cast<Handler*>(data);
    handler.body();
    hsa_signal_subtract_screlease(handler.returned, 1);
    return false;
  };
  OK(hsa_amd_signal_async_handler(signal, HSA_SIGNAL_CONDITION_EQ, 0, run,
                                  new Handler{std::move(body), returned}));
}

// One thread's part: a few rounds, each of which ends with all of its work complete.
class Worker {
 public:
  Worker(Shared& shared, uint64_t seed) : shared_(shared), dice_(seed) {}

  uint64_t run() {
    for (hsa_queue_t*& queue : queues_) queue = makeQueue(shared_, dice_);
    for (unsigned rounds = dice_.between(2, 4); rounds > 0; --rounds) {
      constexpr std::array kRounds{&Worker::stream,     &Worker::stream,       &Worker::behindGate,
                                   &Worker::behindGate, &Worker::acrossQueues, &Worker::pipeline,
                                   &Worker::pipeline,   &Worker::withHandler,  &Worker::withHandlersBlocked};
      (this->*kRounds.at(dice_.between(0, kRounds.size() - 1)))();
      for (size_t i = 0; i < signalsInUse_; ++i) observe(hsa_signal_load_scacquire(signals_[i]));
      signalsInUse_ = 0;
      if (dice_.oneIn(3)) destroySignals();
      if (!dice_.oneIn(3)) continue;
      hsa_queue_t*& queue = queues_.at(dice_.between(0, 1));
      OK(hsa_queue_destroy(queue));
      queue = makeQueue(shared_, dice_);
    }
    for (hsa_queue_t* queue : queues_) OK(hsa_queue_destroy(queue));
    destroySignals();
    OK(hsa_amd_memory_pool_free(host_));
    OK(hsa_amd_memory_pool_free(device_));
    return digest_;
  }

 private:
  void observe(uint64_t value) { digest_ = Dice(digest_ ^ value).next(); }

  // Earlier rounds' signals are used again.
  hsa_signal_t signal(hsa_signal_value_t value) {
    if (signalsInUse_ == signals_.size()) {
      signals_.push_back(createSignal(value));
    } else {
      hsa_signal_store_screlease(signals_[signalsInUse_], value);
    }
    return signals_[signalsInUse_++];
  }

  void destroySignals() {
    for (const hsa_signal_t signal : signals_) OK(hsa_signal_destroy(signal));
    signals_.clear();
  }

  hsa_queue_t* ownQueue() { return queues_.at(dice_.between(0, 1)); }
  hsa_queue_t* anyQueue() {
    const auto pick = dice_.between(0, static_cast<unsigned>(shared_.queues.size()));
    return pick < shared_.queues.size() ? shared_.queues[pick] : ownQueue();
  }

  Slot kernel(hsa_signal_t completion, bool hasBarrierBit, hsa_signal_t dependency = {}) {
    ++shared_.kernels;
    const uint32_t grid = dice_.between(1, 500);
    if (dependency.handle != 0 || (dice_.oneIn(4) && shared_.hasNewerFunctions))
      return slotOf(HSA_PACKET_TYPE_VENDOR_SPECIFIC, hasBarrierBit,
                    newer::ExtendedDispatch{.clustersInX = grid,
                                            .kernel = shared_.code.kernel,
                                            .arguments = arguments(),
                                            .dependency = dependency,
                                            .completion = completion});
    hsa_kernel_dispatch_packet_t dispatch = dispatchOf(shared_.code, completion, grid);
    dispatch.kernarg_address = arguments();
    return slotOf(HSA_PACKET_TYPE_KERNEL_DISPATCH, hasBarrierBit, dispatch);
  }

  // `count` packets, which all wait for the dependency if there is one. `done` is 0 when all are complete.
  struct Work {
    std::vector<Slot> packets;
    hsa_signal_t done;
  };
  Work work(unsigned count, hsa_signal_t dependency = {}) {
    Work work{{}, signal(1)};
    hsa_signal_value_t completions = 0;
    const unsigned completesOneIn = dice_.oneIn(2) ? 1 : 8;
    for (unsigned i = 0; i < count; ++i) {
      const bool isLast = i + 1 == count;
      const hsa_signal_t completion = isLast || dice_.oneIn(completesOneIn) ? work.done : hsa_signal_t{};
      completions += completion.handle != 0 ? 1 : 0;
      const hsa_signal_t awaited = i == 0 ? dependency : hsa_signal_t{};
      const bool hasBarrierBit = isLast || (i == 1 && dependency.handle != 0) || !dice_.oneIn(4);
      if (awaited.handle != 0 ? shared_.hasNewerFunctions && dice_.oneIn(2) : !dice_.oneIn(5)) {
        work.packets.push_back(kernel(completion, hasBarrierBit, awaited));
      } else {
        const bool isOr = awaited.handle != 0 && dice_.oneIn(3);
        work.packets.push_back(slotOf(isOr ? HSA_PACKET_TYPE_BARRIER_OR : HSA_PACKET_TYPE_BARRIER_AND,
                                      hasBarrierBit, barrierOn(awaited, completion)));
      }
    }
    hsa_signal_store_screlease(work.done, completions);
    return work;
  }

  // In batches of slots that are reserved together and rung once. Some have their first header written last,
  // as HIP's graphs do.
  void submitAll(hsa_queue_t* queue, const Work& work) {
    const unsigned largest = std::array{1U, 8U, queue->size}.at(dice_.between(0, 2));
    for (size_t done = 0; done < work.packets.size();) {
      const size_t count =
          std::min<size_t>(dice_.between((largest + 1) / 2, largest), work.packets.size() - done);
      const bool isBackwards = dice_.oneIn(2);
      const uint64_t first = reserve(queue, count);
      for (size_t i = 0; i < count; ++i) {
        const size_t place = isBackwards ? count - 1 - i : i;
        const Slot& slot = work.packets[done + place];
        // A sleep keeps a wait for room out of the traces and off the processor.
        while (first + place - hsa_queue_load_read_index_scacquire(queue) >= queue->size)
          std::this_thread::sleep_for(std::chrono::microseconds(100));
        publish(queue, first + place, static_cast<uint16_t>(slot[0]), slot);
      }
      ring(queue, first + count - 1);
      done += count;
    }
  }

  uint64_t reserve(hsa_queue_t* queue, uint64_t count) {
    if (!dice_.oneIn(4)) return hsa_queue_add_write_index_screlease(queue, count);
    for (;;) {
      const uint64_t first = hsa_queue_load_write_index_relaxed(queue);
      if (hsa_queue_cas_write_index_scacq_screl(queue, first, first + count) == first) return first;
    }
  }

  unsigned ringful(const hsa_queue_t* queue) {
    return queue->size - dice_.between(0, dice_.oneIn(2) ? 4 : 60);
  }

  // Up to twice round a ring that other threads may use too.
  void stream() {
    hsa_queue_t* queue = anyQueue();
    const Work all = work(dice_.between(1, 2 * queue->size));
    submitAll(queue, all);
    await(all.done);
  }

  void behindGate() {
    hsa_queue_t* queue = ownQueue();
    const hsa_signal_t gate = signal(1);
    const Work held = work(ringful(queue), gate);
    submitAll(queue, held);
    observe(hsa_signal_load_scacquire(held.done));
    const auto open = [gate] { hsa_signal_store_screlease(gate, 0); };
    if (dice_.oneIn(2)) {
      open();
    } else if (dice_.oneIn(2)) {
      std::thread(open).join();
    } else {
      const hsa_signal_t returned = signal(1);
      whenZero(signal(0), returned, open);
      await(returned);
    }
    await(held.done);
    observe(hsa_queue_load_write_index_relaxed(queue));
  }

  // What waits is submitted before what it waits for.
  void acrossQueues() {
    const Work first = work(dice_.between(1, 20));
    const Work second = work(ringful(queues_[1]), first.done);
    submitAll(queues_[1], second);
    submitAll(queues_[0], first);
    await(second.done);
  }

  // Copies the chunks, one by one or as a batch, and returns the signal that is 0 when all have arrived.
  hsa_signal_t copy(char* to, char* from, unsigned chunks, hsa_signal_t dependency) {
    shared_.copies += chunks;
    const hsa_agent_t toAgent = to == device_ ? gpu : cpu;
    const hsa_agent_t fromAgent = to == device_ ? cpu : gpu;
    const bool isBatch = dice_.oneIn(2) && shared_.hasNewerFunctions;
    const hsa_signal_t done = signal(isBatch ? 1 : chunks);
    std::array<char*, kMostChunks> sources{};
    std::array<char*, kMostChunks> destinations{};
    for (unsigned i = 0; i < chunks; ++i) {
      sources.at(i) = from + i * kChunkBytes;
      destinations.at(i) = to + i * kChunkBytes;
      if (!isBatch)
        OK(hsa_amd_memory_async_copy(destinations.at(i), toAgent, sources.at(i), fromAgent, kChunkBytes, 1,
                                     &dependency, done));
    }
    const std::vector agents(chunks, toAgent);
    const std::vector sizes(chunks, kChunkBytes);
    const newer::CopyDescriptor batch{
        1, 0, chunks, done, sources.data(), fromAgent, agents.data(), destinations.data(), sizes.data()};
    if (isBatch) OK(newer::startCopies(&batch, 1, dependency));
    return done;
  }

  // Copies to the device, packets, and copies back, all behind one gate. Returns the last signal.
  hsa_signal_t startPipeline(unsigned chunks) {
    std::generate_n(host_, chunks * kChunkBytes, [this] { return static_cast<char>(dice_.next()); });
    hsa_queue_t* queue = ownQueue();
    const hsa_signal_t gate = signal(1);
    const Work middle = work(ringful(queue), copy(device_, host_, chunks, gate));
    submitAll(queue, middle);
    const hsa_signal_t back = copy(results(), device_, chunks, middle.done);
    observe(hsa_signal_load_scacquire(back));
    hsa_signal_store_screlease(gate, 0);
    return back;
  }

  void observeResults(unsigned chunks) {
    for (size_t i = 0; i < chunks * kChunkBytes; ++i) observe(static_cast<unsigned char>(results()[i]));
  }

  void pipeline() {
    const unsigned chunks = dice_.between(1, kMostChunks);
    await(startPipeline(chunks));
    observeResults(chunks);
  }

  // A handler submits the next work.
  void withHandler() {
    const Work first = work(dice_.between(1, 30));
    const Work second = work(dice_.between(1, 30));
    const hsa_signal_t returned = signal(1);
    hsa_queue_t* queue = anyQueue();
    hsa_queue_t* next = ownQueue();
    submitAll(queue, first);
    whenZero(first.done, returned, [&] { submitAll(next, second); });
    await(returned);
    await(second.done);
  }

  void withHandlersBlocked() {
    const hsa_signal_t entered = signal(1);
    const hsa_signal_t released = signal(1);
    const hsa_signal_t returned = signal(1);
    whenZero(signal(0), returned, [=] {
      hsa_signal_store_screlease(entered, 0);
      await(released);
    });
    await(entered);
    pipeline();
    hsa_signal_store_screlease(released, 0);
    await(returned);
  }

  char* results() const { return host_ + kMostChunks * kChunkBytes; }
  // The kernel's one argument points to a word that nothing else uses.
  void* arguments() const {
    auto** pointer = reinterpret_cast<char**>(results() + kMostChunks * kChunkBytes);
    if (*pointer == nullptr) *pointer = device_ + kMostChunks * kChunkBytes;
    return static_cast<void*>(pointer);
  }

  static constexpr size_t kBufferBytes = 3 * kMostChunks * kChunkBytes;

  Shared& shared_;
  Dice dice_;
  char* host_ = static_cast<char*>(memset(allocate(hostMemory(), kBufferBytes), 0, kBufferBytes));
  char* device_ = allocate(gpuMemory(), kBufferBytes);
  std::array<hsa_queue_t*, 2> queues_{};
  std::vector<hsa_signal_t> signals_;
  size_t signalsInUse_ = 0;
  uint64_t digest_ = 0;
};

}  // namespace
}  // namespace client

int main(int count, char** arguments) {
  using namespace client;
  EXPECT(count == 3);
  Dice dice(std::stoull(arguments[2]));
  start();
  Shared shared{loadCode(arguments[1]), newer::isPresent(), {}};
  for (unsigned i = dice.between(0, 2); i > 0; --i) shared.queues.push_back(makeQueue(shared, dice));

  std::vector<uint64_t> digests(dice.between(1, 4));
  std::vector<std::thread> threads;
  threads.reserve(digests.size());
  for (uint64_t& digest : digests)
    threads.emplace_back([&shared, &digest, seed = dice.next()] { digest = Worker(shared, seed).run(); });
  for (std::thread& thread : threads) thread.join();

  uint64_t digest = 0;
  for (const uint64_t part : digests) digest = Dice(digest ^ part).next();
  for (hsa_queue_t* queue : shared.queues) {
    digest = Dice(digest ^ hsa_queue_load_write_index_relaxed(queue)).next();
    OK(hsa_queue_destroy(queue));
  }
  if (!dice.oneIn(3)) OK(hsa_shut_down());
  printf("digest %016" PRIx64 " kernels %u copies %u\n", digest, shared.kernels.load(), shared.copies.load());
}
