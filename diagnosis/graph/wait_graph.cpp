#include "diagnosis/graph/wait_graph.h"

#include <fmt/core.h>

namespace hsareplay::diagnosis {

WaitGraph GraphBuilder::build() && {
  std::vector<const Thread*> roots;
  for (const Thread& thread : snapshot_.threads) {
    if (rankAsRoot(thread) > 0) roots.push_back(&thread);
  }
  std::ranges::stable_sort(roots, std::greater{}, [&](const Thread* thread) { return rankAsRoot(*thread); });
  for (const Thread* thread : roots) graph_.roots.push_back(nodeOf(thread));
  // Expanding a node discovers others.
  for (std::size_t next = 0; next < discovered_.size();) {
    const auto [subject, node] = discovered_[next++];
    current_ = node;
    std::visit([&](auto one) { expand(one); }, subject);
  }
  return std::move(graph_);
}

bool GraphBuilder::isInRuntime(const Thread& thread) {
  return !thread.signals.empty() || thread.queue != 0 || thread.needsHandlerThread ||
         thread.needsQueueLockOf || thread.call;
}

bool GraphBuilder::waitsForLock(const Thread& thread) {
  return isOneOf<HostWait::Mutex, HostWait::ReadWriteLock, HostWait::Once>(thread.host.wait) &&
         !thread.host.hidesHolder;
}

// Programs keep threads that wait for work, or look at a signal now and then. Such a thread is part of a
// hang only if another wait leads to it.
int GraphBuilder::rankAsRoot(const Thread& thread) const {
  const auto counts = [&](const Thread& one) {
    return !one.idle && one.host.wait != HostWait::OnlyInParent && !words_.isRuntimes(one);
  };
  if (!counts(thread)) return !thread.idle && words_.isRuntimes(thread) && isInRuntime(thread) ? 1 : 0;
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
  return nameOfHandler(*std::get<const Handler*>(subject));
}

// Handlers that would have the same name are numbered, from the second on.
std::string GraphBuilder::nameOfHandler(const Handler& handler) const {
  const auto earlier = std::count_if(snapshot_.handlers.data(), &handler, [&](const Handler& other) {
    return other.awaited.signal == handler.awaited.signal &&
           other.registered.origin == handler.registered.origin;
  });
  const std::string number = earlier > 0 ? fmt::format(" {}", earlier + 1) : "";
  const std::string_view owner = nameOf(handler.registered.origin);
  const Signal* signal = index_.signal(handler.awaited.signal);
  return signal != nullptr ? fmt::format("the {}'s handler{} on {}", owner, number, signal->name)
                           : fmt::format("the {}'s function{} for the handler thread", owner, number);
}

std::string GraphBuilder::capitalName(const Subject& threadOrHandler) const {
  std::string text = name(threadOrHandler);
  text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

std::size_t GraphBuilder::nodeOf(const Subject& subject) {
  const auto [entry, isNew] = nodes_.try_emplace(subject, graph_.nodes.size());
  if (!isNew) return entry->second;
  graph_.nodes.push_back({.name = name(subject), .subject = subject});
  discovered_.emplace_back(subject, entry->second);
  return entry->second;
}

void GraphBuilder::edge(const Subject& target, Why why) {
  const std::size_t node = nodeOf(target);
  graph_.nodes[current_].edges.push_back({current_, node, std::move(why)});
}

void GraphBuilder::guess(const Subject& target, Why why) {
  why.inferred = true;
  edge(target, std::move(why));
}

void GraphBuilder::end(Cause cause, std::string target, Why why) {
  graph_.nodes[current_].edges.push_back({current_, graph_.nodes.size(), std::move(why)});
  graph_.nodes.push_back({std::move(target), cause});
}

void GraphBuilder::edgeToThread(const Thread* thread, Why why) {
  if (thread != nullptr) return edge(thread, std::move(why));
  why.reason += ", which has ended";
  nobody(std::move(why));
}

void GraphBuilder::edgeToSignal(Word handle, Why why) {
  if (const Signal* signal = index_.signal(handle)) return edge(signal, std::move(why));
  why.reason += "; nothing is known of that signal";
  end(Cause::Unsatisfiable, fmt::format("the signal {:#x}", handle), std::move(why));
}

}  // namespace hsareplay::diagnosis
