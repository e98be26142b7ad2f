#include <fmt/core.h>
#include <hsa/amd_hsa_queue.h>
#include <hsa/hsa.h>

#include <thread>

#include "os/text/printable.h"
#include "replay/plan/call_plan.h"
#include "replay/play/player.h"
#include "rocm/api/attributes.h"
#include "rocm/api/value_text.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

void bindEntity(const ApiEntries& api, const Step& step, const fb::Entity& entity) {
  const auto domain = static_cast<Domain>(entity.domain());
  const ObjectPtr& parent = objectAt(step, 0);
  const std::vector<Word> parts = collect(api, iteratorOver(domain), parent ? parent->live : 0);
  if (entity.ordinal() >= parts.size())
    throw mismatchAt(step, fmt::format("number of {}s", nameOf(domain)),
                     fmt::format("at least {}", entity.ordinal() + Word{1}), std::to_string(parts.size()));
  step.bindings.front().object->live = parts[entity.ordinal()];
}

void bindQueue(ReplaySession& session, Object& queue, Object& doorbell) {
  const auto& live = *toPointer<const amd_queue_t>(queue.live);
  doorbell.live = live.hsa_queue.doorbell_signal.handle;
  // A call is a switching point and shows in a tool's output, so none is made for a queue that is untouched.
  if (live.write_dispatch_id != 0)
    queue.liveStart = session.backend.api.call<FunctionId::hsa_queue_load_write_index_scacquire>(queue.live);
  const ReplaySession::QueueStart start{queue.liveStart, queue.recordedStart - queue.cutAt};
  if (start.live != start.reported) session.hasShiftedQueues = true;
  if (!session.hasShiftedQueues) return;
  const std::lock_guard lock(session.mutex);
  session.queueStarts[queue.live] = start;
}

void bindSymbols(const ApiEntries& api, const Step& step, const fb::CodeObject& code) {
  const Word executable = objectAt(step, 0)->live;
  const Word* agent = objectAt(step, 1) ? &objectAt(step, 1)->live : nullptr;
  const std::vector<Word> loaded =
      collect(api, FunctionId::hsa_ven_amd_loader_executable_iterate_loaded_code_objects, executable);
  auto binding = step.bindings.begin();
  (binding++)->object->live = loaded.empty() ? 0 : loaded.back();
  if (code.symbols() == nullptr) return;
  for (const fb::Symbol* symbol : *code.symbols()) {
    const std::string name = flatbuffers::GetString(symbol->name());
    Word handle = 0;
    api.call<FunctionId::hsa_executable_get_symbol_by_name>(executable, name.c_str(), agent, &handle);
    const auto get = [&](Word attribute) {
      return api.attribute<FunctionId::hsa_executable_symbol_get_info>(handle, attribute);
    };
    // Later copies trust the recorded size.
    const bool same = handle != 0 &&
                      (get(HSA_EXECUTABLE_SYMBOL_INFO_TYPE) == HSA_SYMBOL_KIND_KERNEL) == symbol->kernel() &&
                      (symbol->kernel() || get(HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE) == symbol->size());
    if (!same)
      throw mismatchAt(step, "symbol " + inQuotes(name), "loaded", "missing, or of another kind or size");
    (binding++)->object->live = handle;
    (binding++)->object->live = get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
  }
}

std::uint8_t* onHost(ReplaySession& session, const Patch& memory) {
  const bool isLocked = memory.object && memory.object->hostView;
  return toPointer<std::uint8_t>(isLocked ? memory.object->hostView->live + memory.amount
                                          : session.liveValueOf(memory));
}

// Puts recorded kernel arguments and data where they were, and compares results.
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

void raiseAgain(protocol::Control& control, const Step& step, const fb::DeviceError& error) {
  const Object& target = *objectAt(step, 0);
  protocol::RecordedGpuFault recorded{{error.status(), error.address(), error.reasons()}};
  (target.type == Type::Queue ? recorded.queue : recorded.agent) = target.live;
  recorded.packet = step.label;
  if (recorded.packet) recorded.packet->index += target.liveStart;
  control.raise(recorded);
}

}  // namespace

void playFact(ReplaySession& session, const Step& step) {
  const ApiEntries& api = session.backend.api;
  if (const auto* entity = factOf<fb::Entity>(step)) {
    if (!session.real) return bindEntity(api, step, *entity);
    step.bindings.front().object->live =
        session.real->partFor(unpack(*entity), objectAt(step, 0) ? objectAt(step, 0)->live : 0);
  } else if (const auto* content = factOf<fb::Content>(step)) {
    playContent(session, step, *content);
  } else if (factOf<fb::Checkpoint>(step) != nullptr) {
    // Most of the restated work had long completed, and what follows relies on that.
    std::this_thread::sleep_for(timeToCatchUp(session));
  } else if (const auto* code = factOf<fb::CodeObject>(step)) {
    bindSymbols(api, step, *code);
  } else if (const auto* missed = factOf<fb::MissedPackets>(step)) {
    playMissedPackets(session, step, *missed);
  } else if (const auto* error = factOf<fb::DeviceError>(step)) {
    // The fault may end the process, and so this cannot wait for the report.
    const auto known = session.survey.faultedDispatches.find(step.event);
    if (known != session.survey.faultedDispatches.end() && !known->second.doubt.empty())
      fmt::print(stderr, "hsareplay: {}\n", known->second.doubt);
    raiseAgain(*session.backend.control, step, *error);
  } else if (!step.bindings.empty()) {
    bindQueue(session, *objectAt(step, 0), *step.bindings.front().object);
  }
}

}  // namespace hsareplay::replay
