#include "mock_hsa/dbgapi/kernel_waves.h"

#include <algorithm>
#include <cstring>

#include "rocm/dbgapi/dbgapi.h"

namespace hsareplay::mock {
namespace {

// Places in a kernel's descriptor.
constexpr std::size_t kProgramResources2 = 52;
constexpr std::size_t kCodeProperties = 56;

// Disassembly of a kernel stops after this many instructions.
constexpr std::size_t kMostInstructions = 4096;

// More than any GPU has. It bounds the memory for a machine that a damaged trace describes.
constexpr Word kMostWaves = 1 << 15;

std::vector<std::string_view> mnemonicsFor(Word stopReasons) {
  if ((stopReasons & (dbgapi::kStopMemoryViolation | dbgapi::kStopApertureViolation)) != 0)
    return {"global_", "flat_", "buffer_", "s_load"};
  if ((stopReasons & dbgapi::kStopTraps) != 0) return {"s_trap", "v_"};
  if (stopReasons != 0) return {"v_"};
  return {"s_sleep", "s_barrier", "s_waitcnt"};
}

}  // namespace

KernelWaves::KernelWaves(RunningKernel running, const Disassembler* disassembler)
    : kernel(std::move(running)),
      processor_(Processor::named(kernel.processor)),
      sizes_(DispatchSizes::of(kernel.packet)) {
  placeWaves();
  // An s_endpgm is not the kernel's end if an earlier branch jumps past it.
  Word reachable = kernel.entry;
  for (Word at = kernel.entry;
       disassembler != nullptr && at < kernel.codeEnd && instructions_.size() < kMostInstructions;) {
    const auto [address, bytes, text, target] =
        disassembler->first({at, {toPointer<const std::uint8_t>(at), kernel.codeEnd - at}});
    if (text.empty()) break;
    instructions_.emplace_back(at, text);
    reachable = std::max(reachable, target.value_or(0));
    if (text.starts_with("s_endpgm") && reachable <= at) break;
    at += bytes.size();
  }
}

void KernelWaves::placeWaves() {
  const Word room = std::min(kernel.waves.count.value_or(std::max<Word>(kernel.waveSlots, 1)), kMostWaves);
  for (Word ordinal = 0; sizes_.itemsInGroup() > 0 && sizes_.items() > 0; ++ordinal) {
    Place place;
    Word rest = ordinal;
    Word items = 1;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const Word size = sizes_.group[axis];
      const Word groups = (sizes_.grid[axis] + size - 1) / size;
      place.group[axis] = static_cast<std::uint32_t>(rest % groups);
      place.extent[axis] = std::min(size, sizes_.grid[axis] - rest % groups * size);
      items *= place.extent[axis];
      rest /= groups;
    }
    if (rest > 0) return;
    for (; place.numberInGroup * lanes() < items; ++place.numberInGroup) {
      if (places_.size() == room) return;
      places_.push_back(place);
    }
  }
}

Word KernelWaves::pcFor(Word stopReasons) const {
  if (kernel.waves.pc) return kernel.entry + *kernel.waves.pc;
  for (const std::string_view mnemonic : mnemonicsFor(stopReasons)) {
    for (const auto& [address, text] : instructions_) {
      if (text.starts_with(mnemonic)) return address;
    }
  }
  return kernel.entry;
}

Word KernelWaves::pcAfter(Word pc) const {
  const auto next = std::ranges::find_if(instructions_, [&](const auto& one) { return one.first > pc; });
  return next != instructions_.end() ? next->first : pc;
}

bool KernelWaves::has(const WaveRegister& which) const {
  const auto allocated = [](Word count, Word granule) { return (count + granule - 1) / granule * granule; };
  const KernelResources& used = kernel.resources;
  if (which.waveSize != 0 && which.waveSize != lanes()) return false;
  if (kernel.waves.registers.contains(which.name)) return true;
  switch (which.file) {
    case WaveRegister::File::Vector:
      return which.number < allocated(std::max(used.ordinaryVgprs(processor_), 1U), 4);
    case WaveRegister::File::Accumulation: return which.number < allocated(used.accumulationVgprs, 4);
    case WaveRegister::File::Scalar:
      return processor_.isRdna() ||
             which.number < std::min<Word>(allocated(std::max(used.sgprs, 1U), 16), 102);
    case WaveRegister::File::Special: break;
  }
  return true;
}

