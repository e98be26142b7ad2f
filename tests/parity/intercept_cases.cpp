// Intercept queues, which only tools can make.
#include <functional>
#include <list>
#include <thread>

#include "tests/parity/objects.h"

namespace parity {
namespace {

using Barrier = hsa_barrier_and_packet_t;
using PacketWriter = void (*)(const void*, uint64_t);

hsa_status_t createIntercepted(hsa_agent_t agent, uint32_t size, hsa_queue_t** queue) {
  return call("hsa_amd_queue_intercept_create", agent, size, uint32_t{HSA_QUEUE_TYPE_MULTI}, nullptr, nullptr,
              UINT32_MAX, UINT32_MAX, queue);
}

struct Intercepted : NonCopyable {
  using Body =
      std::function<void(const Barrier* packets, uint64_t count, uint64_t index, PacketWriter write)>;

  Intercepted() { OK(createIntercepted(gpu, 64, &raw)); }
  ~Intercepted() { OK(hsa_queue_destroy(raw)); }

  static void handle(const void* packets, uint64_t count, uint64_t index, void* body, PacketWriter write) {
    (*static_cast<Body*>(body))(static_cast<const Barrier*>(packets), count, index, write);
  }
  void add(Body body) {
    OK(call("hsa_amd_queue_intercept_register", raw, handle, &bodies.emplace_back(std::move(body))));
  }
  void barrier(hsa_signal_t dependency, hsa_signal_t completion) const {
    submit(raw, HSA_PACKET_TYPE_BARRIER_AND, barrierOn(dependency, completion));
  }
  // Writes a barrier packet without ringing the doorbell.
  uint64_t stage(hsa_signal_t completion) const {
    const uint64_t index = hsa_queue_add_write_index_relaxed(raw, 1);
    publish(raw, index, headerOf(HSA_PACKET_TYPE_BARRIER_AND), barrierOn({}, completion));
    return index;
  }

