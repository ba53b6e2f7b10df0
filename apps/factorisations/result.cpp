// What becomes of the factors: figures, files and the check.
#include <fmt/core.h>

#include <algorithm>
#include <arrays/noise.hpp>
#include <cmath>
#include <dense/npy.hpp>
#include <factorisations/problem.hpp>
#include <io/mtx.hpp>
#include <io/npy.hpp>
#include <limits>
#include <numeric>
#include <tessera/detail/rounding.hpp>
#include <tessera/error.hpp>

namespace tessera::factorisations {
namespace {

std::span<const double> column(ConstView a, Index col) {
  return {&a(0, col), static_cast<std::size_t>(a.rows())};
}

/// The input is finite, so anything else comes from an overflow.
void refuse_overflow(const State& result) {
  const ConstView a = result.matrix.view();
  std::vector<char> is_bad(result.cols);
  dense::for_each_column(a.rows(), a.cols(), [&](Index col) {
    is_bad[col] = io::find_not_finite(column(a, col)) < column(a, col).size() ? 1 : 0;
  });
  for (Index col = 0; col < result.cols; ++col) {
    if (is_bad[col] == 0 && (col >= result.depth() || std::isfinite(diagonal_entry(result, col))))
      continue;
    throw Error(
        fmt::format("the factorisation overflowed in column {}: its elements grew beyond "
                    "1.8e308. Scale the matrix down",
                    col + 1));
  }
}

}  // namespace

double diagonal_entry(const State& result, Index i) {
  return result.diagonal.empty() ? result.matrix.view()(i, i) : result.diagonal[i];
}

kit::Figures common_figures(Method method, const State& result, double seconds,
                            const std::string& log_name, std::string_view deficiency) {
  refuse_overflow(result);
  kit::Figures figures{{"rows", std::int64_t{result.rows}}, {"columns", std::int64_t{result.cols}}};
  double logarithm = 0;
  Index first_zero = 0;
  for (Index i = 0; i < result.depth() && first_zero == 0; ++i) {
    logarithm += std::log(std::abs(diagonal_entry(result, i)));
    if (diagonal_entry(result, i) == 0) first_zero = i + 1;
  }
  figures.push_back({"first_zero", std::int64_t{first_zero}});
  if (first_zero == 0) {
    figures.push_back({log_name, logarithm});
  } else {
    figures.push_back(
        {"warning",
         fmt::format("{}: {}({}, {}) is exactly zero. The factors are complete, but "
                     "solving with them would divide by zero",
                     deficiency, method == Method::lu ? 'U' : 'R', first_zero, first_zero)});
  }
  figures.push_back({"gigaflops", flops(method, result) / seconds / 1e9});
  return figures;
}

dense::HostMatrix upper_factor(const State& result) {
  const ConstView a = result.matrix.view();
  return dense::filled(result.depth(), result.cols,
                       [&](std::span<double> run, Index /*top*/, Index col) {
                         std::copy_n(&a(0, col), std::min(col + 1, std::ssize(run)), run.begin());
                       });
}

std::vector<kit::Format<State>> formats(dense::HostMatrix (*chosen)(const State& result)) {
  const auto with = [chosen](auto write_matrix) {
    return [=](const State& result, const kit::Write& write) {
      if (result.output == "packed") return write_matrix(result.matrix.view(), write);
      const dense::HostMatrix matrix = chosen(result);
      write_matrix(matrix.view(), write);
    };
  };
  return {{".mtx", with(io::mtx::write_array)}, {".npy", with(dense::write_npy)}};
}

std::vector<double> times(ConstView a, Entries entries, std::span<const double> x) {
  constexpr Index band = 1024;
  std::vector<double> y(a.rows());
  dense::for_each_column(band * a.cols(), detail::divide_up(a.rows(), band), [&](Index number) {
    for (Index j = 0; j < a.cols(); ++j) {
      Index first = number * band;
      Index end = std::min(first + band, a.rows());
      if (entries == Entries::upper) end = std::min(end, j + 1);
      if (entries == Entries::strictly_lower) first = std::max(first, j + 1);
      const double factor = x[j];
      for (Index i = first; i < end; ++i) y[i] += a(i, j) * factor;
    }
  });
  return y;
}

std::vector<double> random_signs(Index count) {
  constexpr std::uint64_t seed = 0x5eed0fc4ec;
  std::vector<double> signs(count);
  for (Index i = 0; i < count; ++i) signs[i] = std::copysign(1, arrays::noise(seed, i));
  return signs;
}

kit::Difference judge_ratio(std::span<const double> got, std::span<const double> expected,
                            double size_times_norm, std::string_view name) {
  constexpr double threshold = 30;
  constexpr double epsilon = std::numeric_limits<double>::epsilon() / 2;
  double squares = 0;
  for (std::size_t i = 0; i < got.size(); ++i) squares += std::pow(got[i] - expected[i], 2);
  const double ratio = std::sqrt(squares) / (size_times_norm * epsilon);
  if (ratio < threshold) return std::nullopt;
  return fmt::format("the scaled residual of {} is {:.3g}, and LAPACK's tests allow less than {}",
                     name, ratio, threshold);
}

// For random signs x, the mean of |E x|² is the square of E's Frobenius norm. Neither factorisation
// cares how columns are scaled, so x also brings each to a magnitude of 1. Then a large column can
// neither hide the errors of a small one, nor overflow.
Probe::Probe(ConstView a) : x_(random_signs(a.cols())) {
  // Below this, numbers lose digits to underflow.
  constexpr double least =
      std::numeric_limits<double>::min() / std::numeric_limits<double>::epsilon();
  std::vector<double> squares(a.cols());
  dense::for_each_column(a.rows(), a.cols(), [&](Index col) {
    double greatest = least;
    for (const double element : column(a, col)) greatest = std::max(greatest, std::abs(element));
    const double scale = x_[col] = std::ldexp(x_[col], -std::ilogb(greatest));
    double sum = 0;
    for (const double element : column(a, col)) sum += (element * scale) * (element * scale);
    squares[col] = sum;
  });
  norm_ = std::sqrt(std::max(std::accumulate(squares.begin(), squares.end(), 0.0), 1.0));
  expected_ = times(a, Entries::all, x_);
}

std::vector<double> Probe::through_upper(ConstView factors) const {
  return times(factors, Entries::upper, x_);
}

kit::Difference Probe::judge(std::span<const double> product, std::string_view name) const {
  const auto size = static_cast<double>(std::max(x_.size(), expected_.size()));
  return judge_ratio(product, expected_, size * norm_, name);
}

}  // namespace tessera::factorisations
