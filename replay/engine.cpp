#include "replay/engine.h"

#include <fmt/core.h>

#include <set>
#include <thread>

#include "diagnosis/recorded/recorded_state.h"
#include "os/address_ranges.h"
#include "replay/plan/call_plan.h"
#include "replay/plan/queue_indices.h"
#include "replay/play/player.h"
#include "trace/format/host_details.h"
#include "trace/text/event_text.h"

namespace hsareplay::replay {
namespace {

using namespace trace;
using Standstill = StepBoard::Standstill;

// On a real runtime: after the first the engine tries its remedies, and a diagnosis needs the second.
constexpr std::chrono::milliseconds kQuietOfStall{250};
constexpr std::chrono::milliseconds kQuietOfHang{1500};

// These variables change what the runtime answers, so they are as they were in the recording.
void restoreSwitches(const fb::HeaderT& header) {
  for (const char* name : {"HSA_ENABLE_INTERRUPT", "HSA_ENABLE_QUEUE_FAULT_MESSAGE", "HSA_ENABLE_SDMA"}) {
    ::unsetenv(name);
    for (const auto& variable : header.environment) {
      if (variable->name == name) ::setenv(name, variable->value.c_str(), 1);
    }
  }
}

// Findings are rare, so the trace is read again for their words.
std::map<EventId, std::string> textsOf(const TraceSource& source, const std::set<EventId>& events) {
  TraceState state;
  std::map<EventId, std::string> texts;
  TraceReader reader(source);
  NestedEventReader stacks(reader);
  while (texts.size() < events.size()) {
    const std::optional<NestedEvent> nested = stacks.next();
    if (!nested) break;
    state.observe(*nested);
    if (!events.contains(nested->id)) continue;
    OpenCall call;
    call.begin(nested->event, nested->id);
    std::string text = call.kind == Kind::Enter ? callText(call, state) : eventText(*nested, state);
    text.resize(std::min(text.size(), text.find('\n')));
    texts[nested->id] = text.starts_with("> ") ? text.substr(2) : text;
  }
  return texts;
}

// For a step that is held up in the engine rather than in the runtime.
void addEngineWaits(protocol::HangSnapshot::Thread& thread, const Step& step) {
  if (step.kind != StepKind::Callback || !step.registration || !step.registration->signal) return;
  const Registration& handler = *step.registration;
  thread.signals = {{handler.signal->live, handler.condition, handler.operand}};
  thread.call = {.event = number(step.event), .thread = thread.host.number, .function = step.function};
  thread.callText = "a handler that has not fired";
}

// A wait that never ended is played last, when a signal may no longer have the value that the recorded wait
// saw.
void dropSignalsMetInRecording(protocol::HangSnapshot::Thread& thread, const Step& step,
                               const Survey& survey) {
  const auto recorded = survey.metInWaits.find(step.event);
  if (recorded == survey.metInWaits.end()) return;
  std::set<Word> live;
  for (const Patch& patch : step.patches) {
    if (patch.object && recorded->second.contains(patch.object->recorded)) live.insert(patch.object->live);
  }
  diagnosis::dropMetSignals(thread.signals, live);
}

// The engine keeps the runtime's handler thread busy for a recorded callback that never ended.
void standForStuckHandler(protocol::HangSnapshot::Thread& thread, protocol::HangSnapshot& snapshot,
                          const protocol::CallSite& callback) {
  thread.host = {.number = thread.host.number, .wait = HostWait::Unseen};
  thread.origin = callback.origin;
  thread.handler = snapshot.runningHandler ? snapshot.runningHandler->registered : protocol::CallSite{};
  thread.terms.recordedThread = callback.thread;
  snapshot.threadNames[thread.host.number] = fmt::format("thread {}", callback.thread);
}

// Whether the program has work or a handler that will never run, which its host code may be waiting for.
bool leavesSomethingPending(const protocol::HangSnapshot& snapshot, const Survey& survey) {
  const auto isPrograms = [](const protocol::HangSnapshot::Handler& handler) {
    return handler.registered.origin == Origin::Program;
  };
  // A tool that is left out may have kept the program from submitting what a handler waits for.
  return !snapshot.work.empty() ||
         (!survey.leavesToolOut() && std::ranges::any_of(snapshot.handlers, isPrograms));
}

bool isStuckOutsideHsa(const Summary& summary) {
  return summary.isStuck() && std::ranges::all_of(summary.inFlight, [](const CallInFlight& open) {
           return open.call.origin == Origin::Runtime || open.isIdle;
         });
}

// Whether the recorded threads wait for each other's locks in a circle, which no pending work could end.
bool endsInHostDeadlock(const Summary& summary) {
  return summary.stacks && std::ranges::any_of(summary.stacks->threads, [&](const auto& thread) {
           return endOfHolders(*summary.stacks, *thread) == nullptr;
         });
}

// Gives packets the indices that they have in the trace. Those that a live tool put before the program's
// first have none, and become further parts of that one.
void restoreRecordedIndices(protocol::HangSnapshot& snapshot, const ReplaySession& session) {
  std::uint32_t parts = 0;
  for (const protocol::HangSnapshot::Work& work : snapshot.work) parts = std::max(parts, work.label.part);
  for (protocol::HangSnapshot::Work& work : snapshot.work) {
    const auto start = session.queueStarts.find(work.queue);
    if (start == session.queueStarts.end() || start->second.live == start->second.reported) continue;
    const auto [live, reported] = start->second;
    if (work.label.index < live) work.label.part = ++parts;
    work.label.index = reported + countFrom(live, work.label.index);
    if (work.rival) work.rival = reported + countFrom(live, *work.rival);
  }
}

// The keys are the trace's, which those of the other ranks' traces match, and stand-ins count as shared.
void restoreRecordedShares(protocol::HangSnapshot& snapshot, const ReplaySession& session) {
  snapshot.shared.clear();
  for (const auto& [place, share] : session.shares) {
    const Object& object = *share.object;
    const bool isSignal = object.type == Type::Signal;
    snapshot.shared.push_back({place.second != 0 ? place.second : object.shareKey, isSignal ? share.live : 0,
                               isSignal ? 0 : share.live, share.size, !object.isImported, share.offset});
  }
}

// The runtime's snapshot, in which the players stand for the recorded threads. Those that only wait for their
// turn are left out.
protocol::HangSnapshot recordedSnapshot(const TraceSource& source, ReplaySession& session,
                                        const std::vector<const Step*>& blocked) {
  protocol::HangSnapshot snapshot = session.backend.control->snapshot();
  std::set<EventId> events;
  for (const Step* step : blocked) events.insert(step->event);
  std::map<EventId, std::string> texts = textsOf(source, events);

  const std::lock_guard lock(session.mutex);
  restoreRecordedIndices(snapshot, session);
  restoreRecordedShares(snapshot, session);
  if (session.stuckHandler) snapshot.runningHandler = session.stuckHandler;
  // The step that the recording got past first comes first.
  std::vector<protocol::HangSnapshot::Thread> threads;
  for (const Step* step : blocked) {
    const auto found =
        std::ranges::find_if(snapshot.threads, [&](const protocol::HangSnapshot::Thread& thread) {
          const auto player = session.players.find(thread.host.number);
          return player != session.players.end() && player->second == step->thread;
        });
    if (found == snapshot.threads.end()) continue;
    protocol::HangSnapshot::Thread& thread = threads.emplace_back(*found);
    if (thread.call.origin == step->origin && step->kind != StepKind::Packet)
      thread.callText = texts[step->event];
    addEngineWaits(thread, *step);
    // The trace's stacks are those of its end.
    if (step->stuck) thread.terms.recordedThread = number(step->thread);
    dropSignalsMetInRecording(thread, *step, session.survey);
    thread.runsHandlers = session.stuckCallback && session.stuckCallback.thread == number(step->thread);
  }
  const std::ptrdiff_t blockedPlayers = std::ssize(threads);
  for (const protocol::HangSnapshot::Thread& thread : snapshot.threads) {
    // The engine only occupies the runtime's handler thread, for the player that stands for it.
    const bool standsIn =
        thread.runsHandlers && std::ranges::any_of(threads, &protocol::HangSnapshot::Thread::runsHandlers);
    if (standsIn || session.players.contains(thread.host.number)) continue;
    threads.push_back(thread);
    if (thread.runsHandlers && session.stuckCallback) {
      standForStuckHandler(threads.back(), snapshot, session.stuckCallback);
      // The recorded threads come before those of tools.
      std::rotate(threads.begin() + blockedPlayers, threads.end() - 1, threads.end());
    }
    snapshot.threadNames.try_emplace(thread.host.number, fmt::format("tool thread {}", thread.host.number));
  }
  // No recorded call ends these threads' waits, which are for the tool's own code.
  auto unused = static_cast<std::uint32_t>(snapshot.threads.size() + session.players.size());
  for (const protocol::HangSnapshot::Thread& thread : snapshot.threads)
    unused = std::max(unused, thread.host.number + 1);
  for (protocol::HangSnapshot::Thread thread : session.survey.threadsInTool) {
    snapshot.threadNames[unused] = fmt::format("thread {}", thread.host.number);
    thread.terms.recordedThread = thread.host.number;
    thread.host = {.number = unused++};
    thread.call.thread = thread.host.number;
    threads.insert(std::ranges::find_if(threads,
                                        [&](const protocol::HangSnapshot::Thread& other) {
                                          return other.call.event > thread.call.event;
                                        }),
                   thread);
  }
  // No player stands for a thread that waits outside HSA. As in the trace's diagnosis, it is the first.
  if (blocked.empty() && !session.stuckCallback && isStuckOutsideHsa(session.survey.summary)) {
    snapshot.threadNames[unused] = "thread 0";
    threads.insert(threads.begin(),
                   {.host = {.number = unused, .wait = HostWait::Unseen}, .terms = {.recordedThread = 0}});
  }
  snapshot.threads = std::move(threads);

  for (const auto& [live, recorded] : session.players)
    snapshot.threadNames[live] = fmt::format("thread {}", number(recorded));
  return snapshot;
}

class Engine {
 public:
  Engine(TraceSource source, const Backend& backend, const ReplayOptions& options)
      : source_(std::move(source)),
        survey_(survey(source_, options)),
        board_(source_, survey_, peers_, [this](StepBoard::Lane& lane) { startPlayer(lane); }),
        session_{backend, survey_, board_, peers_},
        control_(*backend.control) {
    if (backend.isReal) session_.real.emplace(session_.backend.api, survey_);
  }

