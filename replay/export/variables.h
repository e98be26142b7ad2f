// The global variables of an exported program: one for each object, as handles are reused.
#pragma once

#include "replay/plan/step.h"

namespace hsareplay::replay {

// A C++ string literal in plain ASCII, which is safe at the end of a comment too.
std::string stringLiteral(std::string_view text);

class Variables {
 public:
  // Without a stem, it is named for its type. Signals and queues have the numbers that `dump` gives them.
  void introduce(const ObjectPtr& object, std::string_view stem = {});
  std::string operator()(const ObjectPtr& object);
  std::string operator()(const std::shared_ptr<Registration>& handler);

  // A handle, or a place in memory.
  std::string operator()(const Patch& patch);

  // What a recorded handle named last, for a call that uses it after its destruction. Null if nothing.
  ObjectPtr lastNamed(Type type, Word handle) const;

  std::string declarations() const;

 private:
  std::string declare(std::string_view type, std::string_view stem, std::optional<Word> ordinal);

  std::map<const void*, std::string> names_;
  std::map<std::pair<Type, Word>, ObjectPtr> byHandle_;
  std::map<std::string, Word, std::less<>> counts_;
  std::map<std::string_view, std::vector<std::string>> byType_;
};

// Of a handle, an address or an element of an array.
std::string_view cppTypeOf(Type type);

}  // namespace hsareplay::replay
