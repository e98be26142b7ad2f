// Usage: hsa_images [MODE]
// Uses each image and sampler function, and prints the bytes that come back. They are right only on the mock,
// because ROCr moves them with kernels. A MODE adds something at the end; see main.
#include <dlfcn.h>

#include <array>
#include <numeric>
#include <string>
#include <vector>

#include "hsa_client.h"

namespace {

using namespace client;
using Descriptor = hsa_ext_image_descriptor_t;
using Region = hsa_ext_image_region_t;

constexpr auto kAccess = HSA_ACCESS_PERMISSION_RW;
constexpr hsa_ext_image_format_t kBytes{HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8,
                                        HSA_EXT_IMAGE_CHANNEL_ORDER_R};
constexpr Descriptor kVolume{HSA_EXT_IMAGE_GEOMETRY_3D, 100, 7, 5, 0, kBytes};
constexpr size_t kHostBytes = 1 << 16;

char* host;

// As HIP does it, with room to align the data.
struct Image {
  explicit Image(const Descriptor& descriptor) {
    hsa_ext_image_data_info_t info{};
    OK(hsa_ext_image_data_get_info(gpu, &descriptor, kAccess, &info));
    memory = allocate(gpuMemory(), info.size + info.alignment);
    char* data = memory + -reinterpret_cast<uintptr_t>(memory) % info.alignment;
    OK(hsa_ext_image_create(gpu, &descriptor, data, kAccess, &handle));
  }

  void destroy() const {
    OK(hsa_ext_image_destroy(gpu, handle));
    OK(hsa_amd_memory_pool_free(memory));
  }

