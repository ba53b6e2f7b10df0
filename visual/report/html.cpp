#include "report/html.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <plot/palette.hpp>

#include "plots.hpp"
#include "svg.hpp"
#include "words.hpp"

namespace tessera::report {
namespace {

using analysis::count;
using analysis::counted;
using analysis::data_size;
using analysis::duration;
using analysis::percent;
using analysis::Report;

// Rows past these are only counted.
constexpr std::size_t most_names = 50;
constexpr std::size_t most_workers = 256;
constexpr std::size_t most_histograms = 12;
constexpr std::size_t most_curves = plot::Palette::category_count;  // In one plot.
constexpr std::size_t curve_points = 450;
constexpr std::size_t histogram_bars = 32;

constexpr std::string_view rules = R"(
* { box-sizing: border-box }
body { margin: 0; background: var(--background); color: var(--text);
  font: 15px/1.5 system-ui, "Segoe UI", Roboto, "Liberation Sans", sans-serif }
main { max-width: 1128px; margin: auto; padding: 32px 20px }
h1 { margin: 0; font-size: 26px; overflow-wrap: anywhere }
h2 { margin: 0; font-size: 18px }
h3 { margin: 0; font-size: 14px; overflow-wrap: anywhere }
p { margin: 2px 0 14px; color: var(--faint) }
section, .tiles div { background: var(--surface); border: 1px solid var(--grid); border-radius: 10px }
section { margin-top: 16px; padding: 18px 23px; overflow-x: auto }
.advice { border-left: 5px solid var(--c0) }
.advice p { margin-bottom: 0; color: var(--text); font-size: 17px; overflow-wrap: anywhere }
.warning { color: var(--accent); font-weight: 600 }
.tiles, .small { display: grid; gap: 16px; margin-top: 16px }
.tiles { grid-template-columns: repeat(auto-fit, minmax(200px, 1fr)) }
.small { grid-template-columns: repeat(auto-fill, minmax(280px, 1fr)) }
.tiles div { padding: 14px 23px; color: var(--faint); font-size: 13px }
.tiles strong { display: block; color: var(--text); font-size: 26px; line-height: 1.3 }
.legend { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0 18px; margin: 8px 0; font-size: 13px }
i { display: inline-block; width: 11px; height: 11px; margin-right: 7px; border-radius: 3px; background: var(--c) }
table { width: 100%; margin-top: 10px; border-collapse: collapse; font-size: 14px;
  font-variant-numeric: tabular-nums }
th, td { padding: 5px 0 5px 18px; text-align: right; white-space: nowrap }
th { color: var(--faint); font-size: 13px; font-weight: 600 }
td { border-top: 1px solid var(--grid) }
th:first-child, td:first-child { padding-left: 0 }
.t { text-align: left }
td:has(.bar) { width: 55% }
.bar { margin: 0; background: var(--accent) }
small { display: inline-block; min-width: 4.6em; color: var(--faint); font-size: 13px }
svg { display: block; width: 100%; min-width: 720px; fill: var(--c) }
.small svg { min-width: 0 }
text { fill: var(--faint); font-size: 12px }
.middle { text-anchor: middle }
.end { text-anchor: end }
.path { fill: var(--accent) }
.ink { fill: var(--ink); font-size: 13px; font-weight: 600; pointer-events: none }
.grid { fill: none; stroke: var(--grid) }
.lane { fill: var(--grid); opacity: .4 }
.line { fill: none; stroke: var(--c); stroke-width: 1.4; stroke-linejoin: round }
.tint { opacity: .2 }
.crisp { shape-rendering: crispEdges }
rect:not(.lane):hover { stroke: var(--text) }
@media print { section { break-inside: avoid } i { print-color-adjust: exact } }
)";

std::string theme(const plot::Palette& palette) {
  std::string css = fmt::format(
      ":root {{ --background: {}; --surface: {}; --text: {}; --faint: {}; --grid: {}; --accent: "
      "{}; --c0: {} }}\n",
      hex(palette.background), hex(palette.surface), hex(palette.text), hex(palette.faint_text),
      hex(palette.grid), hex(palette.accent), hex(palette.category(0)));
  for (std::size_t i = 0; i <= palette.categories.size(); ++i) {
    const plot::Colour colour = i < palette.categories.size() ? palette.category(i) : palette.other;
    css += fmt::format(".{} {{ --c: {}; --ink: {}; fill: var(--c) }}\n", colour_class(i),
                       hex(colour), hex(plot::ink_on(colour)));
  }
  return css;
}

// What the functions below take and return is markup, but for parameters called `name`.

/// A name that reads from right to left does not turn what is around it.
std::string named(std::string_view name) {
  return fmt::format("<bdi>{}</bdi>", escaped(analysis::label(name)));
}

std::string swatch(std::size_t colour) {
  return fmt::format("<i class=\"{}\"></i>", colour_class(colour));
}

std::string with_share(double time, double whole) {
  return fmt::format("{} <small>{}</small>", duration(time), percent(time, whole));
}

std::string section(std::string_view heading, std::string_view note, std::string_view body) {
  return fmt::format("<section>\n<h2>{}</h2>\n<p>{}</p>\n{}</section>\n", heading, note, body);
}

class Table {
 public:
  /// The columns that `kinds` has a `t` for hold text, and the others numbers.
  Table(std::string_view kinds, std::initializer_list<std::string> headings) : kinds_(kinds) {
    add(headings, "th");
  }

