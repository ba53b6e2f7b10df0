// Runtimes and the process around them: calls of exit, and one trace variable for several runtimes.
#include <cstdlib>
#include <tessera/trace.hpp>

#include "common.hpp"
#include "support/test_data.hpp"
#include "unit/drivers/scoped_variable.hpp"

namespace tessera::testing {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): exit is what is being tested

void run_tasks(Runtime& rt, int count) {
  for (int i = 0; i < count; ++i) rt.submit("task", Do{[] {}});
  rt.wait();
}

TEST(ExitDeathTest, InATaskEndsAProgramWhoseRuntimeIsStatic) {
  const auto program = [] {
    static Runtime rt(on_cpus(2));
    rt.submit("give up", Do{[] { std::exit(3); }});
    rt.wait();
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(3), "");
}

TEST(ExitDeathTest, AfterAWaitKeepsTheTrace) {
  const TemporaryFolder folder;
  Options options = on_cpus(2);
  options.trace = folder.path("run.trace");
  const auto program = [&] {
    Runtime rt(options);
    run_tasks(rt, 1000);
    std::exit(0);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "");
  EXPECT_EQ(Trace(options.trace).task_count(), 1000);
}

// NOLINTEND(concurrency-mt-unsafe)

TEST(TraceVariable, GivesEachRuntimeAFileOfItsOwn) {
  const TemporaryFolder folder;
  const ScopedVariable trace("TESSERA_TRACE", folder.path("run").c_str());
  {
    Runtime first(on_cpus(1));
    Runtime second(on_cpus(1));
    run_tasks(first, 3);
    run_tasks(second, 5);
  }
  EXPECT_EQ(Trace(folder.path("run")).task_count(), 3);
  EXPECT_EQ(Trace(folder.path("run.2")).task_count(), 5);
}

}  // namespace
}  // namespace tessera::testing
