// Recorded values, objects and calls as C++ expressions that compile against the headers of ROCr 5.2 and
// of 6.3.
#pragma once

#include "replay/plan/step.h"

namespace hsareplay::replay {

// A C++ string literal in plain ASCII, which is safe at the end of a comment too.
std::string stringLiteral(std::string_view text);
std::string signedLiteral(Value value);
std::string conditionLiteral(Condition condition);

// The global variables of an exported program: one for each object, as handles are reused.
class Variables {
 public:
  // Without a stem, it is named for its type. Signals and queues have the numbers that `dump` gives them.
  void introduce(const ObjectPtr& object, std::string_view stem = {});
  std::string operator()(const ObjectPtr& object);
  std::string operator()(const std::shared_ptr<Registration>& handler);

  // The variable that holds the write index with which the program got the queue.
  std::string startOf(const ObjectPtr& queue);
  // The live index for one in a step.
  std::string indexIn(const ObjectPtr& queue, Word index);

  // A handle, or a place in memory.
  std::string operator()(const Patch& patch);

  // What a recorded handle named last, for a call that uses it after its destruction. Null if nothing.
  ObjectPtr lastNamed(Type type, Word handle) const;

  std::string declarations() const;

 private:
  std::string declare(std::string_view type, std::string_view stem, std::optional<Word> ordinal);

  std::map<const void*, std::string> names_;
  std::map<const Object*, std::string> starts_;
  std::map<std::pair<Type, Word>, ObjectPtr> byHandle_;
  std::map<std::string, Word, std::less<>> counts_;
  std::map<std::string_view, std::vector<std::string>> byType_;
};

class CallExpression {
 public:
  // Throws Error if a program cannot make that call.
  CallExpression(const Step& step, Variables& variables);

  void set(std::size_t param, std::string argument) { arguments_.at(param) = std::move(argument); }
  const std::string& operator[](std::size_t param) const { return arguments_.at(param); }
  std::string text() const;

 private:
  std::string argument(std::size_t param);
  std::string valueArgument(std::size_t param);
  std::string arrayArgument(std::size_t param);
  void setCallback();

  const Step& step_;
  const Function& function_;
  Variables& variables_;
  std::vector<std::string> arguments_;
};

// Not the functions that only tools are given, nor those that work on what a trace does not hold.
bool isExportable(const Function& function);

// Whether the headers of ROCr 5.2 lack it, so that the program declares it itself.
bool isNewerFunction(const Function& function);
std::string declarationOf(const Function& newer);

}  // namespace hsareplay::replay