  protocol::ProcessResult run() {
    Machine machine = survey_.summary.machine;
    // A recording can end before its machine has been described.
    if (machine.entities.empty()) machine.entities.emplace_back();
    control_.setMachine(machine);
    restoreSwitches(survey_.summary.header);
    control_.beginSchedule();
    if (survey_.options.peers.size() > 1 && !session_.real) peers_.join(survey_);
    const bool hasMachine = survey_.summary.complete || !survey_.endsInMachine;
    if (hasMachine) board_.start();

    const Standstill state = hasMachine ? runToStandstill() : Standstill{.finished = true};
    // The peers of a rank that has failed find out for themselves how far they get.
    if (hasFailed() || !hasMachine) peers_.leave();
    if (hasFailed() && failure_ && failure_->refusal) std::rethrow_exception(failure_->refusal);
    result_.endsReplay = true;
    result_.complete = survey_.summary.complete;
    result_.digest = control_.digest();
    result_.dispatches = control_.dispatches() + session_.dispatches;
    judge(state);
    addNotes(state.notes);
    return result_;
  }

 private:
  struct Failure {
    std::optional<Mismatch> mismatch{};
    std::optional<protocol::Violation> violation{};
    std::string message{};
    std::exception_ptr refusal{};
  };

  void startPlayer(StepBoard::Lane& lane) {
    std::thread([this, &lane] {
      try {
        playThread(session_, lane);
      } catch (const Mismatch& mismatch) {
        fail({.mismatch = mismatch});
      } catch (const protocol::Violation& violation) {
        fail({.violation = violation});
      } catch (const Unsuitable&) {
        fail({.refusal = std::current_exception()});
      } catch (const std::exception& error) {
        fail({.message = error.what()});
      }
    }).detach();
  }

