// The report as text for a terminal.
#include <fmt/format.h>

#include <algorithm>

#include "analysis.hpp"
#include "words.hpp"

namespace tessera::analysis {
namespace {

// Rows past these are only counted. The `Report` has everything.
constexpr std::size_t most_names = 20;
constexpr std::size_t most_workers = 256;

using Row = std::vector<std::string>;

/// The columns that `text_columns` has a `t` for are aligned to the left, the others to the right.
std::string table(const std::vector<Row>& rows, std::string_view text_columns) {
  std::vector<std::size_t> widths(text_columns.size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      // fmt knows how wide characters are, and tells by how much it pads them.
      const std::size_t room = row[i].size() + 1;
      const std::size_t padding = fmt::formatted_size("{:{}}", row[i], room) - row[i].size();
      widths[i] = std::max({widths[i], room - padding, std::size_t{1}});
    }
  }
  std::string text = "\n";
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (i != 0) text += "  ";
      text += text_columns[i] == 't' ? fmt::format("{:<{}}", row[i], widths[i])
                                     : fmt::format("{:>{}}", row[i], widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

/// Adds a row for each of the first `most` items, and one that counts the rest.
template <class Item, class MakeRow>
void add_rows(std::vector<Row>& rows, const std::vector<Item>& items, std::size_t most,
              MakeRow make_row) {
  for (std::size_t i = 0; i < std::min(items.size(), most); ++i) rows.push_back(make_row(items[i]));
  if (items.size() > most) rows.push_back({fmt::format("({} more)", count(items.size() - most))});
}

std::string with_share(double time, const Report& report) {
  return fmt::format("{} {:>6}", duration(time), percent(time, report.makespan));
}

Row time_row(const Report& report, std::string name, double time, std::string meaning) {
  return {std::move(name), duration(time), percent(time, report.makespan), std::move(meaning)};
}

std::string summary(const Report& report) {
  std::string text = counted(report.tasks, "task");
  if (report.has_times()) {
    text += fmt::format(" on {}, policy {}", all_workers(report), label(report.scheduler));
  }
  if (report.failed + report.cancelled != 0) {
    text += fmt::format("; {} failed, {} cancelled", count(report.failed), count(report.cancelled));
  }
  text += '\n';
  for (const std::string& caveat : caveats(report)) text += caveat + '\n';
  return text;
}

std::string bounds(const Report& report) {
  return table(
      {time_row(report, "Makespan", report.makespan, "from the first submit to the last end"),
       time_row(report, "Lower bound", report.lower_bound, "the greater of the next two"),
       time_row(report, "Critical path", report.critical_path,
                "the longest chain of dependent work, " + path_length(report)),
       time_row(report, "Work bound", report.work_bound,
                duration(report.work) + " of work, shared evenly within each kind of worker")},
      "tnnt");
}

std::string lost(const Report& report) {
  const LostTime& lost = report.lost;
  std::vector<Row> rows{
      time_row(report, "Lost time", lost.total, "in which " + mean_worker(lost) + " ran no task")};
  for (const Cause cause : report.possible_causes()) {
    rows.push_back(time_row(report, std::string("  ") + title(cause), lost[cause], meaning(cause)));
  }
  return table(rows, "tnnt");
}

/// Broken at spaces, so that it fits beside the tables.
std::string advice(const Report& report) {
  constexpr std::size_t width = 92;
  std::string text = "Advice: " + report.advice.text;
  for (std::size_t line = 0; text.size() - line > width;) {
    const std::size_t space = text.rfind(' ', line + width);
    if (space == std::string::npos || space < line) break;
    text[space] = '\n';
    line = space + 1;
  }
  return '\n' + text + '\n';
}

std::string workers(const Report& report) {
  std::vector<Row> rows{
      {"Worker", "Tasks", "Running", "Waiting for data", "Idle, tasks ready", "Idle, none ready"}};
  add_rows(rows, report.workers, most_workers, [&](const WorkerTime& worker) {
    Row row{label(worker.name), count(worker.tasks)};
    for (const double time : {worker.running, worker.waiting_for_transfers,
                              worker.idle_with_tasks_ready, worker.idle_with_none_ready}) {
      row.push_back(with_share(time, report));
    }
    return row;
  });
  return table(rows, "tnnnnn");
}

std::string kernels(const Report& report) {
  std::vector<Row> rows{{"Kernel", "On", "Tasks", "Total", "Share", "Mean", "Deviation", "Shortest",
                         "Longest", report.energy.joules ? "Energy" : ""}};
  add_rows(rows, report.kernels, most_names, [&](const KernelStatistics& kernel) {
    return Row{label(kernel.name),
               label(kernel.kind),
               count(kernel.tasks),
               duration(kernel.total),
               percent(kernel.total, report.work),
               duration(kernel.mean),
               duration(kernel.deviation),
               duration(kernel.shortest),
               duration(kernel.longest),
               report.energy.joules ? joules(kernel.joules) : ""};
  });
  return table(rows, "ttnnnnnnnn");
}

std::string kernel_counts(const Report& report) {
  std::vector<Row> rows{{"Kernel", "Tasks"}};
  add_rows(rows, report.kernels, most_names, [](const KernelStatistics& kernel) {
    return Row{label(kernel.name), count(kernel.tasks)};
  });
  return table(rows, "tn");
}

std::string path(const Report& report) {
  std::vector<Row> rows{{"On the critical path", "Tasks", "Time", "Share"}};
  add_rows(rows, report.path_shares, most_names, [&](const PathShare& share) {
    return Row{label(share.name), count(share.tasks), duration(share.time),
               percent(share.time, report.critical_path)};
  });
  return table(rows, "tnnn");
}

std::string links(const Report& report) {
  std::vector<Row> rows{{"Link", "Transfers", "Moved", "Busy", "Rate"}};
  add_rows(rows, report.links, most_workers, [&](const LinkTraffic& link) {
    return Row{label(link.from) + " -> " + label(link.to), count(link.transfers),
               data_size(link.bytes), duration(link.busy),
               link.busy > 0 ? data_size(link.bytes / link.busy) + "/s" : "-"};
  });
  return table(rows, "tnnnn");
}

std::string ranks(const Report& report) {
  std::vector<Row> rows{
      {"Rank", "Workers", "Tasks", "Running", "Waiting for messages", "Sent", "", "Received", ""}};
  add_rows(rows, report.ranks, most_workers, [&](const RankTime& rank) {
    return Row{fmt::to_string(&rank - report.ranks.data()),
               count(rank.workers),
               count(rank.tasks),
               with_share(rank.running, report),
               with_share(rank.waiting_for_messages, report),
               count(rank.messages_sent),
               data_size(rank.bytes_sent),
               count(rank.messages_received),
               data_size(rank.bytes_received)};
  });
  return table(rows, "tnnnnnnnn");
}

std::string traffic(const Report& report) {
  std::vector<Row> rows{{"Between ranks", "Messages", "Moved", "Mean size", "Mean time"}};
  add_rows(rows, report.traffic, most_names, [](const Traffic& pair) {
    return Row{fmt::format("{} -> {}", pair.from, pair.to), count(pair.messages),
               data_size(pair.bytes), data_size(pair.bytes / static_cast<double>(pair.messages)),
               duration(pair.mean_time)};
  });
  return table(rows, "tnnnn");
}

std::string energy(const Report& report) {
  const Energy& energy = report.energy;
  if (energy.parts.empty() && energy.notes.empty()) return "";
  std::string text = "\nEnergy: " + energy_summary(energy) + ".\n";
  if (energy.joules) text += energy_of_tasks(report) + "\n";
  if (energy.parts.empty()) return text;
  std::vector<Row> rows = energy_rows(energy, most_names);
  if (energy.parts.size() > most_names)
    rows.push_back({fmt::format("({} more)", count(energy.parts.size() - most_names))});
  rows.insert(rows.begin(), {"Energy counter", "Energy", "Mean", "Peak", "From", "Covers"});
  return text + table(rows, "tnnntt");
}

std::string counters(const Report& report) {
  std::vector<Row> rows{{"Counter", "Value"}};
  add_rows(rows, report.counters, most_workers, [](const Counter& counter) {
    return Row{label(counter.name), value_of(counter), std::string(meaning(counter))};
  });
  return table(rows, "tnt");
}

std::string notes(const Report& report) {
  std::vector<Row> rows{
      {"Times", "First on", "The commonest of the policy's " + counted(report.notes, "note")}};
  for (const NoteCount& note : report.common_notes) {
    rows.push_back({count(note.count), fmt::format("#{}", note.first_task), note_label(note.text)});
  }
  return table(rows, "nnt");
}

}  // namespace

std::string to_text(const Report& report) {
  std::string text = summary(report);
  if (report.tasks != 0) text += advice(report);
  if (report.tasks != 0 && report.has_times())
    text += bounds(report) + lost(report) + (report.ranks.empty() ? "" : ranks(report)) +
            workers(report);
  if (!report.kernels.empty()) text += report.has_times() ? kernels(report) : kernel_counts(report);
  if (!report.path_shares.empty()) text += path(report);
  if (!report.links.empty()) text += links(report);
  if (!report.traffic.empty()) text += traffic(report);
  text += energy(report);
  if (!report.counters.empty()) text += counters(report);
  if (report.notes != 0) text += notes(report);
  return text;
}

}  // namespace tessera::analysis
