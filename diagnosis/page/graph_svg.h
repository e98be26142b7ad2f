// The wait graph as a drawing. Nodes are stacked in one column, in the order of following the waits, so most
// edges are short arrows downwards. The others run beside the column, bundled by their target, or lead to a
// repeat of a target that is far away. However large the graph, no edge crosses a node, and a node has the
// page's width for a kernel's name.
#pragma once

#include "diagnosis/report.h"

namespace hsareplay::diagnosis {

// Edges are numbered from 1, and link to the elements whose ids are the prefix and that number.
std::string graphSvg(std::span<const Wait> waits, std::string_view idPrefix);

// "tool inferred cause": the style classes of an edge.
std::string classesOf(const Wait& wait);

}  // namespace hsareplay::diagnosis
