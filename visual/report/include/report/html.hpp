// The report of a run as a web page.
#pragma once

#include <string>
#include <string_view>
#include <tessera/trace.hpp>

#include "analysis.hpp"

namespace tessera::report {

/// One page with its plots inside: it has no script and loads nothing. Its size is bounded,
/// whatever the trace. `report` is that of `trace`; `title`, such as its file's name, is any bytes.
std::string html_report(const Trace& trace, const analysis::Report& report, std::string_view title);

}  // namespace tessera::report
