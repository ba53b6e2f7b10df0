// What `lu` and `qr` have in common as apps: the matrix, where it comes from, and where it goes.
#pragma once

#include <dense/fill.hpp>
#include <dense/spread.hpp>
#include <factorisations/gpu.hpp>
#include <kit/app.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tessera/machine.hpp>
#include <vector>

namespace tessera::factorisations {

/// What a warm-up makes for the run that follows it.
struct Prepared {
  /// Under `mpirun`, this rank's strips, made once the ranks have agreed on their width.
  std::shared_ptr<dense::Part> part{};
  /// Under `mpirun`, rank 0's matrix for a variant that needs all of it.
  dense::HostMatrix whole{};
  std::shared_ptr<void> pinned{};
  std::shared_ptr<WholeOnGpu> on_gpu{};
};

struct State {
  Index rows = 0;
  Index cols = 0;
  /// A before a variant runs. Afterwards its factors, packed as LAPACK packs them. Under `mpirun`
  /// it is only where rank 0 gathers them.
  dense::HostMatrix matrix{};
  /// Of `lu`. Step i exchanged row i with this one, counted from 1 as in LAPACK.
  std::vector<Index> pivots{};
  /// Of `qr`. Reflector i is I - tau v vᵀ.
  std::vector<double> tau{};
  /// The diagonal of U or R, if `matrix` does not have it.
  std::vector<double> diagonal{};

  Index tile = 0;  ///< 0 leaves it to `choose_tile`.
  std::string panels = "auto";
  bool pins = true;
  std::string output = "packed";

  dense::Fill spread{};  ///< Gives A under `mpirun`, and is empty with one rank.
  bool is_gathered = false;
  mutable Prepared prepared{};  // Last, so that memory is unpinned before it is freed.

  /// The number of pivots or reflectors.
  [[nodiscard]] Index depth() const { return std::min(rows, cols); }
};

// problem.cpp
/// An app with all that the two share. `outputs` are the words that `--write` takes.
kit::AppOf<State> common_app(const std::vector<std::string>& outputs);
double flops(Method method, const State& state);
kit::Workload workload(Method method, const State& state);

// peers.cpp
/// The variants that leave the whole factorisation to a library.
kit::Variant<State> lapack_variant(Method method);
kit::Variant<State> cusolver_variant(Method method);
/// For a warm-up. Pins the matrix for the runtime's GPUs, unless the user has said not to.
void pin(const State& state, dense::HostMatrix& matrix, const Machine& machine);

// result.cpp
/// The shape, the logarithm of the diagonal's product under the given name, and the rate. If the
/// diagonal has a zero, a `warning` that begins with `deficiency`. Throws if a factor overflowed.
kit::Figures common_figures(Method method, const State& result, double seconds,
                            const std::string& log_name, std::string_view deficiency);
double diagonal_entry(const State& result, Index i);

/// U or R, with zeros below the diagonal.
dense::HostMatrix upper_factor(const State& result);
/// `chosen` makes the matrix that `--write` asks for, unless that is the packed one.
std::vector<kit::Format<State>> formats(dense::HostMatrix (*chosen)(const State& result));

/// A random vector, with which `--check` tests an identity between matrices in O(mn) time.
class Probe {
 public:
  explicit Probe(dense::ConstView a);

  /// A x.
  [[nodiscard]] const std::vector<double>& expected() const { return expected_; }
  /// The upper triangle of `factors` times x, with zeros up to A's number of rows.
  [[nodiscard]] std::vector<double> through_upper(dense::ConstView factors) const;
  /// Compares what the factors make of x with `expected`. `name` is that of the difference.
  [[nodiscard]] kit::Difference judge(std::span<const double> product, std::string_view name) const;

 private:
  std::vector<double> x_;
  std::vector<double> expected_;
  double norm_ = 0;
};

enum class Entries { all, upper, strictly_lower };
/// Those entries of `a` times `x`, on every core.
std::vector<double> times(dense::ConstView a, Entries entries, std::span<const double> x);
/// 1 or -1 at random.
std::vector<double> random_signs(Index count);
/// Fails as LAPACK's tests do: if |got - expected| / (size norm ε) is not below 30.
kit::Difference judge_ratio(std::span<const double> got, std::span<const double> expected,
                            double size_times_norm, std::string_view name);

}  // namespace tessera::factorisations
