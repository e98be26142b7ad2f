#include "diagnosis/recorded/recorded_process.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hsa/hsa.h>

#include <filesystem>
#include <set>

#include "os/error.h"
#include "protocol/launch_counter.h"

namespace hsareplay::diagnosis {
namespace {

using namespace trace;

// Visits the events that a snapshot refers to, and notes what the host was doing at each.
class Annotator {
 public:
  Annotator(const TraceSource& source, protocol::HangSnapshot& snapshot)
      : reader_(source), snapshot_(snapshot) {
    for (protocol::HangSnapshot::Thread& thread : snapshot.threads) {
      for (protocol::CallSite* site : {&thread.call, &thread.handler, &thread.outer}) want(*site);
    }
    for (protocol::HangSnapshot::Signal& signal : snapshot.signals) {
      for (protocol::CallSite* site : {&signal.created, &signal.written}) want(*site);
    }
    for (protocol::HangSnapshot::Handler& handler : snapshot.handlers) want(handler.registered);
    if (snapshot.runningHandler) want(snapshot.runningHandler->registered);
    for (protocol::HangSnapshot::Work& work : snapshot.work) {
      if (work.queue == 0) want(work.submitted);
    }
  }

  void run(const Summary& summary) {
    reader_.skipTimes();
    while (const Event* event = reader_.next()) observe(*event, reader_.id());
    const bool isAtEnd = std::ranges::any_of(
        snapshot_.threads, [](const auto& one) { return one.terms.recordedThread.has_value(); });
    for (protocol::HangSnapshot::Thread& thread : snapshot_.threads) annotate(thread);
    if (isAtEnd && summary.stacks) addHostWaits(*summary.stacks);
    for (const auto& [handle, queue] : queues_) annotate(queue, summary);
    if (summary.header.rank >= 0) snapshot_.rank = summary.header.rank;
    if (isAtEnd) snapshot_.stuckFor = summary.silence();
  }

  HostState host;

 private:
  struct WantedQueue {
    protocol::HangSnapshot::Queue* described = nullptr;
    Word agent = 0;
    std::multimap<Word, protocol::HangSnapshot::Work*> work{};  // By the trace's indices.
  };

  void want(protocol::CallSite& site) {
    if (site && site.event != protocol::CallSite::kNoEvent) sites_.emplace(site.event, &site);
  }

  [[gnu::always_inline]] void observe(const Event& event, EventId id) {
    host.observe(event);
    for (; !sites_.empty() && sites_.begin()->first <= number(id); sites_.erase(sites_.begin())) {
      sites_.begin()->second->span = host.spanOf(event.thread);
    }
    const bool isPrograms = event.tap == Tap::Upper && event.origin == Origin::Program;
    if (isPrograms && event.kind == Kind::Packet) observePacket(event);
    // Most events need no nesting.
    const bool mayReserve = event.function != FunctionId::None && writesIndex(describe(event.function).role);
    if (!mayReserve && !TraceState::changesObjects(event)) return;
    const NestedEvent nested = nesting_.see(event, id);
    objects_.observe(nested);
    if (event.kind == Kind::Detail) observeDetail(event);
    if (isPrograms && mayReserve && event.kind == Kind::Return) observeReservation(nested);
  }

  void observeDetail(const Event& event) {
    if (const auto* start = factOf<fb::ThreadStart>(event))
      tids_[event.thread] = static_cast<std::int32_t>(start->tid());
    const auto* info = factOf<fb::QueueInfo>(event);
    if (info == nullptr || event.tap != Tap::Upper) return;
    const TracedObject* object = objects_.find(Type::Queue, info->queue());
    // The agents follow no cooperative queue.
    const bool isFollowed = object != nullptr && !object->isCooperative;
    followedQueues_ += isFollowed ? 1 : 0;
    queues_.erase(info->queue());
    const auto described = std::ranges::find(snapshot_.queues, objects_.nameOf(Type::Queue, info->queue()),
                                             &protocol::HangSnapshot::Queue::name);
    if (described == snapshot_.queues.end()) return;
    described->agentsId = isFollowed && isWhole() ? followedQueues_ : 0;
    // In a replay, a queue has a handle of its own, and its indices count from the checkpoint.
    const Word base = described->handle == info->queue() ? 0 : info->first_index();
    WantedQueue& queue = queues_[info->queue()] = {&*described, info->agent()};
    for (protocol::HangSnapshot::Work& work : snapshot_.work) {
      if (work.queue == described->handle && work.label.origin == Origin::Program)
        queue.work.emplace(work.label.index + base, &work);
    }
  }

