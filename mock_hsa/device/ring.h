// A ring of packets, with the structure that ROCr describes it by.
#pragma once

#include <hsa/amd_hsa_queue.h>

#include "mock_hsa/runtime/context.h"
#include "os/file.h"

namespace hsareplay::mock {

struct Ring {
  Ring(Word size, Word id) : size(size), id(id), memory(Mapping::lazy(size * sizeof(AqlPacket))) {
    require(static_cast<bool>(memory), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
    for (Word index = 0; index < size; ++index) invalidate(index);
    abi.hsa_queue.base_address = memory.start();
    abi.hsa_queue.size = static_cast<std::uint32_t>(size);
    abi.hsa_queue.id = id;
    abi.read_dispatch_id_field_base_byte_offset = offsetof(amd_queue_t, read_dispatch_id);
  }

  std::string name() const { return "queue#" + std::to_string(id); }
  Word* slot(Word index) const {
    return reinterpret_cast<Word*>(memory.start()) + (index & (size - 1)) * kPacketWords;
  }
  void invalidate(Word index) const {
    __atomic_store_n(reinterpret_cast<std::uint16_t*>(slot(index)), std::uint16_t{HSA_PACKET_TYPE_INVALID},
                     __ATOMIC_RELEASE);
  }
  Word room() const { return size - (abi.write_dispatch_id - abi.read_dispatch_id); }

  amd_queue_t abi{};
  // The program can write to the structure, so these are not read back from it.
  const Word size;
  Word id;
  const Mapping memory;
};

}  // namespace hsareplay::mock
