// How fast the cores can read memory: the bound on a sweep of the jacobi app.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <dense/host_matrix.hpp>
#include <numeric>
#include <openmp/variant.hpp>
#include <tessera/runtime.hpp>
#include <tessera/vectorised.hpp>

int main() {
  using tessera::Index;
  constexpr Index rows = Index{1} << 18U;
  constexpr Index cols = 1024;  // 2 GiB in all.
  const tessera::Runtime runtime({.devices = "none"});
  tessera::openmp::start_team(runtime);
  tessera::dense::HostMatrix matrix(rows, cols);
  const tessera::dense::View a = matrix.view();
  tessera::dense::for_each_column(rows, cols, [&](Index col) { std::fill_n(&a(0, col), rows, 1); });

  std::array<double, 7> seconds{};
  for (double& taken : seconds) {
    const auto start = std::chrono::steady_clock::now();
    double total = 0;
#pragma omp parallel for schedule(static) reduction(+ : total)
    for (Index col = 0; col < cols; col += 4) {
      // Four streams at once are quicker than one.
      total += tessera::vectorised([&] {
        std::array<double, 16> sums{};
        for (Index row = 0; row < rows; row += 16) {
#pragma GCC unroll 1
          for (Index i = 0; i < 16; ++i)
            sums[i] +=
                a(row + i, col) + a(row + i, col + 1) + a(row + i, col + 2) + a(row + i, col + 3);
        }
        return std::accumulate(sums.begin(), sums.end(), 0.0);
      });
    }
    taken = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (total != rows * cols) return 1;
  }
  std::ranges::sort(seconds);
  fmt::print("{} cores read {:.1f} GB/s\n", runtime.machine().workers.size(),
             rows * cols * sizeof(double) / seconds[seconds.size() / 2] / 1e9);
}
