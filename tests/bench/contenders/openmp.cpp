// OpenMP tasks with `depend`. The one source is built for GCC's runtime and for LLVM's.
#include "bench/harness/harness.hpp"

namespace bench {
namespace {

void submit(Step step) {
  // Pointers, since a `depend` clause cannot call `std::array::operator[]`.
  [[maybe_unused]] Cell* const c = cells.data();
  [[maybe_unused]] const CellIndex* const r = step.reads.data();
  [[maybe_unused]] const int t = step.target;
  [[maybe_unused]] const int n = step.read_count;
  if (n == 0) {
#pragma omp task firstprivate(step) depend(inout : c[t])
    execute(step);
  } else if (n == 1) {
#pragma omp task firstprivate(step) depend(inout : c[t]) depend(in : c[r[0]])
    execute(step);
  } else if (n == 2) {
#pragma omp task firstprivate(step) depend(inout : c[t]) depend(in : c[r[0]], c[r[1]])
    execute(step);
  } else if (n == 3) {
#pragma omp task firstprivate(step) depend(inout : c[t]) depend(in : c[r[0]], c[r[1]], c[r[2]])
    execute(step);
  } else {
#pragma omp task firstprivate(step) depend(inout : c[t]) \
    depend(iterator(i = 0 : n), in : c[r[0] + i])
    execute(step);
  }
}

class Submit final : public Runner {
 public:
  Submit(const Shape& shape, int threads) : shape_(shape), threads_(threads) {}

  void run() override {
#pragma omp parallel num_threads(threads_)
#pragma omp single
    for (const Step& step : shape_.steps) submit(step);
  }

 private:
  const Shape& shape_;
  int threads_;
};

void program(const Request& request) {
  measure(request, {.about = BENCH_OPENMP " (compiled by " __VERSION__ ")",
                    .make_runner = [&](const Shape& shape) {
                      return std::make_unique<Submit>(shape, request.cpus);
                    }});
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::serve(argc, argv, bench::program); }
