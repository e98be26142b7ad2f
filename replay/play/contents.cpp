#include "replay/play/contents.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "replay/plan/call_plan.h"
#include "replay/play/waits.h"

namespace hsareplay::replay {
namespace {

std::uint8_t* onHost(ReplaySession& session, const Patch& memory) {
  const bool isLocked = memory.object && memory.object->hostView;
  return toPointer<std::uint8_t>(isLocked ? memory.object->hostView->live + memory.amount
                                          : session.liveValueOf(memory));
}

}  // namespace

void playContent(ReplaySession& session, const Step& step, const fb::Content& content) {
  if (!step.impossible.empty()) throw mismatchAt(step, "contents", "there", step.impossible);
  if (content.address() == 0)
    return static_cast<void>(session.backend.api.call<FunctionId::hsa_signal_store_screlease>(
        objectAt(step, 1)->live, content.bound()));
  const Buffer& recorded = *session.survey.contents.find(content);
  std::uint8_t* const live = onHost(session, step.patches.front()) + content.offset();
  if (!content.result()) {
    std::ranges::copy(recorded, live);
    for (const Patch& pointer : step.patches) {
      const Word value = pointer.param == 2 ? session.liveValueOf(pointer) : 0;
      if (pointer.param == 2) std::memcpy(live + pointer.offsetInPointee, &value, sizeof value);
    }
    return;
  }
  // The mock's kernels compute nothing.
  if (!session.backend.isReal) return;
  if (const ObjectPtr& signal = objectAt(step, 1))
    waitUntil(session.backend.api, signal->live, Condition::Less, content.bound());
  const auto [expected, found] = std::mismatch(recorded.begin(), recorded.end(), live);
  if (expected != recorded.end())
    throw mismatchAt(step,
                     fmt::format("byte {} of the {} copied to the host",
                                 content.offset() + static_cast<Word>(found - live),
                                 std::max<Word>(content.transfer_size(), recorded.size())),
                     fmt::format("{:#04x}", *expected), fmt::format("{:#04x}", *found));
  if (content.offset() == 0) ++session.comparedResults;
}

}  // namespace hsareplay::replay
