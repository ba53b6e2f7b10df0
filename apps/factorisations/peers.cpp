// The variants `lapack` and `cusolver`. Under `mpirun`, rank 0 runs them alone.
#include <algorithm>
#include <dense/kernels.hpp>
#include <factorisations/problem.hpp>
#include <kit/workers.hpp>
#include <tessera/runtime.hpp>

namespace tessera::factorisations {
namespace {

/// CUDA's number for the first GPU, whose worker has a name such as "cuda1" or "cuda1.0".
int first_gpu(const Machine& machine) {
  const auto worker = std::ranges::find(machine.workers, Kind(cuda), &Worker::kind);
  return std::stoi(worker->name().substr(std::string_view("cuda").size()));
}

/// For a warm-up, which changes no element.
dense::HostMatrix& whole_matrix(const State& state) {
  if (!state.spread) return const_cast<dense::HostMatrix&>(state.matrix);
  return state.prepared.whole = dense::filled(state.rows, state.cols, state.spread);
}

/// Makes `state.matrix` hold all of A, and gives the state room for the rest of the result.
void begin(Method method, State& state) {
  if (state.spread) state.matrix = std::move(state.prepared.whole);
  if (method == Method::lu) {
    state.pivots.resize(state.depth());
  } else {
    state.tau.resize(state.depth());
  }
}

void run_lapack(Method method, State& state, const Machine& machine) {
  if (method == Method::qr)
    return dense::cpu_blas().geqrf(state.matrix.view(), state.tau.data(), machine.count(cpu));
  std::vector<int> pivots(state.depth());
  dense::cpu_blas().getrf(state.matrix.view(), pivots.data(), machine.count(cpu));
  std::ranges::copy(pivots, state.pivots.begin());
}

void warm_up_lapack(Method method, const State& state, Runtime& runtime) {
  if (kit::fewest_workers(runtime, cpu) == 0)
    throw OptionError("the variant lapack runs on cores, so it needs --cpus 1 or more");
  if (runtime.rank() != 0) return;
  dense::warm_up_cores(runtime.machine());
  whole_matrix(state);
  // A small problem starts OpenBLAS's threads.
  const Index order = std::min<Index>(state.depth(), 1024);
  State small{.rows = order, .cols = order, .matrix = {order, order}};
  for (Index i = 0; i < order; ++i) small.matrix.view()(i, i) = 1;
  begin(method, small);
  run_lapack(method, small, runtime.machine());
}

void warm_up_cusolver(Method method, const State& state, Runtime& runtime) {
  if (kit::fewest_workers(runtime, cuda) == 0)
    throw Error("the variant cusolver needs a CUDA GPU, and this run has none");
  if (runtime.rank() != 0) return;
  state.prepared.pinned.reset();
  dense::HostMatrix& matrix = whole_matrix(state);
  pin(state, matrix, runtime.machine());
  state.prepared.on_gpu = gpu().prepare_whole(first_gpu(runtime.machine()), method, matrix.view());
}

}  // namespace

Gpu& gpu() {
  static Gpu* const loaded = kit::module_function<decltype(tessera_factorisations_gpu)>(
      "factorisations_cuda", "tessera_factorisations_gpu")();
  return *loaded;
}

void pin(const State& state, dense::HostMatrix& matrix, const Machine& machine) {
  if (state.pins && !state.prepared.pinned)
    state.prepared.pinned = gpu().pin(first_gpu(machine), matrix.elements());
}

kit::Variant<State> lapack_variant(Method method) {
  return {.name = "lapack",
          .summary = method == Method::lu ? "OpenBLAS's dgetrf, with a thread for each CPU worker"
                                          : "OpenBLAS's dgeqrf, with a thread for each CPU worker",
          .run =
              [=](State& state, kit::Run& run) {
                if (run.runtime().rank() != 0) return;
                begin(method, state);
                run_lapack(method, state, run.runtime().machine());
              },
          .warm_up = [=](const State& state,
                         Runtime& runtime) { warm_up_lapack(method, state, runtime); },
          .workload = [](const State& /*state*/) { return kit::Workload{}; }};
}

kit::Variant<State> cusolver_variant(Method method) {
  return {.name = "cusolver",
          .summary = method == Method::lu ? "A copy to the GPU, cuSOLVER's getrf, and a copy back"
                                          : "A copy to the GPU, cuSOLVER's geqrf, and a copy back",
          .run =
              [=](State& state, kit::Run& run) {
                if (run.runtime().rank() != 0) return;
                begin(method, state);
                state.prepared.on_gpu->factorise(state.matrix.view(),
                                                 method == Method::lu
                                                     ? static_cast<void*>(state.pivots.data())
                                                     : state.tau.data());
              },
          .warm_up = [=](const State& state,
                         Runtime& runtime) { warm_up_cusolver(method, state, runtime); }};
}

}  // namespace tessera::factorisations
