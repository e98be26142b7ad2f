#include "replay/export/cpp_program.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hsa/hsa.h>

#include "os/text/printable.h"
#include "replay/export/expressions.h"
#include "replay/export/outline.h"
#include "replay/export/prelude.h"
#include "replay/plan/call_plan.h"
#include "replay/plan/queue_indices.h"
#include "replay/play/stand_in_code.h"
#include "rocm/api/value_text.h"
#include "rocm/code/kernel_name.h"
#include "trace/text/event_text.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

// A CodeObject fact binds the loaded object, and then each symbol and its memory.
template <class Visit>
void forEachSymbol(const Step& step, const fb::CodeObject& code, Visit visit) {
  if (code.symbols() == nullptr) return;
  std::size_t binding = 2;
  for (const fb::Symbol* symbol : *code.symbols()) {
    visit(*symbol, step.bindings.at(binding).object);
    binding += 2;
  }
}

// Rows of zeroes are left out.
std::string imageDefinition(std::size_t number, Bytes image) {
  constexpr std::size_t kRow = 40;
  std::string text = fmt::format("const Image image{}({}, {{\n", number, image.size());
  for (std::size_t offset = 0; offset < image.size(); offset += kRow) {
    const Bytes row = image.subspan(offset, std::min(kRow, image.size() - offset));
    if (std::ranges::any_of(row, [](std::uint8_t byte) { return byte != 0; }))
      text += fmt::format("    {{{}, \"{:02x}\"}},\n", offset, fmt::join(row, ""));
  }
  return text + "});\n";
}

// An expression that makes the wait, and is true if the wait timed out.
std::string timeoutTest(const Function& wait, const CallExpression& call) {
  if (wait.resultUsage == Usage::SeenValue)
    return fmt::format("!holds({}, {}, {})", call.text(), call[wait.indexOf(Usage::Condition)],
                       call[wait.indexOf(Usage::Operand)]);
  return call.text() + (wait.resultUsage == Usage::SatisfyingIndex ? " == UINT32_MAX" : " != 0");
}

// What an exported program does for each step. It mirrors replay/play, in source text.
class Statements {
 public:
  Statements(const Survey& survey, const Outline& outline) : survey_(survey), outline_(outline) {
    for (const Outline::Item* item : outline.items()) {
      const Step& step = *item->step;
      const auto* code = step.kind == StepKind::Fact ? factOf<fb::CodeObject>(step) : nullptr;
      if (code == nullptr) continue;
      forEachSymbol(step, *code, [&](const fb::Symbol& symbol, const ObjectPtr& memory) {
        if (outline.isUsed(memory)) usedSymbols_.insert(flatbuffers::GetString(symbol.name()));
      });
    }
  }

  // Lines without indentation. Items must come in the outline's order.
  std::vector<std::string> of(const Outline::Item& item) {
    const Step& step = *item.step;
    for (const auto& [handler, firing] : step.firingsBefore)
      add(fmt::format("awaitFiring({}, {}, kPatience);", variables_(handler), firing));
    for (const Planner::Release& release : item.releases)
      addStore(release.signal, release.value,
               "A plain store opened a barrier, at a time that no trace shows.");
    for (const PlainAccess& access : step.plainAccesses) plainAccess(access);
    if (step.violation) add("// This breaks the protocol: " + stringLiteral(step.violation->message));
    switch (step.kind) {
      case StepKind::Call: call(step); break;
      case StepKind::Packet: packet(step); break;
      case StepKind::Fact: fact(step); break;
      case StepKind::StuckPolls: stuckPolls(step); break;
      default: callback(step);
    }
    return std::exchange(lines_, {});
  }

  // What those lines refer to: variables, code objects and functions.
  std::string declarations() const {
    std::string text = variables_.declarations();
    for (const FunctionId id : newerFunctions_) text += '\n' + declarationOf(describe(id));
    for (std::size_t i = 0; i < images_.size(); ++i) text += '\n' + imageDefinition(i, images_[i]);
    return text;
  }

 private:
  void add(std::string line) { lines_.push_back(std::move(line)); }

