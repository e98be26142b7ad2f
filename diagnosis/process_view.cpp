#include "diagnosis/process_view.h"

#include <fmt/core.h>

#include "trace/text/host_text.h"

namespace hsareplay::diagnosis {

std::string withoutSignature(std::string_view name) {
  constexpr std::string_view kCallOperator = "operator()";
  std::string text;
  int depth = 0;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const char letter = name[i];
    if (depth == 0 && name.substr(i).starts_with(kCallOperator)) {
      text += kCallOperator;
      i += kCallOperator.size() - 1;
    } else if (letter == '(' || letter == '<') {
      ++depth;
    } else if (letter == ')' || letter == '>') {
      --depth;
    } else if (depth == 0) {
      // An unnamed namespace leaves its colons behind.
      const bool startsName = text.empty() || text.ends_with("::") || text.ends_with(' ');
      if (letter != ':' || !startsName) text += letter;
    }
  }
  // Other operators are spelt with brackets or spaces of their own.
  if (depth != 0 || text.find("operator") != text.find(kCallOperator)) return std::string(name);
  for (const std::string_view tail : {" const", " [clone"}) {
    for (std::size_t at = text.find(tail); at != std::string::npos; at = text.find(tail))
      text.erase(at, tail == " const" ? tail.size() : std::string::npos);
  }
  return text.substr(text.rfind(' ') + 1);
}

bool Frame::isSystemCode() const {
  const std::string name = withoutSignature(function);
  return isSystemModule(module) || name.starts_with("std::") || name.starts_with("__gnu_cxx::") ||
         name.starts_with("__gthread");
}

std::string Frame::text() const {
  if (module.empty()) return fmt::format("{:#x}", address);
  if (function.empty()) return fmt::format("{}+{:#x}", module, offset);
  return line.empty() ? fmt::format("{} in {}", function, module)
                      : fmt::format("{} at {} in {}", function, line, module);
}

std::string Frame::brief() const {
  Frame shorter = *this;
  shorter.function = withoutSignature(function);
  return inlinedInto.empty() ? shorter.text()
                             : fmt::format("{}, inlined into {}", shorter.text(), inlinedInto);
}

std::string phaseOf(std::span<const Frame> backtrace) {
  for (const Frame& frame : backtrace) {
    if (runsExitHandlers(frame.module, frame.function)) return ", during exit";
    if (runsForkHandlers(frame.module, frame.function)) return ", during fork";
  }
  return {};
}

// One frame for each function that was inlined at the call, and at least one in all.
std::vector<Frame> ProcessView::framesAt(Word address) const {
  const Place place = placeAt(address);
  std::vector<Frame> frames;
  const auto add = [&](const Symbolizer::SourceFrame& source) {
    frames.push_back({address, source.function, trace::lineText(source.line), place.module, place.offset, "",
                      trace::isInSystemHeader(source.line)});
  };
  // A lock or an atomic load is inlined from a system header, whose line does not tell which lock it is.
  for (const Symbolizer::SourceFrame& source : place.sources) {
    if (!trace::isInSystemHeader(source.line)) add(source);
  }
  if (frames.empty()) add(place.sources.empty() ? Symbolizer::SourceFrame() : place.sources.back());
  for (Frame& inlined : std::span(frames).first(frames.size() - 1))
    inlined.inlinedInto =
        fmt::format("{} at {}", withoutSignature(frames.back().function), frames.back().line);
  return frames;
}

std::vector<Frame> ProcessView::backtrace(std::int32_t tid) const {
  std::vector<Frame> frames;
  for (const Word address : stackOf(tid)) {
    for (Frame& frame : framesAt(address)) {
      // The library functions that hsareplay has called to do the waiting are left out too.
      if (frame.isOurs() && std::ranges::all_of(frames, &Frame::isSystemCode)) frames.clear();
      if (!frame.isOurs()) frames.push_back(std::move(frame));
    }
  }
  return frames;
}

}  // namespace hsareplay::diagnosis
