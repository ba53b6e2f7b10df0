// Graphs that are made from a few parameters.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <lab/graphs.hpp>
#include <random>
#include <tessera/system.hpp>

#include "parameters.hpp"
#include "reading.hpp"

namespace tessera::lab {
namespace {

using kit::Option;
using kit::Settings;
using Use = TaskGraph::Use;

constexpr double most_tasks = 1e8;

void require_room(double tasks, double bytes_a_task) {
  if (tasks > most_tasks) {
    throw OptionError(
        fmt::format("that graph would have {:.0f} tasks; the limit is {:.0f}", tasks, most_tasks));
  }
  require_memory(tasks * bytes_a_task, fmt::format("a graph of {:.0f} tasks", tasks));
}

Id tiles_of(const Settings& parameters) {
  if (!parameters.has("size")) return static_cast<Id>(parameters.integer("tiles"));
  if (parameters.given("tiles")) throw OptionError("give size or tiles, not both");
  return static_cast<Id>((parameters.integer("size") - 1) / parameters.integer("tile") + 1);
}

/// Writes down what a tiled program would submit. Its tiles are squares of doubles.
class Program {
 public:
  struct Kernel {
    Id name;
    double seconds;
  };
  struct Tiles {
    Id first;
    Id count_x;
    [[nodiscard]] Id at(Id x, Id y) const { return first + x + count_x * y; }
  };

  explicit Program(const Settings& parameters)
      : tiles(tiles_of(parameters)),
        side(parameters.integer("tile")),
        flops_(flops_of(parameters)) {}

  void expect(double tasks) {
    require_room(tasks, sizeof(TaskGraph::Task) + 8 * sizeof(Use));
    graph.tasks.reserve(static_cast<std::size_t>(tasks));
  }
  /// `operations` is a multiple of the tile's side to that `power`.
  Kernel kernel(const char* name, double operations, int power) {
    return {graph.add_name(name), operations * std::pow(side, power) / flops_};
  }
  Tiles store(const char* name, const char* what, Id count_x, Id count_y) {
    const Tiles result{static_cast<Id>(graph.data.size()), count_x};
    const auto id = static_cast<Id>(graph.stores.size());
    graph.stores.push_back({.name = name,
                            .what = what,
                            .size = {count_x * side, count_y * side, 1},
                            .tile = {side, side, 1}});
    for (Id tile = 0; tile < count_x * count_y; ++tile) {
      graph.data.push_back({side * side * sizeof(double), id, tile});
    }
    return result;
  }
  void submit(Kernel kernel, std::initializer_list<Use> uses, int priority = 0) {
    graph.add_task(
        {.name = kernel.name, .kernel = kernel.name, .cost = kernel.seconds, .priority = priority});
    for (const Use& use : uses) graph.add_use(use.data, use.mode);
  }
  /// Of a factorisation's task: the sooner the column or row that it writes is needed, the higher.
  [[nodiscard]] int urgency(Id x, Id y) const { return static_cast<int>(tiles - std::min(x, y)); }

  const Id tiles;
  const Index side;
  TaskGraph graph;

