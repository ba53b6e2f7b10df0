#include <gmock/gmock.h>

#include <fstream>
#include <latch>
#include <map>
#include <numeric>
#include <random>
#include <tessera/checkpoint.hpp>
#include <tessera/tessera.hpp>
#include <thread>

#include "support/test_data.hpp"
#include "support/test_device.hpp"
#include "support/threaded_ranks.hpp"

namespace {
struct Ages {
  std::map<char, char> of;
};
}  // namespace

template <>
struct tessera::Packing<Ages> {
  static std::vector<std::byte> pack(const Ages& ages) {
    std::vector<std::byte> bytes;
    for (const auto& [name, age] : ages.of)
      bytes.insert(bytes.end(), {std::byte(name), std::byte(age)});
    return bytes;
  }
  static Ages unpack(std::span<const std::byte> bytes) {
    Ages ages;
    for (std::size_t i = 0; i + 1 < bytes.size(); i += 2)
      ages.of[static_cast<char>(bytes[i])] = static_cast<char>(bytes[i + 1]);
    return ages;
  }
};

namespace tessera {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::read_file;
using testing::TemporaryFolder;
using testing::ThreadedRanks;
using ::testing::ThrowsMessage;

const Options small{.cpus = 2, .devices = "none"};
const CheckpointOptions problem{.problem = {{"dt", "0.5"}}};

/// One of every kind. The sample of version 1 holds it too, so its contents cannot change.
struct Data {
  Data(Runtime& rt, Index tile)
      : rt(rt),
        grid(rt.grid<int>({.size = {7, 5, 3}, .tile = {tile, tile + 1, 2}})),
        zeros(rt.grid<float>({.size = {9}, .tile = {tile}})),
        matrix(rt.attach_matrix(std::span(columns), {.rows = 6, .cols = 4, .tile = tile, .ld = 8})),
        number(rt.value(0.0)),
        empty(rt.vector<int>(0)),
        list(rt.list<short>()),
        words(rt.vector<std::string>(2)),
        ages(rt.value<Ages>()) {}

  [[nodiscard]] std::vector<Named> named() const {
    return {{"grid", grid},   {"zeros", zeros}, {"matrix", matrix}, {"number", number},
            {"empty", empty}, {"list", list},   {"words", words},   {"ages", ages}};
  }

  void fill(int base) {
    for_each_tile(
        rt, "fill",
        [base](GridView<int> u) {
          each_cell(u, [&](int& cell, int place) { cell = base + place; });
        },
        overwrite(grid));
    for_each_tile(
        rt, "fill",
        [base](MatrixView<double> a) {
          for (Index i = 0; i < a.rows() * a.cols(); ++i) {
            const Index row = i % a.rows();
            const Index col = i / a.rows();
            a(row, col) = base + a.first_row() + row + 8 * (a.first_col() + col);
          }
        },
        overwrite(matrix));
    *rt.acquire(overwrite(number)) = base;
    *rt.acquire(write(list)) = {1, 2, static_cast<short>(base)};
    (*rt.acquire(write(words)))[1] = std::to_string(base);
    *rt.acquire(write(ages)) = {{{'a', static_cast<char>(base)}}};
  }

  void expect(int base) {
    each_cell(*rt.acquire(read(grid)), [&](int cell, int place) { ASSERT_EQ(cell, base + place); });
    EXPECT_EQ((*rt.acquire(read(zeros)))(8), 0);
    for (int i = 0; i < 32; ++i) ASSERT_EQ(columns[i], i % 8 < 6 ? base + i : -1) << i;
    EXPECT_EQ(rt.get(number), base);
    EXPECT_THAT(rt.get(list), ElementsAre(1, 2, base));
    EXPECT_THAT(rt.get(words), ElementsAre("", std::to_string(base)));
    EXPECT_EQ(rt.get(ages).of, (std::map<char, char>{{'a', base}}));
  }

  static void each_cell(const auto& u, const auto& visit) {
    const Index3 first = u.origin();
    for (Index z = 0; z < u.depth(); ++z) {
      for (Index y = 0; y < u.height(); ++y) {
        for (Index x = 0; x < u.width(); ++x)
          visit(u(x, y, z), first.x + x + 10 * (first.y + y) + 100 * (first.z + z));
      }
    }
  }