  void fail(Failure failure) {
    {
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::move(failure);
    }
    control_.interrupt();
  }

  bool hasFailed() {
    const std::lock_guard lock(mutex_);
    return failure_ || control_.violation();
  }

  // On a real runtime, a stall shows only as time without progress.
  Standstill awaitQuiet(std::chrono::nanoseconds patience) {
    using Clock = std::chrono::steady_clock;
    Clock::time_point since = Clock::now();
    for (std::uint64_t steps = 0;; std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
      Standstill now = board_.standstill();
      if (std::exchange(steps, now.stepsDone) != now.stepsDone) since = Clock::now();
      // Real kernels take their time.
      const bool mayBeWorking = survey_.options.recordedKernels && !now.blockedInRuntime.empty();
      if (now.finished || (!board_.orderIsLifted() && hasFailed()) ||
          Clock::now() - since >= (mayBeWorking ? std::max(patience, patienceWithHang()) : patience))
        return now;
    }
  }

  std::chrono::nanoseconds patienceWithHang() const {
    return std::max<std::chrono::nanoseconds>(std::chrono::nanoseconds(survey_.options.patience),
                                              kQuietOfHang);
  }

  // The scheduler cannot tell a long run of polls from a stall. Steps that get done can.
  Standstill awaitStandstill() {
    if (session_.real) return awaitQuiet(board_.orderIsLifted() ? kQuietOfHang : kQuietOfStall);
    for (Standstill before = board_.standstill();;) {
      control_.awaitStall();
      Standstill now = board_.standstill();
      if (now.finished || now.stepsDone == before.stepsDone || (!board_.orderIsLifted() && hasFailed()))
        return now;
      before = std::move(now);
    }
  }

