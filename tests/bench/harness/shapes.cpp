#include "bench/harness/shapes.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>
#include <stdexcept>
#include <string>

namespace bench {

std::array<Cell, std::size_t{1} << 16U> cells;

namespace {

/// The same graph for every contender and every run.
std::mt19937_64 fixed_random() { return std::mt19937_64(2024); }

Step& add(Shape& shape, std::size_t target, const std::vector<std::size_t>& reads = {}) {
  Step step{.salt = static_cast<std::uint16_t>(shape.steps.size()),
            .target = static_cast<CellIndex>(target)};
  for (const std::size_t cell : reads) step.reads.at(step.read_count++) = cell;
  return shape.steps.emplace_back(step);
}

Shape make_chains(std::size_t chains, std::size_t tasks) {
  Shape shape{chains};
  for (std::size_t i = 0; i < tasks; ++i) add(shape, i % chains);
  return shape;
}

Shape make_cholesky(std::size_t tasks) {
  std::size_t n = 1;
  while (n * (n + 1) * (n + 2) / 6 < tasks) ++n;
  const auto tile = [](std::size_t row, std::size_t col) { return row * (row + 1) / 2 + col; };
  Shape shape{tile(n, 0)};
  for (std::size_t k = 0; k < n; ++k) {
    add(shape, tile(k, k));
    for (std::size_t i = k + 1; i < n; ++i) add(shape, tile(i, k), {tile(k, k)});
    for (std::size_t i = k + 1; i < n; ++i) {
      add(shape, tile(i, i), {tile(i, k)});
      for (std::size_t j = k + 1; j < i; ++j) add(shape, tile(i, j), {tile(i, k), tile(j, k)});
    }
  }
  return shape;
}

Shape make_random(std::size_t tasks) {
  Shape shape{1024};
  auto random = fixed_random();
  for (std::size_t i = 0; i < tasks; ++i) {
    const std::size_t target = random() % shape.cell_count;
    const std::size_t read_count = random() % (Step::most_listed + 1);
    std::vector<std::size_t> reads;
    while (reads.size() < read_count) {
      const std::size_t cell = random() % shape.cell_count;
      if (cell != target && std::ranges::count(reads, cell) == 0) reads.push_back(cell);
    }
    add(shape, target, reads);
  }
  return shape;
}

Shape make_fan_in(std::size_t tasks) {
  constexpr std::size_t width = 1000;
  Shape shape{width + 1};
  while (shape.steps.size() < tasks) {
    for (std::size_t cell = 0; cell < width; ++cell) add(shape, cell);
    add(shape, width, {0}).read_count = width;
  }
  return shape;
}

Shape make_readers(std::size_t tasks) {
  constexpr std::size_t readers = 4000;
  Shape shape{readers + 1};
  while (shape.steps.size() < tasks) {
    add(shape, readers);
    for (std::size_t cell = 0; cell < readers; ++cell) add(shape, cell, {readers});
  }
  return shape;
}

/// One task in a thousand takes from 10 µs to 1 ms, evenly on a logarithmic scale. The others spin
/// for the least time possible, two readings of the clock.
Shape make_uneven(std::size_t tasks) {
  Shape shape = make_chains(1024, tasks);
  auto random = fixed_random();
  for (Step& step : shape.steps) {
    const double exponent = 4 + static_cast<double>(random() % 2001) / 1000;
    step.spin_ns = random() % 1000 == 0 ? static_cast<std::uint32_t>(std::pow(10, exponent)) : 1;
  }
  return shape;
}

}  // namespace

Shape make_stencil(std::size_t columns, std::size_t tasks) {
  Shape shape{2 * columns};
  for (std::size_t time = 0; shape.steps.size() < tasks; ++time) {
    const std::size_t from = time % 2 * columns;
    const std::size_t to = columns - from;
    for (std::size_t x = 0; x < columns; ++x) {
      add(shape, to + x, {from + (x + columns - 1) % columns, from + x, from + (x + 1) % columns});
    }
  }
  return shape;
}

Shape make_shape(std::string_view name, std::size_t tasks) {
  if (name == "chains") return make_chains(64, tasks);
  if (name == "stencil") return make_stencil(64, tasks);
  if (name == "cholesky") return make_cholesky(tasks);
  if (name == "random") return make_random(tasks);
  if (name == "fan-in") return make_fan_in(tasks);
  if (name == "readers") return make_readers(tasks);
  if (name == "uneven") return make_uneven(tasks);
  throw std::invalid_argument("no shape '" + std::string(name) +
                              "'; there are chains, stencil, cholesky, random, fan-in, readers "
                              "and uneven");
}

// A counted loop would change its length with the core's frequency, and the processor would overlap
// it with the runtime's own work, which is what is being measured.
void spin(std::uint32_t ns) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::nanoseconds(ns);
  while (std::chrono::steady_clock::now() < end) {
  }
}

void run_in_order(const Shape& shape, std::span<std::uint64_t> values) {
  for (const Step& step : shape.steps) {
    std::uint64_t inputs = 0;
    for (std::size_t i = 0; i < step.read_count; ++i) inputs += values[step.read(i)];
    values[step.target] = next_value(values[step.target], inputs, step.salt);
  }
}

Edges::Edges(const Shape& shape) {
  struct Users {
    std::vector<std::uint32_t> writer;  ///< None or one.
    std::vector<std::uint32_t> readers;
  };
  std::vector<Users> users(shape.cell_count);
  for (std::uint32_t task = 0; task < shape.steps.size(); ++task) {
    const Step& step = shape.steps[task];
    Users& target = users[step.target];
    std::vector<std::uint32_t> before = target.readers.empty() ? target.writer : target.readers;
    for (std::size_t i = 0; i < step.read_count; ++i) {
      Users& input = users[step.read(i)];
      before.insert(before.end(), input.writer.begin(), input.writer.end());
      input.readers.push_back(task);
    }
    target = {{task}, {}};
    std::ranges::sort(before);
    sources_.insert(sources_.end(), before.begin(), std::ranges::unique(before).begin());
    starts_.push_back(sources_.size());
  }
}

std::size_t Edges::depth() const {
  std::vector<std::size_t> depths(starts_.size() - 1, 1);
  for (std::size_t task = 0; task < depths.size(); ++task) {
    for (const std::uint32_t before : predecessors(task)) {
      depths[task] = std::max(depths[task], depths[before] + 1);
    }
  }
  return std::ranges::max(depths);
}

}  // namespace bench
