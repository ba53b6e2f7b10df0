// Arithmetic for interactions of bodies. It vectorises, and compiles for a GPU too.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <tessera/geometry.hpp>
#include <type_traits>

namespace tessera {

template <class Real>
struct Vec3 {
  Real x = 0;
  Real y = 0;
  Real z = 0;

  constexpr Real& operator[](int axis) { return axis == 0 ? x : (axis == 1 ? y : z); }
  constexpr Real operator[](int axis) const { return axis == 0 ? x : (axis == 1 ? y : z); }
  constexpr Vec3& operator+=(const Vec3& b) { return *this = *this + b; }
  constexpr Vec3& operator-=(const Vec3& b) { return *this = *this - b; }
  friend constexpr Vec3 operator+(const Vec3& a, const Vec3& b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z};
  }
  friend constexpr Vec3 operator-(const Vec3& a, const Vec3& b) {
    return {a.x - b.x, a.y - b.y, a.z - b.z};
  }
  friend constexpr Vec3 operator*(Real s, const Vec3& a) { return {s * a.x, s * a.y, s * a.z}; }
  friend constexpr Vec3 operator*(const Vec3& a, Real s) { return s * a; }
  friend constexpr bool operator==(const Vec3&, const Vec3&) = default;
};

/// `a . b + plus`, with fused multiplies and adds.
template <class Real>
TESSERA_HOST_DEVICE Real dot(const Vec3<Real>& a, const Vec3<Real>& b,
                             std::type_identity_t<Real> plus = 0) {
  return std::fma(a.z, b.z, std::fma(a.y, b.y, std::fma(a.x, b.x, plus)));
}

/// `s * a + b`, fused.
template <class Real>
TESSERA_HOST_DEVICE Vec3<Real> fma(std::type_identity_t<Real> s, const Vec3<Real>& a,
                                   const Vec3<Real>& b) {
  return {std::fma(s, a.x, b.x), std::fma(s, a.y, b.y), std::fma(s, a.z, b.z)};
}

namespace detail {

// The bits of a double x, halved and taken from `root_guess`, are a y with x y^2 from 3/4 to 27/32.
// y times this minimax polynomial of x y^2, highest power first, is 1 / sqrt(x) to 21 bits.
inline constexpr std::uint64_t root_guess = 0x5fe4000000000000;
inline constexpr double root_factor[] = {-0.69411702603, 2.32258655993, -3.08219353608,
                                         2.45272089653};

}  // namespace detail

/// `1 / sqrt(x)` for a positive, normal `x`, to one unit of the last place, or two for a float on a
/// GPU. It needs neither the divider, which is the slowest part of a core, nor a compiler flag to
/// vectorise. For 0, the square of the result is not finite.
template <class Real>
TESSERA_HOST_DEVICE Real inverse_sqrt(Real x) {
  static_assert(std::is_same_v<Real, float> || std::is_same_v<Real, double>);
  Real y;
#ifdef __CUDA_ARCH__
  // CUDA's own rsqrt spends as much again on numbers that are not normal.
  if constexpr (std::is_same_v<Real, float>) {
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
  } else {
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
  }
#else
  if constexpr (std::is_same_v<Real, float>) {  // As for a double, to 10 bits.
    y = std::bit_cast<float>(0x5f200000U - (std::bit_cast<std::uint32_t>(x) >> 1U));
    y *= std::fma(x * y * y, -0.70395201F, 1.6819139F);
  } else {
    using detail::root_factor;
    y = std::bit_cast<double>(detail::root_guess - (std::bit_cast<std::uint64_t>(x) >> 1U));
    const double h = x * y * y;
    y *= std::fma(std::fma(std::fma(root_factor[0], h, root_factor[1]), h, root_factor[2]), h,
                  root_factor[3]);
  }
#endif
  // Two terms of the series of (1 - e)^(-1/2) triple the bits.
  const Real e = std::fma(-(x * y), y, Real{1});
  return std::fma(y * e, std::fma(e, Real{0.375}, Real{0.5}), y);
}

}  // namespace tessera