  // Lets the other ranks use up their remedies.
  bool isHelpedByPeers(const Standstill& state) {
    if (!peers_.exist()) return false;
    control_.awaitStall(true);
    return board_.standstill().stepsDone != state.stepsDone;
  }

  Standstill runToStandstill() {
    for (;;) {
      Standstill state = awaitStandstill();
      if (state.finished || hasFailed()) return state;
      if (board_.planFurther() || releaseBarrier(state) || board_.dropOneInference() ||
          endIndexPolls(state) || writeAwaitedMemory(state) || peers_.stopWaiting() || isHelpedByPeers(state))
        continue;
      if (!session_.real || awaitQuiet(patienceWithHang()).stepsDone == state.stepsDone) return state;
    }
  }

  // A program that has a signal's address releases barriers with plain stores, which no trace sees. If the
  // recording got further than replay can, it must have.
  bool releaseBarrier(const Standstill& state) {
    if (state.blockedInRuntime.empty() || state.blockedInRuntime.front()->stuck) return false;
    const Step& oldest = *state.blockedInRuntime.front();
    const std::vector<protocol::HangSnapshot::Work> pending = control_.snapshot().work;
    while (const auto release =
               board_.takeReleaseBefore(oldest.outcome.returned ? oldest.outcome.event : oldest.event)) {
      const Object& signal = *release->signal;
      const bool blocks = std::ranges::any_of(pending, [&](const protocol::HangSnapshot::Work& work) {
        return std::ranges::count(work.blockers, signal.live) > 0 && work.packet.accepts(release->value);
      });
      // A real runtime does not say what is pending.
      const bool mayBlock =
          session_.real && signal.bound && signal.usesDone < signal.uses &&
          asSigned(session_.backend.api.call<FunctionId::hsa_signal_load_relaxed>(signal.live)) !=
              release->value;
      if ((!blocks && !mayBlock) || (signal.isPaired && !peers_.haveReached(oldest.ended))) continue;
      session_.backend.api.call<FunctionId::hsa_signal_store_screlease>(signal.live, release->value);
      ++session_.suppliedValues;
      return true;
    }
    return false;
  }

