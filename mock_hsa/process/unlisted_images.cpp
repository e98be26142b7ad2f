#include "mock_hsa/process/unlisted_images.h"

namespace hsareplay::mock {

Word answerImageLimit(Process& process, Word agent, std::uint32_t attribute, void* value, Caller caller) {
  if (agent == 0) return HSA_STATUS_ERROR_INVALID_AGENT;
  if (value == nullptr || attribute < HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS ||
      attribute > HSA_EXT_AGENT_INFO_IMAGE_ARRAY_MAX_LAYERS)
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  return process.call(describe(FunctionId::hsa_agent_get_info), {agent, attribute, toWord(value)}, caller);
}

Word callWithOneLevel(Process& process, const char* name, FunctionId plain, const Args& args, Caller caller) {
  const auto* descriptor = toPointer<const MipmappedDescriptor>(args[1]);
  if (descriptor != nullptr && descriptor->levels > 1) return refuseByName(name);
  return process.call(describe(plain), args, caller);
}

}  // namespace hsareplay::mock
