// `reduce` is two tasks. The user's task overwrites a private copy; a second one folds the copy
// into the data. The folds all write the data, so they run in submission order.
#pragma once

#include <array>
#include <string>
#include <tessera/detail/arguments.hpp>

namespace tessera::detail {

/// Calls `visit(a's element, b's element)` over two buffers of the same size.
template <class T, class Visit>
void for_each_pair(const Buffer& a, const Buffer& b, Visit visit) {
  const Index3 size = a.box.size;
  for (Index z = 0; z < size.z; ++z) {
    for (Index y = 0; y < size.y; ++y) {
      T* row_a = static_cast<T*>(a.data) + y * a.row_stride + z * a.plane_stride;
      T* row_b = static_cast<T*>(b.data) + y * b.row_stride + z * b.plane_stride;
      for (Index x = 0; x < size.x; ++x) visit(row_a[x], row_b[x]);
    }
  }
}

template <class T>
void set_all(const Buffer& buffer, const T& value) {
  for_each_pair<T>(buffer, buffer, [&](T& element, T& /*same*/) { element = value; });
}

template <class T>
struct Initialise : ClosureDefaults {
  void operator()(const Call& call) const { set_all(call.buffer(0), identity); }
  T identity;
};

template <class T, class Combine>
struct Fold : ClosureDefaults {
  void operator()(const Call& call) {
    for_each_pair<T>(call.buffer(0), call.buffer(1), [&](T& total, const T& part) {
      if constexpr (std::is_void_v<decltype(combine(total, part))>) {
        combine(total, part);
      } else {
        total = combine(total, part);
      }
    });
  }
  Combine combine;
};

template <class Argument, class Data, class Combine>
class Binding<Argument, Reduction<Data, Combine>> : public Handles<Mode::reduce, Data> {
  using Base = Handles<Mode::reduce, Data>;
  using T = typename Base::Element;

 public:
  struct Slot : Base::Slot {
    static constexpr bool self_contained = std::is_arithmetic_v<T>;

    template <bool on_device>
    decltype(auto) view(Cursor& cursor) const {
      if constexpr (!on_device) {
        for (std::size_t i = 0; i < count; ++i)
          set_all(cursor.call.buffer(cursor.next + i), identity);
      }
      return Base::Slot::template view<on_device>(cursor);
    }
    T identity;
    std::size_t count;
  };

  Binding(const Submission& task, const Reduction<Data, Combine>& reduction)
      : Base(reduction), task_(task), identity_(reduction.identity), combine_(reduction.combine) {}

  void declare(Declaration*& out, std::uint16_t position) {
    first_ = out;
    Base::declare(out, position);
    copies_.reserve(this->count());
    for (Declaration* of = first_; of != out; ++of) {
      of->copy =
          &copies_.emplace_back(task_.engine, task_.name, *of, copied_from(identity_)).target();
      if (task_.kinds != CpuBackend::kind.bit()) {
        // A device cannot run the code that sets the copy, so a task before it does.
        submit_helper(
            " (identity)", Initialise<T>{{}, identity_},
            std::array{Declaration{*of->copy, nullptr, nullptr, Mode::overwrite, position}});
      }
    }
  }

  [[nodiscard]] Slot slot() const { return {Base::slot(), identity_, this->count()}; }

  void after_submit() {
    for (std::size_t i = 0; i < copies_.size(); ++i) {
      const Declaration& of = first_[i];
      submit_helper(" (combine)", Fold<T, Combine>{{}, combine_},
                    std::array{Declaration{of.target, of.block, nullptr, Mode::write, of.position},
                               Declaration{*of.copy, nullptr, nullptr, Mode::read, of.position}});
    }
  }

 private:
  template <class C, std::size_t n>
  void submit_helper(const char* suffix, C closure,
                     const std::array<Declaration, n>& declarations) {
    const std::string name = std::string(task_.name) + suffix;
    submit(task_.engine,
           {name, &ClosureOperations<C>::type, &closure, declarations, nullptr, true});
  }

  const Submission& task_;
  T identity_;
  const Combine& combine_;
  Declaration* first_ = nullptr;
  std::vector<PrivateCopy> copies_;
};

}  // namespace tessera::detail
