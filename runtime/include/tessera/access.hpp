// How a task declares what it does with its data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tessera/data.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace tessera {

enum class Mode : std::uint8_t { read, write, overwrite, commute, reduce };

namespace detail {

template <class T>
inline constexpr bool is_owner = false;
template <class H>
inline constexpr bool is_owner<Attached<H>> = true;

template <class T>
concept AnyHandle = std::is_base_of_v<Handle, std::remove_cvref_t<T>>;

/// `type` is the handle that `T` is, or that the range `T` holds.
template <class T>
struct HandleIn {
  using type = void;
};
template <AnyHandle T>
struct HandleIn<T> {
  using type = std::remove_cvref_t<T>;
};
template <class T>
  requires(!AnyHandle<T>) && requires(T& range) {
    { *std::begin(range) } -> AnyHandle;
  }
struct HandleIn<T> {
  using type = std::remove_cvref_t<decltype(*std::begin(std::declval<T&>()))>;
};

}  // namespace detail

/// A handle or a range of handles, with a mode. `Data` is a reference unless it was a temporary.
template <Mode mode, class Data>
struct Access {
  using Handle = typename detail::HandleIn<Data>::type;
  static_assert(!std::is_void_v<Handle>,
                "an access takes a handle or a range of handles: attach the data first");
  static_assert(!detail::is_owner<std::remove_cv_t<Data>>,
                "keep the result of attach in a variable: the loan ends when it is destroyed");
  static_assert(mode == Mode::read || !std::is_const_v<typename Handle::Element>,
                "data that was attached as const can only be read");

  Data data;
};

template <class Data, class Combine>
struct Reduction : Access<Mode::reduce, Data> {
  typename Access<Mode::reduce, Data>::Handle::Element identity;
  Combine combine;
};

template <class T>
struct Scratch {
  std::size_t count;
};

struct Iteration {};

/// A const view.
template <class Data>
Access<Mode::read, Data> read(Data&& data) {
  return {std::forward<Data>(data)};
}

/// A mutable view of the current contents. What the task leaves alone is kept.
template <class Data>
Access<Mode::write, Data> write(Data&& data) {
  return {std::forward<Data>(data)};
}

/// The task sets every element, so the old contents are not fetched.
template <class Data>
Access<Mode::overwrite, Data> overwrite(Data&& data) {
  return {std::forward<Data>(data)};
}

/// Like `write`, one task at a time, but in any order.
template <class Data>
Access<Mode::commute, Data> commute(Data&& data) {
  return {std::forward<Data>(data)};
}

// Handles in braces are a range: `read({a, b})`.

template <detail::AnyHandle H>
auto read(std::initializer_list<H> handles) {
  return read(std::vector<H>(handles));
}
template <detail::AnyHandle H>
auto write(std::initializer_list<H> handles) {
  return write(std::vector<H>(handles));
}
template <detail::AnyHandle H>
auto overwrite(std::initializer_list<H> handles) {
  return overwrite(std::vector<H>(handles));
}
template <detail::AnyHandle H>
auto commute(std::initializer_list<H> handles) {
  return commute(std::vector<H>(handles));
}

/// The task gets a private copy with every element set to `identity`. Copies are combined into the
/// data in submission order, element by element, as `a = combine(a, b)`, or as `combine(a, b)` if
/// that returns nothing.
template <class Data, class Combine>
Reduction<Data, Combine> reduce(Data&& data,
                                typename Access<Mode::reduce, Data>::Handle::Element identity,
                                Combine combine) {
  return {{std::forward<Data>(data)}, std::move(identity), std::move(combine)};
}

/// Working memory where the task runs, as a `std::span<T>` with unspecified contents.
template <class T>
Scratch<T> scratch(std::size_t count) {
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= 64,
                "scratch holds plain elements that are aligned to 64 bytes at most");
  return {count};
}

/// In a recording, an argument that the task sees as the number of the repeat, a `std::size_t`
/// from 0 in each call of `replay`.
inline constexpr Iteration iteration;

}  // namespace tessera