  void add(std::initializer_list<std::string> cells, std::string_view tag = "td") {
    rows_ += "<tr>";
    std::size_t column = 0;
    for (const std::string& cell : cells) {
      rows_ += fmt::format("<{0}{1}>{2}</{0}>", tag, kinds_[column++] == 't' ? " class=\"t\"" : "",
                           cell);
    }
    rows_ += "</tr>\n";
  }

  /// The first `most` of some items. The table will count the rest.
  template <class Item>
  std::span<const Item> first(const std::vector<Item>& items, std::size_t most) {
    left_out_ = items.size() - std::min(items.size(), most);
    return std::span(items).first(items.size() - left_out_);
  }

  [[nodiscard]] std::string finish() const {
    const std::string more =
        left_out_ == 0 ? ""
                       : fmt::format("<tr><td class=\"t\" colspan=\"{}\">and {} more</td></tr>\n",
                                     kinds_.size(), count(left_out_));
    return fmt::format("<table>\n{}{}</table>\n", rows_, more);
  }

 private:
  std::string_view kinds_;
  std::string rows_;
  std::size_t left_out_ = 0;
};

std::string heading(const Report& report, std::string_view name) {
  std::string facts = counted(report.tasks, "task");
  if (report.has_times()) {
    facts += fmt::format(" on {}, policy {}", all_workers(report), named(report.scheduler));
  }
  std::string html = fmt::format("<h1>{}</h1>\n<p>{}</p>\n", named(name), facts);
  if (report.failed + report.cancelled != 0) {
    html += fmt::format("<p class=\"warning\">{} failed, {} cancelled</p>\n", count(report.failed),
                        count(report.cancelled));
  }
  for (const std::string& caveat : caveats(report)) {
    html += fmt::format("<p class=\"warning\">{}</p>\n", caveat);
  }
  return html + fmt::format("<section class=\"advice\">\n<h2>Advice</h2>\n<p>{}</p>\n</section>\n",
                            escaped(report.advice.text));
}

std::string bounds(const Report& report) {
  const auto tile = [](std::string_view title, double time, std::string_view note) {
    return fmt::format("<div>{}<strong>{}</strong>{}</div>\n", title, duration(time), note);
  };
  const auto share = [&](double time, std::string_view note) {
    return fmt::format("{}, {}", percent(time, report.makespan), note);
  };
  return fmt::format(
      "<div class=\"tiles\">\n{}{}{}{}</div>\n",
      tile("Makespan", report.makespan, "first submit to last end"),
      tile("Lower bound", report.lower_bound, share(report.lower_bound, "the greater bound")),
      tile("Critical path", report.critical_path,
           share(report.critical_path, "a chain of " + path_length(report))),
      tile("Work bound", report.work_bound, share(report.work_bound, "the work shared evenly")));
}

std::string lost_time(const Report& report) {
  Table table("tnt", {"Cause", "Time", "The worker was idle because"});
  for (const analysis::Cause cause : report.possible_causes()) {
    table.add({swatch(static_cast<std::size_t>(cause)) + title(cause),
               with_share(report.lost[cause], report.makespan), meaning(cause)});
  }
  return section(
      "Lost time",
      fmt::format("For {}, or {} of the makespan, {} ran no task.", duration(report.lost.total),
                  percent(report.lost.total, report.makespan), escaped(mean_worker(report.lost))),
      lost_time_svg(report) + table.finish());
}

std::string curve(plot::Plot plot) {
  if (plot.series.empty()) return "";
  plot.series.resize(std::min(plot.series.size(), most_curves));
  std::string legend;
  for (const plot::Series& series : plot.series) {
    legend += fmt::format("<span>{}{}</span>", swatch(series.colour), escaped(series.name));
  }
  return fmt::format("<div class=\"legend\"><h3>{}</h3>{}</div>\n{}", escaped(plot.title),
                     plot.series.size() > 1 ? legend : "", to_svg(plot, true));
}

std::string timeline(const Trace& trace, const Report& report,
                     std::span<const std::uint32_t> colours) {
  std::vector<std::string> keys(std::min(colours.size(), plot::Palette::category_count + 1));
  for (std::uint32_t name = 0; name < colours.size(); ++name) {
    const std::size_t colour = colours[name];
    if (colour >= keys.size()) continue;
    keys[colour] =
        fmt::format("<span>{}{}</span>", swatch(colour),
                    colour < plot::Palette::category_count ? named(trace.name(name)) : "others");
  }
  const analysis::TaskIndex index(trace);
  const analysis::Curves curves = analysis::curves(index, curve_points);
  return section("Timeline",
                 timeline_is_exact(trace) ? "Point at a task for its name and time."
                                          : "Each column has the colour of the kernel that took "
                                            "most of it, and is as high as the lane was busy.",
                 fmt::format("<div class=\"legend\">{}</div>\n{}{}{}{}{}", fmt::join(keys, ""),
                             timeline_svg(index, report, colours), curve(curves.use),
                             curve(curves.ready), curve(curves.memory), curve(curves.power)));
}

std::string kernels(const Trace& trace, const Report& report,
                    std::span<const std::uint32_t> colours) {
  Table table("ttnnnnnn",
              {"Kernel", "On", "Tasks", "Total", "Mean", "Deviation", "Shortest", "Longest"});
  for (const analysis::KernelStatistics& kernel : table.first(report.kernels, most_names)) {
    table.add({swatch(colours[kernel.name_index]) + named(kernel.name), named(kernel.kind),
               count(kernel.tasks), with_share(kernel.total, report.work), duration(kernel.mean),
               duration(kernel.deviation), duration(kernel.shortest), duration(kernel.longest)});
  }
  const auto some =
      std::span(report.kernels).first(std::min(report.kernels.size(), most_histograms));
  std::vector<plot::Plot> plots = analysis::histograms(trace, some, histogram_bars);
  std::string figures;
  for (std::size_t i = 0; i < plots.size(); ++i) {
    plots[i].series[0].colour = colours[some[i].name_index];
    figures += fmt::format("<div><h3>{}</h3>\n{}</div>\n", escaped(plots[i].title),
                           to_svg(plots[i], false));
  }
  return section("Kernels",
                 "The histograms count tasks by how long they took, on a logarithmic scale.",
                 fmt::format("{}<div class=\"small\">\n{}</div>\n", table.finish(), figures));
}

std::string path(const Report& report) {
  Table table("tnnt", {"Kernel", "Tasks", "Time", ""});
  for (const analysis::PathShare& share : table.first(report.path_shares, most_names)) {
    table.add({named(share.name), count(share.tasks), with_share(share.time, report.critical_path),
               fmt::format(R"(<i class="bar" style="width: {:.1f}%"></i>)",
                           share.time > 0 ? 100 * share.time / report.critical_path : 0)});
  }
  return section(
      "Critical path",
      "The longest chain of dependent work. No number of workers makes the run shorter than this.",
      table.finish());
}

std::string workers(const Report& report) {
  Table table("tnnnnn", {"Worker", "Tasks", "Running", "Waiting for data", "Idle, tasks ready",
                         "Idle, none ready"});
  const auto share = [&](double time) { return with_share(time, report.makespan); };
  for (const analysis::WorkerTime& worker : table.first(report.workers, most_workers)) {
    table.add({named(worker.name), count(worker.tasks), share(worker.running),
               share(worker.waiting_for_transfers), share(worker.idle_with_tasks_ready),
               share(worker.idle_with_none_ready)});
  }
  return section("Workers", "Each worker's times add up to the makespan.", table.finish());
}

std::string links(const Report& report) {
  Table table("tnnnn", {"Link", "Transfers", "Moved", "Busy", "Rate"});
  for (const analysis::LinkTraffic& link : table.first(report.links, most_workers)) {
    table.add({named(link.from) + " → " + named(link.to), count(link.transfers),
               data_size(link.bytes), with_share(link.busy, report.makespan),
               link.busy > 0 ? data_size(link.bytes / link.busy) + "/s" : "-"});
  }
  return section("Links", "A link is busy while it has a transfer under way.", table.finish());
}

std::string ranks(const Report& report) {
  Table table("tnnnnnn",
              {"Rank", "Workers", "Tasks", "Running", "Waiting for messages", "Sent", "Received"});
  const auto moved = [](double bytes, std::size_t messages) {
    return fmt::format("{} <small>in {}</small>", data_size(bytes), count(messages));
  };
  for (const analysis::RankTime& rank : table.first(report.ranks, most_workers)) {
    table.add({fmt::to_string(&rank - report.ranks.data()), count(rank.workers), count(rank.tasks),
               with_share(rank.running, report.makespan),
               with_share(rank.waiting_for_messages, report.makespan),
               moved(rank.bytes_sent, rank.messages_sent),
               moved(rank.bytes_received, rank.messages_received)});
  }
  return section("Ranks", "The times are those of a rank's average worker.", table.finish());
}

std::string traffic(const Report& report) {
  Table table("tnnnt", {"Ranks", "Messages", "Mean time", "Moved", ""});
  const double most = std::max(report.traffic.front().bytes, 1.0);
  for (const analysis::Traffic& pair : table.first(report.traffic, most_names)) {
    table.add(
        {fmt::format("{} → {}", pair.from, pair.to), count(pair.messages), duration(pair.mean_time),
         data_size(pair.bytes),
         fmt::format(R"(<i class="bar" style="width: {:.1f}%"></i>)", 100 * pair.bytes / most)});
  }
  return section("Traffic", fmt::format("The ranks sent {}.", all_messages(report)),
                 table.finish());
}

std::string kernel_counts(const Report& report) {
  Table table("tn", {"Kernel", "Tasks"});
  for (const analysis::KernelStatistics& kernel : table.first(report.kernels, most_names)) {
    table.add({named(kernel.name), count(kernel.tasks)});
  }
  return section("Kernels", "The tasks that the program submitted.", table.finish());
}

std::string energy(const Report& report) {
  const Energy& energy = report.energy;
  if (energy.parts.empty() && energy.notes.empty()) return "";
  Table counters("tnnntt", {"Counter", "Energy", "Mean", "Peak", "From", "Covers"});
  const std::size_t shown = counters.first(energy.parts, most_names).size();
  for (const auto& row : analysis::energy_rows(energy, shown))
    counters.add({escaped(row[0]), row[1], row[2], row[3], escaped(row[4]), escaped(row[5])});
  std::string note = "Energy: " + analysis::energy_summary(energy) + ".";
  if (!energy.joules) return section("Energy", escaped(note), shown > 0 ? counters.finish() : "");
  Table kernels("ttn", {"Kernel", "On", "Its share"});
  for (const analysis::KernelStatistics& kernel : kernels.first(report.kernels, most_names))
    kernels.add({named(kernel.name), named(kernel.kind), analysis::joules(kernel.joules)});
  note.append(" ").append(energy_of_tasks(report));
  return section("Energy", escaped(note), counters.finish() + kernels.finish());
}

std::string counters(const Report& report) {
  Table table("tnt", {"Counter", "Value", ""});
  for (const analysis::Counter& counter : table.first(report.counters, most_workers)) {
    table.add({named(counter.name), value_of(counter), std::string(meaning(counter))});
  }
  return section("Counters", "What the policy and the runtime counted.", table.finish());
}

std::string notes(const Report& report) {
  Table table("tnn", {"Note", "Times", "First on"});
  for (const analysis::NoteCount& note : report.common_notes) {
    table.add({fmt::format("<bdi>{}</bdi>", escaped(analysis::note_label(note.text))),
               count(note.count), fmt::format("#{}", note.first_task)});
  }
  return section("Notes",
                 fmt::format("The commonest of the policy's {}. The viewer shows each on its task.",
                             counted(report.notes, "note")),
                 table.finish());
}

}  // namespace

