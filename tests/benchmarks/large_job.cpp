#include "tests/benchmarks/large_job.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>
#include <future>

#include "os/file.h"
#include "trace/format/job_traces.h"
#include "trace/format/trace_reader.h"
#include "trace/format/trace_writer.h"
#include "trace/state/collective_log.h"

namespace hsareplay::test {
namespace {

void copyAsRank(const std::string& from, std::uint32_t rank, std::uint32_t ranks, const std::string& folder) {
  const trace::TraceSource source = trace::TraceSource::open(from);
  trace::TraceReader reader(source);
  fb::HeaderT header = reader.header();
  header.rank = static_cast<std::int32_t>(rank);
  header.world_size = ranks;
  header.id = header.pid = 1000 + rank;
  const File file =
      File::open(fmt::format("{}/job.node.{}.{}{}", folder, header.pid, rank, trace::kTraceSuffix),
                 O_WRONLY | O_CREAT | O_EXCL);
  trace::TraceWriter writer([&](std::uint64_t offset, Bytes bytes) { file.writeAt(offset, bytes); }, header);
  while (const trace::Event* event = reader.next()) {
    std::optional<CollectiveCall> call = event->data.empty() ? std::nullopt : trace::collectiveOf(*event);
    if (!call) {
      writer.append(*event);
      continue;
    }
    call->arguments.rank = rank;
    call->arguments.size = ranks;
    trace::Event changed = *event;
    changed.data = bytesOf<CollectiveArguments>({&call->arguments, 1});
    writer.append(changed);
  }
  writer.finish(reader.ending().value_or(fb::EndingT()));
}

}  // namespace

void multiplyRanks(const std::string& recorded, std::uint32_t ranks, const std::string& folder) {
  const trace::JobTraces job(recorded);
  std::filesystem::create_directories(folder);
  const auto copyEverySecond = [&](std::uint32_t first) {
    for (std::uint32_t rank = first; rank < ranks; rank += 2) {
      const std::size_t original = rank == ranks / 2 ? 2 : rank % 4 == 2 ? 0 : rank % 4;
      copyAsRank(job.processes().at(original).path, rank, ranks, folder);
    }
  };
  std::future<void> odd = std::async(std::launch::async, copyEverySecond, 1);
  copyEverySecond(0);
  odd.get();
}

}  // namespace hsareplay::test
