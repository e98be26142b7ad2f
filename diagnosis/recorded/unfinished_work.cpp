#include "diagnosis/recorded/unfinished_work.h"

#include <fmt/core.h>

#include "diagnosis/recorded/stuck_device.h"
#include "trace/format/trace_tail.h"

namespace hsareplay::diagnosis {
namespace {

using namespace trace;

// A program that survives a GPU fault cannot use that queue again, and so ends soon. This many bytes hold
// tens of thousands of events, and take about a millisecond to read.
constexpr Word kTailBytes = 64 << 10;

bool endsWell(const TraceSource& source) {
  const TraceSource tail = tailOf(source, kTailBytes);
  TraceReader reader(tail);
  reader.skipTimes();
  bool isExiting = false;
  bool waitsAtExit = false;
  while (const Event* event = reader.next()) {
    if (factOf<fb::DeviceError>(*event) != nullptr) return false;
    isExiting = isExiting || factOf<fb::Exiting>(*event) != nullptr;
    waitsAtExit = waitsAtExit || (isExiting && event->kind == Kind::Sweep);
  }
  const std::optional<fb::EndingT>& ending = reader.ending();
  if (!ending) return false;
  if (ending->reason == fb::Reason::Exited) return ending->status == 0;
  return ending->reason == fb::Reason::Replaced ||
         (ending->reason == fb::Reason::Ended && isExiting && !waitsAtExit);
}

// For each of these packets and copy calls, the numbers of the Work details that announced it.
std::map<EventId, std::vector<Word>> workOfEvents(const TraceSource& source,
                                                  const std::set<EventId>& events) {
  struct AnnouncedCopy {
    Word number = 0;
    Word signal = 0;
  };
  std::map<EventId, std::vector<Word>> found;
  std::map<std::pair<Word, Word>, std::vector<Word>> packets;
  std::map<ThreadId, std::vector<AnnouncedCopy>> copies;
  TraceReader reader(source);
  reader.skipTimes();
  while (const Event* event = reader.next()) {
    std::vector<Word> numbers;
    if (const auto* work = factOf<fb::Work>(*event); work != nullptr && work->queue() != 0) {
      packets[{work->queue(), work->index()}].push_back(work->number());
    } else if (work != nullptr) {
      copies[event->thread].push_back({work->number(), work->signal()});
    } else if (event->kind == Kind::Packet) {
      if (auto announced = packets.extract({event->words[0], event->words[1]}))
        numbers = std::move(announced.mapped());
    } else if (event->kind == Kind::Enter && describe(event->function).role == Role::Copy) {
      const Word signal = describe(event->function).argument(event->words, Usage::Completion);
      std::erase_if(copies[event->thread], [&](const AnnouncedCopy& copy) {
        if (copy.signal == signal) numbers.push_back(copy.number);
        return copy.signal == signal;
      });
    }
    if (!numbers.empty() && events.contains(reader.id())) found[reader.id()] = std::move(numbers);
  }
  return found;
}

}  // namespace

UnfinishedWork findUnfinishedWork(const TraceSource& source) {
  if (endsWell(source)) return {};
  // The first device error stops a queue or the process, so no job survives many.
  constexpr std::size_t kMostErrors = 1024;
  UnfinishedWork unfinished;
  std::vector<std::pair<std::optional<EventId>, protocol::GpuFault>> errors;
  const RecordedState state(source, [&](const RecordedState& then, EventId, const fb::DeviceError& error) {
    if (errors.size() == kMostErrors) return;
    errors.emplace_back(std::nullopt, protocol::GpuFault{error.status(), error.address(), error.reasons()});
    const std::optional<FaultedDispatch> dispatch = inferFaultedDispatch(then, error);
    if (!dispatch) return;
    errors.back().first = dispatch->packet.original.value_or(dispatch->packet.event);
    if (!dispatch->doubt.empty()) unfinished.doubts.push_back(dispatch->doubt);
  });
  const Summary summary = summarize(source);
  const Holds holds = summary.isStuck() ? inferHolds(state, summary) : Holds();

  std::set<EventId> events;
  for (const auto& [event, isTaken] : holds.byEvent) events.insert(event);
  for (const auto& [event, fault] : errors) {
    if (event) events.insert(*event);
  }
  std::map<EventId, std::vector<Word>> work;
  if (!events.empty()) work = workOfEvents(source, events);

  bool lacksFault = false;
  for (const auto& [event, fault] : errors) {
    const auto known = event ? work.find(*event) : work.end();
    if (known != work.end()) unfinished.faults.try_emplace(known->second.front(), fault);
    lacksFault = lacksFault || known == work.end();
  }
  if (lacksFault && unfinished.faults.empty())
    unfinished.doubts.emplace_back(
        "the recorded GPU fault cannot be put down to a launch of the program's, so it will not happen "
        "again");
  for (const auto& [event, isTaken] : holds.byEvent) {
    std::ranges::copy_if(work[event], std::back_inserter(unfinished.endless),
                         [&](Word number) { return !unfinished.faults.contains(number); });
  }
  std::ranges::sort(unfinished.endless);
  return unfinished;
}

}  // namespace hsareplay::diagnosis
