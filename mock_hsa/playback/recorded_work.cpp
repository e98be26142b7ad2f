#include "mock_hsa/playback/recorded_work.h"

#include <utility>

#include "trace/format/trace_reader.h"
#include "trace/results/work_form.h"

namespace hsareplay::mock {
namespace {

void renumber(Word& buffer, Word place) {
  constexpr unsigned kBitsOfNumber = 48;
  if (buffer != 0) buffer |= place << kBitsOfNumber;
}

RecordedWork readWork(const fb::Work& work, Word place) {
  RecordedWork read{trace::unpack(work)};
  std::vector<Word>& pointers = read.form.pointers;
  pointers.resize(pointers.size() / 4 * 4);
  for (std::size_t i = 1; i < pointers.size(); i += 2) renumber(pointers[i], place);
  constexpr std::size_t kWordsOfShape = 7;
  if (read.form.kind == fb::WorkKind::Kernel ? read.form.shape.size() != kWordsOfShape
                                             : read.form.shape.size() < 3)
    throw Error("a launch or a copy lacks its sizes");
  return read;
}

RecordedResult readResult(const fb::Content& content, Word place) {
  RecordedResult read{trace::unpack(content), nullptr};
  renumber(read.content.buffer, place);
  std::vector<Word>& relocations = read.content.relocations;
  relocations.resize(relocations.size() / 2 * 2);
  for (std::size_t i = 1; i < relocations.size(); i += 2) renumber(relocations[i], place);
  return read;
}

}  // namespace

bool RecordedWork::isEndless() const {
  return std::ranges::count(process->source.endlessWork, form.number) > 0;
}

const protocol::GpuFault* RecordedWork::fault() const {
  const auto found = process->source.faults.find(form.number);
  return found != process->source.faults.end() ? &found->second : nullptr;
}

RecordedProcess::RecordedProcess(protocol::Launch::Recording recording, Word place)
    : source(std::move(recording)) {
  const trace::TraceSource file = trace::TraceSource::open(source.trace);
  trace::TraceReader reader(file);
  reader.skipTimes();
  contents = reader.header().contents;
  trace::ContentStore store(fb::Contents::Results);
  std::optional<trace::ThreadId> mainThread;
  std::unordered_map<Word, RecordedWork*> byNumber;
  const auto numbered = [&](Word number) -> RecordedWork& {
    const auto found = byNumber.find(number);
    if (found == byNumber.end()) throw Error("a result belongs to no launch or copy");
    return *found->second;
  };
  const auto observe = [&](const trace::Event& event) {
    store.observe(event);
    if (const auto* submitted = trace::factOf<fb::Work>(event)) {
      RecordedWork& added = work.emplace_back(readWork(*submitted, place));
      added.process = this;
      added.event = reader.id();
      added.thread = event.thread;
      birthOrder.try_emplace(added.form.thread);
      byNumber[added.form.number] = &added;
      hasSpans = hasSpans || added.form.span != 0;
      if (!added.form.kernel.empty()) kernels[added.form.kernel_hash] = std::exchange(added.form.kernel, {});
    } else if (const auto* buffer = trace::factOf<fb::MemoryBuffer>(event)) {
      fb::MemoryBufferT description = trace::unpack(*buffer);
      renumber(description.number, place);
      buffers.add(description, event.thread == mainThread);
    } else if (const auto* start = trace::factOf<fb::ThreadStart>(event)) {
      if (start->tid() == reader.header().pid && !mainThread) mainThread = event.thread;
    } else if (const auto* update = trace::factOf<fb::WorkUpdate>(event)) {
      RecordedWork& updated = numbered(update->work());
      if (update->source_changed()) updated.form.values = 0;
      updated.lateness = update->nanoseconds();
    } else if (const auto* content = trace::factOf<fb::Content>(event);
               content != nullptr && content->kind() == fb::Contents::Results) {
      numbered(content->work()).results.push_back(readResult(*content, place));
    }
  };
  while (const trace::Event* event = reader.next()) {
    try {
      if (event->kind == trace::Kind::Detail) observe(*event);
    } catch (const Error& error) {
      throw reader.damage(error.what());
    }
  }
  const std::optional<fb::EndingT>& ending = reader.ending();
  isWhole = ending && isOneOf<fb::Reason::Exited, fb::Reason::Ended, fb::Reason::Replaced>(ending->reason);

  // Linux gives out thread ids in rising order from the process's own, and starts again low at pid_max.
  Word order = 0;
  for (const bool hasWrapped : {false, true}) {
    for (auto& [thread, its] : birthOrder) {
      if ((thread != 0 && std::cmp_less(thread, reader.header().pid)) == hasWrapped) its = order++;
    }
  }
  for (RecordedWork& one : work) {
    for (RecordedResult& result : one.results) {
      trace::ContentHash hash{};
      std::memcpy(hash.data(), result.content.hash.data(), std::min(result.content.hash.size(), sizeof hash));
      result.bytes = store.find(hash);
    }
    // A trace can end between a result and its bytes.
    std::erase_if(one.results, [](const RecordedResult& result) { return !result.bytes; });
  }
  const auto number = [](const RecordedWork& one) { return one.form.number; };
  if (!std::ranges::is_sorted(work, {}, number)) std::ranges::sort(work, {}, number);
}

}  // namespace hsareplay::mock
