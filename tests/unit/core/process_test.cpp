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
    // Runs after the runtime's destructor. It skips LeakSanitizer, which cannot see this thread's
    // own stack if the task has borrowed the thread.
    on_exit([](int status, void* /*unused*/) { std::_Exit(status); }, nullptr);
    static Runtime rt(on_cpus(2));
    rt.submit("give up", Do{[] { std::exit(3); }});
    rt.wait();
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(3), "");
}

TEST(ExitDeathTest, LetsAStaticRuntimeFinishTasksThatSubmit) {
  const auto program = [] {
    static Runtime rt({.scheduler = "ws", .devices = "none"});
    const Do parent{[] {
      std::vector<Value<int>> values(40);
      for (Value<int>& value : values) value = rt.value<int>();
      rt.submit("child", Do{[] {}}, write(values));
    }};
    for (int i = 0; i < 2000; ++i) rt.submit("parent", parent, priority(1));
    std::exit(0);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "");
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
