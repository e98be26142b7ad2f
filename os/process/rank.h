// A process's place in its job, as its launcher states it in the environment.
//
// Launchers nest, as torchrun does under srun, and the variables of the outer ones stay set. The innermost
// one started this very process, so it wins.
#pragma once

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <optional>

namespace hsareplay {

struct Rank {
  std::optional<std::uint32_t> number{};
  std::uint32_t worldSize = 0;  // 0 if it is not known.

  // It allocates nothing. Call it when the runtime starts, because a program may set its rank after a fork.
  static Rank ofThisProcess() {
    const Rank mpi = firstOf({{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                              {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
                              {"PMI_RANK", "PMI_SIZE"},
                              {"PMIX_RANK", "PMI_SIZE"},
                              {"PALS_RANKID", "PMI_SIZE"}});
    const Rank torch = firstOf({{"RANK", "WORLD_SIZE"}});
    // A script may have set RANK for a whole node, before it ran mpirun. torchrun also sets LOCAL_RANK.
    const bool isTorchOutside =
        mpi.number && !numberIn("LOCAL_RANK") && (torch.worldSize == 0 || torch.worldSize < mpi.worldSize);
    Rank rank = torch.number && !isTorchOutside ? torch : mpi;
    const Rank outermost = ofResourceManager();
    if (!rank.number) return outermost;
    if (rank.worldSize == 0 && rank.number == torch.number) rank.worldSize = torch.worldSize;
    if (rank.worldSize == 0 && mpi.number && rank.number == outermost.number)
      rank.worldSize = outermost.worldSize;
    return rank;
  }

 private:
  struct Variables {
    const char* rank;
    const char* worldSize;
  };

  static std::optional<std::uint32_t> numberIn(const char* variable) {
    const char* text = std::getenv(variable);
    if (text == nullptr) return std::nullopt;
    const char* end = text + std::strlen(text);
    std::int32_t value = -1;
    const bool isWhole = std::from_chars(text, end, value).ptr == end;
    return isWhole && value >= 0 ? std::optional<std::uint32_t>(value) : std::nullopt;
  }

  static Rank firstOf(std::initializer_list<Variables> launchers) {
    for (const Variables& launcher : launchers) {
      const std::optional<std::uint32_t> number = numberIn(launcher.rank);
      const std::uint32_t size = numberIn(launcher.worldSize).value_or(0);
      if (number) return {number, size > *number ? size : 0};
    }
    return {};
  }

  // A batch script is task 0 of no step, and SLURM_NTASKS there counts tasks that may never be started.
  static Rank ofResourceManager() {
    const bool isBatchScript = numberIn("SLURM_PROCID") == 0U && numberIn("SLURM_JOB_ID") &&
                               !numberIn("SLURM_STEP_ID") && !numberIn("SLURM_STEPID");
    const bool hasStepSize = isBatchScript || numberIn("SLURM_STEP_NUM_TASKS");
    return firstOf({{"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
                    {"SLURM_PROCID", hasStepSize ? "SLURM_STEP_NUM_TASKS" : "SLURM_NTASKS"}});
  }
};

}  // namespace hsareplay
