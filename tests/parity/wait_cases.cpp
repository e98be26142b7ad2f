// Waiting for one signal, for several and for a group, and the handler thread.
#include <thread>

#include "tests/parity/objects.h"

namespace parity {
namespace {

constexpr auto kEq = HSA_SIGNAL_CONDITION_EQ;
constexpr auto kBlocked = HSA_WAIT_STATE_BLOCKED;

// The signal starts at 10, and another thread changes it.
void noteWakeUp(hsa_signal_condition_t condition, int64_t operand, void (*change)(hsa_signal_t)) {
  for (const hsa_wait_state_t state : {kBlocked, HSA_WAIT_STATE_ACTIVE}) {
    const Signal signal(10);
    const std::jthread other([&] {
      pauseBriefly();
      change(signal.raw());
    });
    NOTE(hsa_signal_wait_scacquire(signal.raw(), condition, operand, kForever, state));
  }
}

PARITY_CASE(wait, equal_by_a_store) {
  noteWakeUp(kEq, 3, [](hsa_signal_t s) { hsa_signal_store_relaxed(s, 3); });
}
PARITY_CASE(wait, not_equal_by_xor) {
  noteWakeUp(HSA_SIGNAL_CONDITION_NE, 10, [](hsa_signal_t s) { hsa_signal_xor_relaxed(s, 1); });
}
PARITY_CASE(wait, less_is_signed) {
  noteWakeUp(HSA_SIGNAL_CONDITION_LT, 10, [](hsa_signal_t s) { hsa_signal_subtract_relaxed(s, 20); });
}
PARITY_CASE(wait, at_least_by_add) {
  noteWakeUp(HSA_SIGNAL_CONDITION_GTE, 11, [](hsa_signal_t s) { hsa_signal_add_relaxed(s, 1); });
}
PARITY_CASE(wait, ended_by_and) {
  noteWakeUp(kEq, 2, [](hsa_signal_t s) { hsa_signal_and_relaxed(s, 3); });
}
PARITY_CASE(wait, ended_by_or) {
  noteWakeUp(kEq, 11, [](hsa_signal_t s) { hsa_signal_or_relaxed(s, 3); });
}
PARITY_CASE(wait, ended_by_exchange) {
  noteWakeUp(kEq, 0, [](hsa_signal_t s) { hsa_signal_exchange_relaxed(s, 0); });
}
PARITY_CASE(wait, ended_by_cas) {
  noteWakeUp(kEq, 0, [](hsa_signal_t s) { hsa_signal_cas_relaxed(s, 10, 0); });
}

PARITY_CASE(wait, goes_on_past_other_values) {
  noteWakeUp(kEq, 0, [](hsa_signal_t s) {
    for (int i = 0; i < 10; ++i) hsa_signal_subtract_screlease(s, 1);
  });
}

PARITY_CASE(wait, times_out_with_the_current_value) {
  const Signal signal(6);
  for (const uint64_t timeout : {0, 1, 1'000'000})
    NOTE(hsa_signal_wait_relaxed(signal.raw(), kEq, 0, timeout, kBlocked));
}

PARITY_CASE(wait, unknown_condition) {
  const Signal signal(6);
  NOTE(call<int64_t>("hsa_signal_wait_relaxed", signal.raw(), 4, int64_t{6}, kForever, kBlocked));
}

PARITY_CASE(wait, one_store_wakes_every_waiter) {
  const Signal signal(1);
  std::atomic<int> woken = 0;
  std::array<std::thread, 3> waiters;
  for (std::thread& waiter : waiters) {
    waiter = std::thread(
        [&] { woken += hsa_signal_wait_scacquire(signal.raw(), kEq, 5, kForever, kBlocked) == 5 ? 1 : 0; });
  }
  pauseBriefly();
  signal.set(5);
  for (std::thread& waiter : waiters) waiter.join();
  NOTE(woken.load());
}

// The signals start at 10, 20 and 30.
struct ThreeSignals {
  void noteWaitAny(std::array<int64_t, 3> operands, uint64_t timeout, uint32_t count = 3) {
    int64_t value = -1;
    NOTE(hsa_amd_signal_wait_any(count, handles.data(), conditions.data(), operands.data(), timeout, kBlocked,
                                 &value));
    NOTE(value);
  }

