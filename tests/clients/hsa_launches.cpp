// Launches kernels of any code object, one after another, each on the next of so many queues.
// Usage: hsa_launches CODE_OBJECT LIST [QUEUES]
// A line of the list is: GRID_X Y Z GROUP_X Y Z DYNAMIC_LDS SYMBOL. It waits for the last launch alone.
#include <fstream>
#include <string>
#include <vector>

#include "hsa_client.h"

int main(int argc, char** argv) {
  using namespace client;
  EXPECT(argc >= 3);
  start();
  const hsa_executable_t executable = loadExecutable(argv[1]).executable;
  std::vector<hsa_queue_t*> queues(argc > 3 ? std::stoul(argv[3]) : 1);
  for (hsa_queue_t*& queue : queues) queue = createQueue();

  std::ifstream list(argv[2]);
  hsa_kernel_dispatch_packet_t packet{};
  packet.setup = 3;
  size_t launches = 0;
  for (std::string name; list >> packet.grid_size_x >> packet.grid_size_y >> packet.grid_size_z >>
                             packet.workgroup_size_x >> packet.workgroup_size_y >> packet.workgroup_size_z >>
                             packet.group_segment_size >> std::ws &&
                         std::getline(list, name);) {
    hsa_executable_symbol_t symbol;
    uint32_t staticLds = 0;
    OK(hsa_executable_get_symbol_by_name(executable, (name + ".kd").c_str(), &gpu, &symbol));
    OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                                      &packet.kernel_object));
    OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE,
                                      &staticLds));
    packet.group_segment_size += staticLds;
    submit(queues[launches++ % queues.size()], HSA_PACKET_TYPE_KERNEL_DISPATCH, packet);
  }
  EXPECT(launches > 0);
  const hsa_signal_t done = createSignal(1);
  submit(queues[(launches - 1) % queues.size()], HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, done));
  await(done);
  OK(hsa_shut_down());
}
