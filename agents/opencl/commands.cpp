#include "agents/opencl/commands.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace hsareplay::agents::opencl {
namespace {

std::optional<Word> bytesMovedBy(const Runtime& runtime, const Call& call) {
  const Function& function = call.function;
  if (function.has(Kind::ByteCount)) return call.given[function.indexOf(Kind::ByteCount)];
  if (!function.has(Kind::Extent)) return std::nullopt;
  const auto* extent = as<const Word*>(call.given[function.indexOf(Kind::Extent)]);
  const Word element =
      function.has(Kind::Image)
          ? runtime.info<Word>(&cl_icd_dispatch::clGetImageInfo,
                               as<cl_mem>(call.given[function.indexOf(Kind::Image)]), CL_IMAGE_ELEMENT_SIZE)
          : 1;
  return extent != nullptr ? extent[0] * extent[1] * extent[2] * element : 0;
}

std::string sizesAt(Word sizes, Word dimensions) {
  return fmt::to_string(fmt::join(std::span(as<const Word*>(sizes), sizes != 0 ? dimensions : 0), ","));
}

}  // namespace

Command::Command(const Runtime& runtime, const Call& call, std::shared_ptr<const Queue> queue)
    : queue(std::move(queue)),
      event(call.event()),
      type(runtime.info<cl_command_type>(&cl_icd_dispatch::clGetEventInfo, event, CL_EVENT_COMMAND_TYPE)),
      callStart(call.start),
      callEnd(call.end),
      bytes(bytesMovedBy(runtime, call)) {
  if (!call.hasOwnEvent()) runtime.call(&cl_icd_dispatch::clRetainEvent, event);
  if (call.function.slot == HSAREPLAY_CL_SLOT(clEnqueueNDRangeKernel)) {
    kernel = call.given[1];
    globalSize = sizesAt(call.given[4], call.given[2]);
    localSize = sizesAt(call.given[5], call.given[2]);
  } else if (call.function.slot == HSAREPLAY_CL_SLOT(clEnqueueTask)) {
    kernel = call.given[1];
    globalSize = localSize = "1";
  }
}

void PendingCommands::toHostClock(Command& command) {
  Command::Times& times = command.times;
  if (times.ended == 0) return;
  // Some runtimes leave stamps out.
  if (times.submitted == 0) times.submitted = times.started;
  if (times.queued == 0) times.queued = times.submitted;
  const auto least = static_cast<std::int64_t>(command.callStart - times.queued);
  const std::int64_t most = least + static_cast<std::int64_t>(command.callEnd - command.callStart);
  std::int64_t& offset = clockOffsets_.try_emplace(command.queue->device.number, least).first->second;
  offset = std::clamp(offset, least, most);
  Nanoseconds latest = 0;
  for (Nanoseconds* time : {&times.queued, &times.submitted, &times.started, &times.ended}) {
    latest = std::max(latest, *time);
    *time = latest + offset;
  }
}

void PendingCommands::add(Command command) {
  waiting_[command.queue->number].push_back(std::move(command));
  ++size_;
}

bool PendingCommands::isOver(Command& command) const {
  const cl_int status = runtime_.info<cl_int>(&cl_icd_dispatch::clGetEventInfo, command.event,
                                              CL_EVENT_COMMAND_EXECUTION_STATUS, CL_INVALID_EVENT);
  if (status > CL_COMPLETE) return false;
  const auto stamp = [&](cl_uint name) {
    return runtime_.info<Nanoseconds>(&cl_icd_dispatch::clGetEventProfilingInfo, command.event, name);
  };
  if (const Nanoseconds ended = status == CL_COMPLETE ? stamp(CL_PROFILING_COMMAND_END) : 0; ended != 0) {
    command.times = {stamp(CL_PROFILING_COMMAND_QUEUED), stamp(CL_PROFILING_COMMAND_SUBMIT),
                     stamp(CL_PROFILING_COMMAND_START), ended};
  }
  runtime_.call(&cl_icd_dispatch::clReleaseEvent, command.event);
  return true;
}

std::list<Command> PendingCommands::takeFinished(Depth depth) {
  std::list<Command> finished;
  if (waiting_.empty() || std::exchange(isPolling_, true)) return finished;
  auto older = std::exchange(waiting_, {});

  // Nothing allocates from here on until the lock is back, so nothing throws.
  agentMutex_.unlock();
  for (auto& [queue, commands] : older) {
    for (auto next = commands.begin(); next != commands.end();) {
      const auto command = next++;
      if (isOver(*command)) {
        finished.splice(finished.end(), commands, command);
      } else if (depth == Depth::Oldest || command->queue->isInOrder) {
        break;
      }
    }
  }
  agentMutex_.lock();

  isPolling_ = false;
  std::erase_if(older, [](const auto& entry) { return entry.second.empty(); });
  waiting_.merge(older);
  for (auto& [queue, commands] : older) waiting_[queue].splice(waiting_[queue].begin(), commands);
  size_ -= finished.size();
  if (depth == Depth::All) due_ = std::max(kFewestDue, 2 * size_);
  for (Command& command : finished) toHostClock(command);
  finished.sort(
      [](const Command& one, const Command& other) { return one.times.started < other.times.started; });
  return finished;
}

std::list<Command> PendingCommands::takeAll() {
  std::list<Command> all;
  for (auto& [queue, commands] : waiting_) all.splice(all.end(), commands);
  waiting_.clear();
  size_ -= all.size();
  return all;
}

}  // namespace hsareplay::agents::opencl