Word KernelWaves::execOf(const Place& wave) const {
  const Word all = ~Word{0} >> (64 - lanes());
  if (const auto given = kernel.waves.registers.find("exec"); given != kernel.waves.registers.end())
    return given->second.front() & all;
  const Word items = wave.extent[0] * wave.extent[1] * wave.extent[2] - wave.numberInGroup * lanes();
  return items >= lanes() ? all : (Word{1} << items) - 1;
}

// The user registers that the descriptor asks for, in their fixed order, and then the group's coordinates.
std::vector<std::uint32_t> KernelWaves::firstScalars(const Place& wave) const {
  const std::pair<std::size_t, Word> offered[] = {{4, 0},
                                                  {2, kernel.packetAddress},
                                                  {2, kernel.queue},
                                                  {2, kernel.packet.words[AqlPacket::kKernarg]},
                                                  {2, kernel.index},
                                                  {2, 0},
                                                  {1, sizes_.privateBytes}};
  std::vector<std::uint32_t> scalars;
  Word wanted = descriptorField(kCodeProperties);
  for (auto [count, value] : offered) {
    for (; (wanted & 1) != 0 && count > 0; --count, value >>= 32)
      scalars.push_back(static_cast<std::uint32_t>(value));
    wanted >>= 1;
  }
  const Word resources = descriptorField(kProgramResources2);
  scalars.resize(resources >> 1 & 31);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if ((resources >> (7 + axis) & 1) != 0) scalars.push_back(wave.group[axis]);
  }
  return scalars;
}

Word KernelWaves::workItemIds(const Place& wave, Word lane, unsigned vgpr) const {
  const Word item = wave.numberInGroup * lanes() + lane;
  const auto [width, height, depth] = wave.extent;
  const Word lastAxis = descriptorField(kProgramResources2) >> 11 & 3;
  const std::array<Word, 3> ids{item % width, lastAxis >= 1 ? item / width % height : 0,
                                lastAxis >= 2 ? item / width / height : 0};
  if (item >= width * height * depth) return 0;
  if (processor_.has(Processor::kPackedIds)) return vgpr == 0 ? ids[0] | ids[1] << 10 | ids[2] << 20 : 0;
  return vgpr < ids.size() ? ids[vgpr] : 0;
}

Buffer KernelWaves::read(const Place& wave, Word pc, const WaveRegister& which) const {
  const auto given = kernel.waves.registers.find(which.name);
  const auto valueIn = [&](Word lane) -> Word {
    if (given != kernel.waves.registers.end()) {
      const std::vector<Word>& values = given->second;
      return values.size() == 1 ? values.front() : lane < values.size() ? values[lane] : 0;
    }
    if (which.file == WaveRegister::File::Vector) return workItemIds(wave, lane, which.number);
    if (which.file != WaveRegister::File::Scalar)
      return which.name == "pc" ? pc : which.name == "exec" ? execOf(wave) : 0;
    const std::vector<std::uint32_t> scalars = firstScalars(wave);
    return which.number < scalars.size() ? scalars[which.number] : 0;
  };
  Buffer bytes(which.bytes);
  const Word width = which.hasLanes() ? sizeof(std::uint32_t) : which.bytes;
  for (Word lane = 0; lane * width < bytes.size(); ++lane) {
    const Word value = valueIn(lane);
    std::memcpy(&bytes[lane * width], &value, width);
  }
  return bytes;
}

Buffer KernelWaves::lds() const {
  const std::vector<Word>& given = kernel.waves.lds;
  const Word asked = std::max<Word>(sizes_.groupBytes, kernel.resources.staticLds);
  Buffer bytes(4 * std::max((std::min<Word>(asked, processor_.ldsBytes()) + 3) / 4, given.size()));
  for (std::size_t i = 0; i < given.size(); ++i) std::memcpy(&bytes[4 * i], &given[i], 4);
  return bytes;
}

}  // namespace hsareplay::mock