  Runtime& rt;
  std::vector<double> columns = std::vector<double>(32, -1);
  Grid<int> grid;
  Grid<float> zeros;
  Attached<Matrix<double>> matrix;
  Value<double> number;
  Vector<int> empty;
  List<short> list;
  Vector<std::string> words;
  Value<Ages> ages;
};

void save(int ranks, const std::string& folder) {
  ThreadedRanks({.ranks = ranks}).run(small, [&](Runtime& rt) {
    Data data(rt, 2);
    Checkpoints checkpoints(rt, folder, problem);
    data.fill(40);
    checkpoints.save(12, data.named());
    data.fill(50);
  });
}

void expect_restored(Runtime& rt, const std::string& folder, Index tile) {
  Data data(rt, tile);
  (*rt.acquire(write(data.zeros)))(8) = 1;
  Checkpoints checkpoints(rt, folder, {.problem = problem.problem, .read_only = true});
  ASSERT_EQ(checkpoints.restore(data.named()), 12);
  data.expect(40);
}

void replace(const fs::path& path, const std::string& bytes) {
  fs::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
}

auto refusal(const auto&... parts) {
  return ThrowsMessage<CheckpointError>(AllOf(HasSubstr(""), HasSubstr(parts)...));
}

TEST(Checkpoints, AreRestoredOnOtherRanksAndTiles) {
  for (const auto [saving, restoring, tile] : {std::array{1, 3, 3}, {3, 1, 7}, {4, 2, 1}}) {
    const TemporaryFolder folder;
    save(saving, folder.path());
    EXPECT_TRUE(
        fs::exists(folder.path("checkpoint-000001-step-12/data-" + std::to_string(saving - 1))));
    ThreadedRanks({.ranks = restoring}).run(small, [&, tile = tile](Runtime& rt) {
      expect_restored(rt, folder.path(), tile);
    });
  }
}

TEST(Checkpoints, OfVersionOneStillOpen) {
  Runtime rt(small);
  expect_restored(rt, testing::source_path("tests/formats/checkpoints-v1"), 4);
}

TEST(Checkpoints, TakeEachRanksOwnPartAndLargeTiles) {
  constexpr Index width = 1500;
  constexpr Index height = 1200;
  const TemporaryFolder folder;
  ThreadedRanks({.ranks = 2}).run(small, [&](Runtime& rt) {
    std::vector<double> own(width * height / 2);
    std::iota(own.begin(), own.end(), rt.rank() * own.size());
    const auto u =
        attach_grid_part(rt, std::span(own), {.size = {width, height}, .tile = {width, height}},
                         {{0, rt.rank() * height / 2}, {width, height / 2}});
    Checkpoints(rt, folder.path(), {.buffer_bytes = 1}).save(0, {{"u", u}});
  });
  Runtime rt(small);
  std::vector<double> all(width * height);
  const auto u = rt.attach_grid(std::span(all), {.size = {width, height}, .tile = {400, 500}});
  EXPECT_EQ(Checkpoints(rt, folder.path()).restore({{"u", u}}), 0);
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i] != static_cast<double>(i)) FAIL() << i;
  }
}

TEST(Checkpoints, BecomeWholeWhileOtherTasksGoOn) {
  const TemporaryFolder folder;
  Runtime rt(small);
  Checkpoints checkpoints(rt, folder.path());
  const auto x = rt.value(0);
  EXPECT_EQ(checkpoints.restore({{"x", x}}), std::nullopt);
  std::latch submitted(1);
  rt.submit("late", [&](int& value) { submitted.wait(), value = 1; }, write(x));
  checkpoints.save(1, {{"x", x}});
  submitted.count_down();
  rt.submit(
      "watch",
      [&](int& value) {
        value = 2;
        while (!fs::exists(folder.path("checkpoint-000001-step-1/manifest")))
          std::this_thread::sleep_for(std::chrono::milliseconds(1));
      },
      write(x));
  EXPECT_EQ(rt.get(x), 2);
  checkpoints.restore({{"x", x}});
  EXPECT_EQ(rt.get(x), 1);
}

