// What an exported program does for each step. It mirrors replay/play, in source text.
#pragma once

#include "replay/export/call_expression.h"
#include "replay/export/outline.h"

namespace hsareplay::replay {

class Statements {
 public:
  Statements(const Survey& survey, const Outline& outline);

  // Lines without indentation. Items must come in the outline's order.
  std::vector<std::string> of(const Outline::Item& item);

  // What those lines refer to: variables, code objects and functions.
  std::string declarations() const;

 private:
  void add(std::string line) { lines_.push_back(std::move(line)); }
  void addWait(const ObjectPtr& signal, Condition condition, Value operand);
  void addStore(const ObjectPtr& signal, Value value, std::string_view why);
  void supplyValue(const Step& step);
  void awaitCompletions(const Step& step);

  void call(const Step& step);
  void checked(const Step& step, const std::string& expression);
  void wait(const Step& step);
  void createReader(const Step& step);
  void callback(const Step& step);
  void stuckPolls(const Step& step);
  void packet(const Step& step);
  std::string packetExpression(const Step& step);
  void coverIndex(const Step& step);
  void fact(const Step& step);
  void entity(const Step& step, const fb::EntityT& entity);
  void symbols(const Step& step, const fb::CodeObject& code);

  const Survey& survey_;
  const Outline& outline_;
  Variables variables_;
  std::vector<std::string> lines_;
  std::set<std::string> usedSymbols_;
  std::map<const Object*, std::string> kernelNames_;
  std::vector<Buffer> images_;
  std::set<FunctionId> newerFunctions_;
};

}  // namespace hsareplay::replay
