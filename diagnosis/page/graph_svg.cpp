#include "diagnosis/page/graph_svg.h"

#include <fmt/core.h>

#include <map>

#include "diagnosis/page/markup.h"
#include "os/text/printable.h"
#include "rocm/api/value_text.h"

namespace hsareplay::diagnosis {
namespace {

// In pixels. A character of the 13-pixel monospaced font is 7.8 wide.
constexpr int kNodeWidth = 640;
constexpr std::size_t kLabelColumns = 78;
constexpr std::size_t kLabelLines = 3;
constexpr int kLineHeight = 17;
constexpr int kNodePadding = 6;
constexpr int kArrowGap = 34;
constexpr int kPlainGap = 10;
constexpr int kPortSpacing = 14;
constexpr int kFirstTrack = 52;  // Leaves room for an edge's number.
constexpr int kTrackSpacing = 14;
// The eye loses a thin line that is longer than this many nodes, so its target is drawn again.
constexpr std::size_t kLongestLine = 6;

class GraphDrawing {
 public:
  GraphDrawing(std::span<const Wait> waits, std::string_view idPrefix)
      : waits_(waits), idPrefix_(idPrefix), edges_(waits.size()) {
    for (std::size_t i = 0; i < waits.size(); ++i) byWaiter_[waits[i].waiterId].push_back(i);
    for (auto& [waiter, edges] : byWaiter_)
      std::ranges::stable_partition(edges, [&](std::size_t i) { return waits[i].isCause; });
    for (const bool cause : {true, false}) {
      for (const Wait& wait : waits) {
        if (wait.isCause == cause && !rows_.contains(wait.waiterId)) stackFrom(wait);
      }
    }
    assignTracks();
    measure();
  }

  std::string svg() const {
    std::string body;
    // The path to the cause is drawn last, so that it lies on top.
    for (const bool cause : {false, true}) {
      for (std::size_t i = 0; i < edges_.size(); ++i) {
        if (waits_[i].isCause == cause) body += edgeSvg(i);
      }
    }
    for (const Node& node : nodes_) body += nodeSvg(node);
    const int left = marginOf(tracks_[0].size());
    const int width = left + kNodeWidth + marginOf(tracks_[1].size());
    return fmt::format(
        "<svg class=\"graph\" role=\"img\" aria-label=\"Who waits for whom\" width=\"{0}\" height=\"{1}\" "
        "viewBox=\"{2} -2 {0} {1}\">\n{3}</svg>\n",
        width, height_ + 4, -left, body);
  }

 private:
  struct Node {
    NodeId id;
    std::string_view name;
    std::vector<std::string> lines;
    bool isEnd = false;  // The node waits for nothing.
    bool isRepeat = false;
    bool onWay = false;
    bool hasArrowBelow = false;
    std::array<int, 2> ports{};  // How many edges meet its left and its right side.
    int top = 0;
    int height = 0;
  };
  struct Edge {
    std::size_t from = 0;
    std::size_t to = 0;
    bool straight = false;
    std::size_t side = 0;  // 0 is the left, for edges that lead upwards.
    int track = 0;
    int fromPort = 0;
    int toPort = 0;
  };
  using Span = std::pair<std::size_t, std::size_t>;

  static int marginOf(std::size_t tracks) {
    return tracks == 0 ? 4 : kFirstTrack + static_cast<int>(tracks) * kTrackSpacing;
  }

  std::size_t addNode(NodeId id, std::string_view name) {
    const bool isEnd = !byWaiter_.contains(id);
    const bool isRepeat = !isEnd && !rows_.try_emplace(id, nodes_.size()).second;
    const std::string label = printable(name) + (isRepeat ? " (see above)" : "");
    nodes_.push_back({id, name, wrapLabel(label, kLabelColumns, kLabelLines), isEnd, isRepeat});
    return nodes_.size() - 1;
  }

  // Depth first.
  void stackFrom(const Wait& root) {
    std::vector<std::pair<std::size_t, std::size_t>> path{{addNode(root.waiterId, root.waiter), 0}};
    while (!path.empty()) {
      const std::size_t row = path.back().first;
      const std::vector<std::size_t>& outgoing = byWaiter_.at(nodes_[row].id);
      if (path.back().second == outgoing.size()) {
        path.pop_back();
        continue;
      }
      const std::size_t i = outgoing[path.back().second++];
      const auto known = rows_.find(waits_[i].waitsForId);
      const bool isNew = known == rows_.end();
      const bool isFar = !isNew && !waits_[i].isCause && known->second + kLongestLine < row;
      const std::size_t target =
          isNew || isFar ? addNode(waits_[i].waitsForId, waits_[i].waitsFor) : known->second;
      if (isNew && !nodes_[target].isEnd) path.emplace_back(target, 0);
      edges_[i] = {row, target, target == row + 1 && !nodes_[row].hasArrowBelow, target > row ? 1U : 0U};
      if (edges_[i].straight) nodes_[row].hasArrowBelow = true;
      if (waits_[i].isCause) nodes_[row].onWay = nodes_[target].onWay = true;
    }
  }

