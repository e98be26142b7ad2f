// The symbols of librocm-dbgapi.so.0 that debug agents use. A query that is not served is not implemented.
#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "mock_hsa/dbgapi/library.h"
#include "rocm/code/target.h"
#include "rocm/loaded_runtime.h"

namespace hsareplay::mock {
namespace {

using namespace dbgapi;
using Answer = DbgapiLibrary::Answer;

constexpr Word kLocalAddressSpace = 2;

// A register's or a class's id is its architecture's, and beneath that its place in its list.
constexpr unsigned kIndexBits = 16;

constinit std::mutex gDbgapiMutex;
DbgapiLibrary* gLibrary = nullptr;

// Null on any other runtime.
DebugPort* findPort() {
  auto* find = reinterpret_cast<DebugPortFunction*>(inRuntime(kDebugPortSymbol));
  return find != nullptr ? find() : nullptr;
}

[[gnu::constructor]] void announceToRuntime() {
  if (DebugPort* port = findPort()) port->announceDebugger();
}

const RocrVersion& imitatedRocr() {
  DebugPort* port = findPort();
  return port != nullptr ? port->toolAbi() : kDefaultRocr;
}

template <class Body>
Status serve(Body body) {
  const std::lock_guard lock(gDbgapiMutex);
  if (gLibrary == nullptr) return Status::NotInitialized;
  try {
    body(*gLibrary);
    return Status::Success;
  } catch (const DbgapiFailure& failure) {
    return failure.status;
  } catch (const std::exception& error) {
    gLibrary->log(LogLevel::FatalError, error.what());
    return Status::Error;
  }
}

Status initializeWith(const Callbacks* given, std::uint32_t minorVersion) {
  const std::lock_guard lock(gDbgapiMutex);
  if (gLibrary != nullptr) return Status::AlreadyInitialized;
  if (given == nullptr || given->allocate == nullptr || given->deallocate == nullptr ||
      given->insertBreakpoint == nullptr || given->removeBreakpoint == nullptr)
    return Status::InvalidArgument;
  Callbacks callbacks{};
  std::memcpy(&callbacks, given, offsetof(Callbacks, log));
  callbacks.log = minorVersion >= 76 ? given->log : given->logOf65;
  gLibrary = new (std::nothrow) DbgapiLibrary(callbacks);
  return gLibrary != nullptr ? Status::Success : Status::Error;
}

std::size_t indexIn(const DbgapiLibrary& library, Word id, std::size_t count, Status otherwise) {
  library.architecture(id >> kIndexBits, otherwise);
  const std::size_t place = id % (1 << kIndexBits);
  demand(place < count, otherwise);
  return place;
}

const WaveRegister& registerWith(const DbgapiLibrary& library, Word id) {
  return waveRegisters()[indexIn(library, id, waveRegisters().size(), Status::InvalidRegisterId)];
}

std::size_t classWith(const DbgapiLibrary& library, Word id) {
  return indexIn(library, id, std::size(kRegisterClasses), Status::InvalidRegisterClassId);
}

Attachment& wavesOf(DbgapiLibrary& library) { return library.attached(Status::InvalidWaveId); }

// A process of 0 stands for all of them.
Attachment& processOrAll(DbgapiLibrary& library, Word process) {
  return library.process(process == 0 ? DbgapiLibrary::kProcess : process);
}

void describeWave(DbgapiLibrary& library, Word id, WaveInfo query, const Answer& answer) {
  const Attachment::Wave& wave = wavesOf(library).wave(id);
  if (query == WaveInfo::StopReason || query == WaveInfo::Pc || query == WaveInfo::ExecMask)
    wavesOf(library).stoppedWave(id);
  switch (query) {
    case WaveInfo::State: return answer(wave.isSeenStopped ? WaveState::Stop : WaveState::Run);
    case WaveInfo::StopReason: return answer(static_cast<std::uint32_t>(wave.stopReasons));
    case WaveInfo::Process: return answer(DbgapiLibrary::kProcess);
    case WaveInfo::Architecture: return answer(library.architectureOf(wave.kernel->kernel.processor));
    case WaveInfo::Pc: return answer(wave.pc);
    case WaveInfo::ExecMask: return answer(wave.kernel->execOf(wave.place()));
    case WaveInfo::WorkgroupCoordinates: return answer(wave.place().group);
    case WaveInfo::NumberInWorkgroup: return answer(wave.place().numberInGroup);
    case WaveInfo::LaneCount: return answer(wave.kernel->lanes());
  }
  throw DbgapiFailure{Status::NotImplemented};
}

// Through the kernel, which refuses what is not mapped.
Word readOwnMemory(Word address, Word size, void* into) {
  const File memory(::open("/proc/self/mem", O_RDONLY | O_CLOEXEC), "memory");
  return static_cast<Word>(
      std::max<ssize_t>(::pread(memory.descriptor(), into, size, static_cast<off_t>(address)), 0));
}

std::string branchTargetText(const DbgapiLibrary& library, Word target, void* client, Symbolizer symbolizer) {
  char* symbol = nullptr;
  const Status status = symbolizer != nullptr ? symbolizer(client, target, &symbol) : Status::SymbolNotFound;
  if (status == Status::SymbolNotFound) return fmt::format("{:#x}", target);
  demand(status == Status::Success, Status::ClientCallback);
  demand(symbol != nullptr, Status::Error);
  const std::unique_ptr<char, void (*)(void*)> owner(symbol, library.callbacks.deallocate);
  return symbol;
}

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming): they are the library's names.
extern "C" {

void amd_dbgapi_get_version(std::uint32_t* major, std::uint32_t* minor, std::uint32_t* patch) {
  const RocrVersion& rocr = imitatedRocr();
  if (major != nullptr) *major = 0;
  if (minor != nullptr) *minor = rocr.dbgapiMinor;
  if (patch != nullptr) *patch = rocr.dbgapiPatch;
}

void amd_dbgapi_set_log_level(LogLevel level) { DbgapiLibrary::logLevel = level; }

// A client that looks it up by name, or was linked against this library, gets this one whatever its header.
Status amd_dbgapi_initialize(const Callbacks* callbacks) {
  return initializeWith(callbacks, imitatedRocr().dbgapiMinor);
}

Status amd_dbgapi_finalize() {
  return serve([](DbgapiLibrary& library) {
    library.detach();
    delete std::exchange(gLibrary, nullptr);
  });
}

Status amd_dbgapi_process_attach(void* client, Word* process) {
  DebugPort* port = findPort();
  const auto* loader = static_cast<const r_debug*>(inRuntime("_amdgpu_r_debug"));
  return serve([&](DbgapiLibrary& library) {
    demand(client != nullptr && process != nullptr);
    library.attach(port, client, loader != nullptr ? loader->r_brk : 0);
    *process = DbgapiLibrary::kProcess;
  });
}

Status amd_dbgapi_process_detach(Word process) {
  return serve([&](DbgapiLibrary& library) {
    library.process(process);
    library.detach();
  });
}

Status amd_dbgapi_process_get_info(Word process, ProcessInfo query, std::size_t size, void* value) {
  return serve([&](DbgapiLibrary& library) {
    const int notifier = library.process(process).notifier();
    demand(query == ProcessInfo::Notifier, Status::NotImplemented);
    Answer{library, size, value}(notifier);
  });
}

Status amd_dbgapi_process_set_progress(Word process, std::uint32_t progress) {
  return serve([&](DbgapiLibrary& library) {
    demand(progress <= 1);
    processOrAll(library, process).setStop(&DebuggerStops::stopsProgress, progress == 1);
  });
}

Status amd_dbgapi_process_set_wave_creation(Word process, std::uint32_t creation) {
  return serve([&](DbgapiLibrary& library) {
    demand(creation <= 1);
    library.process(process).setStop(&DebuggerStops::stopsLaunches, creation == 1);
  });
}

// The mock's exceptions are always precise.
Status amd_dbgapi_set_memory_precision(Word process, std::uint32_t precision) {
  return serve([&](DbgapiLibrary& library) {
    library.process(process);
    demand(precision <= 1);
  });
}

Status amd_dbgapi_report_breakpoint_hit(Word breakpoint, void* /*thread*/, std::uint32_t* action) {
  constexpr std::uint32_t kResume = 1;
  return serve([&](DbgapiLibrary& library) {
    demand(breakpoint == DbgapiLibrary::kBreakpoint, Status::InvalidBreakpointId);
    demand(action != nullptr);
    library.attached(Status::InvalidBreakpointId).noteCodeChanges();
    *action = kResume;
  });
}

Status amd_dbgapi_process_next_pending_event(Word process, Word* event, EventKind* kind) {
  return serve([&](DbgapiLibrary& library) {
    Attachment& attachment = processOrAll(library, process);
    demand(event != nullptr && kind != nullptr);
    *event = attachment.nextEvent();
    *kind = *event != 0 ? attachment.event(*event).kind : EventKind::None;
  });
}

Status amd_dbgapi_event_get_info(Word id, EventInfo query, std::size_t size, void* value) {
  return serve([&](DbgapiLibrary& library) {
    const Attachment::Event& event = library.attached(Status::InvalidEventId).event(id);
    const Answer answer{library, size, value};
    if (query == EventInfo::Process) return answer(DbgapiLibrary::kProcess);
    if (query == EventInfo::Kind) return answer(event.kind);
    if (query == EventInfo::Wave && event.wave != 0) return answer(event.wave);
    demand(query == EventInfo::RuntimeState && event.kind == EventKind::Runtime);
    answer(RuntimeState::Loaded);
  });
}

Status amd_dbgapi_event_processed(Word event) {
  return serve(
      [&](DbgapiLibrary& library) { library.attached(Status::InvalidEventId).markProcessed(event); });
}

Status amd_dbgapi_process_code_object_list(Word process, std::size_t* count, Word** list,
                                           std::uint32_t* changed) {
  return serve([&](DbgapiLibrary& library) {
    library.giveList(processOrAll(library, process).listCode(), count, list, changed, &library.lastCode);
  });
}

Status amd_dbgapi_code_object_get_info(Word id, CodeObjectInfo query, std::size_t size, void* value) {
  return serve([&](DbgapiLibrary& library) {
    const DebuggedCode& code = library.attached(Status::InvalidCodeObjectId).code(id);
    const Answer answer{library, size, value};
    if (query == CodeObjectInfo::Process) return answer(DbgapiLibrary::kProcess);
    if (query == CodeObjectInfo::Uri) return answer.text(code.uri);
    demand(query == CodeObjectInfo::LoadAddress);
    answer(code.loadBias);
  });
}

Status amd_dbgapi_process_wave_list(Word process, std::size_t* count, Word** list, std::uint32_t* changed) {
  return serve([&](DbgapiLibrary& library) {
    library.giveList(processOrAll(library, process).listWaves(), count, list, changed, &library.lastWaves);
  });
}

Status amd_dbgapi_wave_get_info(Word wave, WaveInfo query, std::size_t size, void* value) {
  return serve([&](DbgapiLibrary& library) { describeWave(library, wave, query, {library, size, value}); });
}

Status amd_dbgapi_wave_stop(Word wave) {
  return serve([&](DbgapiLibrary& library) { wavesOf(library).stop(wave); });
}

Status amd_dbgapi_wave_resume(Word wave, std::uint32_t mode, std::uint32_t exceptions) {
  return serve([&](DbgapiLibrary& library) {
    demand(mode <= 1);
    wavesOf(library).resume(wave, mode == 1, exceptions != 0);
  });
}

Status amd_dbgapi_wave_register_list(Word wave, std::size_t* count, Word** list) {
  return serve([&](DbgapiLibrary& library) {
    const KernelWaves& kernel = *wavesOf(library).wave(wave).kernel;
    const Word first = library.architectureOf(kernel.kernel.processor) << kIndexBits;
    std::vector<Word> ids;
    for (std::size_t place = 0; place < waveRegisters().size(); ++place) {
      if (kernel.has(waveRegisters()[place])) ids.push_back(first + place);
    }
    library.giveList(ids, count, list);
  });
}

Status amd_dbgapi_architecture_get_info(Word id, ArchitectureInfo query, std::size_t size, void* value) {
  return serve([&](DbgapiLibrary& library) {
    const std::string& processor = library.architecture(id).processor;
    const Answer answer{library, size, value};
    if (query == ArchitectureInfo::Name) return answer.text(Target{processor}.isaName());
    demand(query == ArchitectureInfo::LargestInstruction, Status::NotImplemented);
    answer(Word{Processor::named(processor).isRdna() ? 20U : 8U});
  });
}

Status amd_dbgapi_architecture_register_class_list(Word architecture, std::size_t* count, Word** list) {
  return serve([&](DbgapiLibrary& library) {
    library.architecture(architecture);
    std::vector<Word> ids(std::size(kRegisterClasses));
    std::iota(ids.begin(), ids.end(), architecture << kIndexBits);
    library.giveList(ids, count, list);
  });
}

Status amd_dbgapi_architecture_register_class_get_info(Word id, RegisterClassInfo query, std::size_t size,
                                                       void* value) {
  return serve([&](DbgapiLibrary& library) {
    const std::string_view name = kRegisterClasses[classWith(library, id)];
    const Answer answer{library, size, value};
    if (query == RegisterClassInfo::Architecture) return answer(id >> kIndexBits);
    demand(query == RegisterClassInfo::Name);
    answer.text(name);
  });
}

Status amd_dbgapi_register_is_in_register_class(Word registerClass, Word id, std::uint32_t* isMember) {
  return serve([&](DbgapiLibrary& library) {
    const std::size_t bit = classWith(library, registerClass);
    const unsigned classes = registerWith(library, id).classes;
    demand(isMember != nullptr);
    demand(registerClass >> kIndexBits == id >> kIndexBits, Status::InvalidArgumentCompatibility);
    *isMember = classes >> bit & 1;
  });
}

Status amd_dbgapi_register_get_info(Word id, RegisterInfo query, std::size_t size, void* value) {
  return serve([&](DbgapiLibrary& library) {
    const WaveRegister& which = registerWith(library, id);
    const Answer answer{library, size, value};
    if (query == RegisterInfo::Architecture) return answer(id >> kIndexBits);
    if (query == RegisterInfo::Name) return answer.text(which.name);
    if (query == RegisterInfo::Type) return answer.text(which.type);
    demand(query == RegisterInfo::Size, Status::NotImplemented);
    answer(Word{which.bytes});
  });
}

Status amd_dbgapi_read_register(Word id, Word registerId, Word offset, Word size, void* value) {
  return serve([&](DbgapiLibrary& library) {
    const Attachment::Wave& wave = wavesOf(library).stoppedWave(id);
    const WaveRegister& which = registerWith(library, registerId);
    demand(value != nullptr && size != 0);
    demand(offset <= which.bytes && size <= which.bytes - offset, Status::InvalidArgumentCompatibility);
    demand(wave.kernel->has(which), Status::RegisterNotAvailable);
    std::memcpy(value, &wave.kernel->read(wave.place(), wave.pc, which)[offset], size);
  });
}

Status amd_dbgapi_dwarf_address_space_to_address_space(Word architecture, Word dwarf, Word* space) {
  return serve([&](DbgapiLibrary& library) {
    library.architecture(architecture);
    demand(space != nullptr);
    demand(dwarf == 0 || dwarf == kDwarfLocalAddressSpace, Status::NotImplemented);
    *space = dwarf == 0 ? kGlobalAddressSpace : kLocalAddressSpace;
  });
}

Status amd_dbgapi_read_memory(Word process, Word wave, std::uint32_t /*lane*/, Word space, Word address,
                              Word* size, void* value) {
  return serve([&](DbgapiLibrary& library) {
    Attachment& attachment = library.process(process);
    demand(space == kGlobalAddressSpace || space == kLocalAddressSpace, Status::InvalidAddressSpaceId);
    demand(size != nullptr && value != nullptr);
    if (*size == 0) return;
    if (space == kGlobalAddressSpace) {
      *size = readOwnMemory(address, *size, value);
    } else {
      const Buffer lds = attachment.stoppedWave(wave).kernel->lds();
      *size = textOf(lds).copy(static_cast<char*>(value), *size, std::min(address, lds.size()));
    }
    demand(*size > 0, Status::MemoryAccess);
  });
}

Status amd_dbgapi_disassemble_instruction(Word architecture, Word address, Word* size, const void* memory,
                                          char** text, void* client, Symbolizer symbolizer) {
  return serve([&](DbgapiLibrary& library) {
    const std::optional<Disassembler>& disassembler = library.architecture(architecture).disassembler;
    demand(size != nullptr && *size != 0 && memory != nullptr);
    if (!disassembler) throw DbgapiFailure{Status::NotSupported};
    Disassembler::Instruction found =
        disassembler->first({address, {static_cast<const std::uint8_t*>(memory), *size}});
    demand(!found.text.empty(), Status::IllegalInstruction);
    *size = found.bytes.size();
    if (text == nullptr) return;
    if (found.target) found.text += "  # " + branchTargetText(library, *found.target, client, symbolizer);
    *text = library.copyOf(found.text);
  });
}

// The versions that a client of 0.65 asks for.
Status initializeOf65(const Callbacks* callbacks) { return initializeWith(callbacks, 65); }
asm(".symver initializeOf65, amd_dbgapi_initialize@AMD_DBGAPI_0.54");

#define HSAREPLAY_OTHER_VERSION(name, minor)                                                             \
  asm(".pushsection .text\n.globl v" #minor #name "\n.type v" #minor #name ", @function\nv" #minor #name \
      ":\n  jmp amd_dbgapi_" #name "@PLT\n.popsection\n.symver v" #minor #name ", amd_dbgapi_" #name     \
      "@AMD_DBGAPI_0." #minor);
HSAREPLAY_OTHER_VERSION(process_set_progress, 54)
HSAREPLAY_OTHER_VERSION(process_set_wave_creation, 54)
HSAREPLAY_OTHER_VERSION(wave_stop, 54)
HSAREPLAY_OTHER_VERSION(wave_resume, 58)
HSAREPLAY_OTHER_VERSION(register_get_info, 58)

// Later versions only gave these functions a further query or status.
HSAREPLAY_OTHER_VERSION(process_get_info, 77)
HSAREPLAY_OTHER_VERSION(read_memory, 78)
HSAREPLAY_OTHER_VERSION(process_get_info, 80)
HSAREPLAY_OTHER_VERSION(wave_get_info, 82)
}
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop

}  // namespace hsareplay::mock
