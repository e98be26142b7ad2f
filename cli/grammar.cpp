#include "cli/grammar.h"

#include <charconv>
#include <memory>
#include <vector>

#include "agents/agent_list.h"
#include "rocm/rocr_versions.h"

namespace hsareplay::cli {
namespace {

constexpr const char* kRecordedToolHelp = "Also play the calls and packets of the tool that was recorded";

// CLI11 alone would read "-1" as the largest number, and "010" as eight.
const CLI::Validator kWholeNumber(
    [](std::string& text) -> std::string {
      std::uint64_t value = 0;
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
      if (error != std::errc{} || end != text.data() + text.size())
        return "'" + text + "' is not a whole number from 0 up";
      text = std::to_string(value);
      return {};
    },
    "");

CLI::App& addVerb(CLI::App& app, const char* name, const char* summary, const char* examples) {
  return *app.add_subcommand(name, summary)->footer(std::string("Examples:\n") + examples);
}

// `type` is what --help calls the value.
template <class T>
CLI::Option* addValue(CLI::App& verb, const char* name, T& value, const char* help, const char* type) {
  return verb.add_option(name, value, help)->type_name(type);
}

// Each use of the option gives one value.
template <class T>
CLI::Option* addList(CLI::App& verb, const char* name, T& values, const char* help, const char* type) {
  return addValue(verb, name, values, help, type)->allow_extra_args(false);
}

template <class T>
CLI::Option* addNumber(CLI::App& verb, const char* name, T& value, const char* help) {
  return addValue(verb, name, value, help, "N")->transform(kWholeNumber);
}

void addJobChoice(CLI::App& verb, trace::JobChoice& choice) {
  addNumber(verb, "--rank", choice.rank, "Of a job's folder, take only this rank");
  addNumber(verb, "--run", choice.run,
            "Of a folder that holds several runs, take this one (default: the latest)");
}

template <class Arguments>
void addTrace(CLI::App& verb, Arguments& arguments, const char* help = "A trace, or a job's folder") {
  addValue(verb, "trace", arguments.trace, help, "TRACE")->required();
  addJobChoice(verb, arguments.choice);
}

// The command is taken from after the --, untouched. This is here to explain a mistake, and for --help.
void addCommand(CLI::App& verb, std::vector<std::string>& command) {
  verb.add_option("command", command, "The command to run, after --")
      ->type_name("CMD")
      ->check([](const std::string&) { return "put -- before the command"; });
  verb.positionals_at_end();
}

void addAgentOptions(CLI::App& verb, RunOptions& options) {
  constexpr const char* kTypeNames[] = {"", "TIME", "N", "FILE", "NAME|FILE", "TEXT"};
  verb.add_option("--agent", options.agents,
                  "Attach one of hsareplay's own tools; repeatable, the last is outermost")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->check(CLI::IsMember(agents::agentNames()));
  for (const auto& [setting, owner] : agents::allAgentSettings()) {
    const auto set = [&options, name = setting.option](const std::string& value) {
      options.agentSettings[name] = value;
    };
    CLI::Option* option = setting.kind == agents::Setting::Flag
                              ? verb.add_flag_callback(
                                    setting.option, [=] { set("1"); }, setting.help)
                              : verb.add_option_function<std::string>(setting.option, set, setting.help)
                                    ->type_name(kTypeNames[setting.kind]);
    option->group(owner != nullptr ? std::string("With --agent ") + owner : "With any agent");
  }
}

void addAgentFolder(CLI::App& verb, RunOptions& options) {
  addValue(verb, "-o,--output", options.agentFolder,
           "Folder for the agents' files (default: the current one)", "DIR");
}

void addRunOptions(CLI::App& verb, RunOptions& options, const char* seedHelp) {
  addList(verb, "--tool", options.tools, "Load this HSA tool library; repeatable, the last is outermost",
          "LIB");
  addList(verb, "--fault", options.faults,
          "Make something go wrong; repeatable. One of\n"
          "fail:FUNCTION[,nth=N][,count=N|all][,status=S]\n"
          "out-of-memory[:SIZE], out-of-signals[:N], out-of-events[:N]\n"
          "queue-error[:KERNEL][,nth=N][,status=S][,reason=R]\n"
          "memory-fault[:KERNEL][,nth=N][,address=A][,reason=R]\n"
          "stall-queue[:QUEUE][,packet=N][,for=TIME]\n"
          "delay-handlers:TIME, drop-wakeup[:N][,of=wait|handlers]\n"
          "rocr-bug:NAME\n"
          "Each also takes rank=N, which limits it to that rank of a job",
          "SPEC");
  addValue(verb, "--scenario", options.scenario, "A TOML file that gives kernels a duration and a behaviour",
           "FILE");
  addList(verb, "--host-kernels", options.hostKernels,
          "A library of host functions that stand in for kernels; repeatable", "LIB");
  addValue(verb, "--counter-values", options.counterValues,
           "A counter_collection.csv whose values the mock's counters take", "FILE");
  addNumber(verb, "--seed", options.seed, seedHelp);
  addValue(verb, "--schedule", options.schedule, "In place of a seed: a file that explore or minimize wrote",
           "FILE")
      ->excludes("--seed");
  addValue(verb, "--hang-timeout", options.hangTimeout,
           "Take waiting or polling without progress for a hang after so long", "TIME");
  verb.add_option("--check", options.checks,
                  "Also look for these, separated by commas: pointers (to freed or pageable memory,\n"
                  "among a kernel's arguments), leaks, races (between copies, fills and frees)")
      ->type_name("LIST")
      ->multi_option_policy(CLI::MultiOptionPolicy::Join)
      ->delimiter(',')
      ->check(
          [](const std::string& name) { return name.empty() ? "name one of pointers, leaks, races" : ""; });
  verb.add_flag("--no-checks", options.noChecks, "Go on after a misuse of the runtime, where ROCr might");
  addValue(verb, "--report", options.report, "Also write the result as JSON", "FILE");
  addAgentOptions(verb, options);
}

void addDevice(CLI::App& verb, MachineArguments& machine) {
  addValue(verb, "--device", machine.device,
           "A GPU such as MI300X or gfx1201 (default: MI210), a trace, or rocminfo's output", "NAME|FILE");
  addJobChoice(verb, machine.choice);
}

void addAbi(CLI::App& verb, std::string& abi,
            const char* help = "The layout of the table that tools get (default: the recorded ROCr's)") {
  verb.add_option("--abi", abi, help)->check(CLI::IsMember(rocrNames()));
}

void addMachine(CLI::App& verb, MachineArguments& machine) {
  addDevice(verb, machine);
  addNumber(verb, "--gpus", machine.gpus, "How many of the named GPU, from 1 to 8");
  addAbi(verb, machine.abi, "The ROCr version to be like (default: what the program and the machine need)");
}

void addPlayback(CLI::App& verb, std::string& from) {
  addValue(verb, "--from", from,
           "Play back a trace or a job's folder that was recorded --with results: the command gets the\n"
           "recorded machine and what its GPU computed. This tests host code, not kernels",
           "TRACE")
      ->check([](const std::string& path) { return path.empty() ? "the trace's name is empty" : ""; });
}

void addSharding(CLI::App& verb, Sharding& sharding) {
  addNumber(verb, "--jobs", sharding.jobs, "How many at a time (default: one for each processor)");
  addValue(verb, "--shard", sharding.shard, "Only every Nth of them, from the Ith on", "I/N");
  addNumber(verb, "--slurm", sharding.slurm,
            "Run N shards as a Slurm job array, wait, and merge their reports")
      ->excludes("--shard");
  addList(verb, "--slurm-option", sharding.slurmOptions,
          "One for sbatch, as in --slurm-option=--partition=ci; repeatable", "OPTION")
      ->needs("--slurm");
}

void addRecord(CLI::App& app, RecordArguments& arguments) {
  CLI::App& verb = addVerb(app, "record", "Run a command, and record each process of it that uses HSA",
                           "  hsareplay record -- ./app --size 1024\n"
                           "  hsareplay record -o traces -- python train.py\n"
                           "  hsareplay record --with results -o traces -- ./app   # for run --from\n\n"
                           "The exit status is the command's.");
  addValue(verb, "-o,--output", arguments.directory, "Folder for the traces (default: the current one)",
           "DIR");
  addList(verb, "--with", arguments.contents,
          "Also record these: code, kernargs, data and results, with commas", "KINDS");
  addList(verb, "--without", arguments.without, "Leave these out: spans and stacks, with commas", "KINDS");
  verb.add_flag("--kernel-times", arguments.kernelTimes,
                "Measure kernels and copies, so that they take as long in a replay");
  addValue(verb, "--keep-last", arguments.keepLast, "Bound each trace to this size, and keep its end",
           "SIZE");
  verb.add_option("--packets", arguments.packets,
                  "exact (default): hold each packet back until it is copied\n"
                  "copy: leave the queues alone, and mark the packets that are missed")
      ->check(CLI::IsMember({"exact", "copy"}));
  addValue(verb, "--hang-timeout", arguments.hangTimeout,
           "End a process that is stuck for so long, diagnose it, and exit with 124", "TIME");
  addCommand(verb, arguments.command);
}

void addReplay(CLI::App& app, ReplayArguments& arguments) {
  CLI::App& verb = addVerb(app, "replay", "Run a trace again, or the ranks of a job together, with no GPU",
                           "  hsareplay replay traces\n"
                           "  hsareplay replay traces --agent trace --counters Wavefronts,VALUInsts -o out\n"
                           "  hsareplay replay app.node1.4711.hsatrace --seed 7 --report result.json\n\n"
                           "The exit status is 0 for the verdict ok, 1 for any other, and 2 for bad input.");
  addTrace(verb, arguments);
  verb.add_option("--backend", arguments.backend, "mock (default), or the installed ROCr with its GPUs")
      ->check(CLI::IsMember({"mock", "rocr"}));
  verb.add_option("--kernels", arguments.kernels,
                  "stand-ins (default), or the recorded code with its arguments and data")
      ->check(CLI::IsMember({"stand-ins", "recorded"}));
  verb.add_flag("--recorded-tool", arguments.recordedTool, kRecordedToolHelp);
  addAbi(verb, arguments.abi);
  addAgentFolder(verb, arguments.options);
  addRunOptions(verb, arguments.options, "Fixes the order of threads and device (default: 0)");
}

void addRun(CLI::App& app, RunArguments& arguments) {
  CLI::App& verb =
      addVerb(app, "run", "Run a command on the mock runtime, with no GPU; no kernel's code runs",
              "  hsareplay run -- rocminfo\n"
              "  hsareplay run --device MI300X --gpus 8 --tool ./libtracer.so -- ./app\n"
              "  hsareplay run --device customer-rocminfo.txt -- ./app\n"
              "  hsareplay run --from traces -- ./app\n\n"
              "The exit status is the command's, 124 for a hang or at the time limit, or 1 for a violation\n"
              "or a divergence.");
  addMachine(verb, arguments.machine);
  addPlayback(verb, arguments.from);
  addAgentFolder(verb, arguments.options);
  addRunOptions(verb, arguments.options,
                "Run one thread at a time, on virtual time, in the order that N fixes");
  addValue(verb, "--time-limit", arguments.timeLimit,
           "After this much real time, print the stacks and end the command", "TIME");
  addCommand(verb, arguments.command);
}

void addExplore(CLI::App& app, ExploreArguments& arguments) {
  CLI::App& verb = addVerb(app, "explore",
                           "Search schedules for one in which a trace or a command hangs, crashes or fails",
                           "  hsareplay explore traces --tool ./libtracer.so\n"
                           "  hsareplay explore --from traces -- ./app\n"
                           "  hsareplay explore --schedules 5000 --shard 2/8 -- ./app\n\n"
                           "The exit status is 1 for a finding, 0 for none, and 2 for bad input.");
  addValue(verb, "trace", arguments.trace, "A trace or a job's folder; or a command, after --", "TRACE");
  addNumber(verb, "--schedules", arguments.schedules, "How many to try (default: 1000)");
  addSharding(verb, arguments.sharding);
  verb.add_option("--strategy", arguments.strategy, "How to schedule (default: each in turn)")
      ->check(CLI::IsMember({"mix", "random", "pct", "pos", "naps"}));
  addValue(verb, "--time-limit", arguments.timeLimit, "Real time for one schedule (default: 2min)", "TIME");
  addValue(verb, "-o,--output", arguments.directory,
           "Folder for the failing schedule (default: the current one)", "DIR");
  verb.add_flag("--recorded-tool", arguments.recordedTool, kRecordedToolHelp);
  addMachine(verb, arguments.machine);
  addPlayback(verb, arguments.from);
  addRunOptions(verb, arguments.options, "The first schedule's (default: 0)");
}

void addDiagnose(CLI::App& app, DiagnoseArguments& arguments) {
  CLI::App& verb = addVerb(app, "diagnose", "Say who waits for whom at the end of a trace",
                           "  hsareplay diagnose traces\n"
                           "  hsareplay diagnose app.node1.4711.hsatrace --json | jq .waits\n\n"
                           "The exit status is 1 for a hang, 0 for none, and 2 for bad input.");
  addTrace(verb, arguments);
  verb.add_flag("--json", arguments.json, "Print JSON");
  verb.add_flag("--verbose", arguments.isVerbose,
                "Also print the waits and stacks that do not lead to the cause");
  addValue(verb, "--symbols", arguments.symbols,
           "Find source lines in this folder's programs and debug files, by build id", "DIR");
  addValue(verb, "--html", arguments.html, "Also write a page with the wait graph and the last events",
           "FILE");
}

void addMinimize(CLI::App& app, MinimizeArguments& arguments) {
  CLI::App& verb =
      addVerb(app, "minimize", "Drop ranks, events and thread switches while the same failure remains",
              "  hsareplay minimize traces -o hang.hsatrace\n"
              "  hsareplay minimize traces --tool ./libtracer.so --schedule hang-17.schedule\n\n"
              "The exit status is 0 for a result, and 2 for bad input or a trace that does not fail.");
  addTrace(verb, arguments.replay);
  addValue(verb, "-o,--output", arguments.output,
           "The result, or a folder for it (default: the current one); its schedule goes beside it",
           "FILE.hsatrace|DIR");
  verb.add_flag("--recorded-tool", arguments.replay.recordedTool,
                std::string(kRecordedToolHelp) + " (default without --tool or --agent)");
  addAbi(verb, arguments.replay.abi);
  addRunOptions(verb, arguments.replay.options, "One with which the replay fails (default: 0)");
}

void addExport(CLI::App& app, ExportArguments& arguments) {
  CLI::App& verb = addVerb(app, "export", "Turn a trace into a stand-alone HSA program, for a bug report",
                           "  hsareplay export --cpp hang.hsatrace -o hang.cpp\n"
                           "  g++ -std=c++17 hang.cpp -lhsa-runtime64 -pthread");
  addTrace(verb, arguments);
  verb.add_flag("--cpp")->description("Write C++")->required();
  addValue(verb, "-o,--output", arguments.output, "The file to write (default: stdout); for a job, a folder",
           "FILE|DIR");
}

void addCounters(CLI::App& app, CountersArguments& arguments) {
  CLI::App& verb = addVerb(app, "counters", "List a GPU's counters, or the passes that some of them take",
                           "  hsareplay counters --device MI300X\n"
                           "  hsareplay counters --device traces FetchSize,WriteSize,L2CacheHit");
  addValue(verb, "counters", arguments.counters, "As for --counters", "NAMES|FILE");
  addValue(verb, "--counter-definitions", arguments.definitions,
           "AMD's counter_defs.yaml, or a file like it (default: that of ROCm, if any)", "FILE");
  addDevice(verb, arguments.machine);
  verb.add_flag("--json", arguments.json, "Print JSON");
}

void addInfo(CLI::App& app, InfoArguments& arguments) {
  CLI::App& verb =
      addVerb(app, "info", "Sum up a trace or a job: kernels, counts, and the calls that never returned",
              "  hsareplay info traces\n"
              "  hsareplay info app.node1.4711.hsatrace --json | jq .in_flight");
  addTrace(verb, arguments, "A trace, a job's folder, or an RGP capture");
  verb.add_flag("--json", arguments.json, "Print JSON");
}

void addDump(CLI::App& app, DumpArguments& arguments) {
  CLI::App& verb = addVerb(app, "dump", "Print a trace's events",
                           "  hsareplay dump traces | less\n"
                           "  hsareplay dump traces --rank 2 --thread 0 --function 'hsa_signal_wait_*'\n"
                           "  hsareplay dump traces --range 1000:1200 --format jsonl");
  addTrace(verb, arguments, "A trace, a job's folder, or an RGP capture");
  verb.add_option("--format", arguments.format, "text (default), or one JSON object a line")
      ->check(CLI::IsMember({"text", "jsonl"}));
  addList(verb, "--thread", arguments.threads, "Only this thread; repeatable", "N")
      ->delimiter(',')
      ->transform(kWholeNumber);
  addList(verb, "--function", arguments.functions, "Only functions that match this shell pattern; repeatable",
          "PATTERN")
      ->delimiter(',');
  addValue(verb, "--range", arguments.range,
           "Only these event numbers, both included; either may be left out", "FIRST:LAST");
}

void addTrim(CLI::App& app, TrimArguments& arguments) {
  CLI::App& verb = addVerb(app, "trim", "Cut a range out of a trace, or take its names and contents out",
                           "  hsareplay trim traces --range 100000:200000 -o middle.hsatrace\n"
                           "  hsareplay trim traces --from 58min --anonymize -o to-send.hsatrace");
  addTrace(verb, arguments);
  addValue(verb, "-o,--output", arguments.output, "The new trace, or a folder for it or for a job's traces",
           "FILE|DIR")
      ->required();
  addValue(verb, "--range", arguments.range,
           "Keep these events, as dump numbers them; either end may be left out", "FIRST:LAST");
  addValue(verb, "--from", arguments.from, "Keep what came so long after the start, or later", "TIME");
  addValue(verb, "--to", arguments.to, "Keep what came so long after the start, or sooner", "TIME");
  verb.add_flag("--anonymize", arguments.anonymize,
                "Remove code, arguments, data and results, and replace names");
}

void addRecover(CLI::App& app, RecoverArguments& arguments) {
  CLI::App& verb =
      addVerb(app, "recover", "Fold what killed recorders left behind into the traces, and say what to send",
              "  hsareplay recover traces\n"
              "  hsareplay recover traces -o snapshot.hsatrace");
  addTrace(verb, arguments);
  addValue(verb, "-o,--output", arguments.output,
           "Write a new file, or a job's new folder, and change nothing; works while recording too",
           "FILE|DIR");
}

void addTest(CLI::App& app, TestArguments& arguments) {
  CLI::App& verb =
      addVerb(app, "test", "Run a suite of cases, each a TOML file",
              "  hsareplay test tests/gpu --junit results.xml\n"
              "  hsareplay test tests/gpu/counters.toml --update\n\n"
              "The exit status is 0 if all pass, 1 if one fails, and 2 if one cannot run or there is none.");
  addValue(verb, "suite", arguments.folder, "A folder of cases, or one case", "DIR")->required();
  addValue(verb, "--junit", arguments.junit, "Also write the results as JUnit XML", "FILE");
  addValue(verb, "--report", arguments.report, "Also write the results as JSON", "FILE");
  verb.add_flag("--update", arguments.update, "Make the files that the cases write the expected ones");
  verb.add_flag("--list", arguments.list, "Only name the cases");
  addSharding(verb, arguments.sharding);
}

void addAssemble(CLI::App& app, AssembleArguments& arguments) {
  CLI::App& verb = addVerb(app, "assemble", "Turn the JSON Lines that dump prints back into a trace",
                           "  hsareplay dump traces --format jsonl >edit.jsonl\n"
                           "  hsareplay assemble edit.jsonl -o edited.hsatrace");
  addValue(verb, "file", arguments.file, "JSON Lines; - for stdin", "FILE")->required();
  addValue(verb, "-o,--output", arguments.output, "The trace to write", "TRACE")->required();
}

void addDiff(CLI::App& app, DiffArguments& arguments) {
  CLI::App& verb =
      addVerb(app, "diff", "Compare two traces or jobs, apart from addresses, times and poll counts",
              "  hsareplay diff before after\n\n"
              "The exit status is 0 if they are equal, 1 if they differ, and 2 for bad input.");
  addValue(verb, "first", arguments.first, "A trace, or a job's folder", "TRACE")->required();
  addValue(verb, "second", arguments.second, "The trace or the job to compare it with", "TRACE")->required();
  addJobChoice(verb, arguments.choice);
  verb.add_flag("--json", arguments.json, "Print JSON");
}

}  // namespace

Grammar::Grammar()
    : app("Record what a program asks of AMD's HSA runtime, and run it again with no GPU.", "hsareplay") {
  app.set_version_flag("--version", "hsareplay " HSAREPLAY_VERSION);
  app.require_subcommand(0, 1);
  const auto add = [this]<class Arguments>(void (*describe)(CLI::App&, Arguments&),
                                           int (*verb)(const Arguments&)) {
    const auto arguments = std::make_shared<Arguments>();
    describe(app, *arguments);
    actions[app.get_subcommands({}).back()->get_name()] = [arguments, verb](const Leftovers& leftovers) {
      if constexpr (requires { arguments->command; }) arguments->command = leftovers.command;
      if constexpr (requires { arguments->sharding; })
        arguments->sharding.shardArguments = leftovers.shardArguments;
      return verb(*arguments);
    };
  };
  add(addRecord, record);
  add(addReplay, replay);
  add(addRun, run);
  add(addExplore, explore);
  add(addDiagnose, diagnose);
  add(addMinimize, minimize);
  add(addExport, exportTrace);
  add(addTest, test);
  add(addCounters, listCounters);
  add(addInfo, info);
  add(addDump, dump);
  add(addAssemble, assemble);
  add(addDiff, diff);
  add(addTrim, trim);
  add(addRecover, recover);
  app.footer(
      "Examples:\n"
      "  hsareplay record -o traces -- ./app\n"
      "  hsareplay info traces\n"
      "  hsareplay replay traces\n\n"
      "Each subcommand has a --help of its own.");
}

}  // namespace hsareplay::cli
