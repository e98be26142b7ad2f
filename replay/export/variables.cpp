#include "replay/export/variables.h"

#include <fmt/core.h>

#include "rocm/api/value_text.h"

namespace hsareplay::replay {

std::string stringLiteral(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < ' ' || byte > '~') {
      literal += fmt::format("\\{:03o}", byte);
      continue;
    }
    // Two question marks start a trigraph.
    if (letter == '"' || letter == '\\' || letter == '?') literal += '\\';
    literal += letter;
  }
  return literal + '"';
}

std::string_view cppTypeOf(Type type) {
  switch (type) {
    case Type::Address: return "Address";
    case Type::Agent: return "hsa_agent_t";
    case Type::Region:
    case Type::Pool: return "hsa_amd_memory_pool_t";
    case Type::Signal: return "hsa_signal_t";
    case Type::SignalGroup: return "hsa_signal_group_t";
    case Type::Queue: return "Queue";
    case Type::Reader: return "hsa_code_object_reader_t";
    case Type::CodeObject: return "hsa_code_object_t";
    case Type::Executable: return "hsa_executable_t";
    case Type::LoadedCodeObject: return "hsa_loaded_code_object_t";
    case Type::Symbol: return "hsa_executable_symbol_t";
    case Type::Condition: return "hsa_signal_condition_t";
    case Type::I64: return "int64_t";
    default: return sizeOf(type) == sizeof(Word) ? "uint64_t" : "uint32_t";
  }
}

std::string Variables::declare(std::string_view type, std::string_view stem, std::optional<Word> ordinal) {
  Word& count = counts_[std::string(stem)];
  const Word number = std::max(count, ordinal.value_or(0));
  count = number + 1;
  return byType_[type].emplace_back(fmt::format("{}{}", stem, number));
}

void Variables::introduce(const ObjectPtr& object, std::string_view stem) {
  if (names_.contains(object.get())) return;
  const Type type = object->type == Type::Region ? Type::Pool : object->type;
  if (stem.empty()) stem = type == Type::Address ? "memory" : nameOf(type);
  names_[object.get()] = declare(cppTypeOf(type), stem, object->ordinal);
  byHandle_[{type, object->recorded}] = object;
}

std::string Variables::operator()(const ObjectPtr& object) {
  if (object->queue) return (*this)(object->queue) + "->doorbell_signal";
  introduce(object);
  return names_[object.get()];
}

std::string Variables::operator()(const std::shared_ptr<Registration>& handler) {
  std::string& name = names_[handler.get()];
  if (name.empty()) name = declare("Handler", "handler", std::nullopt);
  return name;
}

std::string Variables::operator()(const Patch& patch) {
  if (!patch.object) return fmt::format("heap({})", patch.amount);
  const std::string name = (*this)(patch.object);
  return patch.amount == 0 ? name : fmt::format("at({}, {})", name, patch.amount);
}

ObjectPtr Variables::lastNamed(Type type, Word handle) const {
  const auto found = byHandle_.find({type, handle});
  return found != byHandle_.end() ? found->second : nullptr;
}

std::string Variables::declarations() const {
  constexpr std::size_t kWidth = 100;
  std::string text;
  for (const auto& [type, names] : byType_) {
    std::string line;
    for (const std::string& name : names) {
      if (line.size() + name.size() > kWidth && !line.empty()) text += std::exchange(line, {}) + ";\n";
      line += (line.empty() ? std::string(type) + ' ' : ", ") + name;
    }
    text += line + ";\n";
  }
  return text;
}

}  // namespace hsareplay::replay
