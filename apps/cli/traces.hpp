// The commands that read a trace: report, export and view.
#pragma once

#include <analysis.hpp>

#include "arguments.hpp"

namespace tessera::cli {

struct Exported {
  std::string format;
  std::size_t tasks;
  std::size_t dependencies;
  bool complete;  ///< False if the trace was cut short.
  Trace::RunKind run_kind;
};

/// Also writes the page, if one is asked for.
analysis::Report report_on_trace(const Arguments& arguments);
Exported export_trace(const Arguments& arguments);
void view_traces(const Arguments& arguments);

}  // namespace tessera::cli
