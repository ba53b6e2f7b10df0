#include <algorithm>
#include <dense/kernels.hpp>
#include <factorisations/strips.hpp>
#include <kit/gpu.hpp>
#include <kit/workers.hpp>
#include <tessera/detail/rounding.hpp>
#include <tessera/ranks.hpp>

namespace tessera::factorisations {
namespace {

using detail::divide_up;

/// The strips so far to the right of a panel are updated before any others. That is the look-ahead:
/// their panels are then ready while most of this step is still to do.
constexpr Index look_ahead = 3;
/// A device that holds fewer strips than this cannot copy some while it works on others.
constexpr Index least_capacity = 6;

Index strips_on_a_device(const State& state, const Machine& machine, Index tile) {
  return dense::tiles_on_a_device(machine, state.rows, tile);
}

/// Collective. The first call makes the strips, which are dealt to the ranks in turn.
dense::Part& own_part(const State& state, Runtime& runtime) {
  std::shared_ptr<dense::Part>& part = state.prepared.part;
  if (part) return *part;
  const Index tile = dense::least_on_any_rank(runtime, choose_tile(state, runtime));
  part =
      std::make_shared<dense::Part>(dense::Deal(state.rows, state.rows, 1),
                                    dense::Deal(state.cols, tile, runtime.ranks()), runtime.rank());
  part->for_each_run(state.spread);
  return *part;
}

Index agreed_tile(const State& state, Runtime& runtime) {
  return state.spread ? own_part(state, runtime).cols.tile() : choose_tile(state, runtime);
}

std::optional<Kind> place_panels(const State& state, Index cores, bool has_gpu, bool gpus_alone) {
  if (state.panels == "cores" && cores == 0)
    throw OptionError("--panels cores needs --cpus 1 or more");
  if (state.panels == "gpu" && !has_gpu)
    throw Error("--panels gpu needs a GPU; name it with --devices cuda");
  if (state.panels == "any") return std::nullopt;
  if (state.panels == "gpu" || (state.panels == "auto" && gpus_alone)) return cuda;
  return cores > 0 ? std::optional<Kind>(cpu) : std::nullopt;
}

/// OpenBLAS packs its factors into buffers, whose pages the first products would have to fetch.
void warm_up_buffers(Runtime& runtime, Index side) {
  const auto multiply = [side](std::span<double> room) {
    std::ranges::fill(room, 0);
    const View a(room.data(), side, side, side);
    dense::cpu_blas().multiply(a, a, {&room[side * side], side, side, side}, 0);
  };
  for (const Worker worker : runtime.machine().workers) {
    if (worker.kind() == cpu)
      runtime.submit("warm up", multiply, scratch<double>(2 * side * side), on(worker));
  }
}

void warm_up(Method method, const State& state, Runtime& runtime) {
  const Machine& machine = runtime.machine();
  dense::warm_up_cores(machine);
  const Index tile = agreed_tile(state, runtime);
  if (runtime.ranks() == 1) warm_up_buffers(runtime, std::min<Index>({tile, state.rows, 512}));
  if (!kit::start_gpu(runtime)) return;
  // Pinning changes no element.
  pin(state, state.spread ? state.prepared.part->own : const_cast<dense::HostMatrix&>(state.matrix),
      machine);
  const Kernel rehearsal{"warm up", cuda([&](CudaContext& context, std::span<double> /*room*/) {
                           gpu().warm_up(context, method, state.rows, state.depth(), tile);
                         })};
  // The scratch memory makes the runtime's pool ask CUDA for the matrix's room now.
  const Index strips = divide_up(divide_up(state.cols, tile), runtime.ranks());
  const bool has_room =
      kit::on_every_rank(runtime, strips_on_a_device(state, machine, tile) > 3 * strips);
  const auto room =
      scratch<double>(has_room ? strips * tile * (state.rows + 2 * std::min(tile, state.rows)) : 1);
  if (runtime.ranks() == 1) {
    for (const Worker worker : machine.workers) {
      if (worker.kind() == cuda) runtime.submit(rehearsal, room, on(worker));
    }
  } else {
    for (int rank = 0; rank < runtime.ranks(); ++rank)
      runtime.submit(rehearsal, room, on_rank(rank));
  }
  runtime.wait();
}

}  // namespace

// The tile decides the order of the sums, so it must not depend on the number of cores.
Index choose_tile(const State& state, const Runtime& runtime) {
  const Machine& machine = runtime.machine();
  if (state.tile != 0) return std::min(state.tile, state.cols);
  // Wider strips run nearer the peak. Narrower ones give more tasks, and less work in panels.
  // This many keep 2 cores and 16 within 15% of their best.
  constexpr Index multiple = 16;
  constexpr Index strips_across = 32;
  Index tile = std::clamp<Index>(state.depth() / strips_across / multiple * multiple, 32, 768);
  if (machine.count(cuda) > 0) {
    constexpr Index least_gpu_tile = 64;
    // A panel's work grows with its width, which only a GPU can afford.
    constexpr Index widest = 1024;
    const bool gpus_alone = dense::is_for_gpus_alone(runtime, widest) && state.panels != "cores";
    tile = gpus_alone || machine.count(cpu) == 0 ? widest : widest / 2;
    while (tile > least_gpu_tile && strips_on_a_device(state, machine, tile) < least_capacity)
      tile /= 2;
  }
  return std::min(tile, state.cols);
}

kit::Variant<State> tiled_variant(Method method, void (*run)(State&, kit::Run&)) {
  return {.name = "tiled",
          .summary = "Tasks on strips of columns, on cores and GPUs",
          .run = run,
          .warm_up = [=](const State& state, Runtime& runtime) { warm_up(method, state, runtime); },
          .workload = [=](const State& state) { return workload(method, state); }};
}

Strips::Strips(State& state, kit::Run& run)
    : state_(state),
      run_(run),
      runtime_(run.runtime()),
      tile_(agreed_tile(state, runtime_)),
      strips_(divide_up(state.cols, tile_)),
      steps_(divide_up(state.depth(), tile_)),
      cores_(kit::fewest_workers(runtime_, cpu)),
      has_gpu_(kit::fewest_workers(runtime_, cuda) > 0),
      gpus_alone_(kit::on_every_rank(
          runtime_, dense::is_for_gpus_alone(runtime_, tile_) &&
                        strips_on_a_device(state, runtime_.machine(), tile_) >= least_capacity)),
      panels_on_(place_panels(state, cores_, has_gpu_, gpus_alone_)) {
  if (state.spread) {
    spread_.emplace(runtime_, *state.prepared.part, "A");
    return;
  }
  whole_.emplace(runtime_.attach_matrix(state.matrix.elements(), {.rows = state.rows,
                                                                  .cols = state.cols,
                                                                  .tile = state.rows,
                                                                  .tile_cols = tile_,
                                                                  .ld = state.matrix.view().ld()}));
  whole_->set_name("A");
  run.place("A", {0, 0, state.cols, state.rows}, 1);
  run.changes_in_place();
}

void Strips::factorise(const Tasks& tasks) {
  const Index capacity =
      dense::least_on_any_rank(runtime_, strips_on_a_device(state_, runtime_.machine(), tile_));
  const bool fits = capacity > divide_up(strips_, runtime_.ranks()) + 1;
  const bool keeps_order = has_gpu_ && !spread_ && (gpus_alone_ || !fits);
  dense::InOrder in_order;
  const auto submit = [&](Index step, Index j) {
    Work task = work(step, j);
    if (keeps_order) task.help.priority = in_order.next().value;
    if (j == step) {
      // Rank 0 draws the frames.
      if (spread_ && step > 0 && run_.steps_to_frame(step - 1) == 1) gather();
      run_.frame(step);
      tasks.submit_panel(task);
    } else {
      tasks.submit_update(task);
    }
    if (spread_ && j == strips_ - 1) drop_copies(runtime_, strip(step));
  };
  if (keeps_order && fits) {
    in_waves(submit);
  } else {
    in_groups(keeps_order ? std::max<Index>(capacity / 2, 1) : strips_, submit);
  }
  for (Index step = 0; step < steps_; ++step) {
    tasks.collect(step, step * tile_);
    const double left = 1 - static_cast<double>(step + 1) / static_cast<double>(steps_);
    run_.progress(1 - left * left * left, 1);
  }
}

/// A group of strips gets all its steps before the next group starts. So it can stay on a small
/// device while the finished panels stream past. One group is the right-looking order.
void Strips::in_groups(Index width, const std::function<void(Index, Index)>& visit) const {
  for (Index first = 0; first < strips_; first += width) {
    const Index end = std::min(first + width, strips_);
    for (Index step = 0; step < std::min(end, steps_); ++step) {
      for (Index j = std::max(first, step); j < end; ++j) visit(step, j);
    }
  }
}

/// Nearly left-looking, so a GPU starts when one strip has arrived, and finished strips go back
/// while it works. Each strip lags a few steps behind the one before, so that the tasks of a wave
/// are independent, and products fill the multiprocessors that a panel leaves idle.
void Strips::in_waves(const std::function<void(Index, Index)>& visit) const {
  constexpr Index lag = 3;
  for (Index wave = 0; wave < lag * strips_ + steps_; ++wave) {
    const Index first = std::max(divide_up(wave, lag + 1), (wave - steps_ + lag) / lag);
    for (Index j = first; j <= std::min(wave / lag, strips_ - 1); ++j) visit(wave - lag * j, j);
  }
}

MatrixBlock<double> Strips::strip(Index j) const {
  return spread_ ? spread_->tiles(0, j) : whole_->tile(0, j);
}

Work Strips::work(Index step, Index j) const {
  const Index top = step * tile_;
  Work task{.step = step,
            .top = top,
            .depth = std::min(tile_, state_.depth() - top),
            .panel = strip(step),
            .strip = strip(j),
            .grain = j <= step + 1 ? Grain::fine : Grain::coarse,
            .share = static_cast<double>(state_.rows - top) / static_cast<double>(state_.rows)};
  // Only these rows need travel to other ranks. A device would copy what is not a whole tile.
  if (!has_gpu_) {
    task.panel = task.panel.with_box(
        {{top, task.panel.first_col(), 0}, {state_.rows - top, task.panel.cols(), 1}});
  }
  if (j == step) {
    task.only = panels_on_;
  } else if (gpus_alone_) {
    task.only = cuda;
  }
  // The strips within the look-ahead go from left to right, and the others step by step.
  const Index due = std::min(j, step + look_ahead);
  const Index urgency = (steps_ + look_ahead - due) * strips_ - j;
  task.help = {&runtime_, cores_for(step, j), static_cast<int>(urgency)};
  return task;
}

/// Helpers spin between rounds, so a task asks only for cores that would otherwise run short of
/// work.
int Strips::cores_for(Index step, Index j) const {
  // A panel and the update before it take about as long as two updates, and all later steps wait
  // for them. With this many cores for each of the step's tasks, they take half of the step.
  constexpr Index critical_share = 4;
  const bool is_critical = j <= step + 1;
  const Index others = divide_up(std::max<Index>(strips_ - step - 1, 1), runtime_.ranks());
  Index cores = divide_up(cores_ * (is_critical ? critical_share : 1), others);
  if (j == step) cores = step == 0 || has_gpu_ ? cores_ : std::max(cores, cores_ / 2);
  const Index pieces =
      cut_rows(state_.rows - step * tile_, is_critical ? Grain::fine : Grain::coarse).pieces();
  return static_cast<int>(
      std::min({cores, cores_, std::max(pieces, cut_columns(tile_).pieces() / 2)}));
}

void Strips::revisit(const std::function<void(const Work&)>& submit) const {
  // The strips are back from the GPU by now. So many cores move their elements sooner than the GPU
  // could send them again.
  constexpr Index cores_to_match_the_link = 8;
  for (Index j = 0; j + 1 < steps_; ++j) {
    Work task = work(j, j);
    task.only.reset();
    if (cores_ > 0) task.only = cpu;
    if (gpus_alone_ && cores_ < cores_to_match_the_link) task.only = cuda;
    const Index left = divide_up(steps_ - 1, runtime_.ranks());
    task.help.cores = static_cast<int>(std::min(divide_up(2 * cores_, left), cores_));
    submit(task);
  }
}

void Strips::gather() { spread_->gather(state_.matrix.view(), dense::SpreadMatrix::Shape::full); }

void Strips::finish() {
  runtime_.wait();
  if (!spread_) return;
  state_.diagonal = dense::diagonal_of(runtime_, *state_.prepared.part, state_.depth());
  if (state_.is_gathered) gather();
}

}  // namespace tessera::factorisations
