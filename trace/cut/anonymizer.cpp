#include "trace/cut/anonymizer.h"

#include <hsa/hsa_ext_amd.h>

#include "rocm/api/attributes.h"
#include "rocm/code/kernel_name.h"
#include "trace/format/machine.h"
#include "trace/format/pointees.h"

namespace hsareplay::trace {
namespace {

bool asksForName(const Event& entry) {
  const Function& function = describe(entry.function);
  if (function.arity == 0 || function.params().back().form != Form::Attribute) return false;
  const Param& answer = function.params().back();
  const AttributeInfo* info = findAttribute(answer.domain, entry.words[answer.lengthParam]);
  return info != nullptr &&
         (info->name.ends_with("UUID") ||
          (answer.domain == Domain::Symbol && info->name.find("NAME") != std::string_view::npos));
}

}  // namespace

void Anonymizer::anonymize(fb::HeaderT& header) {
  header.program = "program";
  header.host = "host";
  header.start_unix_ns = 0;
  // Lists of devices can hold their serial numbers.
  std::erase_if(header.environment, [](const auto& variable) { return variable->value.size() > 1; });
  header.contents &= fb::Contents::KernelTimes;
  header.anonymized = true;
}

std::string Anonymizer::nameFor(std::string_view name) {
  if (name.empty() || name.starts_with("__amd_rocclr_")) return std::string(name);
  const std::string_view stem = kernelNameOf(name);
  const std::size_t number = names_.emplace(stem, names_.size() + 1).first->second;
  return "symbol_" + std::to_string(number) + std::string(name.substr(stem.size()));
}

bool Anonymizer::rewriteDetail(const Event& event) {
  if (const auto* code = factOf<fb::CodeObject>(event)) {
    fb::CodeObjectT fact = unpack(*code);
    for (const auto& symbol : fact.symbols) symbol->name = nameFor(symbol->name);
    data_ = packDetail(fact);
  } else if (const auto* start = factOf<fb::ThreadStart>(event)) {
    fb::ThreadStartT fact = unpack(*start);
    fact.name = "thread";
    data_ = packDetail(fact);
  } else if (const auto* module = factOf<fb::Module>(event);
             module != nullptr && module->origin() == fb::Origin::Tool) {
    fb::ModuleT fact = unpack(*module);
    fact.name = "tool";
    data_ = packDetail(fact);
  } else if (const auto* entity = factOf<fb::Entity>(event)) {
    fb::EntityT fact = unpack(*entity);
    if (domainOf(fact) == Domain::Agent && attributeOf(fact, HSA_AMD_AGENT_INFO_UUID))
      setAttribute(fact, HSA_AMD_AGENT_INFO_UUID, bytesOf(std::string_view("GPU-XX", sizeof "GPU-XX")));
    data_ = packDetail(fact);
  }
  // What this build does not know may hold anything.
  return factOf<fb::Blob>(event) == nullptr && factOf<fb::Content>(event) == nullptr &&
         flatbuffers::GetRoot<fb::Detail>(event.data.data())->fact_type() <= fb::Fact::MAX;
}

void Anonymizer::rewriteTexts(const Event& event) {
  const Function& function = describe(event.function);
  const Pointees inputs = Pointees::inputs(function, event.data);
  data_.clear();
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    // An ISA's name is the machine's.
    if (param.form == Form::Text && function.id != FunctionId::hsa_isa_from_name) {
      appendPointee(data_, bytesOf(param.name.ends_with("_name") ? nameFor(textOf(inputs[i])) : ""));
    } else if (param.isInput()) {
      appendPointee(data_, inputs[i]);
    }
  }
}

std::optional<Event> Anonymizer::anonymize(const Event& event) {
  data_.assign(event.data.begin(), event.data.end());
  if (event.kind == Kind::Detail && !rewriteDetail(event)) return std::nullopt;
  std::vector<bool>& asking = asking_[event.thread];
  if (event.kind == Kind::Enter) {
    asking.push_back(asksForName(event));
    rewriteTexts(event);
  } else if (event.kind == Kind::Return && !asking.empty()) {
    // Replay compares only what is there.
    if (asking.back()) data_.clear();
    asking.pop_back();
  }
  Event rewritten = event;
  rewritten.data = data_;
  return rewritten;
}

}  // namespace hsareplay::trace
