// Turns what --check has found in a process into parts of a report.
#pragma once

#include "diagnosis/process_view.h"
#include "diagnosis/report.h"

namespace hsareplay::diagnosis {

// The verdict is Violation, unless the process has sent only notes. With a view, the calls have source lines.
Report explainFindings(const std::vector<protocol::Violation>& findings, const ProcessView* live);

// Adds all of a command's findings to its finished report. The first becomes its verdict, unless something
// worse has happened.
void addCheckFindings(Report& report, Report found);

}  // namespace hsareplay::diagnosis
