// The ways to multiply. `base` and `tuned` have a task for each band of rows in each product.
#include <algorithm>
#include <grids/array.hpp>
#include <kit/workers.hpp>
#include <parboil/dealer.hpp>
#include <tessera/cuda.hpp>
#include <tessera/detail/rounding.hpp>
#include <tessera/ranks.hpp>

#include "spmv.hpp"
#include "windows.hpp"

namespace tessera::apps::spmv {
namespace {

using detail::divide_up;
using Starts = std::span<const Index>;
using Columns = std::span<const std::int32_t>;
using Floats = std::span<const float>;

const GpuKernels& gpu() {
  static const GpuKernels& kernels = *kit::module_function<decltype(tessera_spmv_gpu_kernels)>(
      "spmv_cuda", "tessera_spmv_gpu_kernels")();
  return kernels;
}

Band whole_matrix(const State& state) {
  const Matrix& a = *state.a;
  return {state.order(), a.starts.data(), 0, a.columns.data(), a.values.data()};
}

/// Where a task's band lies.
struct Cut {
  Index first_row;
  Index rows;
  Index entries;
  Index first_entry;  ///< Of the attached columns and values, which may serve several bands.

  [[nodiscard]] Band of(Starts starts, Columns columns, Floats values) const {
    return {rows, starts.data() + first_row, first_entry, columns.data(), values.data()};
  }
};

Index band_rows(const State& state, const kit::Sweeps& where, int ranks) {
  // A few microseconds of work, and no more than stays in a core's own cache.
  constexpr Index band_entries = 1 << 15;
  constexpr Index most_bands = 1 << 14;
  if (state.tile != 0) return std::max(state.tile, divide_up(state.order(), most_bands));
  if (where.gpu_alone) return divide_up(state.order(), ranks);
  const Index bands =
      std::min(divide_up(state.entries() + state.order(), band_entries), most_bands);
  return detail::round_up(divide_up(state.order(), bands), slice_rows);
}

class Products {
 public:
  Products(State& state, Runtime& runtime, bool tuned)
      : state_(state), runtime_(runtime), tuned_(tuned) {
    const Index order = state.order();
    const std::vector<Index>& starts = state.a->starts;
    const Index bytes = 8 * state.entries() / runtime.ranks() + 16 * order;
    where_ = kit::place_sweeps(runtime, state.tile != 0, static_cast<double>(bytes));
    const Index rows = std::min(band_rows(state, where_, runtime.ranks()), order);
    // Each rank has a run of bands, with about as many entries as the others.
    const auto owner = [&](Index row) {
      if (where_.gpu_alone) return static_cast<int>(row / rows);
      return static_cast<int>((starts[row] + row) * runtime.ranks() / (state.entries() + order));
    };
    for (int rank = 0; rank < runtime.ranks(); ++rank) {
      starts_.push_back(lend(rank, Starts(starts)));
      x_.push_back(lend(rank, Floats(state.x)));
    }
    y_ = runtime.attach_grid(std::span(state.y), {.size = {order}, .tile = {rows}});
    y_.set_name("y");
    distribute(runtime, y_.handle(),
               [&](const TilePosition& tile) { return owner(tile.index.x * rows); });

    for (Index first = 0, end = 0; first < order; first = end) {
      // A GPU is to get only the entries of its own tasks. Cores need no such cuts.
      do {
        end = std::min(end + rows, order);
      } while (end < order && !where_.has_gpu && owner(end) == owner(first));
      add_part(owner(first), first, end, rows);
    }
  }

  /// Gives the cores' bands the layout of windows.hpp.
  void lay_out_bands() {
    const bool has_cores = !where_.gpu_alone && runtime_.machine().count(cpu) > 0;
    if (!kit::on_every_rank(runtime_, has_cores && windows_pay(state_.order(), state_.products)))
      return;
    // One array, for its huge pages. Tasks reach their parts of it only through `Task::steps`.
    const auto room = [&](const Task& task) {
      return task.rank == runtime_.rank() ? room_for_steps(task.cut.rows, task.cut.entries) : 0;
    };
    Index total = 0;
    for (const Task& task : tasks_) total += room(task);
    steps_.resize(total);
    std::span<Step> rest(steps_);
    for (const Task& task : tasks_) {
      runtime_.submit(
          "lay out",
          [own = rest.first(room(task)), order = state_.order(), cut = task.cut](
              Starts starts, Columns columns, Floats values, Steps& steps) {
            steps.first =
                lay_out(cut.of(starts, columns, values), order, own) > 0 ? own.data() : nullptr;
          },
          read(starts_[task.rank]), read(columns_[task.part]), read(values_[task.part]),
          overwrite(task.steps));
      rest = rest.subspan(room(task));
    }
  }

