// Fills and copies: which bytes move, when, and what is refused.
#include "tests/parity/objects.h"

namespace parity {
namespace {

constexpr size_t kCopyRoom = 3 * kPage;

// Memory of one kind, as the device and the host address it.
struct Place : NonCopyable {
  enum Kind : uint8_t { kHost, kDevice, kLocked, kUnknown };

  explicit Place(Kind which) : kind(which), buffer(which == kDevice ? gpuMemory() : hostMemory(), kCopyRoom) {
    host = address = kind >= kLocked ? pages.data : buffer.data;
    if (kind == kLocked)
      OK(hsa_amd_memory_lock(host, kCopyRoom, nullptr, 0, reinterpret_cast<void**>(&address)));
    std::memset(host, 0, kCopyRoom);
  }
  ~Place() {
    if (kind == kLocked) OK(hsa_amd_memory_unlock(host));
  }

  hsa_agent_t agent() const { return kind == kDevice ? gpu : cpu; }
  void noteBytesInIt() const { noteContents("contents", host, kCopyRoom); }

  Kind kind;
  Buffer buffer;
  Pages pages;
  char* host;
  char* address;
};

// A source with a pattern in it, an empty destination, and the copy's signal.
struct Route {
  explicit Route(Place::Kind source = Place::kHost, Place::Kind destination = Place::kDevice)
      : from(source), to(destination) {
    writePattern(from.host, kCopyRoom);
  }

  hsa_status_t copy(size_t size = kPage, const std::vector<hsa_signal_t>& after = {}, size_t toOffset = 0,
                    size_t fromOffset = 0) const {
    return hsa_amd_memory_async_copy(to.address + toOffset, to.agent(), from.address + fromOffset,
                                     from.agent(), size, static_cast<uint32_t>(after.size()), after.data(),
                                     done.raw());
  }

  hsa_status_t copyOnEngine(uint32_t engine, bool forceSdma = false, size_t size = kPage) const {
    return call("hsa_amd_memory_async_copy_on_engine", to.address, to.agent(), from.address, from.agent(),
                size, 0, nullptr, done.raw(), engine, forceSdma);
  }

  void noteOutcome(hsa_status_t status) const {
    NOTE(status);
    if (status == HSA_STATUS_SUCCESS) await(done.raw());
    to.noteBytesInIt();
  }

  void noteNothingHappens(hsa_status_t status) const {
    NOTE(status);
    pauseBriefly();
    NOTE(done.value());
    to.noteBytesInIt();
  }

