#include "trace/cut/anonymizer.h"

#include <hsa/hsa_ext_amd.h>

#include "rocm/api/attributes.h"
#include "rocm/code/kernel_name.h"
#include "trace/format/machine.h"
#include "trace/format/share_name.h"

// Names each field of a table, and so stops compiling when the schema gives the table another. Whoever adds
// the name here has to decide whether the field could tell whose the trace is.
#define REVIEWED_FIELDS(table, ...) [[maybe_unused]] const auto& [__VA_ARGS__] = table
#include "trace/state/collective_log.h"

namespace hsareplay::trace {
namespace {

bool identifiesDevice(const AttributeInfo& info) {
  return info.name == "AMD_UUID" || info.name == "AMD_LUID" || info.name == "AMD_CUID";
}

// An attribute that this build does not know may be a name too.
bool mayAskForName(const Event& entry) {
  const Function& function = describe(entry.function);
  if (function.arity == 0 || function.params().back().form != Form::Attribute) return false;
  const Param& answer = function.params().back();
  const AttributeInfo* info = findAttribute(answer.domain, entry.words[answer.lengthParam]);
  return info == nullptr || (identifiesDevice(*info) || (answer.domain == Domain::Symbol &&
                                                         info->name.find("NAME") != std::string_view::npos));
}

void anonymizeEntity(fb::EntityT& entity) {
  REVIEWED_FIELDS(entity, domain, handle, parent, ordinal, attributes);
  std::erase_if(entity.attributes, [&](const auto& attribute) {
    return findAttribute(domainOf(entity), attribute->id) == nullptr;
  });
  for (const auto& attribute : entity.attributes) {
    if (identifiesDevice(*findAttribute(domainOf(entity), attribute->id)))
      std::ranges::fill(attribute->value, 0);
  }
  if (domainOf(entity) == Domain::Agent && attributeOf(entity, HSA_AMD_AGENT_INFO_UUID))
    setAttribute(entity, HSA_AMD_AGENT_INFO_UUID, bytesOf(std::string_view("GPU-XX", sizeof "GPU-XX")));
}

// An IPC handle can hold a process id, an address and a GPU's id. Names that were equal stay equal.
void hideShareName(const Function& function, Buffer& outputs) {
  const Bytes name = shareNameIn(function, outputs);
  if (name.empty()) return;
  const ShareName hidden{keyOfShareName(name)};
  outputs.resize(static_cast<std::size_t>(name.data() - outputs.data()) - sizeof(std::uint32_t));
  appendPointee(outputs, bytesOf<Word>(hidden));
}

// Who waits for whom stays, and where does not.
void anonymizeStacks(fb::StacksT& stacks) {
  REVIEWED_FIELDS(stacks, silence, stuck, threads, problem);
  stacks.problem.clear();
  for (const auto& thread : stacks.threads) {
    REVIEWED_FIELDS(*thread, tid, name, wait, timed, systemCall, object, objectName, holder, phase, runtimes,
                    addresses, python);
    thread->name = "thread";
    thread->object_name.clear();
    thread->addresses.clear();
    thread->python.clear();
  }
}

}  // namespace

void Anonymizer::anonymize(fb::EndingT& ending) {
  REVIEWED_FIELDS(ending, reason, status, message, time);
  ending.message.clear();
}

void Anonymizer::anonymize(fb::HeaderT& header) {
  REVIEWED_FIELDS(header, id, producer, program, host, pid, parent, rank, start, runtime, tables, environment,
                  contents, packetMode, firstEvent, anonymized, worldSize, monotonicStart, clockId);
  header.program = "program";
  header.host = "host";
  header.start_unix_ns = 0;
  // Lists of devices can hold their serial numbers.
  std::erase_if(header.environment, [](const auto& variable) { return variable->value.size() > 1; });
  header.contents &= fb::Contents::KernelTimes;
  header.anonymized = true;
}

void Anonymizer::beginTraceOfJob(fb::HeaderT& header) {
  constexpr Word kNewFirstStart = 1'000'000'000'000'000'000;  // In 2001.
  const std::size_t host = hosts_.emplace(header.host, hosts_.size() + 1).first->second;
  const std::size_t program = programs_.emplace(header.program, programs_.size() + 1).first->second;
  const Word start = header.start_unix_ns;
  if (!firstStart_) firstStart_ = start;
  anonymize(header);
  header.host += '_' + std::to_string(host);
  header.program += '_' + std::to_string(program);
  header.start_unix_ns = kNewFirstStart + start - *firstStart_;
  asking_.clear();
}

std::string Anonymizer::nameFor(std::string_view name) {
  if (name.empty() || name.starts_with("__amd_rocclr_")) return std::string(name);
  const std::string_view stem = kernelNameOf(name);
  const std::size_t number = names_.emplace(stem, names_.size() + 1).first->second;
  return "symbol_" + std::to_string(number) + std::string(name.substr(stem.size()));
}

// Empty for a detail that is left out, as is every kind that is not listed here. Packing a fact again drops
// the fields that this build does not know.
Buffer Anonymizer::harmlessPartOf(const Event& event) {
  fb::DetailT detail = unpack(detailIn(event.data));
  fb::FactUnion& fact = detail.fact;
  if (auto* entity = fact.AsEntity()) {
    anonymizeEntity(*entity);
  } else if (auto* code = fact.AsCodeObject()) {
    REVIEWED_FIELDS(*code, executable, agent, source, fromReader, loaded, base, bytes, flags, abi, part,
                    symbols);
    for (const auto& symbol : code->symbols) {
      REVIEWED_FIELDS(*symbol, handle, name, address, kernel, descriptor, kernargSize, groupSize, privateSize,
                      alignment, size, writable, weak, registers);
      symbol->name = nameFor(symbol->name);
    }
  } else if (auto* thread = fact.AsThreadStart()) {
    REVIEWED_FIELDS(*thread, tid, name);
    thread->name = "thread";
  } else if (auto* library = fact.AsModule()) {
    REVIEWED_FIELDS(*library, name, origin, start, end);
    if (library->origin != fb::Origin::Runtime)
      library->name = library->origin == fb::Origin::Tool ? "tool" : "program";
  } else if (auto* stacks = fact.AsStacks()) {
    anonymizeStacks(*stacks);
  } else if (const auto* info = fact.AsQueueInfo()) {
    REVIEWED_FIELDS(*info, queue, agent, doorbell, id, size, writeIndex, intercept, firstIndex,
                    followsDoorbell, adopted, copyMode);
  } else if (const auto* system = fact.AsSystemEvent()) {
    REVIEWED_FIELDS(*system, type, agent, address, reasons);
  } else if (const auto* folded = fact.AsFoldedQueries()) {
    REVIEWED_FIELDS(*folded, count);
  } else if (const auto* missed = fact.AsMissedPackets()) {
    REVIEWED_FIELDS(*missed, queue, first, count);
  } else if (const auto* time = fact.AsDeviceTime()) {
    REVIEWED_FIELDS(*time, queue, index, signal, start, end);
  } else if (const auto* checkpoint = fact.AsCheckpoint()) {
    REVIEWED_FIELDS(*checkpoint, events);
  } else if (const auto* wrapped = fact.AsWrapped()) {
    REVIEWED_FIELDS(*wrapped, functions);
  } else if (const auto* error = fact.AsDeviceError()) {
    REVIEWED_FIELDS(*error, status, queue, agent, address, reasons);
  } else if (fact.type == fb::Fact::ThreadEnd) {
    return packDetail(fb::ThreadEndT{});
  } else {
    return fact.type == fb::Fact::Exiting ? packDetail(fb::ExitingT{}) : Buffer();
  }
  return packTable(detail);
}

void Anonymizer::rewriteTexts(const Event& event) {
  const Function& function = describe(event.function);
  const Pointees inputs = Pointees::inputs(function, event.data);
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    // An ISA's name is the machine's.
    if (param.form == Form::Text && function.id != FunctionId::hsa_isa_from_name) {
      appendPointee(data_, bytesOf(param.name.ends_with("_name") ? nameFor(textOf(inputs[i])) : ""));
    } else if (param.isInput()) {
      appendPointee(data_, inputs[i]);
    }
  }
}

