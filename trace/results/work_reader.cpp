#include "trace/results/work_reader.h"

#include <xxhash.h>

#include "rocm/code/kernel_name.h"
#include "rocm/hip/blit_kernels.h"

namespace hsareplay::trace {
namespace {

constexpr Word kLargestKernargs = 64 << 10;
constexpr Word kLargestKeptUpload = 256;
// A Work lists at most this many addresses of each kind: those in buffers, and the others.
constexpr std::size_t kMostPointers = 1024;

void append(fb::WorkT& work, const WorkPointer& pointer) {
  work.pointers.insert(work.pointers.end(), {pointer.place, pointer.buffer, pointer.offset, pointer.endOf});
}

// 0 stands for "unknown".
Word hashAfter(Word hash, Bytes bytes) { return XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash) | 1; }

void appendShape(fb::WorkT& work, const Extent& extent, std::initializer_list<const Rows*> deviceSides) {
  work.shape.assign({extent.rowBytes, extent.rows, extent.slices});
  for (const Rows* side : deviceSides) {
    if (side == nullptr) continue;
    work.shape.push_back(extent.rows > 1 ? side->rowPitch : 0);
    work.shape.push_back(extent.slices > 1 ? side->slicePitch : 0);
  }
}

// A pitched pointer is a base, a row pitch and a slice pitch.
Rows cornerOfRectangle(const ApiCall& copy, Usage pitched, Usage offset) {
  Rows rows{copy.value(pitched, 0), copy.value(pitched, 1), copy.value(pitched, 2)};
  rows.address = rows.row(copy.value(offset, 1), copy.value(offset, 2)) + copy.value(offset, 0);
  return rows;
}

}  // namespace

std::vector<KernelArgument> ownArgumentsOf(const ProgramKernel& kernel) {
  if (!kernel.metadata) return {{.size = static_cast<std::uint32_t>(kernel.argumentBytes)}};
  std::vector<KernelArgument> own;
  std::ranges::copy_if(
      kernel.metadata->arguments, std::back_inserter(own), [&](const KernelArgument& argument) {
        return !argument.isHidden() && argument.offset + argument.size <= kernel.argumentBytes;
      });
  return own;
}

void WorkReader::addKernel(Word kernelObject, ProgramKernel kernel) {
  kernel.hash = hashAfter(0, bytesOf(kernel.symbol));
  if (kernel.metadata) kernel.argumentBytes = kernel.metadata->kernargSize;
  kernel.argumentBytes = std::min(kernel.argumentBytes, kLargestKernargs);
  kernels_[kernelObject] = std::make_shared<const ProgramKernel>(std::move(kernel));
}

const ProgramBuffer* WorkReader::namedBufferAt(Word address) const {
  const ProgramBuffer* buffer = memory_.find(address);
  return buffer != nullptr && (buffer->isOnDevice() || !buffer->isRuntimes) ? buffer : nullptr;
}

// The end of one buffer may be the start of the next in one run, and not in another.
WorkPointer WorkReader::pointerTo(Word address, Word place) const {
  WorkPointer pointer{.place = place, .offset = address};
  const ProgramBuffer* buffer = namedBufferAt(address);
  if (buffer != nullptr) {
    pointer.buffer = buffer->number;
    pointer.offset = buffer->offsetOf(address);
    if (pointer.offset != 0) return pointer;
  }
  const ProgramBuffer* before = namedBufferAt(address - 1);
  if (before != nullptr && before->offsetOf(address - 1) == before->size - 1) {
    pointer.endOf = before->number;
    pointer.offset = 0;
  }
  return pointer;
}

bool WorkReader::forEachPiece(const Rows& rows, const Extent& extent, const PieceVisitor& visit) const {
  std::vector<Word> words(wordsFor(std::min(extent.bytes(), kResultPieceBytes)));
  const std::span piece(reinterpret_cast<std::uint8_t*>(words.data()), words.size() * sizeof(Word));
  Word offset = 0;
  Word filled = 0;
  for (Word row = 0; row < extent.rows * extent.slices; ++row) {
    const Word start = rows.row(row % extent.rows, row / extent.rows);
    for (Word done = 0; done < extent.rowBytes;) {
      const Word part = std::min(extent.rowBytes - done, piece.size() - filled);
      if (memory_.read(start + done, piece.subspan(filled, part)) != part) return false;
      done += part;
      filled += part;
      if (filled < piece.size() && offset + filled < extent.bytes()) continue;
      std::ranges::fill(piece.subspan(filled), 0);
      visit(offset, std::span(words).first(wordsFor(filled)), filled);
      offset += std::exchange(filled, 0);
    }
  }
  return true;
}

