// A diagnosis as a web page that can be mailed: it is one file, and loads nothing.
#pragma once

#include "diagnosis/report.h"
#include "trace/format/trace_source.h"

namespace hsareplay::diagnosis {

// The short lines and the advice.
std::string briefHtml(const Brief& brief);

// The page's section for one trace. Throws Error if the trace is damaged.
std::string htmlArticle(const Report& report, const trace::TraceSource& source);

// The whole page, around the articles of one or more traces.
std::string htmlPage(std::string_view title, std::string_view articles);

}  // namespace hsareplay::diagnosis
