// One recorded call as a C++ expression that compiles against the headers of ROCr 5.2 and of 6.3.
#pragma once

#include "replay/export/variables.h"

namespace hsareplay::replay {

std::string signedLiteral(Value value);
std::string conditionLiteral(Condition condition);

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