 private:
  double flops_;
};

Use reads(Id tile) { return {tile, Mode::read}; }
Use writes(Id tile) { return {tile, Mode::write}; }
Use overwrites(Id tile) { return {tile, Mode::overwrite}; }

TaskGraph cholesky(const Settings& parameters) {
  Program p(parameters);
  const Id n = p.tiles;
  p.expect(n * (n + 1.0) * (n + 2.0) / 6);
  const auto a = p.store("A", "matrix", n, n);
  const auto potrf = p.kernel("potrf", 1.0 / 3, 3);
  const auto trsm = p.kernel("trsm", 1, 3);
  const auto syrk = p.kernel("syrk", 1, 3);
  const auto gemm = p.kernel("gemm", 2, 3);
  for (Id k = 0; k < n; ++k) {
    p.submit(potrf, {writes(a.at(k, k))}, p.urgency(k, k));
    for (Id i = k + 1; i < n; ++i) {
      p.submit(trsm, {reads(a.at(k, k)), writes(a.at(i, k))}, p.urgency(i, k));
    }
    for (Id j = k + 1; j < n; ++j) {
      p.submit(syrk, {reads(a.at(j, k)), writes(a.at(j, j))}, p.urgency(j, j));
      for (Id i = j + 1; i < n; ++i) {
        p.submit(gemm, {reads(a.at(i, k)), reads(a.at(j, k)), writes(a.at(i, j))}, p.urgency(i, j));
      }
    }
  }
  return std::move(p.graph);
}

/// Without pivoting.
TaskGraph lu(const Settings& parameters) {
  Program p(parameters);
  const Id n = p.tiles;
  p.expect(n * (n + 1.0) * (2.0 * n + 1) / 6);
  const auto a = p.store("A", "matrix", n, n);
  const auto getrf = p.kernel("getrf", 2.0 / 3, 3);
  const auto trsm = p.kernel("trsm", 1, 3);
  const auto gemm = p.kernel("gemm", 2, 3);
  for (Id k = 0; k < n; ++k) {
    p.submit(getrf, {writes(a.at(k, k))}, p.urgency(k, k));
    for (Id i = k + 1; i < n; ++i) {
      p.submit(trsm, {reads(a.at(k, k)), writes(a.at(i, k))}, p.urgency(i, k));
      p.submit(trsm, {reads(a.at(k, k)), writes(a.at(k, i))}, p.urgency(k, i));
    }
    for (Id j = k + 1; j < n; ++j) {
      for (Id i = k + 1; i < n; ++i) {
        p.submit(gemm, {reads(a.at(i, k)), reads(a.at(k, j)), writes(a.at(i, j))}, p.urgency(i, j));
      }
    }
  }
  return std::move(p.graph);
}

/// With a flat tree: each tile of a column is eliminated against the diagonal one in turn.
TaskGraph qr(const Settings& parameters) {
  Program p(parameters);
  const Id n = p.tiles;
  p.expect(n * (n + 1.0) * (2.0 * n + 1) / 6);
  const auto a = p.store("A", "matrix", n, n);
  const auto geqrt = p.kernel("geqrt", 4.0 / 3, 3);
  const auto ormqr = p.kernel("ormqr", 2, 3);
  const auto tsqrt = p.kernel("tsqrt", 2, 3);
  const auto tsmqr = p.kernel("tsmqr", 4, 3);
  for (Id k = 0; k < n; ++k) {
    p.submit(geqrt, {writes(a.at(k, k))}, p.urgency(k, k));
    for (Id j = k + 1; j < n; ++j) {
      p.submit(ormqr, {reads(a.at(k, k)), writes(a.at(k, j))}, p.urgency(k, j));
    }
    for (Id i = k + 1; i < n; ++i) {
      p.submit(tsqrt, {writes(a.at(k, k)), writes(a.at(i, k))}, p.urgency(i, k));
      for (Id j = k + 1; j < n; ++j) {
        p.submit(tsmqr, {reads(a.at(i, k)), writes(a.at(k, j)), writes(a.at(i, j))},
                 p.urgency(i, j));
      }
    }
  }
  return std::move(p.graph);
}

/// Five points, in two dimensions, between two grids.
TaskGraph stencil(const Settings& parameters) {
  Program p(parameters);
  const Id n = p.tiles;
  const std::int64_t steps = parameters.integer("steps");
  p.expect(static_cast<double>(steps) * n * n);
  auto from = p.store("even", "grid", n, n);
  auto to = p.store("odd", "grid", n, n);
  const auto kernel = p.kernel("stencil", 5, 2);
  for (std::int64_t step = 0; step < steps; ++step, std::swap(from, to)) {
    for (Id y = 0; y < n; ++y) {
      for (Id x = 0; x < n; ++x) {
        p.submit(kernel, {reads(from.at(x, y)), overwrites(to.at(x, y))});
        if (x > 0) p.graph.add_use(from.at(x - 1, y), Mode::read, true);
        if (y > 0) p.graph.add_use(from.at(x, y - 1), Mode::read, true);
        if (x + 1 < n) p.graph.add_use(from.at(x + 1, y), Mode::read, true);
        if (y + 1 < n) p.graph.add_use(from.at(x, y + 1), Mode::read, true);
      }
    }
  }
  return std::move(p.graph);
}

/// A transform of each tile, and then rounds of butterflies between pairs of tiles.
TaskGraph fft(const Settings& parameters) {
  Program p(parameters);
  const Id n = p.tiles;
  if (!std::has_single_bit(n))
    throw OptionError(fmt::format("fft: tiles takes a power of 2, not {}", n));
  p.expect(n * (1 + std::log2(n) / 2));
  auto to = p.store("even", "matrix", 1, n);
  auto from = p.store("odd", "matrix", 1, n);
  // A tile holds side^2 / 2 complex numbers, each of which takes 5 operations a round.
  const auto local = p.kernel("fft", 2.5 * std::max(1.0, 2 * std::log2(p.side) - 1), 2);
  const auto butterfly = p.kernel("butterfly", 5, 2);
  for (Id i = 0; i < n; ++i) p.submit(local, {reads(to.at(0, i)), overwrites(from.at(0, i))});
  for (Id span = 1; span < n; span *= 2, std::swap(from, to)) {
    for (Id i = 0; i < n; ++i) {
      if ((i & span) != 0) continue;
      p.submit(butterfly, {reads(from.at(0, i)), reads(from.at(0, i + span)),
                           overwrites(to.at(0, i)), overwrites(to.at(0, i + span))});
    }
  }
  return std::move(p.graph);
}

/// The standard's distributions differ between libraries; a seed must give one graph everywhere.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}
  /// Even, from `1 - reach` to `1 + reach`.
  double around_one(double reach) {
    return 1 + reach * (static_cast<double>(engine_() >> 11U) * 0x1p-52 - 1);
  }
  Id from_to(Id first, Id end) { return first + static_cast<Id>(engine_() % (end - first)); }

