// Readers, the deprecated code objects, executables and their symbols.
#include <sys/mman.h>
#include <unistd.h>

#include <set>

#include "tests/parity/code_objects.h"

namespace parity {
namespace {

class OpenFile {
 public:
  explicit OpenFile(const std::string& contents) : descriptor_(::memfd_create("code", 0)) {
    EXPECT(::write(descriptor_, contents.data(), contents.size()) == static_cast<ssize_t>(contents.size()));
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { ::close(descriptor_); }

  operator hsa_file_t() const { return descriptor_; }

 private:
  int descriptor_;
};

std::string linkedCode() {
  const Image image;
  return {image.bytes.begin(), image.bytes.end()};
}

void noteLoadFrom(hsa_code_object_reader_t reader) {
  {
    Program program;
    OK(program.define());
    NOTE(program.load(reader));
    NOTE(program.find("mixed.kd"));
  }
  NOTE(hsa_code_object_reader_destroy(reader));
}

PARITY_CASE(reader, from_memory_with_bad_arguments) {
  hsa_code_object_reader_t reader;
  NOTE(hsa_code_object_reader_create_from_memory(nullptr, 8, &reader));
  NOTE(hsa_code_object_reader_create_from_memory("code", 0, &reader));
  NOTE(hsa_code_object_reader_create_from_memory("code", 4, nullptr));
}

PARITY_CASE(reader, does_not_look_at_the_bytes) {
  hsa_code_object_reader_t reader;
  NOTE(hsa_code_object_reader_create_from_memory("code", 4, &reader));
  NOTE(hsa_code_object_reader_destroy(reader));
}

PARITY_CASE(reader, destroy_null) { NOTE(hsa_code_object_reader_destroy({0})); }

PARITY_CASE(reader, from_a_bad_descriptor) {
  hsa_code_object_reader_t reader;
  NOTE(hsa_code_object_reader_create_from_file(-1, &reader));
  NOTE(hsa_code_object_reader_create_from_file(-1, nullptr));
}

PARITY_CASE(reader, from_a_pipe) {
  std::array<int, 2> ends{};
  hsa_code_object_reader_t reader;
  EXPECT(::pipe(ends.data()) == 0);
  NOTE(hsa_code_object_reader_create_from_file(ends[0], &reader));
  for (const int end : ends) ::close(end);
}

PARITY_CASE(reader, from_an_empty_file) {
  hsa_code_object_reader_t reader;
  NOTE(hsa_code_object_reader_create_from_file(OpenFile(""), &reader));
}

PARITY_CASE(reader, outlives_its_file_and_ignores_its_position) {
  hsa_code_object_reader_t reader;
  NOTE(hsa_code_object_reader_create_from_file(OpenFile(linkedCode()), &reader));
  noteLoadFrom(reader);
}

hsa_status_t readPart(hsa_file_t file, std::size_t offset, std::size_t size,
                      hsa_code_object_reader_t* reader) {
  return loaderTable().hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size(file, offset,
                                                                                               size, reader);
}

PARITY_CASE(reader, from_part_of_a_file) {
  const std::string code = linkedCode();
  hsa_code_object_reader_t reader;
  NOTE(readPart(OpenFile(std::string(5000, 'x') + code + "tail"), 5000, code.size(), &reader));
  noteLoadFrom(reader);
}

PARITY_CASE(reader, from_a_part_that_runs_past_the_end) {
  const std::string code = linkedCode();
  hsa_code_object_reader_t reader;
  NOTE(readPart(OpenFile(code), 0, code.size() + 100, &reader));
  noteLoadFrom(reader);
}

PARITY_CASE(reader, from_a_part_that_is_not_there) {
  const OpenFile file("short");
  hsa_code_object_reader_t reader;
  NOTE(readPart(file, 0, 0, &reader));
  NOTE(readPart(file, 0, 1, nullptr));
  NOTE(readPart(file, 5, 1, &reader));
  NOTE(readPart(file, 9, 1, &reader));
  NOTE(readPart(-1, 0, 1, &reader));
}

struct Deserialized {
  explicit Deserialized(Image image = Image()) {
    OK(hsa_code_object_deserialize(image.bytes.data(), image.bytes.size(), nullptr, &handle));
  }
  Deserialized(const Deserialized&) = delete;
  Deserialized& operator=(const Deserialized&) = delete;
  ~Deserialized() { OK(hsa_code_object_destroy(handle)); }

