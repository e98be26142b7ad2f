// An HSA program that is made from a seed, with or without a hang. plant.h has the details.
// Usage: planted_hsa CODE_OBJECT SEED none|any|KIND
#include "tests/clients/hsa_client.h"
#include "tests/planted/plant.h"

// A wait's line must be that of its step.
#define WAIT(signal) \
  hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED)
#define POLL(call)                                                                   \
  [&] {                                                                              \
    while ((call) != 0) std::this_thread::sleep_for(std::chrono::microseconds(200)); \
  }()

namespace client {
namespace {

Code gCode;
Code gEndless;
// Queues are made before the threads start, so that their numbers are known.
std::vector<hsa_queue_t*> gQueues;
std::atomic<unsigned> gQueuesTaken = 0;

class PlantedWorker {
 public:
  void kernel(const Step& step) {
    const hsa_signal_t done = createSignal(1);
    launchSome(step);
    if (step.isBroken) {
      announce(step.kind, "hsa", "kernel endless");
      submit(queue_, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(gEndless, {}, kEndlessGrid));
    }
    launchSome(step);
    submit(queue_, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, done));
    finish(step, done);
  }

  void lostDoorbell(const Step& step) {
    const hsa_signal_t done = createSignal(1);
    work(step);
    const uint64_t index = hsa_queue_add_write_index_relaxed(queue_, 1);
    publish(queue_, index, headerOf(HSA_PACKET_TYPE_BARRIER_AND), barrierOn({}, done));
    step.isBroken ? announce(step.kind, "hsa", slot(index)) : ring(queue_, index);
    finish(step, done);
  }

  void unfilledSlot(const Step& step) {
    const hsa_signal_t done = createSignal(1);
    launchSome(step);
    const uint64_t index = hsa_queue_add_write_index_relaxed(queue_, 1);
    step.isBroken ? announce(step.kind, "hsa", slot(index))
                  : publish(queue_, index, headerOf(HSA_PACKET_TYPE_BARRIER_AND), barrierOn({}, {}));
    submit(queue_, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, done));
    finish(step, done);
  }

  void valueNeverWritten(const Step& step) {
    const hsa_signal_t value = createSignal(1);
    std::thread([&] {
      work(step);
      if (!step.isBroken) hsa_signal_store_screlease(value, 0);
    }).join();
    if (step.dice.oneIn(2)) {
      PLANT_IF(step, "hsa", WAIT(value));
    } else {
      PLANT_IF(step, "hsa", POLL(hsa_signal_load_scacquire(value)));
    }
  }

  void shutGate(const Step& step) {
    const hsa_signal_t gate = createSignal(1);
    const hsa_signal_t done = createSignal(1);
    launchSome(step);
    if (step.isBroken) announce(step.kind, "hsa", slot(hsa_queue_load_write_index_relaxed(queue_)));
    submit(queue_, HSA_PACKET_TYPE_BARRIER_AND, barrierOn(gate, {}));
    launchSome(step);
    submit(queue_, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, done));
    if (!step.isBroken) hsa_signal_store_screlease(gate, 0);
    finish(step, done);
  }

  void handlerNeedsLock(const Step& step) {
    struct Shared {
      const Step& step;
      hsa_signal_t counted = createSignal(2);
      std::mutex mutex{};
    } shared{step};
    const auto handler = [](hsa_signal_value_t /*value*/, void* data) {
      auto& [own, counted, mutex] = *static_cast<Shared*>(data);
      PLANT_IF(own, "hsa", mutex.lock());
      mutex.unlock();
      hsa_signal_store_screlease(counted, 0);
      return false;
    };
    std::unique_lock lock(shared.mutex);
    OK(hsa_amd_signal_async_handler(shared.counted, HSA_SIGNAL_CONDITION_LT, 2, handler, &shared));
    launchSome(step);
    submit(queue_, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, shared.counted));
    if (!step.isBroken) lock.unlock();
    finish(step, shared.counted);
  }

  void spinLock(const Step& step) {
    const hsa_signal_t lock = createSignal(1);
    work(step);
    if (!step.isBroken) hsa_signal_store_screlease(lock, 0);
    PLANT_IF(step, "hsa", POLL(hsa_signal_cas_scacquire(lock, 0, 1)));
  }

  void relock(const Step& step) {
    lockTwice(step, [&] { work(step); });
  }
  void lockOrder(const Step& step) {
    lockInTwoOrders(step, [&] { work(step); });
  }
  void atExit(const Step& step) {
    work(step);
    lockAtExit(step);
  }

 private:
  static void pause() { std::this_thread::sleep_for(std::chrono::microseconds(200)); }

  std::string slot(uint64_t index) const {
    return "queue#" + std::to_string(number_) + '[' + std::to_string(index) + ']';
  }

  void launchSome(const Step& step) {
    for (unsigned count = step.dice.between(0, 8); count > 0; --count)
      submit(queue_, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(gCode, {}, step.dice.between(1, 500)),
             !step.dice.oneIn(4));
  }

  static void finish(const Step& step, hsa_signal_t done) {
    if (step.dice.oneIn(3)) {
      for (uint64_t now = 0; hsa_signal_load_scacquire(done) != 0; pause())
        OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &now));
    } else {
      await(done);
    }
  }

  void work(const Step& step) {
    const hsa_signal_t done = createSignal(1);
    launchSome(step);
    submit(queue_, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, done));
    finish(step, done);
    OK(hsa_signal_destroy(done));
  }

  unsigned number_ = gQueuesTaken++;
  hsa_queue_t* queue_ = gQueues.at(number_);
};

}  // namespace
}  // namespace client

int main(int count, char** arguments) {
  using namespace client;
  EXPECT(count == 4);
  start();
  gEndless = gCode = loadCode(arguments[1]);
  hsa_executable_symbol_t symbol;
  OK(hsa_executable_get_symbol_by_name(gCode.executable, "endless.kd", &gpu, &symbol));
  OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &gEndless.kernel));
  gQueues = {createQueue(), createQueue(), createQueue()};
  runWorkers<PlantedWorker>({{"kernel", &PlantedWorker::kernel},
                             {"doorbell", &PlantedWorker::lostDoorbell},
                             {"slot", &PlantedWorker::unfilledSlot},
                             {"value", &PlantedWorker::valueNeverWritten},
                             {"gate", &PlantedWorker::shutGate},
                             {"handler_lock", &PlantedWorker::handlerNeedsLock},
                             {"spin_lock", &PlantedWorker::spinLock},
                             {"relock", &PlantedWorker::relock},
                             {"lock_order", &PlantedWorker::lockOrder},
                             {"exit", &PlantedWorker::atExit}},
                            arguments[2], arguments[3]);
  OK(hsa_shut_down());
}
