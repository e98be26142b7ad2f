#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "harness/scenario/script_input.h"
#include "os/text/bad_input.h"
#include "os/text/user_text.h"

namespace hsareplay::harness {
namespace {

// No name or number has a line break, so a line is a row.
std::vector<std::string> cellsOf(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool inQuotes = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const std::string_view rest = line.substr(i + 1);
    // rocprofv3 does not double the quotes inside a name.
    const bool closes = rest.empty() || rest.front() == separator;
    if (line[i] == '"' && inQuotes && rest.starts_with('"') && rest.size() > 1 && rest[1] != separator) {
      cells.back() += line[++i];
    } else if (line[i] == '"' && (inQuotes ? closes : trimmed(cells.back()).empty())) {
      inQuotes = !inQuotes;
    } else if (line[i] == separator && !inQuotes) {
      cells.emplace_back();
    } else {
      cells.back() += line[i];
    }
  }
  for (std::string& cell : cells) cell = std::string(trimmed(cell));
  return cells;
}

class ValuesReader {
 public:
  void read(std::string_view line) {
    if (width_ == 0) return findHeader(line);
    const std::vector<std::string> cells = cellsOf(line, separator_);
    if (std::ranges::all_of(cells, &std::string::empty) || cells == header_) return;
    if (cells.size() < width_ ||
        !std::ranges::all_of(std::span(cells).subspan(std::min(header_.size(), cells.size())),
                             &std::string::empty))
      throw Error(fmt::format("this row has {} cells, and the header {}", cells.size(), header_.size()));
    // A block's instances are rows of their own.
    kernels_[withoutDecoration(cells[kernel_])][numberIn(cells, dispatch_)][cells[counter_]] +=
        numberIn(cells, value_);
  }

  std::vector<protocol::MeasuredKernel> result(const std::string& path) && {
    if (width_ == 0)
      throw Error(path +
                  " has no row with the headings Dispatch_Id, Kernel_Name, Counter_Name and Counter_Value");
    std::vector<protocol::MeasuredKernel> all;
    for (auto& [name, launches] : kernels_) {
      protocol::MeasuredKernel& kernel = all.emplace_back(protocol::MeasuredKernel{name, {}});
      for (auto& [dispatch, values] : launches) kernel.launches.push_back(std::move(values));
    }
    return all;
  }

 private:
  static std::string withoutDecoration(std::string_view name) {
    for (const std::string_view suffix : {" [clone .kd]", ".kd"}) {
      if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
    }
    return std::string(name.starts_with('\'') ? name.substr(1) : name);
  }

  void findHeader(std::string_view line) {
    for (const char separator : {',', ';', '\t'}) {
      std::vector<std::string> cells = cellsOf(line, separator);
      const auto column = [&](const char* heading) {
        return static_cast<std::size_t>(
            std::ranges::find_if(
                cells, [&](const std::string& cell) { return ::strcasecmp(cell.c_str(), heading) == 0; }) -
            cells.begin());
      };
      dispatch_ = column("Dispatch_Id");
      kernel_ = column("Kernel_Name");
      counter_ = column("Counter_Name");
      value_ = column("Counter_Value");
      const std::size_t last = std::max({dispatch_, kernel_, counter_, value_});
      if (last == cells.size()) continue;
      width_ = last + 1;
      separator_ = separator;
      header_ = std::move(cells);
      return;
    }
  }

  double numberIn(const std::vector<std::string>& cells, std::size_t column) const {
    const std::string& text = cells[column];
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(number))
      throw Error(fmt::format("{} is '{}', and should be a number such as 1234.5", header_[column], text));
    return number;
  }

  std::vector<std::string> header_;
  char separator_ = ',';
  std::size_t width_ = 0;
  std::size_t dispatch_ = 0;
  std::size_t kernel_ = 0;
  std::size_t counter_ = 0;
  std::size_t value_ = 0;
  std::map<std::string, std::map<double, protocol::CounterValues>> kernels_;
};

}  // namespace

std::vector<protocol::MeasuredKernel> readCounterValues(const std::string& path) {
  ValuesReader reader;
  for (const auto& [number, line] : linesOf(readUserText(path, "the counter values")))
    readingAt(fmt::format("{}:{}", path, number), [&] { reader.read(line); });
  return std::move(reader).result(path);
}

}  // namespace hsareplay::harness