void WorkReader::readUploaded(SubmittedWork& upload) const {
  fb::WorkT& work = upload.form;
  work.pointers.resize(std::min(work.pointers.size(), sizeof(WorkPointer) / sizeof(Word)));
  work.values = 0;
  std::size_t foreign = 0;
  std::size_t known = 0;
  std::set<Word> listed;
  const auto readPiece = [&](Word offset, std::span<Word> words, std::size_t bytes) {
    const Bytes piece = bytesOf<Word>(words).first(bytes);
    if (upload.extent.bytes() <= kLargestKeptUpload) work.sent.assign(piece.begin(), piece.end());
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (!memory_.mayHold(words[i]) && !looksLikeAddress(words[i])) continue;
      const WorkPointer pointer = pointerTo(words[i], WorkPointer::kUploaded + offset + i * sizeof(Word));
      if (pointer.isForeign() && (!looksLikeAddress(words[i]) || ++foreign > kMostPointers)) continue;
      // Beyond the limit, the first address of each buffer still says that kernels can reach it.
      if (pointer.isForeign() || ++known <= kMostPointers ||
          (listed.size() < kMostPointers && listed.insert(pointer.buffer).second))
        append(work, pointer);
      words[i] = 0;
    }
    work.values = hashAfter(work.values, piece);
  };
  if (!forEachPiece(upload.host, upload.extent, readPiece)) work.values = 0;
}

void WorkReader::removeBuffer(const ProgramBuffer& buffer) {
  kernelWrites_.forget(buffer.number);
  memory_.remove(buffer);
}

std::vector<AddressRange> WorkReader::inputsOf(const fb::WorkT& launch) const {
  const std::span pointers = pointersOf(launch);
  std::vector<AddressRange> inputs;
  for (const WorkPointer& pointer : pointers) {
    const ProgramBuffer* buffer = memory_.numbered(pointer.buffer);
    const auto comesFirst = [&](const WorkPointer& other) {
      return other.buffer == pointer.buffer &&
             std::tie(other.offset, other.place) < std::tie(pointer.offset, pointer.place);
    };
    if (buffer == nullptr || buffer->isOnDevice() || std::ranges::any_of(pointers, comesFirst)) continue;
    const Word start = pointer.offset / sizeof(Word) * sizeof(Word);
    inputs.push_back({buffer->address + start, std::min(buffer->size - start, KernelWrites::kMostBytes)});
  }
  return inputs;
}

Word WorkReader::hashOfInputs(const fb::WorkT& launch) const {
  Word hash = 0;
  for (const AddressRange& input : inputsOf(launch)) {
    const ProgramBuffer& buffer = *memory_.find(input.address);
    forEachPiece({input.address}, {input.size},
                 [&](Word offset, std::span<Word> words, std::size_t /*bytes*/) {
                   kernelWrites_.clearIn(words, buffer.number, buffer.offsetOf(input.address) + offset);
                   std::ranges::replace_if(words, looksLikeAddress, 0);
                   hash = hashAfter(hash, bytesOf<Word>(words));
                 });
  }
  return hash;
}

// A side whose address is 0 is an image.
std::optional<SubmittedWork> WorkReader::readCopy(const Rows& to, const Rows& from,
                                                  const Extent& extent) const {
  const ProgramBuffer* destination = memory_.find(to.address);
  const ProgramBuffer* source = memory_.find(from.address);
  const bool toDevice = to.address == 0 || (destination != nullptr && destination->isOnDevice());
  const bool fromDevice = from.address == 0 || (source != nullptr && source->isOnDevice());
  if (extent.empty() || (toDevice && destination != nullptr && destination->isRuntimes)) return std::nullopt;

  const bool hostSeesResult = !toDevice || (destination != nullptr && destination->isHostVisible());
  SubmittedWork copy;
  fb::WorkT& work = copy.form;
  work.kind = fromDevice ? (hostSeesResult ? fb::WorkKind::Download : fb::WorkKind::DeviceCopy)
                         : (toDevice ? fb::WorkKind::Upload : fb::WorkKind::HostCopy);
  appendShape(work, extent, {toDevice ? &to : nullptr, fromDevice ? &from : nullptr});
  const auto appendSide = [&](const ProgramBuffer* buffer, Word address, Word place) {
    append(work, {place, buffer != nullptr ? buffer->number : 0,
                  buffer != nullptr ? buffer->offsetOf(address) : 0});
  };
  if (toDevice) appendSide(destination, to.address, WorkPointer::kDestination);
  if (fromDevice) appendSide(source, from.address, WorkPointer::kSource);
  if (work.kind == fb::WorkKind::DeviceCopy) return copy;
  copy.extent = extent;
  copy.host = work.kind == fb::WorkKind::Upload ? from : to;
  if (work.kind != fb::WorkKind::Upload) return copy;
  copy.readsProgramsBuffer = source != nullptr && !source->isRuntimes;
  readUploaded(copy);
  return copy;
}

std::optional<SubmittedWork> WorkReader::readFill(const Rows& to, const Extent& extent,
                                                  Buffer pattern) const {
  const ProgramBuffer* buffer = memory_.find(to.address);
  if (extent.empty() || (buffer != nullptr && buffer->isRuntimes)) return std::nullopt;
  SubmittedWork fill;
  fill.form.kind = fb::WorkKind::Fill;
  appendShape(fill.form, extent, {&to});
  if (buffer != nullptr)
    append(fill.form, {WorkPointer::kDestination, buffer->number, buffer->offsetOf(to.address)});
  fill.form.values = hashAfter(0, pattern);
  fill.form.sent = std::move(pattern);
  if (buffer != nullptr && !buffer->isHostVisible()) return fill;
  fill.host = to;
  fill.extent = extent;
  return fill;
}