  void noteInfo(std::initializer_list<unsigned> attributes) const {
    noteAttributes(attributes, [&](unsigned attribute, void* value) {
      return hsa_code_object_get_info(handle, static_cast<hsa_code_object_info_t>(attribute), value);
    });
  }

  void noteSymbol(const char* name) const {
    hsa_code_symbol_t symbol;
    OK(hsa_code_object_get_symbol(handle, name, &symbol));
    noteAttributes({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 17, 18, 21, 22},
                   [&](unsigned attribute, void* value) {
                     return hsa_code_symbol_get_info(symbol, static_cast<hsa_code_symbol_info_t>(attribute),
                                                     value);
                   });
  }

  hsa_code_object_t handle{};
};

PARITY_CASE(code_object, deserialize_with_bad_arguments) {
  char byte = 0;
  hsa_code_object_t code;
  NOTE(hsa_code_object_deserialize(nullptr, 1, nullptr, &code));
  NOTE(hsa_code_object_deserialize(&byte, 0, nullptr, &code));
  NOTE(hsa_code_object_deserialize(&byte, 1, nullptr, nullptr));
}

PARITY_CASE(code_object, null_handle) {
  const Program program;
  std::array<char, 64> value{};
  hsa_code_symbol_t symbol;
  NOTE(hsa_code_object_destroy({0}));
  NOTE(hsa_code_object_get_info({0}, HSA_CODE_OBJECT_INFO_VERSION, value.data()));
  NOTE(hsa_code_object_get_symbol({0}, "numbers", &symbol));
  NOTE(hsa_code_symbol_get_info({0}, HSA_CODE_SYMBOL_INFO_TYPE, value.data()));
  NOTE(hsa_executable_load_code_object(program.handle, gpu, {0}, nullptr));
}

PARITY_CASE(code_object, handle_points_to_a_copy) {
  const Deserialized code;
  noteBytes("start", reinterpret_cast<const void*>(code.handle.handle), 9);
}

PARITY_CASE(code_object, version) { Deserialized().noteInfo({HSA_CODE_OBJECT_INFO_VERSION}); }
PARITY_CASE(code_object, hsail_attributes) { Deserialized().noteInfo({3, 4, 5}); }

PARITY_CASE(code_object, isa) {
  hsa_isa_t isa;
  NOTE(hsa_code_object_get_info(Deserialized().handle, HSA_CODE_OBJECT_INFO_ISA, &isa));
  NOTE(hsa_code_object_get_info(Deserialized().handle, HSA_CODE_OBJECT_INFO_ISA, nullptr));
}

PARITY_CASE(code_object, variable) { Deserialized().noteSymbol("numbers"); }
PARITY_CASE(code_object, local_variable) { Deserialized().noteSymbol("secret"); }
PARITY_CASE(code_object, descriptor_is_a_variable) { Deserialized().noteSymbol("mixed.kd"); }

PARITY_CASE(code_object, missing_symbols) {
  const Deserialized code;
  hsa_code_symbol_t symbol;
  for (const char* name : {"mixed", "outside", "none", ""})
    note(name, hsa_code_object_get_symbol(code.handle, name, &symbol));
  NOTE(hsa_code_object_get_symbol(code.handle, nullptr, &symbol));
  NOTE(hsa_code_object_get_symbol(code.handle, "numbers", nullptr));
  NOTE(hsa_code_object_get_symbol_from_name(code.handle, "module", "numbers", &symbol));
  NOTE(hsa_code_object_get_symbol_from_name(code.handle, "", "numbers", &symbol));
}

PARITY_CASE(code_object, symbols_come_in_the_files_order) {
  const Deserialized code;
  const auto noteName = [](hsa_code_object_t /*code*/, hsa_code_symbol_t symbol, void* /*data*/) {
    std::array<char, 64> name{};
    OK(hsa_code_symbol_get_info(symbol, HSA_CODE_SYMBOL_INFO_NAME, name.data()));
    note("symbol", name.data());
    return HSA_STATUS_SUCCESS;
  };
  NOTE(hsa_code_object_iterate_symbols(code.handle, noteName, nullptr));
  NOTE(hsa_code_object_iterate_symbols(code.handle, nullptr, nullptr));
}

PARITY_CASE(code_object, loads) {
  const Deserialized code;
  const Program program;
  OK(program.define());
  NOTE(hsa_executable_load_code_object(program.handle, gpu, code.handle, nullptr));
  NOTE(program.find("numbers"));
}

void noteExecutable(hsa_executable_t executable) {
  noteAttributes({0, 1, 2, 3, 4}, [&](unsigned attribute, void* value) {
    return hsa_executable_get_info(executable, static_cast<hsa_executable_info_t>(attribute), value);
  });
}

PARITY_CASE(executable, create_with_bad_arguments) {
  hsa_executable_t executable;
  NOTE(call("hsa_executable_create_alt", 2U, 0U, nullptr, &executable));
  NOTE(call("hsa_executable_create_alt", 0U, 3U, nullptr, &executable));
  NOTE(call("hsa_executable_create_alt", 0U, 0U, nullptr, nullptr));
  NOTE(call("hsa_executable_create", 0U, 2U, nullptr, &executable));
}

PARITY_CASE(executable, keeps_its_profile_and_rounding) {
  hsa_executable_t executable;
  OK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR, "-x", &executable));
  noteExecutable(executable);
  NOTE(hsa_executable_get_info(executable, HSA_EXECUTABLE_INFO_STATE, nullptr));
  NOTE(hsa_executable_destroy(executable));
}

PARITY_CASE(executable, created_frozen) {
  hsa_executable_t executable;
  OK(hsa_executable_create(HSA_PROFILE_BASE, HSA_EXECUTABLE_STATE_FROZEN, nullptr, &executable));
  noteExecutable(executable);
  NOTE(hsa_executable_freeze(executable, nullptr));
  NOTE(hsa_executable_destroy(executable));
}

PARITY_CASE(executable, null_handle) {
  std::uint32_t value = 0;
  hsa_executable_symbol_t symbol;
  NOTE(hsa_executable_destroy({0}));
  NOTE(hsa_executable_freeze({0}, nullptr));
  NOTE(hsa_executable_validate({0}, &value));
  NOTE(hsa_executable_get_info({0}, HSA_EXECUTABLE_INFO_STATE, &value));
  NOTE(hsa_executable_get_symbol_by_name({0}, "numbers", &gpu, &symbol));
  NOTE(hsa_executable_global_variable_define({0}, "name", &value));
  NOTE(hsa_executable_load_agent_code_object({0}, gpu, {0}, nullptr, nullptr));
}

PARITY_CASE(executable, null_reader) { NOTE(Program().load(hsa_code_object_reader_t{0})); }

PARITY_CASE(executable, frozen_takes_nothing_more) {
  Program program;
  NOTE(program.freeze());
  NOTE(program.freeze());
  NOTE(program.define());
  NOTE(hsa_executable_global_variable_define(program.handle, "name", &program));
  NOTE(program.load(Image()));
}

PARITY_CASE(executable, validates) {
  const Program program{Image()};
  std::uint32_t result = 9;
  NOTE(hsa_executable_validate_alt(program.handle, "", &result));
  NOTE(result);
  NOTE(hsa_executable_validate(program.handle, nullptr));
}

PARITY_CASE(executable, same_code_twice) {
  Program program;
  NOTE(program.link(Image()));
  NOTE(program.load(Image()));
}

PARITY_CASE(executable, two_code_objects) {
  Program program;
  NOTE(program.link(Image()));
  NOTE(program.load(Image(builtFile("kernel.hsaco"))));
  NOTE(program.find("mixed.kd"));
  NOTE(program.find("store_one.kd"));
}

PARITY_CASE(executable, code_for_the_cpu) { NOTE(Program().load(Image(), cpu)); }

PARITY_CASE(executable, each_has_its_own_variables) {
  NOTE(Program(Image()).address("numbers") != Program(Image()).address("numbers"));
}

PARITY_CASE(executable, load_with_empty_options) {
  Program program;
  OK(program.define());
  NOTE(hsa_executable_load_agent_code_object(program.handle, gpu, program.read(Image()), "", nullptr));
}

// Attributes 20 to 22 are handles and addresses.
void noteSymbol(hsa_executable_symbol_t symbol) {
  noteAttributes({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 23, 24, 100, 101},
                 [&](unsigned attribute, void* value) {
                   return call("hsa_executable_symbol_get_info", symbol, attribute, value);
                 });
}

const Registration kSymbolCases([] {
  for (const int version : {3, 4, 5}) {
    addCase("symbol.kernel_v" + std::to_string(version), kNothing,
            [=] { noteSymbol(Program(Image(Image::path(version))).symbol("mixed.kd")); });
  }
  for (const char* name : {"numbers", "zeroed", "weakling", "constants", "outside"})
    addCase(std::string("symbol.variable_") + name, kNothing,
            [=] { noteSymbol(Program(Image()).symbol(name)); });
});

PARITY_CASE(symbol, kernel_with_wave32_and_a_dynamic_stack) {
  Image image;
  image.at<std::uint16_t>(image.symbol("mixed.kd").st_value + 56) |= 3 << 10;
  noteSymbol(Program(image).symbol("mixed.kd"));
}

PARITY_CASE(symbol, name_with_a_module) {
  Image image;
  const Elf64_Shdr& names = image.sectionAt(image.section(SHT_SYMTAB).sh_link);
  std::memcpy(&image.at<char>(names.sh_offset + image.symbol("zeroed").st_name), "m::", 3);
  const Program program(image);
  hsa_executable_symbol_t symbol{};
  NOTE(hsa_executable_get_symbol(program.handle, "m", "oed", gpu, 0, &symbol));
  noteSymbol(symbol);
}

PARITY_CASE(symbol, agent_and_addresses) {
  Image image;
  const Program program(image);
  hsa_agent_t agent{};
  NOTE(hsa_executable_symbol_get_info(program.symbol("mixed.kd"), HSA_EXECUTABLE_SYMBOL_INFO_AGENT, &agent));
  NOTE(agent.handle == gpu.handle);
  NOTE(program.address("numbers") - program.address("mixed.kd"));
  NOTE(program.address("mixed.kd") % 256);
  NOTE(program.address("outside"));
}

PARITY_CASE(symbol, bad_arguments) {
  const Program program{Image()};
  std::uint32_t value = 0;
  NOTE(hsa_executable_symbol_get_info({0}, HSA_EXECUTABLE_SYMBOL_INFO_TYPE, &value));
  NOTE(hsa_executable_symbol_get_info(program.symbol("numbers"), HSA_EXECUTABLE_SYMBOL_INFO_TYPE, nullptr));
  NOTE(program.find(nullptr));
  NOTE(hsa_executable_get_symbol_by_name(program.handle, "numbers", &gpu, nullptr));
}

PARITY_CASE(symbol, functions_and_locals_are_left_out) {
  const Program program{Image()};
  for (const char* name : {"mixed", "secret", "none", ""}) note(name, program.find(name));
}

PARITY_CASE(symbol, belongs_to_its_agent) {
  const Program program{Image()};
  NOTE(program.find("numbers", nullptr));
  NOTE(program.find("numbers", &cpu));
}

PARITY_CASE(symbol, deprecated_lookup) {
  const Program program{Image()};
  hsa_executable_symbol_t symbol{};
  NOTE(hsa_executable_get_symbol(program.handle, nullptr, "numbers", gpu, 0, &symbol));
  NOTE(symbol.handle == program.symbol("numbers").handle);
  NOTE(hsa_executable_get_symbol(program.handle, "module", "numbers", gpu, 0, &symbol));
  NOTE(hsa_executable_get_symbol(program.handle, "module", "", gpu, 0, &symbol));
  NOTE(hsa_executable_get_symbol(program.handle, nullptr, nullptr, gpu, 0, &symbol));
}

hsa_status_t collectName(hsa_executable_t /*executable*/, hsa_executable_symbol_t symbol, void* names) {
  std::array<char, 64> name{};
  OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name.data()));
  static_cast<std::vector<std::string>*>(names)->emplace_back(name.data());
  return HSA_STATUS_SUCCESS;
}

