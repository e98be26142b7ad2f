#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <optional>
#include <utility>

#include "cli/job_input.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "harness/launch/launch_plan.h"
#include "os/text/printable.h"
#include "trace/cut/anonymizer.h"
#include "trace/cut/checkpoint.h"
#include "trace/format/nested_events.h"

namespace hsareplay::cli {
namespace {

using namespace trace;

// The first and the last event that a new trace has.
using Kept = std::pair<EventId, EventId>;

class Trimmer {
 public:
  explicit Trimmer(const TrimArguments& arguments)
      : range_(parseEventRange(arguments.range)),
        from_(arguments.from.empty() ? 0 : harness::timeOption("--from", arguments.from) - 1),
        to_(arguments.to.empty() ? ~Word{0} : harness::timeOption("--to", arguments.to)),
        anonymizes_(arguments.anonymize) {}

  // Times then count from this moment of the calendar, and not from each trace's start.
  void cutAsJobThatBeganAt(Word start) { jobStart_ = start; }
  bool hasFoundRange() const { return hasFoundRange_; }

  // Nothing for a process of a job that began after the range.
  std::optional<Kept> write(const TraceSource& source, const std::string& path) {
    const File file = File::open(path, O_WRONLY | O_CREAT | O_EXCL);
    try {
      const std::optional<Kept> kept = writeRange(source, file);
      if (!kept) ::unlink(path.c_str());
      return kept;
    } catch (const Error&) {
      ::unlink(path.c_str());
      throw;
    }
  }

 private:
  // With `start`, the trace starts at that event.
  std::optional<Kept> writeRange(const TraceSource& source, const File& file,
                                 std::optional<EventId> start = {}) {
    TraceReader reader(source);
    NestedEventReader events(reader);
    fb::HeaderT header = reader.header();
    const Nanoseconds delay = jobStart_ ? header.start_unix_ns - *jobStart_ : 0;
    if (!jobStart_) anonymizer_ = {};
    if (anonymizes_) jobStart_ ? anonymizer_.beginTraceOfJob(header) : Anonymizer::anonymize(header);

    Checkpointer checkpointer;
    std::optional<TraceWriter> writer;
    std::optional<fb::EndingT> ending;
    Kept kept{};  // Until the writer exists, the first is the latest place for a cut.
    bool reachedRange = false;
    bool hasEvents = false;
    while (const std::optional<NestedEvent> nested = events.next()) {
      if (number(nested->id) > range_.last || delay + nested->event.time > to_) {
        ending.emplace().reason = fb::Reason::Trimmed;
        break;
      }
      const std::optional<Event> event = anonymizes_ ? anonymizer_.anonymize(nested->event) : nested->event;
      if (!event) continue;
      hasEvents = true;
      reachedRange =
          reachedRange ||
          (start ? nested->id == *start : number(nested->id) >= range_.first && delay + event->time >= from_);
      if (!writer && checkpointer.allowsCut()) {
        kept.first = nested->id;
        if (reachedRange) {
          header.first_event += number(nested->id);
          writer.emplace([&](std::uint64_t offset, Bytes bytes) { file.writeAt(offset, bytes); }, header);
          if (number(nested->id) > 0) checkpointer.write(*writer);
        }
      }
      writer ? writer->append(*event) : checkpointer.observe(*event);
      kept.second = nested->id;
    }
    hasFoundRange_ = hasFoundRange_ || (reachedRange && !start);
    // All of the range lies inside calls that cannot be cut, as when a thread was descheduled in one. Or the
    // process had ended or fallen silent before the range, and its last state may be why its job hangs.
    if (!writer && !start && (reachedRange || (jobStart_ && hasEvents)))
      return writeRange(source, file, kept.first);
    if (!writer && jobStart_) return std::nullopt;
    if (!writer)
      throw Error(
          fmt::format("there is nothing to keep: the trace was read up to event {}", number(reader.id())));
    if (!ending) ending = reader.ending();
    if (ending && jobStart_ && ending->time != 0 && delay + ending->time > to_)
      ending.emplace().reason = fb::Reason::Trimmed;
    if (ending && anonymizes_) Anonymizer::anonymize(*ending);
    ending ? writer->finish(*ending) : writer->flush();
    return kept;
  }

  const EventRange range_;
  const Nanoseconds from_;
  const Nanoseconds to_;
  const bool anonymizes_;
  std::optional<Word> jobStart_;
  Anonymizer anonymizer_;
  bool hasFoundRange_ = false;
};

// The new traces are named for their ranks, because the old names hold those of the program and the host.
int trimJob(const JobTraces& job, const TrimArguments& arguments) {
  if (!arguments.range.empty())
    throw Error(
        "--range: each trace numbers its own events, so cut a job with --from and --to, or pick one trace "
        "with "
        "--rank");
  Trimmer trimmer(arguments);
  prepareJobFolder(arguments.output, job);
  const auto startOf = [](const ProcessTrace& process) { return process.header.start_unix_ns; };
  trimmer.cutAsJobThatBeganAt(startOf(*std::ranges::min_element(job.processes(), {}, startOf)));
  std::vector<std::filesystem::path> written;
  std::vector<const ProcessTrace*> tooLate;
  const int status = forEachProcess(job, [&](const ProcessTrace& process) {
    const std::filesystem::path path =
        arguments.output / std::filesystem::path(process.fileStem()).concat(kTraceSuffix);
    trimmer.write(TraceSource::open(process.path), path) ? written.push_back(path)
                                                         : tooLate.push_back(&process);
  });
  if (!trimmer.hasFoundRange()) {
    for (const std::filesystem::path& path : written) std::filesystem::remove(path);
    throw Error("there is nothing to keep: no process has an event in that time");
  }
  print(fmt::format("{} has {}\n", printable(arguments.output), counted(written.size(), "trace", "traces")));
  if (!tooLate.empty()) print(fmt::format("left out, with no event by then: {}\n", processesText(tooLate)));
  return status;
}

}  // namespace

int trim(const TrimArguments& arguments) {
  const JobTraces job = openJob(arguments.trace, arguments.choice);
  const bool wantsOneTrace =
      arguments.choice.rank && (arguments.output.ends_with(kTraceSuffix) || !arguments.range.empty());
  if (job.processes().size() > 1 && !wantsOneTrace) return trimJob(job, arguments);
  const TraceSource source = TraceSource::open(oneTraceOf(job).path);
  std::error_code ignored;
  const bool isFolder =
      arguments.output.ends_with('/') || std::filesystem::is_directory(arguments.output, ignored);
  if (isFolder) prepareFolder(arguments.output);
  const std::string path =
      isFolder ? (std::filesystem::path(arguments.output) / "trimmed.hsatrace").string() : arguments.output;
  const auto [first, last] = Trimmer(arguments).write(source, path).value_or(Kept{});
  print(fmt::format("{} has events {} to {}\n", printable(path), number(first), number(last)));
  return kExitFine;
}

}  // namespace hsareplay::cli
