#include "replay/backend.h"

#include <dlfcn.h>

#include "replay/real/real_control.h"

namespace hsareplay::replay {
namespace {

ApiEntries exportsOf(void* library) {
  ApiEntries api;
  for (const Function& function : kFunctions)
    api[function.id] = reinterpret_cast<Entry>(::dlsym(library, std::string(function.name).c_str()));
  return api;
}

}  // namespace

Backend loadMock(const std::string& library) {
  void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* control = handle != nullptr ? ::dlsym(handle, protocol::kControlSymbol) : nullptr;
  if (control == nullptr) throw Error(std::string("cannot load the mock runtime: ") + ::dlerror());
  return {exportsOf(handle), reinterpret_cast<protocol::ControlFunction*>(control)()};
}

Backend loadRocr() {
  const char* rocm = std::getenv("ROCM_PATH");
  std::string reason;
  for (const std::string& folder :
       {std::string(), std::string(rocm != nullptr ? rocm : "/opt/rocm") + "/lib/"}) {
    if (void* handle = ::dlopen((folder + "libhsa-runtime64.so.1").c_str(), RTLD_NOW | RTLD_GLOBAL))
      return {exportsOf(handle), new RealControl, true};
    if (reason.empty()) reason = ::dlerror();
  }
  throw Unsuitable("it has no ROCr: " + reason);
}

}  // namespace hsareplay::replay
