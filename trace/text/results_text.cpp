#include "trace/text/results_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "os/text/printable.h"
#include "os/text/quantities.h"
#include "rocm/api/value_text.h"
#include "rocm/code/kernel_name.h"
#include "trace/state/trace_state.h"
#include "trace/text/host_text.h"

namespace hsareplay::trace {
namespace {

// A damaged trace may have fewer words than the schema promises.
Word wordAt(const flatbuffers::Vector<Word>* words, std::size_t place, Word otherwise = 0) {
  return words != nullptr && place < words->size() ? words->Get(static_cast<flatbuffers::uoffset_t>(place))
                                                   : otherwise;
}

// Three words of the shape, without the trailing dimensions that are 1.
std::string sizesText(const fb::Work& work, std::size_t first) {
  std::vector<Word> sizes(3);
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = wordAt(work.shape(), first + axis, 1);
  while (sizes.size() > 1 && sizes.back() == 1) sizes.pop_back();
  return fmt::to_string(fmt::join(sizes, "x"));
}

std::string pointersText(const fb::Work& work) {
  constexpr std::size_t kWordsEach = 4;
  std::string text;
  for (std::size_t at = 0; work.pointers() != nullptr && at + kWordsEach <= work.pointers()->size();
       at += kWordsEach) {
    const Word buffer = wordAt(work.pointers(), at + 1);
    const Word offset = wordAt(work.pointers(), at + 2);
    const Word ended = wordAt(work.pointers(), at + 3);
    text += at == 0 ? ", given " : ", ";
    text += buffer != 0  ? fmt::format("buffer#{}{}", buffer, offset != 0 ? fmt::format("+{}", offset) : "")
            : ended != 0 ? fmt::format("the end of buffer#{}", ended)
                         : fmt::format("{:#x}", offset);
  }
  return text;
}

std::string workText(const fb::Work& work, const TraceState& state) {
  std::string text = fmt::format("work#{}: {}", work.number(), briefTextOf(work));
  if (const std::string stream = work.span() != 0 ? streamText(work.stream()) : ""; !stream.empty())
    text += ", on " + stream;
  text += work.queue() != 0
              ? fmt::format(", as {}[{}]", state.nameOf(Type::Queue, work.queue()), work.index())
              : ", completing " + state.nameOf(Type::Signal, work.signal());
  text += pointersText(work);
  if (work.sent() != nullptr && work.sent()->size() > 0)
    text += ", sending " + counted(work.sent()->size(), "byte", "bytes");
  return text;
}

std::string bufferText(const fb::MemoryBuffer& buffer) {
  const std::string_view name = flatbuffers::GetStringView(buffer.name());
  return fmt::format("buffer#{}: {} bytes{}{}{}{}", buffer.number(), buffer.size(),
                     name.empty() ? "" : ", the variable " + inQuotes(name),
                     buffer.host_visible() ? ", visible to the host" : "", buffer.pooled() ? ", pooled" : "",
                     buffer.runtimes() ? ", the runtime's own" : "");
}

std::string resultText(const fb::Content& content) {
  const std::size_t addresses = content.relocations() != nullptr ? content.relocations()->size() / 2 : 0;
  const std::string what =
      content.form() == fb::ResultForm::Download
          ? fmt::format("{} downloaded bytes", content.size())
          : fmt::format("{} bytes of {}changes to buffer#{}", content.size(),
                        content.form() == fb::ResultForm::LateChanges ? "late " : "", content.buffer());
  return fmt::format("results of work#{}: {}{}{}", content.work(), what,
                     content.offset() != 0 ? fmt::format(", from offset {}", content.offset()) : "",
                     addresses != 0 ? ", with " + counted(addresses, "address", "addresses") : "");
}

std::string updateText(const fb::WorkUpdate& update) {
  std::vector<std::string> facts;
  if (update.source_changed()) facts.emplace_back("its source changed before the copy ended");
  if (update.nanoseconds() != 0)
    facts.push_back(fmt::format("the host learnt of its end after {} ns", update.nanoseconds()));
  if (facts.empty()) facts.emplace_back("no news");
  return fmt::format("work#{}: {}", update.work(), fmt::join(facts, ", and "));
}

}  // namespace

std::string subjectOf(const fb::Work& work) {
  if (const std::string_view symbol = flatbuffers::GetStringView(work.kernel()); !symbol.empty())
    return demangle(std::string(kernelNameOf(symbol)));
  switch (work.kind()) {
    case fb::WorkKind::Kernel: return "kernel";
    case fb::WorkKind::Download: return "download";
    case fb::WorkKind::Upload: return "upload";
    case fb::WorkKind::DeviceCopy: return "copy between device buffers";
    case fb::WorkKind::HostCopy: return "copy between host buffers";
    case fb::WorkKind::Fill: return "fill";
  }
  return "work of an unknown kind";
}

std::string briefTextOf(const fb::Work& work) {
  if (work.kind() != fb::WorkKind::Kernel)
    return fmt::format("{} of {} bytes", subjectOf(work), sizesText(work, 0));
  const std::string name =
      flatbuffers::GetStringView(work.kernel()).empty() ? "" : ' ' + inQuotes(subjectOf(work));
  return fmt::format("kernel{}, grid {}, work-group {}", name, sizesText(work, 0), sizesText(work, 3));
}

std::string resultsDetailText(const Event& event, const TraceState& state) {
  if (const auto* work = factOf<fb::Work>(event)) return workText(*work, state);
  if (const auto* update = factOf<fb::WorkUpdate>(event)) return updateText(*update);
  if (const auto* buffer = factOf<fb::MemoryBuffer>(event)) return bufferText(*buffer);
  const auto* content = factOf<fb::Content>(event);
  return content != nullptr && content->kind() == fb::Contents::Results ? resultText(*content) : "";
}

}  // namespace hsareplay::trace
