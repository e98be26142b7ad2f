#include "diagnosis/job/process_waits.h"

namespace hsareplay::diagnosis {
namespace {

using Awaits = Standing::Awaits;

void putInOrder(Processes& processes) {
  std::ranges::sort(processes);
  processes.erase(std::ranges::unique(processes).begin(), processes.end());
}

void addCollectives(const Job& job, const Communicators& communicators, std::vector<ProcessWait>& waits) {
  // A communicator, what is counted, the two ends of a message, and the sequence number.
  using Call = std::tuple<const void*, SpanRole, std::int64_t, std::int64_t, Word>;
  std::map<Call, std::size_t> known;
  for (std::size_t process = 0; process < job.size(); ++process) {
    for (const CollectiveCall* call : communicators.awaitedBy(process)) {
      const Communicators::Communicator* communicator = communicators.communicatorOf(process, *call);
      const CollectiveArguments& arguments = call->arguments;
      const SpanRole role = call->span.function()->role;
      const bool isMessage = isOneOf<SpanRole::Send, SpanRole::Receive>(role);
      const auto [entry, isNew] = known.try_emplace({communicator, role, isMessage ? arguments.rank : 0,
                                                     isMessage ? arguments.peer : 0, arguments.sequence},
                                                    waits.size());
      if (isNew)
        waits.push_back({.what = communicators.callText(process, *call),
                         .call = call,
                         .communicator = communicator,
                         .absence = communicators.absenceFrom(*communicator, *call)});
      ProcessWait& wait = waits[entry->second];
      wait.waiters.push_back(process);
      wait.isInferred =
          wait.isInferred || job.standing(process).callNumbered(job.standing(process).awaitedCall) == nullptr;
      if (const auto own = communicator->members.find(arguments.rank); own != communicator->members.end())
        wait.members.push_back(&own->second);
    }
  }
  std::map<std::uint32_t, std::size_t> peers;
  for (const std::size_t process : job.all([&](std::size_t one) { return job.isPeer(one); })) {
    if (const auto& rank = job[process].rank.number) peers[*rank] = process;
  }
  for (ProcessWait& wait : waits) {
    wait.awaited = Communicators::processesOf(wait.absence.absent);
    std::ranges::copy(Communicators::processesOf(wait.absence.behind), std::back_inserter(wait.awaited));
    // A process that has never joined is known only by its rank in the job. One that has joined another
    // communicator may well have the wrong unique id.
    if (wait.absence.unseen.empty()) continue;
    for (const std::uint32_t rank : communicators.worldRanksOf(*wait.communicator, wait.absence.unseen)) {
      if (!peers.contains(rank)) continue;
      wait.awaited.push_back(peers[rank]);
      wait.isInferred = true;
    }
  }
}

void addSharedObjects(const Job& job, std::vector<ProcessWait>& waits) {
  using Key = std::pair<std::uint32_t, Word>;  // With its host.
  std::map<std::string, std::uint32_t> hosts;
  const auto keyOf = [&](std::size_t process, Word key) {
    const std::optional<Standing::Moment>& end = job.standing(process).end;
    const std::string host = end && end->clock != 0 ? std::to_string(end->clock) : job[process].host;
    return Key{hosts.try_emplace(host, hosts.size()).first->second, key};
  };
  std::map<Key, Processes> holders;
  std::map<Key, Processes> writers;
  for (std::size_t process = 0; process < job.size(); ++process) {
    for (const Word key : job.standing(process).heldKeys) holders[keyOf(process, key)].push_back(process);
    for (const Word key : job.standing(process).keysToWrite) writers[keyOf(process, key)].push_back(process);
  }
  std::map<std::vector<Key>, ProcessWait> byKeys;
  for (const std::size_t process :
       job.all([&](std::size_t one) { return job.standing(one).awaits == Awaits::Shared; })) {
    std::vector<Key> keys;
    for (const Word key : job.standing(process).awaitedKeys) keys.push_back(keyOf(process, key));
    std::ranges::sort(keys);
    ProcessWait& wait = byKeys[keys];
    wait.waiters.push_back(process);
    wait.what = job.standing(process).awaitedObject;
    wait.isInferred = wait.isInferred || !job.standing(process).knowsAwaitedKey;
  }
  for (auto& entry : byKeys) {
    ProcessWait& wait = entry.second;
    const auto addOthers = [&](std::map<Key, Processes>& candidates) {
      for (const Key& key : entry.first)
        std::ranges::copy_if(candidates[key], std::back_inserter(wait.awaited),
                             [&](std::size_t one) { return !std::ranges::binary_search(wait.waiters, one); });
      putInOrder(wait.awaited);
    };
    if (!wait.isInferred) addOthers(writers);
    if (wait.awaited.empty()) {
      addOthers(holders);
      wait.isInferred = wait.isInferred || wait.awaited.size() > 1;
    }
    // A process that has ended no longer says what it shared.
    const auto mayHaveShared = [&](std::size_t one) {
      return isOneOf<Job::State::Finished, Job::State::Died>(job.state(one)) && !job.isBygone(one) &&
             keyOf(one, 0).first == entry.first.front().first;
    };
    const auto isSharedAmongWaiters = [&](const Key& key) { return holders[key].size() > 1; };
    if (wait.awaited.empty() && std::ranges::none_of(entry.first, isSharedAmongWaiters)) {
      wait.awaited = job.all(mayHaveShared);
      wait.isInferred = true;
    }
    waits.push_back(std::move(wait));
  }
}

void addChildren(const Job& job, std::vector<ProcessWait>& waits) {
  std::map<std::pair<std::string_view, std::uint32_t>, Processes> children;
  for (std::size_t process = 0; process < job.size(); ++process) {
    if (!isOneOf<Job::State::Finished, Job::State::Died>(job.state(process)))
      children[{job[process].host, job[process].parentPid}].push_back(process);
  }
  for (const std::size_t process :
       job.all([&](std::size_t one) { return job.standing(one).awaits == Awaits::Child; })) {
    const Processes& own = children[{job[process].host, job[process].pid}];
    waits.push_back({{process}, own, "the end of a child process", own.size() > 1});
  }
}

}  // namespace

std::vector<ProcessWait> waitsBetweenProcesses(const Job& job, const Communicators& communicators) {
  std::vector<ProcessWait> waits;
  addCollectives(job, communicators, waits);
  addSharedObjects(job, waits);
  addChildren(job, waits);
  for (ProcessWait& wait : waits) {
    putInOrder(wait.waiters);
    putInOrder(wait.awaited);
  }
  return waits;
}

// Depth first, without recursion: a chain can be as long as the job has ranks.
std::vector<const ProcessWait*> findCycle(const Job& job, std::span<const ProcessWait> waits) {
  std::vector<std::vector<std::size_t>> waitsOf(job.size());
  for (std::size_t wait = 0; wait < waits.size(); ++wait) {
    for (const std::size_t process : waits[wait].waiters) waitsOf[process].push_back(wait);
  }
  enum Mark : std::uint8_t { kNew, kOnPath, kDone };
  std::vector<Mark> marks(waits.size() + job.size(), kNew);
  // Nodes below waits.size() are waits, and the rest are processes.
  const auto targetsOf = [&](std::size_t node) -> const std::vector<std::size_t>& {
    return node < waits.size() ? waits[node].awaited : waitsOf[node - waits.size()];
  };
  for (std::size_t root = 0; root < waits.size(); ++root) {
    std::vector<std::pair<std::size_t, std::size_t>> path;
    if (marks[root] == kNew) path.emplace_back(root, 0);
    while (!path.empty()) {
      auto& [node, next] = path.back();
      marks[node] = next == targetsOf(node).size() ? kDone : kOnPath;
      if (marks[node] == kDone) {
        path.pop_back();
        continue;
      }
      const std::size_t target = targetsOf(node)[next++] + (node < waits.size() ? waits.size() : 0);
      if (marks[target] == kNew) path.emplace_back(target, 0);
      if (marks[target] != kOnPath) continue;
      std::vector<const ProcessWait*> cycle;
      for (auto step = std::ranges::find(path, target, &decltype(path)::value_type::first);
           step != path.end(); ++step) {
        if (step->first < waits.size()) cycle.push_back(&waits[step->first]);
      }
      return cycle;
    }
  }
  return {};
}

}  // namespace hsareplay::diagnosis
