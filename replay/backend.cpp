#include "replay/backend.h"

#include <dlfcn.h>

#include "trace/error.h"

namespace hsareplay::replay {

Backend loadMock(const std::string& library) {
  void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* control = handle != nullptr ? ::dlsym(handle, mock::kControlSymbol) : nullptr;
  if (control == nullptr) throw Error(std::string("cannot load the mock runtime: ") + ::dlerror());
  Backend backend{.api = {}, .control = reinterpret_cast<mock::ControlFunction*>(control)()};
  for (const trace::Function& function : trace::kFunctions)
    backend.api[function.id] =
        reinterpret_cast<trace::Entry>(::dlsym(handle, std::string(function.name).c_str()));
  return backend;
}

}  // namespace hsareplay::replay