// Only the bytes of the caller's own arguments count, because the gaps between them hold anything. So does an
// argument of one byte, which may be an empty structure.
void WorkReader::readArguments(SubmittedWork& launch, Bytes arguments) const {
  fb::WorkT& work = launch.form;
  Buffer hashed;
  const auto readOne = [&](const KernelArgument& argument) {
    const Word end = Word{argument.offset} + argument.size;
    if (argument.isHidden() || end > arguments.size()) return;
    work.sent.resize(std::max<Word>(work.sent.size(), end));
    hashed.resize(work.sent.size());
    std::ranges::copy(arguments.subspan(argument.offset, argument.size), work.sent.begin() + argument.offset);
    if (argument.size == 1) return;
    std::ranges::copy(arguments.subspan(argument.offset, argument.size), hashed.begin() + argument.offset);
    const bool isPointer = argument.kind == "global_buffer";
    for (Word place = wordsFor(argument.offset) * sizeof(Word); place + sizeof(Word) <= end;
         place += sizeof(Word)) {
      const Word word = elementOf(arguments, Type::U64, place / sizeof(Word));
      if (isPointer ? word == 0 : !memory_.mayHold(word) && !looksLikeAddress(word)) continue;
      const WorkPointer pointer = pointerTo(word, place);
      if (pointer.isForeign() && !isPointer && !looksLikeAddress(word)) continue;
      if (pointer.isForeign() && isPointer) launch.pageableArgument = word;
      append(work, pointer);
      std::fill_n(hashed.begin() + asSigned(place), sizeof(Word), 0);
    }
  };
  if (launch.kernel->metadata) {
    std::ranges::for_each(launch.kernel->metadata->arguments, readOne);
  } else {
    std::ranges::for_each(ownArgumentsOf(*launch.kernel), readOne);
  }
  work.values = hashAfter(0, hashed);
}

std::optional<SubmittedWork> WorkReader::readPacket(const AqlPacket& packet) const {
  const auto found =
      packet.isDispatch() ? kernels_.find(packet.words[AqlPacket::kKernelObject]) : kernels_.end();
  if (found == kernels_.end()) return std::nullopt;
  const ProgramKernel& kernel = *found->second;
  Buffer arguments(kernel.argumentBytes);
  arguments.resize(memory_.read(packet.words[AqlPacket::kKernarg], arguments));
  const bool hasArguments = arguments.size() == kernel.argumentBytes;

  if (const std::optional<Blit> blit =
          kernel.metadata && hasArguments ? blitOf(*kernel.metadata, packet, arguments) : std::nullopt) {
    if (isOneOf<Blit::Kind::Copy, Blit::Kind::ToImage, Blit::Kind::FromImage>(blit->kind))
      return readCopy(blit->to, blit->from, blit->extent);
    if (blit->kind == Blit::Kind::WriteValue) {
      const Bytes value =
          bytesOf<Word>({&blit->value, 1}).first(std::min(blit->extent.rowBytes, sizeof(Word)));
      return readFill(blit->to, blit->extent, {value.begin(), value.end()});
    }
    if (blit->kind != Blit::Kind::Fill) return std::nullopt;
    Buffer pattern(std::min(blit->patternBytes, kLargestKeptUpload));
    pattern.resize(memory_.read(blit->pattern, pattern));
    return readFill(blit->to, blit->extent, std::move(pattern));
  }

  SubmittedWork launch{.form = {}, .kernel = found->second};
  launch.form.kernel_hash = kernel.hash;
  const DispatchSizes sizes = DispatchSizes::of(packet);
  launch.form.shape.assign({sizes.grid[0], sizes.grid[1], sizes.grid[2], sizes.group[0], sizes.group[1],
                            sizes.group[2], sizes.groupBytes});
  // The arguments of a kernel of HIP's that is not known may point into its staging memory.
  if (hasArguments && !kernel.symbol.starts_with(kHipKernelPrefix)) readArguments(launch, arguments);
  return launch;
}

std::vector<SubmittedWork> WorkReader::readCopies(const ApiCall& call) const {
  std::vector<SubmittedWork> copies;
  for (std::size_t i = 0; i < copyCount(call); ++i) {
    const auto [to, from, bytes] = copiedMemory(call, i);
    std::optional<SubmittedWork> copy;
    if (call.function.copiesRectangle()) {
      copy = readCopy(
          cornerOfRectangle(call, Usage::Destination, Usage::DestinationOffset),
          cornerOfRectangle(call, Usage::Source, Usage::SourceOffset),
          {call.value(Usage::Extent, 0), call.value(Usage::Extent, 1), call.value(Usage::Extent, 2)});
    } else if (to.address != 0 && from.address != 0) {
      copy = readCopy({to.address}, {from.address}, {bytes});
    }
    if (copy) copies.push_back(std::move(*copy));
  }
  return copies;
}

}  // namespace hsareplay::trace