TEST(Checkpoints, DoNotCountUntilEveryRankHasWritten) {
  const TemporaryFolder folder;
  ThreadedRanks({.ranks = 2}).run(small, [&](Runtime& rt) {
    const auto u = rt.grid<int>({.size = {2}, .tile = {1}});
    Checkpoints checkpoints(rt, folder.path());
    checkpoints.save(1, {{"u", u}});
    // A task on rank 1 fails once rank 0 has written its part.
    const fs::path second = folder.path("checkpoint-000002-step-2");
    rt.submit(
        "fail",
        [second](GridView<int>) {
          while (!fs::exists(second / "index-0"))
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
          EXPECT_FALSE(fs::exists(second / "manifest"));
          throw Error("no result");
        },
        write(u.tile(1)));
    checkpoints.save(2, {{"u", u}});
    EXPECT_THAT([&] { checkpoints.wait(); }, refusal("step-2 was not saved"));
    EXPECT_THROW(rt.wait(), Error);
    EXPECT_EQ(checkpoints.restore({{"u", u}}), 1);
  });
  EXPECT_THAT(folder.names(), ElementsAre("checkpoint-000001-step-1"));
}

TEST(Checkpoints, OfAnotherProblemAreRefusedByName) {
  const TemporaryFolder folder;
  save(1, folder.path());
  const auto errors = ThreadedRanks({.ranks = 2}).attempt(small, [&](Runtime& rt) {
    const Checkpoints other(rt, folder.path(), {.problem = {{"dt", "0.25"}}});
  });
  EXPECT_THAT(errors,
              Each(HasSubstr("step-12 is of another problem: its dt is 0.5, and here it is 0.25")));

  Runtime rt(small);
  Checkpoints checkpoints(rt, folder.path(), problem);
  const auto restoring = [&](const Named& data) {
    return [&, data] { checkpoints.restore({data}); };
  };
  EXPECT_THAT(restoring({"speed", rt.value(0.0)}), refusal("holds no 'speed'"));
  EXPECT_THAT(restoring({"number", rt.value<std::int64_t>()}), refusal("float64", "int64"));
  EXPECT_THAT(restoring({"grid", rt.grid<int>({.size = {5, 7, 3}})}), refusal("7x5x3", "5x7x3"));
  EXPECT_THAT([&] { const Checkpoints second(rt, folder.path(), problem); },
              refusal("another run"));
}