  hsa_queue_t* raw = nullptr;
  std::list<Body> bodies;
};

PARITY_CASE(intercept, creation_checks_its_arguments) {
  hsa_queue_t* queue = nullptr;
  NOTE(createIntercepted(gpu, 64, nullptr));
  NOTE(createIntercepted({0}, 64, &queue));
  NOTE(createIntercepted(cpu, 64, &queue));
  for (const uint32_t size : {0U, 2U, 63U, 1U << 30}) NOTE(createIntercepted(gpu, size, &queue));
}

PARITY_CASE(intercept, registration_checks_its_arguments) {
  const Queue plain;
  const Intercepted queue;
  NOTE(call("hsa_amd_queue_intercept_register", plain.raw, Intercepted::handle, nullptr));
  NOTE(call("hsa_amd_queue_intercept_register", queue.raw, nullptr, nullptr));
  NOTE(call("hsa_amd_queue_intercept_register", nullptr, Intercepted::handle, nullptr));
}

PARITY_CASE(intercept, looks_like_a_queue_with_a_user_signal_for_a_doorbell) {
  const Intercepted queue;
  NOTE(queue.raw->size);
  NOTE(queue.raw->type);
  NOTE(queue.raw->features);
  NOTE(*reinterpret_cast<const int64_t*>(queue.raw->doorbell_signal.handle));
  NOTE(static_cast<const Barrier*>(queue.raw->base_address)[63].header);
  NOTE(hsa_amd_queue_set_priority(queue.raw, HSA_AMD_QUEUE_PRIORITY_HIGH));
  NOTE(hsa_amd_profiling_set_profiler_enabled(queue.raw, 1));
}

PARITY_CASE(intercept, without_a_handler_packets_pass) {
  const Signal done;
  const Intercepted queue;
  queue.barrier({}, done);
  await(done);
  NOTE(hsa_queue_load_read_index_relaxed(queue.raw));
}

PARITY_CASE(intercept, a_batch_comes_one_packet_at_a_time_on_the_ringing_thread) {
  const Signal done(3);
  Intercepted queue;
  queue.add([caller = std::this_thread::get_id()](const Barrier* packets, uint64_t count, uint64_t index,
                                                  PacketWriter write) {
    NOTE(count);
    NOTE(index);
    NOTE(std::this_thread::get_id() == caller);
    write(packets, count);
  });
  queue.stage(done);
  queue.stage(done);
  ring(queue.raw, queue.stage(done));
  await(done);
}

// The last batch wraps round the ring's end. Each packet carries its index in a reserved word.
PARITY_CASE_LATER(batch, of_every_packet_that_is_ready) {
  const Signal done(0);
  Intercepted queue;
  queue.add([](const Barrier* packets, uint64_t count, uint64_t index, PacketWriter write) {
    note("batch", std::to_string(count) + " from " + std::to_string(index));
    for (uint64_t i = 0; i < count; ++i) EXPECT(packets[i].reserved2 == index + i);
    write(packets, count);
  });
  for (const uint64_t count : {1, 59, 8, 64}) {
    done.set(static_cast<int64_t>(count));
    const uint64_t first = hsa_queue_add_write_index_relaxed(queue.raw, count);
    Barrier packet = barrierOn({}, done);
    for (packet.reserved2 = first; packet.reserved2 < first + count; ++packet.reserved2)
      publish(queue.raw, packet.reserved2, headerOf(HSA_PACKET_TYPE_BARRIER_AND), packet);
    ring(queue.raw, first + count - 1);
    await(done);
  }
}

// One batch of four barriers with a signal each, whose third signal is then awaited.
void awaitThirdOfBatch(const std::function<void(const Barrier*, uint64_t index, PacketWriter)>& onPacket) {
  const std::array<Signal, 4> done{Signal(), Signal(), Signal(), Signal()};
  Intercepted queue;
  queue.add([&](const Barrier* packets, uint64_t count, uint64_t index, PacketWriter write) {
    for (uint64_t i = 0; i < count; ++i) onPacket(packets + i, index + i, write);
  });
  for (const Signal& signal : done) queue.stage(signal);
  ring(queue.raw, done.size() - 1);
  await(done[2]);
}

PARITY_CASE_LATER(stuck_batch, behind_a_barrier_of_the_tools) {
  const Signal never;
  awaitThirdOfBatch([&](const Barrier* packet, uint64_t index, PacketWriter write) {
    if (index == 0) return;
    std::array both{*packet, barrierOn(index == 1 ? never.raw() : hsa_signal_t{}, {})};
    both[1].header = headerOf(HSA_PACKET_TYPE_BARRIER_AND);
    write(both.data(), both.size());
  });
}

PARITY_CASE_LATER(stuck_batch, on_a_packet_that_the_tool_dropped) {
  awaitThirdOfBatch([](const Barrier* packet, uint64_t index, PacketWriter write) {
    if (index != 2) write(packet, 1);
  });
}

PARITY_CASE(intercept, the_doorbells_value_is_ignored) {
  const Signal done(2);
  const Intercepted queue;
  const uint64_t first = queue.stage(done);
  queue.stage(done);
  ring(queue.raw, first);
  NOTE(hsa_queue_load_read_index_relaxed(queue.raw));
  await(done);
}

PARITY_CASE(intercept, an_invalid_header_waits_for_the_next_doorbell) {
  const Signal done(2);
  const Intercepted queue;
  const uint64_t first = hsa_queue_add_write_index_relaxed(queue.raw, 1);
  ring(queue.raw, queue.stage(done));
  publish(queue.raw, first, headerOf(HSA_PACKET_TYPE_BARRIER_AND), barrierOn({}, done));
  pauseBriefly();
  NOTE(done.value());
  ring(queue.raw, first);
  await(done);
}

PARITY_CASE(intercept, the_read_index_advances_on_hand_over) {
  const Signal gate;
  const Signal done;
  const Intercepted queue;
  queue.barrier(gate, done);
  NOTE(hsa_queue_load_read_index_relaxed(queue.raw));
  NOTE(static_cast<const Barrier*>(queue.raw->base_address)->header & 0xff);
  gate.set(0);
  await(done);
}

PARITY_CASE(intercept, a_packet_that_is_not_written_is_dropped) {
  const Signal dropped;
  const Signal done;
  Intercepted queue;
  queue.add([](const Barrier* packets, uint64_t count, uint64_t index, PacketWriter write) {
    if (index > 0) write(packets, count);
  });
  queue.barrier({}, dropped);
  queue.barrier({}, done);
  await(done);
  NOTE(dropped.value());
}

PARITY_CASE(intercept, the_last_handler_runs_first_and_the_next_gets_all_that_it_wrote) {
  const Signal done(2);
  Intercepted queue;
  queue.add([](const Barrier* packets, uint64_t count, uint64_t index, PacketWriter write) {
    note("inner count", count);
    note("inner index", index);
    write(packets, count);
  });
  queue.add([](const Barrier* packets, uint64_t count, uint64_t, PacketWriter write) {
    note("outer count", count);
    const std::array twice{*packets, *packets};
    write(twice.data(), twice.size());
  });
  queue.barrier({}, done);
  await(done);
}

PARITY_CASE_63(intercept, the_writer_may_be_called_again) {
  const Signal done(3);
  Intercepted queue;
  queue.add([](const Barrier* packets, uint64_t count, uint64_t, PacketWriter write) {
    for (int i = 0; i < 3; ++i) write(packets, count);
  });
  queue.barrier({}, done);
  await(done);
  NOTE(hsa_queue_load_read_index_relaxed(queue.raw));
}

PARITY_CASE(intercept, what_overflows_is_handled_later_on_the_handler_thread) {
  const Signal gate;
  const Signal done(100);
  Intercepted queue;
  std::atomic<int> onCaller = 0;
  std::vector<uint64_t> order;
  queue.add([&, caller = std::this_thread::get_id()](const Barrier* packets, uint64_t count, uint64_t index,
                                                     PacketWriter write) {
    onCaller += std::this_thread::get_id() == caller ? 1 : 0;
    order.push_back(index);
    write(packets, count);
  });
  queue.barrier(gate, done);
  for (int i = 1; i < 100; ++i) queue.barrier({}, done);
  NOTE(hsa_queue_load_read_index_relaxed(queue.raw));
  gate.set(0);
  await(done);
  NOTE(onCaller.load());
  NOTE(order.size());
  NOTE(std::ranges::is_sorted(order));
}

PARITY_CASE_63(intercept, a_rewrite_larger_than_the_ring_goes_in_by_parts) {
  const Signal done(200);
  Intercepted queue;
  queue.add([](const Barrier* packets, uint64_t, uint64_t, PacketWriter write) {
    const std::vector many(200, *packets);
    write(many.data(), many.size());
  });
  queue.barrier({}, done);
  await(done);
  NOTE(hsa_queue_load_read_index_relaxed(queue.raw));
}

PARITY_CASE(intercept, a_doorbell_rung_inside_a_handler_is_deferred) {
  const Signal done;
  Intercepted inner;
  Intercepted outer;
  std::thread::id ranOn;
  inner.add([&](const Barrier* packets, uint64_t count, uint64_t, PacketWriter write) {
    ranOn = std::this_thread::get_id();
    write(packets, count);
  });
  outer.add([&](const Barrier*, uint64_t, uint64_t, PacketWriter) { inner.barrier({}, done); });
  outer.barrier({}, {});
  await(done);
  NOTE(ranOn == std::this_thread::get_id());
}

PARITY_CASE_63(intercept, a_marker_learns_the_hardwares_index_and_takes_no_slot) {
  const Signal done(2);
  Intercepted queue;
  queue.add([](const Barrier* packets, uint64_t, uint64_t, PacketWriter write) {
    const auto tell = +[](const uint64_t* marker, hsa_queue_t* hardware, uint64_t index) {
      NOTE(marker[2]);
      NOTE(hardware->size);
      NOTE(index);
    };
    const std::array<uint64_t, 8> marker{0xfe << 16, reinterpret_cast<uint64_t>(tell), 77};
    const std::array both{std::bit_cast<Barrier>(marker), *packets};
    write(both.data(), both.size());
  });
  queue.barrier({}, done);
  queue.barrier({}, done);
  await(done);
}

}  // namespace
}  // namespace parity
