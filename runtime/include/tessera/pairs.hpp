// The pair helper: sums over pairs of bodies, from one function of two bodies, on cores and, in a
// file that nvcc compiles, on a GPU. See docs/library/pairs.md.
//
// An interaction is an object or a lambda with one of these calls. It adds to the sums, and may be
// called for pairs that do not count, such as a body with itself; their sums are dropped.
//
//   void operator()(const Body& a, const Body& b, Sum& on_a) const;
//   void operator()(const Body& a, const Body& b, Sum& on_a, Sum& on_b) const;  // Each pair once.
//
// `Body` and `Sum` are plain types. `Sum{}` is zero, and `+=` adds two sums.
#pragma once

#include <array>
#include <tessera/detail/pair_code.hpp>
#include <tessera/error.hpp>
#include <tessera/runtime.hpp>
#include <tuple>
#include <vector>

namespace tessera {

/// Separate arrays that stand for one array of `T`.
template <class T, class... Elements>
class Columns {
 public:
  explicit Columns(std::span<Elements>... arrays) : arrays_(arrays...) {
    if (((arrays.size() != size()) || ...)) throw Error("the arrays of columns differ in length");
  }

  [[nodiscard]] std::size_t size() const { return std::get<0>(arrays_).size(); }

  [[nodiscard]] std::vector<T> gather() const {
    std::vector<T> rows(size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      rows[i] =
          std::apply([i](auto... array) { return std::bit_cast<T>(Row{array[i]...}); }, arrays_);
    }
    return rows;
  }

  void scatter(const std::vector<T>& rows) const {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const auto row = std::bit_cast<Row>(rows[i]);
      std::size_t member = 0;
      std::apply([&](auto... array) { (store(array[i], row[member++]), ...); }, arrays_);
    }
  }

 private:
  using Number = std::remove_const_t<std::tuple_element_t<0, std::tuple<Elements...>>>;
  using Row = std::array<Number, sizeof...(Elements)>;
  static_assert((std::is_same_v<const Elements, const Number> && ...) && sizeof(T) == sizeof(Row),
                "columns takes one array for each member of the struct, all of one type");

  static void store(Number& element, Number value) { element = value; }
  static void store(const Number& /*element*/, Number /*value*/) {}

  std::tuple<std::span<Elements>...> arrays_;
};

/// `columns<Body>(x, y, z, mass)`: the members of `T` in order, each from an array of its own.
/// Arrays that are const are only read.
template <class T, class... Arrays>
auto columns(Arrays&&... arrays) {
  return Columns<T, std::remove_reference_t<decltype(arrays[0])>...>(std::span(arrays)...);
}

namespace detail {

/// Calls `use` with the user's array as a span. `T` is const if the array is only read.
template <class T, class Array>
void with_span(Array& array, const auto& use) {
  if constexpr (requires { array.gather(); }) {
    auto rows = array.gather();
    use(std::span<T>(rows));
    if constexpr (!std::is_const_v<T>) array.scatter(rows);
  } else {
    static_assert(std::is_constructible_v<std::span<T>, Array&>,
                  "the pair helper takes an array or ts::columns of the types in the interaction, "
                  "and not const if they are written");
    use(std::span<T>(array));
  }
}

}  // namespace detail

inline namespace TESSERA_DETAIL_PAIR_NAMESPACE {

/// Sets `sums[i]` to what all other bodies add to body `i`. `method` is `AllPairs` or `Cells`.
/// It waits, as `rt.wait()` does.
template <class Interaction, class Method = AllPairs>
void sum_pairs(Runtime& rt, const auto& bodies, const Interaction& interaction, auto&& sums,
               const Method& method = {}) {
  using Job = detail::JobFor<Method, Interaction, detail::NoUpdate>;
  detail::with_span<const typename Job::Body>(bodies, [&](auto input) {
    detail::with_span<typename Job::Sum>(sums, [&](auto output) {
      Job job(interaction, {});
      job.input = std::as_bytes(input);
      job.output = std::as_writable_bytes(output);
      detail::run_pairs(rt, job, method);
    });
  });
}

/// `steps` times: finds every body's sum, then calls `update(body, sum)` or
/// `update(body, sum, step)` for each, with steps from 0. Between steps the bodies stay where they
/// are computed. It waits, and leaves them in the array in their first order.
template <class Interaction, class Update, class Method = AllPairs>
void step_pairs(Runtime& rt, auto&& bodies, const Interaction& interaction, const Update& update,
                Index steps, const Method& method = {}) {
  using Job = detail::JobFor<Method, Interaction, Update>;
  detail::with_span<typename Job::Body>(bodies, [&](auto array) {
    Job job(interaction, update);
    job.input = std::as_bytes(array);
    job.output = std::as_writable_bytes(array);
    job.steps = steps;
    detail::run_pairs(rt, job, method);
  });
}

}  // namespace TESSERA_DETAIL_PAIR_NAMESPACE
}  // namespace tessera