  void addWait(const ObjectPtr& signal, Condition condition, Value operand) {
    add(fmt::format("waitFor({}, {}, {});", variables_(signal), conditionLiteral(condition),
                    signedLiteral(operand)));
  }

  void addStore(const ObjectPtr& signal, Value value, std::string_view why) {
    add(fmt::format("hsa_signal_store_screlease({}, {});  // {}", variables_(signal), signedLiteral(value),
                    why));
  }

  void plainAccess(const PlainAccess& access) {
    const std::string signal = variables_(access.signal);
    const std::string operand = signedLiteral(access.operand);
    if (access.kind == PlainAccess::Kind::Await)
      return add(fmt::format("watchValue({}, {});", signal, operand));
    add(fmt::format("hsa_signal_{}_screlease({}, {});  // A plain store did this.",
                    access.kind == PlainAccess::Kind::Add ? "add" : "store", signal, operand));
  }

  void supplyValue(const Step& step) {
    constexpr std::string_view kWhy = "A kernel or a plain store did this.";
    const Access& access = step.access;
    if (!access.suppliesValue || !access.seen) return;
    if (access.missingCompletions == 0) return addStore(access.object, *access.seen, kWhy);
    add(fmt::format("hsa_signal_subtract_screlease({}, {});  // {}", variables_(access.object),
                    signedLiteral(asSigned(access.missingCompletions)), kWhy));
  }

  void awaitCompletions(const Step& step) {
    const Access& access = step.access;
    if (access.awaitsCompletion && access.seen) addWait(access.object, Condition::Less, *access.seen + 1);
  }

  void checked(const Step& step, const std::string& expression) {
    const Function& function = describe(step.function);
    if (function.result != Type::Status) return add(expression + ';');
    if (succeeded(step) || !step.outcome.returned) return add(fmt::format("CHECK({});", expression));
    add(fmt::format("{};  // It gave {}.", expression, valueText(Type::Status, step.outcome.result)));
  }

  void call(const Step& step) {
    const Function& function = describe(step.function);
    if (!step.impossible.empty())
      return add(fmt::format("// {} is left out: {}.", function.name, step.impossible));
    for (const ObjectPtr& queue : step.endsQueues) {
      if (queue->seenReadIndex > 0)
        add(fmt::format("awaitReadIndex({}, {});", variables_(queue),
                        variables_.indexIn(queue, queue->seenReadIndex)));
    }
    if (step.passedQueue)
      add(fmt::format("awaitReadIndex({}, {});", variables_(step.passedQueue),
                      variables_.indexIn(step.passedQueue, step.passedIndex)));
    supplyValue(step);
    if (isNewerFunction(function)) newerFunctions_.insert(function.id);
    if (isWait(function.role)) return wait(step);
    if (function.role == Role::Load && !step.violation) return awaitCompletions(step);
    if (!step.bindings.empty() && step.bindings.back().object->type == Type::Reader)
      return createReader(step);
    if (writesSignal(function.role)) awaitCompletions(step);

    CallExpression expression(step, variables_);
    if (step.function == FunctionId::hsa_code_object_deserialize) {
      createReader(step);
      expression.set(0, fmt::format("image{}.data()", images_.size() - 1));
      expression.set(1, fmt::format("image{}.size()", images_.size() - 1));
    }
    if (function.role == Role::Copy && survey_.holds.byEvent.contains(step.event)) {
      add("// This copy never ended in the recording, so it is made to wait for ever.");
      const std::size_t dependencies = function.indexOf(Usage::Dependencies);
      expression.set(function.storage[dependencies].lengthParam, "1");
      expression.set(dependencies, "Many<hsa_signal_t>{never()}");
    }
    checked(step, expression.text());
    for (const Binding& created : step.bindings) {
      if (created.object->type != Type::Queue) continue;
      const std::string queue = variables_(created.object);
      add(fmt::format("{} = hsa_queue_load_write_index_scacquire({});  // A tool may have put packets in.",
                      variables_.startOf(created.object), queue));
    }
  }

