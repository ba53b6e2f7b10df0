// Times three small stencils with the helper and with OpenMP, and checks that the cells agree.
//
//   stencil_ports chip|nine|coupled SIZE STEPS     prints the seconds of OpenMP, then the helper's
#include <fmt/core.h>

#include <chrono>
#include <grids/array.hpp>
#include <openmp/variant.hpp>
#include <tessera/stencil.hpp>
#include <thread>

namespace {

namespace ts = tessera;
using ts::Index;
using Cells = ts::grids::Cells<double>;

/// The port of docs/porting-a-stencil.md.
struct Chip {
  double operator()(const auto& t, const auto& power) const {
    return t(0, 0) + 0.2 * (t(-1, 0) + t(1, 0) + t(0, -1) + t(0, 1) - 4 * t(0, 0)) + power(0, 0);
  }
};

/// Nine points, with a weight for the sides and one for the corners in every cell.
struct Nine {
  double operator()(const auto& u, const auto& sides, const auto& corners) const {
    return u(0, 0) + sides(0, 0) * (u(-1, 0) + u(1, 0) + u(0, -1) + u(0, 1) - 4 * u(0, 0)) +
           corners(0, 0) * (u(-1, -1) + u(1, -1) + u(-1, 1) + u(1, 1) - 4 * u(0, 0));
  }
};

/// Gray and Scott's reaction and diffusion.
struct Coupled {
  static double laplacian(const auto& a) {
    return a(-1, 0) + a(1, 0) + a(0, -1) + a(0, 1) - 4 * a(0, 0);
  }
  std::pair<double, double> operator()(const auto& u, const auto& v) const {
    const double reaction = u(0, 0) * v(0, 0) * v(0, 0);
    return {u(0, 0) + 0.16 * laplacian(u) - reaction + 0.04 * (1 - u(0, 0)),
            v(0, 0) + 0.08 * laplacian(v) + reaction - 0.1 * v(0, 0)};
  }
};

/// The thread that will update a row is the first to touch it.
Cells filled(Index n, double mean) {
  Cells cells(n * n);
#pragma omp parallel for schedule(static)
  for (Index y = 0; y < n; ++y) {
    for (Index x = 0; x < n; ++x) cells[y * n + x] = mean * (0.9 + 0.025 * ((7 * x + 3 * y) & 7));
  }
  return cells;
}

/// Only the rim of a second array needs values.
Cells with_rim_of(const Cells& cells, Index n) {
  Cells next(n * n);
#pragma omp parallel for schedule(static)
  for (Index y = 0; y < n; ++y) {
    const Index stride = y == 0 || y == n - 1 ? 1 : n - 1;
    for (Index x = 0; x < n; x += stride) next[y * n + x] = cells[y * n + x];
  }
  return next;
}

auto around(const double* cell, Index n) {
  return [=](Index dx, Index dy) { return cell[dx + dy * n]; };
}

/// One step: `update(i)` for the index of every inner cell.
void sweep(Index n, const auto& update) {
#pragma omp parallel for schedule(static)
  for (Index y = 1; y < n - 1; ++y) {
    ts::vectorised([&] {
      const auto local = update;
      const Index end = y * n + n - 1;
#pragma omp simd
      for (Index i = y * n + 1; i < end; ++i) local(i);
    });
  }
}

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void with_omp(const std::string& name, Index n, Index steps, Cells& u, Cells& v, const Cells& w) {
  Cells next_u = with_rim_of(u, n);
  Cells next_v = name == "coupled" ? with_rim_of(v, n) : Cells();
  for (Index step = 0; step < steps; ++step) {
    const double* a = u.data();
    const double* b = v.data();
    const double* c = w.data();
    double* to_a = next_u.data();
    double* to_b = next_v.data();
    if (name == "chip") {
      sweep(n, [=](Index i) { to_a[i] = Chip{}(around(a + i, n), around(b + i, n)); });
    } else if (name == "nine") {
      sweep(n, [=](Index i) {
        to_a[i] = Nine{}(around(a + i, n), around(b + i, n), around(c + i, n));
      });
    } else {
      sweep(n, [=](Index i) {
        const auto [first, second] = Coupled{}(around(a + i, n), around(b + i, n));
        to_a[i] = first;
        to_b[i] = second;
      });
      std::swap(v, next_v);
    }
    std::swap(u, next_u);
  }
}

void with_helper(ts::Runtime& rt, const std::string& name, Index n, Index steps, Cells& u, Cells& v,
                 const Cells& w) {
  const ts::StencilShape shape{.size = {n, n}};
  if (name == "chip") {
    ts::Stencil(rt, shape, Chip{}, ts::field(u), ts::coefficients(v)).run(steps);
  } else if (name == "nine") {
    ts::Stencil(rt, shape, Nine{}, ts::field(u), ts::coefficients(v), ts::coefficients(w))
        .run(steps);
  } else {
    ts::Stencil(rt, shape, Coupled{}, ts::field(u), ts::field(v)).run(steps);
  }
}

}  // namespace

int main(int count, char** words) {
  const std::string name = count == 4 ? words[1] : "";
  const Index n = count == 4 ? std::atol(words[2]) : 0;
  if ((name != "chip" && name != "nine" && name != "coupled") || n < 3) {
    fmt::print(stderr, "usage: stencil_ports chip|nine|coupled SIZE STEPS\n");
    return 2;
  }
  const Index steps = std::atol(words[3]);
  ts::Runtime rt({.devices = "none"});
  ts::openmp::start_team(rt);
  const Cells w = filled(name == "nine" ? n : 0, 0.04);
  std::array u{filled(n, 0.5), filled(n, 0.5)};
  std::array v{filled(n, 0.15), filled(n, 0.15)};
  const double omp = seconds_of([&] { with_omp(name, n, steps, u[0], v[0], w); });
  // OpenMP's threads spin for a while after their last loop.
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const double helper = seconds_of([&] { with_helper(rt, name, n, steps, u[1], v[1], w); });
  if (u[0] != u[1] || v[0] != v[1]) {
    fmt::print(stderr, "the cells differ\n");
    return 1;
  }
  fmt::print("{} {}\n", omp, helper);
}
