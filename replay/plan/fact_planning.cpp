// The part of Planner that plans a trace's details: the machine, queues, code and contents.
#include "replay/plan/planner.h"
#include "rocm/api/attributes.h"
#include "rocm/api/entries.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

// Where hsa_amd_signal_value_pointer points.
constexpr Word kValueInSignal = 8;

Object& introduce(Step& fact, Type type, Word recorded, Word size = 0) {
  return *fact.bindings.emplace_back(Binding{0, makeObject(type, recorded, size)}).object;
}

}  // namespace

void Planner::planFact(Step& step) {
  const auto referTo = [&](Type type, Word handle) -> const ObjectPtr& {
    const ObjectPtr& object = objects_.find(type, handle);
    if (object) refer(step, 0, object);
    step.skipped = !object;
    return object;
  };

  if (const auto* entity = factOf<fb::Entity>(step)) {
    const auto domain = static_cast<Domain>(entity->domain());
    step.skipped =
        iteratorOver(domain) == FunctionId::None || objects_.find(handleTypeOf(domain), entity->handle());
    if (!step.skipped && domain != Domain::Agent)
      referTo(domain == Domain::Wavefront ? Type::Isa : Type::Agent, entity->parent());
    if (!step.skipped) introduce(step, handleTypeOf(domain), entity->handle());
  } else if (const auto* info = factOf<fb::QueueInfo>(step)) {
    if (const ObjectPtr& queue = referTo(Type::Queue, info->queue()); queue && queue->size == 0)
      planQueue(step, queue, *info);
  } else if (const auto* missed = factOf<fb::MissedPackets>(step)) {
    if (const ObjectPtr& queue = referTo(Type::Queue, missed->queue()); queue && missed->count() > 0)
      coverIndex(step, queue, missed->first() + missed->count() - 1);
  } else if (const auto* error = factOf<fb::DeviceError>(step)) {
    const auto known = survey_.faultedDispatches.find(step.event);
    const diagnosis::FaultedDispatch* dispatch =
        known != survey_.faultedDispatches.end() ? &known->second : nullptr;
    if (dispatch && (dispatch->packet.label.origin == Origin::Program || survey_.options.recordedTool)) {
      PacketLabel& label = step.label.emplace(dispatch->packet.label);
      if (const ObjectPtr& owner = objects_.find(Type::Queue, dispatch->queue);
          owner && !survey_.rewrittenQueues.contains(dispatch->queue))
        label.index -= owner->recordedStart;
    }
    const Word queue = dispatch ? dispatch->queue : error->queue();
    if (!referTo(Type::Queue, queue)) referTo(Type::Agent, error->agent());
    notes_.deviceErrors += step.skipped ? 0 : 1;
  } else if (const auto* content = factOf<fb::Content>(step)) {
    planContent(step, *content);
  } else if (factOf<fb::Checkpoint>(step) != nullptr) {
    isInCheckpoint_ = false;
    for (const ObjectPtr& signal : objects_.all(Type::Signal)) signal->isRestated = true;
  } else if (const auto* code = factOf<fb::CodeObject>(step);
             code != nullptr && referTo(Type::Executable, code->executable())) {
    planCode(step, *code);
  }
  if (!step.skipped || factOf<fb::Entity>(step) != nullptr) objects_.observe(step);
  objects_.bind(step);
  happen(step);
}

// The first description of a queue in the view that is played says where its indices start.
void Planner::planQueue(Step& step, const ObjectPtr& queue, const fb::QueueInfo& info) {
  queue->size = info.size();
  queue->hasLatePackets = info.copy_mode();
  queue->cutAt = info.first_index();
  // A checkpoint may describe a cooperative queue as a later user found it, with older packets to come.
  const TracedObject* traced = objects_.state().find(Type::Queue, info.queue());
  const bool wasInUse = isInCheckpoint_ && traced != nullptr && traced->isCooperative;
  queue->recordedStart = std::max(queue->cutAt, wasInUse ? 0 : info.write_index());
  hasLateStarts_ = hasLateStarts_ || queue->recordedStart != 0;
  introduce(step, Type::Signal, info.doorbell()).queue = queue;
}

// The patches are its memory, its signal if it has one, and then each address that it holds.
void Planner::planContent(Step& step, const fb::Content& content) {
  const ContentStore::Blob bytes = survey_.contents.find(content);
  if (const ObjectPtr& stored = objects_.find(Type::Signal, content.signal());
      stored && content.address() == 0 && !content.result())
    return refer(step, 1, stored);
  step.skipped = content.kind() == fb::Contents::Code || content.address() == 0;
  if (step.skipped) return;
  if (!bytes) step.impossible = "the trace lacks these bytes";
  // The parts of a transfer from the program's heap must share one stretch of scratch memory.
  const Word end = saturatingMultiplyAdd(content.offset(), 1, bytes ? bytes->size() : 1);
  step.skipped = content.offset() >= content.address();
  if (step.skipped) return;
  referToMemory(step, objects_, 0, content.address() - content.offset(),
                std::max(end, content.transfer_size()));
  if (const ObjectPtr& signal = objects_.find(Type::Signal, content.signal())) refer(step, 1, signal);
  if (!bytes || content.pointers() == nullptr) return;
  for (const std::uint32_t offset : *content.pointers()) {
    const Word value = offset % sizeof(Word) == 0 ? elementOf(*bytes, Type::U64, offset / sizeof(Word)) : 0;
    const ObjectPtr* object = &objects_.findMemory(value, 1);
    // A loop's end may lie just past its memory.
    if (!*object) object = &objects_.findMemory(value - 1, 1);
    if (!*object) object = &objects_.find(Type::Queue, value);
    if (!*object) object = &objects_.find(Type::Image, value);
    if (!*object) object = &objects_.find(Type::Sampler, value);
    if (!*object) object = &objects_.find(Type::Signal, value);
    if (!*object) object = &objects_.find(Type::Signal, value - kValueInSignal);
    if (*object && value != 0) refer(step, 2, *object, value - (*object)->recorded, offset);
  }
}

// The bindings are the loaded code object, and then each symbol and its memory.
void Planner::planCode(Step& step, const fb::CodeObject& code) {
  if (const ObjectPtr& agent = objects_.find(Type::Agent, code.agent())) refer(step, 1, agent);
  introduce(step, Type::LoadedCodeObject, code.loaded());
  if (code.symbols() == nullptr) return;
  for (const fb::Symbol* symbol : *code.symbols()) {
    introduce(step, Type::Symbol, symbol->handle());
    introduce(step, Type::Address, symbol->address(), symbol->kernel() ? kDescriptorBytes : symbol->size());
  }
}

}  // namespace hsareplay::replay