std::string html_report(const Trace& trace, const Report& report, std::string_view title) {
  std::string body = heading(report, title);
  if (!report.has_times()) {
    body += kernel_counts(report);
  } else if (report.tasks != 0) {
    const std::vector<std::uint32_t> colours = analysis::rank_names(trace, report);
    body += bounds(report) + lost_time(report) + timeline(trace, report, colours);
    if (!report.kernels.empty()) body += kernels(trace, report, colours);
    if (!report.path_shares.empty()) body += path(report);
    if (!report.ranks.empty()) body += ranks(report);
    if (!report.traffic.empty()) body += traffic(report);
    body += workers(report);
    if (!report.links.empty()) body += links(report);
    body += energy(report);
  }
  if (!report.counters.empty()) body += counters(report);
  if (report.notes != 0) body += notes(report);
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8"/>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'"/>
<meta name="viewport" content="width=device-width, initial-scale=1"/>
<meta name="color-scheme" content="light dark"/>
<title>{} – Tessera</title>
<style>
{}@media screen and (prefers-color-scheme: dark) {{
{}}}{}</style>
</head>
<body>
<main>
{}</main>
</body>
</html>
)",
                     escaped(analysis::label(title)), theme(plot::light), theme(plot::dark), rules,
                     body);
}

}  // namespace tessera::report
