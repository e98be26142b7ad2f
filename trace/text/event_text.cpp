#include "trace/text/event_text.h"

#include <fmt/format.h>

#include <cstring>

#include "os/process/signal_names.h"
#include "os/text/printable.h"
#include "rocm/api/attributes.h"
#include "rocm/api/system_events.h"
#include "rocm/api/value_text.h"
#include "trace/format/contents.h"
#include "trace/format/machine.h"
#include "trace/text/event_fields.h"
#include "trace/text/results_text.h"

namespace hsareplay::trace {
namespace {

std::string fieldText(const Field& field, const TraceState& state) {
  if (!field.label.empty()) return std::string(field.label);
  if (field.elements) return arrayText(field.type, *field.elements, &state);
  return field.type == Type::U64 && field.value == ~Word{0} ? "MAX"
                                                            : valueText(field.type, field.value, &state);
}

std::string join(const std::vector<Field>& fields, const TraceState& state, std::string_view separator,
                 decltype(fieldText)* textOfField = fieldText) {
  std::string text;
  for (const Field& field : fields)
    text.append(text.empty() ? "" : separator)
        .append(field.name)
        .append("=")
        .append(textOfField(field, state));
  return text;
}

// As fieldText(), but a long list is cut short.
std::string shortFieldText(const Field& field, const TraceState& state) {
  constexpr std::size_t kMostElements = 8;
  const bool isList = field.label.empty() && field.elements && field.type != Type::Char;
  const std::size_t count = isList ? field.elements->size() / sizeOf(field.type) : 0;
  if (!field.elements || count <= kMostElements) return fieldText(field, state);
  std::string text =
      arrayText(field.type, Bytes(*field.elements).first(kMostElements * sizeOf(field.type)), &state);
  return text.insert(text.size() - 1, fmt::format(", and {} more", count - kMostElements));
}

std::string callText(FunctionId id, std::span<const Word> args, Bytes inputs, const TraceState& state,
                     decltype(fieldText)* textOfField = fieldText) {
  const Function& function = describe(id);
  return std::string(function.name) + '(' +
         join(argumentsOf(function, args, inputs), state, ", ", textOfField) + ')';
}

std::string resultText(Type type, Word result) {
  return type == Type::Void ? "" : " = " + valueText(type, result);
}

std::string returnText(const NestedEvent& nested, const TraceState& state) {
  const Function& function = describe(nested.event.function);
  const std::string outputs = join(outputsOf(function, nested.entry->args, nested.event.data), state, ", ");
  return fmt::format("< {}{}{}{}", function.name, resultText(function.result, resultOf(nested.event)),
                     outputs.empty() ? "" : ", ", outputs);
}

std::string packetText(const Event& event, const TraceState& state) {
  std::vector<Field> fields = fieldsOf(event);
  const AqlPacket packet = packetOf(event);
  const std::string* kernel = state.kernelOf(packet);
  std::erase_if(fields, [&](const Field& field) {
    return field.name == "queue" || field.name == "index" || field.name == "type" ||
           (kernel != nullptr && field.name == "kernel_object");
  });
  return fmt::format("{} {}[{}] {} {}{}", nameOf(event.kind), state.nameOf(Type::Queue, event.words[0]),
                     event.words[1], packet.typeName(),
                     kernel != nullptr ? inQuotes(demangle(*kernel)) + ' ' : "", join(fields, state, " "));
}

std::string entityText(const fb::EntityT& entity, const TraceState& state) {
  const Domain domain = domainOf(entity);
  if (domain > Domain::Link) return "machine: a part of an unknown kind";
  std::string text = "machine: ";
  if (domain == Domain::System) {
    text += "system";
  } else if (domain == Domain::Link) {
    text += fmt::format("{} from {}", state.nameOf(Type::Pool, entity.handle),
                        state.nameOf(Type::Agent, entity.parent));
  } else {
    text += state.nameOf(handleTypeOf(domain), entity.handle);
  }
  for (const auto& attribute : entity.attributes) {
    const Field field = attributeField(domain, attribute->id, attribute->value);
    text += fmt::format(" {}={}",
                        field.name.empty() ? fmt::format("{:#x}", attribute->id) : std::string(field.name),
                        fieldText(field, state));
  }
  return text;
}

std::string codeText(const fb::CodeObjectT& code, const TraceState& state) {
  std::string text =
      fmt::format("code loaded into {} for {} at {:#x}", state.nameOf(Type::Executable, code.executable),
                  state.nameOf(Type::Agent, code.agent), code.load_base);
  for (const auto& symbol : code.symbols) {
    text += fmt::format("\n  {} {} {} at {:#x}: ", symbol->kernel ? "kernel" : "variable",
                        state.nameOf(Type::Symbol, symbol->handle), inQuotes(symbol->name), symbol->address);
    text += symbol->kernel ? fmt::format("kernarg_size={} group_size={} private_size={}",
                                         symbol->kernarg_size, symbol->group_size, symbol->private_size)
                           : fmt::format("size={}", symbol->size);
  }
  return text;
}

std::string detailText(const Event& event, const TraceState& state) {
  if (std::string text = resultsDetailText(event, state); !text.empty()) return text;
  if (const auto* entity = factOf<fb::Entity>(event)) return entityText(unpack(*entity), state);
  if (const auto* code = factOf<fb::CodeObject>(event)) return codeText(unpack(*code), state);
  if (const auto* start = factOf<fb::ThreadStart>(event))
    return fmt::format("thread starts: tid={} name={}", start->tid(),
                       inQuotes(flatbuffers::GetStringView(start->name())));
  if (factOf<fb::ThreadEnd>(event) != nullptr) return "thread ends";
  if (factOf<fb::Exiting>(event) != nullptr) return "process runs its exit handlers";
  if (const auto* queue = factOf<fb::QueueInfo>(event)) {
    return fmt::format("{} on {}: size={} id={} write_index={}{}{}",
                       state.nameOf(Type::Queue, queue->queue()), state.nameOf(Type::Agent, queue->agent()),
                       queue->size(), queue->id(), queue->write_index(),
                       queue->intercept() ? " intercept" : "", queue->adopted() ? " adopted" : "");
  }
  if (const auto* missed = factOf<fb::MissedPackets>(event))
    return fmt::format("missed {} packets from {}[{}]", missed->count(),
                       state.nameOf(Type::Queue, missed->queue()), missed->first());
  if (const auto* module = factOf<fb::Module>(event))
    return fmt::format(
        "the {} is {}",
        nameOf(static_cast<Origin>(module->origin()) == Origin::Tool ? Origin::Tool : Origin::Runtime),
        inQuotes(flatbuffers::GetStringView(module->name())));
  if (const auto* error = factOf<fb::DeviceError>(event)) {
    return error->status() != 0
               ? fmt::format("{} has the error {}", state.nameOf(Type::Queue, error->queue()),
                             valueText(Type::Status, error->status()))
               : fmt::format("{} has a memory fault at {:#x}", state.nameOf(Type::Agent, error->agent()),
                             error->address());
  }
  if (const auto* other = factOf<fb::SystemEvent>(event))
    return state.nameOf(Type::Agent, other->agent()) + ' ' +
           systemEventText(other->type(), other->address(), other->reasons());
  if (const auto* folded = factOf<fb::FoldedQueries>(event))
    return fmt::format("{} queries of symbols, in all of the iteration's callbacks", folded->count());
  if (const auto* content = factOf<fb::Content>(event))
    return fmt::format("{}: {} bytes at {:#x}", contentsText(content->kind()), content->size(),
                       content->address());
  if (const auto* checkpoint = factOf<fb::Checkpoint>(event))
    return fmt::format("checkpoint: the {} events above restate what was alive here", checkpoint->events());
  if (const auto* time = factOf<fb::DeviceTime>(event)) {
    return fmt::format("{} took {} ns",
                       time->queue() != 0
                           ? fmt::format("{}[{}]", state.nameOf(Type::Queue, time->queue()), time->index())
                           : "the copy that completes " + state.nameOf(Type::Signal, time->signal()),
                       time->end() - time->start());
  }
  if (const auto* blob = factOf<fb::Blob>(event))
    return fmt::format("a piece of those {} bytes, from {} on", blob->size(), blob->offset());
  if (const auto* wrapped = factOf<fb::Wrapped>(event)) {
    std::string text = "tools wrap:";
    for (const Function& function : kFunctions) {
      if (std::ranges::count(unpack(*wrapped).functions, indexOf(function.id)) > 0)
        text += fmt::format(" {}", function.name);
    }
    return text;
  }
  return fmt::format("detail {}", fb::EnumNameFact(detailIn(event.data).fact_type()));
}

}  // namespace

std::string callText(const OpenCall& call, const TraceState& state) {
  if (call.kind == Kind::CallbackEnter) return fmt::format("a callback of {}", describe(call.function).name);
  return callText(call.function, call.args, call.inputs, state, shortFieldText);
}

std::string eventText(const NestedEvent& nested, const TraceState& state) {
  const Event& event = nested.event;
  switch (event.kind) {
    case Kind::Enter: return "> " + callText(event.function, event.words, event.data, state);
    case Kind::Return: return returnText(nested, state);
    case Kind::Repeat:
      return fmt::format("{} more of {}{}", event.words[0],
                         callText(event.function, event.words.subspan(kRepeatPrefix), event.data, state),
                         resultText(describe(event.function).result, event.words[2]));
    case Kind::CallbackEnter:
      return fmt::format("> callback of {}({})", describe(event.function).name,
                         join(callbackArgumentsOf(event), state, ", "));
    case Kind::CallbackReturn:
      return "< callback" +
             resultText(signatureOf(describe(event.function).callback()->callback).result, event.words[0]);
    case Kind::Packet:
    case Kind::Rewrite:
    case Kind::SlotSample: return packetText(event, state);
    case Kind::SignalSample:
    case Kind::QueueSample: return "sample " + join(fieldsOf(event), state, " ");
    case Kind::SpanEnter:
    case Kind::SpanExit: return fmt::format("{} {}", nameOf(event.kind), join(fieldsOf(event), state, " "));
    case Kind::Sweep: return "sweep: nothing else has changed";
    case Kind::Detail: return detailText(event, state);
  }
  return {};
}

std::string endingText(const fb::EndingT& ending) {
  switch (ending.reason) {
    case fb::Reason::Exited: return fmt::format("the program exited with status {}", ending.status);
    case fb::Reason::Signalled: {
      const char* name = signalAbbreviation(ending.status);
      return name != nullptr ? fmt::format("the program was killed by SIG{}", name)
                             : fmt::format("the program was killed by signal {}", ending.status);
    }
    case fb::Reason::Replaced: return "the program was replaced by exec";
    case fb::Reason::Ended: return "the process ended";
    case fb::Reason::RecorderLost:
      return "the recorder did not finish; the last events come from its ring file";
    case fb::Reason::Stopped: return "recording stopped early: " + printable(ending.message);
    case fb::Reason::TimedOut: return "the recorder ended the program, which made no progress";
    case fb::Reason::Trimmed: return "the trace was trimmed";
  }
  return "the trace ends for an unknown reason";
}

}  // namespace hsareplay::trace
