// Loads the agent as a runtime or a loader would, over a table of its own with a few functions.
// Usage: fake_host LIBRARY clAgent|vdiAgent|short-layer|whole-layer
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <string>

#include "tests/opencl/opencl_headers.h"

namespace {

// A page that cannot be touched follows its last entry.
cl_icd_dispatch* gHostTable = nullptr;
int gReferences = 0;

void makeTable(std::size_t entries) {
  constexpr std::size_t kPage = 4096;
  auto* pages = static_cast<char*>(
      ::mmap(nullptr, 2 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ::mprotect(pages + kPage, kPage, PROT_NONE);
  gHostTable = reinterpret_cast<cl_icd_dispatch*>(pages + kPage - entries * sizeof(void*));
}

// Its clock is years ahead of the host's. A command is queued, submitted, started and ended 1000 ns apart.
void provideEvents() {
  gHostTable->clEnqueueMarkerWithWaitList = [](cl_command_queue, cl_uint, const cl_event*, cl_event* event) {
    static std::uintptr_t last = 0;
    if (event == nullptr) return CL_SUCCESS;
    ++gReferences;
    *event = reinterpret_cast<cl_event>(++last);
    return CL_SUCCESS;
  };
  gHostTable->clRetainEvent = [](cl_event) { return gReferences++ > 0 ? CL_SUCCESS : CL_INVALID_EVENT; };
  gHostTable->clReleaseEvent = [](cl_event) { return --gReferences < 0 ? CL_INVALID_EVENT : CL_SUCCESS; };
  gHostTable->clGetEventInfo = [](cl_event, cl_event_info name, size_t, void* value, size_t*) {
    *static_cast<cl_int*>(value) = name == CL_EVENT_COMMAND_TYPE ? CL_COMMAND_MARKER : CL_COMPLETE;
    return CL_SUCCESS;
  };
  gHostTable->clGetEventProfilingInfo = [](cl_event, cl_profiling_info name, size_t, void* value, size_t*) {
    *static_cast<cl_ulong*>(value) = (cl_ulong{1} << 60) + 1000 * (name - CL_PROFILING_COMMAND_QUEUED);
    return CL_SUCCESS;
  };
}

struct Host {
  void* unused[7] = {};
  cl_int (*get)(Host*, void*, std::size_t) = [](Host*, void* table, std::size_t bytes) {
    std::memcpy(table, gHostTable, bytes);
    return CL_SUCCESS;
  };
  cl_int (*set)(Host*, const void*, std::size_t) = [](Host*, const void* table, std::size_t bytes) {
    std::memcpy(gHostTable, table, bytes);
    return CL_SUCCESS;
  };
};

[[noreturn]] void beRuntime(void* library, const std::string& prefix) {
  makeTable(145);
  provideEvents();
  Host host;
  std::printf("loaded: %d\n",
              reinterpret_cast<cl_int (*)(Host*)>(::dlsym(library, (prefix + "_OnLoad").c_str()))(&host));
  auto* queue = reinterpret_cast<cl_command_queue>(&host);
  gHostTable->clEnqueueMarkerWithWaitList(queue, 0, nullptr, nullptr);
  cl_event first = nullptr;
  gHostTable->clEnqueueMarkerWithWaitList(queue, 0, nullptr, &first);
  cl_event chained = first;
  gHostTable->clEnqueueMarkerWithWaitList(queue, 1, &chained, &chained);
  for (cl_event event : {first, chained}) gHostTable->clReleaseEvent(event);
  reinterpret_cast<void (*)(Host*)>(::dlsym(library, (prefix + "_OnUnload").c_str()))(&host);
  std::printf("references: %d\n", gReferences);
  ::_exit(std::fflush(stdout));
}

void beLoader(void* library, cl_uint offered) {
  makeTable(offered);
  auto* entries = reinterpret_cast<void**>(gHostTable);
  std::fill_n(entries, offered, reinterpret_cast<void*>(&::getpid));
  cl_uint taken = 0;
  const cl_icd_dispatch* layer = nullptr;
  if (reinterpret_cast<pfn_clInitLayer>(::dlsym(library, "clInitLayer"))(offered, gHostTable, &taken,
                                                                         &layer) != CL_SUCCESS)
    return;
  const auto* wrappers = reinterpret_cast<void* const*>(layer);
  std::printf("%u entries, %td not wrapped\n", taken, std::count(wrappers, wrappers + taken, entries[0]));
}

}  // namespace

int main(int count, char** words) {
  void* library = count == 3 ? ::dlopen(words[1], RTLD_LAZY) : nullptr;
  if (library == nullptr) return 2;
  const std::string role = words[2];
  if (!role.ends_with("-layer")) beRuntime(library, role);
  beLoader(library, role == "short-layer" ? 10 : 149);
  return 0;
}
