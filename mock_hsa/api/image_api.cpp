// Images and samplers.
#include <fmt/core.h>

#include "mock_hsa/api/bindings.h"

namespace hsareplay::mock {
namespace {

using std::uint32_t;

// Of an image's data and, in the linear layout, of its rows. A GPU's descriptor drops an address's lowest
// byte.
constexpr Word kImageAlignment = 256;

// The pitches that a program gives with the linear layout.
struct ImagePitches {
  Word row;
  Word slice;
};

void requireSomeAgent(Word agent) { require(agent != 0, HSA_STATUS_ERROR_INVALID_AGENT); }

bool hasImages(const Part& agent) {
  return agent.isGpu() && agent.number(Domain::Agent, HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS) != 0;
}

bool isWithinLimits(const Part& agent, const ImageDescriptor& image) {
  // By hsa_ext_image_geometry_t.
  constexpr Word kAttributes[] = {
      HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS,      HSA_EXT_AGENT_INFO_IMAGE_2D_MAX_ELEMENTS,
      HSA_EXT_AGENT_INFO_IMAGE_3D_MAX_ELEMENTS,      HSA_EXT_AGENT_INFO_IMAGE_1DA_MAX_ELEMENTS,
      HSA_EXT_AGENT_INFO_IMAGE_2DA_MAX_ELEMENTS,     HSA_EXT_AGENT_INFO_IMAGE_1DB_MAX_ELEMENTS,
      HSA_EXT_AGENT_INFO_IMAGE_2DDEPTH_MAX_ELEMENTS, HSA_EXT_AGENT_INFO_IMAGE_2DADEPTH_MAX_ELEMENTS};
  const auto most = [&](std::size_t axis) {
    return std::max<Word>(elementOf(agent.bytes(Domain::Agent, kAttributes[image.geometry]), Type::U32, axis),
                          1);
  };
  const bool isArray = image.geometry == HSA_EXT_IMAGE_GEOMETRY_1DA ||
                       image.geometry == HSA_EXT_IMAGE_GEOMETRY_2DA ||
                       image.geometry == HSA_EXT_IMAGE_GEOMETRY_2DADEPTH;
  return image.width <= most(0) && image.height <= most(1) && image.depth <= most(2) &&
         image.layers <=
             (isArray ? agent.number(Domain::Agent, HSA_EXT_AGENT_INFO_IMAGE_ARRAY_MAX_LAYERS) : 1);
}

// The extension's own statuses lie outside the range of hsa_status_t, so they are returned and not thrown.
Word checkSupport(const Part& agent, const ImageDescriptor& image, std::optional<ImagePitches> pitches) {
  if (!hasImages(agent) || image.format.capabilitiesIn(image.geometry) == 0)
    return HSA_EXT_STATUS_ERROR_IMAGE_FORMAT_UNSUPPORTED;
  if (!isWithinLimits(agent, image)) return HSA_EXT_STATUS_ERROR_IMAGE_SIZE_UNSUPPORTED;
  if (!pitches) return HSA_STATUS_SUCCESS;
  const Word rowBytes = image.width * image.format.elementBytes();
  const Word row = pitches->row != 0 ? pitches->row : rowBytes;
  if (row < rowBytes || row % kImageAlignment != 0) return HSA_STATUS_ERROR;
  if (image.geometry != HSA_EXT_IMAGE_GEOMETRY_1DB && pitches->slice != 0 &&
      pitches->slice != row * std::max<Word>(image.height, 1))
    return HSA_EXT_STATUS_ERROR_IMAGE_PITCH_UNSUPPORTED;
  return HSA_STATUS_SUCCESS;
}

ImageLayout layoutWith(const ImageDescriptor& image, std::optional<ImagePitches> pitches) {
  return pitches ? image.layout(pitches->row, pitches->slice) : image.layout();
}

void getImageCapability(Runtime& runtime, Word agent, uint32_t geometry, const ImageFormat* format,
                        uint32_t* mask) {
  requireSomeAgent(agent);
  require(format != nullptr && mask != nullptr && geometry <= HSA_EXT_IMAGE_GEOMETRY_2DADEPTH);
  output(mask) = hasImages(runtime.topology.agent(agent)) ? output(format).capabilitiesIn(geometry) : 0;
}

void requireLinear(Word agent, uint32_t layout) {
  requireSomeAgent(agent);
  require(layout == HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR);
}

void getLinearImageCapability(Runtime& runtime, Word agent, uint32_t geometry, const ImageFormat* format,
                              uint32_t layout, uint32_t* mask) {
  requireLinear(agent, layout);
  getImageCapability(runtime, agent, geometry, format, mask);
}

Word describeImageData(Runtime& runtime, Word agent, const ImageDescriptor* image, uint32_t access,
                       std::optional<ImagePitches> pitches, hsa_ext_image_data_info_t* info) {
  requireSomeAgent(agent);
  require(image != nullptr && access >= HSA_ACCESS_PERMISSION_RO && access <= HSA_ACCESS_PERMISSION_RW);
  output(info) = {};
  if (const Word refusal = checkSupport(runtime.topology.agent(agent), output(image), pitches))
    return refusal;
  const ImageLayout layout = layoutWith(output(image), pitches);
  const Word bytes = layout.slicePitch * layout.size[2];
  output(info) = {(bytes + kImageAlignment - 1) / kImageAlignment * kImageAlignment, kImageAlignment};
  return HSA_STATUS_SUCCESS;
}

Word getImageDataInfo(Runtime& runtime, Word agent, const ImageDescriptor* image, uint32_t access,
                      hsa_ext_image_data_info_t* info) {
  return describeImageData(runtime, agent, image, access, std::nullopt, info);
}

Word getLinearImageDataInfo(Runtime& runtime, Word agent, const ImageDescriptor* image, uint32_t access,
                            uint32_t layout, Word rowPitch, Word slicePitch,
                            hsa_ext_image_data_info_t* info) {
  requireLinear(agent, layout);
  return describeImageData(runtime, agent, image, access, ImagePitches{rowPitch, slicePitch}, info);
}

Word addImage(Runtime& runtime, Word agent, const ImageDescriptor* given, Word data,
              std::optional<ImagePitches> pitches, Word* handle) {
  requireSomeAgent(agent);
  require(given != nullptr && data != 0);
  output(handle) = 0;
  const ImageDescriptor& descriptor = output(given);
  const Part& gpu = runtime.topology.agent(agent);
  // The recorded GPU has taken a recorded image, by rules that may be wider than these.
  if (!runtime.context.thread().repeatsTrace) {
    if (const Word refusal = checkSupport(gpu, descriptor, pitches)) return refusal;
    require(data % kImageAlignment == 0);
  }
  Image image{{}, &gpu, descriptor, layoutWith(descriptor, pitches), data, std::nullopt};
  // Kernels read these three on every GPU.
  image.resource[8] = descriptor.format.type;
  image.resource[9] = descriptor.format.order;
  image.resource[10] = static_cast<uint32_t>(descriptor.width);
  if (const std::shared_ptr<Allocation> allocation = runtime.memory.findAllocation(data))
    image.allocation = allocation;
  output(handle) = toWord(&runtime.images.add(std::make_unique<Image>(std::move(image))));
  return HSA_STATUS_SUCCESS;
}

Word createImage(Runtime& runtime, Word agent, const ImageDescriptor* image, Word data, uint32_t /*access*/,
                 Word* handle) {
  return addImage(runtime, agent, image, data, std::nullopt, handle);
}

Word createLinearImage(Runtime& runtime, Word agent, const ImageDescriptor* image, Word data,
                       uint32_t /*access*/, uint32_t layout, Word rowPitch, Word slicePitch, Word* handle) {
  requireLinear(agent, layout);
  return addImage(runtime, agent, image, data, ImagePitches{rowPitch, slicePitch}, handle);
}

void destroyImage(Runtime& runtime, Word agent, Word image) {
  requireSomeAgent(agent);
  runtime.images.erase(image);
}

// ROCr looks only at the coordinates that the image has.
ImageRegion regionIn(const Image& image, ImageRegion region) {
  for (unsigned axis = image.descriptor.dimensions(); axis < region.range.size(); ++axis) {
    region.offset.at(axis) = 0;
    region.range.at(axis) = 1;
  }
  region.range = image.clip(region.offset, region.range);
  return region;
}

// The memory that one import, export, copy or clearing touches. ROCr does these with kernels, which fault on
// memory that is not there. A recorded call is passed over instead, since a trace does not show the end of
// every image.
class ImageAccess {
 public:
  ImageAccess(Runtime& runtime, const Extent& extent) : runtime_(runtime), extent_(extent) {}

