// The API table against the HSA headers that this file is compiled with.
#include <gtest/gtest.h>

#include "rocm/api/table.h"

#define AMD_INTERNAL_BUILD
#include <hsa/hsa_api_trace.h>
#include <hsa/hsa_ven_amd_loader.h>

#include <set>

#include "rocm/api/table_layout.h"

namespace hsareplay::trace {
namespace {

// What the headers say of one slot.
struct Declared {
  std::size_t slot = 0;
  std::size_t resultBytes = 0;
  std::vector<std::size_t> paramBytes;
  std::vector<bool> isPointer;
};

template <class Result, class... Params>
Declared declared(std::size_t offset, Result (* /*function*/)(Params...)) {
  using Sized = std::conditional_t<std::is_void_v<Result>, char, Result>;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer's own size is what is meant.
  return {offset / sizeof(Entry),
          std::is_void_v<Result> ? 0 : sizeof(Sized),
          {sizeof(Params)...},
          {std::is_pointer_v<Params>...}};
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a member.
#define DECLARED_IN(Table, member, header)                                                                   \
  []<class T>(T table) -> std::optional<Declared> {                                                          \
    if constexpr (requires { table.member; }) return declared(offsetof(T, member) - (header), table.member); \
    return std::nullopt;                                                                                     \
  }(Table{})
// NOLINTEND(bugprone-macro-parentheses)
#define DECLARED_Core(name) DECLARED_IN(CoreApiTable, name##_fn, sizeof(ApiTableVersion))
#define DECLARED_Amd(name) DECLARED_IN(AmdExtTable, name##_fn, sizeof(ApiTableVersion))
#define DECLARED_Image(name) DECLARED_IN(ImageExtTable, name##_fn, sizeof(ApiTableVersion))
#define DECLARED_Loader(name) DECLARED_IN(hsa_ven_amd_loader_1_03_pfn_t, name, 0)
#define DECLARED_None(name) std::nullopt

const std::vector<std::optional<Declared>> kDeclared = {
#define HSA_FUNCTION(id, name, table, ...) DECLARED_##table(name),
#include "rocm/api/functions.def"
#undef HSA_FUNCTION
};

std::size_t slotsOf(Table table) {
  constexpr std::size_t kBytes[] = {
      sizeof(CoreApiTable) - sizeof(ApiTableVersion), sizeof(AmdExtTable) - sizeof(ApiTableVersion),
      sizeof(ImageExtTable) - sizeof(ApiTableVersion), sizeof(hsa_ven_amd_loader_1_03_pfn_t), 0};
  return kBytes[static_cast<std::size_t>(table)] / sizeof(Entry);
}

TEST(ApiTable, ClassifiesEverySlotOfTheHeaders) {
  for (const Table table : {Table::Core, Table::Amd, Table::Image, Table::Loader})
    EXPECT_EQ(unknownSlots(table, slotsOf(table)), 0) << "in table " << static_cast<int>(table);
}

TEST(ApiTable, PutsEachFunctionInTheSlotThatTheHeadersDo) {
  for (std::size_t i = 0; i < kDeclared.size(); ++i) {
    const Function& function = kFunctions[i];
    const std::optional<Declared>& header = kDeclared[i];
    EXPECT_EQ(slotIn(function, slotsOf(function.table)), header ? std::optional(header->slot) : std::nullopt)
        << function.name;
  }
}

TEST(ApiTable, GivesEachParameterTheWidthThatTheHeadersDo) {
  for (std::size_t i = 0; i < kDeclared.size(); ++i) {
    const Function& function = kFunctions[i];
    const std::optional<Declared>& header = kDeclared[i];
    if (!header || function.kind == Class::Batch) continue;
    EXPECT_EQ(sizeOf(function.result), header->resultBytes) << function.name;
    ASSERT_EQ(function.arity, header->paramBytes.size()) << function.name;
    for (std::size_t p = 0; p < function.arity; ++p) {
      const Param& param = function.storage[p];
      EXPECT_EQ(param.form == Form::Value ? sizeOf(param.type) : sizeof(void*), header->paramBytes[p])
          << function.name << ' ' << param.name;
      EXPECT_TRUE(param.form == Form::Value || header->isPointer[p]) << function.name << ' ' << param.name;
    }
  }
}

TEST(ApiTable, HasNoIdTwice) {
  std::set<FunctionId> ids;
  for (const Function& function : kFunctions) EXPECT_TRUE(ids.insert(function.id).second) << function.name;
}

TEST(ApiTable, FollowsBothInsertionsIntoTheAmdTable) {
  const Function& getMask = describe(FunctionId::hsa_amd_queue_cu_get_mask);
  EXPECT_EQ(slotIn(getMask, 48), 47);
  EXPECT_EQ(slotIn(getMask, 51), 50);
  EXPECT_EQ(slotIn(getMask, 55), 52);
  EXPECT_EQ(slotIn(describe(FunctionId::hsa_amd_spm_acquire), 51), 47);
  EXPECT_EQ(slotIn(describe(FunctionId::hsa_amd_memory_async_copy_on_engine), 51), std::nullopt);
}

TEST(ApiTable, CountsTheTrailingSlotsOfANewerRuntime) {
  EXPECT_EQ(unknownSlots(Table::Amd, 95), 2);
  EXPECT_EQ(unknownSlots(Table::Image, 15), 1);
}

}  // namespace
}  // namespace hsareplay::trace
