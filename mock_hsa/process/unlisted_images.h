// The image functions that ROCr exports but keeps out of the tools' tables. Each is a form of a function that
// is in the API table, and reaches that function without passing through the tools, as in ROCr.
#pragma once

#include "mock_hsa/process/process.h"

namespace hsareplay::mock {

// hsa_ext_image_descriptor_v2_t
struct MipmappedDescriptor {
  ImageDescriptor image;
  Word levels;
};

// hsa_amd_image_get_info_max_dim
Word answerImageLimit(Process& process, Word agent, std::uint32_t attribute, void* value, Caller caller);

// `name` is a function like `plain`, but with a MipmappedDescriptor as its second argument. Mipmaps are
// refused.
Word callWithOneLevel(Process& process, const char* name, FunctionId plain, const Args& args, Caller caller);

}  // namespace hsareplay::mock
