// Fuzzes the trace reader and all that uses a trace: `fuzz_trace FILE FIRST_SEED ROUNDS`.
// Each input is written to FILE first, so after a crash `fuzz_trace FILE` repeats it.
#include <analysis.hpp>
#include <cmath>
#include <explain.hpp>
#include <export/export.hpp>
#include <fstream>
#include <iostream>
#include <plots.hpp>
#include <report/html.hpp>

#include "fuzzer.hpp"
#include "inputs.hpp"

namespace tessera::fuzz {
namespace {

using Node = Trace::Node;

void check_reader(const Trace& trace) {
  for (Node id = 0; id < trace.task_count(); ++id) {
    const Trace::Task task = trace.task(id);
    require(
        task.submitted <= task.ready && task.ready <= task.started && task.started <= task.ended,
        "a task's times are in order");
    require(trace.own_time(id) >= 0, "pauses lie within their task");
    require(trace.parent(id) == Trace::no_task || trace.parent(id) < id, "a parent comes first");
    for (const Node before : trace.predecessors(id)) {
      require(before < (trace.is_join(before) ? trace.node_count() : id),
              "predecessors come first");
    }
  }
  for (std::uint32_t tile = 0; tile < trace.tile_count(); ++tile) {
    const std::optional<Trace::Area> area = trace.area(tile);
    require(!area || (area->left >= 0 && area->left < area->right && area->top >= 0 &&
                      area->top < area->bottom && area->right <= trace.picture()->width &&
                      area->bottom <= trace.picture()->height),
            "an area is a part of the picture");
  }
}

void require_harmless(std::string_view text) {
  require(text.find_first_of(std::string_view("\0\x1b\xff", 3)) == text.npos, "names are escaped");
}

void check_analyses(const Trace& trace) {
  const analysis::Report report = analysis::analyse(trace);
  require(report.critical_path <= report.lower_bound && report.lower_bound <= report.makespan,
          "the bounds hold");
  double parts = report.lost.running;
  for (const double part : report.lost.parts) {
    require(part >= 0, "no part of the lost time is negative");
    parts += part;
  }
  require(report.tasks == 0 || std::abs(parts - report.makespan) <= 1e-9 * report.makespan,
          "the parts add up to the makespan");
  require_harmless(analysis::to_text(report));
  require_harmless(report::html_report(trace, report, "fuzz"));
  analysis::difference(report, {});
  require(analysis::steps(trace).size() == trace.task_count(), "each task has a step");

  const analysis::TaskIndex index(trace);
  for (Node id = 0; id < trace.task_count(); id += 1 + trace.task_count() / 8) {
    const Trace::Task task = trace.task(id);
    require_harmless(analysis::why_started(index, id).text);
    require_harmless(analysis::why_idle(index, task.worker, task.started - 1).text);
    for (const Node after : index.successors(id)) require(after > id, "successors come later");
  }
}

void check_exports(const Trace& trace) {
  for (const exports::Format& format : exports::formats) format.write(trace, require_harmless);
}

/// Returns whether the file opened. Throws for anything but that or a proper refusal.
bool check(const std::string& path) {
  std::optional<Trace> trace;
  try {
    trace.emplace(path);
  } catch (const Error& error) {
    require(std::string_view(error.what()).find(path) != std::string::npos, "errors name the path");
    return false;
  }
  check_reader(*trace);
  check_analyses(*trace);
  check_exports(*trace);
  return true;
}

void fuzz(const std::string& path, std::uint64_t first_seed, std::uint64_t rounds) {
  std::uint64_t opened = 0;
  for (std::uint64_t seed = first_seed; seed < first_seed + rounds; ++seed) {
    Random random(seed);
    std::remove(path.c_str());
    std::string bytes = write_random_trace(path, random);
    if (seed % 8 == 0) {
      require(check(path), "a well-formed trace opens");
    } else if (seed % 8 == 1) {
      constexpr std::size_t version_place = 12;  // It may become an earlier one, which opens too.
      const std::size_t place = random() % bytes.size();
      char& byte = bytes[place];
      byte = static_cast<char>(byte ^ (1U << random() % 8));
      replace(path, bytes);
      require(!check(path) || place == version_place, "a flipped bit is noticed");
    } else {
      replace(path, mutate(bytes, random));
      opened += check(path) ? 1 : 0;
    }
  }
  std::cout << "seeds " << first_seed << " to " << first_seed + rounds - 1 << ": " << opened
            << " changed traces opened\n";
  require(rounds < 1000 || opened > rounds / 10, "enough inputs get past the reader");
}

}  // namespace
}  // namespace tessera::fuzz

int main(int count, char** words) {
  namespace fuzz = tessera::fuzz;
  return fuzz::run("fuzz_trace", count, words, fuzz::check, fuzz::fuzz);
}
