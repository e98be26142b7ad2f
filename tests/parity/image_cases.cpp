// Images and samplers. ROCr moves the elements of most images with kernels, which the simulated driver does
// not run, so only the bytes of a buffer image are compared. tests/clients/hsa_images.cpp checks the others
// on the mock.
#include "tests/parity/objects.h"

namespace parity {
namespace {

using Descriptor = hsa_ext_image_descriptor_t;

constexpr auto kReadWrite = HSA_ACCESS_PERMISSION_RW;
constexpr auto kLinear = HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR;
constexpr hsa_ext_image_format_t kRgba{HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8,
                                       HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA};
constexpr Descriptor kSquare{HSA_EXT_IMAGE_GEOMETRY_2D, 64, 64, 0, 0, kRgba};
constexpr uint32_t kGeometries = 8;

// A size that is valid in the geometry.
Descriptor imageIn(uint32_t geometry, size_t width = 64) {
  const auto is = [&](auto... kinds) { return ((geometry == kinds) || ...); };
  const bool isDepth = is(HSA_EXT_IMAGE_GEOMETRY_2DDEPTH, HSA_EXT_IMAGE_GEOMETRY_2DADEPTH);
  return {
      static_cast<hsa_ext_image_geometry_t>(geometry),
      width,
      is(HSA_EXT_IMAGE_GEOMETRY_1D, HSA_EXT_IMAGE_GEOMETRY_1DA, HSA_EXT_IMAGE_GEOMETRY_1DB) ? 0U : 5U,
      is(HSA_EXT_IMAGE_GEOMETRY_3D) ? 3U : 0U,
      is(HSA_EXT_IMAGE_GEOMETRY_1DA, HSA_EXT_IMAGE_GEOMETRY_2DA, HSA_EXT_IMAGE_GEOMETRY_2DADEPTH) ? 3U : 0U,
      isDepth ? hsa_ext_image_format_t{HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT, HSA_EXT_IMAGE_CHANNEL_ORDER_DEPTH}
              : kRgba};
}

// Memory that is large and aligned enough for any of these images, however it is tiled.
struct ImageMemory : NonCopyable {
  static constexpr size_t kBytes = 1 << 20;
  Buffer buffer{gpuMemory(), 2 * kBytes};
  char* data = buffer.data + -reinterpret_cast<uintptr_t>(buffer.data) % kBytes;
};

struct Image : hsa_ext_image_t, NonCopyable {
  explicit Image(const Descriptor& descriptor = kSquare) : hsa_ext_image_t{} {
    OK(hsa_ext_image_create(gpu, &descriptor, memory.data, kReadWrite, this));
  }
  ~Image() { OK(hsa_ext_image_destroy(gpu, raw())); }
  hsa_ext_image_t raw() const { return {handle}; }