  Rows toHost(Rows side, std::string_view what) {
    const Word bytes = extent_.spanIn(side);
    const std::shared_ptr<Allocation> allocation = runtime_.memory.findAllocation(side.address);
    side.address = runtime_.memory.toHost(side.address);
    if (allocation ? !liesWithin(side.address, bytes, allocation->start, roundUpToPage(allocation->size))
                   : !isMapped(side.address, bytes))
      fail(rule::kInvalidCall, fmt::format("reaches beyond the end of {}", what));
    return side;
  }

  Rows toHost(const Image& image, const ImageCoordinates& origin) {
    const std::shared_ptr<Allocation> now = runtime_.memory.findAllocation(image.data);
    if (image.allocation && (!now || now != image.allocation->lock()))
      fail(rule::kUseAfterDestroy, "is given an image whose data has been freed");
    return toHost(image.at(origin), "an image's data");
  }

  bool isPossible() const { return !hasFailed_ && !extent_.empty(); }

 private:
  void fail(const char* rule, const std::string& problem) {
    hasFailed_ = true;
    Context& context = runtime_.context;
    if (extent_.empty() || context.thread().repeatsTrace) return;
    if (context.checksProtocol())
      context.reportViolation({rule,
                               fmt::format("{} {}", describe(context.site().function).name, problem),
                               {{"called", context.site()}}});
    throw Refusal{HSA_STATUS_ERROR_INVALID_ALLOCATION};
  }

