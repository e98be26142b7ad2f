#include "agents/trace/backlog.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "agents/base/step_aside.h"
#include "os/error.h"

namespace hsareplay::agents {
namespace {

// The first byte of each record.
enum class Tag : std::uint8_t { PlainCall, Packet, Job };

// The call's arguments follow it, one word each.
struct CallRecord {
  Tag tag = Tag::PlainCall;
  FunctionId function{};
  std::uint32_t thread = 0;
  Word correlation = 0;
  Interval interval;
  Word result = 0;
};

struct PacketRecord {
  Tag tag = Tag::Packet;
  TimedPacket packet;  // The batch owns its kernel.
};

template <class Record>
Record takeRecord(Bytes& records) {
  Record record;
  std::memcpy(static_cast<void*>(&record), records.data(), sizeof record);
  records = records.subspan(sizeof record);
  return record;
}

void writeCall(Bytes& records, CallText& text, TraceFiles& files) {
  const auto call = takeRecord<CallRecord>(records);
  const Function& function = describe(call.function);
  Args args{};
  for (std::size_t i = 0; i < function.arity; ++i) args[i] = takeRecord<Word>(records);
  files.addCall(function, call.correlation,
                {call.thread, function.name, text.value(function.result, call.result),
                 text.arguments(function, args, true, 0), call.interval.start, call.interval.end});
}

}  // namespace

Backlog::Backlog(const output::OutputFolder& folder, const CommonSettings& settings, Ids& ids, CallText& text,
                 std::mutex& agentMutex)
    : text_(text),
      isImmediate_(ids.areStable()),
      agentMutex_(agentMutex),
      filling_{folder.createScratch()},
      draining_{folder.createScratch()},
      files_(folder, settings, ids, text) {}

template <class Record>
void Backlog::append(const Record& record) {
  std::memcpy(&filling_.rest[filling_.restBytes], &record, sizeof record);
  filling_.restBytes += sizeof record;
}

void Backlog::endRecord() {
  // Jobs cannot spill to the scratch file, so beyond this many the program has to wait.
  constexpr std::size_t kMostJobs = 1 << 15;
  if (isImmediate_ || filling_.jobs.size() > kMostJobs) return writeNow();
  if (filling_.restBytes + sizeof(PacketRecord) > kExtentBytes) spill();
}

void Backlog::addPlainCall(const Function& function, const Args& args, Word result, const Launch& launch,
                           Nanoseconds end) {
  static_assert(sizeof(CallRecord) + sizeof args <= sizeof(PacketRecord));
  const auto thread = static_cast<std::uint32_t>(launch.thread);
  append(CallRecord{Tag::PlainCall, function.id, thread, launch.correlation, {launch.time, end}, result});
  for (std::size_t i = 0; i < function.arity; ++i) append(args[i]);
  endRecord();
}

void Backlog::addPacket(const Packet& packet, Interval interval) {
  if (packet.kernel) filling_.kernels.insert(packet.kernel);
  append(PacketRecord{Tag::Packet,
                      {packet.queue, packet.index, packet.aql, packet.launch, packet.dispatch,
                       packet.kernel.get(), interval}});
  endRecord();
}

void Backlog::add(Job job) {
  filling_.jobs.push_back(std::move(job));
  append(Tag::Job);
  endRecord();
}

void Backlog::spill() {
  try {
    filling_.scratch.writeAt(filling_.spilled, Bytes(filling_.rest).first(filling_.restBytes));
  } catch (const Error&) {
    return writeNow();  // The files will say that the disk is full.
  }
  filling_.spilled += filling_.extents.emplace_back(std::exchange(filling_.restBytes, 0));
}

void Backlog::writeNow() {
  const std::lock_guard lock(filesMutex_);
  writeOut(filling_);
}

bool Backlog::flush(bool whole) {
  std::unique_lock lock(filesMutex_);
  std::swap(filling_, draining_);
  if (!whole) agentMutex_.unlock();
  writeOut(draining_);
  bool leftSome = false;
  attempt([&] { leftSome = files_.flush(whole); });
  lock.unlock();
  if (!whole) agentMutex_.lock();
  return leftSome;
}

void Backlog::writeOut(Batch& batch) {
  attempt([&] {
    Buffer extent;
    Word offset = 0;
    for (const std::size_t size : batch.extents) {
      extent.resize(size);
      if (batch.scratch.readAt(offset, extent) != size) throw Error("a scratch file has been cut short");
      writeOut(extent, batch.jobs);
      offset += size;
    }
    writeOut(Bytes(batch.rest).first(batch.restBytes), batch.jobs);
  });
  batch.extents.clear();
  batch.jobs.clear();
  batch.kernels.clear();
  batch.spilled = batch.restBytes = 0;
}

void Backlog::writeOut(Bytes records, std::deque<Job>& jobs) {
  while (!records.empty()) {
    switch (static_cast<Tag>(records.front())) {
      case Tag::PlainCall: writeCall(records, text_, files_); break;
      case Tag::Packet: files_.addPacket(takeRecord<PacketRecord>(records).packet); break;
      case Tag::Job:
        takeRecord<Tag>(records);
        jobs.front()(files_);
        jobs.pop_front();
    }
  }
}

}  // namespace hsareplay::agents
