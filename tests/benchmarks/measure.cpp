#include "tests/benchmarks/measure.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

namespace hsareplay::test {

Cost measure(const Strings& command, bool keepsOutput) {
  const TemporaryFolder folder;
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  const auto start = std::chrono::steady_clock::now();
  const pid_t child = ::fork();
  if (child == 0) {
    ::dup2(::creat(keepsOutput ? (folder / "out").c_str() : "/dev/null", S_IRWXU), STDOUT_FILENO);
    ::dup2(::creat((folder / "err").c_str(), S_IRWXU), STDERR_FILENO);
    ::execvp(words.front(), words.data());
    ::_exit(127);
  }
  int status = 0;
  rusage usage{};
  ::wait4(child, &status, 0, &usage);
  const std::chrono::duration<double> length = std::chrono::steady_clock::now() - start;
  if (status != 0)
    throw std::runtime_error(nlohmann::json(command).dump() + " failed: " + readFile(folder / "out") +
                             readFile(folder / "err"));
  const auto secondsOf = [](const timeval& time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  return {length.count(), secondsOf(usage.ru_utime) + secondsOf(usage.ru_stime),
          static_cast<double>(usage.ru_maxrss) * 1024 / 1e6, keepsOutput ? readFile(folder / "out") : ""};
}

std::vector<Samples> sample(int rounds, const std::function<std::vector<double>()>& round) {
  std::vector<Samples> quantities;
  for (int i = 0; i < rounds; ++i) {
    const std::vector<double> values = round();
    quantities.resize(values.size(), Samples(rounds));
    for (std::size_t quantity = 0; quantity < values.size(); ++quantity)
      quantities[quantity][i] = values[quantity];
  }
  return quantities;
}

double medianOf(Samples samples) {
  std::sort(std::begin(samples), std::end(samples));
  return samples[samples.size() / 2];
}

double noiseOf(const Samples& samples) { return 2 * medianOf(std::abs(samples - medianOf(samples))); }

}  // namespace hsareplay::test
