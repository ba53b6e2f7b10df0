// Turns the arguments of `submit` into a draft, on the caller's stack.
#pragma once

#include <array>
#include <tessera/detail/arguments.hpp>
#include <tessera/detail/reduction.hpp>

namespace tessera::detail {

template <class T, class D = std::decay_t<T>>
inline constexpr bool is_hint =
    std::is_same_v<D, Priority> || std::is_same_v<D, Cost> || std::is_same_v<D, Place>;

inline void apply_hint(Hints& hints, const Priority& hint) { hints.priority = hint.value; }
inline void apply_hint(Hints& hints, const Cost& hint) { hints.cost = hint.value; }
inline void apply_hint(Hints& hints, const Place& hint) { hints.place = &hint; }
void apply_hint(Hints& /*hints*/, const auto& /*not_a_hint*/) {}

/// The declarations of some bindings, without a heap allocation if their number is fixed.
template <class... Bindings>
class Declarations {
  static constexpr bool fixed = ((Bindings::fixed_count != BindingDefaults::varying) && ...);

 public:
  explicit Declarations(Bindings&... bindings) {
    if constexpr (!fixed) items_.resize((bindings.count() + ...));
    [[maybe_unused]] Declaration* out = items_.data();
    [[maybe_unused]] std::uint16_t position = 0;
    (bindings.declare(out, position++), ...);
  }

  [[nodiscard]] std::span<const Declaration> span() const { return items_; }

 private:
  std::conditional_t<fixed, std::array<Declaration, fixed ? (0 + ... + Bindings::fixed_count) : 0>,
                     std::vector<Declaration>>
      items_;
};

template <class Impls, class... Bindings>
void submit_bound(const Submission& task, Impls&& implementations, const Hints* hints,
                  Bindings&&... bindings) {
  using C = Closure<std::decay_t<Impls>, typename Bindings::Slot...>;
  const Declarations<Bindings...> declarations(bindings...);
  C closure{std::forward<Impls>(implementations),
            std::tuple<typename Bindings::Slot...>(bindings.slot()...)};
  submit(task.engine,
         {task.name, &ClosureOperations<C>::type, &closure, declarations.span(), hints, false});
  (bindings.after_submit(), ...);
}

template <class Impls, class... Arguments>
void submit_task(const Submission& task, Impls&& implementations, Arguments&&... arguments) {
  constexpr std::size_t count = (std::size_t{0} + ... + (is_hint<Arguments> ? 0 : 1));
  Hints hints;
  (apply_hint(hints, arguments), ...);
  [[maybe_unused]] std::tuple<Arguments&&...> all(std::forward<Arguments>(arguments)...);
  [&]<std::size_t... i>(std::index_sequence<i...>) {
    using All = std::tuple<Arguments...>;
    static_assert((!is_hint<std::tuple_element_t<i, All>> && ...), "hints go after the arguments");
    submit_bound(task, std::forward<Impls>(implementations),
                 count < sizeof...(Arguments) ? &hints : nullptr,
                 Binding<std::tuple_element_t<i, All>>(
                     task, std::forward<std::tuple_element_t<i, All>>(std::get<i>(all)))...);
  }(std::make_index_sequence<count>{});
}

}  // namespace tessera::detail
