// What a program did to its signals in memory. Like the program, replay makes no call for it, so neither a
// tool nor the protocol checker sees anything.
#include <hsa/amd_hsa_signal.h>

#include <thread>

#include "replay/play/player.h"

namespace hsareplay::replay {

std::chrono::nanoseconds timeToCatchUp(const ReplaySession& session) {
  if (session.backend.isReal) return std::chrono::milliseconds(100);
  // The mock's time is virtual. Measured work takes no longer than the whole recording did.
  const Survey& survey = session.survey;
  return std::chrono::seconds(5) +
         std::chrono::nanoseconds(survey.durations.empty() ? 0 : survey.summary.duration);
}

void playPlainAccesses(ReplaySession& session, const Step& step) {
  // The pauses double, and all the step's waits share them.
  std::chrono::nanoseconds pause = std::chrono::microseconds(1);
  for (const auto& [kind, signal, operand] : step.plainAccesses) {
    if (signal->live == 0) continue;
    volatile std::int64_t* const value = &toPointer<amd_signal_t>(signal->live)->value;
    switch (kind) {
      case PlainAccess::Kind::Await:
        for (; __atomic_load_n(value, __ATOMIC_ACQUIRE) > operand && pause < timeToCatchUp(session);
             pause *= 2)
          std::this_thread::sleep_for(pause);
        break;
      case PlainAccess::Kind::Add:
        __atomic_fetch_add(value, operand, __ATOMIC_ACQ_REL);
        ++session.suppliedValues;
        break;
      case PlainAccess::Kind::Store:
        // The peers' work may still be on its way to that value.
        if (signal->isPaired)
          pollUntil([value, wanted = operand] { return *value == wanted; }, timeToCatchUp(session));
        if (__atomic_exchange_n(value, operand, __ATOMIC_ACQ_REL) != operand) ++session.suppliedValues;
        break;
    }
  }
}

}  // namespace hsareplay::replay