  bool isWhole() const { return reader_.header().first_event == 0; }

  template <class Visit>
  void forWork(Word queue, Word first, Word end, Visit visit) {
    const auto wanted = queues_.find(queue);
    if (wanted == queues_.end()) return;
    const auto& work = wanted->second.work;
    for (auto entry = work.lower_bound(first); entry != work.end() && entry->first < end; ++entry)
      visit(*entry->second);
  }

  // A doorbell also publishes other threads' packets, so a packet belongs to whoever reserved its slot.
  void observeReservation(const NestedEvent& nested) {
    const OpenCall& call = *nested.entry;
    const Function& function = describe(call.function);
    if (function.role == Role::StoreWriteIndex) return;
    const Word first = resultOf(nested.event);
    const Word end = valueAfterWrite(function.role, first, operandOfWrite(function, call.args),
                                     expectedByWrite(call.args));
    forWork(call.args[0], first, end, [&](protocol::HangSnapshot::Work& work) {
      work.submitted.span = host.spanOf(call.thread);
      work.terms.range = host.rangeOf(call.thread);
    });
  }

  void observePacket(const Event& event) {
    const AqlPacket packet = packetOf(event);
    if (!packet.isDispatch()) return;
    protocol::HangSnapshot::Launch launch = launches_.count(packet);
    // A trace that lacks its front cannot count from the start.
    if (!isWhole()) launch.number = launch.dispatch = 0;
    forWork(event.words[0], event.words[1], event.words[1] + 1,
            [&](protocol::HangSnapshot::Work& work) { work.terms.launch = launch; });
  }

  void annotate(protocol::HangSnapshot::Thread& thread) {
    protocol::HangSnapshot::UserTerms& terms = thread.terms;
    if (!terms.recordedThread) return;
    const ThreadId id{*terms.recordedThread};
    terms.recordedTid = tids_[id];
    terms.range = host.rangeOf(id);
    if (!thread.call.span)
      thread.call.span = thread.polls && !host.spanOf(id) ? host.pollOf(id)
                         : thread.call                    ? Span()
                                                          : host.spanOf(id);
  }

  // A replay plays no host code, so who waits for which lock comes from the trace's stacks.
  void addHostWaits(const fb::StacksT& stacks) {
    using Thread = protocol::HangSnapshot::Thread;
    std::vector<Thread>& threads = snapshot_.threads;
    const auto threadOf = [&](std::uint32_t tid) {
      return std::ranges::find_if(
          threads, [&](const Thread& one) { return std::cmp_equal(one.terms.recordedTid, tid); });
    };
    std::uint32_t unused = snapshot_.threadNames.empty() ? 0 : snapshot_.threadNames.rbegin()->first + 1;
    for (const Thread& thread : threads) unused = std::max(unused, thread.host.number + 1);
    for (const auto& stack : stacks.threads) {
      if (stack->runtimes || threadOf(stack->tid) != threads.end()) continue;
      const auto tid = static_cast<std::int32_t>(stack->tid);
      const auto recorded = std::ranges::find(tids_, tid, &decltype(tids_)::value_type::second);
      Thread& thread = threads.emplace_back(
          Thread{.host = {.number = unused, .wait = HostWait::Unseen}, .terms = {.recordedTid = tid}});
      if (recorded != tids_.end()) thread.terms.recordedThread = number(recorded->first);
      annotate(thread);
      snapshot_.threadNames[unused++] = recorded != tids_.end()
                                            ? fmt::format("thread {}", number(recorded->first))
                                            : fmt::format("the thread with tid {}", tid);
    }
    for (const auto& stack : stacks.threads) {
      const auto thread = threadOf(stack->tid);
      if (thread == threads.end() || thread->host.wait != HostWait::Unseen) continue;
      const std::uint32_t own = thread->host.number;
      thread->host = hostThreadOf(*stack);
      thread->host.number = own;
      thread->host.tid = 0;
      if (const auto holder = threadOf(stack->holder); stack->holder != 0 && holder != threads.end())
        thread->host.other = holder->host.number;
    }
  }

  static void annotate(const WantedQueue& queue, const Summary& summary) {
    Word gpus = 0;
    for (const fb::EntityT& entity : summary.machine.entities) {
      const std::optional<Bytes> device =
          domainOf(entity) == Domain::Agent ? attributeOf(entity, HSA_AGENT_INFO_DEVICE) : std::nullopt;
      if (!device || elementOf(*device, Type::U32) != HSA_DEVICE_TYPE_GPU) continue;
      if (entity.handle == queue.agent) queue.described->gpu = gpus;
      ++gpus;
    }
  }

