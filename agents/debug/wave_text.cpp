#include "agents/debug/wave_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>
#include <vector>

namespace hsareplay::agents::debug {
namespace {

void appendHex(std::string& text, Bytes littleEndian) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (std::size_t i = littleEndian.size(); i-- > 0;)
    text += {kDigits[littleEndian[i] >> 4], kDigits[littleEndian[i] & 15]};
}

}  // namespace

// "general" has most of the others' registers too, so it comes last and gets what is left.
const std::vector<WaveText::RegisterClass>& WaveText::classesOf(Word architecture) {
  std::vector<RegisterClass>& classes = classes_[architecture];
  if (!classes.empty()) return classes;
  for (const Word id : debugger_.list("architecture_register_class_list", architecture))
    classes.push_back(
        {id, debugger_.text("architecture_register_class_get_info", id, dbgapi::RegisterClassInfo::Name)});
  std::ranges::stable_partition(classes, [](const RegisterClass& one) { return one.name != "general"; });
  return classes;
}

const WaveText::Register& WaveText::describe(Word id, Word architecture) {
  using dbgapi::RegisterInfo;
  if (const auto known = registers_.find(id); known != registers_.end()) return known->second;
  Register described{debugger_.text("register_get_info", id, RegisterInfo::Name),
                     debugger_.info<Word>("register_get_info", id, RegisterInfo::Size)};
  const std::string type = debugger_.text("register_get_info", id, RegisterInfo::Type);
  if (const std::size_t bracket = type.rfind('['); bracket != std::string::npos)
    std::from_chars(&type[bracket + 1], type.data() + type.size(), described.lanes);
  for (const RegisterClass& one : classesOf(architecture)) {
    std::uint32_t isMember = 0;
    debugger_.call("register_is_in_register_class", one.id, id, &isMember);
    if (isMember != 0) break;
    ++described.heading;
  }
  return registers_[id] = std::move(described);
}

std::string WaveText::valueOf(Word wave, Word id, const Register& which) {
  Buffer bytes(which.size);
  if (debugger_.attempt("read_register", wave, id, 0, bytes.size(), bytes.data()) != dbgapi::Status::Success)
    return "<unavailable>";
  std::string text;
  if (which.lanes == 0) appendHex(text, bytes);
  for (Word lane = 0; lane < which.lanes; ++lane) {
    const Word width = which.size / which.lanes;
    fmt::format_to(std::back_inserter(text), "{}[{}] ", lane > 0 ? " " : "", lane);
    appendHex(text, Bytes(bytes).subspan(lane * width, width));
  }
  return text;
}

std::string WaveText::registers(Word wave, Word architecture) {
  constexpr Word kBytesInRow = 16;
  const std::vector<Word> ids = debugger_.list("wave_register_list", wave);
  const std::vector<RegisterClass>& classes = classesOf(architecture);
  std::string text;
  for (std::size_t heading = 0; heading < classes.size(); ++heading) {
    text += fmt::format("\n{} registers:", classes[heading].name);
    Word sizeInRow = 0;
    Word bytesInRow = 0;
    for (const Word id : ids) {
      const Register& which = describe(id, architecture);
      if (which.heading != heading) continue;
      bytesInRow += which.size;
      if (std::exchange(sizeInRow, which.size) != which.size || bytesInRow > kBytesInRow) {
        text += '\n';
        bytesInRow = which.size;
      }
      text += fmt::format("{:>14}: {}", which.name, valueOf(wave, id, which));
    }
    text += '\n';
  }
  return text;
}

std::string WaveText::localMemory(Word wave, Word architecture) {
  constexpr Word kPiece = 4096;
  constexpr Word kBytesInRow = 32;
  Word space = 0;
  debugger_.call("dwarf_address_space_to_address_space", architecture, dbgapi::kDwarfLocalAddressSpace,
                 &space);
  std::string text;
  for (Word address = 0, size = kPiece; size == kPiece; address += size) {
    const Buffer piece = debugger_.read(address, kPiece, space, wave);
    size = piece.size();
    for (Word at = 0; at + 4 <= size; at += 4) {
      if (at % kBytesInRow == 0) text += fmt::format("\n    {:#06x}:", address + at);
      appendHex(text += ' ', Bytes(piece).subspan(at, 4));
    }
  }
  return text.empty() ? text : "\nLocal memory content:" + text + '\n';
}

}  // namespace hsareplay::agents::debug
