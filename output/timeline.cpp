#include "output/timeline.h"

#include <fmt/compile.h>

#include "output/cells.h"

namespace hsareplay::output {
namespace {

// No process or thread of Linux's has an id as high.
constexpr Word kFirstDeviceId = 1 << 22;

std::string microseconds(Word nanoseconds) {
  return fmt::format(FMT_COMPILE("{}.{:03}"), nanoseconds / 1000, nanoseconds % 1000);
}

std::string nameEvent(std::string_view kind, Word process, Word thread, std::string_view name) {
  return fmt::format(R"({{"ph":"M","name":"{}_name","pid":{},"tid":{},"args":{{"name":{}}}}})", kind, process,
                     thread, jsonString(name));
}

}  // namespace

Timeline::Timeline(const OutputFolder& folder, const std::string& name, Word process,
                   std::string_view processName)
    : file_(folder, name,
            "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n" +
                nameEvent("process", process, process, processName),
            "\n]}\n"),
      process_(process),
      lastId_(kFirstDeviceId) {}

void Timeline::addName(std::string_view kind, Word process, Word thread, std::string_view name) {
  file_.append(",\n" + nameEvent(kind, process, thread, name));
}

void Timeline::addSlice(Word process, Word thread, const Slice& slice) {
  file_.append(fmt::format(
      FMT_COMPILE(",\n{{\"ph\":\"X\",\"name\":{},\"cat\":\"{}\",\"pid\":{},\"tid\":{},\"ts\":{},\"dur\":{},"
                  "\"args\":{{{}}}}}"),
      jsonString(slice.name), slice.category, process, thread, microseconds(slice.start),
      microseconds(std::max(slice.end, slice.start) - slice.start), slice.arguments));
}

void Timeline::addCall(Word thread, const Slice& slice) {
  if (threads_.insert(thread).second) addName("thread", process_, thread, fmt::format("thread {}", thread));
  addSlice(process_, thread, slice);
}

void Timeline::addWork(const std::string& device, const std::string& track, const Slice& slice,
                       const Source& source) {
  Device& known = devices_[device];
  if (known.id == 0) {
    known.id = ++lastId_;
    addName("process", known.id, known.id, device);
  }
  std::vector<Lane>& lanes = known.tracks[track];
  auto lane = std::ranges::find_if(lanes, [&](const Lane& one) { return one.busyUntil <= slice.start; });
  if (lane == lanes.end()) {
    lane = lanes.insert(lane, {++lastId_, 0});
    addName("thread", known.id, lane->id,
            lanes.size() == 1 ? track : fmt::format("{} ({})", track, lanes.size()));
  }
  lane->busyUntil = slice.end;
  addSlice(known.id, lane->id, slice);
  if (source.thread == 0) return;

  ++arrows_;
  const auto addEnd = [&](std::string_view phase, Word process, Word thread, Word time) {
    file_.append(fmt::format(FMT_COMPILE(",\n{{\"ph\":{},\"name\":\"launch\",\"cat\":\"launch\",\"id\":{},"
                                         "\"pid\":{},\"tid\":{},\"ts\":{}}}"),
                             phase, arrows_, process, thread, microseconds(time)));
  };
  addEnd(R"("s")", process_, source.thread, source.time);
  addEnd(R"("f","bp":"e")", known.id, lane->id, slice.start);
}

}  // namespace hsareplay::output
