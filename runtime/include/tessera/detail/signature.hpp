// What can be told of a task's parameters at compile time.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

namespace tessera::detail {

template <class Result, class... Parameters>
std::tuple<Parameters...> parameters_of(Result (*)(Parameters...));
template <class Result, class Object, class... Parameters>
std::tuple<Parameters...> parameters_of(Result (Object::*)(Parameters...));
template <class Result, class Object, class... Parameters>
std::tuple<Parameters...> parameters_of(Result (Object::*)(Parameters...) const);

template <class Function>
auto parameters_of(const Function& function) -> decltype(parameters_of(&Function::operator()));

template <class... Parameters>
constexpr bool is_value_at(std::size_t position, const std::tuple<Parameters...>* /*all*/) {
  [[maybe_unused]] std::size_t index = 0;
  return ((index++ == position && !std::is_reference_v<Parameters>) || ...);
}

/// False for a generic or overloaded function, whose parameters are unknown.
template <class Function, std::size_t position>
inline constexpr bool takes_by_value = false;
template <class Function, std::size_t position>
  requires(!std::is_member_pointer_v<Function>) && requires(Function& f) { parameters_of(f); }
inline constexpr bool takes_by_value<Function, position> = is_value_at(
    position, static_cast<decltype(parameters_of(std::declval<Function&>()))*>(nullptr));

template <class T>
concept Container = requires { typename std::remove_cvref_t<T>::allocator_type; };

/// A standard container claims to be copyable even if its elements are not.
template <class T>
inline constexpr bool is_copyable = std::is_copy_constructible_v<std::remove_cvref_t<T>>;
template <Container T>
inline constexpr bool is_copyable<T> =
    std::is_copy_constructible_v<typename std::remove_cvref_t<T>::value_type>;

/// Whether `View` is a mutable reference to something whose copy leads nowhere else.
template <class View, class T = std::remove_reference_t<View>>
inline constexpr bool is_lost_in_a_copy =
    std::is_reference_v<View> && !std::is_const_v<T> && (std::is_arithmetic_v<T> || Container<T>);

}  // namespace tessera::detail
