// Says what the runtime knows of its machine, as lines of the form KEY=VALUE. Agents go by their places.
// Usage: hsa_machine describe|try_out|copy_past_blocked|use_npu_memory [LIBRARY...]
// The libraries are loaded first. Newer functions are looked up by name, so this program imports none.
#include <dlfcn.h>

#include <array>
#include <string>
#include <vector>

#include "tests/clients/hsa_client.h"

namespace {

using std::to_string;

void say(const std::string& key, const std::string& value) {
  std::printf("%s=%s\n", key.c_str(), value.c_str());
}

template <class... Arguments>
hsa_status_t callByName(const char* name, Arguments... arguments) {
  auto* function = reinterpret_cast<hsa_status_t (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name));
  return function != nullptr ? function(arguments...) : HSA_STATUS_ERROR_FATAL;
}

template <class Item>
hsa_status_t append(Item item, void* items) {
  static_cast<std::vector<Item>*>(items)->push_back(item);
  return HSA_STATUS_SUCCESS;
}

template <class Item>
std::vector<Item> partsOf(hsa_agent_t agent,
                          hsa_status_t (*iterate)(hsa_agent_t, hsa_status_t (*)(Item, void*), void*)) {
  std::vector<Item> items;
  OK(iterate(agent, append<Item>, &items));
  return items;
}

std::string hexOf(uint64_t number) {
  std::array<char, 20> text{};
  (void)std::snprintf(text.data(), text.size(), "%#lx", number);
  return text.data();
}

// The bytes that a query wrote, in hexadecimal groups of at most eight, or "refused".
template <class Query>
std::string answerOf(Query query) {
  constexpr unsigned char kUntouched = 0xa5;
  std::array<unsigned char, 256> bytes{};
  bytes.fill(kUntouched);
  if (query(bytes.data()) != HSA_STATUS_SUCCESS) return "refused";
  size_t size = bytes.size();
  while (size > 0 && bytes.at(size - 1) == kUntouched) --size;
  std::string text = to_string(size) + ':';
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes.at(at), std::min(sizeof word, size - at));
    text += ' ' + hexOf(word);
  }
  return text;
}

hsa_device_type_t kindOf(hsa_agent_t agent) {
  hsa_device_type_t kind{};
  OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &kind));
  return kind;
}

void describeIsas(const std::string& key, hsa_agent_t agent) {
  const std::vector<hsa_isa_t> isas = partsOf(agent, hsa_agent_iterate_isas);
  std::string names;
  std::string compatible;
  for (const hsa_isa_t isa : isas) {
    std::array<char, 128> name{};
    OK(hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name.data()));
    names += std::string(names.empty() ? "" : " ") + (std::strstr(name.data(), "--") + 2);
    bool fits = false;
    OK(hsa_isa_compatible(isa, isas.front(), &fits));
    compatible += to_string(fits);
    say(key + "isa_grid",
        answerOf([&](void* value) { return hsa_isa_get_info_alt(isa, HSA_ISA_INFO_GRID_MAX_DIM, value); }));
  }
  say(key + "isas", names);
  say(key + "compatible", compatible);
}

void describeAgent(const std::string& key, hsa_agent_t agent) {
  std::array<char, 64> name{};
  OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_NAME, name.data()));
  say(key + "name", name.data());
  say(key + "kind", to_string(kindOf(agent)));
  const auto ask = [&](uint32_t id) {
    return answerOf([&](void* value) { return callByName("hsa_agent_get_info", agent, id, value); });
  };
  for (const uint32_t id : {0x9, 0x12, 0x3003, 0x300d, 0xa000, 0xa002, 0xa010, 0xa013, 0xa015})
    say(key + hexOf(id), ask(id));
  for (uint32_t id = 0xa107; id <= 0xa125; ++id) {
    // That one is a handle.
    if (id != 0xa113) say(key + hexOf(id), ask(id));
  }
  std::vector<hsa_cache_t> caches;
  say(key + "caches", hexOf(hsa_agent_iterate_caches(agent, append<hsa_cache_t>, &caches)));
  describeIsas(key, agent);

  std::string flags;
  for (const hsa_amd_memory_pool_t pool : partsOf(agent, hsa_amd_agent_iterate_memory_pools)) {
    hsa_amd_segment_t segment{};
    uint64_t value = 0;
    OK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment));
    const bool isGroup = segment == HSA_AMD_SEGMENT_GROUP;
    OK(hsa_amd_memory_pool_get_info(
        pool, isGroup ? HSA_AMD_MEMORY_POOL_INFO_SIZE : HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &value));
    if (isGroup) say(key + "lds", to_string(value / 1024));
    if (!isGroup) flags += (flags.empty() ? "" : " ") + to_string(value);
  }
  say(key + "pools", flags);
}

