#include "rocm/code/kernel_metadata.h"

#define MSGPACK_NO_BOOST
#include <msgpack/object.hpp>
#include <msgpack/pack.hpp>
#include <msgpack/unpack.hpp>

#include "os/elf_view.h"

namespace hsareplay::inline rocm {
namespace {

using Node = msgpack::object;

constexpr std::uint32_t kMetadataNoteType = 32;
constexpr std::string_view kMetadataNoteOwner = "AMDGPU";

struct NoteStream {
  Buffer bytes;

  void write(const char* data, std::size_t size) { bytes.insert(bytes.end(), data, data + size); }
  void pad() { bytes.resize((bytes.size() + 3) / 4 * 4); }
};

// A value that is absent reads as empty or 0. One of another type is damage.
bool isPresentAs(const Node& node, msgpack::type::object_type type) {
  if (node.type != type && !node.is_nil()) throw msgpack::type_error();
  return node.type == type;
}

std::string_view textIn(const Node& node) {
  return isPresentAs(node, msgpack::type::STR) ? std::string_view(node.via.str.ptr, node.via.str.size) : "";
}

std::uint32_t numberIn(const Node& node) {
  if (!isPresentAs(node, msgpack::type::POSITIVE_INTEGER)) return 0;
  if (node.via.u64 > UINT32_MAX) throw msgpack::type_error();
  return static_cast<std::uint32_t>(node.via.u64);
}

std::span<const Node> itemsIn(const Node& node) {
  if (!isPresentAs(node, msgpack::type::ARRAY)) return {};
  return {node.via.array.ptr, node.via.array.size};
}

Node memberOf(const Node& map, std::string_view key) {
  if (!isPresentAs(map, msgpack::type::MAP)) return {};
  for (const msgpack::object_kv& entry : std::span(map.via.map.ptr, map.via.map.size)) {
    if (textIn(entry.key) == key) return entry.val;
  }
  return {};
}

KernelArgument argumentFrom(const Node& node) {
  const auto text = [&](std::string_view key) { return std::string(textIn(memberOf(node, key))); };
  return {.name = text(".name"),
          .typeName = text(".type_name"),
          .kind = text(".value_kind"),
          .addressSpace = text(".address_space"),
          .offset = numberIn(memberOf(node, ".offset")),
          .size = numberIn(memberOf(node, ".size")),
          .access = text(text(".actual_access").empty() ? ".access" : ".actual_access")};
}

KernelMetadata kernelFrom(const Node& node) {
  const auto number = [&](std::string_view key) { return numberIn(memberOf(node, key)); };
  KernelMetadata kernel{.name = std::string(textIn(memberOf(node, ".name"))),
                        .kernargSize = number(".kernarg_segment_size"),
                        .sgprs = number(".sgpr_count"),
                        .vgprs = number(".vgpr_count"),
                        .agprs = number(".agpr_count")};
  for (const std::span items = itemsIn(memberOf(node, ".args")); const Node& item : items) {
    const KernelArgument& argument = kernel.arguments.emplace_back(argumentFrom(item));
    if (Word{argument.offset} + argument.size > kernel.kernargSize) throw msgpack::type_error();
  }
  return kernel;
}

// ROCr never reads the note, so a damaged one does not stop a load: it describes no kernels.
MetadataBySymbol readKernelMetadata(Bytes note) {
  // The unpacker allocates for a length before it sees the items, and no true length exceeds the note's.
  // Real notes nest five deep.
  constexpr std::size_t kDepth = 16;
  const std::size_t most = note.size();
  try {
    const msgpack::object_handle document =
        msgpack::unpack(reinterpret_cast<const char*>(note.data()), note.size(), nullptr, nullptr,
                        msgpack::unpack_limit(most, most, most, most, most, kDepth));
    MetadataBySymbol kernels;
    for (const std::span nodes = itemsIn(memberOf(document.get(), "amdhsa.kernels"));
         const Node& node : nodes)
      kernels.emplace(textIn(memberOf(node, ".symbol")), std::make_shared<KernelMetadata>(kernelFrom(node)));
    return kernels;
  } catch (const msgpack::unpack_error&) {
    return {};
  } catch (const msgpack::type_error&) {
    return {};
  }
}

}  // namespace

MetadataBySymbol metadataOfCodeObject(Bytes elf) {
  MetadataBySymbol kernels;
  for (const Bytes note : ElfView(elf).notes(kMetadataNoteOwner, kMetadataNoteType))
    kernels.merge(readKernelMetadata(note));
  return kernels;
}

Buffer registerCountsNote(const std::map<std::string, KernelMetadata>& bySymbol) {
  NoteStream note{Buffer(sizeof(Elf64_Nhdr))};
  note.write(kMetadataNoteOwner.data(), kMetadataNoteOwner.size());
  note.pad();
  const std::size_t body = note.bytes.size();
  msgpack::packer packer(note);
  const auto text = [&](std::string_view value) -> auto& {
    const auto size = static_cast<std::uint32_t>(value.size());
    return packer.pack_str(size).pack_str_body(&*value.begin(), size);
  };
  packer.pack_map(1);
  text("amdhsa.kernels").pack_array(static_cast<std::uint32_t>(bySymbol.size()));
  for (const auto& [symbol, kernel] : bySymbol) {
    packer.pack_map(4);
    text(".symbol");
    text(symbol);
    text(".sgpr_count").pack_uint32(kernel.sgprs);
    text(".vgpr_count").pack_uint32(kernel.vgprs);
    text(".agpr_count").pack_uint32(kernel.agprs);
  }
  const Elf64_Nhdr header{kMetadataNoteOwner.size() + 1, static_cast<Elf64_Word>(note.bytes.size() - body),
                          kMetadataNoteType};
  std::memcpy(note.bytes.data(), &header, sizeof header);
  note.pad();
  return std::move(note.bytes);
}

}  // namespace hsareplay::inline rocm
