#include "trace/state/handle_names.h"

#include <fmt/core.h>

#include "rocm/api/attributes.h"
#include "rocm/code/kernel_name.h"
#include "trace/format/detail.h"
#include "trace/format/pointees.h"

namespace hsareplay::trace {

void HandleNames::introduce(Type type, Word handle) {
  Numbering& numbering = numbering_[static_cast<std::size_t>(type)];
  numbering.byHandle[handle] = numbering.next++;
  if (type == Type::Signal) doorbells_.erase(handle);
}

void HandleNames::observeReturn(const Event& event) {
  const Function& function = describe(event.function);
  const Pointees outputs = Pointees::outputs(function, event.data);
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (param.lifetime != Lifetime::Created || !isHandle(param.type) || outputs[i].empty()) continue;
    const Word handle = elementOf(outputs[i], param.type);
    // What a tool hands up has been seen beneath it.
    const bool isSeenTwice = event.tap == Tap::Upper && wrapped_[indexOf(function.id)] &&
                             numbering_[static_cast<std::size_t>(param.type)].byHandle.contains(handle);
    if (!isSeenTwice) introduce(param.type, handle);
  }
}

void HandleNames::observeDetail(const Event& event) {
  if (const auto* entity = factOf<fb::Entity>(event)) {
    const auto domain = static_cast<Domain>(entity->domain());
    if (domain > Domain::Pool) return;
    if (domain == Domain::System) {
      wrapped_.reset();
      for (auto type = Type::Agent; type <= Type::Pool; type = static_cast<Type>(static_cast<int>(type) + 1))
        numbering_[static_cast<std::size_t>(type)] = {};
    } else if (const Type type = handleTypeOf(domain);
               !numbering_[static_cast<std::size_t>(type)].byHandle.contains(entity->handle())) {
      introduce(type, entity->handle());
    }
  } else if (const auto* wrapped = factOf<fb::Wrapped>(event)) {
    wrapped_ = functionsOf(*wrapped);
  } else if (const auto* queue = factOf<fb::QueueInfo>(event)) {
    doorbells_[queue->doorbell()] = queue->queue();
  } else if (const auto* code = factOf<fb::CodeObject>(event);
             code != nullptr && code->symbols() != nullptr) {
    for (const fb::Symbol* symbol : *code->symbols()) {
      introduce(Type::Symbol, symbol->handle());
      if (symbol->kernel())
        kernels_[symbol->address()] = kernelNameOf(flatbuffers::GetStringView(symbol->name()));
    }
  }
}

std::string HandleNames::operator()(Type type, Word handle) const {
  if (handle == 0) return "null";
  if (const Word queue = type == Type::Signal ? queueOfDoorbell(handle) : 0)
    return (*this)(Type::Queue, queue) + ".doorbell";
  const auto& byHandle = numbering_[static_cast<std::size_t>(type)].byHandle;
  const auto found = byHandle.find(handle);
  return found == byHandle.end() ? fmt::format("{:#x}", handle)
                                 : fmt::format("{}#{}", nameOf(type), found->second);
}

std::optional<Word> HandleNames::lastCreatedBy(const Event& returned) const {
  if (returned.data.empty() || describe(returned.function).arity == 0) return std::nullopt;
  const Param& last = describe(returned.function).params().back();
  if (last.lifetime != Lifetime::Created || (last.type != Type::Signal && last.type != Type::Queue))
    return std::nullopt;
  const Function& function = describe(returned.function);
  const auto& byHandle = numbering_[static_cast<std::size_t>(last.type)].byHandle;
  const auto found =
      byHandle.find(elementOf(Pointees::outputs(function, returned.data)[function.arity - 1], last.type));
  return found != byHandle.end() ? std::optional(found->second) : std::nullopt;
}

const std::string* HandleNames::kernelAt(Word kernelObject) const {
  const auto found = kernels_.find(kernelObject);
  return found == kernels_.end() ? nullptr : &found->second;
}

Word HandleNames::queueOfDoorbell(Word signal) const {
  const auto found = doorbells_.find(signal);
  return found == doorbells_.end() ? 0 : found->second;
}

std::string valueText(Type type, Word value, const HandleNames* names) {
  return isHandle(type) && names != nullptr ? (*names)(type, value) : valueText(type, value);
}

std::string arrayText(Type type, Bytes elements, const HandleNames* names) {
  return arrayText(type, elements, [&](Word element) { return valueText(type, element, names); });
}

}  // namespace hsareplay::trace