  void noteGroupWait(const char* function, std::array<int64_t, 3> operands) {
    hsa_signal_group_t group{};
    hsa_signal_t signal{};
    int64_t value = -1;
    NOTE(hsa_signal_group_create(3, handles.data(), 1, &cpu, &group));
    NOTE(call(function, group, conditions.data(), operands.data(), kBlocked, &signal, &value));
    note("member", std::ranges::find(handles, signal.handle, &hsa_signal_t::handle) - handles.begin());
    NOTE(value);
    NOTE(hsa_signal_group_destroy(group));
  }

  std::jthread clearLater(size_t index) const {
    return std::jthread([this, index] {
      pauseBriefly();
      hsa_signal_store_screlease(handles.at(index), 0);
    });
  }

  Signal first{10};
  Signal second{20};
  Signal third{30};
  std::array<hsa_signal_t, 3> handles{first.raw(), second.raw(), third.raw()};
  std::array<hsa_signal_condition_t, 3> conditions{kEq, kEq, kEq};
};

PARITY_CASE(wait_any, finds_the_one_that_holds) { ThreeSignals().noteWaitAny({0, 0, 30}, kForever); }
PARITY_CASE(wait_any, prefers_the_first) { ThreeSignals().noteWaitAny({0, 20, 30}, kForever); }
PARITY_CASE(wait_any, times_out) { ThreeSignals().noteWaitAny({0, 0, 0}, 1000); }
PARITY_CASE(wait_any, looks_once_with_no_time) { ThreeSignals().noteWaitAny({0, 20, 0}, 0); }
PARITY_CASE(wait_any, looks_at_no_more_than_the_count) { ThreeSignals().noteWaitAny({0, 0, 30}, 0, 2); }

PARITY_CASE(wait_any, mixed_conditions) {
  ThreeSignals signals;
  signals.conditions = {HSA_SIGNAL_CONDITION_LT, HSA_SIGNAL_CONDITION_NE, HSA_SIGNAL_CONDITION_GTE};
  signals.noteWaitAny({10, 20, 30}, kForever);
}

PARITY_CASE(wait_any, is_woken) {
  ThreeSignals signals;
  const std::jthread other = signals.clearLater(1);
  signals.noteWaitAny({0, 0, 0}, kForever);
}

PARITY_CASE(wait_any, one_signal_twice) {
  ThreeSignals signals;
  signals.handles[2] = signals.handles[0];
  signals.noteWaitAny({0, 0, 10}, kForever);
}

PARITY_CASE(wait_any, with_a_signal_that_has_no_interrupt) {
  const Signal quiet(1, HSA_AMD_SIGNAL_AMD_GPU_ONLY);
  ThreeSignals signals;
  signals.handles[2] = quiet.raw();
  const std::jthread other = signals.clearLater(2);
  signals.noteWaitAny({0, 0, 0}, kForever);
}

PARITY_CASE(wait_any, unknown_condition_counts_only_when_reached) {
  ThreeSignals signals;
  const uint32_t unknown = 4;
  std::memcpy(&signals.conditions[1], &unknown, sizeof unknown);
  signals.noteWaitAny({0, 20, 30}, kForever);
  signals.noteWaitAny({10, 20, 30}, kForever);
}

PARITY_CASE(wait_any, the_value_is_optional) {
  ThreeSignals signals;
  std::array<int64_t, 3> operands{0, 20, 0};
  NOTE(hsa_amd_signal_wait_any(3, signals.handles.data(), signals.conditions.data(), operands.data(),
                               kForever, kBlocked, nullptr));
}

PARITY_CASE_LATER(null_signals, are_passed_over) {
  ThreeSignals signals;
  signals.handles[0] = {};
  signals.noteWaitAny({20, 20, 20}, kForever);
  signals.handles[2] = {};
  std::array<int64_t, 3> operands{20, 20, 20};
  std::array<int64_t, 3> seen{-1, -1, -1};
  note("wait_all",
       call<uint32_t>("hsa_amd_signal_wait_all", 3, signals.handles.data(), signals.conditions.data(),
                      operands.data(), kForever, kBlocked, seen.data()));
  for (const int64_t value : seen) NOTE(value);
  signals.handles[1] = {};
  signals.noteWaitAny({20, 20, 20}, kForever);
}

PARITY_CASE(group, wait_relaxed) {
  ThreeSignals().noteGroupWait("hsa_signal_group_wait_any_relaxed", {0, 20, 30});
}
PARITY_CASE(group, wait_scacquire) {
  ThreeSignals().noteGroupWait("hsa_signal_group_wait_any_scacquire", {0, 0, 30});
}

PARITY_CASE(group, is_woken) {
  ThreeSignals signals;
  const std::jthread other = signals.clearLater(2);
  signals.noteGroupWait("hsa_signal_group_wait_any_scacquire", {0, 0, 0});
}

PARITY_CASE(group, unknown_condition) {
  ThreeSignals signals;
  std::memset(signals.conditions.data(), 1, sizeof signals.conditions);
  signals.noteGroupWait("hsa_signal_group_wait_any_relaxed", {10, 20, 30});
}

void noteGroupCreation(std::vector<hsa_signal_t> signals, std::vector<hsa_agent_t> consumers) {
  hsa_signal_group_t group{};
  NOTE(hsa_signal_group_create(static_cast<uint32_t>(signals.size()), signals.data(),
                               static_cast<uint32_t>(consumers.size()), consumers.data(), &group));
  if (group.handle != 0) NOTE(hsa_signal_group_destroy(group));
}

PARITY_CASE(group, of_no_signals) { noteGroupCreation({}, {cpu}); }
PARITY_CASE(group, for_no_consumers) { noteGroupCreation({Signal().raw()}, {}); }
PARITY_CASE(group, for_a_null_consumer) { noteGroupCreation({Signal().raw()}, {hsa_agent_t{}}); }
PARITY_CASE(group, of_a_null_signal) { noteGroupCreation({hsa_signal_t{}}, {cpu}); }
PARITY_CASE(group, of_a_stray_signal) { noteGroupCreation({hsa_signal_t{strayHandle()}}, {cpu}); }

PARITY_CASE(group, bad_handle) {
  for (const uint64_t handle : {uint64_t{0}, strayHandle()}) {
    hsa_signal_t signal{};
    int64_t value = 0;
    NOTE(hsa_signal_group_wait_any_relaxed({handle}, &kEq, &value, kBlocked, &signal, &value));
    NOTE(hsa_signal_group_destroy({handle}));
  }
}

// Asks to be called again until it has run `times` times.
struct Listener : NonCopyable {
  hsa_status_t listen(hsa_signal_t signal, hsa_signal_condition_t condition = kEq, int64_t operand = 0) {
    const auto handler = [](int64_t value, void* self) {
      auto& listener = *static_cast<Listener*>(self);
      const bool again = listener.calls + 1 < listener.times;
      listener.value = value;
      listener.thread = ::gettid();
      if (listener.action) listener.action();
      ++listener.calls;
      return again;
    };
    return hsa_amd_signal_async_handler(signal, condition, operand, handler, this);
  }

