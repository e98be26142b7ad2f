#include "cli/event_filter.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <charconv>

namespace hsareplay::cli {

EventFilter::EventFilter(const DumpArguments& arguments) : threads_(arguments.threads) {
  for (const std::string& pattern : arguments.functions) addFunctions(pattern);
  if (!arguments.range.empty()) parseRange(arguments.range);
}

void EventFilter::addFunctions(const std::string& pattern) {
  bool matched = false;
  for (const Function& function : kFunctions) {
    if (::fnmatch(pattern.c_str(), std::string(function.name).c_str(), 0) != 0) continue;
    functions_.set(indexOf(function.id));
    matched = true;
  }
  if (!matched)
    throw Error(fmt::format(
        "--function: no HSA function matches '{}'; a pattern such as '*{}*' matches part of a name", pattern,
        pattern));
}

void EventFilter::parseRange(const std::string& range) {
  const auto parse = [&](std::string_view text, std::uint64_t& into) {
    if (text.empty()) return;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), into);
    if (error != std::errc{} || end != text.data() + text.size())
      throw Error(fmt::format("--range: '{}' is not FIRST:LAST, FIRST:, :LAST or one event's number", range));
  };
  const std::string_view text = range;
  const std::size_t colon = text.find(':');
  parse(text.substr(0, colon), first_);
  parse(colon == std::string_view::npos ? text : text.substr(colon + 1), last_);
  if (first_ > last_) throw Error(fmt::format("--range: '{}' ends before it begins", range));
}

bool EventFilter::shows(const trace::NestedEvent& nested) const {
  return number(nested.id) >= first_ && number(nested.id) <= last_ &&
         (threads_.empty() || std::ranges::count(threads_, number(nested.event.thread)) > 0) &&
         (functions_.none() || functions_[indexOf(nested.event.function)]);
}

}  // namespace hsareplay::cli