  char* memory;
  hsa_ext_image_t handle{};
};

void printBytes(const char* label, const char* bytes, size_t count) {
  printf("%s ", label);
  for (size_t i = 0; i < count; ++i) printf("%02x", static_cast<unsigned char>(bytes[i]));
  puts("");
}

void printRegion(const char* label, hsa_ext_image_t image, const Region& region, size_t bytes) {
  memset(host, 0xee, bytes);
  OK(hsa_ext_image_export(gpu, image, host, 0, 0, &region));
  printBytes(label, host, bytes);
}

void importCounting(hsa_ext_image_t image, const Region& region, size_t rowPitch, size_t slicePitch) {
  std::iota(host, host + kHostBytes, char{0});
  OK(hsa_ext_image_import(gpu, host, rowPitch, slicePitch, image, &region));
}

void moveBoxes(const Image& first) {
  const Image second(kVolume);
  const Region box{{10, 2, 1}, {2, 2, 2}};
  const hsa_dim3_t corner{98, 5, 3};
  importCounting(first.handle, box, 0x10, 0x40);
  OK(hsa_ext_image_copy(gpu, first.handle, &box.offset, second.handle, &corner, &box.range));
  printRegion("box", second.handle, {corner, box.range}, 8);
  printRegion("around", first.handle, {{9, 3, 2}, {4, 2, 1}}, 8);
  printRegion("beyond", second.handle, {{99, 6, 4}, {2, 2, 1}}, 4);
  second.destroy();

  const Image rows({HSA_EXT_IMAGE_GEOMETRY_1DA, 8, 0, 0, 4, kBytes});
  importCounting(rows.handle, {{1, 2, 0}, {2, 2, 1}}, 0x10, 0);
  printRegion("layers", rows.handle, {{0, 2, 0}, {3, 2, 1}}, 6);
  rows.destroy();
}

// The program's own rows, far apart on its heap, and an image whose rows the program can read.
void useLinearLayout() {
  constexpr size_t kPitch = 512;
  constexpr size_t kFarApart = 1 << 20;
  const Descriptor descriptor{HSA_EXT_IMAGE_GEOMETRY_2D, 10, 3, 0, 0, kBytes};
  char* data = allocate(hostMemory(), 3 * kPitch);
  hsa_ext_image_t image{};
  OK(hsa_ext_image_create_with_layout(gpu, &descriptor, data, kAccess, HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR,
                                      kPitch, 0, &image));
  std::vector<char> heap(2 * kFarApart + 2, 0x5a);
  const Region region{{1, 0, 0}, {2, 3, 1}};
  OK(hsa_ext_image_import(gpu, heap.data(), kFarApart, 0, image, &region));
  OK(hsa_ext_image_export(gpu, image, heap.data(), kFarApart, 0, &region));
  printBytes("linear", data + 2 * kPitch, 4);
  OK(hsa_ext_image_destroy(gpu, image));
  OK(hsa_amd_memory_pool_free(data));
}

template <class Number>
void printCleared(const char* label, hsa_ext_image_format_t format, std::array<Number, 4> colour,
                  size_t bytes) {
  const Image image({HSA_EXT_IMAGE_GEOMETRY_2D, 4, 4, 0, 0, format});
  const Region region{{1, 1, 0}, {2, 2, 1}};
  OK(hsa_ext_image_clear(gpu, image.handle, colour.data(), &region));
  printRegion(label, image.handle, {{2, 2, 0}, {2, 1, 1}}, 2 * bytes);
  image.destroy();
}

void clearAndConvert() {
  constexpr hsa_ext_image_format_t kRgba{HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8,
                                         HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA};
  constexpr hsa_ext_image_format_t kSrgba{kRgba.channel_type, HSA_EXT_IMAGE_CHANNEL_ORDER_SRGBA};
  constexpr std::array<float, 4> kColour{1, 0.2F, -1, 0.6F};
  printCleared("bgra", {kRgba.channel_type, HSA_EXT_IMAGE_CHANNEL_ORDER_BGRA}, kColour, 4);
  printCleared("srgba", kSrgba, kColour, 4);
  printCleared("snorm", {HSA_EXT_IMAGE_CHANNEL_TYPE_SNORM_INT8, kRgba.channel_order}, kColour, 4);
  printCleared("565", {HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_SHORT_565, HSA_EXT_IMAGE_CHANNEL_ORDER_RGB}, kColour,
               2);
  printCleared<float>("half", {HSA_EXT_IMAGE_CHANNEL_TYPE_HALF_FLOAT, kRgba.channel_order},
                      {1, -2.5F, 6e-8F, 1e9F}, 8);
  printCleared<int>("int16", {HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT16, HSA_EXT_IMAGE_CHANNEL_ORDER_RA},
                    {-2, 0, 0, 7}, 4);

  const Image linear({HSA_EXT_IMAGE_GEOMETRY_1D, 4, 0, 0, 0, kRgba});
  const Image standard({HSA_EXT_IMAGE_GEOMETRY_1D, 4, 0, 0, 0, kSrgba});
  const Region one{{}, {1, 1, 1}};
  OK(hsa_ext_image_clear(gpu, linear.handle, kColour.data(), &one));
  OK(hsa_ext_image_copy(gpu, linear.handle, &one.offset, standard.handle, &one.offset, &one.range));
  printRegion("converted", standard.handle, one, 4);
  linear.destroy();
  standard.destroy();
}

template <class... Arguments>
hsa_status_t callExport(const char* name, Arguments... arguments) {
  void* function = dlsym(RTLD_DEFAULT, name);
  EXPECT(function != nullptr);
  return reinterpret_cast<hsa_status_t (*)(Arguments...)>(function)(arguments...);
}

// As the newest HIP does.
void useLaterFunctions() {
  struct {
    Descriptor image;
    size_t levels;
  } descriptor{kVolume, 1};
  hsa_ext_image_data_info_t info{};
  hsa_ext_image_t image{};
  OK(callExport("hsa_ext_image_data_get_info_v2", gpu, &descriptor, kAccess, &info));
  OK(callExport("hsa_ext_image_create_v2", gpu, &descriptor, allocate(gpuMemory(), info.size), kAccess,
                &image));
  importCounting(image, {{}, {100, 7, 5}}, 0, 0);
  printRegion("later", image, {{99, 6, 4}, {1, 1, 1}}, 1);
  OK(callExport("hsa_ext_image_destroy_v2", gpu, image));
  descriptor.levels = 2;
  EXPECT(callExport("hsa_ext_image_data_get_info_v2", gpu, &descriptor, kAccess, &info) == HSA_STATUS_ERROR);
  const std::array<uint32_t, 16> modes{};
  for (const char* name : {"hsa_ext_sampler_create_v2", "hsa_ext_sampler_create_v3"}) {
    hsa_ext_sampler_t sampler{};
    OK(callExport(name, gpu, modes.data(), &sampler));
    OK(hsa_ext_sampler_destroy(gpu, sampler));
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  start();
  host = allocate(hostMemory(), kHostBytes);
  const hsa_ext_sampler_descriptor_t modes{};
  hsa_ext_sampler_t sampler{};
  if (mode == "refused") {
    hsa_ext_image_data_info_t info{};
    printf("%#x %#x\n", hsa_ext_image_data_get_info(gpu, &kVolume, kAccess, &info),
           hsa_ext_sampler_create(gpu, &modes, &sampler));
    return 0;
  }
  OK(hsa_ext_sampler_create(gpu, &modes, &sampler));
  const Image volume(kVolume);
  moveBoxes(volume);
  useLinearLayout();
  clearAndConvert();

  // A GPU needs more alignment for a tiled image than the mock does, so this fails only in the recording.
  hsa_ext_image_t misaligned{};
  if (hsa_ext_image_create(gpu, &kVolume, host + 256, kAccess, &misaligned) == HSA_STATUS_SUCCESS)
    OK(hsa_ext_image_destroy(gpu, misaligned));

  const Region all{{}, {100, 7, 5}};
  if (mode == "later") useLaterFunctions();
  if (mode == "destroyed") OK(hsa_ext_image_destroy(gpu, volume.handle));
  if (mode == "freed") OK(hsa_amd_memory_pool_free(volume.memory));
  OK(hsa_ext_image_export(gpu, volume.handle, host, mode == "overrun" ? kHostBytes : 0, 0, &all));
  if (mode == "stuck") await(createSignal(1));
  volume.destroy();
  OK(hsa_ext_sampler_destroy(gpu, sampler));
  OK(hsa_shut_down());
}
