#include "mock_hsa/dbgapi/attachment.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

namespace hsareplay::mock {

using dbgapi::EventKind;
using dbgapi::Status;

Attachment::Attachment(DebugPort& port, FindDisassembler findDisassembler)
    : port_(port), findDisassembler_(std::move(findDisassembler)) {
  std::array<int, 2> ends{};
  demand(::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) == 0, Status::Error);
  notifier_ = {ends[0], "the notifier"};
  notifierWriteEnd_ = {ends[1], "the notifier"};
  if (port_.attach(notifierWriteEnd_.descriptor())) post({EventKind::Runtime});
}

Word Attachment::post(Event event) {
  events_.emplace(++lastEvent_, event);
  if (pending_.empty()) [[maybe_unused]]
    const ssize_t written = ::write(notifierWriteEnd_.descriptor(), "+", 1);
  pending_.push_back(lastEvent_);
  return lastEvent_;
}

Word Attachment::nextEvent() {
  if (pending_.empty()) refresh();
  if (pending_.empty()) return 0;
  const Word id = pending_.front();
  pending_.pop_front();
  if (const Event& next = events_.at(id); next.kind == EventKind::WaveStop)
    wave(next.wave).isSeenStopped = true;
  return id;
}

const Attachment::Event& Attachment::event(Word id) const {
  const auto found = events_.find(id);
  demand(found != events_.end() && (pending_.empty() || id < pending_.front()), Status::InvalidEventId);
  return found->second;
}

void Attachment::markProcessed(Word id) {
  if (const auto found = waves_.find(event(id).wave); found != waves_.end()) found->second.event = 0;
  events_.erase(id);
}

void Attachment::applyStops() {
  if (std::exchange(applied_, stops_) != stops_) port_.applyStops(stops_);
}

void Attachment::setStop(bool DebuggerStops::* which, bool stops) {
  stops_.*which = stops;
  applyStops();
}

std::vector<Word> Attachment::listCode() {
  std::vector<Word> ids;
  code_.clear();
  for (const DebuggedCode& code : port_.loadedCode()) {
    ids.push_back(codeIds_.try_emplace(code, codeIds_.size() + 1).first->second);
    code_.emplace(ids.back(), code);
  }
  return ids;
}

const DebuggedCode& Attachment::code(Word id) const {
  demand(code_.contains(id), Status::InvalidCodeObjectId);
  return code_.at(id);
}

void Attachment::noteCodeChanges() {
  const std::map<Word, DebuggedCode> before = code_;
  listCode();
  if (code_ != before) post({EventKind::CodeObjectListUpdated});
}

void Attachment::addKernel(const RunningKernel& running) {
  const auto waves = std::make_shared<KernelWaves>(running, findDisassembler_(running.processor));
  waves->kernel.stopReasons = 0;
  kernels_[running.id] = {waves, lastWave_ + 1};
  const Word pc = waves->pcFor(0);
  for (Word ordinal = 0; ordinal < waves->places().size(); ++ordinal)
    waves_[++lastWave_] = {waves, ordinal, pc};
}

void Attachment::trap(Kernel& kernel, const RunningKernel& running) {
  kernel.waves->kernel = running;
  const Word pc = kernel.waves->pcFor(running.stopReasons);
  const Word count = std::min(running.waves.stopped, kernel.waves->places().size());
  for (Word id = kernel.firstWave; id < kernel.firstWave + count; ++id) {
    if (!waves_.contains(id)) continue;
    wave(id).pc = pc;
    halt(id, running.stopReasons, running.awaitsDebugger);
  }
}

void Attachment::refresh() {
  std::set<Word> alive;
  for (const RunningKernel& running : port_.runningKernels()) {
    alive.insert(running.id);
    if (!kernels_.contains(running.id)) addKernel(running);
    Kernel& kernel = kernels_.at(running.id);
    if (running.stopReasons != 0 && kernel.waves->kernel.stopReasons == 0) trap(kernel, running);
  }
  std::erase_if(kernels_, [&](const auto& entry) {
    const auto& [id, kernel] = entry;
    if (alive.contains(id)) return false;
    for (Word i = 0; i < kernel.waves->places().size(); ++i) remove(kernel.firstWave + i);
    stops_.kernels.erase(id);
    return true;
  });
  applyStops();
}

// If the wave ends before the client has fetched its stop event, that event becomes a termination.
void Attachment::remove(Word id) {
  const auto gone = waves_.extract(id);
  if (gone && gone.mapped().isStopped && !gone.mapped().isSeenStopped)
    events_.at(gone.mapped().event).kind = EventKind::WaveCommandTerminated;
}

std::vector<Word> Attachment::listWaves() {
  refresh();
  std::vector<Word> ids;
  ids.reserve(waves_.size());
  for (const auto& [id, wave] : waves_) ids.push_back(id);
  return ids;
}

Attachment::Wave& Attachment::wave(Word id) {
  const auto found = waves_.find(id);
  demand(found != waves_.end(), Status::InvalidWaveId);
  return found->second;
}

const Attachment::Wave& Attachment::stoppedWave(Word id) {
  demand(wave(id).isSeenStopped, Status::WaveNotStopped);
  return wave(id);
}

void Attachment::halt(Word id, Word reasons, bool hasEvent) {
  Wave& halted = wave(id);
  halted.stopReasons = reasons;
  if (std::exchange(halted.isStopped, true)) return;
  halted.isSeenStopped = !hasEvent;
  halted.event = hasEvent ? post({EventKind::WaveStop, id}) : 0;
  ++kernels_.at(halted.kernel->kernel.id).stoppedWaves;
  stops_.kernels.insert(halted.kernel->kernel.id);
}

void Attachment::stop(Word id) {
  const Wave& asked = wave(id);
  demand(!asked.isSeenStopped, Status::WaveStopped);
  demand(!asked.isStopped, Status::WaveOutstandingStop);
  if (asked.kernel->places().size() - asked.ordinal <= asked.kernel->kernel.waves.ending) {
    waves_.erase(id);
    post({EventKind::WaveCommandTerminated, id});
    return;
  }
  halt(id, 0, true);
  applyStops();
}

void Attachment::resume(Word id, bool singleStep, bool deliversException) {
  demand(stoppedWave(id).event == 0, Status::WaveNotResumable);
  Wave& resumed = wave(id);
  RunningKernel& running = resumed.kernel->kernel;
  Kernel& kernel = kernels_.at(running.id);
  kernel.deliversException = kernel.deliversException || deliversException;
  resumed.isStopped = resumed.isSeenStopped = false;
  --kernel.stoppedWaves;
  if (singleStep) {
    resumed.pc = resumed.kernel->pcAfter(resumed.pc);
    halt(id, dbgapi::kStopSingleStep, true);
  }
  if (kernel.stoppedWaves > 0) return;
  if (std::exchange(running.awaitsDebugger, false))
    port_.releaseException(running.id, kernel.deliversException);
  stops_.kernels.erase(running.id);
  applyStops();
}

}  // namespace hsareplay::mock
