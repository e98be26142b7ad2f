// The words in which rocm/api/functions.def describes an HSA function.
#pragma once

#include "rocm/api/function.h"

namespace hsareplay::inline rocm::vocabulary {

using enum Type;

constexpr Param in(Type type, std::string_view name) { return {.name = name, .type = type}; }
constexpr Param opaque(std::string_view name) { return in(Opaque, name); }
constexpr Param ipcHandle() { return opaque("handle").as(Usage::ShareName); }
constexpr Param code(std::string_view name) { return {.name = name, .type = Opaque, .isCode = true}; }
constexpr Param hint(std::string_view name) { return {.name = name, .type = Flags64, .isHint = true}; }
constexpr Param range(std::string_view name, std::string_view bytes) {
  return in(Address, name).lengthIn(bytes);
}
constexpr Param destroyed(Type type, std::string_view name) {
  return {.name = name, .type = type, .usage = Usage::Destroyed};
}

constexpr Param text(std::string_view name) { return {.name = name, .type = Char, .form = Form::Text}; }
constexpr Param fields(Type type, std::string_view name, std::uint8_t count) {
  return {.name = name, .type = type, .form = Form::Input, .multiplier = count};
}
constexpr Param array(Type type, std::string_view name, std::string_view count) {
  return fields(type, name, 1).lengthIn(count);
}
constexpr Param perMember(Type type, std::string_view name) {
  return {.name = name, .type = type, .form = Form::Input, .perGroupMember = true};
}

constexpr Param out(Type type, std::string_view name, std::uint8_t count = 1) {
  return {.name = name, .type = type, .form = Form::Output, .multiplier = count};
}
constexpr Param timing(Type type, std::string_view name, std::uint8_t count = 1) {
  return {.name = name, .type = type, .form = Form::Output, .check = Check::Timing, .multiplier = count};
}
constexpr Param mapped(Type type, std::string_view name) {
  return {.name = name, .type = type, .form = Form::Output, .check = Check::Mapped};
}
constexpr Param created(Type type, std::string_view name) { return mapped(type, name).as(Usage::Created); }
constexpr Param newQueue(QueueKind kind) { return created(Queue, "queue").with(&Param::queueKind, kind); }
// The length is that of the new memory; the output itself is one address.
constexpr Param allocated(std::string_view name, std::string_view bytes) {
  return created(Address, name).lengthIn(bytes);
}
constexpr Param attribute(Domain domain) {
  return {.name = "value", .form = Form::Attribute, .domain = domain, .lengthName = "attribute"};
}
// Recorded as the number of its registration, which the callback's own events repeat.
constexpr Param callback(CallbackKind kind) {
  return {.name = "callback", .type = U64, .form = Form::Callback, .callback = kind};
}

constexpr ResultDescription returns(Type type, Usage usage) { return {type, usage}; }

}  // namespace hsareplay::inline rocm::vocabulary