std::optional<Event> Anonymizer::anonymize(const Event& event) {
  std::vector<bool>& asking = asking_[event.thread];
  data_.clear();
  switch (event.kind) {
    case Kind::Detail:
      data_ = harmlessPartOf(event);
      if (data_.empty()) return std::nullopt;
      break;
    case Kind::Enter: asking.push_back(mayAskForName(event)); [[fallthrough]];
    case Kind::Repeat: rewriteTexts(event); break;
    case Kind::Return:
      // Replay compares only the outputs that are there.
      if (asking.empty() || !asking.back()) data_.assign(event.data.begin(), event.data.end());
      if (!asking.empty()) asking.pop_back();
      hideShareName(describe(event.function), data_);
      break;
    // Their data is a sample of headers or a system event's structure, which have only numbers.
    case Kind::QueueSample:
    case Kind::CallbackEnter: data_.assign(event.data.begin(), event.data.end()); break;
    case Kind::SpanEnter:
      // A communicator's id is a hash, and the other arguments are sizes and counts.
      if (collectiveOf(event)) {
        data_.assign(event.data.begin(), event.data.begin() + sizeof(CollectiveArguments));
      } else if (!event.data.empty()) {
        const std::string name =
            "range_" + std::to_string(ranges_.emplace(textOf(event.data), ranges_.size() + 1).first->second);
        data_.assign(name.begin(), name.end());
      }
      break;
    // No other kind of event is known to have data.
    default: break;
  }
  Event rewritten = event;
  rewritten.data = data_;
  return rewritten;
}

}  // namespace hsareplay::trace
