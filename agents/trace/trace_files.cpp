#include "agents/trace/trace_files.h"

#include <fmt/compile.h>
#include <fmt/ranges.h>

#include "agents/files/application.h"
#include "agents/trace/description.h"
#include "output/cells.h"

namespace hsareplay::agents {
namespace {

std::string_view domainOf(const Function& function) {
  if (function.name.starts_with("hsa_ven_amd_aqlprofile_")) return "HSA_AMD_AQLPROFILE_EXT_API";
  constexpr std::string_view kDomains[] = {"HSA_CORE_API", "HSA_AMD_EXT_API", "HSA_IMAGE_EXT_API",
                                           "HSA_AMD_LOADER_EXT_API"};
  return kDomains[static_cast<std::size_t>(function.table)];
}

std::string_view packetTypeOf(const AqlPacket& packet) {
  constexpr std::string_view kTypes[] = {"HSA_PACKET_TYPE_VENDOR_SPECIFIC", "HSA_PACKET_TYPE_INVALID",
                                         "HSA_PACKET_TYPE_KERNEL_DISPATCH", "HSA_PACKET_TYPE_BARRIER_AND",
                                         "HSA_PACKET_TYPE_AGENT_DISPATCH",  "HSA_PACKET_TYPE_BARRIER_OR"};
  const auto type = static_cast<std::size_t>(packet.type());
  return kTypes[type < std::size(kTypes) ? type : 1];
}

std::string titleOf(const Device& device) { return fmt::format("{} ({})", device.label(), device.name); }

output::Timeline::Source sourceOf(const Launch& launch) {
  return {launch.time != 0 ? launch.thread : 0, launch.time};
}

}  // namespace

TraceFiles::TraceFiles(const output::OutputFolder& folder, const CommonSettings& settings, Ids& ids,
                       CallText& text)
    : ids_(ids),
      text_(text),
      process_(ids.process()),
      atp_(folder, files::kAtp, AtpFile::Api::Hsa, settings),
      calls_(folder, files::kApiTrace,
             output::headingsOf(
                 "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp")),
      kernels_(folder, files::kKernelTrace,
               output::headingsOf(
                   "Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id Kernel_Name "
                   "Correlation_Id Start_Timestamp "
                   "End_Timestamp LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count "
                   "Workgroup_Size_X "
                   "Workgroup_Size_Y Workgroup_Size_Z Grid_Size_X Grid_Size_Y Grid_Size_Z")),
      copies_(
          folder, files::kCopyTrace,
          output::headingsOf("Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id Correlation_Id "
                             "Start_Timestamp End_Timestamp")),
      timeline_(folder, files::kTimeline, process_, Application::ofThisProcess().name()) {}

void TraceFiles::addCall(const Function& function, Word correlation, const AtpFile::Call& call) {
  atp_.addCall(call);
  calls_.append(fmt::format(FMT_COMPILE("\"{}\",\"{}\",{},{},{},{},{}\n"), domainOf(function), call.name,
                            process_, call.thread, correlation, call.start, call.end));
  timeline_.addCall(call.thread,
                    {call.name, "hsa", call.start, call.end,
                     fmt::format(FMT_COMPILE(R"("correlation":{},"arguments":{},"result":{})"), correlation,
                                 output::jsonString(call.arguments), output::jsonString(call.result))});
}

void TraceFiles::addPacket(const TimedPacket& packet) {
  const Device& device = packet.queue->device;
  std::string line;
  if (packet.kernel != nullptr) {
    addKernel(packet);
    line = fmt::format("{}0x{:<19X}{:<21}{:<21}", output::padded(output::atpWord(packet.kernel->name), 50),
                       ids_.address(packet.aql.words[AqlPacket::kKernelObject]), packet.interval.start,
                       packet.interval.end);
  }
  line += output::padded(output::atpWord(device.name), 64) +
          output::padded(fmt::format("{{{}}}", ids_.address(device.handle)), 21);
  atp_.addPacket(fmt::format("{}{:<21}{:<10}{:<35}{:<21}{}", line, packet.queue->number - 1, device.gpuIndex,
                             packetTypeOf(packet.aql), packet.index, text_.packet(packet.aql)));
}

void TraceFiles::addKernel(const TimedPacket& packet) {
  const Queue& queue = *packet.queue;
  const Interval& interval = packet.interval;
  const DispatchSizes sizes = DispatchSizes::of(packet.aql);
  kernels_.append(fmt::format("\"KERNEL_DISPATCH\",\"{}\",{},0,{},{},{},{},{},{},{},{},{},{}\n",
                              queue.device.label(), queue.number, packet.launch.thread, packet.dispatch,
                              packet.kernel->id, output::quotedCell(packet.kernel->name),
                              packet.launch.correlation, interval.start, interval.end,
                              packet.kernel->resourceCells(sizes, queue.device), fmt::join(sizes.group, ","),
                              fmt::join(sizes.grid, ",")));
  if (interval.end == 0) return;
  timeline_.addWork(
      titleOf(queue.device), fmt::format("queue {}", queue.number),
      {packet.kernel->name, "kernel", interval.start, interval.end,
       fmt::format(R"("dispatch":{},"correlation":{},"grid":[{}],"workgroup":[{}])", packet.dispatch,
                   packet.launch.correlation, fmt::join(sizes.grid, ","), fmt::join(sizes.group, ","))},
      sourceOf(packet.launch));
}

void TraceFiles::addCopy(const Copy& copy, Interval interval) {
  if (copy.extras) *copy.extras = fmt::format("{:<21}{:<21}", interval.start, interval.end);
  for (const Transfer& transfer : copy.transfers) addTransfer(transfer, copy, interval);
}

void TraceFiles::addTransfer(const Transfer& transfer, const Copy& copy, Interval interval) {
  const auto& [from, to, bytes] = transfer;
  const auto side = [](const Device& device) { return device.isCpu ? "HOST" : "DEVICE"; };
  const std::string direction = fmt::format("MEMORY_COPY_{}_TO_{}", side(from), side(to));
  copies_.append(fmt::format("\"MEMORY_COPY\",\"{}\",0,\"{}\",\"{}\",{},{},{}\n", direction, from.label(),
                             to.label(), copy.launch.correlation, interval.start, interval.end));
  if (interval.end == 0) return;
  // Unless the program chooses, ROCr has an engine for each direction.
  const std::string engine = copy.engines != 0        ? fmt::to_string(std::countr_zero(copy.engines))
                             : from.isCpu == to.isCpu ? (to.isCpu ? "on the host" : "between devices")
                             : to.isCpu               ? "to the host"
                                                      : "from the host";
  timeline_.addWork(titleOf(from.isGpu ? from : to), "copy engine " + engine,
                    {direction, "copy", interval.start, interval.end,
                     fmt::format(R"("bytes":{},"correlation":{})", bytes, copy.launch.correlation)},
                    sourceOf(copy.launch));
}

bool TraceFiles::flush(bool whole) {
  for (output::GrowingFile* file : {&calls_, &kernels_, &copies_}) file->flush();
  timeline_.flush();
  return atp_.flush(whole);
}

}  // namespace hsareplay::agents