  TraceReader reader_;
  Nesting nesting_;
  TraceState objects_;
  protocol::HangSnapshot& snapshot_;
  std::multimap<Word, protocol::CallSite*> sites_;  // By event.
  std::map<ThreadId, std::int32_t> tids_;
  std::map<Word, WantedQueue> queues_;  // By the trace's handles.
  protocol::LaunchCounter launches_;
  Word followedQueues_ = 0;
};

bool hasLines(const Place& place) {
  return !place.sources.empty() && !place.sources.back().line.file.empty();
}

}  // namespace

RecordedProcess::RecordedProcess(const TraceSource& source, const Summary& summary,
                                 protocol::HangSnapshot& snapshot) {
  Annotator annotator(source, snapshot);
  annotator.run(summary);
  stacks_ = summary.stacks.value_or(fb::StacksT());
  places_ = annotator.host.places();
  collectives_ = annotator.host.collectives().calls();
}

std::vector<std::string> RecordedProcess::addSymbolsFrom(const std::string& folder) {
  namespace fs = std::filesystem;
  std::multimap<Buffer, Place*> unresolved;
  for (auto& [address, place] : places_) {
    if (!hasLines(place) && !place.buildId.empty() && !isSystemModule(place.module))
      unresolved.emplace(place.buildId, &place);
  }
  bool hasMatch = false;
  std::error_code error;
  fs::recursive_directory_iterator files(folder, fs::directory_options::skip_permission_denied, error);
  for (; !error && files != fs::recursive_directory_iterator(); files.increment(error)) {
    if (std::error_code ignored; !files->is_regular_file(ignored)) continue;
    const Symbolizer symbols(linkedLibdw(), files->path(), 0);
    const auto [first, last] = unresolved.equal_range(symbols.buildIdAt(symbols.start()));
    hasMatch = hasMatch || first != last;
    // The folder may have both a stripped file and its debug information.
    for (const auto& [buildId, place] : std::ranges::subrange(first, last)) {
      Place found = hsareplay::placeAt(symbols, symbols.start() + place->offset);
      if (!hasLines(*place) && !found.sources.empty() && !found.sources.back().function.empty())
        place->sources = std::move(found.sources);
    }
  }
  if (error) throw systemError("--symbols: cannot read the folder " + folder, error.value());
  std::set<std::string> modules;
  for (const auto& [buildId, place] : unresolved)
    modules.insert(fmt::format("{} ({:02x})", place->module, fmt::join(buildId, "")));
  if (hasMatch || modules.empty()) return {};
  return {fmt::format("no file in {} has the build id of {}", folder, fmt::join(modules, ", "))};
}

const fb::ThreadStackT* RecordedProcess::threadOf(std::int32_t tid) const {
  for (const auto& thread : stacks_.threads) {
    if (std::cmp_equal(thread->tid, tid)) return thread.get();
  }
  return nullptr;
}

std::string RecordedProcess::variableAt(Word address) const {
  for (const auto& thread : stacks_.threads) {
    if (thread->object == address)
      return thread->wait == fb::Wait::InterpreterLock ? kInterpreterLock : thread->object_name;
  }
  return {};
}

std::vector<Symbolizer::SourceFrame> RecordedProcess::pythonFramesOf(std::int32_t tid) const {
  const fb::ThreadStackT* thread = threadOf(tid);
  return thread != nullptr ? framesIn(thread->python) : std::vector<Symbolizer::SourceFrame>();
}

Place RecordedProcess::placeAt(Word address) const {
  const auto found = places_.find(address);
  return found != places_.end() ? found->second : Place{address};
}

std::vector<Word> RecordedProcess::stackOf(std::int32_t tid) const {
  const fb::ThreadStackT* thread = threadOf(tid);
  return thread != nullptr ? thread->addresses : std::vector<Word>();
}

HostThread hostThreadOf(const fb::ThreadStackT& stack) {
  return {.tid = static_cast<std::int32_t>(stack.tid),
          .wait = waitIn(stack.wait),
          .timed = stack.timed,
          .object = stack.object,
          .systemCall = stack.system_call,
          // The holder of a lock that another process can release may well be in that process.
          .hidesHolder = stack.holder == 0 || stack.timed};
}

}  // namespace hsareplay::diagnosis
