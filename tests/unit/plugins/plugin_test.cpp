// Compiling, caching and loading plug-ins.
#include <gmock/gmock.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <tessera/error.hpp>
#include <tessera/plugin.hpp>

#include "support/command.hpp"
#include "unit/drivers/scoped_variable.hpp"

namespace tessera::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const std::string policy_class = R"(#include <tessera/scheduler.hpp>
struct Idle : tessera::Scheduler {
  void push(tessera::Task) override {}
  std::optional<tessera::Task> pop(tessera::Worker) override { return {}; }
};
)";

class Plugin : public ::testing::Test {
 protected:
  /// A compiler that counts its runs, and then does `afterwards`.
  std::string counting_compiler(const std::string& afterwards = "") {
    const std::string script = folder.write(
        "compiler", "#!/bin/sh\nprintf x >>\"$0.runs\"\nc++ \"$@\" -O0 || exit\n" + afterwards);
    fs::permissions(script, fs::perms::owner_all);
    return script;
  }
  [[nodiscard]] std::size_t compilations() const {
    return read_file(folder.path("compiler.runs")).size();
  }
  static void expect_refusal(const std::string& name, const std::string& words) {
    EXPECT_THAT([&] { find_scheduler(name); }, ThrowsMessage<Error>(HasSubstr(words)));
  }

  TemporaryFolder folder;
  ScopedVariable compiler{"CXX", counting_compiler().c_str()};
  ScopedVariable flags{"CXXFLAGS", ""};
};

TEST_F(Plugin, IsCompiledOnceForConcurrentRunsWhateverItsPath) {
  std::string text = "\xEF\xBB\xBF";
  for (const char letter : read_file(source_path("apps/examples/plug-ins/fifo.cpp")))
    text += letter == '\n' ? "\r\n" : std::string(1, letter);
  const std::string file = folder.write("-a b:$(c)'#.cpp", text);
  std::deque<Process> runs;
  for (int run = 0; run < 3; ++run) {
    runs.emplace_back(std::vector<std::string>{"env", "TESSERA_SCHEDULER=" + file,
                                               tessera_command(), "run", "life", "--size", "128",
                                               "--steps", "4", "--cpus", "2", "--check", "--json"});
  }
  for (Process& run : runs) EXPECT_EQ(run.wait().text("/scheduler"), file);
  EXPECT_EQ(find_scheduler(file).name, "fifo");
  EXPECT_EQ(compilations(), 1);

  const Outcome outcome =
      run_tessera({"run", "life", "--scheduler", built_scheduler(file + ":a=1")});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("'fifo' takes no parameter, but was given 'a=1'"));
}

TEST_F(Plugin, IsCompiledAgainWhenAnythingThatWentIntoItChanges) {
  folder.write("name.hpp", "#define NAME \"ws\"");
  const std::string file = folder.write(
      "p.cpp", policy_class + "#include \"name.hpp\"\nTESSERA_SCHEDULER(Idle, NAME, \"mine\")");
  const SchedulerInfo first = find_scheduler(file);
  EXPECT_EQ(first.name, "ws");
  EXPECT_NE(find_scheduler("ws").summary, "mine") << "it took a bundled policy's place";

  folder.write("name.hpp", "#define NAME \"xs\"");
  EXPECT_EQ(find_scheduler(file).name, "xs");
  EXPECT_NE(first.make(), nullptr) << "the first was unloaded";
  folder.write("name.hpp", "#define NAME \"ws\"");
  EXPECT_EQ(find_scheduler(file).name, "ws");
  EXPECT_EQ(compilations(), 2);

  const ScopedVariable other_flags("CXXFLAGS", "-DOTHER");
  fs::resize_file(built_scheduler(file), 5000);
  EXPECT_EQ(compilations(), 3);
  EXPECT_EQ(find_scheduler(file).name, "ws") << "a damaged file in the cache is made again";
  EXPECT_EQ(compilations(), 4);
  counting_compiler("exit 3");
  expect_refusal(file, "exit status 3");
}

TEST_F(Plugin, ThatIsSavedDuringItsCompilationIsNotCachedAsTheNewText) {
  const std::string file =
      folder.write("p.cpp", policy_class + "TESSERA_SCHEDULER(Idle, \"old\", \"\")");
  counting_compiler("sed -i s/old/new/ \"${0%/*}/p.cpp\"");
  EXPECT_EQ(find_scheduler(file).name, "new");
}

TEST_F(Plugin, NeedsNoCacheAndOnePolicy) {
  const ScopedVariable nowhere("XDG_CACHE_HOME", "/dev/null");
  expect_refusal(folder.write("none.cpp", "int nothing;"), "none.cpp has no policy");
  EXPECT_THAT([&] { built_scheduler(folder.path("none.cpp")); },
              ThrowsMessage<OptionError>(HasSubstr("none.cpp has no policy. End it with")));
  const fs::path unstamped = folder.path("none.so");
  fs::copy_file(built_program(folder.write("main.cpp", "int main() {}"), {"-fPIE", "-pie"}),
                unstamped);
  expect_refusal(unstamped, "none.so has no policy for this Tessera");
  expect_refusal(folder.write("two.cpp", policy_class + "TESSERA_SCHEDULER(Idle, \"a\", \"\")\n"
                                                        "TESSERA_SCHEDULER(Idle, \"b\", \"\")"),
                 "two.cpp has 2 policies (a, b)");
}

TEST_F(Plugin, ThatDoesNotCompileShowsWhy) {
  const std::string file = folder.write("typo.cpp", "\nint x = undeclared;");
  EXPECT_THAT([&] { find_scheduler(file); },
              ThrowsMessage<Error>(AllOf(HasSubstr("typo.cpp:2:"), HasSubstr("undeclared"))));
  expect_refusal(folder.write("link.cpp", "int absent(); int x = absent();"), "absent()");
  expect_refusal(folder.write("wide.cpp", std::string("\xFF\xFEi\0n\0", 6)), "UTF-16");
  expect_refusal(folder.path("missing.cpp"), "No such file");
  expect_refusal(folder.write("text.so", "int x;"), "not a shared library");
  expect_refusal(folder.path("typo"), "a file such as " + file);
  const ScopedVariable absent("CXX", folder.path("no-compiler").c_str());
  expect_refusal(file, "name one in CXX");
}

TEST_F(Plugin, OfAnotherVersionIsRefusedBeforeItsCodeRuns) {
  const std::string built = read_file(built_scheduler(folder.write(
      "p.cpp", policy_class + "TESSERA_SCHEDULER(Idle, \"p\", \"\")\nint x = (abort(), 0);")));
  const std::size_t stamp = built.find(detail::plugin_stamp.mark);
  const auto with_other = [&](std::size_t member) {
    std::string other = built;
    other.at(stamp + member) += 7;
    return folder.write("other.so", other);
  };
  expect_refusal(with_other(offsetof(detail::PluginStamp, major)),
                 "was built for Tessera " + std::to_string(detail::plugin_stamp.major + 7) + ".");
  expect_refusal(with_other(offsetof(detail::PluginStamp, layout)), "another version of Tessera's");
  expect_refusal(with_other(0), "no policy for this Tessera");
  expect_refusal(folder.write("short.so", built.substr(0, built.size() / 2)), "cut short");
}

}  // namespace
}  // namespace tessera::testing