// The engines that take a copy, as a mask.
uint32_t acceptedEngines(hsa_agent_t from, hsa_agent_t to) {
  static char* const memory = client::allocate(client::hostMemory(), 2);
  uint32_t accepted = 0;
  for (uint32_t engine = 1; engine < 1 << 17; engine <<= 1) {
    const hsa_signal_t done = client::createSignal(1);
    if (callByName("hsa_amd_memory_async_copy_on_engine", memory, to, memory + 1, from, size_t{1}, 0, nullptr,
                   done, engine, false) == HSA_STATUS_SUCCESS) {
      accepted |= engine;
      client::await(done);
    }
    OK(hsa_signal_destroy(done));
  }
  return accepted;
}

void describeRoute(const std::string& key, hsa_agent_t from, hsa_agent_t to) {
  for (const auto& [label, function] : {std::pair{"free", "hsa_amd_memory_copy_engine_status"},
                                        {"preferred", "hsa_amd_memory_get_preferred_copy_engine"}}) {
    uint32_t mask = 0;
    const hsa_status_t status = callByName(function, to, from, &mask);
    say(key + label, status == HSA_STATUS_SUCCESS ? hexOf(mask) : "error " + hexOf(status));
  }
  const std::vector<hsa_amd_memory_pool_t> pools = partsOf(to, hsa_amd_agent_iterate_memory_pools);
  if (pools.empty()) return;
  hsa_amd_memory_pool_link_info_t link{};
  OK(hsa_amd_agent_memory_pool_get_info(from, pools.front(), HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO,
                                        &link));
  say(key + "link", "type " + to_string(link.link_type) + ", distance " + to_string(link.numa_distance) +
                        ", " + to_string(link.max_bandwidth) + " MB/s" +
                        (link.atomic_support_64bit ? ", atomics" : ""));
}

void describe(const std::vector<hsa_agent_t>& agents) {
  for (uint32_t id = 0x203; id <= 0x20b; ++id)
    say(hexOf(id), answerOf([&](void* value) { return callByName("hsa_system_get_info", id, value); }));
  for (size_t i = 0; i < agents.size(); ++i) {
    describeAgent(to_string(i) + '.', agents[i]);
    for (size_t j = 0; j < agents.size(); ++j)
      describeRoute(to_string(i) + '>' + to_string(j) + '.', agents[i], agents[j]);
  }
}

// Changes the last GPU, and tries each engine between the first agent and the last two.
void tryOut(const std::vector<hsa_agent_t>& agents) {
  for (const uint64_t limit : {uint64_t{1} << 20, uint64_t{1} << 50}) {
    const hsa_status_t status = callByName("hsa_amd_agent_set_async_scratch_limit", client::gpu, limit);
    say("scratch " + hexOf(limit), hexOf(status) + ", " + answerOf([](void* value) {
                                     return callByName("hsa_agent_get_info", client::gpu, 0xa117, value);
                                   }));
  }
  const size_t last = agents.size() - 1;
  for (const auto& [from, to] : {std::pair{size_t{0}, last}, {last, 0}, {last - 1, last}})
    say(to_string(from) + '>' + to_string(to) + ".accepted",
        hexOf(acceptedEngines(agents[from], agents[to])));
  const hsa_signal_t done = client::createSignal(1);
  char* const memory = client::allocate(client::hostMemory(), 2);
  const hsa_status_t status =
      hsa_amd_memory_async_copy(memory, agents[last], memory + 1, agents[0], 1, 0, nullptr, done);
  if (status == HSA_STATUS_SUCCESS) client::await(done);
  say("copy to last", hexOf(status));
}

// The first GPU's copy to the second waits for its copies to all the other agents, which are made later.
void copyPastBlocked(const std::vector<hsa_agent_t>& agents) {
  char* const memory = client::allocate(client::hostMemory(), 2);
  const hsa_signal_t others = client::createSignal(static_cast<hsa_signal_value_t>(agents.size() - 2));
  const hsa_signal_t done = client::createSignal(1);
  OK(hsa_amd_memory_async_copy(memory, agents.at(2), memory + 1, agents[1], 1, 1, &others, done));
  for (size_t to = 0; to < agents.size(); ++to) {
    if (to != 1 && to != 2)
      OK(hsa_amd_memory_async_copy(memory, agents[to], memory + 1, agents[1], 1, 0, nullptr, others));
  }
  client::await(done);
}

}  // namespace

int main(int argc, char** argv) {
  EXPECT(argc >= 2);
  for (int i = 2; i < argc; ++i) EXPECT(dlopen(argv[i], RTLD_LAZY) != nullptr);
  OK(hsa_init());
  std::vector<hsa_agent_t> agents;
  OK(hsa_iterate_agents(append<hsa_agent_t>, &agents));
  client::cpu = agents.front();
  for (const hsa_agent_t agent : agents) {
    if (kindOf(agent) == HSA_DEVICE_TYPE_GPU) client::gpu = agent;
  }
  const std::string mode = argv[1];
  if (mode == "describe" || mode == "try_out") describe(agents);
  if (mode == "try_out") tryOut(agents);
  if (mode == "copy_past_blocked") copyPastBlocked(agents);
  if (mode == "use_npu_memory") {
    void* memory = nullptr;
    OK(hsa_amd_memory_pool_allocate(partsOf(agents.back(), hsa_amd_agent_iterate_memory_pools).at(0), 1, 0,
                                    &memory));
  }
  OK(hsa_shut_down());
}