  // However the program read its code, the stand-in is in memory.
  void createReader(const Step& step) {
    fb::CodeObjectT code = survey_.codeOf(step.event);
    std::erase_if(code.symbols, [&](const auto& symbol) { return !usedSymbols_.contains(symbol->name); });
    images_.push_back(buildStandInCode(code));
    if (step.function == FunctionId::hsa_code_object_deserialize) return;
    checked(step,
            fmt::format("hsa_code_object_reader_create_from_memory(image{0}.data(), image{0}.size(), &{1})",
                        images_.size() - 1, variables_(step.bindings.back().object)));
  }

  void wait(const Step& step) {
    const Function& function = describe(step.function);
    const Access& access = step.access;
    CallExpression expression(step, variables_);
    if (step.stuck) add("// The recording never got past this.");
    if (function.role == Role::Wait && !isNewerFunction(function)) {
      const auto argument = [&](Usage usage) { return expression[function.indexOf(usage)]; };
      add(fmt::format("waitFor({}, {}, {}, {}{});", argument(Usage::Awaited), argument(Usage::Condition),
                      argument(Usage::Operand), argument(Usage::WaitState),
                      step.function == kPlainWait ? "" : fmt::format(", {}", function.name)));
    } else if (!function.has(Usage::Timeout)) {
      checked(step, expression.text());
    } else if (function.role == Role::WaitAll && step.outcome.returned) {
      expression.set(function.indexOf(Usage::Timeout), "0");
      add(expression.text() + ";  // The lines above have waited for each signal.");
    } else {
      expression.set(function.indexOf(Usage::Timeout), "UINT64_MAX");
      add(fmt::format("while ({}) {{}}", timeoutTest(function, expression)));
    }
    if (function.role == Role::Wait) {
      // The program went on from what it saw, which may be more than it asked for.
      const AwaitedSignal awaited = awaitedSignals(callOf(step)).front();
      if (awaited.condition != Condition::Equal && access.seen &&
          (awaited.condition != Condition::Less || *access.seen < asSigned(asWord(awaited.operand) - 1)))
        awaitCompletions(step);
      return;
    }
    if (access.object && access.awaited)
      addWait(access.object, access.awaited->first, access.awaited->second);
  }

  void callback(const Step& step) {
    const Registration& handler = *step.registration;
    const std::string name = variables_(step.registration);
    if (step.kind == StepKind::CallbackEnd) {
      return add(fmt::format(
          "CHECK(hsa_amd_signal_async_handler({}, {}, {}, onSignal, &{}));  // It asked to be kept.",
          variables_(handler.signal), conditionLiteral(handler.condition), signedLiteral(handler.operand),
          name));
    }
    supplyValue(step);
    add(fmt::format("awaitFiring({}, {});", name, step.firing));
    if (step.stuck)
      add("CHECK(hsa_amd_async_function(occupyHandlerThread, nullptr));  // That handler never returned.");
  }

  // Signals count down and indices count up.
  void stuckPolls(const Step& step) {
    std::vector<std::string> unchanged;
    for (const Step& poll : step.polls) {
      const Function& function = describe(poll.function);
      CallExpression expression(poll, variables_);
      if (isNewerFunction(function)) newerFunctions_.insert(function.id);
      if (isWait(function.role)) {
        if (timedOut(poll)) unchanged.push_back(timeoutTest(function, expression));
      } else if (function.role == Role::Load) {
        unchanged.push_back(
            fmt::format("{} >= {}", expression.text(), signedLiteral(asSigned(poll.outcome.result))));
      } else if (writesSignal(function.role)) {
        unchanged.push_back(
            fmt::format("{} == {}", expression.text(), signedLiteral(asSigned(poll.outcome.result))));
      } else if (const ObjectPtr& queue = indexedQueueOf(poll); queue && poll.outcome.result != ~Word{0}) {
        unchanged.push_back(
            fmt::format("{} <= {}", expression.text(), variables_.indexIn(queue, poll.outcome.result)));
      } else {
        unchanged.push_back(fmt::format("{} <= {}u", expression.text(), poll.outcome.result));
      }
    }
    add("// The recording never got past this.");
    add(fmt::format("while ({}) usleep(100);",
                    unchanged.empty() ? "true" : fmt::format("{}", fmt::join(unchanged, " &&\n         "))));
  }

