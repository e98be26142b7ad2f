#include "mock_hsa/runtime/topology.h"

#include "mock_hsa/machine/rocr_choice.h"
#include "rocm/api/attributes.h"
#include "rocm/code/target.h"

namespace hsareplay::mock {
namespace {

using trace::attributeOf;

hsa_status_t invalidStatusOf(Domain domain) {
  switch (domain) {
    case Domain::Agent: return HSA_STATUS_ERROR_INVALID_AGENT;
    case Domain::Cache: return HSA_STATUS_ERROR_INVALID_CACHE;
    case Domain::Isa: return HSA_STATUS_ERROR_INVALID_ISA;
    case Domain::Wavefront: return HSA_STATUS_ERROR_INVALID_WAVEFRONT;
    case Domain::Region: return HSA_STATUS_ERROR_INVALID_REGION;
    default: return kInvalidPool;
  }
}

bool isMemory(Domain domain) { return domain == Domain::Region || domain == Domain::Pool; }

// What ROCr clears before it writes a name. A UUID gets its terminator only.
std::size_t clearedBytes(const fb::EntityT& entity, const AttributeInfo& info) {
  constexpr std::size_t kNameBytes = 64;
  if (info.type != Type::Char || info.lengthAttribute || info.bytes() < kNameBytes) return 0;
  const Bytes device = attributeOf(entity, HSA_AGENT_INFO_DEVICE).value_or(Bytes{});
  const bool oneShort =
      info.id <= HSA_AGENT_INFO_VENDOR_NAME && elementOf(device, Type::U32) == HSA_DEVICE_TYPE_GPU;
  return oneShort ? kNameBytes - 1 : kNameBytes;
}

// For a few arrays, ROCr writes only some zeros at the start, and the rest stays as the program had it.
// rocminfo therefore shows an NPU with the caches of the GPU before it.
std::size_t writtenBytes(const fb::EntityT& entity, const AttributeInfo& info, Bytes stored) {
  if (info.domain != Domain::Agent || info.type != Type::U32 || info.count == 1 ||
      std::ranges::any_of(stored, [](std::uint8_t byte) { return byte != 0; }))
    return info.bytes();
  const Word device = elementOf(attributeOf(entity, HSA_AGENT_INFO_DEVICE).value_or(Bytes{}), Type::U32);
  if (device == HSA_DEVICE_TYPE_CPU || (device == HSA_DEVICE_TYPE_GPU && !info.name.starts_with("IMAGE_")))
    return info.bytes();
  return info.id == HSA_AGENT_INFO_GRID_MAX_DIM ? 3 * sizeof(std::uint16_t) : sizeof(std::uint32_t);
}

// ROCr decides whether it has virtual memory only after it has loaded its tools, so the recorder is always
// told that it has none. Exporting a dmabuf, which virtual memory is built on, is the nearest thing that it
// is told.
void inferVirtualMemory(fb::EntityT& system) {
  constexpr std::uint32_t kDmabufSupported = 0x204;
  constexpr std::uint32_t kVirtualMemorySupported = 0x205;
  const std::optional<Bytes> dmabuf = attributeOf(system, kDmabufSupported);
  if (dmabuf && elementOf(*dmabuf, Type::Bool) != 0 && attributeOf(system, kVirtualMemorySupported))
    trace::setAttribute(system, kVirtualMemorySupported, *dmabuf);
}

}  // namespace

Bytes Part::bytes(Domain domain, Word attribute) const {
  const auto entity = attributes.find(domain);
  return entity == attributes.end() ? Bytes{} : attributeOf(entity->second, attribute).value_or(Bytes{});
}

Word Part::number(Domain domain, Word attribute) const {
  const Bytes stored = bytes(domain, attribute);
  Word value = 0;
  std::copy_n(stored.begin(), std::min(stored.size(), sizeof value), reinterpret_cast<std::uint8_t*>(&value));
  return value;
}

Part& Topology::addPart() {
  Part& part = storage_.emplace_back();
  part.ordinal = storage_.size();
  return *(byHandle_[part.handle()] = &part);
}

Topology::Topology(const trace::Machine& machine) : rocr_(rocrOf(machine)), system_(&addPart()) {
  byRecordedHandle_[0] = system_;
  for (fb::EntityT entity : machine.entities) {
    const Domain domain = trace::domainOf(entity);
    const auto parent = byRecordedHandle_.find(entity.parent);
    if (parent == byRecordedHandle_.end()) continue;
    Part*& part = byRecordedHandle_[entity.handle];
    if (part == nullptr) part = &addPart();
    for (auto& attribute : entity.attributes) {
      const AttributeInfo* info = findAttribute(domain, attribute->id);
      if (info != nullptr && info->type == Type::Char) attribute->value.push_back(0);
    }
    if (domain == Domain::System) inferVirtualMemory(entity);
    if (domain == Domain::Link) {
      links_[{parent->second, part}] = std::move(entity);
      continue;
    }
    // A GPU lists the host's regions too, but a pool only ever appears under its owner.
    if (part->owner == nullptr || domain == Domain::Pool) part->owner = parent->second;
    std::vector<Word>& siblings = parent->second->parts[domain];
    if (domain != Domain::System && entity.ordinal == siblings.size()) siblings.push_back(part->handle());
    part->attributes[domain] = std::move(entity);
  }
}

const Part* Topology::find(Domain domain, Word handle) const {
  const auto found = byHandle_.find(handle);
  if (found == byHandle_.end()) return nullptr;
  const auto& has = found->second->attributes;
  const bool fits = has.contains(domain) ||
                    (isMemory(domain) && (has.contains(Domain::Region) || has.contains(Domain::Pool)));
  return fits ? found->second : nullptr;
}

const Part& Topology::get(Domain domain, Word handle) const {
  const Part* part = find(domain, handle);
  if (part == nullptr) throw Refusal{invalidStatusOf(domain)};
  return *part;
}

const Part& Topology::gpu(Word handle) const {
  const Part& part = agent(handle);
  require(part.isGpu(), HSA_STATUS_ERROR_INVALID_AGENT);
  return part;
}

const Part& Topology::firstCpu() const {
  for (const Word handle : agents()) {
    if (agent(handle).isCpu()) return agent(handle);
  }
  throw Refusal{HSA_STATUS_ERROR_INVALID_AGENT};
}

bool Topology::areXgmiPeers(const Part& from, const Part& to) const {
  constexpr std::size_t kTypeInLinkInfo = 5;
  const auto pools = to.parts.find(Domain::Pool);
  if (&from == &to || !from.isGpu() || !to.isGpu() || pools == to.parts.end() || pools->second.empty())
    return false;
  const auto link = links_.find({&from, find(Domain::Pool, pools->second.front())});
  if (link == links_.end()) return false;
  const Bytes info = attributeOf(link->second, HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO).value_or(Bytes{});
  return elementOf(info, Type::U32, kTypeInLinkInfo) == HSA_AMD_LINK_INFO_TYPE_XGMI;
}

void Topology::write(const fb::EntityT& entity, Word attribute, void* value) const {
  const std::optional<Bytes> stored = attributeOf(entity, attribute);
  const AttributeInfo* info = findAttribute(trace::domainOf(entity), attribute);
  if (!stored || info == nullptr) throw Refusal{HSA_STATUS_ERROR_INVALID_ARGUMENT};
  auto* out = static_cast<std::uint8_t*>(value);

  if (info->indirect) {
    *static_cast<const void**>(value) = stored->data();
  } else if (isHandle(info->type)) {
    const auto part = byRecordedHandle_.find(elementOf(*stored, info->type));
    const Word handle =
        part == byRecordedHandle_.end() || part->second == system_ ? 0 : part->second->handle();
    std::memcpy(out, &handle, sizeof handle);
  } else if (info->type == Type::Address) {
    // Such as the registers that flush the host's writes: somewhere harmless, or null as recorded.
    static std::array<Word, 2> registers;
    for (std::size_t i = 0; i < info->count; ++i) {
      const Word address = elementOf(*stored, Type::Address, i) == 0 ? 0 : toWord(&registers.at(i));
      std::memcpy(out + i * sizeof address, &address, sizeof address);
    }
  } else {
    const std::size_t room =
        info->lengthAttribute
            ? elementOf(attributeOf(entity, *info->lengthAttribute).value_or(Bytes{}), Type::U32)
            : writtenBytes(entity, *info, *stored);
    std::fill_n(out, clearedBytes(entity, *info), 0);
    std::copy_n(stored->begin(), std::min(room, stored->size()), out);
  }
}

void Topology::answer(const Part& part, Domain domain, Word attribute, void* value) const {
  auto entity = part.attributes.find(domain);
  // ROCr answers for a pool that it does not list as a region, and the other way round.
  if (entity == part.attributes.end() && isMemory(domain)) entity = part.attributes.begin();
  require(entity != part.attributes.end());
  write(entity->second, attribute, value);
}

void Topology::answerLink(const Part& agent, const Part& pool, Word attribute, void* value) const {
  const auto link = links_.find({&agent, &pool});
  require(link != links_.end());
  write(link->second, attribute, value);
}

const Part& Topology::isaNamed(const std::string& name) {
  const Part* model = nullptr;
  for (const Part& part : storage_) {
    if (!part.attributes.contains(Domain::Isa)) continue;
    if (part.text(Domain::Isa, HSA_ISA_INFO_NAME) == name) return part;
    if (model == nullptr) model = &part;
  }
  const std::optional<Target> target = Target::parse(name);
  if (model == nullptr || !target) throw Refusal{HSA_STATUS_ERROR_INVALID_ISA_NAME};
  const std::uint32_t lanes =
      rocr_.reportsWave32Isas && Processor::named(target->processor).isRdna() ? 32 : 64;
  Part& wavefront = addPart();
  fb::EntityT& wavefrontEntity = wavefront.attributes[Domain::Wavefront];
  wavefrontEntity.domain = static_cast<std::uint8_t>(Domain::Wavefront);
  trace::setAttribute(wavefrontEntity, HSA_WAVEFRONT_INFO_SIZE, bytesOf(std::span(&lanes, 1)));
  Part& isa = addPart();
  isa.parts[Domain::Wavefront].assign(1, wavefront.handle());
  fb::EntityT& entity = isa.attributes[Domain::Isa] = model->attributes.at(Domain::Isa);
  const auto length = static_cast<std::uint32_t>(name.size() + 1);
  trace::setAttribute(entity, HSA_ISA_INFO_NAME, bytesOf(std::string_view(name.c_str(), length)));
  trace::setAttribute(entity, HSA_ISA_INFO_NAME_LENGTH, bytesOf(std::span(&length, 1)));
  return isa;
}

}  // namespace hsareplay::mock
