// How the checks follow HIP's calls, and the packets and copies that HIP submits in them.
#include "mock_hsa/checks/checks.h"
#include "mock_hsa/checks/hip_observer.h"

namespace hsareplay::mock {

void Checks::catchUp() {
  if (!checks_.any()) return;
  for (auto& [call, thread] : HipObservations::ofThisProcess().take()) {
    if (makers_.at(call.span.site) == CallMaker::Hip) continue;
    // Memory that a graph allocates is no object yet, and the graph may free it unseen.
    const bool isInGraph = call.hasSucceeded && call.allocates() && call.isAsync() &&
                           !runtime_.memory.find(call.created) &&
                           !runtime_.virtualMemory.isMapped(call.created, 1);
    // The functions that choose a pitch are not given a size.
    if (const auto made =
            call.allocates() && call.span.detail == 0 ? runtime_.memory.find(call.created) : nullptr)
      call.span.detail = made->start + made->size - call.created;
    if (!isInGraph) objects_.follow(call);
    if (followsOrder()) call.hasReturned ? leaveHip(call, thread) : enterHip(call, thread);
  }
  findings_.send();
}

OpenHipCall* Checks::openCall() {
  const auto found = openCalls_.find(HipObservations::thisThread());
  return found != openCalls_.end() ? &found->second.back() : nullptr;
}

void Checks::enterHip(const HipCall& call, Word thread) {
  OpenHipCall& open = openCalls_[thread].emplace_back(
      OpenHipCall{.call = call, .thread = thread, .isRccls = makers_.at(call.span.site) == CallMaker::Rccl});
  hip_.enter(open);
  const CheckedBuffers::Pointer buffer = call.frees() ? buffers_.find(call.words[0]) : nullptr;
  if (!buffer || buffer->start != call.words[0] || buffer->freed) return;
  // Another thread may get the memory before the call returns.
  buffer->freed = open.site();
  open.freed = buffer;
  hip_.submit(open, {{std::string(call.name()), open.site()},
                     {{buffer, {.kind = MemoryAccess::Kind::Free, .rows = {buffer->start}}}}});
}

void Checks::leaveHip(const HipCall& call, Word thread) {
  // The checks begin inside the program's first call.
  OpenHipCall open{.thread = thread};
  if (const auto calls = openCalls_.find(thread); calls != openCalls_.end()) {
    open = std::move(calls->second.back());
    calls->second.pop_back();
    if (calls->second.empty()) openCalls_.erase(calls);
  }
  open.call = call;
  if (open.freed && !call.hasSucceeded && !open.freed->isReleased) {
    open.freed->freed.reset();
    open.freed->accesses.clear();
  }
  if (!call.hasSucceeded) return;
  if (call.allocates()) adopt(call);
  // With a large BAR, HIP makes a small copy with the CPU. A call that is captured for a graph has no work
  // either.
  const std::string_view name = call.name();
  if (!open.hasWork && (name == "hipMemcpy" || name == "hipMemcpyHtoD" || name == "hipMemcpyDtoH")) {
    CheckedWork work{{"a copy", open.site()}};
    addTransfer(work, MemoryAccess::Kind::Read, {call.words[1]}, {call.words[2]});
    addTransfer(work, MemoryAccess::Kind::Write, {call.words[0]}, {call.words[2]});
    hip_.submit(open, std::move(work));
  }
  hip_.leave(open);
}

// HIP allocates for itself in the same calls, so only the result tells which memory is the program's.
void Checks::adopt(const HipCall& call) {
  const CheckedBuffers::Pointer made = buffers_.find(call.created);
  const std::shared_ptr<Allocation> allocation = runtime_.memory.find(call.created);
  if (call.name().find("Array") != std::string_view::npos || (!allocation && call.isAsync() && !made)) return;
  const Word size = call.span.detail;
  if (call.created != 0 && size != 0)
    buffers_.add({.start = call.created,
                  .size = size,
                  .created = {.span = call.span},
                  .isUsers = true,
                  .isLocked = allocation && allocation->locked});
}

void Checks::submitFromHip(OpenHipCall& open, CheckedWork work) {
  open.hasWork = true;
  open.mustWait = open.mustWait || work.usesUnknownMemory;
  work.operation.site = open.site();
  if (open.call.name() == "hipGraphLaunch")
    std::erase_if(work.uses, [](const CheckedWork::Use& use) { return use.buffer->freed.has_value(); });
  hip_.submit(open, std::move(work));
}

CheckedWork Checks::workOfHip(const OpenHipCall& open, const AqlPacket& packet) {
  const Symbol* kernel = runtime_.loader.kernelOf(packet);
  if (kernel == nullptr || open.isRccls) return {};
  if (!kernel->code.name.starts_with(kHipKernelPrefix)) {
    const bool isGraph = open.call.name() == "hipGraphLaunch";
    return launches_.check(*kernel, packet, open.site(),
                           isGraph ? LaunchCheck::Pools::AreUnseen : LaunchCheck::Pools::AreSeen);
  }
  const std::optional<Blit> blit = runtime_.device.effects.planOf(packet);
  if (!blit || isOneOf<Blit::Kind::WriteValue, Blit::Kind::WaitForValue>(blit->kind)) return {};
  CheckedWork work{{blit->reads() ? "a copy" : "a fill", {}}};
  if (blit->reads()) addTransfer(work, MemoryAccess::Kind::Read, blit->from, blit->extent);
  if (blit->writes()) addTransfer(work, MemoryAccess::Kind::Write, blit->to, blit->extent);
  return work;
}

// Threads share HIP's queues, and one's doorbell may hand the device another's packet. So a packet belongs to
// the call that has reserved its slot.
void Checks::submitReserved(OpenHipCall& open) {
  for (const auto& [handle, first, end] : std::exchange(open.reserved, {})) {
    Queue* queue = runtime_.queues.find(handle);
    if (queue == nullptr) continue;
    const amd_queue_t& abi = queue->abi();
    for (Word index = first; index < end && index - first < abi.hsa_queue.size; ++index) {
      const Word* slot =
          static_cast<const Word*>(abi.hsa_queue.base_address) + index % abi.hsa_queue.size * kPacketWords;
      AqlPacket packet;
      const bool isThere = index >= abi.read_dispatch_id && packet.loadFrom(slot);
      open.couldHaveWaited = !isThere || packet.completion() != 0;
      if (isThere && packet.isDispatch()) submitFromHip(open, workOfHip(open, packet));
    }
  }
}

}  // namespace hsareplay::mock
