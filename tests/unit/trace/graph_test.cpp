// The order, the family and the dependencies that the reader derives.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <set>
#include <tessera/error.hpp>

#include "sketch.hpp"

namespace tessera::testing {

Nodes tasks_before(const Trace& trace, Trace::Node task) {
  std::set<Trace::Node> tasks;
  for (const Trace::Node node : trace.predecessors(task)) {
    if (trace.is_join(node)) {
      tasks.insert(trace.predecessors(node).begin(), trace.predecessors(node).end());
    } else {
      EXPECT_EQ(std::ranges::count(trace.predecessors(task), node), 1);
      tasks.insert(node);
    }
  }
  return {tasks.begin(), tasks.end()};
}

namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TracedTask member(std::string_view name, std::uint64_t scope, std::uint64_t sequence,
                  std::uint64_t child_scope = 0, bool is_replay = false) {
  return {.name = name,
          .scope = scope,
          .sequence = sequence,
          .child_scope = child_scope,
          .is_replay = is_replay};
}

std::string joined_names(const Trace& trace) {
  std::string all;
  for (Trace::Node id = 0; id < trace.task_count(); ++id) all += trace.name(trace.task(id).name);
  return all;
}

TEST(TraceGraph, FollowsTheRulesOfEachMode) {
  using enum Mode;
  const std::vector<std::pair<std::vector<TracedUse>, Nodes>> program{
      {{use(read, 1)}, {}},
      {{use(write, 1)}, {0}},
      {{use(read, 1)}, {1}},
      {{use(read, 1), use(read, 1)}, {1}},
      {{use(write, 1, 1)}, {}},
      {{use(overwrite, 1)}, {2, 3}},
      {{use(commute, 1)}, {5}},
      {{use(read, 1), use(commute, 1)}, {5}},
      {{use(commute, 1), use(write, 1)}, {6, 7}},
      {{use(read, 1), use(write, 1), use(read, 1, 1)}, {4, 8}},
      {{use(read, 1)}, {9}}};
  Sketch sketch;
  for (const auto& [uses, before] : program) sketch.next("t", 0, 0, 0, uses);
  const Trace trace = sketch.finish();
  for (Trace::Node id = 0; id < program.size(); ++id) {
    EXPECT_EQ(tasks_before(trace, id), program[id].second) << id;
  }
}

TEST(TraceGraph, LargeGroupsMeetInAJoin) {
  Sketch sketch;
  for (int i = 0; i < 300; ++i)
    sketch.next("t", 0, i, i + 1, {use(i / 100 == 1 ? Mode::commute : Mode::read, 1)});
  const Trace trace = sketch.finish();
  std::size_t edges = 0;
  for (Trace::Node id = 0; id < trace.node_count(); ++id) edges += trace.predecessors(id).size();
  EXPECT_EQ(edges, 400U);
  EXPECT_EQ(tasks_before(trace, 250).size(), 100U);
  EXPECT_EQ(tasks_before(trace, 250).front(), 100U);
  EXPECT_EQ(trace.task(250).ready, 200);
}

TEST(TraceGraph, RandomProgramsInAnyOrderMatchAPlainSearch) {
  using enum Mode;
  constexpr unsigned tasks = 300;
  constexpr unsigned tiles = 5;
  for (unsigned seed = 0; seed < 6; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::vector<TracedUse>> uses(tasks);
    // 0 if the task does not use the tile, then read, commute and write.
    std::vector<std::array<unsigned, tiles>> strength(tasks);
    for (unsigned i = 0; i < tasks; ++i) {
      for (unsigned n = random() % 4; n-- > 0;) {
        const unsigned tile = random() % tiles;
        const unsigned level = random() % 5 == 0 ? 1 + random() % 3 : 1 + i / 40 % 2;
        uses[i].push_back(use(std::array{read, commute, write}[level - 1], 9, tile));
        strength[i][tile] = std::max(strength[i][tile], level);
      }
    }
    Nodes order(tasks);
    for (unsigned i = 0; i < tasks; ++i) order[i] = i;
    std::ranges::shuffle(order, random);
    Sketch sketch;
    const std::uint64_t gap = seed % 2 == 0 ? 2 : 1ULL << 50;
    for (const unsigned i : order) sketch.add(member("t", 0, i * gap), uses[i]);
    const Trace trace = sketch.finish();

    for (unsigned i = 0; i < tasks; ++i) {
      std::set<Trace::Node> expected;
      for (unsigned tile = 0; tile < tiles; ++tile) {
        const unsigned own = strength[i][tile];
        unsigned group = 0;
        for (unsigned j = i; own != 0 && j-- > 0;) {
          const unsigned other = strength[j][tile];
          if (other == 0 || (group == 0 && other == own && own != 3)) continue;
          if (group == 3 || (group != 0 && other != group)) break;
          group = other;
          expected.insert(j);
        }
      }
      ASSERT_EQ(tasks_before(trace, i), Nodes(expected.begin(), expected.end())) << seed;
    }
  }
}

TEST(TraceGraph, ChildrenAreOrderedAmongThemselves) {
  using enum Mode;
  Sketch sketch;
  sketch.add(member("e", 7, 0), {use(write, 1)});
  sketch.add(member("d", 4, 5, 7), {use(write, 1)});
  sketch.add(member("c", 4, 2), {use(write, 1)});
  sketch.add(member("b", 0, 1), {use(write, 1)});
  sketch.add(member("a", 0, 0, 4), {use(write, 1)});
  const Trace trace = sketch.finish();
  ASSERT_EQ(joined_names(trace), "abcde");
  const std::vector<Nodes> before{{}, {0}, {}, {2}, {}};
  const Nodes parent{Trace::no_task, Trace::no_task, 0, 0, 3};
  for (Trace::Node id = 0; id < 5; ++id) {
    EXPECT_EQ(tasks_before(trace, id), before[id]);
    EXPECT_EQ(trace.parent(id), parent[id]);
  }
  EXPECT_EQ(std::pair(trace.children(0).first, trace.children(0).end), std::pair(2U, 4U));
  EXPECT_EQ(trace.children(1).first, trace.children(1).end);
}

TEST(TraceGraph, ReplayedTasksStandInTheReplaysPlace) {
  using enum Mode;
  Sketch sketch;
  sketch.add(member("d", 0, 2), {use(read, 1)});
  sketch.add(member("c", 5, 1), {use(write, 1)});
  sketch.add(member("b", 5, 0), {use(write, 1)});
  sketch.add(member("replay", 0, 1, 5, true));
  sketch.add(member("a", 0, 0), {use(write, 1)});
  const Trace trace = sketch.finish();
  ASSERT_EQ(joined_names(trace), "abcd");
  EXPECT_EQ(trace.name_count(), 4U);
  for (Trace::Node id = 1; id < 4; ++id) {
    EXPECT_EQ(tasks_before(trace, id), Nodes{id - 1});
    EXPECT_EQ(trace.parent(id), Trace::no_task);
  }
}

TEST(TraceGraph, ChildrenOutliveAParentThatWasCutOff) {
  Sketch sketch;
  sketch.add(member("c", 5, 1), {use(Mode::write, 1)});
  sketch.add(member("b", 5, 0), {use(Mode::write, 1)});
  sketch.writer.lane(0).add(TracedPause{5, 0, 10});
  const Trace trace = sketch.finish();
  ASSERT_EQ(joined_names(trace), "bc");
  EXPECT_EQ(trace.parent(0), Trace::no_task);
  EXPECT_EQ(tasks_before(trace, 1), Nodes{0});
}

TEST(TraceGraph, ImpossibleFamiliesAreDamage) {
  const auto expect = [](const TracedTask& a, const TracedTask& b, const char* cause) {
    Sketch sketch;
    sketch.add(a);
    sketch.add(b);
    EXPECT_THAT([&] { sketch.finish(); }, ThrowsMessage<Error>(HasSubstr(cause)));
  };
  expect(member("a", 0, 3), member("b", 0, 3), "same place");
  expect(member("a", 0, 0, 1), member("b", 0, 1, 1), "same children");
  expect(member("a", 1, 0, 2), member("b", 2, 0, 1), "own ancestor");
}

}  // namespace
}  // namespace tessera::testing
