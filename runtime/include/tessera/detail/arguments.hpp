// Each sort of argument of `submit`: what it declares, what is kept of it, and what the task sees.
#pragma once

#include <iterator>
#include <tessera/detail/closure.hpp>
#include <tessera/range.hpp>
#include <vector>

namespace tessera::detail {

/// The task that an argument belongs to.
struct Submission {
  Engine& engine;
  std::string_view name;
  std::uint32_t kinds;
};

struct SlotDefaults {
  static constexpr bool is_copied_argument = false;
  static constexpr bool self_contained = true;
  static constexpr bool counts_iterations = false;
};

/// A `Binding` lives for one call of `submit`. `fixed_count` is how many declarations it makes, or
/// `varying` if only `count()` knows.
struct BindingDefaults {
  static constexpr int varying = -1;
  static constexpr int fixed_count = 0;

  static std::size_t count() { return 0; }
  static void declare(Declaration*& /*out*/, std::uint16_t /*position*/) {}
  static void after_submit() {}
};

/// Any other argument is copied, and passed through.
template <class Argument, class Decayed = std::decay_t<Argument>>
class Binding : public BindingDefaults {
  static_assert(!is_owner<Decayed>,
                "pass attached data with read() or write(), or pass a copy of its handle()");

 public:
  struct Slot : SlotDefaults {
    static constexpr bool is_copied_argument = true;
    static constexpr bool self_contained = std::is_arithmetic_v<Decayed>;

    template <bool on_device>
    Decayed& view(Cursor& /*cursor*/) {
      return value;
    }
    Decayed value;
  };

  Binding(const Submission& /*task*/, Argument&& argument)
      : argument_(std::forward<Argument>(argument)) {}
  Slot slot() { return {{}, std::forward<Argument>(argument_)}; }

 private:
  Argument&& argument_;
};

template <class Argument>
class Binding<Argument, Iteration> : public BindingDefaults {
 public:
  struct Slot : SlotDefaults {
    static constexpr bool counts_iterations = true;

    template <bool on_device>
    static std::size_t view(Cursor& cursor) {
      return cursor.call.iteration;
    }
  };

  Binding(const Submission& /*task*/, Iteration /*argument*/) {}
  static Slot slot() { return {}; }
};

template <class Argument, class T>
class Binding<Argument, Scratch<T>> : public BindingDefaults {
 public:
  static constexpr int fixed_count = 1;

  struct Slot : SlotDefaults {
    template <bool on_device>
    static std::span<T> view(Cursor& cursor) {
      const Buffer& buffer = cursor.take();
      return {static_cast<T*>(buffer.data), static_cast<std::size_t>(buffer.box.size.y)};
    }
  };

  Binding(const Submission& /*task*/, Scratch<T> scratch)
      : block_{{{}, {sizeof(T), static_cast<Index>(scratch.count), 1}}, {}} {}
  static std::size_t count() { return 1; }
  void declare(Declaration*& out, std::uint16_t position) const {
    *out++ = {{}, &block_, nullptr, Mode::overwrite, position};
  }
  static Slot slot() { return {}; }

 private:
  Block block_;
};

/// Field by field: a temporary that is copied as a whole would stall on its narrow stores.
template <class H>
void declare_handle(Declaration& out, const H& handle, Mode mode, std::uint16_t position) {
  out.target = handle.target();
  out.block = nullptr;
  if constexpr (requires { handle.bounds(); }) out.block = &handle.bounds();
  out.copy = nullptr;
  out.mode = mode;
  out.position = position;
}

template <class H>
Declaration declaration_of(const H& handle, Mode mode, std::uint16_t position) {
  Declaration declaration{};
  declare_handle(declaration, handle, mode, position);
  return declaration;
}

template <class T>
void is_list(const List<T>& list);

/// The handles of an access: one, or a range of them.
template <Mode mode, class Data>
class Handles : public BindingDefaults {
 public:
  using H = typename Access<mode, Data>::Handle;
  using Element =
      std::conditional_t<mode == Mode::read, const typename H::Element, typename H::Element>;
  static constexpr bool is_range = !AnyHandle<Data>;
  static constexpr int fixed_count = is_range ? varying : 1;

  template <bool on_device>
  static decltype(auto) next_view(Cursor& cursor) {
    if constexpr (mode == Mode::overwrite && !on_device && requires(H h) { is_list(h); }) {
      // If the task also reads the list, the use has become a write.
      if (cursor.call.uses[cursor.next].mode == Mode::overwrite) {
        static_cast<Element*>(cursor.call.buffer(cursor.next).data)->clear();
      }
    }
    return H::template view<Element, on_device>(cursor.take());
  }

  struct OneSlot : SlotDefaults {
    template <bool on_device>
    static decltype(auto) view(Cursor& cursor) {
      return next_view<on_device>(cursor);
    }
  };

  struct RangeSlot : SlotDefaults {
    template <bool on_device>
    auto view(Cursor& cursor) const {
      const std::size_t first = cursor.next;
      for (std::size_t i = 0; i < size; ++i) next_view<on_device>(cursor);
      using View = decltype(next_view<on_device>(cursor));
      return Range<View>(cursor.call, first, size, H::template view<Element, on_device>);
    }
    std::size_t size;
  };

  using Slot = std::conditional_t<is_range, RangeSlot, OneSlot>;

  explicit Handles(const Access<mode, Data>& access) : handles_(collect(access)) {}

  [[nodiscard]] std::size_t count() const {
    if constexpr (is_range) {
      return handles_.size();
    } else {
      return 1;
    }
  }
  void declare(Declaration*& out, std::uint16_t position) const {
    if constexpr (is_range) {
      for (const auto& handle : handles_) declare_handle(*out++, unwrap(handle), mode, position);
    } else {
      declare_handle(*out++, *handles_, mode, position);
    }
  }
  [[nodiscard]] Slot slot() const {
    if constexpr (is_range) {
      return {{}, count()};
    } else {
      return {};
    }
  }

 private:
  static const H& unwrap(const H& handle) { return handle; }
  static const H& unwrap(const H* handle) { return *handle; }

  /// Pointers to the handles, or the handles themselves if the range makes them on the fly.
  static auto collect(const Access<mode, Data>& access) {
    if constexpr (is_range) {
      // Some standard views can only be walked when they are not const.
      auto& range = const_cast<Access<mode, Data>&>(access).data;
      // A single-pass range may keep only its current element.
      constexpr bool stored = std::is_lvalue_reference_v<decltype(*std::begin(range))> &&
                              std::forward_iterator<decltype(std::begin(range))>;
      std::vector<std::conditional_t<stored, const H*, H>> handles;
      if constexpr (requires { std::size(range); }) handles.reserve(std::size(range));
      for (auto&& handle : range) {
        if constexpr (stored) {
          handles.push_back(&handle);
        } else {
          handles.push_back(std::forward<decltype(handle)>(handle));
        }
      }
      return handles;
    } else {
      return static_cast<const H*>(&access.data);
    }
  }

  decltype(collect(std::declval<const Access<mode, Data>&>())) handles_;
};

template <class Argument, Mode mode, class Data>
class Binding<Argument, Access<mode, Data>> : public Handles<mode, Data> {
 public:
  Binding(const Submission& /*task*/, const Access<mode, Data>& access)
      : Handles<mode, Data>(access) {}
};

}  // namespace tessera::detail