  // The same for a recorded kernel of HIP's that waits for a value in shared memory, which an absent rank or
  // a peer's own kernel wrote.
  bool writeAwaitedMemory(const Standstill& state) {
    if (state.blockedInRuntime.empty() || state.blockedInRuntime.front()->stuck ||
        survey_.options.altersDevice || !peers_.haveReached(state.blockedInRuntime.front()->ended))
      return false;
    protocol::HangSnapshot snapshot = control_.snapshot();
    const std::lock_guard lock(session_.mutex);
    restoreRecordedShares(snapshot, session_);
    for (const protocol::HangSnapshot::Work& work : snapshot.work) {
      const ValueWait wait = work.awaits.value_or(ValueWait{});
      const Word value = wait.comparison == ValueWait::kNor ? 0 : wait.value;
      const auto holdsValue = [&](const protocol::HangSnapshot::Shared& shared) {
        return liesWithin(wait.address, wait.bytes, shared.address, shared.size);
      };
      if (!work.awaits || std::ranges::none_of(snapshot.shared, holdsValue) ||
          std::memcmp(toPointer<void>(wait.address), &value, wait.bytes) == 0)
        continue;
      std::memcpy(toPointer<void>(wait.address), &value, wait.bytes);
      ++session_.suppliedValues;
      return true;
    }
    return false;
  }

  // Lets the threads go on that wait for room in a queue which has run empty.
  bool endIndexPolls(const Standstill& state) {
    bool ended = false;
    for (const Step* step : state.blockedInRuntime) {
      for (const Step& poll : step->polls) {
        const ObjectPtr& queue = objectAt(poll, 0);
        if (!queue || !queue->hasMovedOn || queue->hasDrained ||
            std::ranges::count(control_.snapshot().work, queue->live, &protocol::HangSnapshot::Work::queue) >
                0)
          continue;
        queue->hasDrained = true;
        ended = true;
      }
    }
    return ended;
  }

  void diverge(const Mismatch& mismatch) {
    result_.verdict = protocol::Verdict::Diverged;
    result_.snapshot.reset();
    result_.divergence = mismatch.divergence;
    result_.divergence->call = textsOf(source_, {mismatch.entry})[mismatch.entry];
  }

  void judge(const Standstill& state) {
    if (std::optional<protocol::Violation> violation = control_.violation()) {
      result_.verdict = protocol::Verdict::Violation;
      result_.violation = std::move(violation);
      result_.snapshot = recordedSnapshot(source_, session_, {});
    } else if (failure_ && failure_->violation) {
      result_.verdict = protocol::Verdict::Violation;
      result_.violation = failure_->violation;
      result_.snapshot.emplace();
    } else if (failure_ && failure_->mismatch) {
      diverge(*failure_->mismatch);
    } else if (failure_) {
      result_.verdict = protocol::Verdict::Failed;
      result_.message = failure_->message;
    } else if (!state.finished) {
      judgeStall(state);
    } else if (!survey_.threadsInTool.empty() || hostWaitsInVain()) {
      result_.verdict = protocol::Verdict::Hang;
      result_.snapshot = recordedSnapshot(source_, session_, {});
    } else if (isStuckOutsideHsa(survey_.summary) && !survey_.leavesToolOut()) {
      result_.notes.emplace_back(
          "the recording ends in a hang outside HSA's calls, which this replay does not reproduce; "
          "`hsareplay diagnose` describes that hang");
    } else if (survey_.leavesToolOut()) {
      if (survey_.summary.isStuck())
        result_.notes.emplace_back(
            "the recording hung under a tool, and this replay does not; --recorded-tool plays that tool's "
            "part too");
    } else if (const Step* escaped = session_.escaped) {
      diverge(mismatchAt(*escaped, "progress", "stuck here when the trace ends", "went on"));
    }
  }

  // Every recorded call has been made, and yet the recording was stuck. Its threads were then waiting outside
  // HSA, presumably for a callback or for a value in memory.
  bool hostWaitsInVain() {
    if (!isStuckOutsideHsa(survey_.summary)) return false;
    return session_.stuckCallback ||
           (!endsInHostDeadlock(survey_.summary) && leavesSomethingPending(control_.snapshot(), survey_));
  }