  void coverIndex(const Step& step) {
    if (step.access.object)
      add(fmt::format("hsa_queue_store_write_index_screlease({}, {});", variables_(step.access.object),
                      variables_.indexIn(step.access.object, asWord(step.access.operand))));
  }

  std::string packetExpression(const Step& step) {
    const AqlPacket recorded = packetOf(step);
    const AqlPacket packet = recorded.asOrdinaryDispatch();
    const auto word = [&](std::size_t index, std::string_view otherwise) {
      const auto patch = std::ranges::find(step.patches, kPacketAt + index, &Patch::param);
      return patch != step.patches.end() ? variables_(*patch) : std::string(otherwise);
    };
    const auto field = [&](Type type, std::size_t index) {
      return elementOf(bytesOf<Word>(packet.words), type, index);
    };
    const std::string completion = word(AqlPacket::kCompletion, "{}");
    const Word asBarrier = (packet.header() & ~Word{0xff}) | HSA_PACKET_TYPE_BARRIER_AND;

    if (const auto name = kernelNames_.find(objectAt(step, kPacketAt + AqlPacket::kKernelObject).get());
        packet.isDispatch() && name != kernelNames_.end())
      add("// " + stringLiteral(name->second));
    if (survey_.holds.byEvent.contains(step.event)) {
      add("// This never ended in the recording, so a barrier that never opens stands for it.");
      return fmt::format("barrier({:#06x}, {{never()}}, {})", asBarrier, completion);
    }
    if (const std::string signal = word(AqlPacket::kDispatchDependency, "");
        recorded.isDispatch() && !signal.empty()) {
      add("// An ordinary dispatch cannot wait for a signal, so a barrier stands for this one.");
      return fmt::format("barrier({:#06x}, {{{}}}, {})", asBarrier, signal, completion);
    }
    if (packet.isDispatch()) {
      return fmt::format("dispatch({:#06x}, {}, {{{}, {}, {}}}, {{{}, {}, {}}}, {}, {}, {}, {}, {})",
                         packet.header(), field(Type::U16, 1), field(Type::U16, 2), field(Type::U16, 3),
                         field(Type::U16, 4), field(Type::U32, 3), field(Type::U32, 4), field(Type::U32, 5),
                         field(Type::U32, 6), field(Type::U32, 7), word(AqlPacket::kKernelObject, "nullptr"),
                         word(AqlPacket::kKernarg, "nullptr"), completion);
    }
    if (packet.isBarrierValue()) {
      return fmt::format("barrierValue({:#06x}, {}, {}, {}, {}, {})", packet.header(),
                         word(AqlPacket::kFirstDependency, "{}"), signedLiteral(packet.mask()),
                         conditionLiteral(packet.condition()), signedLiteral(packet.operand()), completion);
    }
    if (packet.dependencies().empty()) {
      add(fmt::format(
          "// A barrier stands for this {} packet, which points into memory that a trace does not hold.",
          packet.typeName()));
      return fmt::format("barrier({:#06x}, {{}}, {})", asBarrier, completion);
    }
    std::vector<std::string> dependencies;
    for (std::size_t i = 0; i < packet.dependencies().size(); ++i) {
      if (std::string signal = word(AqlPacket::kFirstDependency + i, ""); !signal.empty())
        dependencies.push_back(std::move(signal));
    }
    return fmt::format("barrier({:#06x}, {{{}}}, {})", packet.header(), fmt::join(dependencies, ", "),
                       completion);
  }

  void packet(const Step& step) {
    if (const auto shut = survey_.holds.shutBarriers.find(step.event);
        shut != survey_.holds.shutBarriers.end()) {
      for (std::size_t i = 0; i < shut->second.size(); ++i) {
        const ObjectPtr& signal = objectAt(step, kPacketAt + packetOf(step).firstDependency() + i);
        if (signal && signal->exposed) addStore(signal, shut->second[i], "A plain store did this.");
      }
    }
    coverIndex(step);
    const std::string queue = variables_(objectAt(step, 0));
    const std::string expression = packetExpression(step);
    const std::string index = variables_.indexIn(objectAt(step, 0), step.args[1]);
    add(fmt::format("publish({}, {}, {});", queue, index, expression));
    if (step.rings) add(fmt::format("hsa_signal_store_screlease({}->doorbell_signal, {});", queue, index));
  }

