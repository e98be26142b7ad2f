#include "diagnosis/job/communicators.h"

#include <fmt/core.h>

#include <ranges>

#include "trace/format/job_traces.h"
#include "trace/text/host_text.h"

namespace hsareplay::diagnosis {
namespace {

using Calls = std::span<const CollectiveCall* const>;
using JobKind = JobFinding::Kind;

Word sequenceOf(const CollectiveCall* call) { return call->arguments.sequence; }

// Some operations have two names, and a communicator can be joined in several ways.
std::string_view operationOf(const CollectiveCall& call) {
  const std::string_view name = call.span.function()->name;
  if (call.span.is(SpanRole::Join)) return "ncclCommInitRank";
  if (name == "ncclBcast") return "ncclBroadcast";
  return name == "ncclAlltoAll" ? "ncclAllToAll" : name == "ncclAlltoAllv" ? "ncclAllToAllv" : name;
}

// A call that only moves bytes may count them in any type.
bool isSameSize(const CollectiveCall& one, const CollectiveCall& other) {
  const CollectiveArguments& a = one.arguments;
  const CollectiveArguments& b = other.arguments;
  if (one.span.is(SpanRole::Join)) return a.size == b.size;
  if (a.type == b.type || a.reduction != CollectiveArguments::kNone ||
      std::max(static_cast<Word>(a.type), static_cast<Word>(b.type)) >= kRcclTypes.size())
    return a.type == b.type && a.count == b.count;
  return a.count * kRcclTypes[static_cast<Word>(a.type)].bytes ==
         b.count * kRcclTypes[static_cast<Word>(b.type)].bytes;
}

bool agree(const CollectiveCall* one, const CollectiveCall* other) {
  return isSameOperation(*one, *other) && isSameSize(*one, *other);
}

// The calls from that one on.
Calls from(Calls calls, Word sequence) {
  return {std::ranges::lower_bound(calls, sequence, {}, sequenceOf), calls.end()};
}

const CollectiveCall* find(Calls calls, Word sequence) {
  const Calls rest = from(calls, sequence);
  return !rest.empty() && sequenceOf(rest.front()) == sequence ? rest.front() : nullptr;
}

// As far as both go.
bool beginAlike(Calls one, Calls other) {
  const auto [inOne, inOther] = std::ranges::mismatch(one, other, agree);
  return inOne == one.end() || inOther == other.end();
}

bool isReordered(Calls odd, Calls usual) {
  constexpr std::size_t kFarthestMove = 16;
  constexpr std::size_t kCallsBackInStep = 4;
  for (std::size_t count = 2; count <= std::min({odd.size(), usual.size(), kFarthestMove}); ++count) {
    const Calls after = odd.subspan(count, std::min(odd.size() - count, kCallsBackInStep));
    if (std::ranges::is_permutation(odd.first(count), usual.first(count), agree) &&
        beginAlike(after, usual.subspan(count)))
      return true;
  }
  return false;
}

Calls counterpartsOf(const Communicators::Member& peer, const CollectiveCall& message) {
  const SpanRole role = message.span.is(SpanRole::Send) ? SpanRole::Receive : SpanRole::Send;
  const auto found = peer.messages.find({role, message.arguments.rank});
  return found != peer.messages.end() ? Calls(found->second) : Calls();
}

bool isMessage(const CollectiveCall& call) {
  return call.span.is(SpanRole::Send) || call.span.is(SpanRole::Receive);
}

}  // namespace

bool isSameOperation(const CollectiveCall& one, const CollectiveCall& other) {
  const auto reductionOf = [](const CollectiveCall& call) {
    return std::min<std::int64_t>(call.arguments.reduction, kRcclReductions.size());
  };
  return (one.span.id == other.span.id || operationOf(one) == operationOf(other)) &&
         reductionOf(one) == reductionOf(other) && one.arguments.peer == other.arguments.peer;
}

Communicators::Communicators(const Job& job) : job_(job) {
  for (std::size_t process = 0; process < job.size(); ++process) {
    for (const CollectiveCall& call : job.standing(process).collectives) add(process, call);
  }
}

Communicators::Key Communicators::keyOf(std::size_t process, const CollectiveCall& call) {
  const Word id = call.arguments.communicator;
  return {id, (id & CollectiveArguments::kAcrossProcesses) != 0 ? 0 : process};
}

void Communicators::add(std::size_t process, const CollectiveCall& call) {
  const CollectiveArguments& arguments = call.arguments;
  if (arguments.communicator == 0 || arguments.rank < 0 || arguments.rank >= arguments.size) return;
  Communicator& communicator = communicators_[keyOf(process, call)];
  communicator.size = std::max(communicator.size, arguments.size);
  Member& member =
      communicator.members.try_emplace(arguments.rank, Member{process, arguments.rank}).first->second;
  communicator.isAmbiguous = communicator.isAmbiguous || member.process != process;
  member.hasLeft = member.hasLeft || call.span.is(SpanRole::Leave);
  if (call.span.is(SpanRole::Leave) || (arguments.sequence == 0 && !call.span.is(SpanRole::Join))) return;
  auto& calls =
      isMessage(call) ? member.messages[{call.span.function()->role, arguments.peer}] : member.collectives;
  // The number of a call that RCCL refused is given again.
  while (!calls.empty() && sequenceOf(calls.back()) >= arguments.sequence) calls.pop_back();
  calls.push_back(&call);
}

const Communicators::Communicator* Communicators::communicatorOf(std::size_t process,
                                                                 const CollectiveCall& call) const {
  const auto found = communicators_.find(keyOf(process, call));
  return found != communicators_.end() && !found->second.isAmbiguous ? &found->second : nullptr;
}

std::vector<const CollectiveCall*> Communicators::awaitedBy(std::size_t process) const {
  const Standing& standing = job_.standing(process);
  const CollectiveCall* one = standing.callNumbered(standing.awaitedCall);
  // Work that was submitted before a checkpoint has no span. Whoever is late for it is late for the last call
  // too.
  if (one == nullptr && !standing.collectives.empty()) one = &standing.collectives.back();
  std::vector<const CollectiveCall*> calls;
  if (one == nullptr || standing.awaits != Standing::Awaits::Collective || !job_.waits(process) ||
      job_.state(process) == Job::State::Died)
    return calls;
  for (const CollectiveCall& call : standing.collectives) {
    if (call.arguments.group == one->arguments.group && !call.span.is(SpanRole::Leave) &&
        communicatorOf(process, call) != nullptr)
      calls.push_back(&call);
  }
  return calls;
}

Communicators::Absence Communicators::absenceFrom(const Communicator& communicator,
                                                  const CollectiveCall& call) const {
  // A world cannot be larger, so a size beyond this is damage.
  constexpr std::int64_t kMostRanks = 1 << 20;
  Absence absence;
  const auto consider = [&](std::int64_t rank) {
    const auto found = communicator.members.find(rank);
    if (found == communicator.members.end()) return absence.unseen.push_back(rank);
    const Member& member = found->second;
    const Calls rest =
        from(isMessage(call) ? counterpartsOf(member, call) : member.collectives, call.arguments.sequence);
    if (rest.empty()) return call.span.is(SpanRole::Join) ? void() : absence.absent.push_back(&member);
    const Standing& standing = job_.standing(member.process);
    const CollectiveCall* awaited = standing.callNumbered(standing.awaitedCall);
    if (awaited != nullptr && sequenceOf(rest.front()) == call.arguments.sequence &&
        awaited->arguments.group < rest.front()->arguments.group)
      absence.behind.push_back(&member);
  };
  if (isMessage(call)) consider(call.arguments.peer);
  for (std::int64_t rank = 0; !isMessage(call) && rank < std::min(communicator.size, kMostRanks); ++rank)
    consider(rank);
  return absence;
}

std::optional<Communicators::Disagreement> Communicators::firstAmongCollectives(
    const Communicator& communicator) const {
  std::unordered_map<Word, const CollectiveCall*> firstSeen;
  std::optional<Word> sequence;
  for (const auto& [rank, member] : communicator.members) {
    for (const CollectiveCall* call : member.collectives) {
      if (sequence && sequenceOf(call) >= *sequence) break;
      if (!agree(firstSeen.try_emplace(sequenceOf(call), call).first->second, call))
        sequence = sequenceOf(call);
    }
  }
  if (!sequence) return std::nullopt;
  Disagreement found{&communicator};
  std::size_t callers = 0;
  for (const auto& [rank, member] : communicator.members) {
    const CollectiveCall* call = find(member.collectives, *sequence);
    if (call == nullptr) continue;
    ++callers;
    found.mayBeLater =
        found.mayBeLater || (*sequence > 1 && find(member.collectives, *sequence - 1) == nullptr);
    auto side = std::ranges::find_if(found.sides, [&](const auto& one) { return agree(one.call, call); });
    if (side == found.sides.end()) side = found.sides.insert(side, {{}, call});
    side->members.push_back(&member);
  }
  std::ranges::stable_sort(found.sides, std::greater{}, [](const auto& side) { return side.members.size(); });
  found.hasMajority = 2 * found.sides.front().members.size() > callers;
  found.kind = kindOf(found);
  return found;
}

// The calls that follow tell how the odd rank left the others' way.
JobKind Communicators::kindOf(const Disagreement& disagreement) const {
  const auto restOf = [](const Disagreement::Side& side) {
    const auto length = [](const Member* member) { return sequenceOf(member->collectives.back()); };
    const Member* farthest = std::ranges::max(side.members, {}, length);
    return std::pair(from(farthest->collectives, sequenceOf(side.call)), farthest->process);
  };
  const auto [usual, usualProcess] = restOf(disagreement.sides[0]);
  const auto [odd, oddProcess] = restOf(disagreement.sides[1]);
  const auto siteOf = [&](std::size_t process, const CollectiveCall* call) {
    const std::map<Word, std::string>& sites = job_.standing(process).sites;
    return sites.contains(call->span.site) ? sites.at(call->span.site) : "";
  };
  const bool fitsSkip = disagreement.hasMajority && usual.size() > 1 && beginAlike(odd, usual.subspan(1));
  const bool fitsExtra = disagreement.hasMajority && odd.size() > 1 && beginAlike(odd.subspan(1), usual);
  const bool fitsInPlace = beginAlike(odd.subspan(1), usual.subspan(1));
  // The odd call comes from a line of its own, and the next from the line where the rest are.
  const bool isDetour = fitsExtra && siteOf(oddProcess, odd[1]) == siteOf(usualProcess, usual[0]) &&
                        siteOf(oddProcess, odd[0]) != siteOf(usualProcess, usual[0]) &&
                        (usual.size() == 1 || siteOf(oddProcess, odd[0]) != siteOf(usualProcess, usual[1]));
  if (isDetour && odd.size() > usual.size()) return JobKind::Extra;
  if (isReordered(odd, usual)) return JobKind::Order;
  if (fitsExtra && !fitsInPlace && (isDetour || (!fitsSkip && odd.size() > usual.size())))
    return JobKind::Extra;
  if (fitsSkip) {
    const std::string site = siteOf(oddProcess, odd[0]);
    const bool isAtUsualSite = site == siteOf(usualProcess, usual[0]);
    const bool isAtNextSite = site == siteOf(usualProcess, usual[1]);
    if (isAtNextSite != isAtUsualSite ? isAtNextSite : odd.size() < usual.size()) return JobKind::Skipped;
  }
  return isSameOperation(*odd[0], *usual[0]) ? JobKind::Size : JobKind::Operation;
}

std::vector<Communicators::Disagreement> Communicators::disagreements() const {
  std::vector<Disagreement> all;
  for (const auto& [key, communicator] : communicators_) {
    if (communicator.isAmbiguous) continue;
    if (std::optional<Disagreement> first = firstAmongCollectives(communicator))
      all.push_back(std::move(*first));
    for (const auto& [rank, sender] : communicator.members) {
      for (const auto& [channel, sends] : sender.messages) {
        const auto receiver = communicator.members.find(channel.second);
        if (channel.first != SpanRole::Send || receiver == communicator.members.end()) continue;
        for (const CollectiveCall* send : sends) {
          const CollectiveCall* receive = find(counterpartsOf(receiver->second, *send), sequenceOf(send));
          if (receive == nullptr || isSameSize(*send, *receive)) continue;
          all.push_back({&communicator, {{{&sender}, send}, {{&receiver->second}, receive}}, JobKind::Size});
          break;
        }
      }
    }
  }
  std::ranges::stable_sort(all, {},
                           [](const Disagreement& one) { return one.sides.front().call->span.detail; });
  return all;
}

Processes Communicators::processesOf(const Members& members) {
  std::set<std::size_t> processes;
  for (const Member* member : members) processes.insert(member->process);
  return {processes.begin(), processes.end()};
}

std::string Communicators::names(const Communicator& communicator, const Members& members,
                                 bool withWorld) const {
  Members all;
  for (const auto& [rank, member] : communicator.members) all.push_back(&member);
  const Processes processes = processesOf(members);
  if (processesOf(all).size() == all.size())
    return withWorld ? job_.namesInWorld(processes) : job_.names(processes);
  std::vector<std::uint32_t> ranks;
  for (const Member* member : members) ranks.push_back(static_cast<std::uint32_t>(member->rank));
  std::ranges::sort(ranks);
  std::string text = "the communicator's " + trace::ranksText(ranks);
  if (withWorld) text += fmt::format(" of {}", communicator.size);
  return withWorld && job_.size() > 1 ? fmt::format("{} (in {})", text, job_.names(processes)) : text;
}

std::string Communicators::callText(std::size_t process, const CollectiveCall& call) const {
  const std::map<Word, std::string>& sites = job_.standing(process).sites;
  return trace::collectiveText(call) + (sites.contains(call.span.site) ? sites.at(call.span.site) : "");
}

std::vector<std::uint32_t> Communicators::worldRanksOf(const Communicator& communicator,
                                                       std::span<const std::int64_t> ranks) const {
  const auto isSame = [&](const Member& member) {
    return std::cmp_equal(job_[member.process].rank.number.value_or(~0U), member.rank);
  };
  if (communicator.size != job_.worldSize() ||
      !std::ranges::all_of(communicator.members | std::views::values, isSame))
    return {};
  return {ranks.begin(), ranks.end()};
}

}  // namespace hsareplay::diagnosis
