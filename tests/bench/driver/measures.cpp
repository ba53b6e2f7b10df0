// What each table holds, and its targets.
#include "bench/driver/measures.hpp"

#include <algorithm>
#include <array>
#include <iostream>

namespace bench {
namespace {

const Words four_shapes = {"chains", "stencil", "cholesky", "random"};

const Entry tessera{"Tessera", "tessera"};
const Entry tessera_replay{"Tessera replay", "tessera", {"mode=replay"}};
const Entry tessera_traced{"Tessera traced", "tessera", {}, true};
const Entry taskflow_group{"Taskflow task group", "taskflow"};
const Entry tbb_group{"oneTBB task_group", "tbb"};

std::string setting(const std::string& name, std::size_t value) {
  return name + "=" + std::to_string(value);
}

/// A column for each shape.
std::vector<Words> columns_of(const Session& session, const std::string& measure,
                              const Words& shapes) {
  std::vector<Words> columns;
  for (const std::string& shape : shapes) {
    columns.push_back({measure, "shape=" + shape, setting("tasks", session.settings().tasks)});
  }
  return columns;
}

/// Adds a row for each entry, with the figures of that name, and returns them.
template <std::size_t count>
std::array<Figures, count> add_rows(Session& session, Table& table,
                                    const std::array<Entry, count>& entries,
                                    const std::vector<Words>& columns, std::size_t rounds,
                                    const std::string& name = "ns") {
  const auto samples = session.collect({entries.begin(), entries.end()}, columns, rounds);
  std::array<Figures, count> figures;
  for (std::size_t row = 0; row < count; ++row) {
    figures[row] = samples[row][name];
    table.row(entries[row].label, figures[row]);
  }
  return figures;
}

/// For the peers that take microseconds a task, and would take most of the benchmark's time.
std::string fewer_tasks(const Session& session) {
  return setting("tasks", (session.settings().tasks + 4) / 5);
}

/// Every way to run a shape.
auto whole_field(const Session& session) {
  const Words fewer = {fewer_tasks(session)};
  return std::array{tessera,
                    Entry{"StarPU lws", "starpu", fewer},
                    Entry{"GCC OpenMP", "gomp", fewer},
                    Entry{"LLVM OpenMP", "libomp", fewer},
                    Entry{"Taskflow async", "taskflow", {"mode=async"}},
                    Entry{"Taskflow build", "taskflow"},
                    Entry{"oneTBB build", "tbb"},
                    tessera_replay,
                    Entry{"Taskflow replay", "taskflow", {"mode=replay"}},
                    Entry{"oneTBB replay", "tbb", {"mode=replay"}}};
}

void print_costs(Session& session, const Words& shapes, std::size_t rounds) {
  Table table = session.table("ns a task", shapes);
  const auto [ours, starpu, gomp, libomp, async, taskflow, tbb, replay, taskflow_replay,
              tbb_replay] =
      add_rows(session, table, whole_field(session), columns_of(session, "cost", shapes), rounds);
  table.at_most("÷ StarPU", ours / starpu, 0.1);
  table.at_most("÷ better OpenMP", ours / lesser(gomp, libomp), 1.0 / 3);
  table.at_most("÷ better build", ours / lesser(taskflow, tbb), 0.5);
  table.at_most("÷ better replay", replay / lesser(taskflow_replay, tbb_replay), 0.5);
}

void print_shapes(Session& session) { print_costs(session, four_shapes, 3); }

void print_further(Session& session) { print_costs(session, {"fan-in", "readers", "uneven"}, 1); }

void print_grain(Session& session) {
  Table table = session.table("Task length for 50% efficiency", {"ns"});
  const auto [ours, starpu, gomp, libomp, async, taskflow, tbb, replay, taskflow_replay,
              tbb_replay] =
      add_rows(session, table, whole_field(session), columns_of(session, "grain", {"stencil"}), 1);
  Figures best = starpu;
  for (const Figures& peer : {gomp, libomp, async, taskflow, tbb}) best = lesser(best, peer);
  table.at_most("÷ best peer, submitted", ours / best, 0.5);
  table.at_most("÷ best peer, replayed", replay / lesser(taskflow_replay, tbb_replay), 0.5);
}

void print_efficiency(Session& session) {
  const std::string title = "% of the parallel bound, 20 µs tasks";
  Table shapes = session.table(title, four_shapes);
  const auto field = add_rows(session, shapes, whole_field(session),
                              columns_of(session, "efficiency", four_shapes), 1, "percent");
  shapes.at_least("Tessera", field[0], 90);

  Table recursive = session.table(title, {"fibonacci"});
  const auto groups = add_rows(session, recursive, std::array{tessera, taskflow_group, tbb_group},
                               columns_of(session, "efficiency", {"fibonacci"}), 3, "percent");
  recursive.at_least("Tessera", groups[0], 90);
}

void print_recursion(Session& session) {
  const Words problems = {"fibonacci", "queens", "half-inline"};
  Table table = session.table("Recursion, ns a task", problems);
  const Entry with_values{"Tessera, results in values", "tessera", {"mode=values"}};
  const auto [ours, values, taskflow, tbb] =
      add_rows(session, table, std::array{tessera, with_values, taskflow_group, tbb_group},
               columns_of(session, "recursion", problems), 3);
  Figures ratio = ours / lesser(taskflow, tbb);
  ratio.back() = absent;  // The target is for a task a call.
  table.at_most("÷ better peer", ratio, 0.5);
}

void print_trace(Session& session) {
  Table table = session.table("Tracing", four_shapes);
  const auto samples =
      session.collect({tessera, tessera_traced}, columns_of(session, "cost", four_shapes), 3);
  table.row("ns a task, not traced", samples[0]["ns"]);
  table.row("ns a task, traced", samples[1]["ns"]);
  table.at_most("added ns a task", samples[1]["ns"] - samples[0]["ns"], 40);
  table.at_most("bytes a task", samples[1]["trace_bytes"], 32);
}

/// Adds a row for a flood of tasks, and returns its figures.
Figures add_flood(Session& session, Table& table, const Entry& entry, std::size_t millions) {
  const std::size_t rounds = millions == 1 ? 3 : 1;
  const Samples flood =
      session.collect({entry}, {{"flood", setting("millions", millions)}}, rounds)[0];
  Figures figures = {flood["ns"][0], flood["megabytes"][0]};
  table.row(std::to_string(millions) + " million", figures);
  return figures;
}

void print_flood(Session& session) {
  const Words columns = {"ns a task", "peak MB"};
  Table plain = session.table("Tasks with no wait", columns);
  const Figures few = add_flood(session, plain, tessera, 1);
  const Figures many = add_flood(session, plain, tessera, 100);
  plain.at_most("÷ 1 million", {many[0] / few[0], absent}, 1);
  plain.at_most("peak MB", {absent, many[1]}, 100);

  Table traced = session.table("Traced tasks with no wait", columns);
  const Figures before = add_flood(session, traced, tessera_traced, 1);
  const Figures after = add_flood(session, traced, tessera_traced, 10);
  // Flat means under a byte for each further task.
  traced.at_most("growth in MB", {absent, after[1] - before[1]}, 9);
}

void print_latency(Session& session) {
  Table table = session.table("One task and its wait, ns", {"back to back", "workers asleep"});
  const std::vector entries{tessera, tbb_group, Entry{"Taskflow async", "taskflow"}};
  const auto samples = session.collect(entries, {{"latency"}}, 3);
  const auto figures = [&](std::size_t row) {
    return Figures{samples[row]["busy_ns"][0], samples[row]["asleep_ns"][0]};
  };
  for (std::size_t row = 0; row < entries.size(); ++row)
    table.row(entries[row].label, figures(row));
  table.at_most("÷ oneTBB", figures(0) / figures(1), 1);
}

void print_idle(Session& session) {
  const Samples idle = session.collect({tessera}, {{"idle"}}, 1)[0];
  session.table("Idle", {"no task", "one sleeping task"})
      .at_most("% of a core", {idle["no_task_percent"][0], idle["one_task_percent"][0]}, 2);
}

void print_start(Session& session) {
  const Samples start = session.collect({tessera}, {{"start"}}, 5)[0];
  session.table("Start, one task, stop", {"first in a process", "later"})
      .at_most("ms", {start["first_ms"][0], start["later_ms"][0]}, 10);
}

/// The seconds to compile a contender's first example, if what that needs is still where the build
/// found it.
Figures compile_seconds(Session& session, const std::string& contender,
                        const std::string& headers) {
  const std::string source = BENCH_EXAMPLES "/" + contender + ".cpp";
  if (!session.has(contender)) return {absent};
  for (const std::string& path : Words{BENCH_COMPILER, headers, source}) {
    if (std::filesystem::exists(path)) continue;
    std::cout << "\nThe first example of " << contender << " was not compiled: no " << path << '\n';
    return {absent};
  }
  const Words command = {BENCH_COMPILER, "-std=c++20", "-O2", "-I" + headers,
                         "-c",           source,       "-o",  "/dev/null"};
  std::vector<double> seconds(session.rounds_or(1));
  for (double& sample : seconds) {
    bool compiled = false;
    std::string output;
    sample = time_ns([&] { compiled = session.run(command, output); }) / 1e9;
    if (!compiled) return {absent};
  }
  return {median(seconds)};
}

void print_compile(Session& session) {
  const Figures ours = compile_seconds(session, "tessera", BENCH_TESSERA_HEADERS);
  const Figures taskflow = compile_seconds(session, "taskflow", BENCH_TASKFLOW_HEADERS);
  Table table = session.table("Compiling a first example", {"seconds"});
  table.row("Tessera", ours);
  table.row("Taskflow", taskflow);
  table.at_most("÷ Taskflow", ours / taskflow, 1);
}

void print_scaling_of(Session& session, const Entry& entry) {
  std::vector<Entry> entries;
  for (int power = 1; power < 2 * session.settings().cpus; power *= 2) {
    const int cpus = std::min(power, session.settings().cpus);
    entries.push_back(entry);
    entries.back().label = std::to_string(cpus) + (cpus == 1 ? " worker" : " workers");
    entries.back().arguments.push_back(setting("cpus", cpus));
  }
  const auto samples = session.collect(entries, columns_of(session, "cost", four_shapes), 3);

  Table table = session.table(entry.label + ", ns a task", four_shapes);
  Figures best(four_shapes.size(), absent);
  Figures least_gain = best;
  for (std::size_t row = 0; row < entries.size(); ++row) {
    const Figures ns = samples[row]["ns"];
    table.row(entries[row].label, ns);
    least_gain = lesser(least_gain, best / ns);
    best = lesser(best, ns);
  }
  table.at_least("least speed-up over fewer workers", least_gain, 1);
}

void print_scaling(Session& session) {
  print_scaling_of(session, tessera);
  print_scaling_of(session, tessera_replay);
}

void print_policies(Session& session) {
  const auto under = [](const std::string& policy) {
    return Entry{policy, "tessera", {"scheduler=" + policy}};
  };
  const std::vector<Words> columns = columns_of(session, "cost", four_shapes);
  Table table = session.table("Policies, ns a task", four_shapes);
  add_rows(session, table,
           std::array{under("ws"), under("eager"), under("static"), under("dmda"),
                      under("heteroprio"), under("heft:graph=none")},
           columns, 1);
  const Entry starpu{"StarPU dmda", "starpu", {"scheduler=dmda", fewer_tasks(session)}};
  const auto [heft, dmda] = add_rows(session, table, std::array{under("heft"), starpu}, columns, 3);
  table.at_most("heft ÷ StarPU dmda", heft / dmda, 0.2);
}

}  // namespace

const std::vector<Measure>& all_measures() {
  static const std::vector<Measure> measures = {
      {"shapes", "the cost of a task in four graphs, submitted and replayed", print_shapes},
      {"grain", "the task length at which a stencil is 50% efficient", print_grain},
      {"efficiency", "tasks of 20 µs against the parallel bound", print_efficiency},
      {"recursion", "Fibonacci and N-queens, a task a call", print_recursion},
      {"further", "a wide fan-in, thousands of readers, uneven tasks", print_further},
      {"scaling", "the four graphs on 1, 2, 4... workers", print_scaling},
      {"latency", "one task and its wait", print_latency},
      {"trace", "what a trace adds to a task", print_trace},
      {"flood", "100 million tasks with no wait; 10 million traced", print_flood},
      {"idle", "the CPU use of an idle runtime", print_idle},
      {"start", "starting and stopping a CPU runtime", print_start},
      {"policies", "the four graphs under several policies, and StarPU's dmda", print_policies},
      {"compile", "the time to compile a first example", print_compile},
  };
  return measures;
}

}  // namespace bench