  void fact(const Step& step) {
    if (const auto* part = factOf<fb::Entity>(step)) return entity(step, unpack(*part));
    if (const auto* code = factOf<fb::CodeObject>(step)) return symbols(step, *code);
    const auto* missed = factOf<fb::MissedPackets>(step);
    if (factOf<fb::DeviceError>(step) != nullptr) add("// Here the GPU had a memory fault or a queue error.");
    if (missed == nullptr) return;
    coverIndex(step);
    add(fmt::format("fillWithBarriers({}, {}, {});  // The recording missed these packets.",
                    variables_(objectAt(step, 0)), variables_.indexIn(objectAt(step, 0), missed->first()),
                    missed->count()));
  }

  void entity(const Step& step, const fb::EntityT& entity) {
    const ObjectPtr& object = step.bindings.front().object;
    if (object->type == Type::Agent) {
      const Word device = numberIn(entity, HSA_AGENT_INFO_DEVICE);
      const auto nth = std::ranges::count_if(survey_.summary.machine.entities, [&](const fb::EntityT& other) {
        return domainOf(other) == Domain::Agent && other.ordinal < entity.ordinal &&
               numberIn(other, HSA_AGENT_INFO_DEVICE) == device;
      });
      const bool isCpu = device == HSA_DEVICE_TYPE_CPU;
      const bool isGpu = device == HSA_DEVICE_TYPE_GPU;
      variables_.introduce(object, isCpu ? "cpu" : isGpu ? "gpu" : "npu");
      // Older headers have no name for the kind of an NPU.
      const std::string kind = isCpu || isGpu ? fmt::format("HSA_DEVICE_TYPE_{}", isCpu ? "CPU" : "GPU")
                                              : fmt::format("hsa_device_type_t({})", device);
      add(fmt::format("{} = findAgent({}, {});  // It was {}", variables_(object), kind, nth,
                      stringLiteral(stringOf(attributeOf(entity, HSA_AGENT_INFO_NAME).value_or(Bytes{})))));
    } else if (object->type == Type::Pool || object->type == Type::Region) {
      // Regions and pools number their segments, flags and those two attributes alike.
      constexpr std::string_view kSegments[] = {"GLOBAL", "READONLY", "PRIVATE", "GROUP"};
      add(fmt::format("{} = findPool({}, HSA_AMD_SEGMENT_{}, {:#x});", variables_(object),
                      variables_(objectAt(step, 0)),
                      kSegments[numberIn(entity, HSA_REGION_INFO_SEGMENT) % std::size(kSegments)],
                      numberIn(entity, HSA_REGION_INFO_GLOBAL_FLAGS)));
    }
  }

  void symbols(const Step& step, const fb::CodeObject& code) {
    const ObjectPtr& agent = objectAt(step, 1);
    forEachSymbol(step, code, [&](const fb::Symbol& symbol, const ObjectPtr& memory) {
      if (!outline_.isUsed(memory)) return;
      const std::string name = flatbuffers::GetString(symbol.name());
      if (symbol.kernel()) kernelNames_[memory.get()] = demangle(std::string(kernelNameOf(name)));
      variables_.introduce(memory, symbol.kernel() ? "kernel" : "variable");
      add(fmt::format("{} = addressOf({}, {}, {});", variables_(memory), variables_(objectAt(step, 0)),
                      agent ? '&' + variables_(agent) : "nullptr", stringLiteral(name)));
    });
  }

  const Survey& survey_;
  const Outline& outline_;
  Variables variables_;
  std::vector<std::string> lines_;
  std::set<std::string> usedSymbols_;
  std::map<const Object*, std::string> kernelNames_;
  std::vector<Buffer> images_;
  std::set<FunctionId> newerFunctions_;
};

// A step that the planner made up has no event of its own.
std::uint64_t markOf(const Step& step) {
  return number(step.kind == StepKind::CallbackEnd ? step.outcome.event : step.event);
}

