// Code objects for cases to load, whole or with a field changed.
#pragma once

#include <elf.h>
#include <hsa/hsa_ven_amd_loader.h>

#include <array>
#include <fstream>
#include <iterator>
#include <list>

#include "tests/parity/case.h"

namespace parity {

// What linked.cl compiles to.
class Image {
 public:
  static std::string path(int version = 4) {
    return builtFile("linked_v" + std::to_string(version) + ".hsaco");
  }

  explicit Image(const std::string& file = path()) {
    std::ifstream stream(file, std::ios::binary);
    bytes.assign(std::istreambuf_iterator<char>(stream), {});
    EXPECT(!bytes.empty());
  }

  template <class T>
  T& at(std::uint64_t offset) {
    return *reinterpret_cast<T*>(&bytes.at(offset));
  }
  Elf64_Ehdr& header() { return at<Elf64_Ehdr>(0); }
  Elf64_Shdr& sectionAt(std::size_t index) {
    return at<Elf64_Shdr>(header().e_shoff + index * sizeof(Elf64_Shdr));
  }

  Elf64_Shdr& section(unsigned type) {
    std::size_t index = 0;
    while (sectionAt(index).sh_type != type) ++index;
    return sectionAt(index);
  }

  Elf64_Sym& symbol(std::string_view name, unsigned tableType = SHT_SYMTAB) {
    const Elf64_Shdr& table = section(tableType);
    auto* entry = &at<Elf64_Sym>(table.sh_offset);
    while (name != &at<char>(sectionAt(table.sh_link).sh_offset + entry->st_name)) ++entry;
    return *entry;
  }

  // The relocation that fills the variable.
  Elf64_Rela& relocation(std::string_view variable) {
    auto* entry = &at<Elf64_Rela>(section(SHT_RELA).sh_offset);
    while (entry->r_offset != symbol(variable).st_value) ++entry;
    return *entry;
  }

  void setRelocationType(std::string_view variable, unsigned type) {
    Elf64_Rela& entry = relocation(variable);
    entry.r_info = ELF64_R_INFO(ELF64_R_SYM(entry.r_info), type);
  }

  std::vector<char> bytes;
};

inline hsa_ven_amd_loader_1_03_pfn_t loaderTable() {
  hsa_ven_amd_loader_1_03_pfn_t table{};
  OK(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof table, &table));
  return table;
}

// An executable, with the readers and the bytes that must outlive it.
class Program {
 public:
  // The address for linked.cl's undefined variable. Nothing reads through it.
  static constexpr std::uint64_t kOutside = 0x1234'5678'9ab0;

  Program() {
    OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr,
                                 &handle));
  }
  // Loads the image and freezes the executable.
  explicit Program(const Image& image) : Program() {
    OK(link(image));
    OK(freeze());
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() {
    OK(hsa_executable_destroy(handle));
    for (const hsa_code_object_reader_t reader : readers_) OK(hsa_code_object_reader_destroy(reader));
  }

  hsa_code_object_reader_t read(const Image& image) {
    const std::vector<char>& bytes = images.emplace_back(image).bytes;
    OK(hsa_code_object_reader_create_from_memory(bytes.data(), bytes.size(), &readers_.emplace_back()));
    return readers_.back();
  }

  hsa_status_t define(const char* name = "outside", hsa_agent_t agent = gpu) const {
    return hsa_executable_agent_global_variable_define(handle, agent, name,
                                                       reinterpret_cast<void*>(kOutside));
  }
  hsa_status_t load(hsa_code_object_reader_t reader, hsa_agent_t agent = gpu) {
    return hsa_executable_load_agent_code_object(handle, agent, reader, nullptr, &loaded);
  }
  hsa_status_t load(const Image& image, hsa_agent_t agent = gpu) { return load(read(image), agent); }
  hsa_status_t link(const Image& image) {
    OK(define());
    return load(image);
  }
  hsa_status_t freeze() const { return hsa_executable_freeze(handle, nullptr); }

  hsa_status_t find(const char* name, const hsa_agent_t* agent = &gpu) const {
    hsa_executable_symbol_t ignored;
    return hsa_executable_get_symbol_by_name(handle, name, agent, &ignored);
  }
  hsa_executable_symbol_t symbol(const char* name, const hsa_agent_t* agent = &gpu) const {
    hsa_executable_symbol_t found;
    OK(hsa_executable_get_symbol_by_name(handle, name, agent, &found));
    return found;
  }
  std::uint64_t address(const char* name) const {
    std::uint64_t value = 0;
    OK(hsa_executable_symbol_get_info(symbol(name), HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS, &value));
    return value;
  }

  template <class T = std::uint64_t>
  static T contents(std::uint64_t address) {
    char* staging = allocate(hostMemory(), sizeof(T));
    OK(hsa_memory_copy(staging, reinterpret_cast<void*>(address), sizeof(T)));
    T value;
    std::memcpy(&value, staging, sizeof value);
    OK(hsa_amd_memory_pool_free(staging));
    return value;
  }
  std::uint64_t valueOf(const char* variable) const { return contents(address(variable)); }

  hsa_executable_t handle{};
  hsa_loaded_code_object_t loaded{};
  std::list<Image> images;

 private:
  std::vector<hsa_code_object_reader_t> readers_;
};

// Notes the status of each attribute, and the bytes that it wrote.
template <class Query>
void noteAttributes(std::initializer_list<unsigned> attributes, Query query) {
  for (const unsigned attribute : attributes) {
    std::array<char, 72> value;
    value.fill('\x55');
    const std::string label = "attribute " + std::to_string(attribute);
    note(label, query(attribute, value.data()));
    noteBytes(label, value.data(), std::string_view(value.data(), value.size()).find_last_not_of('\x55') + 1);
  }
}

}  // namespace parity
