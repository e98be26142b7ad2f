#include "rocm/gpu/counter_events.h"

#include <array>

namespace hsareplay::inline rocm {
namespace {

constexpr CounterBlock kGrbm{"GRBM", HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_GRBM, 2, false};
constexpr CounterBlock kSq{"SQ", HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_SQ, 8, false};
constexpr CounterBlock kTa{"TA", HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_TA, 2, true};
constexpr CounterBlock kTcp{"TCP", HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_TCP, 4, true};
constexpr CounterBlock kTcc{"TCC", HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_TCC, 4, true};
constexpr CounterBlock kGl2c{"GL2C", HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_GL2C, 4, true};

constexpr int kNo = -1;

struct EventRow {
  std::string_view name;
  const CounterBlock& block;
  std::array<int, static_cast<std::size_t>(CounterSet::kUnknown)> selects;
  std::string_view meaning;
};

// clang-format off
constexpr EventRow kEventRows[] = {
  //                                       8    9  906  908  90a  94x   10   11
  {"GRBM_COUNT",              kGrbm, {  0,   0,   0,   0,   0,   0,   0,   0}, "Clock cycles"},
  {"GRBM_GUI_ACTIVE",         kGrbm, {  2,   2,   2,   2,   2,   2,   2,   2}, "Cycles in which the GPU had work"},
  {"SQ_BUSY_CYCLES",          kSq,   {kNo, kNo, kNo, kNo,   3,   3,   3,   3}, "Cycles in which a sequencer had waves"},
  {"SQ_WAVES",                kSq,   {  4,   4,   4,   4,   4,   4,   4,   4}, "Waves launched"},
  {"SQ_WAVE_CYCLES",          kSq,   {kNo, kNo, kNo, kNo,  74,  79,  26,  24}, "The waves' lifetimes, summed"},
  {"SQ_INSTS",                kSq,   {kNo, kNo, kNo, kNo,  25,  25, kNo, kNo}, "Instructions of all kinds"},
  {"SQ_INSTS_VALU",           kSq,   { 26,  26,  26,  26,  26,  26,  64,  62}, "Vector ALU instructions"},
  {"SQ_INSTS_MFMA",           kSq,   {kNo, kNo, kNo, kNo,  52,  56, kNo, kNo}, "Matrix instructions"},
  {"SQ_INSTS_VMEM_WR",        kSq,   { 27,  27,  27,  28,  53,  57, kNo, kNo}, "Vector memory writes, flat ones too"},
  {"SQ_INSTS_VMEM_RD",        kSq,   { 28,  28,  28,  29,  54,  58, kNo, kNo}, "Vector memory reads, flat ones too"},
  {"SQ_INSTS_VMEM",           kSq,   {kNo, kNo, kNo, kNo,  55,  59, kNo, kNo}, "Vector memory instructions"},
  {"SQ_INSTS_TEX_LOAD",       kSq,   {kNo, kNo, kNo, kNo, kNo, kNo,  69,  66}, "Buffer and image loads"},
  {"SQ_INSTS_TEX_STORE",      kSq,   {kNo, kNo, kNo, kNo, kNo, kNo,  70,  67}, "Buffer and image stores"},
  {"SQ_INSTS_SALU",           kSq,   { 30,  30,  30,  31,  56,  60,  60,  58}, "Scalar ALU instructions"},
  {"SQ_INSTS_SMEM",           kSq,   { 31,  31,  31,  32,  57,  61,  61,  59}, "Scalar memory instructions"},
  {"SQ_INSTS_FLAT",           kSq,   { 32,  32,  32,  33,  58,  62,  57,  56}, "Flat instructions"},
  {"SQ_INSTS_FLAT_LDS_ONLY",  kSq,   { 33,  33,  33,  34,  59, kNo, kNo, kNo}, "Flat instructions that reached only LDS"},
  {"SQ_INSTS_LDS",            kSq,   { 34,  34,  34,  35,  60,  65,  59,  57}, "LDS instructions"},
  {"SQ_INSTS_GDS",            kSq,   { 35,  35,  35,  36,  61,  66,  55,  54}, "GDS instructions"},
  {"SQ_INSTS_BRANCH",         kSq,   {kNo, kNo, kNo, kNo,  64,  69, kNo, kNo}, "Branches"},
  {"SQ_WAIT_ANY",             kSq,   {kNo, kNo, kNo, kNo,  85,  90,  37,  35}, "Time that waves waited for anything"},
  {"SQ_WAIT_INST_ANY",        kSq,   {kNo, kNo, kNo, kNo,  88,  93,  28,  26}, "Time that waves waited to issue"},
  {"SQ_WAIT_INST_LDS",        kSq,   { 61,  63,  63,  64,  91,  96,  31,  29}, "Time that waves waited to issue to LDS"},
  {"SQ_ACTIVE_INST_VALU",     kSq,   { 69,  71,  71,  72,  99, 104, kNo, kNo}, "Time on vector ALU instructions, in 4 cycles"},
  {"SQ_INST_CYCLES_SALU",     kSq,   { 86,  84,  84,  85, 112, 117, kNo, kNo}, "Time on scalar ALU instructions, in 4 cycles"},
  {"SQ_THREAD_CYCLES_VALU",   kSq,   { 89,  85,  85,  86, 113, 118, kNo, kNo}, "Vector ALU time, times the active lanes"},
  {"SQ_LDS_BANK_CONFLICT",    kSq,   { 97,  93,  93,  94, 121, 126, kNo, kNo}, "Cycles lost to LDS bank conflicts"},
  {"SQC_LDS_BANK_CONFLICT",   kSq,   {kNo, kNo, kNo, kNo, kNo, kNo, 285, 256}, "Cycles lost to LDS bank conflicts"},
  {"SQC_LDS_IDX_ACTIVE",      kSq,   {kNo, kNo, kNo, kNo, kNo, kNo, 290, 261}, "Cycles on indexed LDS operations"},
  {"TA_TA_BUSY",              kTa,   { 15,  15,  15,  15,  15,  13,  15,  15}, "Cycles in which the address unit had work"},
  {"TA_FLAT_READ_WAVEFRONTS", kTa,   {101, 101, 101, 101, 101,  52, kNo, kNo}, "Flat reads through the address unit"},
  {"TA_FLAT_WRITE_WAVEFRONTS", kTa,  {102, 102, 102, 102, 102,  53, kNo, kNo}, "Flat writes through the address unit"},
  {"TCP_TCP_TA_DATA_STALL_CYCLES", kTcp, {3, 6,   6,   6,   6,   6, kNo, kNo}, "Cycles in which L1 held up the address unit"},
  {"TCC_REQ",                 kTcc,  {kNo, kNo, kNo, kNo,   3,   3, kNo, kNo}, "L2 requests"},
  {"TCC_READ",                kTcc,  {kNo, kNo, kNo, kNo,  12,  12, kNo, kNo}, "L2 reads"},
  {"TCC_WRITE",               kTcc,  {kNo, kNo, kNo, kNo,  13,  13, kNo, kNo}, "L2 writes"},
  {"TCC_HIT",                 kTcc,  { 18,  20,  20,  17,  17,  17, kNo, kNo}, "L2 hits"},
  {"TCC_MISS",                kTcc,  { 19,  22,  22,  19,  19,  19, kNo, kNo}, "L2 misses"},
  {"TCC_MC_RDREQ",            kTcc,  { 35, kNo, kNo, kNo, kNo, kNo, kNo, kNo}, "32-byte reads from memory"},
  {"TCC_MC_WRREQ",            kTcc,  { 26, kNo, kNo, kNo, kNo, kNo, kNo, kNo}, "32-byte writes to memory"},
  {"TCC_MC_WRREQ_STALL",      kTcc,  { 28, kNo, kNo, kNo, kNo, kNo, kNo, kNo}, "Cycles in which a write to memory waited"},
  {"TCC_EA_RDREQ",            kTcc,  {kNo,  41,  41,  38,  38, kNo, kNo, kNo}, "Reads from memory"},
  {"TCC_EA_RDREQ_32B",        kTcc,  {kNo,  42,  42,  39,  39, kNo, kNo, kNo}, "Those of 32 bytes"},
  {"TCC_EA_WRREQ",            kTcc,  {kNo,  29,  29,  26,  26, kNo, kNo, kNo}, "Writes to memory"},
  {"TCC_EA_WRREQ_64B",        kTcc,  {kNo,  30,  30,  27,  27, kNo, kNo, kNo}, "Those of 64 bytes"},
  {"TCC_EA_WRREQ_STALL",      kTcc,  {kNo,  33,  33,  30,  30, kNo, kNo, kNo}, "Cycles in which a write to memory waited"},
  {"TCC_EA0_RDREQ",           kTcc,  {kNo, kNo, kNo, kNo, kNo,  38, kNo, kNo}, "Reads from memory"},
  {"TCC_EA0_RDREQ_32B",       kTcc,  {kNo, kNo, kNo, kNo, kNo,  39, kNo, kNo}, "Those of 32 bytes"},
  {"TCC_EA0_WRREQ",           kTcc,  {kNo, kNo, kNo, kNo, kNo,  26, kNo, kNo}, "Writes to memory"},
  {"TCC_EA0_WRREQ_64B",       kTcc,  {kNo, kNo, kNo, kNo, kNo,  27, kNo, kNo}, "Those of 64 bytes"},
  {"TCC_EA0_WRREQ_STALL",     kTcc,  {kNo, kNo, kNo, kNo, kNo,  30, kNo, kNo}, "Cycles in which a write to memory waited"},
  {"TCC_EA1_RDREQ",           kTcc,  {kNo, kNo, 267, kNo, kNo, kNo, kNo, kNo}, "Reads from memory by the second channel"},
  {"TCC_EA1_RDREQ_32B",       kTcc,  {kNo, kNo, 268, kNo, kNo, kNo, kNo, kNo}, "Those of 32 bytes"},
  {"TCC_EA1_WRREQ",           kTcc,  {kNo, kNo, 256, kNo, kNo, kNo, kNo, kNo}, "Writes to memory by the second channel"},
  {"TCC_EA1_WRREQ_64B",       kTcc,  {kNo, kNo, 257, kNo, kNo, kNo, kNo, kNo}, "Those of 64 bytes"},
  {"GL2C_HIT",                kGl2c, {kNo, kNo, kNo, kNo, kNo, kNo,  42,  42}, "L2 hits"},
  {"GL2C_MISS",               kGl2c, {kNo, kNo, kNo, kNo, kNo, kNo,  43,  43}, "L2 misses"},
  {"GL2C_MC_WRREQ",           kGl2c, {kNo, kNo, kNo, kNo, kNo, kNo,  83,  83}, "Writes to memory"},
  {"GL2C_EA_WRREQ_64B",       kGl2c, {kNo, kNo, kNo, kNo, kNo, kNo,  85,  85}, "Those of 64 bytes"},
  {"GL2C_MC_WRREQ_STALL",     kGl2c, {kNo, kNo, kNo, kNo, kNo, kNo,  88,  88}, "Cycles in which a write to memory waited"},
  {"GL2C_MC_RDREQ",           kGl2c, {kNo, kNo, kNo, kNo, kNo, kNo,  96,  96}, "Reads from memory"},
  {"GL2C_EA_RDREQ_32B",       kGl2c, {kNo, kNo, kNo, kNo, kNo, kNo,  99,  99}, "Those of 32 bytes"},
  {"GL2C_EA_RDREQ_64B",       kGl2c, {kNo, kNo, kNo, kNo, kNo, kNo, 100, 100}, "Those of 64 bytes"},
  {"GL2C_EA_RDREQ_96B",       kGl2c, {kNo, kNo, kNo, kNo, kNo, kNo, 101, 101}, "Those of 96 bytes"},
  {"GL2C_EA_RDREQ_128B",      kGl2c, {kNo, kNo, kNo, kNo, kNo, kNo, 102, 102}, "Those of 128 bytes"},
};
// clang-format on

}  // namespace

std::vector<CounterEvent> counterEventsOf(Processor processor) {
  std::vector<CounterEvent> events;
  const auto column = static_cast<std::size_t>(processor.counters);
  for (const EventRow& row : kEventRows) {
    if (column < row.selects.size() && row.selects.at(column) != kNo)
      events.push_back({row.name, &row.block, static_cast<unsigned>(row.selects.at(column)), row.meaning});
  }
  return events;
}

}  // namespace hsareplay::inline rocm