  // A stall is a hang only if the engine's own ordering is not its cause.
  void judgeStall(const Standstill& state) {
    if (state.blockedInRuntime.empty()) {
      const Step none;
      diverge(mismatchAt(state.oldestUnstarted != nullptr ? *state.oldestUnstarted : none, "order", "ran",
                         "its turn never came"));
      return;
    }
    const Step& oldest = *state.blockedInRuntime.front();
    const Mismatch ifReleased =
        mismatchAt(oldest, "order", "ended before later calls began", "ends only after them");
    result_.verdict = protocol::Verdict::Hang;
    result_.snapshot = recordedSnapshot(source_, session_, state.blockedInRuntime);
    // Out of order, this rank's writes could end the waits that its peers are about to report.
    if (!state.orderHoldsSomeone || peers_.exist()) return;
    board_.liftOrder();
    const std::vector<const Step*> stillBlocked = awaitStandstill().blockedInRuntime;
    if (std::ranges::count(stillBlocked, ifReleased.entry, &Step::event) == 0) diverge(ifReleased);
  }

  void addNotes(const PlanNotes& plan) {
    const Summary& summary = survey_.summary;
    const auto note = [&](std::uint64_t count, std::string_view what) {
      if (count > 0) result_.notes.push_back(fmt::format("{}: {}", what, count));
    };
    if (!summary.complete)
      result_.notes.push_back("the trace is incomplete: " +
                              (summary.ending ? endingText(*summary.ending) : "its tail is cut off"));
    for (const CallInFlight& open : summary.inFlight) {
      const bool isExplained = open.call.origin != Origin::Program || summary.hasLowerTap;
      if (summary.isStuck() && !open.pollResult && !isPoll(describe(open.call.function).role) &&
          !isExplained) {
        result_.notes.push_back(
            fmt::format("the recording was stuck inside {} on thread {}, which replay does not reproduce",
                        describe(open.call.function).name, number(open.call.thread)));
      }
    }
    note(plan.unrepeatableCalls,
         "calls left out, because their results depend on what a trace does not hold");
    for (const auto& [function, calls] : plan.unsupportedCalls)
      note(calls, fmt::format("calls of {}, which replay cannot carry out and takes as they were recorded",
                              function));
    note(plan.callsOnUnknownObjects,
         "calls left out, because replay does not have the objects that they use");
    note(summary.foldedQueries, "queries of symbols left out, which the recording only counted");
    note(session_.otherInstallation,
         "queries of what is installed that got another answer, and are taken as they were recorded");
    std::ranges::copy(summary.systemEvents, std::back_inserter(result_.notes));
    result_.gaps = summary.gaps.texts();
    note(session_.suppliedValues,
         "signal values that no recorded call or packet wrote, which replay stored itself");
    note(session_.standIns, "imports of what no replayed process exports, which got stand-ins");
    note(plan.unknownInPackets, "signals in packets that the program had not created, replayed as null");
    note(summary.missedPackets, "packets that the recording missed, replayed as empty barriers");
    note(plan.deviceErrors,
         session_.real ? "queue errors and GPU faults in the recording, which only the mock raises again"
                       : "queue errors and GPU faults in the recording, which were raised again");
    note(session_.unsafePackets, "packets that are not safe on a GPU, replayed as empty barriers");
    note(session_.comparedResults, "copies to the host that brought the recorded bytes");
    note(summary.header.first_event,
         "queue indices count from the trace's checkpoint; events that were cut off before it");
  }

  const TraceSource source_;
  Survey survey_;
  Peers peers_;
  StepBoard board_;
  ReplaySession session_;
  protocol::Control& control_;
  std::mutex mutex_;
  std::optional<Failure> failure_;
  protocol::ProcessResult result_;
};

}  // namespace

protocol::ProcessResult replay(trace::TraceSource source, const Backend& backend,
                               const ReplayOptions& options) {
  // Never destroyed: blocked players, and handlers that the runtime still holds, refer to it.
  static auto& engines = *new std::list<Engine>;
  return engines.emplace_back(std::move(source), backend, options).run();
}

}  // namespace hsareplay::replay
