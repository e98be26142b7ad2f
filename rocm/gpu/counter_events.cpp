#include "rocm/gpu/counter_events.h"

#include <array>

namespace hsareplay::inline rocm {
namespace {

// The processor lacks the event, or its number is not known.
constexpr int kNo = -1;

template <std::size_t Columns>
struct EventRow {
  std::string_view name;
  std::string_view block;
  std::array<int, Columns> selects;
  std::string_view meaning;
};

// clang-format off
constexpr EventRow<static_cast<std::size_t>(CounterSet::kUnknown)> kBasicEvents[] = {
  //                                          8    9  906  908  90a  94x  950   10   11   12
  {"GRBM_COUNT",                   "GRBM", {  0,   0,   0,   0,   0,   0,   0,   0,   0,   0}, "Clock cycles"},
  {"GRBM_GUI_ACTIVE",              "GRBM", {  2,   2,   2,   2,   2,   2,   2,   2,   2,   2}, "Cycles in which the GPU had work"},
  {"SQ_BUSY_CYCLES",               "SQ",   {kNo, kNo, kNo, kNo,   3,   3,   3,   3,   3,   3}, "Cycles in which a sequencer had waves"},
  {"SQ_WAVES",                     "SQ",   {  4,   4,   4,   4,   4,   4,   4,   4,   4,   4}, "Waves launched"},
  {"SQ_WAVE_CYCLES",               "SQ",   {kNo, kNo, kNo, kNo,  74,  79,  95,  26,  24,  24}, "The waves' lifetimes, summed"},
  {"SQ_INSTS",                     "SQ",   {kNo, kNo, kNo, kNo,  25,  25,  25, kNo, kNo, kNo}, "Instructions of all kinds"},
  {"SQ_INSTS_VALU",                "SQ",   { 26,  26,  26,  26,  26,  26,  26,  64,  62,  50}, "Vector ALU instructions"},
  {"SQ_INSTS_MFMA",                "SQ",   {kNo, kNo, kNo, kNo,  52,  56,  58, kNo, kNo, kNo}, "Matrix instructions"},
  {"SQ_INSTS_VMEM_WR",             "SQ",   { 27,  27,  27,  28,  53,  57,  59, kNo, kNo, kNo}, "Vector memory writes, flat ones too"},
  {"SQ_INSTS_VMEM_RD",             "SQ",   { 28,  28,  28,  29,  54,  58,  60, kNo, kNo, kNo}, "Vector memory reads, flat ones too"},
  {"SQ_INSTS_VMEM",                "SQ",   {kNo, kNo, kNo, kNo,  55,  59,  61, kNo, kNo, kNo}, "Vector memory instructions"},
  {"SQ_INSTS_TEX_LOAD",            "SQ",   {kNo, kNo, kNo, kNo, kNo, kNo, kNo,  69,  66,  54}, "Buffer and image loads"},
  {"SQ_INSTS_TEX_STORE",           "SQ",   {kNo, kNo, kNo, kNo, kNo, kNo, kNo,  70,  67,  55}, "Buffer and image stores"},
  {"SQ_INSTS_SALU",                "SQ",   { 30,  30,  30,  31,  56,  60,  62,  60,  58,  46}, "Scalar ALU instructions"},
  {"SQ_INSTS_SMEM",                "SQ",   { 31,  31,  31,  32,  57,  61,  63,  61,  59,  47}, "Scalar memory instructions"},
  {"SQ_INSTS_FLAT",                "SQ",   { 32,  32,  32,  33,  58,  62,  64,  57,  56,  44}, "Flat instructions"},
  {"SQ_INSTS_FLAT_LDS_ONLY",       "SQ",   { 33,  33,  33,  34,  59, kNo, kNo, kNo, kNo, kNo}, "Flat instructions that reached only LDS"},
  {"SQ_INSTS_LDS",                 "SQ",   { 34,  34,  34,  35,  60,  65,  67,  59,  57,  45}, "LDS instructions"},
  {"SQ_INSTS_GDS",                 "SQ",   { 35,  35,  35,  36,  61,  66,  68,  55,  54, kNo}, "GDS instructions"},
  {"SQ_INSTS_BRANCH",              "SQ",   {kNo, kNo, kNo, kNo,  64,  69,  71, kNo, kNo, kNo}, "Branches"},
  {"SQ_WAIT_ANY",                  "SQ",   {kNo, kNo, kNo, kNo,  85,  90, 106,  37,  35,  27}, "Time that waves waited for anything"},
  {"SQ_WAIT_INST_ANY",             "SQ",   {kNo, kNo, kNo, kNo,  88,  93, 109,  28,  26,  26}, "Time that waves waited to issue"},
  {"SQ_WAIT_INST_LDS",             "SQ",   { 61,  63,  63,  64,  91,  96, 112,  31,  29, kNo}, "Time that waves waited to issue to LDS"},
  {"SQ_ACTIVE_INST_VALU",          "SQ",   { 69,  71,  71,  72,  99, 104, 120, kNo, kNo, kNo}, "Time on vector ALU instructions, in 4 cycles"},
  {"SQ_INST_CYCLES_SALU",          "SQ",   { 86,  84,  84,  85, 112, 117, 133, kNo, kNo, kNo}, "Time on scalar ALU instructions, in 4 cycles"},
  {"SQ_THREAD_CYCLES_VALU",        "SQ",   { 89,  85,  85,  86, 113, 118, 134, kNo, kNo, kNo}, "Vector ALU time, times the active lanes"},
  {"SQ_LDS_BANK_CONFLICT",         "SQ",   { 97,  93,  93,  94, 121, 126, 142, kNo, kNo, kNo}, "Cycles lost to LDS bank conflicts"},
  {"SQC_LDS_BANK_CONFLICT",        "SQ",   {kNo, kNo, kNo, kNo, kNo, kNo, kNo, 285, 256, 288}, "Cycles lost to LDS bank conflicts"},
  {"SQC_LDS_IDX_ACTIVE",           "SQ",   {kNo, kNo, kNo, kNo, kNo, kNo, kNo, 290, 261, 293}, "Cycles on indexed LDS operations"},
  {"TA_TA_BUSY",                   "TA",   { 15,  15,  15,  15,  15,  13,  13,  15,  15,  15}, "Cycles in which the address unit had work"},
  {"TA_FLAT_READ_WAVEFRONTS",      "TA",   {101, 101, 101, 101, 101,  52,  52, kNo, kNo, kNo}, "Flat reads through the address unit"},
  {"TA_FLAT_WRITE_WAVEFRONTS",     "TA",   {102, 102, 102, 102, 102,  53,  53, kNo, kNo, kNo}, "Flat writes through the address unit"},
  {"TCP_TCP_TA_DATA_STALL_CYCLES", "TCP",  {  3,   6,   6,   6,   6,   6,   6, kNo, kNo, kNo}, "Cycles in which L1 held up the address unit"},
  {"TCC_REQ",                      "TCC",  {kNo, kNo, kNo, kNo,   3,   3,   6, kNo, kNo, kNo}, "L2 requests"},
  {"TCC_READ",                     "TCC",  {kNo, kNo, kNo, kNo,  12,  12,  16, kNo, kNo, kNo}, "L2 reads"},
  {"TCC_WRITE",                    "TCC",  {kNo, kNo, kNo, kNo,  13,  13,  17, kNo, kNo, kNo}, "L2 writes"},
  {"TCC_HIT",                      "TCC",  { 18,  20,  20,  17,  17,  17,  21, kNo, kNo, kNo}, "L2 hits"},
  {"TCC_MISS",                     "TCC",  { 19,  22,  22,  19,  19,  19,  23, kNo, kNo, kNo}, "L2 misses"},
  {"TCC_MC_RDREQ",                 "TCC",  { 35, kNo, kNo, kNo, kNo, kNo, kNo, kNo, kNo, kNo}, "32-byte reads from memory"},
  {"TCC_MC_WRREQ",                 "TCC",  { 26, kNo, kNo, kNo, kNo, kNo, kNo, kNo, kNo, kNo}, "32-byte writes to memory"},
  {"TCC_MC_WRREQ_STALL",           "TCC",  { 28, kNo, kNo, kNo, kNo, kNo, kNo, kNo, kNo, kNo}, "Cycles in which a write to memory waited"},
  {"TCC_EA_RDREQ",                 "TCC",  {kNo,  41,  41,  38,  38, kNo, kNo, kNo, kNo, kNo}, "Reads from memory"},
  {"TCC_EA_RDREQ_32B",             "TCC",  {kNo,  42,  42,  39,  39, kNo, kNo, kNo, kNo, kNo}, "Those of 32 bytes"},
  {"TCC_EA_WRREQ",                 "TCC",  {kNo,  29,  29,  26,  26, kNo, kNo, kNo, kNo, kNo}, "Writes to memory"},
  {"TCC_EA_WRREQ_64B",             "TCC",  {kNo,  30,  30,  27,  27, kNo, kNo, kNo, kNo, kNo}, "Those of 64 bytes"},
  {"TCC_EA_WRREQ_STALL",           "TCC",  {kNo,  33,  33,  30,  30, kNo, kNo, kNo, kNo, kNo}, "Cycles in which a write to memory waited"},
  {"TCC_EA0_RDREQ",                "TCC",  {kNo, kNo, kNo, kNo, kNo,  38,  42, kNo, kNo, kNo}, "Reads from memory"},
  {"TCC_EA0_RDREQ_32B",            "TCC",  {kNo, kNo, kNo, kNo, kNo,  39,  43, kNo, kNo, kNo}, "Those of 32 bytes"},
  {"TCC_BUBBLE",                   "TCC",  {kNo, kNo, kNo, kNo, kNo,  56,  62, kNo, kNo, kNo}, "Those of 128 bytes"},
  {"TCC_EA0_WRREQ",                "TCC",  {kNo, kNo, kNo, kNo, kNo,  26,  30, kNo, kNo, kNo}, "Writes to memory"},
  {"TCC_EA0_WRREQ_64B",            "TCC",  {kNo, kNo, kNo, kNo, kNo,  27,  31, kNo, kNo, kNo}, "Those of 64 bytes"},
  {"TCC_EA0_WRREQ_STALL",          "TCC",  {kNo, kNo, kNo, kNo, kNo,  30,  34, kNo, kNo, kNo}, "Cycles in which a write to memory waited"},
  {"TCC_EA1_RDREQ",                "TCC",  {kNo, kNo, 267, kNo, kNo, kNo, kNo, kNo, kNo, kNo}, "Reads from memory by the second channel"},
  {"TCC_EA1_RDREQ_32B",            "TCC",  {kNo, kNo, 268, kNo, kNo, kNo, kNo, kNo, kNo, kNo}, "Those of 32 bytes"},
  {"TCC_EA1_WRREQ",                "TCC",  {kNo, kNo, 256, kNo, kNo, kNo, kNo, kNo, kNo, kNo}, "Writes to memory by the second channel"},
  {"TCC_EA1_WRREQ_64B",            "TCC",  {kNo, kNo, 257, kNo, kNo, kNo, kNo, kNo, kNo, kNo}, "Those of 64 bytes"},
  {"GL2C_HIT",                     "GL2C", {kNo, kNo, kNo, kNo, kNo, kNo, kNo,  42,  42,  41}, "L2 hits"},
  {"GL2C_MISS",                    "GL2C", {kNo, kNo, kNo, kNo, kNo, kNo, kNo,  43,  43,  42}, "L2 misses"},
  {"GL2C_MC_WRREQ",                "GL2C", {kNo, kNo, kNo, kNo, kNo, kNo, kNo,  83,  83, kNo}, "Writes to memory"},
  {"GL2C_EA_WRREQ",                "GL2C", {kNo, kNo, kNo, kNo, kNo, kNo, kNo, kNo, kNo, 108}, "Writes to memory"},
  {"GL2C_EA_WRREQ_64B",            "GL2C", {kNo, kNo, kNo, kNo, kNo, kNo, kNo,  85,  85, 114}, "Those of 64 bytes"},
  {"GL2C_MC_WRREQ_STALL",          "GL2C", {kNo, kNo, kNo, kNo, kNo, kNo, kNo,  88,  88, kNo}, "Cycles in which a write to memory waited"},
  {"GL2C_EA_WRREQ_STALL",          "GL2C", {kNo, kNo, kNo, kNo, kNo, kNo, kNo, kNo, kNo, 122}, "Cycles in which a write to memory waited"},
  {"GL2C_MC_RDREQ",                "GL2C", {kNo, kNo, kNo, kNo, kNo, kNo, kNo,  96,  96, kNo}, "Reads from memory"},
  {"GL2C_EA_RDREQ",                "GL2C", {kNo, kNo, kNo, kNo, kNo, kNo, kNo, kNo, kNo, 140}, "Reads from memory"},
  {"GL2C_EA_RDREQ_32B",            "GL2C", {kNo, kNo, kNo, kNo, kNo, kNo, kNo,  99,  99, 146}, "Those of 32 bytes"},
  {"GL2C_EA_RDREQ_64B",            "GL2C", {kNo, kNo, kNo, kNo, kNo, kNo, kNo, 100, 100, 147}, "Those of 64 bytes"},
  {"GL2C_EA_RDREQ_96B",            "GL2C", {kNo, kNo, kNo, kNo, kNo, kNo, kNo, 101, 101, kNo}, "Those of 96 bytes"},
  {"GL2C_EA_RDREQ_128B",           "GL2C", {kNo, kNo, kNo, kNo, kNo, kNo, kNo, 102, 102, 148}, "Those of 128 bytes"},
};

constexpr EventRow<4> kFurtherEventsOfCdna[] = {
  //                                        908  90a  94x  950
  {"SQ_CYCLES",                    "SQ",   {  2,   2,   2,   2}, "Clock cycles of the sequencers"},
  {"SQ_BUSY_CU_CYCLES",            "SQ",   { 13,  13,  13,  13}, "Time that compute units had waves"},
  {"SQ_ITEMS",                     "SQ",   { 14,  14,  14,  14}, "Work-items launched"},
  {"SQ_LEVEL_WAVES",               "SQ",   {  5,   5,   5,   5}, "Waves in flight, to be accumulated"},
  {"SQ_INST_LEVEL_VMEM",           "SQ",   { 42,  67,  72,  88}, "Vector memory instructions in flight, to be accumulated"},
  {"SQ_INST_LEVEL_SMEM",           "SQ",   { 43,  68,  73,  89}, "Scalar memory instructions in flight, to be accumulated"},
  {"SQ_INST_LEVEL_LDS",            "SQ",   { 44,  69,  74,  90}, "LDS instructions in flight, to be accumulated"},
  {"SQ_ACCUM_PREV_HIRES",          "SQ",   {158, 185, 184, 200}, "The counter before it in the list, added up in every cycle"},
  {"SQ_IFETCH",                    "SQ",   { 88, 115, 120, 136}, "Instruction fetches"},
  {"SQ_ACTIVE_INST_ANY",           "SQ",   { 69,  96, 101, 117}, "Time on instructions of all kinds"},
  {"SQ_LDS_IDX_ACTIVE",            "SQ",   { 99, 126, 131, 147}, "Cycles on indexed LDS operations"},
  {"SQ_INSTS_VALU_ADD_F16",        "SQ",   {kNo,  27,  27,  27}, "Vector additions and subtractions on F16"},
  {"SQ_INSTS_VALU_ADD_F32",        "SQ",   {kNo,  31,  31,  31}, "Vector additions and subtractions on F32"},
  {"SQ_INSTS_VALU_ADD_F64",        "SQ",   {kNo,  35,  35,  35}, "Vector additions and subtractions on F64"},
  {"SQ_INSTS_VALU_MUL_F16",        "SQ",   {kNo,  28,  28,  28}, "Vector multiplications on F16"},
  {"SQ_INSTS_VALU_MUL_F32",        "SQ",   {kNo,  32,  32,  32}, "Vector multiplications on F32"},
  {"SQ_INSTS_VALU_MUL_F64",        "SQ",   {kNo,  36,  36,  36}, "Vector multiplications on F64"},
  {"SQ_INSTS_VALU_FMA_F16",        "SQ",   {kNo,  29,  29,  29}, "Vector multiply-adds on F16"},
  {"SQ_INSTS_VALU_FMA_F32",        "SQ",   {kNo,  33,  33,  33}, "Vector multiply-adds on F32"},
  {"SQ_INSTS_VALU_FMA_F64",        "SQ",   {kNo,  37,  37,  37}, "Vector multiply-adds on F64"},
  {"SQ_INSTS_VALU_TRANS_F16",      "SQ",   {kNo,  30,  30,  30}, "Vector transcendental instructions on F16"},
  {"SQ_INSTS_VALU_TRANS_F32",      "SQ",   {kNo,  34,  34,  34}, "Vector transcendental instructions on F32"},
  {"SQ_INSTS_VALU_TRANS_F64",      "SQ",   {kNo,  38,  38,  38}, "Vector transcendental instructions on F64"},
  {"SQ_INSTS_VALU_INT32",          "SQ",   {kNo,  39,  39,  39}, "Vector instructions on 32-bit integers"},
  {"SQ_INSTS_VALU_INT64",          "SQ",   {kNo,  40,  40,  40}, "Vector instructions on 64-bit integers"},
  {"SQ_INSTS_VALU_CVT",            "SQ",   {kNo,  41,  41,  41}, "Vector conversions"},
  {"SQ_INSTS_VALU_MFMA_I8",        "SQ",   {kNo,  42,  42,  42}, "Matrix instructions on I8"},
  {"SQ_INSTS_VALU_MFMA_F8",        "SQ",   {kNo, kNo,  48,  48}, "Matrix instructions on F8"},
  {"SQ_INSTS_VALU_MFMA_F16",       "SQ",   {kNo,  43,  43,  43}, "Matrix instructions on F16"},
  {"SQ_INSTS_VALU_MFMA_BF16",      "SQ",   {kNo,  44,  44,  44}, "Matrix instructions on BF16"},
  {"SQ_INSTS_VALU_MFMA_F32",       "SQ",   {kNo,  45,  45,  45}, "Matrix instructions on F32"},
  {"SQ_INSTS_VALU_MFMA_F64",       "SQ",   {kNo,  46,  46,  46}, "Matrix instructions on F64"},
  {"SQ_INSTS_VALU_MFMA_MOPS_I8",   "SQ",   {kNo,  47,  49,  50}, "Matrix operations on I8, in units of 512"},
  {"SQ_INSTS_VALU_MFMA_MOPS_F8",   "SQ",   {kNo, kNo,  55,  56}, "Matrix operations on F8, in units of 512"},
  {"SQ_INSTS_VALU_MFMA_MOPS_F16",  "SQ",   {kNo,  48,  50,  51}, "Matrix operations on F16, in units of 512"},
  {"SQ_INSTS_VALU_MFMA_MOPS_BF16", "SQ",   {kNo,  49,  51,  52}, "Matrix operations on BF16, in units of 512"},
  {"SQ_INSTS_VALU_MFMA_MOPS_F32",  "SQ",   {kNo,  50,  52,  53}, "Matrix operations on F32, in units of 512"},
  {"SQ_INSTS_VALU_MFMA_MOPS_F64",  "SQ",   {kNo,  51,  53,  54}, "Matrix operations on F64, in units of 512"},
  {"SQ_VALU_MFMA_BUSY_CYCLES",     "SQ",   {kNo,  72,  77,  93}, "Cycles in which a matrix unit had work"},
  {"TD_TD_BUSY",                   "TD",   {  1,   1,   1,   1}, "Cycles in which the data unit had work"},
  {"TCP_TOTAL_ACCESSES",           "TCP",  { 29,  29,  27,  27}, "Work-items' accesses to L1"},
  {"TCP_TOTAL_READ",               "TCP",  { 30,  30,  28,  28}, "Those that read"},
  {"TCP_TOTAL_WRITE",              "TCP",  { 32,  32,  30,  30}, "Those that write"},
  {"TCP_TOTAL_CACHE_ACCESSES",     "TCP",  { 60,  60,  60,  58}, "Cache lines looked up in L1"},
  {"TCP_TCC_READ_REQ",             "TCP",  { 69,  69,  65,  68}, "Reads that L1 sent to L2"},
  {"TCP_TCC_WRITE_REQ",            "TCP",  { 70,  70,  66,  69}, "Writes that L1 sent to L2"},
  {"TCP_PENDING_STALL_CYCLES",     "TCP",  { 22,  22,  21,  21}, "Cycles in which L1 waited for L2"},
  {"TCC_CYCLE",                    "TCC",  {  1,   1,   1,   1}, "Clock cycles of L2"},
  {"TCC_BUSY",                     "TCC",  {  2,   2,   2,   2}, "Cycles in which L2 had a request"},
  {"TCC_ATOMIC",                   "TCC",  { 14,  14,  14,  18}, "L2 atomics"},
  {"TCC_WRITEBACK",                "TCC",  { 22,  22,  22,  26}, "Lines that L2 wrote back"},
};
// clang-format on

}  // namespace

std::vector<CounterEvent> counterEventsOf(Processor processor) {
  std::vector<CounterEvent> events;
  const CounterBlock* block = nullptr;
  const auto add = [&](const auto& rows, CounterSet firstColumn, bool isBasic) {
    const std::size_t column =
        static_cast<std::size_t>(processor.counters) - static_cast<std::size_t>(firstColumn);
    for (const auto& row : rows) {
      if (column >= row.selects.size() || row.selects.at(column) == kNo) continue;
      if (block == nullptr || block->name != row.block) block = findCounterBlock(processor, row.block);
      events.push_back(
          {row.name, block, static_cast<unsigned>(row.selects.at(column)), row.meaning, isBasic});
    }
  };
  add(kBasicEvents, CounterSet::kGfx8, true);
  add(kFurtherEventsOfCdna, CounterSet::kGfx908, false);
  return events;
}

}  // namespace hsareplay::inline rocm
