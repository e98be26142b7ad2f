#include "agents/opencl/constants.h"

#include <fmt/core.h>

#include <algorithm>

namespace hsareplay::agents::opencl {
namespace {

enum class Form : std::uint8_t { Error, Enumerated, Flag };

struct Constant {
  Form form;
  std::int64_t value;
  std::string_view name;
};

constexpr Constant kConstants[] = {
#include "opencl_constants.inc"
};

const Constant* findConstant(Form form, std::int64_t value, std::string_view prefix = {}) {
  const auto* found = std::ranges::find_if(kConstants, [&](const Constant& constant) {
    return constant.value == value && constant.form == form && constant.name.starts_with(prefix);
  });
  return found != std::end(kConstants) ? found : nullptr;
}

}  // namespace

std::string statusName(cl_int status) {
  if (status == CL_SUCCESS) return "CL_SUCCESS";
  const Constant* constant = findConstant(Form::Error, status);
  return constant != nullptr ? std::string(constant->name) : std::to_string(status);
}

std::string eventStatusName(cl_int status) {
  switch (status) {
    case CL_COMPLETE: return "CL_COMPLETE";
    case CL_RUNNING: return "CL_RUNNING";
    case CL_SUBMITTED: return "CL_SUBMITTED";
    case CL_QUEUED: return "CL_QUEUED";
    default: return statusName(status);
  }
}

std::string constantName(Word value) {
  // Smaller numbers mean something else in each enumeration.
  const Constant* constant = value >= CL_PLATFORM_PROFILE
                                 ? findConstant(Form::Enumerated, static_cast<std::int64_t>(value))
                                 : nullptr;
  return constant != nullptr ? std::string(constant->name) : fmt::format("{:#x}", value);
}

std::string flagNames(Word flags, std::string_view prefix) {
  std::string names;
  Word unknown = 0;
  for (Word rest = flags; rest != 0; rest &= rest - 1) {
    const Word bit = rest & -rest;
    if (const Constant* constant = findConstant(Form::Flag, static_cast<std::int64_t>(bit), prefix)) {
      names.append("|").append(constant->name);
    } else {
      unknown |= bit;
    }
  }
  if (unknown != 0) names += fmt::format("|{:#x}", unknown);
  return names.empty() ? "0" : names.substr(1);
}

}  // namespace hsareplay::agents::opencl