  Place from;
  Place to;
  Signal done{1};
};

const Registration kRouteCases([] {
  const std::array<std::string, 4> names{"host", "device", "locked", "unknown"};
  const auto kinds = {Place::kHost, Place::kDevice, Place::kLocked, Place::kUnknown};
  for (const Place::Kind from : kinds) {
    for (const Place::Kind to : kinds) {
      const std::string route = names[from] + "_to_" + names[to];
      addCase("copy." + route, kNothing, [=] {
        const Route r(from, to);
        NOTE(hsa_memory_copy(r.to.host + 3, r.from.host + 5, kPage + 1));
        r.to.noteBytesInIt();
      });
      // Only the host reaches memory that is unknown, or locked memory by the host's address.
      if (from == Place::kUnknown || to == Place::kUnknown ||
          (from != Place::kDevice && to != Place::kDevice && from + to != 0))
        continue;
      addCase("async_copy." + route, kNothing, [=] {
        const Route r(from, to);
        r.noteOutcome(r.copy(2 * kPage - 1, {}, 7, 2));
      });
    }
    addCase("fill." + names[from], kNothing, [=] {
      const Place place(from);
      NOTE(hsa_amd_memory_fill(place.address + 12, 0x01020304, 1500));
      place.noteBytesInIt();
    });
  }
});

PARITY_CASE(copy, nothing) {
  const Route route;
  NOTE(hsa_memory_copy(route.to.host, route.from.host, 0));
  route.to.noteBytesInIt();
}

PARITY_CASE(copy, null_arguments) {
  const Pages pages;
  NOTE(hsa_memory_copy(nullptr, pages.data, 1));
  NOTE(hsa_memory_copy(pages.data, nullptr, 0));
}

PARITY_CASE(fill, nothing) { NOTE(hsa_amd_memory_fill(Pages().data, 1, 0)); }
PARITY_CASE(fill, null) { NOTE(hsa_amd_memory_fill(nullptr, 1, 0)); }
PARITY_CASE(fill, misaligned) { NOTE(hsa_amd_memory_fill(Buffer(gpuMemory()).data + 2, 1, 1)); }

PARITY_CASE(fill, up_to_the_end_and_no_further) {
  const Place place(Place::kHost);
  NOTE(hsa_amd_memory_fill(place.host + 4, 1, kCopyRoom / 4));
  place.noteBytesInIt();
  NOTE(hsa_amd_memory_fill(place.host, 1, kCopyRoom / 4));
  place.noteBytesInIt();
}

PARITY_CASE(fill, into_the_rest_of_the_last_page) {
  for (const hsa_amd_memory_pool_t pool : {hostMemory(), gpuMemory()})
    NOTE(hsa_amd_memory_fill(Buffer(pool, 10).data, 1, 3));
}

PARITY_CASE(fill, locked_memory_by_the_hosts_address) {
  const Place place(Place::kLocked);
  NOTE(hsa_amd_memory_fill(place.host, 7, 10));
  place.noteBytesInIt();
}

PARITY_CASE(fill, host_memory_that_no_gpu_may_use) {
  void* address = nullptr;
  OK(hsa_amd_memory_pool_allocate(hostMemory(), kPage, 0, &address));
  NOTE(hsa_amd_memory_fill(address, 0x01020304, 2));
  noteBytes("filled", address, 8);
  OK(hsa_amd_memory_pool_free(address));
}

PARITY_CASE(async_copy, one_byte) {
  const Route route;
  route.noteOutcome(route.copy(1, {}, 1, 2));
}

PARITY_CASE(async_copy, more_than_one_engine_command_holds) {
  const Buffer host(hostMemory(), (4 << 20) + 5);
  const Buffer device(gpuMemory(), host.size);
  const Signal done;
  for (size_t at = 0; at < host.size; at += 1 << 20) writePattern(host.data + at, 5);
  NOTE(hsa_amd_memory_async_copy(device.data, gpu, host.data, cpu, host.size, 0, nullptr, done.raw()));
  await(done.raw());
  NOTE(std::memcmp(device.data, host.data, host.size));
}

PARITY_CASE(async_copy, nothing_leaves_the_signal) {
  const Route route;
  route.noteNothingHappens(route.copy(0));
}

PARITY_CASE(async_copy, between_unknown_host_memory) {
  const Route route(Place::kUnknown, Place::kUnknown);
  route.noteOutcome(route.copy());
}

PARITY_CASE(async_copy, host_memory_moved_by_the_gpu) {
  const Route route(Place::kHost, Place::kHost);
  route.noteOutcome(hsa_amd_memory_async_copy(route.to.address, gpu, route.from.address, gpu, 100, 0, nullptr,
                                              route.done.raw()));
}

PARITY_CASE(async_copy, takes_one_off_its_signal) {
  for (const Place::Kind to : {Place::kHost, Place::kDevice}) {
    const Route route(Place::kHost, to);
    route.done.set(5);
    OK(route.copy());
    NOTE(hsa_signal_wait_scacquire(route.done.raw(), HSA_SIGNAL_CONDITION_NE, 5, kForever,
                                   HSA_WAIT_STATE_BLOCKED));
  }
}

void noteDependencies(Place::Kind from, Place::Kind to, size_t count) {
  const std::array<Signal, 7> gates{Signal(1), Signal(1), Signal(1), Signal(1),
                                    Signal(1), Signal(1), Signal(1)};
  const Route route(from, to);
  std::vector<hsa_signal_t> after(count);
  std::ranges::transform(gates.begin(), gates.begin() + static_cast<std::ptrdiff_t>(count), after.begin(),
                         &Signal::raw);
  const hsa_status_t status = route.copy(kPage, after);
  for (const hsa_signal_t gate : after) {
    route.noteNothingHappens(status);
    // A copy reads its source only when it runs.
    ++route.from.host[0];
    hsa_signal_store_screlease(gate, 0);
  }
  route.noteOutcome(status);
}

PARITY_CASE(async_copy, to_the_device_waits) { noteDependencies(Place::kHost, Place::kDevice, 1); }
PARITY_CASE(async_copy, from_the_device_waits_for_all) { noteDependencies(Place::kDevice, Place::kHost, 3); }
PARITY_CASE(async_copy, on_the_host_waits_for_all) { noteDependencies(Place::kHost, Place::kHost, 2); }
PARITY_CASE(async_copy, within_the_device_waits_for_more_than_a_barrier_holds) {
  noteDependencies(Place::kDevice, Place::kDevice, 7);
}

PARITY_CASE(async_copy, in_one_direction_keep_their_order) {
  const Signal gate(1);
  const Route held;
  const Route behind;
  OK(held.copy(kPage, {gate.raw()}));
  behind.noteNothingHappens(behind.copy());
  gate.set(0);
  behind.noteOutcome(HSA_STATUS_SUCCESS);
  NOTE(held.done.value());
}

void noteOvertaking(Place::Kind heldTo, Place::Kind from, Place::Kind to) {
  const Route held(Place::kHost, heldTo);
  const Route other(from, to);
  OK(held.copy(kPage, {other.done.raw()}));
  other.noteOutcome(other.copy());
  held.noteOutcome(HSA_STATUS_SUCCESS);
}

PARITY_CASE(async_copy, can_wait_for_a_later_one_the_other_way) {
  noteOvertaking(Place::kDevice, Place::kDevice, Place::kHost);
}
PARITY_CASE(async_copy, can_wait_for_a_later_one_within_the_device) {
  noteOvertaking(Place::kDevice, Place::kDevice, Place::kDevice);
}
PARITY_CASE(async_copy, on_the_host_can_wait_for_a_later_one) {
  noteOvertaking(Place::kHost, Place::kHost, Place::kHost);
}

PARITY_CASE(async_copy, null_addresses) {
  const Route route;
  NOTE(hsa_amd_memory_async_copy(nullptr, gpu, route.from.address, cpu, 1, 0, nullptr, route.done.raw()));
  NOTE(hsa_amd_memory_async_copy(route.to.address, gpu, nullptr, cpu, 1, 0, nullptr, route.done.raw()));
}

PARITY_CASE(async_copy, bad_agents) {
  const Route route;
  NOTE(hsa_amd_memory_async_copy(route.to.address, {}, route.from.address, cpu, 1, 0, nullptr,
                                 route.done.raw()));
  NOTE(hsa_amd_memory_async_copy(route.to.address, gpu, route.from.address, {strayHandle()}, 1, 0, nullptr,
                                 route.done.raw()));
}

PARITY_CASE(async_copy, bad_signals) {
  const Route route;
  for (const uint64_t handle : {uint64_t{0}, strayHandle()}) {
    NOTE(route.copy(1, {hsa_signal_t{handle}}));
    NOTE(hsa_amd_memory_async_copy(route.to.address, gpu, route.from.address, cpu, 1, 0, nullptr, {handle}));
  }
}

PARITY_CASE(async_copy, a_count_and_a_list_that_disagree) {
  const Route route;
  NOTE(hsa_amd_memory_async_copy(route.to.address, gpu, route.from.address, cpu, 0, 1, nullptr,
                                 route.done.raw()));
  NOTE(hsa_amd_memory_async_copy(route.to.address, gpu, route.from.address, cpu, 0, 0, &route.done,
                                 route.done.raw()));
}

void noteEngine(Place::Kind from, Place::Kind to, uint32_t engine, bool forceSdma = false) {
  const Route route(from, to);
  route.noteOutcome(route.copyOnEngine(engine, forceSdma));
}

PARITY_CASE_63(engine, first) { noteEngine(Place::kHost, Place::kDevice, 1); }
PARITY_CASE_63(engine, second) { noteEngine(Place::kDevice, Place::kHost, 2); }
PARITY_CASE_63(engine, against_its_usual_direction) { noteEngine(Place::kHost, Place::kDevice, 2); }
PARITY_CASE_63(engine, first_from_the_device) { noteEngine(Place::kDevice, Place::kHost, 1); }
PARITY_CASE_63(engine, none) { noteEngine(Place::kHost, Place::kDevice, 0); }
PARITY_CASE_63(engine, two_at_once) { noteEngine(Place::kHost, Place::kDevice, 3); }
PARITY_CASE_63(engine, one_that_the_gpu_lacks) { noteEngine(Place::kHost, Place::kDevice, 1 << 15); }
PARITY_CASE_63(engine, within_the_device) { noteEngine(Place::kDevice, Place::kDevice, 2); }
PARITY_CASE_63(engine, within_the_device_forced) { noteEngine(Place::kDevice, Place::kDevice, 2, true); }
PARITY_CASE_63(engine, between_host_memory) { noteEngine(Place::kHost, Place::kHost, 1); }

PARITY_CASE_63(engine, nothing_leaves_the_signal) {
  const Route route;
  route.noteNothingHappens(route.copyOnEngine(1, false, 0));
}

void noteEngineStatus(hsa_agent_t to, hsa_agent_t from) {
  uint32_t mask = 99;
  NOTE(call("hsa_amd_memory_copy_engine_status", to, from, &mask));
  NOTE(mask);
}

// An engine stays busy for a moment after its last signal, so these two need engines that were never used.
PARITY_CASE_WITH(kRocr63 | kOwnProcess, engine, status_of_every_direction) {
  start();
  for (const hsa_agent_t to : {cpu, gpu, hsa_agent_t{}}) {
    for (const hsa_agent_t from : {cpu, gpu}) noteEngineStatus(to, from);
  }
}

PARITY_CASE_WITH(kRocr63 | kOwnProcess, engine, status_while_copies_are_held) {
  start();
  const Signal gate(1);
  const Route in;
  const Route out(Place::kDevice, Place::kHost);
  for (const Route* route : {&in, &out}) {
    OK(route->copy(kPage, {gate.raw()}));
    noteEngineStatus(gpu, cpu);
    noteEngineStatus(cpu, gpu);
  }
  gate.set(0);
  for (const Route* route : {&in, &out}) await(route->done.raw());
}

struct Rectangle {
  hsa_dim3_t range{16, 4, 1};
  hsa_dim3_t fromCorner{};
  hsa_dim3_t toCorner{};
  size_t fromPitch = 64;
  size_t toPitch = 64;
  size_t slice = 1024;
  size_t baseOffset = 0;
  hsa_agent_t agent = gpu;
  hsa_amd_copy_direction_t direction = hsaHostToDevice;
};

hsa_status_t copyRectangle(const Route& route, const Rectangle& r,
                           const std::vector<hsa_signal_t>& after = {}) {
  const hsa_pitched_ptr_t to{route.to.address + r.baseOffset, r.toPitch, r.slice};
  const hsa_pitched_ptr_t from{route.from.address, r.fromPitch, r.slice};
  return hsa_amd_memory_async_copy_rect(&to, &r.toCorner, &from, &r.fromCorner, &r.range, r.agent,
                                        r.direction, static_cast<uint32_t>(after.size()), after.data(),
                                        route.done.raw());
}

void noteRectangle(const Rectangle& rectangle, Place::Kind from = Place::kHost,
                   Place::Kind to = Place::kDevice) {
  const Route route(from, to);
  route.noteOutcome(copyRectangle(route, rectangle));
}

PARITY_CASE(rectangle, flat) { noteRectangle({}); }
PARITY_CASE(rectangle, with_odd_corners) {
  noteRectangle({.range = {7, 3, 1}, .fromCorner = {3, 1, 0}, .toCorner = {9, 2, 0}});
}
PARITY_CASE(rectangle, between_pitches) { noteRectangle({.fromPitch = 16, .toPitch = 128}); }
PARITY_CASE(rectangle, with_depth) {
  noteRectangle({.range = {12, 5, 3}, .fromCorner = {4, 2, 1}, .toCorner = {0, 7, 2}});
}
PARITY_CASE(rectangle, of_whole_slices) { noteRectangle({.range = {64, 16, 2}}); }
PARITY_CASE(rectangle, flat_needs_no_slice) { noteRectangle({.slice = 0}); }
PARITY_CASE(rectangle, deep_needs_a_slice) { noteRectangle({.range = {16, 4, 2}, .slice = 0}); }
PARITY_CASE(rectangle, from_the_device) {
  noteRectangle({.direction = hsaDeviceToHost}, Place::kDevice, Place::kHost);
}
PARITY_CASE(rectangle, within_the_device) {
  noteRectangle({.direction = hsaDeviceToDevice}, Place::kDevice, Place::kDevice);
}
PARITY_CASE(rectangle, from_locked_memory) {
  noteRectangle({.fromCorner = {4, 70, 0}, .slice = 0}, Place::kLocked);
}
PARITY_CASE(rectangle, on_the_host) {
  noteRectangle({.direction = hsaHostToHost}, Place::kHost, Place::kHost);
}
PARITY_CASE(rectangle, by_the_host) { noteRectangle({.agent = cpu}); }
PARITY_CASE(rectangle, wider_than_its_pitch) { noteRectangle({.toCorner = {49, 0, 0}}); }
PARITY_CASE(rectangle, taller_than_its_slice) { noteRectangle({.fromCorner = {0, 13, 0}}); }
PARITY_CASE(rectangle, with_a_misaligned_base) { noteRectangle({.baseOffset = 2}); }
PARITY_CASE(rectangle, with_a_misaligned_pitch) { noteRectangle({.fromPitch = 62}); }
PARITY_CASE(rectangle, with_a_misaligned_slice) { noteRectangle({.slice = 1022}); }

PARITY_CASE(rectangle, empty_leaves_the_signal) {
  const Route route;
  for (const hsa_dim3_t range : {hsa_dim3_t{0, 1, 1}, {1, 0, 1}, {1, 1, 0}})
    route.noteNothingHappens(copyRectangle(route, {.range = range}));
}

PARITY_CASE(rectangle, waits) {
  const Signal gate(1);
  const Route route;
  route.noteNothingHappens(copyRectangle(route, {}, {gate.raw()}));
  gate.set(0);
  route.noteOutcome(HSA_STATUS_SUCCESS);
}

PARITY_CASE(rectangle, null_arguments) {
  const Route route;
  const hsa_pitched_ptr_t memory{route.to.address, 64, 0};
  const hsa_dim3_t zero{};
  for (size_t missing = 0; missing < 5; ++missing) {
    std::array<const void*, 5> a{&memory, &zero, &memory, &zero, &zero};
    a.at(missing) = nullptr;
    NOTE(call("hsa_amd_memory_async_copy_rect", a[0], a[1], a[2], a[3], a[4], gpu, hsaHostToDevice, 0,
              nullptr, route.done.raw()));
  }
}

void noteCopyTime(const Signal& signal) {
  hsa_amd_profiling_async_copy_time_t time{};
  NOTE(hsa_amd_profiling_get_async_copy_time(signal.raw(), &time));
  NOTE(time.start != 0 && time.end != 0);
}

void noteProfiledCopy(Place::Kind from, Place::Kind to) {
  const Route route(from, to);
  NOTE(hsa_amd_profiling_async_copy_enable(true));
  route.noteOutcome(route.copy());
  noteCopyTime(route.done);
  NOTE(hsa_amd_profiling_async_copy_enable(false));
}

PARITY_CASE(copy_time, to_the_device) { noteProfiledCopy(Place::kHost, Place::kDevice); }
PARITY_CASE(copy_time, within_the_device) { noteProfiledCopy(Place::kDevice, Place::kDevice); }
PARITY_CASE(copy_time, on_the_host) { noteProfiledCopy(Place::kHost, Place::kHost); }
PARITY_CASE(copy_time, of_an_unused_signal) { noteCopyTime(Signal()); }

PARITY_CASE(copy_time, while_profiling_is_off) {
  const Route route;
  route.noteOutcome(route.copy());
  noteCopyTime(route.done);
}

PARITY_CASE(copy_time, is_not_left_by_a_copy_that_did_not_run) {
  const Route route;
  OK(hsa_amd_profiling_async_copy_enable(true));
  NOTE(route.copy(0));
  noteCopyTime(route.done);
  OK(hsa_amd_profiling_async_copy_enable(false));
}

PARITY_CASE(copy_time, bad_arguments) {
  hsa_amd_profiling_async_copy_time_t time{};
  NOTE(hsa_amd_profiling_get_async_copy_time(Signal().raw(), nullptr));
  NOTE(hsa_amd_profiling_get_async_copy_time({}, &time));
  NOTE(hsa_amd_profiling_get_async_copy_time({strayHandle()}, &time));
}

}  // namespace
}  // namespace parity
