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

std::vector<double> mediansOf(int rounds, const std::function<std::vector<double>()>& round) {
  std::vector<std::vector<double>> columns;
  for (int i = 0; i < rounds; ++i) {
    const std::vector<double> values = round();
    columns.resize(values.size());
    for (std::size_t column = 0; column < values.size(); ++column) columns[column].push_back(values[column]);
  }
  std::vector<double> medians;
  for (std::vector<double>& column : columns) {
    std::ranges::sort(column);
    medians.push_back(column[column.size() / 2]);
  }
  return medians;
}

}  // namespace hsareplay::test
