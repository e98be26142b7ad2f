#include "agents/opencl/call_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "os/text/printable.h"

namespace hsareplay::agents::opencl {
namespace {

constexpr std::size_t kLongestText = 256;
constexpr std::size_t kLongestList = 32;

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

std::string eventStatusName(cl_int status) {
  switch (status) {
    case CL_COMPLETE: return "CL_COMPLETE";
    case CL_RUNNING: return "CL_RUNNING";
    case CL_SUBMITTED: return "CL_SUBMITTED";
    case CL_QUEUED: return "CL_QUEUED";
    default: return statusName(status);
  }
}

// Those whose names start with the prefix, joined by '|'.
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

// Of the answer to a query, or of a property's value.
Kind kindOfValue(Word name) {
  // clang-format off
  switch (name) {
    case CL_PLATFORM_PROFILE: case CL_PLATFORM_VERSION: case CL_PLATFORM_NAME: case CL_PLATFORM_VENDOR:
    case CL_PLATFORM_EXTENSIONS: case CL_PLATFORM_ICD_SUFFIX_KHR: case CL_DEVICE_NAME: case CL_DEVICE_VENDOR:
    case CL_DRIVER_VERSION: case CL_DEVICE_PROFILE: case CL_DEVICE_VERSION: case CL_DEVICE_EXTENSIONS:
    case CL_DEVICE_OPENCL_C_VERSION: case CL_DEVICE_BUILT_IN_KERNELS: case CL_DEVICE_IL_VERSION:
    case CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED: case CL_DEVICE_BOARD_NAME_AMD: case CL_PROGRAM_SOURCE:
    case CL_PROGRAM_KERNEL_NAMES: case CL_PROGRAM_BUILD_OPTIONS: case CL_PROGRAM_BUILD_LOG:
    case CL_KERNEL_FUNCTION_NAME: case CL_KERNEL_ATTRIBUTES: case CL_KERNEL_ARG_TYPE_NAME: case CL_KERNEL_ARG_NAME:
      return Kind::Text;
    case CL_DEVICE_PLATFORM: case CL_DEVICE_PARENT_DEVICE: case CL_CONTEXT_DEVICES: case CL_CONTEXT_PLATFORM:
    case CL_QUEUE_CONTEXT: case CL_QUEUE_DEVICE: case CL_QUEUE_DEVICE_DEFAULT: case CL_MEM_HOST_PTR:
    case CL_MEM_CONTEXT: case CL_MEM_ASSOCIATED_MEMOBJECT: case CL_IMAGE_BUFFER: case CL_SAMPLER_CONTEXT:
    case CL_PROGRAM_CONTEXT: case CL_PROGRAM_DEVICES: case CL_PROGRAM_BINARIES: case CL_KERNEL_CONTEXT:
    case CL_KERNEL_PROGRAM: case CL_EVENT_COMMAND_QUEUE: case CL_EVENT_CONTEXT:
      return Kind::Handle;
    case CL_MEM_TYPE: case CL_SAMPLER_ADDRESSING_MODE: case CL_SAMPLER_FILTER_MODE: case CL_EVENT_COMMAND_TYPE:
    case CL_KERNEL_ARG_ADDRESS_QUALIFIER: case CL_KERNEL_ARG_ACCESS_QUALIFIER: case CL_DEVICE_PARTITION_PROPERTIES:
      return Kind::Name;
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: case CL_PROGRAM_BINARY_SIZES: case CL_KERNEL_COMPILE_WORK_GROUP_SIZE:
    case CL_KERNEL_GLOBAL_WORK_SIZE: case CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT:
      return Kind::Number;
    case CL_QUEUE_PROPERTIES: case CL_DEVICE_QUEUE_ON_HOST_PROPERTIES: case CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES:
      return Kind::QueueFlags;
    case CL_DEVICE_TYPE: return Kind::DeviceType;
    case CL_MEM_FLAGS: return Kind::MemFlags;
    case CL_EVENT_COMMAND_EXECUTION_STATUS: return Kind::EventStatus;
    default: return Kind::None;
  }
  // clang-format on
}

// A semicolon would end the argument.
std::string stringText(const char* start, std::size_t most) {
  const std::size_t length = ::strnlen(start, std::min(most, kLongestText + 1));
  std::string text;
  for (const char c : inQuotes({start, std::min(length, kLongestText)}))
    text += c == ';' ? std::string_view("\\x3b") : std::string_view(&c, 1);
  return length > kLongestText ? text + "..." : text;
}

// The program's buffers need not be aligned.
Word numberAt(const void* start, std::size_t size) {
  Word word = 0;
  std::memcpy(&word, start, size);
  return word;
}

std::string wordText(Ids& ids, Kind kind, Word word) {
  switch (kind) {
    case Kind::None: return {};
    case Kind::Number:
    case Kind::ByteCount: return std::to_string(word);
    case Kind::Bool: return word != 0 ? "CL_TRUE" : "CL_FALSE";
    case Kind::Name: return constantName(word);
    case Kind::Status: return statusName(as<cl_int>(word));
    case Kind::EventStatus: return eventStatusName(as<cl_int>(word));
    case Kind::DeviceType:
      return word == CL_DEVICE_TYPE_ALL ? "CL_DEVICE_TYPE_ALL" : flagNames(word, "CL_DEVICE_TYPE_");
    case Kind::QueueFlags: return flagNames(word, "CL_QUEUE_");
    case Kind::MemFlags: return flagNames(word, "CL_MEM_");
    case Kind::MapFlags: return flagNames(word, "CL_MAP_");
    case Kind::MigrationFlags: return flagNames(word, "CL_MIGRATE_");
    default: return addressText(ids, word);
  }
}

std::string listText(Ids& ids, Kind kind, const void* words, std::size_t count) {
  std::string text = "[";
  for (std::size_t i = 0; i < std::min(count, kLongestList); ++i) {
    if (i > 0) text += ',';
    text += wordText(ids, kind, numberAt(static_cast<const char*>(words) + i * sizeof(Word), sizeof(Word)));
  }
  return text + (count > kLongestList ? ",...]" : "]");
}

std::string propertiesText(Ids& ids, const Word* words) {
  std::string text = "{";
  for (; words[0] != 0; words += 2) {
    const Kind kind = kindOfValue(words[0]);
    text += fmt::format(
        "{},{},", constantName(words[0]),
        kind != Kind::None ? wordText(ids, kind, words[1]) : std::to_string(ids.ifAddress(words[1])));
  }
  return text + "0}";
}

// Bytes of an unknown type: one number if they have a number's size, and otherwise hexadecimal in memory
// order.
std::string bytesText(Ids& ids, const void* start, std::size_t size) {
  if (std::has_single_bit(size) && size <= sizeof(Word))
    return fmt::format("[0x{:X}]", ids.ifAddress(numberAt(start, size)));
  std::string text = "[";
  for (std::size_t i = 0; i < std::min(size, kLongestList); ++i)
    text += fmt::format("{:02x}", static_cast<const std::uint8_t*>(start)[i]);
  return text + (size > kLongestList ? "...]" : "]");
}

std::string answerText(Ids& ids, Word query, const void* start, std::size_t size) {
  const Kind kind = kindOfValue(query);
  if (kind == Kind::Text) return '[' + stringText(static_cast<const char*>(start), size) + ']';
  if (size == sizeof(cl_uint) || size == sizeof(Word))
    return '[' + wordText(ids, kind != Kind::None ? kind : Kind::Number, numberAt(start, size)) + ']';
  return kind != Kind::None ? listText(ids, kind, start, size / sizeof(Word)) : bytesText(ids, start, size);
}

// This and outputText() are empty if there is only the address to show.
std::string inputText(Ids& ids, const Call& call, std::size_t index) {
  constexpr std::size_t kDimensions = 3;
  const Args& args = call.given;
  const Kind kind = call.function.kinds[index];
  const auto* words = as<const Word*>(args[index]);
  // All that is shown of a failed call fits in here.
  alignas(Word) std::array<std::uint8_t, (kLongestList + 1) * sizeof(Word)> copy{};
  static_assert(copy.size() > kLongestText);
  if (!call.succeeded()) {
    if (readOwnMemory(args[index], copy, DeviceMemory::Unreadable) == 0) return {};
    words = reinterpret_cast<const Word*>(copy.data());
  }
  if (kind == Kind::Text) return stringText(reinterpret_cast<const char*>(words), kLongestText + 1);
  if (kind == Kind::Origin || kind == Kind::Extent) return listText(ids, Kind::Number, words, kDimensions);
  if (kind == Kind::WorkSizes && (call.succeeded() || call.status() == CL_INVALID_WORK_GROUP_SIZE))
    return listText(ids, Kind::Number, words, args[2]);
  if (kind == Kind::ImageFormat) {
    const auto& format = *reinterpret_cast<const cl_image_format*>(words);
    return fmt::format("[{{{},{}}}]", constantName(format.image_channel_order),
                       constantName(format.image_channel_data_type));
  }
  if (!call.succeeded()) return {};
  switch (kind) {
    case Kind::Handles: {
      std::array<Word, kLongestList> handles{};
      for (std::size_t i = 0; i < std::min(args[index - 1], kLongestList); ++i)
        handles[i] = call.handleAt(words + i);
      return listText(ids, Kind::Handle, handles.data(), args[index - 1]);
    }
    case Kind::Value: return bytesText(ids, words, args[index - 1]);
    case Kind::Pattern: return bytesText(ids, words, args[index + 1]);
    case Kind::Properties: return propertiesText(ids, words);
    case Kind::Partition: {
      std::string text = '{' + constantName(*words);
      // A list of names may have 0 among them, and is cut short there.
      while (*words != 0 && *words != ~Word{0}) text += ',' + std::to_string(*++words);
      return text + '}';
    }
    case Kind::ImageShape: {
      const auto& shape = *as<const cl_image_desc*>(args[index]);
      return fmt::format("[{{{},{},{},{},{},{},{},{},{},{}}}]", constantName(shape.image_type),
                         shape.image_width, shape.image_height, shape.image_depth, shape.image_array_size,
                         shape.image_row_pitch, shape.image_slice_pitch, shape.num_mip_levels,
                         shape.num_samples, addressText(ids, toArgument(shape.buffer)));
    }
    case Kind::BufferRegion:
      return args[index - 1] == CL_BUFFER_CREATE_TYPE_REGION ? fmt::format("[{{{},{}}}]", words[0], words[1])
                                                             : "";
    default: return {};
  }
}

std::string outputText(Ids& ids, const Call& call, std::size_t index) {
  const Args& args = call.passed;
  const Kind kind = call.function.kinds[index];
  const auto* start = as<const void*>(args[index]);
  if (kind == Kind::StatusOut) return '[' + statusName(call.status()) + ']';
  if (!call.succeeded()) return {};
  switch (kind) {
    case Kind::CountOut: return fmt::format("[{}]", numberAt(start, sizeof(cl_uint)));
    case Kind::SizeOut: return listText(ids, Kind::Number, start, 1);
    case Kind::EventOut: return listText(ids, Kind::Handle, start, 1);
    case Kind::HandlesOut:
      return listText(ids, Kind::Handle, start,
                      std::min<Word>(args[index - 1], *as<cl_uint*>(args[index + 1])));
    default:
      return answerText(ids, args[call.function.indexOf(Kind::Name)], start,
                        std::min(args[index - 1], *as<Word*>(args[index + 1])));
  }
}

}  // namespace

std::string statusName(cl_int status) {
  if (status == CL_SUCCESS) return "CL_SUCCESS";
  const Constant* constant = findConstant(Form::Error, status);
  return constant != nullptr ? std::string(constant->name) : std::to_string(status);
}

std::string constantName(Word value) {
  // Smaller numbers mean something else in each enumeration.
  const Constant* constant = value >= CL_PLATFORM_PROFILE
                                 ? findConstant(Form::Enumerated, static_cast<std::int64_t>(value))
                                 : nullptr;
  return constant != nullptr ? std::string(constant->name) : fmt::format("{:#x}", value);
}

void noteCreated(Ids& ids, const Call& call) {
  if (!call.succeeded()) return;
  if (call.function.result == Kind::Handle) ids.created(call.result, 1);
  const std::size_t event = call.function.indexOf(Kind::EventOut);
  if (event != Function::kAbsent && call.given[event] != 0) ids.created(toArgument(call.event()), 1);
}

std::string addressText(Ids& ids, Word pointer) {
  return pointer == 0 ? "NULL" : fmt::format("0x{:X}", ids.address(pointer));
}

std::string resultText(Ids& ids, const Call& call) {
  return wordText(ids, call.function.result, call.result);
}

std::string argumentsText(Ids& ids, const Call& call) {
  std::string all;
  for (std::size_t i = 0; i < kMostParameters && call.function.kinds[i] != Kind::None; ++i) {
    const Kind kind = call.function.kinds[i];
    std::string text;
    if (kind >= Kind::Text && call.given[i] != 0)
      text = kind >= Kind::StatusOut ? outputText(ids, call, i) : inputText(ids, call, i);
    if (i > 0) all += ';';
    all += text.empty() ? wordText(ids, kind, call.given[i]) : text;
  }
  return all;
}

}  // namespace hsareplay::agents::opencl