  void submit_one_product() {
    for (Index index = 0; const Task& task : tasks_) {
      const Kernel product{
          tuned_ ? "product" : "plain product",
          cpu([cut = task.cut](GridView<float> y, Starts starts, Columns columns, Floats values,
                               Floats x, const Steps& steps) {
            const Band band = cut.of(starts, columns, values);
            if (steps.first == nullptr) return multiply_rows(band, 0, cut.rows, x.data(), y.row(0));
            multiply_by_steps(band, steps.first, x.data(), y.row(0));
          }),
          cuda(
              [cut = task.cut, tuned = tuned_](CudaContext& context, GridView<float> y,
                                               Starts starts, Columns columns, Floats values,
                                               Floats x, const Steps* /*steps*/) {
                const Band band = cut.of(starts, columns, values);
                if (!tuned) return gpu().plain(context.stream(), band, x.data(), y.row(0));
                gpu().tuned(context.stream(), band, cut.entries, x.data(), y.row(0));
              },
              capturable)};
      kit::submit_on(where_.only, runtime_, product, overwrite(y_.tile(index)),
                     read(starts_[task.rank]), read(columns_[task.part]), read(values_[task.part]),
                     read(x_[task.rank]), read(task.steps));
      ++index;
    }
  }

 private:
  struct Steps {
    const Step* first;  ///< Null if the band is plain.
  };
  struct Task {
    int rank;
    std::size_t part;
    Cut cut;
    Value<Steps> steps;
  };

  /// Every rank has the whole problem, so none of it travels.
  template <class T>
  Attached<Vector<T>> lend(int rank, std::span<T> elements) {
    return attach_on(runtime_, on_rank(rank), elements, elements.size());
  }

  /// Attaches the entries of rows `first` up to `end`, and cuts those into bands.
  void add_part(int rank, Index first, Index end, Index band_rows) {
    const Matrix& a = *state_.a;
    const Index start = a.starts[first];
    columns_.push_back(lend(rank, Columns(a.columns).subspan(start, a.starts[end] - start)));
    values_.push_back(lend(rank, Floats(a.values).subspan(start, a.starts[end] - start)));
    values_.back().set_name("A");
    for (Index row = first; row < end; row += band_rows) {
      const Index rows = std::min(band_rows, end - row);
      const Cut cut{row, rows, a.starts[row + rows] - a.starts[row], start};
      tasks_.push_back({rank, values_.size() - 1, cut, runtime_.value<Steps>()});
      distribute(runtime_, tasks_.back().steps, on_rank(rank));
    }
  }

  State& state_;
  Runtime& runtime_;
  bool tuned_;
  kit::Sweeps where_;
  grids::Cells<Step> steps_;  // Before the loans, whose ends wait for the tasks that use it.
  std::vector<Attached<Vector<const Index>>> starts_;  // By rank.
  std::vector<Attached<Vector<const float>>> x_;
  std::vector<Attached<Vector<const std::int32_t>>> columns_;  // By part.
  std::vector<Attached<Vector<const float>>> values_;
  Attached<Grid<float>> y_;
  std::vector<Task> tasks_;
};

void run_tasks(State& state, kit::Run& run, bool tuned) {
  // About a second of a core's work lies between two looks at the progress and at Ctrl-C.
  constexpr Index entries_a_look = Index{1} << 32U;
  constexpr Index entries_like_a_task = 1 << 12;
  Runtime& runtime = run.runtime();
  Products products(state, runtime, tuned);
  if (tuned) products.lay_out_bands();
  const Graph one = runtime.record([&] { products.submit_one_product(); });
  const Index most =
      divide_up(entries_a_look, state.entries() + state.order() + entries_like_a_task);
  for (Index done = 0; done < state.products; done += most) {
    run.progress(static_cast<double>(done), static_cast<double>(state.products));
    runtime.replay(one, static_cast<std::size_t>(std::min(most, state.products - done)));
    runtime.wait();
  }
}

}  // namespace

void run_seq(State& state, kit::Run& run) {
  const Band all = whole_matrix(state);
  for (Index done = 0; done < state.products; ++done) {
    run.progress(static_cast<double>(done), static_cast<double>(state.products));
    multiply_rows(all, 0, all.rows, state.x.data(), state.y.data());
  }
}

void run_omp(State& state, kit::Run& run) {
  // Dealt in turn, which evens out long rows and keeps each piece on its core.
  constexpr Index rows_together = 128;
  const Band all = whole_matrix(state);
  for (Index done = 0; done < state.products; ++done) {
    run.progress(static_cast<double>(done), static_cast<double>(state.products));
#pragma omp parallel for schedule(static, 1)
    for (Index first = 0; first < all.rows; first += rows_together) {
      multiply_rows(all, first, std::min(first + rows_together, all.rows), state.x.data(),
                    state.y.data());
    }
  }
}

void run_base(State& state, kit::Run& run) { run_tasks(state, run, false); }
void run_tuned(State& state, kit::Run& run) { run_tasks(state, run, true); }

void warm_up(const State& /*state*/, Runtime& runtime) {
  const auto one = std::make_shared<Matrix>(Matrix{{0, 1}, {0}, {1}});
  parboil::rehearse<State>(runtime, {.a = one, .x = {1}, .y = {0}, .products = 1},
                           {run_base, run_tuned});
}

}  // namespace tessera::apps::spmv
