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

// Where a named field lies among a packet's bytes.
struct PacketField {
  std::string_view name;
  Type type;
  std::size_t offset;
  std::size_t count = 1;
};
inline constexpr PacketField kDispatchFields[] = {
    {"kernel_object", Type::Address, 32}, {"grid", Type::U32, 12, 3},    {"workgroup", Type::U16, 4, 3},
    {"private_size", Type::U32, 24},      {"group_size", Type::U32, 28}, {"kernarg", Type::Address, 40}};
inline constexpr PacketField kExtendedDispatchFields[] = {
    {"kernel_object", Type::Address, 32}, {"format", Type::U8, 2},           {"dimensions", Type::U8, 3},
    {"clusters_x", Type::U32, 12},        {"clusters_yz", Type::U16, 16, 2}, {"cluster", Type::U8, 20, 3},
    {"workgroup", Type::U16, 4, 3},       {"private_size", Type::U32, 24},   {"group_size", Type::U32, 28},
    {"kernarg", Type::Address, 40},       {"dependency", Type::Signal, 48}};
inline constexpr PacketField kBarrierValueFields[] = {{"signal", Type::Signal, 8},
                                                      {"mask", Type::Flags64, 24},
                                                      {"condition", Type::Condition, 32},
                                                      {"value", Type::I64, 16}};

// A call's arguments, without its output pointers.
std::vector<Field> argumentsOf(const Function& function, std::span<const Word> args, Bytes inputs);
std::vector<Field> outputsOf(const Function& function, std::span<const Word> args, Bytes outputs);
std::vector<Field> callbackArgumentsOf(const Event& event);

// The fields of a packet or a sample. They may point into the event.
std::vector<Field> fieldsOf(const Event& event);

// An attribute's value; in bytes if the attribute is unknown.
Field attributeField(Domain domain, Word id, Bytes value);

inline constexpr std::string_view kKindNames[] = {
    "enter",        "return", "repeat", "packet",  "callback_enter", "callback_return", "signal_sample",
    "queue_sample", "sweep",  "detail", "rewrite", "slot_sample",    "span_enter",      "span_exit"};
inline constexpr std::string_view kOriginNames[] = {"program", "tool", "runtime"};

inline std::string_view nameOf(Kind kind) { return kKindNames[static_cast<std::size_t>(kind)]; }
inline std::string_view nameOf(Origin origin) { return kOriginNames[static_cast<std::size_t>(origin)]; }

}  // namespace hsareplay::trace