  Runtime& runtime_;
  Extent extent_;
  bool hasFailed_ = false;
};

// From the program's memory into the image. The transfer is empty if it cannot be made.
Transfer planImport(Runtime& runtime, Word agent, Word handle, Word memory, ImagePitches pitches,
                    const ImageRegion* given) {
  requireSomeAgent(agent);
  require(memory != 0);
  const auto [width, height, depth] = output(given).range;
  const Image& image = runtime.images.get(handle);
  const ImageRegion region = regionIn(image, output(given));
  const ImageLayout layout(image.layout.elementBytes, {width, height, depth}, pitches.row, pitches.slice);
  const Extent extent = image.extentOf(region.range);
  ImageAccess access(runtime, extent);
  Transfer transfer{{access.toHost(image, region.offset)},
                    {access.toHost({memory, layout.rowPitch, layout.slicePitch}, "the program's memory")},
                    extent};
  return access.isPossible() ? transfer : Transfer{};
}

void importImage(Runtime& runtime, Word agent, Word memory, Word rowPitch, Word slicePitch, Word image,
                 const ImageRegion* region) {
  planImport(runtime, agent, image, memory, {rowPitch, slicePitch}, region).run();
}

void exportImage(Runtime& runtime, Word agent, Word image, Word memory, Word rowPitch, Word slicePitch,
                 const ImageRegion* region) {
  Transfer transfer = planImport(runtime, agent, image, memory, {rowPitch, slicePitch}, region);
  std::swap(transfer.to, transfer.from);
  transfer.run();
}

// The only two formats between which ROCr converts.
bool differInRgbCurve(const ImageFormat& one, const ImageFormat& other) {
  constexpr ImageFormat kLinear{HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8, HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA};
  constexpr ImageFormat kStandard{HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8, HSA_EXT_IMAGE_CHANNEL_ORDER_SRGBA};
  return (one == kLinear && other == kStandard) || (one == kStandard && other == kLinear);
}

void copyImage(Runtime& runtime, Word agent, Word sourceHandle, const ImageCoordinates* sourceOffset,
               Word destinationHandle, const ImageCoordinates* destinationOffset,
               const ImageCoordinates* range) {
  requireSomeAgent(agent);
  const Image& source = runtime.images.get(sourceHandle);
  const Image& destination = runtime.images.get(destinationHandle);
  const ImageRegion from = regionIn(source, {output(sourceOffset), output(range)});
  const ImageRegion to = regionIn(destination, {output(destinationOffset), from.range});
  const ImageFormat& format = destination.descriptor.format;
  const bool converts = differInRgbCurve(source.descriptor.format, format);
  require(source.agent == destination.agent && (source.descriptor.format == format || converts));
  if (source.extentOf(from.range).empty()) return;
  const Extent extent = destination.extentOf(to.range);
  ImageAccess access(runtime, extent);
  const Transfer transfer{
      {access.toHost(destination, to.offset)}, {access.toHost(source, from.offset)}, extent};
  if (!access.isPossible()) return;
  transfer.run();
  for (Word z = 0; converts && z < extent.slices; ++z) {
    for (Word y = 0; y < extent.rows; ++y)
      convertRgbCurve({toPointer<std::uint8_t>(transfer.to.row(y, z)), extent.rowBytes},
                      format.isStandardRgb());
  }
}

void clearImage(Runtime& runtime, Word agent, Word handle, const void* value, const ImageRegion* given) {
  requireSomeAgent(agent);
  if (value == nullptr) throw Refusal{HSA_STATUS_ERROR_INVALID_ARGUMENT};
  const Image& image = runtime.images.get(handle);
  const ImageRegion region = regionIn(image, output(given));
  // A depth is a single float.
  Colour colour{};
  std::memcpy(
      colour.data(), value,
      image.descriptor.format.order >= HSA_EXT_IMAGE_CHANNEL_ORDER_DEPTH ? sizeof(float) : sizeof colour);
  const Extent extent = image.extentOf(region.range);
  ImageAccess access(runtime, extent);
  const Rows side = access.toHost(image, region.offset);
  if (access.isPossible()) fillRows(side, extent, encodePixel(image.descriptor.format, colour));
}

// ROCr takes any modes, and only a kernel would show what they do.
void createSampler(Runtime& runtime, Word agent, const void* descriptor, Word* sampler) {
  requireSomeAgent(agent);
  require(descriptor != nullptr);
  output(sampler) = 0;
  require(hasImages(runtime.topology.gpu(agent)) || runtime.context.thread().repeatsTrace,
          HSA_STATUS_ERROR_INVALID_AGENT);
  output(sampler) = toWord(&runtime.samplers.add(std::make_unique<Sampler>()));
}

void destroySampler(Runtime& runtime, Word agent, Word sampler) {
  requireSomeAgent(agent);
  runtime.samplers.erase(sampler);
}

}  // namespace

void bindImageApi(Bindings& bindings) {
  using enum FunctionId;
  bindings.bind<hsa_ext_image_get_capability, getImageCapability>();
  bindings.bind<hsa_ext_image_get_capability_with_layout, getLinearImageCapability>();
  bindings.bind<hsa_ext_image_data_get_info, getImageDataInfo>();
  bindings.bind<hsa_ext_image_data_get_info_with_layout, getLinearImageDataInfo>();
  bindings.bind<hsa_ext_image_create, createImage>();
  bindings.bind<hsa_ext_image_create_with_layout, createLinearImage>();
  bindings.bind<hsa_ext_image_destroy, destroyImage>();
  bindings.bind<hsa_ext_image_import, importImage>();
  bindings.bind<hsa_ext_image_export, exportImage>();
  bindings.bind<hsa_ext_image_copy, copyImage>();
  bindings.bind<hsa_ext_image_clear, clearImage>();
  bindings.bind<hsa_ext_sampler_create, createSampler>();
  bindings.bind<hsa_ext_sampler_create_v2, createSampler>();
  bindings.bind<hsa_ext_sampler_destroy, destroySampler>();
}

}  // namespace hsareplay::mock