// Searching the list for each name would take minutes.
TEST(Checkpoints, CompareALongProblemAtOnce) {
  const TemporaryFolder folder;
  CheckpointOptions options;
  for (int i = 0; i < 200'000; ++i) options.problem.emplace_back(std::to_string(i), "same");
  Runtime rt(small);
  Checkpoints(rt, folder.path(), options).save(1, {{"x", rt.value(1)}});
  options.problem.back().second = "other";
  EXPECT_THAT([&] { const Checkpoints other(rt, folder.path(), options); },
              refusal("its 199999 is same, and here it is other"));
}

TEST(Checkpoints, RefuseWhatTheyCannotHold) {
  TemporaryFolder folder;
  Runtime rt(small);
  EXPECT_THAT([&] { const Checkpoints on_a_file(rt, folder.write("file", "")); },
              refusal("cannot write", "file"));
  Checkpoints checkpoints(rt, folder.path());
  const auto x = rt.value(1);
  EXPECT_THROW(checkpoints.save(0, {{"x", x}, {"x", x}}), Error);
  EXPECT_THAT([&] { checkpoints.save(0, {{"map", rt.value<std::map<int, int>>()}}); },
              ThrowsMessage<Error>(HasSubstr("Packing")));
  EXPECT_THAT(folder.names(), ElementsAre("file"));
}

TEST(Checkpoints, ThatAreDamagedAreRefusedAndChangeNothing) {
  const TemporaryFolder folder;
  save(2, folder.path());
  Runtime rt(small);
  Data data(rt, 3);
  data.fill(7);
  const auto restore = [&] { Checkpoints(rt, folder.path(), problem).restore(data.named()); };
  for (const std::string name : {"manifest", "data-0", "data-1"}) {
    const std::string path = folder.path("checkpoint-000001-step-12/" + name);
    const std::string whole = read_file(path);
    const auto refused = refusal("step-12 is damaged: its file " + name);
    for (std::size_t at = 0; at < whole.size(); at += 37) {
      std::string changed = whole;
      changed[at] ^= 4;
      replace(path, changed);
      ASSERT_THAT(restore, refused) << at;
      replace(path, whole.substr(0, at));
      ASSERT_THAT(restore, refused) << at;
    }
    fs::remove(path);
    if (name != "manifest") {
      EXPECT_THAT(restore, refused);
    }
    replace(path, whole);
  }
  rt.wait();
  data.expect(7);
}

// The manifest's own checksum is made right again, so that the reader sees the rest.
TEST(Checkpoints, WithAnyManifestOpenOrAreRefused) {
  const TemporaryFolder folder;
  save(2, folder.path());
  const std::string path = folder.path("checkpoint-000001-step-12/manifest");
  const std::string whole = read_file(path);
  Runtime rt(small);
  std::mt19937 random(1);
  int opened = 0;
  for (int round = 0; round < 400; ++round) {
    std::string bytes = whole.substr(0, whole.size() - 8);
    const std::size_t at = round == 0 ? 16 : bytes.size() - 8 * (1 + random() % (bytes.size() / 8));
    bytes[at + (round % 4 == 3 ? random() % 8 : 0)] +=
        static_cast<char>(round % 2 == 0 ? 1 : random());
    const std::uint64_t sum =
        std::stoull(fingerprint(std::as_bytes(std::span(bytes))), nullptr, 16);
    replace(path, bytes.append(reinterpret_cast<const char*>(&sum), sizeof sum));
    const Data data(rt, 3);
    try {
      Checkpoints(rt, folder.path(), problem).restore(data.named());
      ++opened;
    } catch (const CheckpointError& error) {
      EXPECT_THAT(error.what(), HasSubstr(round == 0 ? "format version 2" : "step-12"));
    }
  }
  EXPECT_GT(opened, 0);
}

TEST(Checkpoints, PruneOnlyTheirOwn) {
  TemporaryFolder folder;
  for (const char* name : {"checkpoint-000001-step-0", "checkpoint-000002-step-0", "mine"})
    fs::create_directory(folder.path(name));
  folder.write("checkpoint-000001-step-0/data-0", "\x89TESS");  // A save that was killed.
  const std::vector others{folder.write("checkpoint-000002-step-0/data-0", "not a checkpoint"),
                           folder.write("checkpoint-000002-step-0/notes", ""),
                           folder.write("mine/data-0", "")};
  fs::create_directory_symlink("mine", folder.path("checkpoint-000000-step-0"));
  Runtime rt(small);
  const auto x = rt.value(1);
  Checkpoints checkpoints(rt, folder.path());
  EXPECT_EQ(checkpoints.restore({{"x", x}}), std::nullopt);
  checkpoints.save(0, {{"other", x}});
  for (const Index step : {30, 20, 10}) checkpoints.save(step, {{"x", x}});
  EXPECT_EQ(checkpoints.restore({{"x", x}}), 10);
  EXPECT_THAT(folder.names(), ElementsAre("checkpoint-000000-step-0", "checkpoint-000002-step-0",
                                          "checkpoint-000003-step-0", "checkpoint-000005-step-20",
                                          "checkpoint-000006-step-10", "mine"));
  for (const std::string& file : others) EXPECT_TRUE(fs::exists(file)) << file;
}

TEST(Checkpoints, NeedNoCpuWorker) {
  const TemporaryFolder folder;
  testing::install_test_devices({});
  Runtime rt({.cpus = 0, .devices = "test"});
  const auto u = rt.grid<int>({.size = {4}, .tile = {2}});
  Checkpoints checkpoints(rt, folder.path());
  (*rt.acquire(write(u)))(3) = 5;
  checkpoints.save(1, {{"u", u}});
  (*rt.acquire(write(u)))(3) = 6;
  checkpoints.restore({{"u", u}});
  EXPECT_EQ((*rt.acquire(read(u)))(3), 5);
}

}  // namespace
}  // namespace tessera
