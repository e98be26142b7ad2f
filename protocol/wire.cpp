#include "protocol/wire.h"

#include <nlohmann/json.hpp>

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  // NOLINTBEGIN(readability-identifier-naming): the library looks these names up.
  static void to_json(json& to, const std::optional<T>& from) { to = from ? json(*from) : json(); }
  static void from_json(const json& from, std::optional<T>& to) {
    to = from.is_null() ? std::nullopt : std::optional(from.get<T>());
  }
  // NOLINTEND(readability-identifier-naming)
};

#define HSAREPLAY_FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE

namespace hsareplay {
HSAREPLAY_FIELDS(AqlPacket, words)
HSAREPLAY_FIELDS(HostThread, number, tid, wait, timed, object, caller, start, other, systemCall)
}  // namespace hsareplay

namespace hsareplay::trace {
HSAREPLAY_FIELDS(PacketLabel, index, part, origin, rewritten, originalCompletion)
}  // namespace hsareplay::trace

namespace hsareplay::protocol {

HSAREPLAY_FIELDS(CallSite, event, call, caller, passedOnAt, thread, function, origin)
HSAREPLAY_FIELDS(HangSnapshot::Awaited, signal, condition, operand)
HSAREPLAY_FIELDS(HangSnapshot::Thread, host, origin, runsHandlers, idle, handler, inTool, outer, call, polls,
                 callText, signals, queue, needsHandlerThread, needsQueueLockOf)
HSAREPLAY_FIELDS(HangSnapshot::Signal, handle, name, value, alive, exposed, created, written, completedSince)
HSAREPLAY_FIELDS(HangSnapshot::Queue, handle, name, size, idleRetries, awaitsRetry, lockHolder)
HSAREPLAY_FIELDS(HangSnapshot::Work, state, queue, engine, label, packet, kernel, submitted, completion,
                 blockers, detail)
HSAREPLAY_FIELDS(HangSnapshot::Handler, awaited, registered)
HSAREPLAY_FIELDS(HangSnapshot, threads, threadNames, signals, queues, work, handlers, active, toolCode, notes,
                 process)
HSAREPLAY_FIELDS(Violation::Step, what, site)
HSAREPLAY_FIELDS(Violation, rule, message, steps)

HSAREPLAY_FIELDS(GpuFault, queueStatus, address, faultReasons, stopReasons)
HSAREPLAY_FIELDS(WaveScript, count, stopped, ending, pc, registers, lds)
HSAREPLAY_FIELDS(KernelRule, source, name, launch, duration, behaviour, waitsFor, untilStarted, gpuFault,
                 counters, waves)
HSAREPLAY_FIELDS(MeasuredKernel, name, launches)
HSAREPLAY_FIELDS(Fault, source, kind, nth, count, function, status, limit, kernel, gpuFault, queue, packet,
                 time, sleepers, bug)
HSAREPLAY_FIELDS(Script, kernels, measured, faults, checksProtocol, hasKernelArguments, hangTimeout)
HSAREPLAY_FIELDS(Divergence, event, thread, function, call, field, recorded, replayed)
HSAREPLAY_FIELDS(ProcessResult, verdict, snapshot, violation, divergence, message, notes, lostControl,
                 endsReplay, complete, digest, dispatches)

using nlohmann::json;

Buffer toWire(const Script& script) { return json::to_cbor(script); }
Buffer toWire(const ProcessResult& notice) { return json::to_cbor(notice); }

Script scriptFromWire(Bytes bytes) { return json::from_cbor(bytes.data(), bytes.data() + bytes.size()); }
ProcessResult resultFromWire(Bytes bytes) {
  if (bytes.size() == sizeof(Crash) && bytes[0] == Crash::kMark) {
    std::array<std::uint8_t, sizeof(Crash)> copy{};
    std::ranges::copy(bytes, copy.begin());
    return {.verdict = Verdict::Crash, .crash = std::bit_cast<Crash>(copy)};
  }
  return json::from_cbor(bytes.data(), bytes.data() + bytes.size());
}

}  // namespace hsareplay::protocol
