// A task's functions and copied arguments, as the runtime stores and calls them.
#pragma once

#include <new>
#include <tessera/detail/draft.hpp>
#include <tessera/kernel.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

namespace tessera::detail {

/// Walks through a call's buffers as the arguments take theirs.
struct Cursor {
  const Call& call;
  std::size_t next = 0;

  const Buffer& take() { return call.buffer(next++); }
};

/// What a closure may declare of itself. See `ClosureType`.
struct ClosureDefaults {
  static constexpr std::uint32_t kinds = CpuBackend::kind.bit();
  static constexpr bool repeatable = true;
  static constexpr bool self_contained = false;
  static constexpr bool counts_iterations = false;
};

template <class C>
struct ClosureOperations {
  static void run(void* closure, const Call& call) { (*static_cast<C*>(closure))(call); }
  static void move(void* to, void* from) { ::new (to) C(std::move(*static_cast<C*>(from))); }
  static void destroy(void* closure) { static_cast<C*>(closure)->~C(); }

  static constexpr ClosureType type{run,
                                    move,
                                    std::is_trivially_destructible_v<C> ? nullptr : destroy,
                                    sizeof(C),
                                    alignof(C),
                                    C::kinds,
                                    C::repeatable,
                                    C::self_contained,
                                    C::counts_iterations};
};

/// How one implementation is called with the views of some slots. A *slot* is what is kept of an
/// argument; its `view` gives what the function sees.
template <class Impl, class... Slots>
struct Caller {
  using Context = typename Impl::backend::Context;
  using Function = decltype(Impl::function);
  static constexpr bool captures_nothing = std::is_empty_v<Function> || std::is_pointer_v<Function>;
  static constexpr bool on_device = !std::is_void_v<Context>;

  template <class Slot>
  using View = decltype(std::declval<Slot&>().template view<on_device>(std::declval<Cursor&>()));
  /// The last resort, for a function that takes a move-only argument by value.
  template <class Slot>
  using Moved = std::conditional_t<Slot::is_copied_argument || !std::is_reference_v<View<Slot>>,
                                   std::remove_reference_t<View<Slot>>&&, View<Slot>>;

  template <class... Views>
  static constexpr bool accepts() {
    if constexpr (on_device) {
      return std::is_invocable_v<Function&, Context&, Views...>;
    } else {
      return std::is_invocable_v<Function&, Views...>;
    }
  }
  static constexpr bool keeps_arguments = accepts<View<Slots>&...>();

  static void invoke(Impl& impl, const Call& call, auto&&... views) {
    if constexpr (on_device) {
      impl.function(*static_cast<Context*>(call.context), std::forward<decltype(views)>(views)...);
    } else {
      impl.function(std::forward<decltype(views)>(views)...);
    }
  }

  template <std::size_t... i>
  static void run(Impl& impl, [[maybe_unused]] std::tuple<Slots...>& slots, const Call& call,
                  std::index_sequence<i...> /*indices*/) {
    [[maybe_unused]] Cursor cursor{call};
    // Braces evaluate from left to right, which is the order of the buffers.
    [[maybe_unused]] std::tuple<View<Slots>...> views{
        std::get<i>(slots).template view<on_device>(cursor)...};
    if constexpr (keeps_arguments) {
      invoke(impl, call, std::get<i>(views)...);
    } else if constexpr (accepts<Moved<Slots>...>()) {
      invoke(impl, call, static_cast<Moved<Slots>>(std::get<i>(views))...);
    } else {
      static_assert(keeps_arguments,
                    "the task's parameters do not match its arguments: read() gives a const view; "
                    "a Value<T> is a T&, a Vector<T> a std::span<T>, a tile a MatrixView<T> or "
                    "GridView<T>; a device's function takes its context first");
    }
  }
};

template <class Implementations, class... Slots>
struct Closure;

template <class... Impls, class... Slots>
struct Closure<std::tuple<Impls...>, Slots...> {
  static constexpr std::uint32_t kinds = (Impls::backend::kind.bit() | ...);
  static constexpr bool repeatable = (Caller<Impls, Slots...>::keeps_arguments && ...);
  static constexpr bool self_contained =
      (Caller<Impls, Slots...>::captures_nothing && ...) && (Slots::self_contained && ...);
  static constexpr bool counts_iterations = (Slots::counts_iterations || ...);

  void operator()(const Call& call) { (try_to_run<Impls>(call) || ...); }

  template <class Impl>
  bool try_to_run(const Call& call) {
    if (sizeof...(Impls) > 1 && call.kind != Impl::backend::kind.index) return false;
    Caller<Impl, Slots...>::run(std::get<Impl>(implementations), slots, call,
                                std::index_sequence_for<Slots...>{});
    return true;
  }

  std::tuple<Impls...> implementations;
  std::tuple<Slots...> slots;
};

}  // namespace tessera::detail