hsa_status_t collectAgentsName(hsa_executable_t executable, hsa_agent_t /*agent*/,
                               hsa_executable_symbol_t symbol, void* names) {
  return collectName(executable, symbol, names);
}

// ROCr's order is a hash table's.
void noteSorted(const std::vector<std::string>& names) {
  for (const std::string& name : std::multiset(names.begin(), names.end())) note("symbol", name);
}

PARITY_CASE(symbol, iteration_gives_the_programs_first) {
  Program program;
  OK(program.link(Image()));
  OK(hsa_executable_global_variable_define(program.handle, "shared", &program));
  std::vector<std::string> names;
  NOTE(hsa_executable_iterate_symbols(program.handle, collectName, &names));
  note("first", names.at(0));
  noteSorted(names);
}

PARITY_CASE(symbol, iteration_by_owner) {
  Program program;
  OK(hsa_executable_global_variable_define(program.handle, "shared", &program));
  OK(program.define("on_gpu"));
  OK(program.define("on_cpu", cpu));
  std::vector<std::string> names;
  NOTE(hsa_executable_iterate_agent_symbols(program.handle, cpu, collectAgentsName, &names));
  NOTE(hsa_executable_iterate_program_symbols(program.handle, collectName, &names));
  noteSorted(names);
}

PARITY_CASE(symbol, iteration_stops_and_refuses) {
  const Program program{Image()};
  int calls = 0;
  const auto stop = [](hsa_executable_t /*executable*/, hsa_executable_symbol_t /*symbol*/, void* count) {
    ++*static_cast<int*>(count);
    return HSA_STATUS_INFO_BREAK;
  };
  NOTE(hsa_executable_iterate_symbols(program.handle, stop, &calls));
  NOTE(calls);
  NOTE(hsa_executable_iterate_symbols(program.handle, nullptr, nullptr));
  NOTE(hsa_executable_iterate_program_symbols({0}, stop, &calls));
  NOTE(hsa_executable_iterate_agent_symbols(program.handle, {0}, collectAgentsName, nullptr));
}

PARITY_CASE(variable, defined_for_the_program) {
  Program program;
  NOTE(hsa_executable_global_variable_define(program.handle, "a::b", &program));
  NOTE(hsa_executable_global_variable_define(program.handle, "a::b", &program));
  NOTE(program.find("a::b"));
  noteSymbol(program.symbol("a::b", nullptr));
}

PARITY_CASE(variable, defined_read_only) {
  Program program;
  NOTE(hsa_executable_readonly_variable_define(program.handle, gpu, "name", &program));
  NOTE(program.define("name"));
  NOTE(program.define("name", cpu));
  noteSymbol(program.symbol("name"));
}

PARITY_CASE(variable, without_a_name) {
  const Program program;
  NOTE(program.define(nullptr));
  NOTE(program.define(""));
  NOTE(program.find(""));
}

PARITY_CASE(variable, defined_and_then_loaded) {
  Program program;
  OK(program.define("numbers"));
  NOTE(program.link(Image()));
}

PARITY_CASE(variable, initial_values) {
  const Program program{Image()};
  NOTE(program.valueOf("numbers"));
  NOTE(program.valueOf("zeroed"));
  NOTE(Program::contents<int>(program.address("constants")));
}

}  // namespace
}  // namespace parity
