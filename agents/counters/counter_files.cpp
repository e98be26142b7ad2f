#include "agents/counters/counter_files.h"

#include <fmt/core.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "agents/counters/description.h"
#include "agents/counters/occupancy.h"
#include "os/error.h"
#include "os/text/printable.h"
#include "output/cells.h"
#include "rocm/code/disassembler.h"

namespace hsareplay::agents {
namespace {

constexpr std::string_view kOccupancyHeadings =
    "Thread ID,Kernel Name,Device Name,Number of compute units,Max. number of wavefronts per CU,"
    "Max. number of work-group per CU,Max. number of VGPR,Max. number of SGPR,Max. amount of LDS,"
    "Number of VGPR used,Number of SGPR used,Amount of LDS used,Size of wavefront,Work-group size,"
    "Wavefronts per work-group,Max work-group size,Max wavefronts per work-group,Global work size,"
    "Maximum global work size,Nbr VGPR-limited waves,Nbr SGPR-limited waves,Nbr LDS-limited waves,"
    "Nbr of WG-limited waves,Kernel occupancy,Graphics IP Version,Number of SIMDs per CU";

std::string methodOf(const Packet& dispatch) {
  return output::bareCell(dispatch.kernel->name + '_' + dispatch.queue->device.name);
}

std::string realAsRocprof(double value) {
  return value >= 1 ? fmt::format("{:.6f}", value) : fmt::format("{:.8e}", value);
}

std::string countOrNa(Word count, bool isKnown) { return isKnown ? fmt::to_string(count) : "NA"; }

// The kernel's number keeps it unique.
std::string isaFileNameOf(const Kernel& kernel) {
  constexpr std::size_t kLongestName = 160;
  std::string name = kernel.symbol.substr(0, kLongestName);
  std::ranges::replace_if(name, [](unsigned char c) { return c > 'z' || std::isalnum(c) == 0; }, '_');
  return fmt::format("{}/{}-{}.isa", files::kIsaFolder, kernel.id, name);
}

}  // namespace

CounterFiles::CounterFiles(const output::OutputFolder& folder, const CommonSettings& settings, Word process,
                           const CounterPlan& plan)
    : settings_(settings),
      process_(process),
      counters_(plan.counters()),
      sources_(counters_.size()),
      collection_(
          folder, files::kCounterCollection,
          output::headingsOf("Correlation_Id Dispatch_Id Agent_Id Queue_Id Process_Id Thread_Id Grid_Size "
                             "Kernel_Id Kernel_Name "
                             "Workgroup_Size LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count "
                             "SGPR_Count Counter_Name "
                             "Counter_Value Start_Timestamp End_Timestamp")),
      sourceTable_(folder, files::kCounterSources, output::headingsOf("Dispatch_Id Counter_Name Source")),
      limiters_(
          folder, files::kOccupancy,
          output::headingsOf("Dispatch_Id Kernel_Name Waves_Per_SIMD Max_Waves_Per_SIMD Occupancy Limiter "
                             "Wave_Size Workgroup_Size "
                             "LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count")),
      rcpCounters_(folder, files::kRcpCounters),
      rcpOccupancy_(folder, files::kRcpOccupancy) {
  for (std::size_t i = 0; i < counters_.size(); ++i) isWhole_.push_back(plan.isWhole(i));
}

void CounterFiles::add(const Packet& dispatch, Nanoseconds start, Nanoseconds end,
                       const std::vector<CounterValue>& values) {
  const DispatchSizes sizes = DispatchSizes::of(dispatch.aql);
  // The agent follows no other calls, so a dispatch is its own correlation.
  const std::string opening =
      fmt::format("{0},{0},\"{1}\",{2},{3},{4},{5},{6},{7},{8},{9}", dispatch.dispatch,
                  dispatch.queue->device.label(), dispatch.queue->number, process_, dispatch.launch.thread,
                  sizes.items(), dispatch.kernel->id, output::quotedCell(dispatch.kernel->name),
                  sizes.itemsInGroup(), dispatch.kernel->resourceCells(sizes, dispatch.queue->device));
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i].source.empty()) continue;
    collection_.append(fmt::format("{},\"{}\",{},{},{}\n", opening, counters_[i],
                                   realAsRocprof(values[i].number), start, end));
    sourceTable_.append(fmt::format("{},\"{}\",\"{}\"\n", dispatch.dispatch, counters_[i], values[i].source));
    sources_[i].insert(values[i].source);
  }
  addRcpRow(dispatch, values);
  if (dispatch.kernel->id != 0) addOccupancy(dispatch);
}

void CounterFiles::addRcpRow(const Packet& dispatch, const std::vector<CounterValue>& values) {
  const DispatchSizes sizes = DispatchSizes::of(dispatch.aql);
  const KernelResources& used = dispatch.kernel->resources;
  const bool isKnown = dispatch.kernel->id != 0;
  std::string row = fmt::format(
      "{}, {}, {}, {{{:7}}}, {{{:5}}}, {}, {}, {}", methodOf(dispatch), counterRows_.lines + 1,
      dispatch.launch.thread, fmt::join(sizes.grid, " "), fmt::join(sizes.group, " "),
      dispatch.kernel->lds(sizes), countOrNa(used.vgprs, isKnown),
      countOrNa(used.sgprs, isKnown && (used.sgprs != 0 || !dispatch.queue->device.processor.isRdna())));
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto& [number, source] = values[i];
    row += source.empty() ? ", NA"
           : isWhole_[i]  ? fmt::format(", {:.0f}", number)
                          : fmt::format(", {:12.2f}", number);
  }
  rcpCounters_.addLine(counterRows_, row);
}

