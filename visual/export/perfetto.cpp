// The Trace Event JSON that Perfetto reads. It sorts the events itself.
#include <algorithm>
#include <cmath>

#include "arrows.hpp"
#include "lanes.hpp"
#include "text.hpp"

namespace tessera::exports {
namespace {

// Perfetto multiplies microseconds by 1000 and truncates, so a time or a duration may lose a
// nanosecond. Slices that touched could then overlap, and one would be dropped. An end of an arrow
// belongs to the slice that it lies in, so it keeps clear of both edges.
constexpr Trace::Time start_margin = 1;
constexpr Trace::Time end_margin = 3;
constexpr Lanes::Spacing spacing{.shortest_slice = start_margin + 1 + end_margin,
                                 .shortest_gap = 1};
// Perfetto takes a thread whose id is its process's for the main one. Process ids are 1 and 2.
constexpr std::uint32_t first_thread = 100;

void write_facts(const Trace& trace, Text& out) {
  constexpr std::array<std::string_view, 3> kinds{"real", "simulated", "dry"};
  out(R"({"scheduler":)", json_string(trace.scheduler()), R"(,"run":")",
      kinds[static_cast<std::size_t>(trace.run_kind())], R"(","complete":)",
      trace.complete() ? "true" : "false", R"(,"counters":{)");
  std::string_view comma;
  for (const auto [name, value] : trace.counters()) {
    std::array<char, 32> digits{};
    const char* end = std::to_chars(digits.begin(), digits.end(), value).ptr;
    out(comma, json_string(name), ':',
        std::isfinite(value) ? std::string_view(digits.data(), end) : "null");
    comma = ",";
  }
  out("}}");
}

void write_lanes(const Trace& trace, const Lanes& lanes, Text& out) {
  out(R"({"ph":"M","pid":1,"name":"process_name","args":{"name":"Workers"}})");
  if (!trace.transfers().empty()) {
    out(",\n", R"({"ph":"M","pid":2,"name":"process_name","args":{"name":"Transfers"}})");
  }
  std::uint32_t thread = first_thread;
  for (const Lanes::Lane& lane : lanes.all()) {
    out(",\n", R"({"ph":"M","pid":1,"tid":)", thread++, R"(,"name":"thread_name","args":{"name":)",
        json_string(lane.name), "}}");
  }
}

void write_task(const Trace& trace, Trace::Node id, const Lanes& lanes,
                const std::vector<std::string>& names, Text& out) {
  const Trace::Task task = trace.task(id);
  bool first = true;
  for (const Lanes::Slice& slice : lanes.slices_of(id)) {
    out(",\n", R"({"ph":"X","cat":")", first ? "task" : "resumed", R"(","name":)", names[task.name],
        R"(,"pid":1,"tid":)", first_thread + slice.lane, R"(,"ts":)", Microseconds{slice.from},
        R"(,"dur":)", Microseconds{slice.to - slice.from}, R"(,"args":{"task":)", id);
    if (first) out(R"(,"waited_us":)", Microseconds{task.started - task.ready});
    if (task.priority != 0) out(R"(,"priority":)", task.priority);
    if (task.outcome != Trace::Outcome::done)
      out(R"(,"outcome":")", outcome_name(task.outcome), '"');
    if (const Trace::Node parent = trace.parent(id); parent != Trace::no_task) {
      out(R"(,"parent":)", parent);
    }
    if (const std::string notes = notes_of(trace, id); first && !notes.empty()) {
      out(R"(,"notes":)", json_string(notes));
    }
    out("}}");
    first = false;
  }
}

void write_arrow(std::size_t id, const Lanes::Slice& from, const Lanes::Slice& to, Text& out) {
  // An arrow must not go back in time, though the clocks of two workers may say so.
  const Trace::Time leaves = std::clamp(to.from, from.from + start_margin, from.to - end_margin);
  const Trace::Time arrives = std::clamp(leaves + 1, to.from + start_margin, to.to - end_margin);
  out(",\n", R"({"ph":"s","cat":"dep","name":"dep","id":)", id, R"(,"pid":1,"tid":)",
      first_thread + from.lane, R"(,"ts":)", Microseconds{leaves}, "},\n",
      R"({"ph":"f","bp":"e","cat":"dep","name":"dep","id":)", id, R"(,"pid":1,"tid":)",
      first_thread + to.lane, R"(,"ts":)", Microseconds{arrives}, '}');
}

/// Those of one link may overlap, so they are asynchronous slices.
void write_transfers(const Trace& trace, Text& out) {
  const std::vector<Memory>& memories = trace.machine().memories;
  std::size_t id = 0;
  for (const Trace::Transfer& transfer : trace.transfers()) {
    const std::string link =
        json_string(memories[transfer.from].name + " to " + memories[transfer.to].name);
    const auto event = [&](char phase, Trace::Time time) {
      out(",\n", R"({"ph":")", phase, R"(","cat":"transfer","name":)", link, R"(,"id":)", id,
          R"(,"pid":2,"tid":2,"ts":)", Microseconds{time});
    };
    ++id;
    const Trace::Tile tile = trace.tile(transfer.tile);
    event('b', transfer.started);
    out(R"(,"args":{"bytes":)", transfer.bytes, R"(,"data":)", json_string(tile.store.name),
        R"(,"tile":)", tile.number, "}}");
    event('e', transfer.ended);
    out('}');
  }
}

}  // namespace

std::size_t write_perfetto(const Trace& trace, const Sink& sink) {
  const Lanes lanes(trace, spacing);
  const std::vector<std::string> names = task_names(trace, json_string);
  Arrows arrows(trace);
  Text out(sink);
  out(R"({"displayTimeUnit":"ns","otherData":)");
  write_facts(trace, out);
  out(R"(,"traceEvents":[)", '\n');
  write_lanes(trace, lanes, out);
  std::size_t count = 0;
  for (Trace::Node task = 0; task < trace.task_count(); ++task) {
    write_task(trace, task, lanes, names, out);
    for (const Trace::Node before : arrows.to(task)) {
      write_arrow(++count, lanes.slices_of(before).back(), lanes.slices_of(task).front(), out);
    }
  }
  write_transfers(trace, out);
  out("\n]}\n");
  out.flush();
  return count;
}

}  // namespace tessera::exports
