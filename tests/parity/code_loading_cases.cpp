// Relocations, the loader extension, and code objects that are damaged or meant for another machine.
// ROCr trusts most of a file's offsets and dies of bad ones, so tests/unit covers those.
#include <unistd.h>

#include <algorithm>

#include "tests/parity/code_objects.h"

namespace parity {
namespace {

constexpr unsigned kLowHalf = 1;
constexpr unsigned kHighHalf = 2;
constexpr unsigned kWhole32 = 6;

const Registration kRelocationCases([] {
  for (const int version : {3, 4, 5}) {
    addCase("relocation.pointers_v" + std::to_string(version), kNothing, [=] {
      const Program program{Image(Image::path(version))};
      NOTE(program.valueOf("to_number") - program.address("numbers"));
      NOTE(Program::contents<int>(program.valueOf("to_secret")));
      NOTE(program.valueOf("to_outside"));
    });
  }
  for (const unsigned type : {0U, kLowHalf, kHighHalf, 4U, 5U, kWhole32, 7U, 99U, 0x103U}) {
    addCase("relocation.type_" + std::to_string(type), kNothing, [=] {
      Image image;
      image.setRelocationType("to_outside", type);
      Program program;
      const hsa_status_t status = program.link(image);
      NOTE(status);
      if (status != HSA_STATUS_SUCCESS) return;
      OK(program.freeze());
      NOTE(program.valueOf("to_outside"));
    });
  }
});

PARITY_CASE(relocation, undefined_variable) { NOTE(Program().load(Image())); }

PARITY_CASE(relocation, variable_of_the_program_does_not_count) {
  Program program;
  OK(hsa_executable_global_variable_define(program.handle, "outside", &program));
  NOTE(program.load(Image()));
}

PARITY_CASE(relocation, variable_of_another_agent_does_not_count) {
  Program program;
  OK(program.define("outside", cpu));
  NOTE(program.load(Image()));
}

PARITY_CASE(relocation, variable_at_null) {
  Program program;
  OK(hsa_executable_agent_global_variable_define(program.handle, gpu, "outside", nullptr));
  NOTE(program.load(Image()));
}

PARITY_CASE(relocation, addend_hides_an_undefined_variable) {
  Image image;
  image.relocation("to_outside").r_addend = 24;
  Program program;
  NOTE(program.load(image));
  OK(program.freeze());
  NOTE(program.valueOf("to_outside"));
}

PARITY_CASE(relocation, negative_addend) {
  Image image;
  image.relocation("to_outside").r_addend = -16;
  NOTE(Program(image).valueOf("to_outside"));
}

PARITY_CASE(relocation, variable_of_an_earlier_code_object) {
  Image image;
  const Elf64_Shdr& names = image.sectionAt(image.section(SHT_DYNSYM).sh_link);
  std::memcpy(&image.at<char>(names.sh_offset + image.symbol("outside", SHT_DYNSYM).st_name), "counter", 8);
  Program program;
  OK(program.load(Image(builtFile("kernel.hsaco"))));
  NOTE(program.load(image));
  OK(program.freeze());
  NOTE(program.valueOf("to_outside") == program.address("counter"));
}

template <class T = std::uint64_t>
T loadedInfo(const Program& program, hsa_ven_amd_loader_loaded_code_object_info_t attribute) {
  T value{};
  OK(loaderTable().hsa_ven_amd_loader_loaded_code_object_get_info(program.loaded, attribute, &value));
  return value;
}

#define LOADED(name) HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_##name

std::string uriOf(const Program& program) {
  const auto uri = loadedInfo<std::array<char, 4096>>(program, LOADED(URI));
  NOTE(std::strlen(uri.data()) == loadedInfo<std::uint32_t>(program, LOADED(URI_LENGTH)));
  return uri.data();
}

PARITY_CASE(loader, plain_attributes) {
  const Program program{Image()};
  noteAttributes({0, 2, 4, 6, 7, 10, 13}, [&](unsigned attribute, void* value) {
    return loaderTable().hsa_ven_amd_loader_loaded_code_object_get_info(
        program.loaded, static_cast<hsa_ven_amd_loader_loaded_code_object_info_t>(attribute), value);
  });
}

PARITY_CASE(loader, handles_and_addresses) {
  const Program program{Image()};
  NOTE(loadedInfo(program, LOADED(EXECUTABLE)) == program.handle.handle);
  NOTE(loadedInfo(program, LOADED(AGENT)) == gpu.handle);
  NOTE(loadedInfo(program, LOADED(CODE_OBJECT_STORAGE_MEMORY_BASE)) ==
       reinterpret_cast<std::uint64_t>(program.images.back().bytes.data()));
  NOTE(program.address("numbers") - loadedInfo(program, LOADED(LOAD_BASE)));
  NOTE(program.address("numbers") - loadedInfo(program, LOADED(LOAD_DELTA)));
}

PARITY_CASE(loader, storage_size_is_the_files_own) {
  Image image;
  image.bytes.resize(image.bytes.size() + 1000);
  NOTE(loadedInfo(Program(image), LOADED(CODE_OBJECT_STORAGE_MEMORY_SIZE)));
}

PARITY_CASE(loader, info_with_bad_arguments) {
  const Program program{Image()};
  std::uint64_t value = 0;
  NOTE(loaderTable().hsa_ven_amd_loader_loaded_code_object_get_info({0}, LOADED(LOAD_BASE), &value));
  NOTE(loaderTable().hsa_ven_amd_loader_loaded_code_object_get_info(program.loaded, LOADED(LOAD_BASE),
                                                                    nullptr));
}

PARITY_CASE(loader, uri_of_memory) {
  const Program program{Image()};
  const std::string uri = uriOf(program);
  NOTE(uri.starts_with("memory://" + std::to_string(::getpid()) + "#offset=0x"));
  note("end", uri.substr(uri.find('&')));
}

PARITY_CASE(loader, uri_of_a_file) {
  const int file = ::open(Image::path().c_str(), O_RDONLY);
  std::array<hsa_code_object_reader_t, 2> readers{};
  OK(hsa_code_object_reader_create_from_file(file, &readers.front()));
  OK(loaderTable().hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size(
      file, 0, Image().bytes.size(), &readers.back()));
  for (const hsa_code_object_reader_t reader : readers) {
    {
      Program program;
      OK(program.define());
      OK(program.load(reader));
      note("uri", uriOf(program));
    }
    OK(hsa_code_object_reader_destroy(reader));
  }
  ::close(file);
}

const void* asPointer(std::uint64_t address) { return reinterpret_cast<const void*>(address); }

PARITY_CASE(loader, executable_of_an_address) {
  const Program program{Image()};
  const auto query = loaderTable().hsa_ven_amd_loader_query_executable;
  const std::uint64_t end = loadedInfo(program, LOADED(LOAD_BASE)) + loadedInfo(program, LOADED(LOAD_SIZE));
  hsa_executable_t found{};
  NOTE(query(asPointer(end - 1), &found));
  NOTE(found.handle == program.handle.handle);
  NOTE(query(asPointer(end), &found));
  NOTE(query(nullptr, &found));
  NOTE(query(asPointer(end - 1), nullptr));
}

PARITY_CASE(loader, host_address_shows_the_descriptor) {
  const Program program{Image()};
  const auto query = loaderTable().hsa_ven_amd_loader_query_host_address;
  const void* host = nullptr;
  NOTE(query(asPointer(program.address("mixed.kd")), &host));
  noteBytes("descriptor", host, 64);
  NOTE(query(&program, &host));
  NOTE(query(nullptr, &host));
  NOTE(query(asPointer(program.address("mixed.kd")), nullptr));
}

PARITY_CASE(loader, loaded_code_objects_in_order) {
  Program program;
  OK(program.link(Image()));
  const hsa_loaded_code_object_t first = program.loaded;
  OK(program.load(Image(builtFile("kernel.hsaco"))));
  std::vector<std::uint64_t> seen;
  const auto collect = [](hsa_executable_t /*executable*/, hsa_loaded_code_object_t code, void* list) {
    static_cast<std::vector<std::uint64_t>*>(list)->push_back(code.handle);
    return HSA_STATUS_SUCCESS;
  };
  const auto iterate = loaderTable().hsa_ven_amd_loader_executable_iterate_loaded_code_objects;
  NOTE(iterate(program.handle, collect, &seen));
  NOTE(seen == std::vector{first.handle, program.loaded.handle});
  NOTE(iterate(program.handle, nullptr, nullptr));
  NOTE(iterate({0}, collect, &seen));
}

PARITY_CASE_ALONE(loader, executables_in_order) {
  start();
  const Program first;
  const Program second;
  std::vector<std::uint64_t> seen;
  const auto collect = [](hsa_executable_t executable, void* list) {
    static_cast<std::vector<std::uint64_t>*>(list)->push_back(executable.handle);
    return HSA_STATUS_SUCCESS;
  };
  NOTE(loaderTable().hsa_ven_amd_loader_iterate_executables(collect, &seen));
  NOTE(seen == std::vector{first.handle.handle, second.handle.handle});
  NOTE(loaderTable().hsa_ven_amd_loader_iterate_executables(nullptr, nullptr));
}

PARITY_CASE_ALONE(loader, segments) {
  start();
  const Program program{Image()};
  const auto query = loaderTable().hsa_ven_amd_loader_query_segment_descriptors;
  std::array<hsa_ven_amd_loader_segment_descriptor_t, 2> segments{};
  std::size_t count = 0;
  NOTE(query(nullptr, nullptr));
  NOTE(query(segments.data(), &count));
  NOTE(query(nullptr, &count));
  NOTE(count);
  NOTE(query(nullptr, &count));
  NOTE(query(segments.data(), &count));
  NOTE(segments[0].agent.handle == gpu.handle && segments[0].executable.handle == program.handle.handle);
  NOTE(segments[0].segment_base == asPointer(loadedInfo(program, LOADED(LOAD_BASE))));
  NOTE(segments[0].segment_size);
  NOTE(segments[0].code_object_storage_type);
  NOTE(segments[0].code_object_storage_size);
  NOTE(segments[0].code_object_storage_offset);
  NOTE(query(segments.data(), &++count));
}

struct Damage {
  const char* name;
  void (*apply)(Image&);
};

// The low byte of the flags is the processor; then come two bits each for XNACK and SRAM ECC.
const Damage kDamages[] = {
    {"zeroed", [](Image& image) { std::ranges::fill(image.bytes, 0); }},
    {"bad_magic", [](Image& image) { image.header().e_ident[EI_MAG1] = 'X'; }},
    {"bad_elf_version", [](Image& image) { image.header().e_version = 2; }},
    {"other_os_abi", [](Image& image) { image.header().e_ident[EI_OSABI] = ELFOSABI_GNU; }},
    {"other_machine", [](Image& image) { image.header().e_machine = EM_X86_64; }},
    {"other_file_type", [](Image& image) { image.header().e_type = ET_REL; }},
    {"version_6", [](Image& image) { image = Image(Image::path(6)); }},
    {"version_9", [](Image& image) { image.header().e_ident[EI_ABIVERSION] = 7; }},
    {"unknown_processor", [](Image& image) { image.header().e_flags |= 0xff; }},
    {"other_processor", [](Image& image) { image.header().e_flags ^= 0x3f ^ 0x2f; }},
    {"needs_xnack", [](Image& image) { image.header().e_flags |= 0x300; }},
    {"needs_sramecc", [](Image& image) { image.header().e_flags |= 0xc00; }},
    {"any_features", [](Image& image) { image.header().e_flags = 0x53f; }},
    {"features_unsupported", [](Image& image) { image.header().e_flags = 0x3f; }},
    {"no_segments", [](Image& image) { image.header().e_phnum = 0; }},
    {"bad_metadata",
     [](Image& image) { std::memset(&image.at<char>(image.section(SHT_NOTE).sh_offset + 20), 0xdd, 40); }},
    {"common_symbol",
     [](Image& image) { image.symbol("zeroed").st_info = ELF64_ST_INFO(STB_GLOBAL, STT_COMMON); }},
    {"duplicate_symbol",
     [](Image& image) { image.symbol("zeroed").st_name = image.symbol("numbers").st_name; }},
    {"oversized_symbol", [](Image& image) { image.symbol("zeroed").st_size = 1 << 30; }},
    {"relocation_against_a_section",
     [](Image& image) {
       image.symbol("outside", SHT_DYNSYM).st_info = ELF64_ST_INFO(STB_GLOBAL, STT_SECTION);
     }},
};

const Registration kDamageCases([] {
  for (const Damage& damage : kDamages) {
    addCase(std::string("altered_code.") + damage.name, kNothing, [&damage] {
      Image image;
      damage.apply(image);
      NOTE(Program().link(image));
    });
  }
});

}  // namespace
}  // namespace parity
