#include <unistd.h>

#include <array>
#include <atomic>

#include "scenario.h"

namespace client {
namespace {

using std::string;

// Threads use signals as locks and counters, so that the results of their updates fix an order.
void atomics(const Code& /*code*/, const string& /*argument*/) {
  const hsa_signal_t lock = createSignal(0);
  const hsa_signal_t counter = createSignal(0);
  const hsa_signal_t token = createSignal(0);
  onThreads(4, [&](unsigned thread) {
    for (int i = 0; i < 2000; ++i) {
      while (hsa_signal_cas_scacquire(lock, 0, 1) != 0) sched_yield();
      hsa_signal_store_relaxed(counter, hsa_signal_load_relaxed(counter) + 1);
      hsa_signal_store_screlease(lock, 0);
      hsa_signal_exchange_scacq_screl(token, thread * 10'000 + i);
      hsa_signal_add_relaxed(token, 100'000);
    }
  });
  EXPECT(hsa_signal_exchange_relaxed(counter, 0) == 8000);
}

// Two threads hand one signal back and forth, each overwriting the value that the other waited for.
void pingPong(const Code& /*code*/, const string& /*argument*/) {
  const hsa_signal_t ball = createSignal(0);
  onThreads(2, [&](unsigned side) {
    for (int i = 0; i < 2000; ++i) {
      await(ball, side);
      hsa_signal_store_screlease(ball, 1 - side);
    }
  });
}

// A handler that stays registered, resets its own signal and launches the next kernel.
void handlerChain(const Code& code, const string& /*argument*/) {
  struct Chain {
    const Code& code;
    hsa_queue_t* queue;
    hsa_signal_t step;
    hsa_signal_t finished;
    int left;
  } chain{code, createQueue(), createSignal(1), createSignal(2), 100};
  const auto onStep = [](hsa_signal_value_t, void* data) {
    auto& c = *static_cast<Chain*>(data);
    if (--c.left == 0) {
      hsa_signal_subtract_screlease(c.finished, 1);
      return false;
    }
    hsa_signal_store_relaxed(c.step, 1);
    submit(c.queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(c.code, c.step));
    return true;
  };
  OK(hsa_amd_signal_async_handler(chain.step, HSA_SIGNAL_CONDITION_LT, 1, onStep, &chain));
  OK(hsa_amd_async_function(
      [](void* data) { hsa_signal_subtract_screlease(static_cast<Chain*>(data)->finished, 1); }, &chain));
  submit(chain.queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, chain.step));
  await(chain.finished);
}

// The program reuses a signal as soon as it has seen it complete, whether or not its handler has run.
void racingHandlers(const Code& code, const string& /*argument*/) {
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t done = createSignal(0);
  for (int i = 0; i < 500; ++i) {
    hsa_signal_store_relaxed(done, 1);
    OK(hsa_amd_signal_async_handler(
        done, HSA_SIGNAL_CONDITION_EQ, 0, [](hsa_signal_value_t, void*) { return false; }, nullptr));
    submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, done));
    await(done);
  }
}

void waitForAny(const Code& code, const string& /*argument*/) {
  hsa_queue_t* queue = createQueue();
  std::array signals{createSignal(1), createSignal(1)};
  std::array conditions{HSA_SIGNAL_CONDITION_EQ, HSA_SIGNAL_CONDITION_LT};
  std::array<hsa_signal_value_t, 2> values{0, 1};
  hsa_signal_group_t group;
  OK(hsa_signal_group_create(2, signals.data(), 1, &cpu, &group));
  hsa_signal_value_t seen = -1;
  EXPECT(hsa_amd_signal_wait_any(2, signals.data(), conditions.data(), values.data(), 1000,
                                 HSA_WAIT_STATE_ACTIVE, &seen) == ~0U);
  for (uint32_t i = 0; i < 40; ++i) {
    const uint32_t which = i / 2 % 2;
    submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, signals[which]));
    hsa_signal_t winner{};
    if (i % 2 == 0) {
      OK(hsa_signal_group_wait_any_scacquire(group, conditions.data(), values.data(), HSA_WAIT_STATE_BLOCKED,
                                             &winner, &seen));
      EXPECT(winner.handle == signals[which].handle);
    } else {
      EXPECT(hsa_amd_signal_wait_any(2, signals.data(), conditions.data(), values.data(), UINT64_MAX,
                                     HSA_WAIT_STATE_BLOCKED, nullptr) == which);
    }
    EXPECT(hsa_signal_exchange_relaxed(signals[which], 1) == 0);
  }
  OK(hsa_signal_group_destroy(group));
}

// Plain stores, which no call shows, release a barrier and end a wait.
void valuePointer(const Code& /*code*/, const string& /*argument*/) {
  hsa_signal_t gate;
  volatile hsa_signal_value_t* value = nullptr;
  OK(hsa_amd_signal_create(1, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &gate));
  OK(hsa_amd_signal_value_pointer(gate, &value));
  const hsa_signal_t done = createSignal(1);
  submit(createQueue(), HSA_PACKET_TYPE_BARRIER_AND, barrierOn(gate, done));
  *value = 0;
  await(done);
  *value = 7;
  await(gate, 7);
}

// Looks at two signals in turn, as often as the argument says, and then lets them change.
void polls(const Code& /*code*/, const string& count) {
  const hsa_signal_t gate = createSignal(1);
  const hsa_signal_t done = createSignal(1);
  submit(createQueue(), HSA_PACKET_TYPE_BARRIER_AND, barrierOn(gate, done));
  for (int left = std::stoi(count); left > 0; --left) {
    EXPECT(hsa_signal_load_relaxed(gate) == 1);
    EXPECT(hsa_signal_wait_relaxed(done, HSA_SIGNAL_CONDITION_EQ, 0, 0, HSA_WAIT_STATE_ACTIVE) == 1);
  }
  hsa_signal_store_screlease(gate, 0);
  while (hsa_signal_load_scacquire(done) != 0) sched_yield();
  OK(hsa_signal_destroy(done));
}

// Many short threads, whose rings and signal handles are reused.
void threadChurn(const Code& code, const string& /*argument*/) {
  hsa_queue_t* queue = createQueue();
  for (int round = 0; round < 50; ++round) {
    onThreads(6, [&](unsigned) {
      const hsa_signal_t done = createSignal(1);
      submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, done));
      await(done);
      OK(hsa_signal_destroy(done));
    });
  }
}

// A wait that outlasts far more events than replay looks ahead.
void longWait(const Code& code, const string& /*argument*/) {
  hsa_queue_t* queue = createQueue(4096);
  const hsa_signal_t done = createSignal(30'000);
  std::thread waiter([&] { await(done); });
  usleep(10'000);
  for (int i = 0; i < 30'000; ++i) submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, done));
  waiter.join();
}

}  // namespace

Scenarios signalScenarios() {
  return {{"atomics", atomics},
          {"ping_pong", pingPong},
          {"handler_chain", handlerChain},
          {"racing_handlers", racingHandlers},
          {"wait_any", waitForAny},
          {"value_pointer", valuePointer},
          {"polls", polls},
          {"thread_churn", threadChurn},
          {"long_wait", longWait}};
}

}  // namespace client