  ImageMemory memory;
};

hsa_status_t tiledInfoOf(const Descriptor& image, hsa_agent_t agent = gpu) {
  hsa_ext_image_data_info_t info{};
  return hsa_ext_image_data_get_info(agent, &image, kReadWrite, &info);
}

void noteLinear(const Descriptor& descriptor, size_t rowPitch, size_t slicePitch) {
  hsa_ext_image_data_info_t info{99, 99};
  const std::string label = "pitches " + std::to_string(rowPitch) + ", " + std::to_string(slicePitch);
  note(label, hsa_ext_image_data_get_info_with_layout(gpu, &descriptor, kReadWrite, kLinear, rowPitch,
                                                      slicePitch, &info));
  note("size and alignment", std::to_string(info.size) + ", " + std::to_string(info.alignment));
  const ImageMemory memory;
  hsa_ext_image_t image{};
  note("created", hsa_ext_image_create_with_layout(gpu, &descriptor, memory.data, kReadWrite, kLinear,
                                                   rowPitch, slicePitch, &image));
  if (image.handle != 0) OK(hsa_ext_image_destroy(gpu, image));
}

const Registration kImageCases([] {
  for (uint32_t geometry = 0; geometry < kGeometries; ++geometry) {
    const std::string suffix = "_in_geometry_" + std::to_string(geometry);
    addCase("image.capabilities" + suffix, kNothing, [=] {
      for (uint32_t order = 0; order <= HSA_EXT_IMAGE_CHANNEL_ORDER_DEPTH_STENCIL; ++order) {
        std::string masks;
        for (uint32_t type = 0; type <= HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT; ++type) {
          const hsa_ext_image_format_t format{type, order};
          std::array<uint32_t, 2> mask{};
          OK(call("hsa_ext_image_get_capability", gpu, geometry, &format, &mask[0]));
          OK(call("hsa_ext_image_get_capability_with_layout", gpu, geometry, &format, kLinear, &mask[1]));
          masks += std::to_string(mask[0]) + std::to_string(mask[1]) + ' ';
        }
        note("order " + std::to_string(order), masks);
      }
    });
    addCase("image.limits" + suffix, kNothing, [=] {
      for (const auto member :
           {&Descriptor::width, &Descriptor::height, &Descriptor::depth, &Descriptor::array_size}) {
        for (const size_t size : {0, 1, 2, 8192, 8193, 16384, 16385}) {
          Descriptor image = imageIn(geometry);
          image.*member = size;
          note(std::to_string(size), tiledInfoOf(image));
        }
      }
    });
    addCase("image.linear_pitches" + suffix, kNothing, [=] {
      for (const size_t row : {0, 256, 512}) noteLinear(imageIn(geometry), row, 0);
      for (const size_t slice : {256, 512, 1280, 1284, 2560}) noteLinear(imageIn(geometry), 256, slice);
      noteLinear(imageIn(geometry, 10), 256, 0);
      // Debian's ROCr 5.2 has assertions, which a row pitch that it cannot use fails.
      if (!isRocr63()) return;
      for (const size_t row : {128, 260, 384}) noteLinear(imageIn(geometry), row, 0);
      for (const size_t row : {0, 40}) noteLinear(imageIn(geometry, 10), row, 0);
    });
    addCase("image.takes_each_operation" + suffix, kNothing, [=] {
      const Image first(imageIn(geometry));
      const Image second(imageIn(geometry));
      const Buffer host(hostMemory());
      const hsa_ext_image_region_t region{{1, 0, 0}, {8, 1, 1}};
      NOTE(hsa_ext_image_import(gpu, host.data, 0, 0, first.raw(), &region));
      NOTE(hsa_ext_image_copy(gpu, first.raw(), &region.offset, second.raw(), &region.offset, &region.range));
      NOTE(hsa_ext_image_clear(gpu, first.raw(), host.data, &region));
      NOTE(hsa_ext_image_export(gpu, second.raw(), host.data, 0, 0, &region));
      noteBytes("format and width in the descriptor", reinterpret_cast<const uint32_t*>(first.handle) + 8,
                12);
      NOTE(first.handle % 16);
    });
  }
});

PARITY_CASE(image, the_size_of_each_element) {
  for (uint32_t order = 0; order <= HSA_EXT_IMAGE_CHANNEL_ORDER_DEPTH_STENCIL; ++order) {
    std::string sizes;
    for (uint32_t type = 0; type <= HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT; ++type) {
      const Descriptor image{HSA_EXT_IMAGE_GEOMETRY_1D, 256, 0, 0, 0, {type, order}};
      hsa_ext_image_data_info_t info{};
      hsa_ext_image_data_get_info_with_layout(gpu, &image, kReadWrite, kLinear, 0, 0, &info);
      sizes += std::to_string(info.size / image.width) + ' ';
    }
    note("order " + std::to_string(order), sizes);
  }
}

PARITY_CASE(image, the_size_of_a_tiled_one) {
  const Descriptor image = imageIn(HSA_EXT_IMAGE_GEOMETRY_2D, 100);
  hsa_ext_image_data_info_t info{};
  OK(hsa_ext_image_data_get_info(gpu, &image, kReadWrite, &info));
  NOTE(info.size);
  NOTE(info.alignment);
}

PARITY_CASE(image, queries_check_their_arguments) {
  uint32_t mask = 99;
  hsa_ext_image_data_info_t info{};
  for (const hsa_agent_t agent : {hsa_agent_t{}, hsa_agent_t{strayHandle()}, cpu}) {
    NOTE(hsa_ext_image_get_capability(agent, kSquare.geometry, &kRgba, &mask));
    NOTE(mask);
    NOTE(tiledInfoOf(kSquare, agent));
  }
  NOTE(call("hsa_ext_image_get_capability", gpu, kGeometries, &kRgba, &mask));
  NOTE(hsa_ext_image_get_capability(gpu, kSquare.geometry, nullptr, &mask));
  NOTE(hsa_ext_image_get_capability(gpu, kSquare.geometry, &kRgba, nullptr));
  NOTE(call("hsa_ext_image_get_capability_with_layout", gpu, kSquare.geometry, &kRgba, 0, &mask));
  NOTE(hsa_ext_image_data_get_info(gpu, nullptr, kReadWrite, &info));
  NOTE(hsa_ext_image_data_get_info(gpu, &kSquare, kReadWrite, nullptr));
  for (const uint32_t access : {0, 1, 2, 4})
    NOTE(call("hsa_ext_image_data_get_info", gpu, &kSquare, access, &info));
  NOTE(call("hsa_ext_image_data_get_info_with_layout", gpu, &kSquare, kReadWrite, 0, size_t{}, size_t{},
            &info));
}

PARITY_CASE(image, creation_checks_its_arguments) {
  const ImageMemory memory;
  hsa_ext_image_t image{99};
  Descriptor unsupported = kSquare;
  unsupported.format.channel_order = HSA_EXT_IMAGE_CHANNEL_ORDER_RGBX;
  Descriptor huge = kSquare;
  huge.width = 1 << 20;
  NOTE(hsa_ext_image_create({}, &kSquare, memory.data, kReadWrite, &image));
  NOTE(hsa_ext_image_create(gpu, nullptr, memory.data, kReadWrite, &image));
  NOTE(hsa_ext_image_create(gpu, &kSquare, nullptr, kReadWrite, &image));
  NOTE(hsa_ext_image_create(gpu, &kSquare, memory.data, kReadWrite, nullptr));
  NOTE(call("hsa_ext_image_create_with_layout", gpu, &kSquare, memory.data, kReadWrite, 0, size_t{}, size_t{},
            &image));
  NOTE(image.handle);
  NOTE(hsa_ext_image_create(cpu, &kSquare, memory.data, kReadWrite, &image));
  NOTE(hsa_ext_image_create(gpu, &unsupported, memory.data, kReadWrite, &image));
  NOTE(hsa_ext_image_create(gpu, &huge, memory.data, kReadWrite, &image));
  NOTE(hsa_ext_image_create(gpu, &kSquare, memory.data + 64, kReadWrite, &image));
  NOTE(image.handle);
  NOTE(hsa_ext_image_destroy(gpu, {}));
  NOTE(hsa_ext_image_destroy({}, Image().raw()));
}

PARITY_CASE(image, operations_check_their_arguments) {
  const Image image;
  const Buffer host(hostMemory());
  const hsa_ext_image_region_t region{{}, {1, 1, 1}};
  NOTE(hsa_ext_image_import({}, host.data, 0, 0, image.raw(), &region));
  NOTE(hsa_ext_image_import(gpu, nullptr, 0, 0, image.raw(), &region));
  NOTE(hsa_ext_image_import(gpu, host.data, 0, 0, {}, &region));
  NOTE(hsa_ext_image_import(gpu, host.data, 0, 0, image.raw(), nullptr));
  NOTE(hsa_ext_image_import(cpu, host.data, 0, 0, image.raw(), &region));
  NOTE(hsa_ext_image_export(gpu, image.raw(), nullptr, 0, 0, &region));
  NOTE(hsa_ext_image_export(gpu, {}, host.data, 0, 0, &region));
  NOTE(hsa_ext_image_clear(gpu, image.raw(), nullptr, &region));
  NOTE(hsa_ext_image_clear(gpu, image.raw(), host.data, nullptr));
  NOTE(hsa_ext_image_copy(gpu, {}, &region.offset, image.raw(), &region.offset, &region.range));
  NOTE(hsa_ext_image_copy(gpu, image.raw(), nullptr, image.raw(), &region.offset, &region.range));
  NOTE(hsa_ext_image_copy(gpu, image.raw(), &region.offset, image.raw(), &region.offset, nullptr));
  const hsa_ext_image_region_t outside{{60, 60, 0}, {8, 8, 1}};
  NOTE(hsa_ext_image_import(gpu, host.data, 0, 0, image.raw(), &outside));
}

PARITY_CASE(image, a_copy_needs_one_format_apart_from_srgb) {
  const Image source;
  for (const uint32_t order : {HSA_EXT_IMAGE_CHANNEL_ORDER_SRGBA, HSA_EXT_IMAGE_CHANNEL_ORDER_BGRA}) {
    Descriptor descriptor = kSquare;
    descriptor.format.channel_order = order;
    const Image other(descriptor);
    const hsa_ext_image_region_t region{{}, {4, 4, 1}};
    NOTE(hsa_ext_image_copy(gpu, source.raw(), &region.offset, other.raw(), &region.offset, &region.range));
    NOTE(hsa_ext_image_copy(gpu, other.raw(), &region.offset, source.raw(), &region.offset, &region.range));
  }
}

PARITY_CASE(image, the_bytes_of_a_buffer_image) {
  const Image image(imageIn(HSA_EXT_IMAGE_GEOMETRY_1DB));
  const Buffer from(hostMemory());
  const Buffer to(hostMemory());
  std::memset(image.memory.data, 0, kPage);
  std::memset(to.data, 0, to.size);
  writePattern(from.data, from.size);
  const hsa_ext_image_region_t written{{3, 0, 0}, {20, 0, 0}};
  const hsa_ext_image_region_t read{{1, 0, 0}, {9, 1, 1}};
  NOTE(hsa_ext_image_import(gpu, from.data, 0, 0, image.raw(), &written));
  noteContents("image", image.memory.data, kPage);
  NOTE(hsa_ext_image_export(gpu, image.raw(), to.data, 0, 0, &read));
  noteContents("exported", to.data, to.size);
}

PARITY_CASE(image, the_largest_dimensions) {
  for (const hsa_agent_t agent : {gpu, cpu, hsa_agent_t{}}) {
    for (uint32_t attribute = 0x2fff; attribute <= HSA_EXT_AGENT_INFO_MAX_IMAGE_RD_HANDLES; ++attribute) {
      std::array<uint32_t, 4> sizes{99, 99, 99, 99};
      NOTE(call("hsa_amd_image_get_info_max_dim", agent, attribute, sizes.data()));
      noteBytes("sizes", sizes.data(), sizeof sizes);
    }
  }
  NOTE(call("hsa_amd_image_get_info_max_dim", gpu, HSA_EXT_AGENT_INFO_IMAGE_2D_MAX_ELEMENTS, nullptr));
}

void noteSampler(const char* function, hsa_agent_t agent, const uint32_t* modes) {
  hsa_ext_sampler_t sampler{};
  NOTE(call(function, agent, modes, &sampler));
  if (sampler.handle == 0) return;
  std::array<uint32_t, 8> descriptor{};
  std::memcpy(descriptor.data(), reinterpret_cast<const void*>(sampler.handle), sizeof descriptor);
  NOTE(sampler.handle % 16);
  NOTE(hsa_ext_sampler_destroy({}, sampler));
  NOTE(hsa_ext_sampler_destroy(agent, sampler));
}

void noteSamplers(const char* function) {
  constexpr std::array<uint32_t, 5> kValid{1, 1, 3, 2, 1};
  constexpr std::array<uint32_t, 5> kInvalid{7, 7, 7, 7, 7};
  for (const hsa_agent_t agent : {gpu, cpu, hsa_agent_t{}}) noteSampler(function, agent, kValid.data());
  noteSampler(function, gpu, kInvalid.data());
  noteSampler(function, gpu, nullptr);
  NOTE(call(function, gpu, kValid.data(), nullptr));
  NOTE(hsa_ext_sampler_destroy(gpu, {}));
}

PARITY_CASE(sampler, with_one_address_mode) { noteSamplers("hsa_ext_sampler_create"); }
PARITY_CASE_LATER(sampler, with_an_address_mode_for_each_axis) { noteSamplers("hsa_ext_sampler_create_v2"); }

}  // namespace
}  // namespace parity
