#include "diagnosis/graph/wait_graph.h"

#include <fmt/core.h>

#include "diagnosis/graph/graph_builder.h"

namespace hsareplay::diagnosis {

WaitGraph GraphBuilder::build() && {
  std::vector<const Thread*> roots;
  for (const Thread& thread : snapshot_.threads) {
    if (rankAsRoot(thread) > 0) roots.push_back(&thread);
  }
  std::ranges::stable_sort(roots, std::greater{}, [&](const Thread* thread) { return rankAsRoot(*thread); });
  for (const Thread* thread : roots) graph_.roots.push_back(nodeOf(thread));
  for (; current_ < subjects_.size(); ++current_)
    std::visit([&](auto subject) { expand(subject); }, Subject(subjects_[current_]));
  return std::move(graph_);
}

bool GraphBuilder::isInRuntime(const Thread& thread) {
  return !thread.signals.empty() || thread.queue != 0 || thread.needsHandlerThread ||
         thread.needsQueueLockOf || thread.call;
}

bool GraphBuilder::waitsForLock(const Thread& thread) {
  const HostWait wait = thread.host.wait;
  return wait == HostWait::Mutex || wait == HostWait::ReadWriteLock || wait == HostWait::Once;
}

// Programs keep threads that wait for work, or look at a signal now and then. Those are no part of a hang
// unless something leads to them.
int GraphBuilder::rankAsRoot(const Thread& thread) const {
  const auto counts = [](const Thread& one) { return !one.idle && one.host.wait != HostWait::OnlyInParent; };
  if (!counts(thread)) return 0;
  if (&thread == &*std::ranges::find_if(snapshot_.threads, counts)) return 3;
  if (isInRuntime(thread)) return thread.polls || thread.host.timed ? 1 : 2;
  return waitsForLock(thread) || thread.runsHandlers || thread.host.wait == HostWait::Join ? 2 : 0;
}

std::string GraphBuilder::nameOfQueue(Word handle) const {
  const HangSnapshot::Queue* queue = index_.queue(handle);
  return queue != nullptr ? queue->name : fmt::format("{:#x}", handle);
}

std::string GraphBuilder::name(const Subject& subject) const {
  if (const auto* thread = std::get_if<const Thread*>(&subject)) return words_.thread((*thread)->host.number);
  if (const auto* signal = std::get_if<const Signal*>(&subject)) return (*signal)->name;
  if (const auto* work = std::get_if<const Work*>(&subject))
    return nameOf(**work, nameOfQueue((*work)->queue));
  if (const auto* object = std::get_if<HostObject>(&subject)) return words_.hostObject(object->waiter->host);
  const Handler& handler = *std::get<const Handler*>(subject);
  const Signal* signal = index_.signal(handler.awaited.signal);
  return fmt::format("the {}'s {}", nameOf(handler.registered.origin),
                     signal != nullptr ? "handler on " + signal->name : "function for the handler thread");
}

std::size_t GraphBuilder::nodeOf(const Subject& subject) {
  const auto [entry, isNew] = nodes_.try_emplace(name(subject), subjects_.size());
  if (isNew) {
    subjects_.push_back(subject);
    graph_.nodes.emplace_back();
  }
  return entry->second;
}

void GraphBuilder::add(std::string target, Why why, std::size_t node, Cause end) {
  Wait wait{name(subjects_[current_]), std::move(target), (why.inferred ? "inferred: " : "") + why.reason,
            why.origin, why.inferred};
  graph_.nodes[current_].push_back({std::move(wait), node, end, std::move(why.gist)});
}

void GraphBuilder::edge(const Subject& target, Why why) {
  add(name(target), std::move(why), nodeOf(target), Cause::None);
}

void GraphBuilder::end(Cause cause, std::string target, Why why) {
  add(std::move(target), std::move(why), Edge::kEnd, cause);
}

void GraphBuilder::edgeToThread(const Thread* thread, Why why) {
  if (thread != nullptr) return edge(thread, std::move(why));
  why.reason += ", which has ended";
  nobody(std::move(why));
}

void GraphBuilder::edgeToSignal(Word handle, Why why) {
  if (const Signal* signal = index_.signal(handle)) return edge(signal, std::move(why));
  why.reason += "; nothing is known of it";
  end(Cause::Unsatisfiable, fmt::format("the signal {:#x}", handle), std::move(why));
}

WaitGraph buildWaitGraph(const protocol::HangSnapshot& snapshot, const Wording& words) {
  return GraphBuilder(snapshot, words).build();
}

}  // namespace hsareplay::diagnosis