std::map<ThreadId, std::string> threadBodies(const Outline& outline, Statements& statements) {
  std::map<ThreadId, std::string> bodies;
  for (const Outline::Item* item : outline.items()) {
    std::string& body = bodies[item->step->thread];
    for (const Outline::Item* other : item->after)
      body += fmt::format("  after({});\n", markOf(*other->step));
    for (const Outline::Item* other : item->probablyAfter)
      body += fmt::format("  after({}, kPatience);\n", markOf(*other->step));
    for (const std::string& line : statements.of(*item)) body += "  " + line + '\n';
    if (item->awaited) body += fmt::format("  done({});\n", markOf(*item->step));
  }
  return bodies;
}

// The first thread that did anything is the main one.
std::string mainFunction(const std::map<ThreadId, std::string>& bodies) {
  if (bodies.empty()) return "\nint main() {}\n";
  const std::string first = fmt::format("  thread{}();\n", number(bodies.begin()->first));
  if (bodies.size() == 1) return "\nint main() {\n" + first + "}\n";
  std::string text = "\nint main() {\n  std::vector<std::thread> threads;\n";
  for (auto other = std::next(bodies.begin()); other != bodies.end(); ++other)
    text += fmt::format("  threads.emplace_back(thread{});\n", number(other->first));
  return text + first + "  for (std::thread& thread : threads) thread.join();\n}\n";
}

// The includes of an exported program, and those of its helper functions that `rest` needs.
std::string preludeFor(std::string_view rest) {
  std::string text(kPrelude);
  for (const Helper& helper : kHelpers) {
    const auto occurs = [&](std::string_view use) { return !use.empty() && rest.find(use) != rest.npos; };
    if (std::ranges::any_of(helper.usedAs, occurs)) text += helper.text;
  }
  return text;
}

std::string introduction(const trace::Summary& summary, const PlanNotes& notes) {
  std::string text = fmt::format(
      "// What {} asked of the HSA runtime, as `hsareplay export` wrote it down.\n"
      "//\n"
      "//     g++ -std=c++17 this.cpp -lhsa-runtime64 -pthread\n"
      "//\n"
      "// Queries and a tool's own calls are left out. Kernels are stand-ins for the recorded kind of GPU, "
      "which\n"
      "// end at once.\n",
      stringLiteral(summary.header.program));
  if (summary.isStuck()) text += "// The recorded program was stuck at its end.\n";
  if (notes.unknownInPackets > 0)
    text += fmt::format("// Signals in packets that did not exist then, and are null here: {}.\n",
                        notes.unknownInPackets);
  if (notes.deviceErrors > 0)
    text += fmt::format("// Queue errors and GPU faults in the recording, which are not raised again: {}.\n",
                        notes.deviceErrors);
  for (const std::string& gap : summary.gaps.texts())
    text += fmt::format("// The trace has a gap: {}.\n", gap);
  for (const auto& variable : summary.header.environment)
    text += fmt::format("// It ran with {}\n", stringLiteral(variable->name + '=' + variable->value));
  return text;
}

}  // namespace

std::string exportCpp(const trace::TraceSource& source) {
  const Survey surveyed = survey(source, {.foldsBursts = false});
  const Outline outline(source, surveyed, kMaxExportedSteps);
  for (const auto& [function, calls] : outline.notes().unsupportedCalls) {
    if (findFunction(function)->role != Role::Query)
      throw Error(fmt::format("the trace calls {}, which an exported program cannot do", function));
  }
  Statements statements(surveyed, outline);
  const std::map<ThreadId, std::string> bodies = threadBodies(outline, statements);

  std::string rest =
      "\n// ---- The recorded objects\n\n" + statements.declarations() + "\n// ---- The recorded threads\n";
  for (const auto& [thread, body] : bodies)
    rest += fmt::format("\nvoid thread{}() {{\n{}}}\n", number(thread), body);
  rest += mainFunction(bodies);
  return introduction(surveyed.summary, outline.notes()) + preludeFor(rest) + rest;
}

}  // namespace hsareplay::replay
