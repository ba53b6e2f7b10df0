#include <sched.h>

#include <openmp/variant.hpp>
#include <tessera/runtime.hpp>

// As the OpenMP standard declares them. <omp.h> belongs to one compiler, and clang-tidy has none.
extern "C" void omp_set_num_threads(int count);
extern "C" int omp_get_thread_num();

namespace tessera::openmp {

void start_team(const Runtime& runtime) {
  const Machine& machine = runtime.machine();
  const int threads = machine.count(cpu);
  if (threads == 0)
    throw OptionError("the variant omp runs on cores, so it needs --cpus 1 or more");
  omp_set_num_threads(threads);
#pragma omp parallel
  {
    // The first thread is the program's own. It stays free, and finds the core that is left.
    const int thread = omp_get_thread_num();
    const int processor = machine.workers[thread].info().processor;
    if (thread > 0 && processor >= 0) {
      cpu_set_t set;
      CPU_ZERO(&set);
      CPU_SET(processor, &set);
      sched_setaffinity(0, sizeof set, &set);
    }
  }
}

}  // namespace tessera::openmp