  // Short bundles get the inner tracks, which keeps crossings few.
  void assignTracks() {
    std::map<std::tuple<std::size_t, std::size_t, std::string>, std::vector<Edge*>> byTarget;
    for (std::size_t i = 0; i < edges_.size(); ++i) {
      if (!edges_[i].straight)
        byTarget[{edges_[i].to, edges_[i].side, classesOf(waits_[i])}].push_back(&edges_[i]);
    }
    std::vector<std::pair<Span, std::vector<Edge*>>> bundles;
    for (const auto& [key, edges] : byTarget) {
      Span span{edges.front()->to, edges.front()->to};
      for (const Edge* edge : edges)
        span = {std::min(span.first, edge->from), std::max(span.second, edge->from)};
      bundles.emplace_back(span, edges);
    }
    std::ranges::stable_sort(bundles, {},
                             [](const auto& bundle) { return bundle.first.second - bundle.first.first; });
    for (const auto& [span, edges] : bundles) {
      const std::size_t side = edges.front()->side;
      const int track = takeTrack(tracks_.at(side), span);
      const int toPort = nodes_[edges.front()->to].ports.at(side)++;
      for (Edge* edge : edges) {
        edge->track = track;
        edge->toPort = toPort;
        edge->fromPort = nodes_[edge->from].ports.at(side)++;
      }
    }
  }

  static int takeTrack(std::vector<std::vector<Span>>& tracks, Span span) {
    auto track = std::ranges::find_if(tracks, [&](const std::vector<Span>& taken) {
      return std::ranges::none_of(
          taken, [&](Span other) { return other.first <= span.second && span.first <= other.second; });
    });
    if (track == tracks.end()) track = tracks.emplace(tracks.end());
    track->push_back(span);
    return static_cast<int>(track - tracks.begin());
  }

  void measure() {
    int top = 0;
    for (Node& node : nodes_) {
      const int lines = std::max(1, static_cast<int>(node.lines.size()));
      node.top = top;
      node.height =
          std::max(lines * kLineHeight, std::ranges::max(node.ports) * kPortSpacing) + 2 * kNodePadding;
      height_ = top + node.height;
      top = height_ + (node.hasArrowBelow ? kArrowGap : kPlainGap);
    }
  }

  static int portY(const Node& node, std::size_t side, int port) {
    return node.top + node.height * (2 * port + 1) / (2 * node.ports.at(side));
  }

  std::string edgeSvg(std::size_t i) const {
    const Edge& edge = edges_[i];
    const Wait& wait = waits_[i];
    const Node& from = nodes_[edge.from];
    const Node& to = nodes_[edge.to];
    std::string shapes;
    if (edge.straight) {
      constexpr int kX = 40;
      shapes = fmt::format(
          R"(<path d="M{0} {1}V{2}"/><polygon points="{3},{2} {4},{2} {0},{5}"/><text x="{6}" y="{7}">{8} · {9}{10}</text>)",
          kX, from.top + from.height, to.top - 9, kX - 6, kX + 6, to.top, kX + 14, to.top - 13, i + 1,
          nameOf(wait.origin), wait.inferred ? ", inferred" : "");
    } else {
      const int outwards = edge.side == 0 ? -1 : 1;
      const int x = edge.side == 0 ? 0 : kNodeWidth;
      const int start = portY(from, edge.side, edge.fromPort);
      const int end = portY(to, edge.side, edge.toPort);
      shapes = fmt::format(
          R"(<path d="M{0} {1}H{2}V{3}H{4}"/><polygon points="{4},{5} {4},{6} {0},{3}"/><text class="beside" x="{7}" y="{8}">{9}</text>)",
          x, start, x + outwards * (kFirstTrack + edge.track * kTrackSpacing), end, x + outwards * 9, end - 6,
          end + 6, x + outwards * 26, start + 4, i + 1);
    }
    return fmt::format("<a href=\"#{}{}\" class=\"edge {}\"><title>{}</title>{}</a>\n", idPrefix_, i + 1,
                       classesOf(wait), htmlText(wait.reason), shapes);
  }

  static std::string nodeSvg(const Node& node) {
    std::string text =
        fmt::format(R"(<g class="node{}{}{}"><title>{}</title><rect y="{}" width="{}" height="{}" rx="{}"/>)",
                    node.onWay ? " cause" : "", node.isEnd ? " end" : "", node.isRepeat ? " repeat" : "",
                    htmlText(node.name), node.top, kNodeWidth, node.height, node.isEnd ? 14 : 4);
    int y = node.top + (node.height - static_cast<int>(node.lines.size()) * kLineHeight) / 2 - 4;
    for (const std::string& line : node.lines)
      text += fmt::format(R"(<text x="12" y="{}">{}</text>)", y += kLineHeight, htmlText(line));
    return text + "</g>\n";
  }

  std::span<const Wait> waits_;
  std::string_view idPrefix_;
  std::map<NodeId, std::vector<std::size_t>> byWaiter_;
  std::map<NodeId, std::size_t> rows_;
  std::vector<Node> nodes_;
  std::vector<Edge> edges_;
  std::array<std::vector<std::vector<Span>>, 2> tracks_;
  int height_ = 0;
};

}  // namespace

std::string classesOf(const Wait& wait) {
  return fmt::format("{}{}{}", nameOf(wait.origin), wait.inferred ? " inferred" : "",
                     wait.isCause ? " cause" : "");
}

std::string graphSvg(std::span<const Wait> waits, std::string_view idPrefix) {
  return GraphDrawing(waits, idPrefix).svg();
}

}  // namespace hsareplay::diagnosis
