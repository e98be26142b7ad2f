#include "replay/export/cpp_program.h"

#include <fmt/core.h>

#include "replay/export/prelude.h"
#include "replay/export/statements.h"
#include "trace/text/event_text.h"

namespace hsareplay::replay {
namespace {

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
  for (const auto& variable : summary.header.environment)
    text += fmt::format("// It ran with {}\n", stringLiteral(variable->name + '=' + variable->value));
  return text;
}

}  // namespace

std::string exportCpp(const trace::TraceSource& source) {
  const Survey surveyed = survey(source, {.foldsBursts = false});
  const Outline outline(source, surveyed, kMaxExportedSteps);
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
