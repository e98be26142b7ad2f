// What the process has loaded, without the search of the disk that dlopen makes for a library that it has
// not.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <string>
#include <vector>

namespace hsareplay {

// Without the program itself, which has no name here.
inline std::vector<std::string> loadedLibraryNames() {
  std::vector<std::string> names;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* list) {
        if (*library->dlpi_name != '\0')
          static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
        return 0;
      },
      &names);
  return names;
}

// A handle, or null. Its file may have any version in its name, or none.
inline void* openIfLoaded(const std::string& soname) {
  const std::string stem = soname.substr(0, soname.find('.'));
  const bool mayBe = std::ranges::any_of(
      loadedLibraryNames(), [&](const std::string& name) { return name.find(stem) != std::string::npos; });
  return mayBe ? ::dlopen(soname.c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

// dlsym also searches a library's dependencies, and this does not.
template <class T>
T* ownExport(void* library, const char* name) {
  void* address = ::dlsym(library, name);
  ::dlerror();
  Dl_info ignored;
  void* owner = nullptr;
  link_map* wanted = nullptr;
  const bool own = address != nullptr && ::dladdr1(address, &ignored, &owner, RTLD_DL_LINKMAP) != 0 &&
                   ::dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&wanted)) == 0 && owner == wanted;
  return own ? reinterpret_cast<T*>(address) : nullptr;
}

}  // namespace hsareplay
