// What the members' outlooks say about each of them, and about the whole job.
#include <algorithm>

#include "mock_hsa/scheduler/job/job.h"

namespace hsareplay::mock {

bool Job::canRun(const Member& member, Nanoseconds now, Nanoseconds staleAfter) const {
  if (!member.waitsForTurn()) return false;
  const Outlook& outlook = member.outlook;
  const Pace::Counts& counts = run().pace.counts;
  const bool missedEvent = member.seen.events != counts.events;
  return outlook.isReady || outlook.earliest <= now || member.isStirred ||
         (outlook.looks && (missedEvent || now - member.lookedAt >= staleAfter)) ||
         (outlook.backsOff && (missedEvent || member.seen.progress != counts.progress)) ||
         (outlook.sharesSignals && member.seen.signalWrites != counts.signalWrites);
}

bool Job::isSuspect(const Member& member) {
  const Outlook& outlook = member.outlook;
  return outlook.isHeldUp ||
         (!outlook.awaitsChild && (outlook.usesRuntime || (member.children == 0 && !outlook.listens)));
}

JobOutlook Job::outlook() const {
  JobOutlook all;
  bool hasSuspect = false;
  bool allSuspectsAreSealed = true;
  bool runtimeHasWork = false;
  for (const Member& member : members()) {
    if (member.pid == 0) continue;
    if (member.isAstray) {
      all.needsRealTime = all.hasStrays = true;
      runtimeHasWork = runtimeHasWork || member.outlook.usesRuntime;
      continue;
    }
    const Outlook& one = member.outlook;
    if (one.earliest < all.earliest) all.earliestIsWork = one.earliestIsWork;
    all.earliest = std::min(all.earliest, one.earliest);
    all.earliestWork = std::min(all.earliestWork, one.earliestWork);
    for (const auto flag : {&Outlook::needsRealTime, &Outlook::hasStrays, &Outlook::straysRun,
                            &Outlook::mayHear, &Outlook::readsInput, &Outlook::isHeldUp})
      all.*flag = all.*flag || one.*flag;
    all.stallUse = std::max(all.stallUse, one.stallUse);
    runtimeHasWork = runtimeHasWork || (one.usesRuntime && (one.earliestWork != kForever || one.straysRun));
    if (!isSuspect(member)) continue;
    hasSuspect = true;
    allSuspectsAreSealed = allSuspectsAreSealed && one.isSealed();
    all.hasDeadEnd = all.hasDeadEnd || (one.isHeldUp && one.isSealed());
  }
  all.isBeyondHelp = all.isHeldUp || (hasSuspect && allSuspectsAreSealed);
  all.hasDeadEnd = all.hasDeadEnd && !runtimeHasWork;
  return all;
}

}  // namespace hsareplay::mock
