#include "mock_hsa/scheduler/job/job_decider.h"

#include <algorithm>

namespace hsareplay::mock {
namespace {

using protocol::Decision;

// In switching points: some milliseconds of real time.
constexpr std::uint64_t kLongestTurnOfProcess = 1 << 16;

// The first is the plain choice: the next in the table, so that each gets its turn.
std::vector<Member*> othersThatCanRun(const Job& job, Nanoseconds now, Nanoseconds staleAfter) {
  std::vector<Member*> others;
  const std::span<Member> members = job.members();
  const auto own = static_cast<std::size_t>(&job.self() - members.data());
  for (std::size_t step = 1; step < members.size(); ++step) {
    if (Member& member = members[(own + step) % members.size()]; job.canRun(member, now, staleAfter))
      others.push_back(&member);
  }
  return others;
}

Decision nextOccasion(Member& member, Decision::Kind kind) {
  return {member.serial, 0, kind, member.occasions.at(kind - Decision::Process)++, 0};
}

Member* memberNamedBy(std::uint64_t value, const std::vector<Member*>& members) {
  const auto found =
      std::ranges::find_if(members, [&](const Member* one) { return one->serial + 1 == value; });
  return found != members.end() ? *found : nullptr;
}

bool drawsSwitch(JobState::Run& run, bool isSharing) {
  if (isSharing && run.random.below(run.sharingRarity) == 0) return true;
  if (--run.turnLeft > 0) return false;
  run.longestTurn = std::min(run.longestTurn + run.longestTurn / 16 + 1, kLongestTurnOfProcess);
  run.turnLeft = 1 + run.random.below(run.longestTurn);
  return true;
}

}  // namespace

Member* switchProcess(const Job& job, Decider& decider, Nanoseconds now, Nanoseconds staleAfter,
                      bool isSharing) {
  Decision decision = nextOccasion(job.self(), Decision::Process);
  if (decider.follows()) {
    const std::uint64_t value = decider.lookUp(decision);
    job.run().followedTurn =
        value != 0 ? 0 : (job.run().followedTurn + 1) % (Decider::kLongestFollowedTurn + 1);
    if (value == 0 && job.run().followedTurn != Decider::kLongestFollowedTurn) return nullptr;
    const std::vector<Member*> others = othersThatCanRun(job, now, staleAfter);
    return value != 0 || others.empty() ? memberNamedBy(value, others) : others.front();
  }
  if (!drawsSwitch(job.run(), isSharing)) return nullptr;
  const std::vector<Member*> others = othersThatCanRun(job, now, staleAfter);
  if (others.empty()) return nullptr;
  Member* chosen = others[job.run().random.below(others.size())];
  decision.value = chosen->serial + 1;
  decider.record(decision);
  return chosen;
}

Member* pickNextProcess(const Job& job, Decider& decider, Nanoseconds now, Nanoseconds staleAfter) {
  const std::vector<Member*> others = othersThatCanRun(job, now, staleAfter);
  if (others.size() <= 1) return others.empty() ? nullptr : others.front();
  Decision decision = nextOccasion(job.self(), Decision::NextProcess);
  if (decider.follows()) {
    Member* named = memberNamedBy(decider.lookUp(decision), others);
    return named != nullptr ? named : others.front();
  }
  Member* chosen = others[job.run().random.below(others.size())];
  decision.value = chosen != others.front() ? chosen->serial + 1 : 0;
  decider.record(decision);
  return chosen;
}

}  // namespace hsareplay::mock