void CounterFiles::addOccupancy(const Packet& dispatch) {
  const Device& gpu = dispatch.queue->device;
  const KernelResources& used = dispatch.kernel->resources;
  const DispatchSizes sizes = DispatchSizes::of(dispatch.aql);
  const Occupancy occupancy =
      Occupancy::of(gpu.processor, used, sizes.itemsInGroup(), dispatch.kernel->lds(sizes));
  limiters_.append(fmt::format("{},{},{},{},{:g},\"{}\",{},{},{}\n", dispatch.dispatch,
                               output::quotedCell(dispatch.kernel->name), occupancy.waves(), occupancy.most,
                               occupancy.percent(), occupancy.limiter(), used.waveSize, sizes.itemsInGroup(),
                               dispatch.kernel->resourceCells(sizes, gpu)));
  const Word simds = gpu.simdsPerCu;
  const std::array numbers{gpu.computeUnits,
                           occupancy.most * simds,
                           occupancy.mostGroupsPerCu,
                           occupancy.addressableVgprs,
                           occupancy.addressableSgprs,
                           Word{gpu.processor.ldsBytes()},
                           Word{used.vgprs},
                           Word{used.sgprs},
                           dispatch.kernel->lds(sizes),
                           Word{used.waveSize},
                           sizes.itemsInGroup(),
                           occupancy.wavesPerGroup,
                           gpu.largestGroup,
                           gpu.largestGroup / used.waveSize,
                           sizes.items(),
                           gpu.largestGrid,
                           occupancy.byVgprs * simds,
                           occupancy.bySgprs * simds,
                           occupancy.byLds * simds,
                           occupancy.byGroups * simds};
  rcpOccupancy_.addLine(occupancyRows_,
                        fmt::format("{},{},{},{},{:g},{},{}", dispatch.launch.thread, methodOf(dispatch),
                                    output::bareCell(gpu.name), fmt::join(numbers, ","), occupancy.percent(),
                                    gpu.processor.major, simds));
}

std::string CounterFiles::rcpHeader() const {
  std::string header = fmt::format(
      "#ProfileFileVersion=5.6\n#ProfilerVersion={}\n#API=HSA\n#Application={}\n#ApplicationArgs={}\n#"
      "WorkingDirectory={}\n"
      "#OS Version={}\n#DisplayName={}\n#ListSeparator=,\n",
      kRcpVersion, application_.path, application_.arguments, application_.folder, application_.system,
      application_.name());
  if (settings_.maxKernels != CommonSettings::kNoLimit)
    header += fmt::format("#MaxNumberOfKernelsToProfile={}\n", settings_.maxKernels);
  for (std::size_t i = 0; i < counters_.size(); ++i) {
    if (!sources_[i].empty())
      header += fmt::format("#Source of {}={}\n", counters_[i], fmt::join(sources_[i], " "));
  }
  header += "Method, ExecutionOrder, ThreadID, GlobalWorkSize, WorkGroupSize, LocalMemSize, VGPRs, SGPRs";
  for (const std::string& counter : counters_) header += ", " + counter;
  return header + '\n';
}

bool CounterFiles::flush(bool whole) {
  for (output::GrowingFile* file : {&collection_, &sourceTable_, &limiters_}) file->flush();
  using Parts = output::SectionedFile::Parts;
  const bool countersLeft = rcpCounters_.flush(whole, [&] { return Parts{{rcpHeader(), &counterRows_}}; });
  const bool occupancyLeft = rcpOccupancy_.flush(whole, [&] {
    const std::string header = fmt::format(
        "# ProfilerVersion={}\n# Application={}\n# ApplicationArgs={}\n# ListSeparator=,\n# "
        "KernelCount={}\n{}\n",
        kRcpVersion, application_.path, application_.arguments, occupancyRows_.lines, kOccupancyHeadings);
    return Parts{{header, &occupancyRows_}};
  });
  return countersLeft || occupancyLeft;
}

void dumpIsa(const output::OutputFolder& folder, const Kernel& kernel, const Device& gpu) try {
  const ElfView::Code code = kernel.image ? ElfView(*kernel.image).function(kernel.symbol) : ElfView::Code{};
  if (code.bytes.empty()) throw Error("their code is not present, as in a replay of a trace without it");
  std::string text = fmt::format("; {}\n; {}\n", printable(kernel.name), printable(gpu.name));
  for (auto& [address, bytes, instruction, target] : Disassembler(gpu.name).all(code)) {
    if (instruction.empty()) instruction = "<not an instruction>";
    if (target) instruction += fmt::format(" <{:#x}>", *target);
    text += fmt::format("  {:<59} // {:012X}:", instruction, address);
    for (std::size_t i = 0; i < bytes.size() / sizeof(std::uint32_t); ++i)
      text += fmt::format(" {:08X}", elementOf(bytes, Type::U32, i));
    text += '\n';
  }
  folder.create(isaFileNameOf(kernel)).writeAt(0, bytesOf(text));
} catch (const Error& error) {
  warnOnce(fmt::format("some kernels have no ISA dump: {}", error.what()));
}

}  // namespace hsareplay::agents
