#include "mock_hsa/playback/divergence_text.h"

#include <fmt/format.h>

#include "os/text/printable.h"
#include "os/text/quantities.h"
#include "rocm/code/kernel_name.h"

namespace hsareplay::mock {
namespace {

using trace::WorkPointer;

// One of the two forms.
struct Side {
  const fb::WorkT& form;
  std::function<const BufferCatalogue::Entry*(Word)> buffer;
  std::string symbol;
};

std::string sizesText(std::span<const Word> sizes) {
  while (sizes.size() > 1 && sizes.back() == 1) sizes = sizes.first(sizes.size() - 1);
  return fmt::to_string(fmt::join(sizes, "x"));
}

std::string bufferText(const Side& side, Word number) {
  const BufferCatalogue::Entry* buffer = side.buffer(number);
  if (buffer == nullptr || buffer->description.runtimes) return "memory of the runtime's";
  return buffer->description.name.empty() ? fmt::format("allocation {}", buffer->allocation)
                                          : printable(demangle(buffer->description.name));
}

// Empty if there is no pointer at that place.
std::string pointerText(const Side& side, Word place) {
  for (const WorkPointer& pointer : trace::pointersOf(side.form)) {
    if (pointer.place != place) continue;
    if (pointer.isForeign()) return pointer.offset != 0 ? "an address in no allocation" : "an array";
    if (pointer.buffer == 0) return "the end of " + bufferText(side, pointer.endOf);
    return bufferText(side, pointer.buffer) +
           (pointer.offset != 0 ? fmt::format(" + {}", pointer.offset) : "");
  }
  return {};
}

// The metadata gives no types, so a number is shown as a real one if it is too large to be a likely count.
std::string numberText(Bytes bytes) {
  if (bytes.size() == sizeof(float)) {
    const auto integer = static_cast<std::int32_t>(elementOf(bytes, Type::U32));
    const auto real = std::bit_cast<float>(integer);
    return std::abs(real) > 1e-20F && std::abs(real) < 1e20F ? fmt::format("{:#}", real)
                                                             : std::to_string(integer);
  }
  if (bytes.size() == sizeof(double)) {
    const std::int64_t integer = asSigned(elementOf(bytes, Type::U64));
    const auto real = std::bit_cast<double>(integer);
    return std::abs(real) > 1e-100 && std::abs(real) < 1e100 ? fmt::format("{:#}", real)
                                                             : std::to_string(integer);
  }
  if (bytes.size() <= 2) return std::to_string(elementOf(bytes, bytes.size() == 1 ? Type::U8 : Type::U16));
  return fmt::format("{{{} bytes}}", bytes.size());
}

std::string valueText(const Side& side, Word offset, Word size, Word firstPlace = 0) {
  if (std::string pointer = pointerText(side, firstPlace + offset); size == sizeof(Word) && !pointer.empty())
    return pointer;
  return offset + size <= side.form.sent.size() ? numberText(Bytes(side.form.sent).subspan(offset, size))
                                                : "?";
}

std::string extentText(const fb::WorkT& copy) {
  const std::span shape(copy.shape);
  return shape[1] * shape[2] == 1 ? counted(shape[0], "byte", "bytes") : sizesText(shape.first(3)) + " bytes";
}

// `kernel` gives the layout of the arguments, and may be null.
std::string formText(const Side& side, const trace::ProgramKernel* kernel) {
  const fb::WorkT& form = side.form;
  const std::span shape(form.shape);
  const auto orHost = [&](Word place) {
    const std::string text = pointerText(side, place);
    return text.empty() ? "the host" : text;
  };
  if (form.kind == fb::WorkKind::Fill)
    return fmt::format("fill of {} in {}", extentText(form), orHost(WorkPointer::kDestination));
  if (form.kind != fb::WorkKind::Kernel)
    return fmt::format("copy of {} from {} to {}", extentText(form), orHost(WorkPointer::kSource),
                       orHost(WorkPointer::kDestination));
  std::string text = fmt::format("{}, grid {}, work-group {}", printable(KernelName(side.symbol).demangled()),
                                 sizesText(shape.first(3)), sizesText(shape.subspan(3, 3)));
  if (kernel == nullptr || kernel->hash != form.kernel_hash) return text;
  std::vector<std::string> arguments;
  for (const KernelArgument& argument : ownArgumentsOf(*kernel))
    arguments.push_back(valueText(side, argument.offset, argument.size));
  return arguments.empty() ? text : fmt::format("{}, arguments ({})", text, fmt::join(arguments, ", "));
}

struct Difference {
  std::string field;
  std::function<std::string(const Side&)> valueIn;
};

Difference differenceInShape(const fb::WorkT& recorded, const fb::WorkT& live) {
  if (recorded.kind != live.kind)
    return {"the kind of work", [](const Side& side) {
              return side.form.kind == fb::WorkKind::Kernel ? "a launch" : subjectOf(side.form, nullptr);
            }};
  if (recorded.kernel_hash != live.kernel_hash)
    return {"the kernel", [](const Side& side) { return printable(KernelName(side.symbol).demangled()); }};
  const auto first = static_cast<std::size_t>(std::ranges::mismatch(recorded.shape, live.shape).in1 -
                                              recorded.shape.begin());
  const auto sizesFrom = [](std::size_t start, std::size_t count) {
    return [=](const Side& side) {
      const std::span rest = std::span(side.form.shape).subspan(start);
      return sizesText(rest.first(std::min(count, rest.size())));
    };
  };
  if (live.kind != fb::WorkKind::Kernel)
    return first < 3 ? Difference{"the size", [](const Side& side) { return extentText(side.form); }}
                     : Difference{"the pitches", sizesFrom(3, 4)};
  return {first < 3   ? "the grid"
          : first < 6 ? "the work-group"
                      : "the bytes of LDS",
          sizesFrom(first / 3 * 3, 3)};
}

// At an offset into the arguments. They count from 0.
Difference differenceInArgument(const trace::ProgramKernel& kernel, Word offset, bool isPointer) {
  const std::vector<KernelArgument> arguments = ownArgumentsOf(kernel);
  const auto argument = std::ranges::find_if(
      arguments, [&](const KernelArgument& one) { return offset - one.offset < one.size; });
  if (argument == arguments.end()) return {"the arguments", nullptr};
  std::string field = fmt::format("argument {}", argument - arguments.begin());
  Word start = argument->offset;
  Word size = argument->size;
  if (size > sizeof(Word)) {
    size = isPointer ? sizeof(Word) : sizeof(float);
    start = offset / size * size;
    field = fmt::format("{}, at byte {}", field, start - argument->offset);
  }
  return {field, [=](const Side& side) { return valueText(side, start, size); }};
}

Difference differenceOf(const Departure& departure, const fb::WorkT& recorded, const LiveWork& live) {
  if (departure.isOnOtherStream)
    return {"the stream", [](const Side& side) { return fmt::format("stream {}", side.form.stream); }};
  if (!haveSameShape(recorded, live.form)) return differenceInShape(recorded, live.form);
  if (departure.pointer) {
    const Word place = *departure.pointer;
    if (live.kernel) return differenceInArgument(*live.kernel, place, true);
    return {place == WorkPointer::kDestination ? "the destination"
            : place == WorkPointer::kSource
                ? "the source"
                : fmt::format("the address at byte {}", place - WorkPointer::kUploaded),
            [=](const Side& side) { return pointerText(side, place); }};
  }
  const std::optional<ValueDifference> values = differenceInValues(recorded, live);
  if (!values) return {"the order of the work", nullptr};
  if (!values->offset)
    return {live.kernel                            ? "the arguments"
            : live.form.kind == fb::WorkKind::Fill ? "the pattern"
                                                   : "the uploaded data",
            [](const Side& side) { return fmt::format("bytes with the hash {:016x}", side.form.values); }};
  const Word offset = *values->offset;
  if (live.kernel) return differenceInArgument(*live.kernel, offset, false);
  const Word size = std::clamp<Word>(live.form.sent.size(), 1, sizeof(float));
  const Word start = offset / size * size;
  return {fmt::format("the {}, at byte {}",
                      live.form.kind == fb::WorkKind::Fill ? "pattern" : "uploaded data", start),
          [=](const Side& side) {
            return valueText(side, start, std::min<Word>(size, side.form.sent.size() - start),
                             WorkPointer::kUploaded);
          }};
}

}  // namespace

std::string subjectOf(const fb::WorkT& work, const trace::ProgramKernel* kernel) {
  switch (work.kind) {
    case fb::WorkKind::Kernel:
      return kernel != nullptr ? printable(KernelName(kernel->symbol).bare()) : "a kernel";
    case fb::WorkKind::Download: return "a copy to the host";
    case fb::WorkKind::Upload: return "a copy to the device";
    case fb::WorkKind::DeviceCopy: return "a copy on the device";
    case fb::WorkKind::HostCopy: return "a copy on the host";
    default: return "a fill";
  }
}

protocol::Divergence describe(const Departure& departure, const BufferCatalogue& liveBuffers,
                              const BufferPairs& pairs) {
  protocol::Divergence divergence;
  divergence.isPlayback = true;
  const trace::ProgramKernel* kernel = departure.live ? departure.live->kernel.get() : nullptr;
  std::optional<Side> recorded;
  if (const RecordedWork* work = departure.recorded) {
    const auto symbol = work->process->kernels.find(work->form.kernel_hash);
    recorded.emplace(Side{work->form, [work](Word number) { return work->process->buffers.find(number); },
                          symbol != work->process->kernels.end() ? symbol->second : ""});
    const trace::ProgramKernel named{recorded->symbol};
    divergence.function = subjectOf(work->form, &named);
    divergence.recordedCall = formText(*recorded, kernel);
    divergence.event = work->event;
    divergence.thread = work->thread;
    divergence.recordedSite = work->form.site;
    divergence.trace = work->process->source.trace;
  }
  if (!departure.live) return divergence;
  const auto liveBuffer = [&](Word number) {
    const BufferCatalogue::Entry* paired = recorded ? recorded->buffer(pairs.recordedOf(number)) : nullptr;
    return paired != nullptr ? paired : liveBuffers.find(number);
  };
  const Side live{departure.live->form, liveBuffer, kernel != nullptr ? kernel->symbol : ""};
  divergence.function = subjectOf(live.form, kernel);
  divergence.call = formText(live, kernel);
  divergence.site = departure.live->site;
  if (!recorded) return divergence;
  const Difference difference = differenceOf(departure, recorded->form, *departure.live);
  divergence.field = difference.field;
  if (!difference.valueIn) return divergence;
  divergence.recorded = difference.valueIn(*recorded);
  divergence.replayed = difference.valueIn(live);
  return divergence;
}

}  // namespace hsareplay::mock
