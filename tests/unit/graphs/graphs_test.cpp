#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lab/graphs.hpp>

#include "support/command.hpp"

namespace tessera::testing {
namespace {

using lab::load_graph;
using ::testing::AllOf;
using ::testing::HasSubstr;

std::string sample(const std::string& name) {
  return source_path("apps/lab/graphs/samples/" + name);
}

std::string refusal(const std::string& text) {
  try {
    load_graph(text);
  } catch (const Error& error) {
    return error.what();
  }
  return "it loads";
}

double sum(const TaskGraph& graph, double TaskGraph::Edge::* figure) {
  double total = 0;
  for (const TaskGraph::Edge& edge : graph.edges) total += edge.*figure;
  return total;
}

Simulation on_workers(const TaskGraph& graph, int count) {
  return simulate(graph, Platform::equal_workers(count), {.scheduler = "ws"});
}

TEST(Graphs, EveryFormatGivesTheSameDiamondHoweverItWasSaved) {
  TemporaryFolder folder;
  for (const std::string name : {"diamond.stg", "diamond.dot", "diamond.dax", "diamond.wf.json"}) {
    std::string windows = "\xEF\xBB\xBF";
    for (const char c : read_file(sample(name))) windows += c == '\n' ? "\r\n" : std::string(1, c);
    windows.resize(windows.size() - 2);
    for (const std::string& path : {sample(name), folder.write("no-extension", windows)}) {
      SCOPED_TRACE(name + " as " + path);
      const TaskGraph graph = load_graph(path);
      ASSERT_EQ(graph.tasks.size(), 4U);
      EXPECT_EQ(graph.edges.size(), 4U);
      EXPECT_EQ(sum(graph, &TaskGraph::Edge::bytes), name == "diamond.stg" ? 0 : 3700);
      EXPECT_EQ(on_workers(graph, 1).makespan, 11);
      EXPECT_EQ(on_workers(graph, 2).makespan, 8);
    }
  }
}

TEST(Graphs, ParametersTurnSizesIntoTimes) {
  const TaskGraph graph = load_graph(sample("diamond.dot") + ":bandwidth=100,flops=1e8");
  EXPECT_EQ(graph.tasks[0].cost, 20);
  EXPECT_EQ(sum(graph, &TaskGraph::Edge::cost), 37);
  EXPECT_EQ(sum(graph, &TaskGraph::Edge::bytes), 0);
}

TEST(Graphs, PublicFilesHaveTheirCounts) {
  TESSERA_NEEDS_TEST_DATA();
  struct Known {
    std::string file;
    std::size_t tasks;
    std::size_t edges;
    double bytes;
  };
  std::vector<Known> files{
      {"stg/50/rand0000.stg", 50, 96, 0},
      {"dax/CyberShake_30.xml", 30, 52, 7492680824},
      {"dax/Epigenomics_24.xml", 24, 27, 965760643},
      {"dax/HEFT_paper.xml", 10, 15, 29750},
      {"dax/Montage_25.xml", 25, 45, 322367526},
      {"dax/smalldax.xml", 3, 2, 2000000},
      {"daggen/daggen-n20.dot", 20, 16, 4806672384},
      {"daggen/random.10.0.gv", 10, 9, 162276352},
      {"daggen/random.30.0.gv", 30, 38, 1413963776},
      {"daggen/random.50.0.gv", 50, 211, 7054219264},
      {"daggen/simgrid-dag.dot", 12, 11, 20088039},
      {"wfformat/v1.5-bacass-dirt02-001.json", 11, 14, 233593583},
      {"wfformat/v1.5-helloworld-forkjoin-10-chameleon.json", 10, 16, 145454560},
      {"wfformat/v1.5-montage-chameleon-2mass-005d-001.json", 58, 114, 549181584}};
  for (const std::string version : {"0", "2", "3", "4", "5"}) {
    files.push_back(
        {"wfformat/v1." + version + "-srasearch-chameleon-10a-001.json", 22, 30, 10763460131});
  }
  for (const Known& known : files) {
    const TaskGraph graph = load_graph(data_path(known.file));
    EXPECT_EQ(graph.tasks.size(), known.tasks) << known.file;
    EXPECT_EQ(graph.edges.size(), known.edges) << known.file;
    EXPECT_EQ(sum(graph, &TaskGraph::Edge::bytes), known.bytes) << known.file;
  }
  EXPECT_THAT(refusal(data_path("daggen/simgrid-dag_with_cycle.dot")),
              HasSubstr("cycle: 1 -> 2 -> 3 -> 4 -> 5 -> 6 -> 1"));
  EXPECT_THAT(refusal(data_path("dax/simple_dax_with_cycle.xml")), HasSubstr("cycle: 1 -> 3 -> 1"));
  EXPECT_THAT(refusal(data_path("dax/Epigenomics_997.xml")),
              AllOf(HasSubstr("997.xml:30: "), HasSubstr("'chr21.0.21.sfq' is negative")));
}

TEST(Graphs, StgFilesHaveTheCriticalPathThatTheyState) {
  TESSERA_NEEDS_TEST_DATA();
  for (const auto& file : std::filesystem::directory_iterator(data_path("stg/50"))) {
    const std::string text = read_file(file.path());
    const double stated = std::stod(text.substr(text.find(':', text.find("CP Length")) + 1));
    EXPECT_EQ(on_workers(load_graph(file.path()), 50).makespan, stated) << file.path();
  }
}

TEST(Graphs, ABadFileIsRefusedWithThePlaceAndTheCause) {
  const std::string two = R"({"tasks": [{"name": "a", "cost": 1}, {"name": "b", "cost": 1}],)"
                          "\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {" \n", " is empty"},
      {"hello", ":1: 'hello' begins no graph"},
      {std::string("\xff\xfe{\0", 4), "UTF-16"},
      {"{\"tasks\": [\n{\"name\": \"a\", \"cost\": -2}]}",
       ":2: the cost of task 'a' is negative: -2"},
      {"{\"tasks\": [\n\n{\"name\": \"a\" \"cost\": 2}]}", ":3: this is not JSON"},
      {R"({"tasks": [{"name": "a", "cost": "3"}]})", "expected a number"},
      {R"({"tasks": [{"name": "a", "cost": 1, "cost": 2}]})", "has 'cost' twice"},
      {R"({"tasks": [{"name": "a"}]})", "has no 'cost'"},
      {R"({"tasks": []})", "holds no task"},
      {R"({"version": 2, "tasks": []})", "version 2"},
      {R"({"tasks": [{"name": "a", "cost": 1}, {"name": "a", "cost": 1}]})",
       "two tasks are called 'a'"},
      {R"({"tasks": [{"name": "a", "cost": [1, 2]}, {"name": "b", "cost": [1]}]})",
       "costs for 1 workers"},
      {two + R"("edges": [{"from": "a", "to": "c"}]})", ":2: there is no task 'c'"},
      {two + R"("egdes": []})", "'egdes' means nothing"},
      {two + R"("edges": [{"from": "a", "to": "b", "cots": 1}]})", "'cots' means nothing"},
      {two + R"("edges": [{"from": "a", "to": "b"}, {"from": "b", "to": "a"}]})", "a -> b -> a"},
      {std::string(100000, '['), "nest over 200 deep"},
      {"1\n0 0 0\n1 -4 1 0\n2 0 1 1\n", ":3: the time of task 1 is negative"},
      {"4000000000\n0 0 0\n1 4 1 0\n", "the file ends"},
      {"1\n0 0 0\n1 4 1 9\n2 0 1 1\n", ":3: task 1 cannot follow 9"},
      {"1\n0 0 0\n1 4 1 0\n2 0 1 1\n3 0 1 2\n", ":5: '3' follows the last"},
      {"digraph {\na -> ;\n}", "syntax error in line 2"},
      {"digraph { a [cost=-1] }", "the cost of task 'a' is negative"},
      {"digraph { a -> b [size=-2] }", "the size of edge 'a' -> 'b' is negative"},
      {"digraph { a [cost=\"1,5\"] }", "is not a number: '1,5'"},
      {"digraph { a } /* b", "ends inside a comment"},
      {"graph { a -- b }", "need a direction"},
      {"digraph { a } digraph { b }", "more than one graph"},
      {"<adag>\n<job id='a'/></adag>", ":2: the runtime of job 'a' is missing"},
      {"<adag><job id='a' runtime='1'/>\n<child ref='a'><parent ref='b'/></child></adag>",
       ":2: there is no job 'b'"},
      {"<adag>\n<job id='a' runtime='1'></adag>", ":2: this is not XML"},
      {R"({"schemaVersion": "2.0"})", "reads 1.0 to 1.5"}};
  TemporaryFolder folder;
  for (const auto& [text, cause] : cases) {
    const std::string path = folder.write("graph", text);
    EXPECT_THAT(refusal(path), AllOf(::testing::StartsWith(path), HasSubstr(cause)))
        << text.substr(0, 100);
  }
  EXPECT_THAT(refusal("cholesky:tils=4"), HasSubstr("tiles, size, tile, flops"));
  EXPECT_THAT(refusal("lu:tiles=0"), HasSubstr("lu: tiles takes a whole number from 1"));
  EXPECT_THAT(refusal("qr:tiles=100000"), HasSubstr("the limit is"));
  EXPECT_THAT(refusal("fft:tiles=12"), HasSubstr("a power of 2"));
  EXPECT_THAT(refusal("random:ccr=-1"), HasSubstr("ccr takes a number of at least 0"));
  EXPECT_THAT(refusal("lu:flops=0"), HasSubstr("lu: flops takes a number above 0"));
  EXPECT_THAT(refusal("choleski"), HasSubstr("the generators are cholesky"));
}

TEST(Graphs, GeneratorsHaveTheTextbooksWorkAndCriticalPaths) {
  struct Known {
    const char* graph;
    std::size_t tasks;
    double work;
    double critical_path;
  };
  // With 3 as both the side of a tile and the rate, a unit of time is a ninth of the side cubed.
  // The factorisations take n^3 / 3, 2 n^3 / 3 and 4 n^3 / 3 operations, here with n = 18.
  for (const Known& known : {Known{"cholesky:size=18,tile=3,flops=9", 56, 216, 9 * 6 - 10},
                             Known{"lu:tiles=6,tile=3,flops=9", 91, 432, 11 * 6 - 9},
                             Known{"qr:tiles=2,tile=3,flops=9", 5, 32, 32},
                             Known{"stencil:tiles=3,steps=4,tile=1,flops=5", 36, 36, 4},
                             Known{"fft:tiles=8,tile=2,flops=10", 20, 8 + 12 * 2, 1 + 3 * 2}}) {
    const TaskGraph graph = load_graph(known.graph);
    const Simulation run = on_workers(graph, 2);
    EXPECT_EQ(graph.tasks.size(), known.tasks) << known.graph;
    EXPECT_NEAR(run.work, known.work, 1e-9) << known.graph;
    EXPECT_NEAR(run.critical_path, known.critical_path, 1e-9) << known.graph;
  }
}

TEST(Graphs, ARandomGraphHasTheRatioAndTheSpreadThatWereAskedFor) {
  const std::string text = "random:tasks=300,workers=5,ccr=2.5,spread=0.5,seed=";
  const TaskGraph graph = load_graph(text + "7");
  ASSERT_EQ(graph.workers(), 5);
  double work = 0;
  for (auto costs = graph.worker_costs.begin(); costs != graph.worker_costs.end(); costs += 5) {
    const auto [least, most] = std::minmax_element(costs, costs + 5);
    EXPECT_GT(*most, *least);
    EXPECT_LE(*most / *least, 1.25 / 0.75);
    for (int worker = 0; worker < 5; ++worker) work += costs[worker];
  }
  EXPECT_NEAR(sum(graph, &TaskGraph::Edge::cost) / graph.edges.size() / (work / 1500), 2.5, 1e-9);
  EXPECT_EQ(load_graph(text + "7").worker_costs, graph.worker_costs);
  EXPECT_NE(load_graph(text + "8").worker_costs, graph.worker_costs);
  EXPECT_EQ(load_graph("random:tasks=1").tasks.size(), 1U);
}

TEST(Graphs, TheCommandConvertsGeneratorsAndTracesWithNoLoss) {
  TemporaryFolder folder;
  const std::string trace = folder.path("run.trace");
  const std::string json = folder.path("graph.json");
  ASSERT_EQ(run_tessera({"run", "cholesky", "--size", "96", "--tile", "32", "--devices", "none",
                         "--trace", trace})
                .status,
            0);
  for (const std::string& source :
       {trace, std::string("qr:tiles=4"), std::string("random:workers=3"), sample("heft.json")}) {
    const TaskGraph graph = load_graph(source);
    EXPECT_EQ(run_tessera({"graph", source, "-o", json, "--json"}).number("/tasks"),
              graph.tasks.size());
    EXPECT_EQ(on_workers(load_graph(json), 3).makespan, on_workers(graph, 3).makespan) << source;
    EXPECT_EQ(lab::graph_json(load_graph(json)), read_file(json)) << source;
  }
  EXPECT_EQ(run_tessera({"graph", json, "-o", json}).status, 2);
}

TEST(GraphCommand, RefusesADotFileWhoseGroupsMakeMillionsOfEdges) {
  TemporaryFolder folder;
  std::string from;
  std::string to;
  for (int i = 0; i < 2000; ++i) from += " a" + std::to_string(i);
  for (int i = 0; i < 1000; ++i) to += " b" + std::to_string(i);
  const auto read = [&](const std::string& edges) {
    return run_tessera({"graph", folder.write("g.dot", "digraph {" + edges + "}"), "--json"});
  };
  EXPECT_EQ(read("{x y} -> {" + to + "}").number("/edges"), 2000);
  const Outcome refused = read("{" + from + "} -> {" + to + "}");
  EXPECT_EQ(refused.status, 1);
  EXPECT_NE(refused.err.find("groups in braces"), std::string::npos) << refused.err;
}

std::string numbered(const std::string& before, int count, const std::string& after) {
  std::string text;
  for (int i = 0; i < count; ++i) text.append(before).append(std::to_string(i)).append(after);
  return text;
}

TEST(GraphCommand, ReadsDotUpToItsLimitsAndNoFurther) {
  TemporaryFolder folder;
  const auto read = [&](const std::string& body) {
    return refusal(folder.write("g.dot", "digraph {" + body + "}"));
  };
  const auto nested = [](int depth) {
    return std::string(depth - 1, '{') + "a" + std::string(depth - 1, '}');
  };
  EXPECT_EQ(read(nested(100)), "it loads");
  EXPECT_THAT(read(nested(101)), HasSubstr("g.dot:1: braces nest over 100 deep"));
  EXPECT_EQ(read(numbered("a [x", 200, "=1] ")), "it loads");
  EXPECT_THAT(read(numbered("a [x", 201, "=1] ")), HasSubstr("over 200 different names"));
  EXPECT_EQ(read(numbered("a", 2400, " -> ") + "z"), "it loads");
  EXPECT_THAT(read(numbered("a", 2600, " -> ") + "z"), HasSubstr("chains more edges"));
  EXPECT_THAT(read('"' + std::string(1U << 20U, 'a') + '"'), HasSubstr("longer than 1 MiB"));

  const std::string braces(200, '{');
  EXPECT_EQ(read("a [label=\"\\\"" + braces + "\"] b [label=<<b>" + braces + "</b>>] /*" + braces +
                 "*/ //" + braces + "\n#" + braces + "\n"),
            "it loads");
}

TEST(GraphCommand, RefusesADotFileThatWouldExhaustTheMemory) {
  TemporaryFolder folder;
  const std::string file =
      folder.write("g.dot", "digraph" + std::string(100, '{') + numbered(" a", 200'000, "") +
                                std::string(100, '}'));
  const Outcome outcome =
      Process({"prlimit", "--as=1000000000", tessera_command(), "graph", file}).wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("g.dot needs 1.5 GiB of memory"));
}

}  // namespace
}  // namespace tessera::testing
