#include "traces.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <report/html.hpp>

namespace tessera::cli {
namespace {

void spare_the_trace(const std::string& output, const std::string& trace) {
  if (!kit::same_file(output, trace)) return;
  throw OptionError(fmt::format("{} would replace the trace; choose another name", output));
}

}  // namespace

analysis::Report report_on_trace(const Arguments& arguments) {
  spare_the_trace(arguments.output, arguments.trace);
  kit::require_name_for(".html", "--html", arguments.output);
  std::optional<AtomicFile> page;
  if (!arguments.output.empty()) page.emplace(arguments.output);
  const Trace trace(arguments.trace);
  analysis::Report figures = analysis::analyse(trace);
  if (page) {
    const std::string title = std::filesystem::path(arguments.trace).filename();
    page->write(report::html_report(trace, figures, title));
    page->commit();
  }
  return figures;
}

Exported export_trace(const Arguments& arguments) {
  spare_the_trace(arguments.output, arguments.trace);
  AtomicFile file(arguments.output);
  const Trace trace(arguments.trace);
  const std::size_t dependencies =
      arguments.format->write(trace, [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
  return {arguments.format->name, trace.task_count(), dependencies, trace.complete(),
          trace.run_kind()};
}

void view_traces(const Arguments& arguments) {
  for (const std::string& trace : arguments.view.traces) spare_the_trace(arguments.view.png, trace);
  kit::require_name_for(".png", "--png", arguments.view.png);
  viewer::view(arguments.view);
}

}  // namespace tessera::cli
