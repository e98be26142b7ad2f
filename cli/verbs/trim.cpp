#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <optional>
#include <utility>

#include "cli/console.h"
#include "cli/event_filter.h"
#include "cli/output_files.h"
#include "cli/verbs.h"
#include "harness/launch/launch_plan.h"
#include "os/text/printable.h"
#include "os/text/quantities.h"
#include "trace/cut/anonymizer.h"
#include "trace/cut/checkpoint.h"

namespace hsareplay::cli {
namespace {

using namespace trace;

class Trimmer {
 public:
  // With `first`, the trace starts at that event, ahead of the range.
  Trimmer(const TrimArguments& arguments, const TraceSource& source, const File& file,
          std::optional<EventId> first = {})
      : arguments_(arguments),
        source_(source),
        first_(first),
        filter_(DumpArguments{.trace = {}, .threads = {}, .functions = {}, .range = arguments.range}),
        from_(arguments.from.empty() ? 0 : harness::timeOption("--from", arguments.from) - 1),
        to_(arguments.to.empty() ? ~Word{0} : harness::timeOption("--to", arguments.to)),
        reader_(source),
        header_(reader_.header()),
        file_(file) {
    if (!arguments.anonymize) return;
    anonymizer_.emplace();
    Anonymizer::anonymize(header_);
  }

  // Returns the first and the last event that it has kept.
  std::pair<EventId, EventId> run() {
    NestedEventReader events(reader_);
    std::optional<fb::EndingT> ending;
    while (const std::optional<NestedEvent> nested = events.next()) {
      if (filter_.isPast(nested->id) || nested->event.time > to_) {
        ending.emplace().reason = fb::Reason::Trimmed;
        break;
      }
      take(*nested);
    }
    // All of the range lies inside calls that cannot be cut, as when a thread was descheduled in one.
    if (!writer_ && reachedRange_ && !first_) return Trimmer(arguments_, source_, file_, lastCut_).run();
    if (!writer_)
      throw Error(
          fmt::format("there is nothing to keep: the trace was read up to event {}", number(reader_.id())));
    if (!ending) ending = reader_.ending();
    if (ending && anonymizer_) Anonymizer::anonymize(*ending);
    ending ? writer_->finish(*ending) : writer_->flush();
    return kept_;
  }

 private:
  bool startsAt(const NestedEvent& nested) {
    if (first_) return nested.id == *first_;
    reachedRange_ = filter_.shows(nested) && nested.event.time >= from_;
    if (!checkpointer_.allowsCut()) return false;
    lastCut_ = nested.id;
    return reachedRange_;
  }

  void take(const NestedEvent& nested) {
    const std::optional<Event> event = anonymizer_ ? anonymizer_->anonymize(nested.event) : nested.event;
    if (!event) return;
    if (!writer_ && startsAt(nested)) {
      header_.first_event += number(nested.id);
      writer_.emplace([this](std::uint64_t offset, Bytes bytes) { file_.writeAt(offset, bytes); }, header_);
      if (number(nested.id) > 0) checkpointer_.write(*writer_);
      kept_.first = nested.id;
    }
    writer_ ? writer_->append(*event) : checkpointer_.observe(*event);
    kept_.second = nested.id;
  }

  const TrimArguments& arguments_;
  const TraceSource& source_;
  const std::optional<EventId> first_;
  const EventFilter filter_;
  const Nanoseconds from_;
  const Nanoseconds to_;
  TraceReader reader_;
  fb::HeaderT header_;
  const File& file_;
  std::optional<Anonymizer> anonymizer_;
  Checkpointer checkpointer_;
  std::optional<TraceWriter> writer_;
  std::pair<EventId, EventId> kept_{};
  EventId lastCut_{};  // The latest event at which the trace could start.
  bool reachedRange_ = false;
};

}  // namespace

int trim(const TrimArguments& arguments) {
  const TraceSource source = TraceSource::open(findOneTrace(arguments.trace));
  std::error_code ignored;
  const bool isFolder =
      arguments.output.ends_with('/') || std::filesystem::is_directory(arguments.output, ignored);
  if (isFolder) prepareFolder(arguments.output);
  const std::string path =
      isFolder ? (std::filesystem::path(arguments.output) / "trimmed.hsatrace").string() : arguments.output;
  const File file = File::open(path, O_WRONLY | O_CREAT | O_EXCL);
  try {
    const auto [first, last] = Trimmer(arguments, source, file).run();
    print(fmt::format("{} has events {} to {}\n", printable(path), number(first), number(last)));
    return kExitFine;
  } catch (const Error&) {
    ::unlink(path.c_str());
    throw;
  }
}

}  // namespace hsareplay::cli
