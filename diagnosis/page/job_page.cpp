#include "diagnosis/page/job_page.h"

#include <fmt/core.h>

#include "diagnosis/page/markup.h"
#include "diagnosis/page/page.h"
#include "trace/format/job_traces.h"

namespace hsareplay::diagnosis {
namespace {

// A section has a timeline, and takes up to some 200 kB.
constexpr std::size_t kMostSections = 16;
constexpr std::size_t kMostGroups = 32;
constexpr std::size_t kMostCells = 4096;

class JobPage {
 public:
  JobPage(const Report& report, std::span<const JobProcess> processes)
      : report_(report), job_(*report.job), processes_(processes), groupOf_(processes.size()) {
    for (const JobFinding::Group& group : job_.groups) {
      for (const std::size_t process : group.processes) groupOf_[process] = &group;
    }
    chooseSections();
  }

  std::string html() const {
    std::string html = fmt::format(
        "<article>\n<h1 class=\"{}\">{}</h1>\n<p class=\"about\">Verdict <code>{}</code> for a job of {} "
        "recorded processes.</p>\n{}",
        nameOf(report_.verdict), htmlText(report_.brief.headline), nameOf(report_.verdict), processes_.size(),
        briefHtml(report_.brief));
    html += "<h2>Where the ranks are</h2>\n" + mapHtml() + groupsHtml() + "<h2>Each rank by itself</h2>\n";
    if (sections_.size() < processes_.size())
      html +=
          "<p class=\"about\">Of the ranks that are alike, one stands for all. <code>diagnose --rank N "
          "--html</code> "
          "gives the page of any other.</p>\n";
    for (const std::size_t process : sections_) html += sectionHtml(process);
    return html + "</article>\n";
  }

 private:
  void chooseSections() {
    const auto add = [&](std::size_t process) {
      if (sections_.size() < kMostSections && !hasSection(process)) sections_.push_back(process);
    };
    add(job_.shown);
    for (const std::size_t process :
         std::span(job_.atFault).first(std::min(job_.atFault.size(), kMostSections / 4)))
      add(process);
    for (const JobFinding::Group& group : job_.groups) {
      const auto usual =
          std::ranges::find_if(group.processes, [&](std::size_t one) { return !isAtFault(one); });
      add(usual != group.processes.end() ? *usual : group.processes.front());
    }
    for (std::size_t process = 0; processes_.size() <= kMostSections && process < processes_.size();
         ++process)
      add(process);
    for (const std::size_t process : sections_) {
      const auto [entry, isNew] = standIns_.try_emplace(groupOf_[process], process);
      if (isAtFault(entry->second)) entry->second = process;
    }
  }

  bool hasSection(std::size_t process) const { return std::ranges::count(sections_, process) > 0; }
  bool isAtFault(std::size_t process) const { return std::ranges::binary_search(job_.atFault, process); }

  std::string nameOfProcess(std::size_t process) const {
    const JobProcess& own = processes_[process];
    return own.rank.number ? fmt::format("rank {}", *own.rank.number) : fmt::format("process {}", own.pid);
  }

  std::string linkTo(std::size_t process) const {
    if (hasSection(process)) return fmt::format(" href=\"#process-{}\"", process);
    const auto standIn = standIns_.find(groupOf_[process]);
    return standIn != standIns_.end() ? fmt::format(" href=\"#process-{}\"", standIn->second) : "";
  }

  std::string mapHtml() const {
    if (processes_.size() + job_.missingRanks.size() > kMostCells) return {};
    std::multimap<Word, std::string> cells;
    for (std::size_t process = 0; process < processes_.size(); ++process) {
      const JobProcess& own = processes_[process];
      cells.emplace(own.rank.number.value_or(~0U),
                    fmt::format(R"(<a class="{}{}"{} title="{}: {}">{}</a>)", groupOf_[process]->state,
                                isAtFault(process) ? " fault" : "", linkTo(process), nameOfProcess(process),
                                groupOf_[process]->state, own.rank.number.value_or(own.pid)));
    }
    for (const std::uint32_t rank : job_.missingRanks)
      cells.emplace(rank, fmt::format(R"(<a class="missing" title="rank {0}: no trace">{0}</a>)", rank));
    std::string html = cells.size() > 128 ? "<p class=\"ranks many\">" : "<p class=\"ranks\">";
    for (const auto& [rank, cell] : cells) html += cell;
    return html + "</p>\n";
  }

  std::string groupsHtml() const {
    std::string html = "<table class=\"groups\">\n";
    const auto addRow = [&](std::string_view kind, std::string_view state, const std::string& link,
                            const std::string& names, std::string_view text) {
      html += fmt::format(
          "<tr><td class=\"ranks\"><a class=\"{}\">{}</a></td><td><a{}>{}</a></td><td>{}</td></tr>\n", kind,
          state, link, htmlText(names), htmlText(text));
    };
    if (!job_.atFault.empty())
      addRow("fault", "at fault", linkTo(job_.atFault.front()),
             job_.ranksAtFault.empty() ? nameOfProcess(job_.atFault.front())
                                       : trace::ranksText(job_.ranksAtFault),
             "");
    for (const JobFinding::Group& group :
         std::span(job_.groups).first(std::min(job_.groups.size(), kMostGroups)))
      addRow(group.state, group.state, linkTo(group.processes.front()), group.names, group.text);
    if (job_.groups.size() > kMostGroups)
      addRow("", "", "", fmt::format("{} more groups", job_.groups.size() - kMostGroups), "");
    if (!job_.missingRanks.empty())
      addRow("missing", "no trace", "", trace::ranksText(job_.missingRanks), "");
    return html + "</table>\n";
  }

  std::string sectionHtml(std::size_t process) const {
    const JobProcess& own = processes_[process];
    return fmt::format(
        "<details class=\"process\" id=\"process-{}\"><summary><b>{}</b> {}{}</summary>\n{}</details>\n",
        process, nameOfProcess(process), groupOf_[process]->state, isAtFault(process) ? ", at fault" : "",
        htmlArticle(own.report, trace::TraceSource::open(own.trace)));
  }

  const Report& report_;
  const JobFinding& job_;
  std::span<const JobProcess> processes_;
  std::vector<const JobFinding::Group*> groupOf_;
  std::vector<std::size_t> sections_;
  std::map<const JobFinding::Group*, std::size_t> standIns_;
};

}  // namespace

std::string htmlOfJob(const Report& report, std::span<const JobProcess> processes) {
  return JobPage(report, processes).html();
}

}  // namespace hsareplay::diagnosis