 private:
  std::mt19937_64 engine_;
};

void add_layered_edges(const Settings& parameters, Dice& dice, TaskGraph& graph) {
  const auto count = static_cast<Id>(graph.tasks.size());
  const auto width = static_cast<Id>(parameters.has("width") ? parameters.integer("width")
                                                             : std::lround(std::sqrt(count)));
  const auto degree = static_cast<Id>(parameters.integer("degree"));
  const auto jump = static_cast<std::size_t>(parameters.integer("jump"));
  std::vector<Id> starts{0, std::min(count, dice.from_to(1, 2 * width))};
  std::vector<Id> last_successor(count, TaskGraph::none);
  while (starts.back() < count) {
    const std::size_t layer = starts.size() - 1;
    const Id first = starts[layer];
    const Id farthest = starts[layer - std::min(layer, jump)];
    starts.push_back(std::min(count, first + dice.from_to(1, 2 * width)));
    for (Id task = first; task < starts.back(); ++task) {
      const Id wanted = std::min(dice.from_to(1, 2 * degree), first - farthest);
      for (Id found = 0; found < wanted;) {
        // The first predecessor is in the layer just before, which keeps the task in its own.
        const Id before = dice.from_to(found == 0 ? starts[layer - 1] : farthest, first);
        if (std::exchange(last_successor[before], task) == task) continue;
        graph.edges.push_back({.from = before, .to = task, .cost = dice.around_one(1)});
        ++found;
      }
    }
  }
}

/// Layers of random width, with the costs of Topcuoglu, Hariri and Wu's experiments with HEFT.
TaskGraph random_layers(const Settings& parameters) {
  constexpr double mean_cost = 100;
  const std::int64_t count = parameters.integer("tasks");
  const std::int64_t workers = parameters.integer_or("workers", 0);
  const double spread = parameters.real("spread");
  require_room(count, 200.0 + workers * sizeof(double) +
                          2 * parameters.integer("degree") * sizeof(TaskGraph::Edge));
  Dice dice(parameters.integer("seed"));
  TaskGraph graph;
  const Id name = graph.add_name("task");
  double work = 0;
  for (std::int64_t task = 0; task < count; ++task) {
    const double cost = mean_cost * dice.around_one(1);
    graph.add_task({.name = name, .cost = cost});
    work += cost;
  }
  add_layered_edges(parameters, dice, graph);
  // Last, so that a seed has the same shape for any number of workers.
  if (workers > 0) work = 0;
  for (TaskGraph::Task& task : graph.tasks) {
    for (std::int64_t worker = 0; worker < workers; ++worker) {
      work += graph.worker_costs.emplace_back(*task.cost * dice.around_one(spread / 2)) / workers;
    }
    if (workers > 0) task.cost.reset();
  }
  double weight = 0;
  for (const TaskGraph::Edge& edge : graph.edges) weight += edge.cost / graph.edges.size();
  for (TaskGraph::Edge& edge : graph.edges)
    edge.cost *= parameters.real("ccr") * work / count / weight;
  return graph;
}

struct Generator {
  std::string name;
  std::vector<Option> parameters;
  TaskGraph (*make)(const Settings&);
};

const std::vector<Generator>& generators() {
  using Type = Option::Type;
  const Option tiles{.name = "tiles", .preset = "16", .most = 1 << 22};
  const Option tile{.name = "tile", .preset = "512", .most = 1 << 16};
  const Option size{.name = "size"};
  const Option flops = rate_option("flops");
  static const std::vector<Generator> all{
      {"cholesky", {tiles, size, tile, flops}, cholesky},
      {"lu", {tiles, size, tile, flops}, lu},
      {"qr", {tiles, size, tile, flops}, qr},
      {"stencil", {tiles, size, tile, {.name = "steps", .preset = "10"}, flops}, stencil},
      {"fft", {tiles, size, tile, flops}, fft},
      {"random",
       {{.name = "tasks", .preset = "100"},
        {.name = "workers", .most = 4096},
        {.name = "spread", .type = Type::real, .preset = "1", .range = kit::Range::from(0, 2)},
        {.name = "ccr", .type = Type::real, .preset = "1", .range = kit::Range::from(0)},
        {.name = "width", .most = 1 << 28},
        {.name = "degree", .preset = "3", .most = 1000},
        {.name = "jump", .preset = "2"},
        {.name = "seed", .preset = "1", .least = 0, .most = INT64_MAX}},
       random_layers}};
  return all;
}

const Generator& generator(const std::string& name) {
  const auto found = std::ranges::find(generators(), name, &Generator::name);
  if (found == generators().end()) throw OptionError("there is no generator " + name);
  return *found;
}

}  // namespace

std::vector<std::string> generator_names() {
  std::vector<std::string> names;
  for (const Generator& one : generators()) names.push_back(one.name);
  return names;
}

std::vector<std::string> generator_parameters(const std::string& name) {
  std::vector<std::string> names;
  for (const Option& option : generator(name).parameters) names.push_back(option.name);
  return names;
}

TaskGraph generate(const std::string& name, const std::string& parameters) {
  const Generator& chosen = generator(name);
  return chosen.make(parse_parameters(name, chosen.parameters, parameters));
}

}  // namespace tessera::lab