  void noteWhenDone() {
    awaitCount(calls, times);
    pauseBriefly();
    NOTE(calls.load());
    NOTE(value);
  }

  int times = 1;
  std::function<void()> action;
  std::atomic<int> calls = 0;
  int64_t value = -1;
  pid_t thread = 0;
};

void noteHandler(hsa_signal_condition_t condition, int64_t operand, int64_t miss, int64_t hit) {
  const Signal signal(miss);
  Listener listener;
  NOTE(listener.listen(signal.raw(), condition, operand));
  pauseBriefly();
  NOTE(listener.calls.load());
  signal.set(hit);
  listener.noteWhenDone();
}

PARITY_CASE(handler, on_equal) { noteHandler(kEq, 4, 5, 4); }
PARITY_CASE(handler, on_not_equal) { noteHandler(HSA_SIGNAL_CONDITION_NE, 4, 4, INT64_MIN); }
PARITY_CASE(handler, on_less) { noteHandler(HSA_SIGNAL_CONDITION_LT, 4, 4, -4); }
PARITY_CASE(handler, on_at_least) { noteHandler(HSA_SIGNAL_CONDITION_GTE, 4, -4, 4); }

PARITY_CASE(handler, runs_on_another_thread_if_it_already_holds) {
  const Signal signal(0);
  Listener listener;
  NOTE(listener.listen(signal.raw()));
  listener.noteWhenDone();
  NOTE(listener.thread == ::gettid());
}

PARITY_CASE(handler, runs_again_while_it_holds) {
  const Signal signal(0);
  Listener listener;
  listener.times = 5;
  OK(listener.listen(signal.raw()));
  listener.noteWhenDone();
}

PARITY_CASE(handler, can_rearm_its_signal) {
  const Signal signal(1);
  Listener listener;
  listener.times = 3;
  listener.action = [&] { signal.set(1); };
  OK(listener.listen(signal.raw()));
  for (int round = 1; round <= 3; ++round) {
    signal.set(0);
    awaitCount(listener.calls, round);
    pauseBriefly();
    NOTE(listener.calls.load());
  }
}

PARITY_CASE(handler, several_on_one_signal_share_a_thread) {
  const Signal signal(1);
  std::array<Listener, 3> listeners;
  for (Listener& listener : listeners) OK(listener.listen(signal.raw()));
  signal.set(0);
  for (Listener& listener : listeners) listener.noteWhenDone();
  NOTE(std::ranges::count(listeners, listeners[0].thread, &Listener::thread));
}

PARITY_CASE(handler, can_register_another) {
  const Signal signal(0);
  Listener outer;
  Listener inner;
  outer.action = [&] { NOTE(inner.listen(signal.raw())); };
  OK(outer.listen(signal.raw()));
  inner.noteWhenDone();
}

PARITY_CASE(handler, one_that_blocks_holds_up_the_others) {
  const Signal first(0);
  const Signal second(0);
  const Signal gate(2);
  Listener blocker;
  Listener other;
  blocker.action = [&] {
    gate.set(1);
    await(gate.raw());
  };
  OK(blocker.listen(first.raw()));
  await(gate.raw(), 1);
  OK(other.listen(second.raw()));
  pauseBriefly();
  NOTE(other.calls.load());
  gate.set(0);
  other.noteWhenDone();
}

PARITY_CASE(handler, is_woken_by_the_device) {
  const Signal done(1);
  const Queue queue;
  Listener listener;
  OK(listener.listen(done.raw()));
  submit(queue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, done.raw()));
  listener.noteWhenDone();
}

PARITY_CASE(handler, needs_an_interrupt) {
  NOTE(Listener().listen(Signal(1, HSA_AMD_SIGNAL_AMD_GPU_ONLY).raw()));
}

PARITY_CASE(handler, bad_arguments) {
  NOTE(hsa_amd_signal_async_handler(Signal().raw(), kEq, 0, nullptr, nullptr));
  NOTE(Listener().listen({}));
  NOTE(Listener().listen({strayHandle()}));
}

void countOnThread(void* listener) {
  static_cast<Listener*>(listener)->thread = ::gettid();
  ++static_cast<Listener*>(listener)->calls;
}

PARITY_CASE(async_function, runs_once_on_the_handler_thread) {
  const Signal signal(0);
  Listener handler;
  Listener function;
  OK(handler.listen(signal.raw()));
  NOTE(hsa_amd_async_function(countOnThread, &function));
  handler.noteWhenDone();
  function.noteWhenDone();
  NOTE(function.thread == handler.thread);
}

PARITY_CASE(async_function, run_in_the_order_given) {
  static std::string order;
  static std::atomic<int> calls;
  std::string letters = "abcdefgh";
  for (char& letter : letters) {
    OK(hsa_amd_async_function(
        [](void* which) {
          order += *static_cast<char*>(which);
          ++calls;
        },
        &letter));
  }
  awaitCount(calls, 8);
  NOTE(order);
}

PARITY_CASE(async_function, null) { NOTE(hsa_amd_async_function(nullptr, nullptr)); }

}  // namespace
}  // namespace parity
