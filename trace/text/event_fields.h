// An event taken apart into named, typed fields. The text and JSON forms are two ways to print these.
#pragma once

#include "trace/format/nested_events.h"

namespace hsareplay::trace {

struct Field {
  std::string_view name{};
  Type type = Type::Void;
  Word value = 0;
  std::optional<Bytes> elements{};  // What a pointer pointed to. It replaces the value.
  bool isList = false;              // Printed as a list even with one element.
  std::string_view label{};         // The value's name, if it has one.
};

// A call's arguments, without its output pointers.
std::vector<Field> argumentsOf(const Function& function, std::span<const Word> args, Bytes inputs);
std::vector<Field> outputsOf(const Function& function, std::span<const Word> args, Bytes outputs);
std::vector<Field> callbackArgumentsOf(const Event& event);

// The fields of a packet or a sample. They may point into the event.
std::vector<Field> fieldsOf(const Event& event);

// An attribute's value; in bytes if the attribute is unknown.
Field attributeField(Domain domain, Word id, Bytes value);

std::string_view nameOf(Kind kind);
std::string_view nameOf(Origin origin);

}  // namespace hsareplay::trace
